import json

import numpy as np
import pytest
from scipy.stats import binomtest

from robogate_ros import BadInput
from sim_bridge.executors import open_executor
from sim_bridge.suites.sweep import (
    compute_normalized_area,
    estimate_paired_difference,
    estimate_success_rate,
    find_highest_passing_speed,
    measure_speed_curve,
)
from tests.sim_bridge.threshold_simulator import ThresholdSimulator, build_threshold_spec


def sweep_threshold_simulator(**fixed_conditions):
    conditions = {"x": {"range": [0.4, 0.6]}, "y": 0, **fixed_conditions}
    spec = build_threshold_spec(conditions=conditions)
    with open_executor(spec, simulator_factory=ThresholdSimulator) as executor:
        return measure_speed_curve(spec, executor, [1, 2], draw_count=20, seed=0)


@pytest.mark.parametrize("success_count", [0, 1, 17, 20])
def test_success_rate_interval_matches_exact_binomial(success_count):
    actual = estimate_success_rate(success_count, 20)
    expected = binomtest(success_count, 20).proportion_ci()
    assert (actual.low, actual.high) == pytest.approx((expected.low, expected.high))


@pytest.mark.parametrize(("first_rate", "second_rate"), [(0.53, 0.84), (0.97, 0.97), (0.5, 0.5)])
def test_paired_interval_covers_true_difference(first_rate, second_rate):
    rng = np.random.default_rng(0)
    gaps = [
        estimate_paired_difference(rng.random(50) < first_rate, rng.random(50) < second_rate)
        for _ in range(1000)
    ]
    assert np.mean([gap.low <= first_rate - second_rate <= gap.high for gap in gaps]) > 0.93
    assert np.mean([gap.high - gap.low for gap in gaps]) < 0.4


def test_normalized_area_weights_uneven_speeds():
    assert compute_normalized_area([1, 2, 4], [1, 1, 0]) == pytest.approx(2 / 3)


def test_highest_passing_speed_stops_at_first_rate_below_threshold():
    assert find_highest_passing_speed([1, 2, 3, 4], [1, 0.8, 0.7, 0.9]) == 2
    assert find_highest_passing_speed([1, 2], [0.7, 0.9]) is None


def test_sweep_command_shows_marginal_grasp_failing_at_speed(robogate, write_spec, tmp_path):
    conditions = {"friction": 0.4, "mass": {"range": [1.0, 1.1]}}
    spec_path = write_spec(policy="expert_copy.py:ScriptedExpert", conditions=conditions)
    (spec_path.parent / "expert_copy.py").write_text("from sim_bridge.expert import ScriptedExpert")
    options = ("--speed", 4, "--speed", 1, "--trials", 3, "--out", tmp_path)
    assert "holds 80% up to speed 1" in robogate("sweep", spec_path, *options).stdout
    result = json.loads((tmp_path / "sweep.json").read_text())
    assert [rate["value"] for rate in result["policy"]["rates"]] == [1, 0]
    assert result["policy"]["stages"] == result["expert"]["stages"]
    assert [gap["value"] for gap in result["gaps"]] == [0, 0]


def test_speed_curve_runs_on_custom_simulator():
    curve = sweep_threshold_simulator(speed=1)
    assert (curve.highest_speed, curve.stages[1]) == (1, {"drop": 20})


def test_speed_curve_refuses_simulator_without_speed():
    with pytest.raises(BadInput, match="`speed`, which has no effect"):
        sweep_threshold_simulator()
