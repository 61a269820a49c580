import math

import numpy as np
import pytest

from robogate_ros.domain.units import GRAVITY
from sim_bridge import poses
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policy import ActionChunk
from tests.scoring.signal_edits import (
    CONFIDENT_SUCCESS,
    edit_stream,
    get_prediction,
    remove_samples,
)
from tests.scoring.simulated_trial import simulate_trial

COSINE_RAMP = (1 - np.cos(np.linspace(0, math.pi, 21)[1:, None])) / 2


class RetreatingExpert(ScriptedExpert):
    """After the release it makes `moves`, in m along the tool's axes."""

    def __init__(self, moves):
        super().__init__()
        self._moves, self._has_carried = moves, False

    def act(self, observation):
        self._has_carried |= observation.object_pose[2] > 0.06
        is_open = observation.gripper_width > observation.object_size + 0.004
        if not (self._has_carried and is_open):
            return super().act(observation)
        path = observation.tool_target[None]
        rotation = poses.convert_to_matrices(observation.tool_target[3:])
        for move in self._moves:
            path = np.r_[path, path[-1] + COSINE_RAMP * np.pad(rotation @ move, (0, 4))]
        return ActionChunk(path, np.full(len(path), 0.085), done=True)


@pytest.mark.parametrize(
    ("moves", "is_delivered"),
    [
        ([(0, 0.08, 0)], False),
        ([(0, 0, -0.07), (0, 0.1, 0), (0, 0, 0.07), (0, -0.1, 0)], False),
        ([(0.08, 0, 0)], True),
        ([(0, 0, -0.07), (0, 0.08, 0)], True),
    ],
    ids=["sideways", "returning", "through the gap", "up first"],
)
def test_open_finger_that_displaces_a_light_object_is_no_confident_success(moves, is_delivered):
    trial = simulate_trial(mass=0.1).rerun_with_policy(RetreatingExpert(moves))
    assert trial.truth.success == is_delivered
    assessment = trial.score_with_goal()
    if is_delivered:
        assert get_prediction(assessment) == CONFIDENT_SUCCESS
    else:
        assert "a finger passed" in assessment.doubt or "pushed" in assessment.cause


def test_brief_narrowing_of_the_object_is_no_release():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.5
    signals = edit_stream(trial.signals, "gripper", t, t + 0.2, lambda width: width - 0.004)
    assert get_prediction(trial.score_with_goal(signals)) == CONFIDENT_SUCCESS


def test_width_dropout_needs_a_label():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.1
    assert trial.score_with_goal(remove_samples(trial.signals, "gripper", t, t + 1)).needs_label


def test_fingers_that_still_close_when_the_signals_end_have_lost_a_light_object():
    trial = simulate_trial(mass=0.1)
    t = trial.truth.lift_time + 0.5
    signals = edit_stream(trial.signals, "gripper", t, 99, lambda width: width / 2)
    assert trial.score(signals.between(0, t + 0.07)).failure_mode == "drop"


def test_load_margin_includes_the_first_millimetres_of_a_lift():
    trial = simulate_trial(speed=2.5, mass=1.5)
    joints, start = trial.signals.joints, trial.truth.lift_time - 0.1
    heights = trial.profile.chain.tool_poses(joints.values)[:, 2, 3]
    end = joints.t[(joints.t > start) & (heights > heights[joints.t.searchsorted(start)] + 0.004)][
        0
    ]
    resting_margin = 2 * 0.9 * 40 / (1.5 * GRAVITY)
    assert trial.score(trial.signals.between(0, end)).measures["load_margin"] < 0.9 * resting_margin


def test_load_margin_and_epsilon_need_a_friction_and_a_grip_force():
    trial = simulate_trial()
    assert not {"load_margin", "epsilon"} & trial.score(conditions={}).measures.keys()
    measures = trial.score(conditions={"friction": 0.9, "grip_force": 40}).measures
    assert measures["load_margin"] == pytest.approx(trial.score().measures["load_margin"], rel=0.1)
