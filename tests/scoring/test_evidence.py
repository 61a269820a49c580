"""The evidence in an assessment: the arm's motion, and the coverage of each declared limit."""

from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Event, Signals, Stream
from tests.scoring.signal_edits import add_events, edit_stream, remove_samples
from tests.scoring.simulated_trial import simulate_trial

LIMITS = {"force": 60, "phases": {"carry": {"z": 20}}}


@pytest.fixture
def trial():
    return simulate_trial(mass=1.0)


def test_nominal_trial_has_all_its_evidence(trial):
    assessment = trial.score(limits=LIMITS)
    assert (assessment.has_moved, assessment.unmeasured_limits) == (True, {})


def test_encoder_noise_is_no_motion(trial):
    joints = trial.signals.joints
    noise = np.random.default_rng(0).normal(0, 5e-4, joints.values.shape)
    signals = replace(trial.signals, joints=Stream(joints.t, joints.values[0] + noise))
    assessment = trial.score(signals)
    assert (assessment.has_moved, assessment.is_moving_at_end) == (False, False)


def test_trial_without_samples_has_no_evidence(trial):
    assessment = trial.build_scorer(limits=LIMITS).finish(Signals())
    assert assessment.has_moved is False
    assert assessment.unmeasured_limits.keys() == {"force", "phases"}


@pytest.mark.parametrize(("rest_s", "is_moving"), [(0.0, True), (0.1, True), (0.3, False)])
def test_arm_is_moving_until_it_has_rested_for_the_window(trial, rest_s, is_moving):
    stop_time = trial.truth.lift_time + 0.7
    signals = edit_stream(trial.signals, "joints", stop_time, np.inf, lambda values: values[0])
    assert trial.score(signals.between(0, stop_time + rest_s)).is_moving_at_end is is_moving


@pytest.mark.parametrize(
    ("edit_signals", "reason"),
    [
        (lambda signals: remove_samples(signals, "wrench", 0, 0.5), "missing"),
        (lambda signals: remove_samples(signals, "wrench", 2, np.inf), "missing"),
        (lambda signals: remove_samples(signals, "joints", 1, 1.5), "no joint states"),
        (lambda signals: add_events(signals, Event(1.0, "fault", "silent input")), "silent input"),
    ],
)
def test_signal_fault_leaves_every_declared_limit_unmeasured(trial, edit_signals, reason):
    signals = edit_signals(trial.signals)
    unmeasured_limits = trial.score(signals, limits=LIMITS).unmeasured_limits
    assert unmeasured_limits.keys() == {"force", "phases"}
    assert reason in unmeasured_limits["force"]
    assert trial.score(signals).unmeasured_limits == {}


@pytest.mark.parametrize(
    "edit_signals",
    [
        lambda signals: remove_samples(signals, "gripper", 0.5, np.inf),
        lambda signals: edit_stream(signals, "gripper", 0, np.inf, lambda values: values[0]),
    ],
)
@pytest.mark.parametrize(("limit", "expected_keys"), [(8, {"phases"}), (50, set())])
def test_limit_of_an_undetected_phase_is_unmeasured_unless_it_held_throughout(
    trial, edit_signals, limit, expected_keys
):
    limits = {"force": 60, "phases": {"carry": {"z": limit}}}
    assessment = trial.score(edit_signals(trial.signals), limits=limits)
    assert assessment.unmeasured_limits.keys() == expected_keys
