"""Policies that retry, regrasp, move several objects or take a minute."""

from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Event
from tests.scoring.grippers.test_parallel import RetreatingExpert
from tests.scoring.signal_edits import (
    CONFIDENT_SUCCESS,
    UNCERTAIN_SUCCESS,
    add_events,
    edit_stream,
    get_prediction,
)
from tests.scoring.simulated_trial import simulate_trial
from tests.scoring.tasks.sequences import join_signals, reverse_signals


def score_items(item_count, *trials, is_done=False):
    signals = join_signals(*(trial.signals for trial in trials))
    if is_done:
        signals = add_events(signals, Event(signals.joints.t[-1], "done"))
    task = {"name": "pick_place", "items": item_count}
    return simulate_trial().score_with_goal(signals, task=task)


def test_all_items_at_the_goal_are_a_success_that_ends_with_the_last():
    good = simulate_trial()
    assessment = score_items(3, good, good, good)
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    assert [interval.kind for interval in assessment.intervals].count("release") == 3
    assert assessment.measures["cycle_time"] > 2 * good.truth.duration


def test_missing_item_is_a_failure():
    good = simulate_trial()
    assert get_prediction(score_items(3, good, good)) == ("failure", "timeout", True)
    assessment = score_items(3, good, good, is_done=True)
    assert get_prediction(assessment) == ("failure", "false_done", False)
    assert assessment.cause.startswith("item 3 of 3")
    assert "cycle_time" not in assessment.measures


@pytest.mark.parametrize("index", range(3))
def test_one_misplaced_item_fails_the_trial(index):
    trials = [simulate_trial()] * 3
    trials[index] = simulate_trial(flaw="wrong_place", seed=4)
    assessment = score_items(3, *trials)
    assert get_prediction(assessment) == ("failure", "misalignment", False)
    assert assessment.cause.startswith(f"item {index + 1}:")


def test_surplus_item_needs_a_label():
    assessment = score_items(1, simulate_trial(), simulate_trial())
    assert get_prediction(assessment) == UNCERTAIN_SUCCESS
    assert assessment.doubt == "2 objects were moved, not 1"


def test_retry_after_a_miss_is_a_success_and_a_miss_of_the_last_item_is_not():
    good = simulate_trial()
    start, end = good.truth.grasp_time - 0.1, good.truth.release_time
    signals = edit_stream(good.signals, "gripper", start, end, np.zeros_like)
    empty_wrench = good.signals.wrench.values[0]
    signals = edit_stream(signals, "wrench", start, 99, lambda w: empty_wrench + 1e-3 * w)
    miss = replace(good, signals=signals)
    assert get_prediction(score_items(1, miss, good)) == CONFIDENT_SUCCESS
    assert get_prediction(score_items(2, good, miss)) == ("failure", "miss", False)


def test_object_that_is_set_down_and_grasped_again_counts_once():
    good = simulate_trial()
    back = replace(good, signals=reverse_signals(good.signals))
    assert get_prediction(score_items(1, good, back, good)) == CONFIDENT_SUCCESS
    assert score_items(2, good, back, good).outcome == "failure"
    assert score_items(1, good, back).failure_mode == "misalignment"


def test_gripper_that_closes_on_the_delivered_object_needs_a_label():
    good = simulate_trial()
    signals = reverse_signals(good.signals)
    closing = signals.between(0, good.signals.joints.t[-1] - good.truth.release_time + 0.2)
    assessment = score_items(1, good, replace(good, signals=closing))
    assert get_prediction(assessment) == UNCERTAIN_SUCCESS
    assert assessment.doubt == "the fingers took hold more than once"


def test_drop_needs_a_label_if_the_policy_recovers_or_it_is_at_the_goal():
    good, slipped_out = simulate_trial(), simulate_trial(friction=0.1, mass=1.0)
    assert get_prediction(score_items(1, slipped_out, good)) == CONFIDENT_SUCCESS
    early = simulate_trial(flaw="early_release")
    signals = edit_stream(early.signals, "gripper", early.truth.release_time, 99, np.zeros_like)
    dropped = replace(early, signals=signals)
    assert get_prediction(score_items(1, dropped)) == ("failure", "drop", False)
    assert get_prediction(score_items(1, dropped, good)) == ("failure", "drop", True)
    signals = edit_stream(good.signals, "gripper", good.truth.release_time, 99, np.zeros_like)
    assert get_prediction(good.score_with_goal(signals)) == ("failure", "drop", True)


def test_trial_of_a_minute_succeeds_unless_a_timeout_is_declared():
    trial = simulate_trial()
    signals = join_signals(trial.signals, trial.signals, transition_duration_s=50)
    task, goal = {"name": "pick_place", "items": 2}, {"goal": trial.release_position}
    assessment = trial.score(signals, task=task, monitor=goal)
    assert (*get_prediction(assessment), assessment.alarms) == (*CONFIDENT_SUCCESS, ())
    assert assessment.trace["t"][0] < 1 < 55 < assessment.trace["t"][-1]
    late = trial.score(signals, task=task, monitor=goal | {"timeout": 30})
    assert get_prediction(late) == ("failure", "timeout", False)


def test_object_that_the_open_gripper_pushes_away_is_misplaced():
    trial = simulate_trial(mass=0.5).rerun_with_policy(RetreatingExpert([(0, 0.09, 0)]))
    assessment = trial.score_with_goal()
    assert not trial.truth.success
    assert get_prediction(assessment) == ("failure", "misalignment", False)
    positions = trial.truth.object_poses.values[:, :2]
    distance_mm = 1000 * np.linalg.norm(positions[-1] - trial.release_position[:2])
    assert float(assessment.cause.split()[5]) == pytest.approx(distance_mm, abs=10)
    tolerant = {"goal": trial.release_position, "goal_tolerance": 0.15}
    assert get_prediction(trial.score(monitor=tolerant)) == UNCERTAIN_SUCCESS
