import numpy as np
import pytest

from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.monitoring.unsegmented_motion import UnsegmentedMotionDetector
from tests.monitoring.idle_arm import split_into_chunks


def build_motion(duration_s, speed_rad_per_s):
    t = np.arange(0, duration_s, 0.01)
    return Stream(t, np.outer(speed_rad_per_s * t, np.ones(6)))


@pytest.mark.parametrize("chunk_duration_s", [0.05, 3, 100])
def test_each_timeout_of_motion_is_one_void_cycle_for_any_chunk_size(chunk_duration_s):
    detector = UnsegmentedMotionDetector(10)
    chunks = split_into_chunks(Signals(build_motion(35, 0.3)), chunk_duration_s)
    cycles = [cycle for chunk in chunks for cycle in detector.detect_void_cycles(chunk.joints)]
    assert [cycle.outcome for cycle in cycles] == ["void"] * 3


def test_slow_creep_is_not_motion():
    assert not UnsegmentedMotionDetector(10).detect_void_cycles(build_motion(100, 0.001))


def test_reset_discards_the_accumulated_motion():
    detector = UnsegmentedMotionDetector(10)
    for _ in range(3):
        assert not detector.detect_void_cycles(build_motion(8, 0.3))
        detector.reset_motion()


def test_leading_nan_does_not_hide_motion():
    joints = build_motion(11, 0.3)
    joints.values[:3] = np.nan
    assert UnsegmentedMotionDetector(10).detect_void_cycles(joints)
