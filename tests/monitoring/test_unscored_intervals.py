"""The time of a bag that lies in no trial."""

import numpy as np
import pytest

from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.monitoring.unscored_intervals import UnscoredTimeTracker


@pytest.mark.parametrize(("range_rad", "expected_reason"), [(0.04, "rest"), (0.15, "motion")])
def test_short_stroke_is_motion_and_sway_is_rest(range_rad, expected_reason):
    t = np.linspace(0, 1, 101)
    tracker = UnscoredTimeTracker()
    tracker.add_idle_signals(Signals(Stream(t, range_rad * np.outer(np.sin(np.pi * t), [1] * 6))))
    assert [interval.reason for interval in tracker.list_intervals([], 0, 1)] == [expected_reason]
