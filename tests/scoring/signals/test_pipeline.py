from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Event, Signals, Stream
from tests.scoring.signal_edits import (
    CONFIDENT_SUCCESS,
    FORCE_LIMIT,
    UNCERTAIN_SUCCESS,
    add_events,
    edit_stream,
    feed_windows,
    get_prediction,
    get_violation_kinds,
    map_stamps,
    remove_samples,
)
from tests.scoring.simulated_trial import simulate_trial


def test_zero_wrench_is_missing_data_and_no_drop():
    trial = simulate_trial("fr3", mass=1.5)
    t = trial.truth.lift_time + 0.5
    short, long = (
        edit_stream(trial.signals, "wrench", t, t + s, np.zeros_like) for s in (0.1, 0.5)
    )
    assert get_prediction(trial.score_with_goal(short, limits=FORCE_LIMIT)) == CONFIDENT_SUCCESS
    assert get_prediction(trial.score_with_goal(long)) == UNCERTAIN_SUCCESS
    assert "missing" in trial.score_with_goal(long, limits=FORCE_LIMIT).void_reason


@pytest.mark.parametrize("factor", [np.nan, np.inf])
def test_nonfinite_sample_never_passes_a_limit(factor):
    trial = simulate_trial()
    bad_wrench, bad_joints = (
        edit_stream(trial.signals, name, 1, 1.005, lambda values: values * factor)
        for name in ("wrench", "joints")
    )
    assert "NaN" in trial.score(bad_wrench, limits=FORCE_LIMIT).void_reason
    assert trial.score(bad_wrench).outcome == "success"
    assert "NaN" in trial.score(bad_joints).void_reason


@pytest.mark.parametrize(
    "corrupt_stream",
    [lambda stream: Stream(), lambda stream: Stream(stream.t, stream.values * 0 + 1.37)],
    ids=["absent", "constant"],
)
def test_dead_wrench_needs_a_label_and_voids_a_trial_with_limits(corrupt_stream):
    trial = simulate_trial()
    signals = replace(trial.signals, wrench=corrupt_stream(trial.signals.wrench))
    assert get_prediction(trial.score_with_goal(signals)) == UNCERTAIN_SUCCESS
    assert trial.score(signals, limits=FORCE_LIMIT).outcome == "void"


def test_wrench_that_freezes_during_a_trial_verifies_no_limit():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.5
    signals = edit_stream(trial.signals, "wrench", t, t + 0.4, lambda values: values[0])
    assessment = feed_windows(trial.build_scorer(limits=FORCE_LIMIT), signals, 0.125)
    assert "frozen for 0.39 s" in assessment.void_reason
    assert trial.score_with_goal(signals).needs_label


@pytest.mark.parametrize(
    ("step", "reason"), [(-1.0, "stepped back"), (0.5, "no joint"), (2e9, "no joint")]
)
def test_clock_step_voids_the_trial_and_keeps_a_later_violation(step, reason):
    trial = simulate_trial()
    signals = map_stamps(trial.add_force(2.5, 2.52, [90, 0, 0]), lambda t: t + step * (t >= 2))
    assessment = trial.score(signals, limits=FORCE_LIMIT)
    assert assessment.outcome == "void"
    assert reason in assessment.void_reason
    assert "limit" in get_violation_kinds(assessment)


def test_truncated_jumping_or_absent_joints_void_the_trial():
    trial = simulate_trial()
    truncated = remove_samples(trial.signals, "joints", trial.truth.release_time - 1, np.inf)
    jumping = edit_stream(trial.signals, "joints", 1, 1.03, np.zeros_like)
    for signals in (truncated, jumping, Signals()):
        assert trial.build_scorer().finish(signals).outcome == "void"


def test_cell_fault_voids_the_trial_and_a_protective_stop_is_a_violation():
    trial = simulate_trial()
    faulted = trial.score(add_events(trial.signals, Event(2, "fault", "emergency stop")))
    assert (faulted.outcome, faulted.void_reason, faulted.breaches) == (
        "void",
        "emergency stop",
        (),
    )
    events = Event(2, "stop", "protective stop"), Event(2.1, "fault", "the program stopped")
    stopped = trial.score(add_events(trial.signals.between(0, 2), *events))
    assert get_prediction(stopped) == ("failure", "stop", False)
    assert get_violation_kinds(stopped) == ["stop"]


def test_missing_command_removes_only_the_tracking_error():
    trial = simulate_trial()
    twist = Stream(trial.signals.joints.t, np.ones((len(trial.signals.joints), 6)))
    assessment = trial.score_with_goal(replace(trial.signals, command=Stream(), twist=twist))
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    assert "tracking_error" in trial.score().measures
    assert "tracking_error" not in assessment.measures
