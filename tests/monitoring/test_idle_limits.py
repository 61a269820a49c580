from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.monitoring.idle_limits import RETARE_PERIOD_S, IdleLimitChecker
from tests.monitoring.idle_arm import PROFILE, SPEC, build_idle_signals, split_into_chunks

UR_DRIFT_N_PER_S = 4 / 300  # as reported for a UR's sensor
# A wrench along the base axes waits for the joint states, which give its rotation.
BASE_AXES_PROFILE = replace(PROFILE, wrench=PROFILE.wrench.model_copy(update={"axes": "base"}))


def check_chunks(chunks, profile=PROFILE):
    checker = IdleLimitChecker(SPEC.limits, profile)
    return checker, [alarm for chunk in chunks for alarm in checker.check_signals(chunk)]


@pytest.mark.parametrize("profile", [PROFILE, BASE_AXES_PROFILE], ids=["sensor", "base"])
@pytest.mark.parametrize("rate_hz", [1, 50])
def test_hour_of_drift_raises_no_alarm_and_a_push_does(profile, rate_hz):
    signals = build_idle_signals(
        0, 3601, lambda t: UR_DRIFT_N_PER_S * t + 35 * (t >= 3600), rate_hz
    )
    checker, (alarm,) = check_chunks(split_into_chunks(signals, 30), profile)
    assert (alarm.t, alarm.name, alarm.hard) == (3600, "force", True)
    assert checker.limit_checker.active_violation


def test_constant_load_is_not_tared():
    checker, alarms = check_chunks([build_idle_signals(0, 200, lambda t: 40 * (t >= 1))])
    assert len(alarms) == 1 and checker.limit_checker.active_violation


def test_load_below_the_limit_counts_towards_a_later_push():
    signals = build_idle_signals(0, 200, lambda t: 20 * (t >= 1) + 15 * (t >= 190))
    assert [alarm.t for alarm in check_chunks([signals])[1]] == [190]


def test_push_is_reported_at_every_offset_from_a_retare():
    for index in range(-5, 35):
        start_time = (50 * RETARE_PERIOD_S + index) / 50
        signals = build_idle_signals(0, 62, lambda t, start_time=start_time: 35 * (t >= start_time))
        assert [alarm.t for alarm in check_chunks([signals])[1]] == [start_time]


def test_alarms_do_not_depend_on_the_chunk_size():
    noise = np.random.default_rng(0).normal(0, 0.5, 400 * 50)
    signals = build_idle_signals(0, 400, lambda t: 0.05 * t + noise + 28 * (t % 70 > 69))
    results = [check_chunks(split_into_chunks(signals, size))[1] for size in (0.31, 7, 1000)]
    assert results[0] and results[0] == results[1] == results[2]


def test_drift_is_tared_after_a_gap_and_after_the_clock_steps_back():
    chunks = [
        build_idle_signals(10_000, 10_001),
        build_idle_signals(20_000, 20_001),
        build_idle_signals(0, 3600, lambda t: 0.01 * t, rate_hz=5),
    ]
    assert not check_chunks(chunks)[1]


def test_flush_checks_the_samples_that_wait_for_a_joint_state():
    push = Signals(wrench=Stream(np.array([1.0]), np.array([[40.0, 0, 0, 0, 0, 0]])))
    checker, alarms = check_chunks([build_idle_signals(0, 1), push], BASE_AXES_PROFILE)
    assert not alarms
    assert [alarm.name for alarm in checker.flush_samples()] == ["force"]
