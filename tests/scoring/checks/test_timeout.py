import numpy as np
import pytest

from robogate_ros.scoring.signals.resampler import STEP_PERIOD_S
from robogate_ros.scoring.signals.tool_state import DEFAULT_STATE
from robogate_ros.scoring.tracking.timer import MotionTimer
from tests.scoring.signal_edits import edit_stream, get_prediction
from tests.scoring.simulated_trial import simulate_trial


def test_timeout_is_extended_by_speed_scaling():
    trial = simulate_trial()
    assert trial.score(monitor={"timeout": 2}).failure_mode == "timeout"
    signals = edit_stream(trial.signals, "speed_scaling", 0, 99, lambda scaling: scaling * 0.4)
    assert trial.score(signals, monitor={"timeout": 2}).outcome == "success"


def test_timeout_does_not_apply_after_the_release():
    trial = simulate_trial(flaw="silent")
    assessment = trial.score(monitor={"timeout": trial.truth.release_time + 1})
    assert (assessment.outcome, assessment.alarms) == ("success", ())


@pytest.mark.parametrize(
    ("keys", "needs_label"),
    [
        ({}, True),
        ({"monitor": {"timeout": 100}}, True),
        ({"monitor": {"timeout": 8}}, False),
        ({"monitor": {"timeout": 8}, "success_detector": {"topic": "/seated"}}, True),
    ],
)
def test_stall_is_a_certain_timeout_only_once_a_declared_limit_has_expired(keys, needs_label):
    assessment = simulate_trial(flaw="stall").score(**keys)
    assert get_prediction(assessment) == ("failure", "timeout", needs_label)


def test_encoder_noise_does_not_start_the_timer_and_a_slow_motion_does():
    timer, rng = MotionTimer(1.0), np.random.default_rng(0)
    noise = rng.normal(0, 2e-4, 500)
    for step, (x, vx) in enumerate(zip(noise, np.gradient(noise, STEP_PERIOD_S), strict=True)):
        timer.add_step(DEFAULT_STATE._replace(t=step * STEP_PERIOD_S, x=x, vx=vx))
    assert timer.start_time is None
    for t in np.arange(0, 2, STEP_PERIOD_S):
        timer.add_step(DEFAULT_STATE._replace(t=10 + t, x=0.005 * t, vx=0.005))
    assert timer.start_time == pytest.approx(10.4, abs=0.05)
    assert timer.expiry_time == pytest.approx(timer.start_time + 1, abs=0.05)
