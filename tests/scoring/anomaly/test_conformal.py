import numpy as np
import pytest

from robogate_ros.scoring.anomaly.conformal import (
    compute_conformal_threshold,
    compute_min_calibration_count,
)


@pytest.mark.parametrize(("rate", "min_count"), [(0.05, 19), (0.1, 9), (0.01, 99), (0.03, 33)])
def test_threshold_needs_the_minimum_calibration_count(rate, min_count):
    assert compute_min_calibration_count(rate) == min_count
    assert compute_conformal_threshold(range(min_count - 1), rate) is None
    assert compute_conformal_threshold(range(min_count), rate) == min_count - 1


@pytest.mark.parametrize(("count", "expected_rate"), [(19, 1 / 20), (30, 1 / 31), (59, 3 / 60)])
def test_false_alarm_rate_holds_for_heavy_tails(count, expected_rate):
    rows = np.random.default_rng(0).standard_cauchy((20_000, count + 1)).tolist()
    alarms = [score > compute_conformal_threshold(others, 0.05) for score, *others in rows]
    assert np.mean(alarms) == pytest.approx(expected_rate, abs=0.005)
