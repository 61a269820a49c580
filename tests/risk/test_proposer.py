from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from robogate_ros import RiskModel, Spec
from robogate_ros.risk.exploration.proposer import ExplorationProposer
from robogate_ros.risk.inference.sampling import sample_evaluation_points
from tests.risk.grasp_problem import (
    CONDITIONS,
    build_pending_trials,
    build_spec,
    compute_hold_probability,
    get_condition_matrix,
    run_exploration,
    sample_trials,
)


def create_proposer(spec, seed=0):
    return ExplorationProposer(spec, seed, is_hardware=False)


def compute_boundary_error(spec, trials, sim_trials=()):
    """Return the fraction of the range that the fitted model puts on the wrong side of 50%."""
    points = sample_evaluation_points(spec.space)
    p = RiskModel.from_trials(spec, trials, sim_trials).p_success(points)
    return np.mean((p > 0.5) != (compute_hold_probability(points) > 0.5))


def compute_fraction_near_boundary(matrix, half_width):
    return np.mean(np.abs(compute_hold_probability(matrix) - 0.5) < half_width)


@pytest.fixture(scope="module")
def adaptive_run():
    """A spec, a proposer with warm caches, and the 70 trials that it chose."""
    spec = build_spec()
    proposer = create_proposer(spec)
    return spec, proposer, run_exploration(spec, proposer, 70, compute_hold_probability)


def test_adaptive_sampler_concentrates_on_the_boundary_and_locates_it(adaptive_run):
    spec, _, trials = adaptive_run
    adaptive_fraction = compute_fraction_near_boundary(get_condition_matrix(spec, trials[20:]), 0.4)
    uniform_fraction = compute_fraction_near_boundary(sample_evaluation_points(spec.space), 0.4)
    assert adaptive_fraction > 2 * uniform_fraction
    assert compute_boundary_error(spec, trials) < 0.045


def test_adaptive_proposals_depend_only_on_the_seed_and_the_trials(adaptive_run):
    spec, warm_proposer, trials = adaptive_run
    with_void = [*trials[:30], replace(trials[30], outcome="void"), *trials[31:45]]
    with_pending = [
        *trials[:40],
        replace(trials[40], state="started", outcome=None),
        *trials[41:45],
    ]
    for history in (trials[:45], with_pending, with_void, trials[:45]):
        expected = create_proposer(spec).propose_trials(history, 2)
        assert warm_proposer.propose_trials(history, 2) == expected
    other_seed_proposals = create_proposer(spec, seed=1).propose_trials(trials[:5], 1)
    assert other_seed_proposals != warm_proposer.propose_trials(trials[:5], 1)


@pytest.mark.parametrize(
    ("sampler", "trial_count"), [("two_stage", 50), ("lhs", 50), ("adaptive", 700)]
)
def test_proposals_of_designs_and_long_histories_ignore_earlier_calls(sampler, trial_count):
    spec = build_spec(explore={"sampler": sampler, "trials": 60})
    trials, warm_proposer = sample_trials(spec, trial_count), create_proposer(spec)
    warm_proposer.propose_trials(trials[:-10], 3)
    assert warm_proposer.propose_trials(trials, 3) == create_proposer(spec).propose_trials(
        trials, 3
    )


def test_adaptive_sampler_follows_the_boundary_after_many_trials():
    spec = build_spec()
    trials = sample_trials(spec, 800, compute_hold_probability)
    proposals = create_proposer(spec).propose_trials(trials, 100)
    assert compute_fraction_near_boundary(get_condition_matrix(spec, proposals), 0.4) > 0.6


def test_adaptive_batch_is_diverse_and_avoids_pending_trials(adaptive_run):
    spec, proposer, trials = adaptive_run
    first_batch = proposer.propose_trials(trials[:30], 6)
    second_batch = proposer.propose_trials(
        [*trials[:30], *build_pending_trials(first_batch, 31)], 6
    )
    unit_points = spec.space.to_unit_cube(get_condition_matrix(spec, first_batch + second_batch))
    assert pdist(unit_points).min() > 0
    assert np.median(pdist(unit_points[:, :2])) > 0.25
    assert all("predicted success" in proposal.reason for proposal in first_batch)


