from dataclasses import replace

import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Stream
from robogate_ros.domain.units import GRAVITY
from tests.scoring.signal_edits import (
    UNCERTAIN_SUCCESS,
    get_alarm_names,
    get_prediction,
    index_by_kind,
)
from tests.scoring.simulated_trial import simulate_trial


def score_without_gripper(trial, kind="parallel", **options):
    profile = load_profile(trial.profile.name, {"gripper": None})
    profile = replace(profile, gripper=profile.gripper.model_copy(update={"kind": kind}))
    return trial.score(replace(trial.signals, gripper=Stream()), profile=profile, **options)


@pytest.mark.parametrize("robot", ["ur5e", "panda"])
def test_no_gripper_infers_the_stages_from_the_weight_and_needs_a_label(robot):
    trial = simulate_trial(robot)
    assessment = score_without_gripper(trial, monitor={"goal": trial.release_position})
    assert get_prediction(assessment) == UNCERTAIN_SUCCESS
    assert {"grasp", "lift", "release"} <= index_by_kind(assessment.intervals).keys()
    assert not any("width" in interval.scores for interval in assessment.intervals)


def test_only_a_declared_gripper_has_a_load_margin():
    assert "load_margin" in score_without_gripper(simulate_trial()).measures
    assert "load_margin" not in score_without_gripper(simulate_trial(), "none").measures


@pytest.mark.parametrize("kind", ["parallel", "none"])
def test_weight_that_disappears_in_motion_needs_a_label_and_is_no_drop(kind):
    trial = simulate_trial()
    signals = trial.add_force(trial.truth.lift_time + 0.7, 99, [0, 0, 0.5 * GRAVITY])
    assessment = score_without_gripper(replace(trial, signals=signals), kind)
    assert (assessment.failure_mode, assessment.needs_label) == (None, True)
    assert "drop" not in get_alarm_names(assessment)
