import numpy as np
import pytest

from robogate_ros.domain.units import GRAVITY
from sim_bridge import poses
from sim_bridge.expert import ScriptedExpert
from tests.scoring.signal_edits import (
    UNCERTAIN_SUCCESS,
    get_prediction,
)
from tests.scoring.simulated_trial import (
    assert_prediction_matches_truth,
    get_review_reason,
    simulate_trial,
)

PIVOTING = {"com_offset": 0.39, "size": 0.045, "mass": 1.4, "friction": 0.42, "shape": "cylinder"}


class TiltingExpert(ScriptedExpert):
    """It tilts the object by 0.4 rad during the carry."""

    step_count, upright_orientation = 0, None

    def act(self, observation):
        chunk = super().act(observation)
        if self.step_count or observation.object_pose[2] > 0.06:
            if self.upright_orientation is None:
                self.upright_orientation = observation.tool_target[3:]
            for target in chunk.targets:
                self.step_count += 1
                tilt = poses.build_axis_quaternion(1, 0.4 * min(1, self.step_count / 10))
                target[3:] = poses.multiply_quaternions(self.upright_orientation, tilt)
        return chunk


@pytest.mark.parametrize("robot", ["ur5e", "fr3"])
@pytest.mark.parametrize(
    ("expected_mode", "options"),
    [
        (None, {}),
        (None, {"speed": 2.5, "mass": 1.5}),
        ("miss", {"approach_noise": 0.2}),
        ("drop", {"friction": 0.1, "mass": 1.0}),
        ("early_release", {"flaw": "early_release"}),
        ("false_done", {"flaw": "false_done"}),
        ("timeout", {"flaw": "stall"}),
        ("misalignment", {"flaw": "wrong_place", "seed": 4}),
        ("collision", {"obstacles": 20}),
        ("slip", PIVOTING),
    ],
)
def test_pick_place_prediction_matches_the_ground_truth(robot, expected_mode, options):
    assert_prediction_matches_truth(simulate_trial(robot, **options), expected_mode)


def test_without_a_goal_a_success_needs_a_label_and_a_drop_does_not():
    assert get_prediction(simulate_trial().score()) == UNCERTAIN_SUCCESS
    assert not simulate_trial(friction=0.1, mass=1.0).score().needs_label


def test_early_release_is_detected_without_a_goal_or_a_tracking_error():
    assessment = simulate_trial(flaw="early_release").score()
    assert assessment.failure_mode == "early_release"
    assert assessment.measures["tracking_error"] < 0.002


@pytest.mark.parametrize(
    ("declared", "needs_label"),
    [
        ({"mass": 0.02, "size": 0.04}, False),
        ({"mass": 0.02}, True),
        ({"size": 0.04}, True),
        ({"mass": 0.02, "size": 0.06}, True),
        ({"mass": 0.06, "size": 0.04}, True),
    ],
)
def test_object_below_the_detectable_mass_needs_a_label_unless_it_is_as_declared(
    declared, needs_label
):
    assessment = simulate_trial(mass=0.02).score_with_goal(conditions=declared)
    assert get_prediction(assessment) == ("success", None, needs_label)
    assert "mass" not in assessment.measures


def test_release_near_the_goal_tolerance_needs_a_label():
    trial = simulate_trial()
    goal = np.add(trial.release_position, [0.025, 0, 0]).tolist()
    assert trial.score(monitor={"goal": goal}).needs_label


def test_release_of_an_off_centre_object_is_located_by_its_centre_of_mass():
    trial = simulate_trial(com_offset=0.4, size=0.05)
    x_axis = trial.compute_tool_pose(trial.truth.release_time)[:3, 0]
    goals = [(trial.release_position + side * 0.036 * x_axis).tolist() for side in (-1, 1)]
    assessments = [trial.score(monitor={"goal": goal}) for goal in goals]
    assert {assessment.failure_mode for assessment in assessments} == {None, "misalignment"}
    assert all(assessment.needs_label for assessment in assessments)


def test_tilted_release_needs_a_label():
    trial = simulate_trial(shape="sphere").rerun_with_policy(TiltingExpert())
    assert "tilted by 23 degrees" in get_review_reason(trial)


@pytest.mark.parametrize(("force", "needs_label"), [((0, 0, 4), False), ((4, 0, 0), True)])
def test_only_a_vertical_press_on_the_released_object_needs_no_label(force, needs_label):
    trial = simulate_trial()
    t = trial.truth.release_time
    assert (
        trial.score_with_goal(trial.add_force(t + 0.3, t + 0.4, force)).needs_label == needs_label
    )


def test_object_that_sticks_to_the_open_gripper_needs_a_label():
    trial = simulate_trial()
    signals = trial.add_force(trial.truth.release_time, 99, [0, 0, -0.5 * GRAVITY])
    assert trial.score_with_goal(signals).needs_label
