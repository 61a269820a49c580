from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from robogate_ros import Paused
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.risk.exploration.proposer import ExplorationProposer
from tests.risk.grasp_problem import (
    CONDITIONS,
    build_pending_trials,
    build_spec,
    build_trials,
    get_condition_matrix,
    run_exploration,
    sample_trials,
)


def compute_safe_probability(matrix):
    """Return the probability of no safety violation, which falls steeply at a mass of 0.8 kg."""
    return expit(8 * (np.log(0.8) - np.log(matrix[:, 1])))


def sample_collision_trials(spec, count):
    return sample_trials(spec, count, compute_safe_probability, failure_mode="collision")


def create_hardware_proposer(spec, sim_trials=()):
    return ExplorationProposer(spec, 0, is_hardware=True, sim_trials=sim_trials)


def test_hazard_is_zero_until_a_violation_is_observed():
    spec = build_spec()
    heavy_object = {"friction": 0.5, "mass": 1.8, "obstacles": 0, "shape": "box"}
    proposer = create_hardware_proposer(spec)
    trials = sample_trials(spec, 40, compute_safe_probability, failure_mode="drop")
    assert proposer.predict_hazard(trials, heavy_object) == 0
    violations = (SafetyViolation("limit", "force"),)
    trials = [
        trial if trial.success else replace(trial, outcome="void", breaches=violations)
        for trial in trials
    ]
    assert proposer.predict_hazard(trials, heavy_object) > 0.6
    assert proposer.predict_hazard(trials, heavy_object | {"mass": 0.1}) < 0.05


@pytest.mark.parametrize("sampler", ["adaptive", "lhs"])
def test_hardware_proposals_avoid_regions_that_collided_in_simulation(sampler):
    spec = build_spec(explore={"sampler": sampler, "trials": 30})
    sim_trials = sample_collision_trials(spec, 150)

    def compute_true_hazards(is_hardware):
        proposer = ExplorationProposer(spec, 0, is_hardware, sim_trials)
        trials = run_exploration(spec, proposer, 30, compute_safe_probability, 3, "collision")
        return 1 - compute_safe_probability(get_condition_matrix(spec, trials))

    hardware_hazards, sim_hazards = compute_true_hazards(True), compute_true_hazards(False)
    assert hardware_hazards.max() < 0.25
    assert hardware_hazards.sum() < spec.explore.safety.total < sim_hazards.sum()


def test_early_collision_far_from_the_operating_range_does_not_block_exploration():
    mass = CONDITIONS["mass"] | {"operating": [0.05, 0.3]}
    spec = build_spec(conditions=CONDITIONS | {"mass": mass})
    trials = build_trials(spec, np.array([[0.05, 2.0, 5, 0]]), [False], failure_mode="collision")
    proposer = create_hardware_proposer(spec)
    assert proposer.propose_trials(trials, 1)[0].conditions["mass"] < 1
    assert proposer.predict_hazard(trials, trials[0].conditions) > 0.5
    operating_rows = spec.space.to_rows(spec.space.sample_operating(np.random.default_rng(1), 20))
    hazards = [proposer.predict_hazard(trials, row) for row in operating_rows]
    assert np.median(hazards) < spec.explore.safety.per_trial


def test_proposer_pauses_when_the_budget_is_spent_or_no_point_is_safe():
    spec = build_spec()
    trials = sample_collision_trials(spec, 30)
    with pytest.raises(Paused, match=r"explore\.safety\.total"):
        create_hardware_proposer(spec).propose_trials(trials, 1)
    large_budget_spec = build_spec(explore={"safety": {"total": 50}})
    (proposal,) = create_hardware_proposer(large_budget_spec).propose_trials(trials, 1)
    assert "chance of harm" in proposal.reason
    only_collisions = sample_trials(spec, 60, lambda matrix: 0, failure_mode="collision")
    with pytest.raises(Paused, match=r"explore\.safety\.per_trial"):
        create_hardware_proposer(large_budget_spec).propose_trials(only_collisions, 1)


def test_pending_trials_count_against_the_total_budget():
    spec = build_spec(explore={"safety": {"total": 0.02}, "sampler": "lhs"})
    proposer = create_hardware_proposer(spec, sample_collision_trials(spec, 60))
    batch = proposer.propose_trials([], 100)
    assert sum(proposer.predict_hazard([], proposal.conditions) for proposal in batch) <= 0.02
    with pytest.raises(Paused, match="budget"):
        proposer.propose_trials(build_pending_trials(batch, 1) * 2, 1)