def test_latin_hypercube_has_one_trial_in_each_stratum():
    spec = build_spec(explore={"sampler": "lhs", "trials": 30})
    matrix = get_condition_matrix(spec, run_exploration(spec, create_proposer(spec), 30))
    assert sorted((spec.space.to_unit_cube(matrix)[:, 1] * 30).astype(int)) == list(range(30))
    assert np.bincount(matrix[:, 2].astype(int)).tolist() == [5] * 6


def test_second_stage_targets_30_to_70_percent_success():
    spec = build_spec(explore={"sampler": "two_stage", "trials": 900})
    trials = run_exploration(spec, create_proposer(spec), 900, compute_hold_probability, 50)
    matrix = get_condition_matrix(spec, trials)
    assert compute_fraction_near_boundary(matrix[:600], 0.3) < 0.2
    assert compute_fraction_near_boundary(matrix[600:], 0.3) > 0.6


@pytest.mark.parametrize("sampler", ["adaptive", "two_stage", "lhs"])
def test_proposals_respect_steps_catalogue_and_forbidden_regions(sampler):
    objects = [(0.1, 0.2), (0.9, 0.1), (0.4, 1.1), (0.7, 1.9), (0.2, 0.6)]
    spec = Spec.from_dict(
        {
            "conditions": {
                "friction": {"range": [0.05, 1.2], "scale": "log", "cost": 1},
                "mass": {"range": [0.05, 2.0], "scale": "log"},
                "x": {"range": [0.3, 0.6], "step": 0.1},
            },
            "catalogue": [{"friction": friction, "mass": mass} for friction, mass in objects],
            "forbidden": [{"mass": [1, 2], "x": [0.5, 0.6]}],
            "explore": {"sampler": sampler, "trials": 24},
        }
    )
    trials = run_exploration(spec, create_proposer(spec), 24, compute_hold_probability, 4)
    trials[-1] = replace(trials[-1], achieved={"friction": 0.33, "x": 0.71})
    proposals = create_proposer(spec).propose_trials(trials, 4)
    rows = [trial.conditions for trial in trials + proposals]
    assert {(row["friction"], row["mass"]) for row in rows} <= set(objects)
    assert {row["x"] for row in rows} <= {0.3, 0.4, 0.5, 0.6}
    assert not any(row["mass"] > 1 and row["x"] > 0.45 for row in rows)


def test_adaptive_sampler_changes_a_costly_condition_less_often(adaptive_run):
    def count_mass_changes(trials):
        masses = [trial.conditions["mass"] for trial in trials]
        return sum(previous != current for previous, current in pairwise(masses))

    *_, cost_free_trials = adaptive_run
    spec = build_spec(conditions=CONDITIONS | {"mass": CONDITIONS["mass"] | {"cost": 3}})
    trials = run_exploration(spec, create_proposer(spec), 40, compute_hold_probability)
    assert 2 <= count_mass_changes(trials) <= count_mass_changes(cost_free_trials[:40]) / 2


def test_proposer_uses_achieved_conditions_in_place_of_proposed_ones(adaptive_run):
    _, proposer, trials = adaptive_run
    overridden_trials = [
        replace(
            trial,
            conditions=trial.conditions | {"mass": 1.0},
            achieved={"mass": trial.conditions["mass"]},
        )
        for trial in trials[:20]
    ]
    assert proposer.propose_trials(overridden_trials, 1) == proposer.propose_trials(trials[:20], 1)


@pytest.mark.parametrize(
    ("simulator", "sim_trial_count", "trial_count", "max_error"),
    [
        (partial(compute_hold_probability, strength=3.9), 290, 15, 0.05),
        (lambda matrix: 1 - compute_hold_probability(matrix), 100, 50, 0.08),
    ],
    ids=["biased", "inverted"],
)
def test_simulation_prior_saves_trials_or_is_overruled(
    simulator, sim_trial_count, trial_count, max_error
):
    spec = build_spec()
    sim_trials = sample_trials(spec, sim_trial_count, simulator)
    proposer = ExplorationProposer(spec, 0, is_hardware=True, sim_trials=sim_trials)
    trials = run_exploration(spec, proposer, trial_count, compute_hold_probability)
    assert compute_boundary_error(spec, trials, sim_trials) < max_error


def test_proposal_reason_reports_convergence():
    spec = build_spec()
    trials, proposer = sample_trials(spec, 1200, compute_hold_probability), create_proposer(spec)
    assert "has settled" not in proposer.propose_trials(trials[:20], 1)[0].reason
    assert "has settled" in proposer.propose_trials(trials, 1)[0].reason
