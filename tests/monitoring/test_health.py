import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.monitoring.health import InputHealth
from robogate_ros.monitoring.inputs import POLL_PERIOD_S, TICK_PERIOD_S

SAMPLE = Stream([0.0], [[0.0]])


@pytest.mark.parametrize("robot", ["ur5e", "fr3"])
@pytest.mark.parametrize("silent_role", ["joints", "wrench"])
def test_stale_input_is_reported_once_and_within_200_ms(robot, silent_role):
    health = InputHealth(load_profile(robot))
    streams = dict.fromkeys(("joints", "wrench", "gripper"), SAMPLE)
    assert silent_role in health.input_fault
    health.update_faults(Signals(**streams), now=0.0)
    assert not health.input_fault
    del streams[silent_role]
    stale_time = health.next_stale_time
    assert not health.update_faults(Signals(**streams), now=stale_time - 0.001)
    (fault,) = health.update_faults(Signals(**streams), now=stale_time + 0.001)
    assert fault.startswith(f"{silent_role} stale")
    assert not health.update_faults(Signals(**streams), now=stale_time + 0.01)
    # The last sample may have waited for a poll, and each poll for a tick.
    assert POLL_PERIOD_S + TICK_PERIOD_S + stale_time + TICK_PERIOD_S < 0.2


def test_gripper_is_required_only_after_its_first_sample():
    health = InputHealth(load_profile("fr3"))
    arm_signals = Signals(joints=SAMPLE, wrench=SAMPLE)
    health.update_faults(arm_signals, now=5.0)
    assert not health.input_fault
    health.update_faults(Signals(gripper=SAMPLE), now=5.0)
    assert not health.update_faults(arm_signals, now=5.2), "three periods at 15 Hz"
    assert health.update_faults(arm_signals, now=5.4) and "gripper" in health.input_fault
