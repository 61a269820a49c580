"""On hardware, exploration starts inside the operating range and extends it in bounded steps."""

from dataclasses import replace

import numpy as np
import pytest

from robogate_ros import Spec
from robogate_ros.domain.trial import SafetyViolation, Trial
from robogate_ros.risk.exploration.proposer import ExplorationProposer
from tests.risk.grasp_problem import build_pending_trials, get_condition_matrix

SAMPLERS = ["adaptive", "lhs", "two_stage"]
# A step is 1.5 on both conditions.
CONDITIONS = {
    "mass": {"range": [0, 10], "operating": [0, 2]},
    "speed": {"range": [0, 10], "operating": [4, 6]},
}
CENTRE = {"mass": 0.5, "speed": 5}


def build_spec(sampler="lhs", conditions=CONDITIONS, **keys):
    explore = {"sampler": sampler, "trials": 60}
    return Spec.from_dict({"conditions": conditions, "explore": explore, **keys})


def create_proposer(spec, seed=0, sim_trials=()):
    return ExplorationProposer(spec, seed, is_hardware=True, sim_trials=sim_trials)


def build_trial(conditions, **fields):
    """Return a certify trial, which leaves a design at its first point. It is safe by default."""
    fields = {"state": "finished", "outcome": "success"} | fields
    return Trial(1, "certify", conditions, 0, **fields)


def build_safe_trials(*changes):
    """Return five safe trials at `CENTRE`, and one for each of `changes` to it."""
    return [build_trial(CENTRE | change) for change in ({},) * 5 + changes]


def build_collision(**change):
    return build_trial(CENTRE | change, outcome="failure", failure_mode="collision")


def is_permitted(trials, **change):
    return create_proposer(build_spec()).is_in_safe_region(trials, CENTRE | change)


def run_safe_trials(spec, count, batch_size=1):
    proposer, trials = create_proposer(spec), []
    while len(trials) < count:
        batch = build_pending_trials(proposals := proposer.propose_trials(trials, batch_size), 1)
        assert all(proposer.is_in_safe_region(trials, trial.conditions) for trial in batch)
        trials += [
            replace(trial, state="finished", outcome="success", reason=proposal.reason)
            for trial, proposal in zip(batch, proposals, strict=True)
        ]
    return trials


