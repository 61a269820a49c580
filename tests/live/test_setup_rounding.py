"""Rounded set-up values stay in their regions, and have the mean of the draws."""

from dataclasses import replace

import numpy as np
import pytest

from robogate_ros import Campaign, Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.live.setup_rounding import round_setup

SPEC = Spec.from_dict(
    {
        "conditions": {
            "mass": {"range": [0.05, 2.0], "scale": "log", "operating": [0.0513, 0.4007]},
            "x": {"range": [0.451, 0.4535]},
            "yaw": {"range": [-90, 90], "operating": [-33.3, 33.3]},
            "count": {"range": [0, 3], "integer": True},
            "size": 0.04125,
        },
        "forbidden": [{"mass": [0.3, 2.0], "yaw": [20, 90]}],
        "explore": {"trials": 100, "sampler": "lhs"},
        "gate": {"parts": {"left": {"where": {"yaw": [-33.3, -10.5]}, "success_rate": 0.5}}},
    }
)


@pytest.mark.parametrize("purpose", ["explore", "certify"])
def test_rounding_keeps_a_trial_in_its_range_its_part_and_its_tolerance(purpose):
    space = SPEC.space
    trials = Campaign.open(None, SPEC, seed=1).propose_batch(100, purpose)
    trials = [replace(trial, achieved=round_setup(SPEC, trial)) for trial in trials]
    assert all(trial.achieved.keys() == {"mass", "x", "yaw"} for trial in trials)
    assert all(map(space.is_within_setup_tolerance, trials))
    drawn = space.to_matrix([trial.conditions for trial in trials])
    rounded = space.to_matrix([trial.actual_conditions for trial in trials])
    assert space.is_allowed(rounded).all()
    assert (space.is_in_operating_range(drawn) == space.is_in_operating_range(rounded)).all()
    for region in ({"yaw": [-33.3, -10.5]}, {"mass": [0.05, 2.0], "x": [0.451, 0.4535]}):
        assert (space.is_in_region(drawn, region) == space.is_in_region(rounded, region)).all()
    assert np.mean([trial.achieved["yaw"] % 1 == 0 for trial in trials]) > 0.85


@pytest.mark.parametrize(
    ("value", "neighbours"), [(0.3112, {0.31, 0.315}), (0.4021, {0.4, 0.4028})]
)
def test_rounding_is_unbiased_even_beside_a_bound(value, neighbours):
    spec = Spec.from_dict({"conditions": {"mass": {"range": [0.05, 0.4028]}}})
    trials = (Trial(1, "certify", {"mass": value}, seed) for seed in range(1000))
    values = [round_setup(spec, trial)["mass"] for trial in trials]
    assert set(values) == neighbours
    assert np.mean(values) == pytest.approx(value, abs=3 * np.std(values) / np.sqrt(len(values)))
