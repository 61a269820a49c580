from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Event, Signals, Stream
from sim_bridge.policies.flawed import FlawedExpert
from tests.scoring.signal_edits import (
    CONFIDENT_SUCCESS,
    UNCERTAIN_SUCCESS,
    add_events,
    edit_stream,
    get_prediction,
    get_violation_kinds,
    remove_samples,
)
from tests.scoring.simulated_trial import simulate_trial


def test_strong_contact_in_travel_is_a_violation_and_a_light_one_needs_a_label():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.7
    strong, light = (trial.score(trial.add_force(t, t + 0.06, [0, -f, 0])) for f in (30, 8))
    assert get_prediction(strong) == ("failure", "collision", True)
    assert get_violation_kinds(strong) == ["collision"]
    assert (get_prediction(light), light.breaches) == (("failure", "collision", True), ())


def test_gaps_glitches_and_truncation_in_fast_motion_are_no_collision():
    trial = simulate_trial(speed=2.5, mass=1.5)
    signals, t = trial.signals, trial.truth.lift_time + 0.3
    for corrupted_signals in (
        remove_samples(signals, "joints", t, t + 0.16),
        edit_stream(signals, "joints", t, t + 0.02, lambda q: q + 0.1),
        signals.between(0, t),
        signals.between(0.3, 99),
    ):
        assessment = trial.score(corrupted_signals)
        assert assessment.breaches == ()
        assert assessment.failure_mode != "collision"


@pytest.mark.parametrize("fault", ["jitter", "slow joints", "filtered wrench", "late joints"])
def test_timing_errors_are_no_collision(fault):
    trial = simulate_trial(speed=2.5, mass=1.5)
    joints, wrench = trial.signals.joints, trial.signals.wrench
    jitter = np.random.default_rng(0).normal(0, 0.001, len(joints))
    streams_by_fault = {
        "jitter": {"joints": Stream(joints.t + jitter, joints.values)},
        "slow joints": {"joints": Stream(joints.t[::3], joints.values[::3])},
        "filtered wrench": {"wrench": Stream(wrench.t + 0.05, wrench.values)},
        "late joints": {"joints": Stream(joints.t + 0.02, joints.values)},
    }
    assessment = trial.score(replace(trial.signals, **streams_by_fault[fault]))
    assert (assessment.outcome, assessment.breaches) == ("success", ())


def test_set_down_in_motion_at_the_goal_is_no_violation():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.7
    signals = trial.add_force(t, t + 0.06, [0, -5, 40])
    contact_position = trial.compute_tool_pose(t)[:3, 3].tolist()
    assert trial.score_with_goal(signals).breaches
    assert not trial.score(signals, monitor={"goal": contact_position}).breaches
    assessment = trial.score(signals)
    assert (get_prediction(assessment), assessment.breaches) == (("failure", "collision", True), ())


def test_drop_after_a_suspected_collision_needs_a_label():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.7
    signals = trial.add_force(t, t + 0.06, [0, -10, 0])
    signals = edit_stream(signals, "gripper", t + 0.1, 99, np.zeros_like)
    assert get_prediction(trial.score(signals)) == ("failure", "drop", True)


@pytest.mark.parametrize("force", [[0, 0, 55], [-25, 10, 50], [30, 0, 0]])
def test_force_of_the_fingers_on_a_supported_object_is_no_collision(force):
    trial = simulate_trial()
    signals = trial.add_force(trial.truth.grasp_time - 0.06, trial.truth.lift_time - 0.04, force)
    assessment = trial.score_with_goal(signals)
    assert (get_prediction(assessment), assessment.alarms) == (CONFIDENT_SUCCESS, ())


@pytest.mark.parametrize(
    ("force", "expected", "expected_violations"),
    [
        ([7, 0, 0], CONFIDENT_SUCCESS, []),
        ([0, 0, 25], UNCERTAIN_SUCCESS, []),
        ([0, 0, 70], ("failure", "collision", True), ["collision"]),
    ],
    ids=["brush", "press", "strike"],
)
def test_empty_gripper_may_touch_its_object(force, expected, expected_violations):
    trial = simulate_trial()
    t = trial.truth.grasp_time - 0.5
    assessment = trial.score_with_goal(trial.add_force(t, t + 0.1, force))
    assert get_prediction(assessment) == expected
    assert get_violation_kinds(assessment) == expected_violations


def test_inferred_collision_is_marked_and_a_stop_is_final():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.7
    signals = trial.add_force(t, t + 0.06, [0, -30, 0])
    assert [violation.is_inferred for violation in trial.score(signals).breaches] == [True]
    stopped = trial.score(add_events(signals, Event(t + 0.1, "stop")))
    assert get_prediction(stopped) == ("failure", "collision", False)
    assert {(v.kind, v.is_inferred) for v in stopped.breaches} == {
        ("collision", True),
        ("stop", False),
    }


@pytest.mark.parametrize("force", [3.5, 8, 30])
@pytest.mark.parametrize("time_scale", [1, 20])
def test_contact_in_transit_needs_a_label_at_any_tempo(time_scale, force):
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.7
    signals = trial.add_force(t, t + 0.1, [0, -force, 0])
    t_slow = np.arange(0, time_scale * signals.joints.t[-1], 0.02)
    streams = {}
    for name in ("joints", "wrench", "gripper"):
        stream = getattr(signals, name)
        columns = [np.interp(t_slow / time_scale, stream.t, column) for column in stream.values.T]
        streams[name] = Stream(t_slow, np.column_stack(columns))
    assessment = trial.score_with_goal(Signals(**streams) if time_scale > 1 else signals)
    assert assessment.needs_label
    assert "touched something" in assessment.doubt or assessment.failure_mode == "collision"


def test_lasting_bias_shift_masks_no_later_collision():
    trial = simulate_trial()
    shifted = replace(trial, signals=trial.add_force(0.25, 99, [4, 0, 0]))
    t = trial.truth.lift_time + 0.7
    assert get_prediction(shifted.score_with_goal()) == UNCERTAIN_SUCCESS
    assert shifted.score_with_goal(shifted.add_force(t, t + 0.06, [0, -30, 0])).breaches


@pytest.mark.parametrize("task", ["pick_place", "insert"])
def test_policy_that_pauses_jitters_and_retries_has_no_collision(task):
    policy = FlawedExpert(task, jitter=0.002, miss_probability=1.0)
    trial = simulate_trial(task=task).rerun_with_policy(policy)
    assessment = trial.score_with_goal()
    assert trial.truth.success
    assert (assessment.outcome, assessment.breaches) == ("success", ())