def get_values(trials, name):
    return [trial.conditions[name] for trial in trials]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_pending_and_simulated_trials_do_not_extend_the_region(sampler):
    spec = build_spec(sampler)
    proposer = create_proposer(spec, sim_trials=build_safe_trials({"mass": 2}, {"mass": 9}))
    pending = build_pending_trials(
        proposer.propose_trials([], 12 if sampler == "adaptive" else 38), 1
    )
    proposals = proposer.propose_trials(pending, 6)
    assert spec.space.is_in_operating_range(get_condition_matrix(spec, pending + proposals)).all()
    assert np.ptp(get_condition_matrix(spec, pending), axis=0).min() > 1.5


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_each_trial_is_within_a_step_of_one_safe_trial_and_announces_it(sampler):
    spec = build_spec(sampler)
    trials = run_safe_trials(spec, 30, batch_size=3)
    matrix = get_condition_matrix(spec, trials)
    excursions = np.column_stack([matrix[:, 0] - 2, matrix[:, 1] - 6, 4 - matrix[:, 1]])
    assert excursions[:6].max() <= 0
    for index in range(6, 30):
        steps = np.where(excursions[index] > 0, excursions[index] - excursions[: index // 3 * 3], 0)
        shortest_step = steps.max(axis=1).min()
        assert shortest_step <= 1.5 + 1e-9
        extent = excursions[: index // 3 * 3].max(axis=0).clip(0)
        assert (excursions[index] > extent + 1e-9).sum() <= 1
        assert trials[index].reason.startswith("steps outward to ") == (shortest_step > 1e-8)
    assert (excursions.max(axis=0) > (3, 1, 1)).all()


def test_region_extends_only_where_a_safe_trial_was_near_its_edge():
    assert not is_permitted(build_safe_trials(), mass=2.1)
    trials = build_safe_trials({"mass": 1.8})
    assert [is_permitted(trials, mass=mass) for mass in (3.3, 3.4)] == [True, False]
    assert not is_permitted(trials, speed=6.6)
    assert not is_permitted(trials[2:], mass=2.1)  # only four safe trials


def test_two_extremes_that_were_safe_apart_are_not_combined():
    trials = build_safe_trials({"mass": 8}, {"speed": 9})
    assert is_permitted(trials, mass=9, speed=6)
    assert is_permitted(trials, mass=2, speed=10)
    assert not is_permitted(trials, mass=4, speed=7)


@pytest.mark.parametrize(
    ("fields", "is_evidence"),
    [
        ({"outcome": "failure", "failure_mode": "drop"}, True),
        ({"monitor_failure_mode": "collision"}, True),  # The label overrides the scorer.
        ({"state": "proposed", "outcome": None}, False),
        ({"state": "started", "outcome": None}, False),
        ({"state": "skipped", "outcome": "void"}, False),
        ({"outcome": "void"}, False),
        ({"outcome": None}, False),
        ({"outcome": "failure", "failure_mode": "policy_error"}, False),
        ({"outcome": "failure", "monitor_failure_mode": "collision"}, False),
        ({"breaches": (SafetyViolation("limit", "force"),)}, False),
        ({"has_moved": False}, False),
        ({"achieved": {"mass": 1}}, False),
    ],
)
def test_only_a_completed_trial_without_a_violation_is_evidence(fields, is_evidence):
    trials = [*build_safe_trials(), build_trial(CENTRE | {"mass": 2.5}, **fields)]
    assert is_permitted(trials, mass=3) == is_evidence


def test_violation_caps_its_own_direction_one_step_before_it():
    trials = [*build_safe_trials({"mass": 3}, {"speed": 7}), build_collision(mass=4.5, speed=7)]
    assert [is_permitted(trials, mass=mass) for mass in (3, 3.1)] == [True, False]
    assert is_permitted(trials, speed=8.5)


def test_distant_violation_permits_steps_up_to_one_step_before_it():
    trials = [build_collision(mass=9), *build_safe_trials({"mass": 7})]
    assert [is_permitted(trials, mass=mass) for mass in (7.5, 7.6)] == [True, False]


def test_three_safe_trials_as_far_out_exclude_a_direction_as_the_cause():
    trials = [
        build_collision(mass=5, speed=9),
        *build_safe_trials(*[{"mass": 5}, {"speed": 9}] * 2),
    ]
    assert not is_permitted(trials, mass=4)
    trials += build_safe_trials({"mass": 5})
    assert is_permitted(trials, mass=6)
    assert not is_permitted(trials, speed=8)
    trials += build_safe_trials({"speed": 9}, {"mass": 4, "speed": 8})
    assert is_permitted(trials, speed=10)
    assert is_permitted(trials, mass=5, speed=7.5)
    assert not is_permitted(trials, mass=3.6, speed=7.6)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_no_proposal_reaches_a_suspected_violation(sampler):
    suspected = build_trial(CENTRE | {"mass": 4.5}, outcome=None, monitor_failure_mode="collision")
    trials = [*build_safe_trials({"mass": 3.5}), suspected]
    proposals = create_proposer(build_spec(sampler)).propose_trials(trials, 12)
    assert max(get_values(proposals, "mass")) == pytest.approx(3)


def test_log_and_integer_conditions_step_on_their_own_scales():
    conditions = {
        "friction": {"range": [0.001, 10], "scale": "log", "operating": [1, 10]},
        "obstacles": {"range": [0, 4], "integer": True, "operating": [0, 0]},
    }
    proposer = create_proposer(build_spec(conditions=conditions))
    row = {"friction": 1, "obstacles": 0}
    trials = [build_trial(row)] * 5
    rows = proposer.propose_trials(trials, 30)
    assert min(get_values(rows, "friction")) == pytest.approx(10**-0.6)
    assert set(get_values(rows, "obstacles")) == {0, 1}
    # The next level is 1.67 steps away, so it needs two safe trials.
    for count, expected in ((1, 1), (2, 2)):
        rows = proposer.propose_trials(trials + [build_trial(row | {"obstacles": 1})] * count, 30)
        assert max(get_values(rows, "obstacles")) == expected


def test_choice_of_weight_0_is_a_step_outward_and_a_violation_there_closes_it():
    spec = build_spec(
        conditions={"shape": {"choices": ["box", "knife", "can"], "weights": [1, 0, 1]}}
    )
    trials = run_safe_trials(spec, 20)
    first_index = get_values(trials, "shape").index("knife")
    assert first_index >= 5
    assert trials[first_index].reason.startswith("steps outward to shape knife; ")
    collision = build_trial({"shape": "knife"}, outcome="failure", failure_mode="collision")
    assert not create_proposer(spec).is_in_safe_region([*trials, collision], {"shape": "knife"})


@pytest.mark.parametrize(
    "keys",
    [
        {"conditions": {"mass": {"choices": [10, 0, 1, 2], "operating": [0]}}},
        {
            "conditions": {"mass": {"range": [0, 10], "operating": [0, 0.5]}},
            "catalogue": [{"mass": mass} for mass in (10, 0, 1, 2)],
        },
        {
            "conditions": {"mass": {"range": [0, 10]}},
            "catalogue": [{"mass": mass, "weight": int(not mass)} for mass in (10, 0, 1, 2)],
        },
    ],
    ids=["choices", "catalogue", "weights"],
)
def test_discrete_values_open_in_order_with_a_safe_trial_for_each_step_of_a_gap(keys):
    masses = get_values(run_safe_trials(build_spec(**keys), 50), "mass")
    assert list(dict.fromkeys(masses)) == [0, 1, 2, 10]
    assert masses.index(1) >= 5
    assert masses[: masses.index(10)].count(2) >= 6


def test_catalogue_object_beyond_a_gap_in_two_conditions_is_reached():
    objects = [(1, 5), (5, 8), (9, 1)]
    spec = build_spec(catalogue=[{"mass": mass, "speed": speed} for mass, speed in objects])
    trials = run_safe_trials(spec, 40)
    assert list(dict.fromkeys(map(tuple, get_condition_matrix(spec, trials)))) == objects


@pytest.mark.parametrize(
    "keys",
    [
        {"conditions": {"mass": {"range": [0, 10]}}, "jobs": [{"mass": 1}, {"mass": 2}]},
        {"conditions": {"mass": {"range": [0, 10], "weights": [{"range": [1, 2], "weight": 1}]}}},
        {"conditions": {"mass": {"range": [0, 10], "operating": [2, 2]}}},
    ],
    ids=["jobs", "band", "point"],
)
def test_exploration_starts_within_the_support_of_the_operating_distribution(keys):
    masses = np.array(get_values(run_safe_trials(build_spec(**keys), 40), "mass"))
    assert ((masses[:5] >= 1) & (masses[:5] <= 2)).all()
    assert np.diff(np.maximum.accumulate(masses).clip(2)).max() <= 1.5 + 1e-9
    assert masses.max() > 7


def test_gap_between_bands_is_entered_only_after_safe_trials():
    bands = [{"range": [0, 1], "weight": 1}, {"range": [9, 10], "weight": 1}]
    spec = build_spec(conditions={"mass": {"range": [0, 10], "weights": bands}})
    trials = run_safe_trials(spec, 15)
    is_in_gap = [1 < mass < 9 for mass in get_values(trials, "mass")]
    assert is_in_gap.index(True) >= 5
    assert ["steps outward" in trial.reason for trial in trials] == is_in_gap


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_projected_proposals_respect_steps_and_forbidden_regions(sampler):
    conditions = CONDITIONS | {"mass": CONDITIONS["mass"] | {"step": 0.4, "cost": 1}}
    spec = build_spec(sampler, conditions, forbidden=[{"mass": [2.5, 10], "speed": [5, 10]}])
    matrix = get_condition_matrix(spec, run_safe_trials(spec, 24, batch_size=4))
    assert spec.space.is_allowed(matrix).all()
    assert np.isin(matrix[:, 0], spec.space.axes[0].levels).all()
    assert matrix[:, 0].max() > 2.5


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_operating_range_that_is_the_whole_range_confines_nothing(sampler):
    spec = build_spec(sampler, {"mass": {"range": [0, 10]}, "speed": {"choices": [5, "fast"]}})
    sim_proposer = ExplorationProposer(spec, 0, is_hardware=False)
    for trials in ([], build_safe_trials()):
        expected = sim_proposer.propose_trials(trials, 3)
        assert create_proposer(spec).propose_trials(trials, 3) == expected


def test_simulation_is_not_confined():
    proposer = ExplorationProposer(build_spec(), 0, is_hardware=False)
    assert max(get_values(proposer.propose_trials([], 10), "mass")) > 8
    assert proposer.is_in_safe_region([], CENTRE | {"mass": 10})


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_proposals_depend_only_on_the_seed_and_the_trials(sampler):
    spec, trials = build_spec(sampler), build_safe_trials({"mass": 3}, {"speed": 7})
    warm_proposer = create_proposer(spec)
    warm_proposer.propose_trials([*trials, build_trial(CENTRE | {"mass": 9})], 2)
    expected = create_proposer(spec).propose_trials(trials, 3)
    assert warm_proposer.propose_trials(trials, 3) == expected
    assert create_proposer(spec, seed=1).propose_trials(trials, 3) != expected
