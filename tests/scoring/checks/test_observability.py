from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Stream
from sim_bridge.expert import ScriptedExpert
from tests.scoring.signal_edits import CONFIDENT_SUCCESS, edit_stream, get_prediction
from tests.scoring.simulated_trial import get_review_reason, simulate_trial


class LowGraspExpert(ScriptedExpert):
    """It grasps so low that the gripper presses on the table."""

    def act(self, observation):
        if observation.gripper_target > observation.object_size:
            object_pose = observation.object_pose.copy()
            object_pose[2] = 0.0105
            observation = replace(observation, object_pose=object_pose)
        return super().act(observation)


def test_contact_of_the_empty_gripper_during_the_grasp_needs_a_label():
    trial = simulate_trial(mass=0.1).rerun_with_policy(LowGraspExpert())
    assert trial.truth.failure_mode == "collision"
    assert "carrying nothing" in get_review_reason(trial)


def test_slowly_increasing_force_needs_a_label():
    trial = simulate_trial(flaw="silent")
    wrench = trial.signals.wrench
    ramp = np.outer(np.maximum(0, wrench.t - 6), [2.5, 0, 0, 0, 0, 0])
    signals = replace(trial.signals, wrench=Stream(wrench.t, wrench.values + ramp))
    assert "built up slowly" in trial.score_with_goal(signals).doubt


def test_push_that_slides_the_grasp_needs_a_label():
    trial = simulate_trial()
    sliding_force, t = 2 * 0.9 * 40, trial.truth.grasp_time
    light, heavy = (trial.add_force(t, t + 0.15, [0, 0, k * sliding_force]) for k in (0.8, 1.1))
    assert get_review_reason(trial, signals=light) == ""
    assert "may have slid" in get_review_reason(trial, signals=heavy)


def test_failure_after_a_heavy_touch_needs_a_label():
    trial = simulate_trial(flaw="wrong_place", seed=4)
    options = {"monitor": {"goal": simulate_trial().release_position}}
    t = trial.truth.grasp_time - 0.5
    assert not trial.score(**options).needs_label
    assessment = trial.score(trial.add_force(t, t + 0.1, [0, 0, 25]), **options)
    assert assessment.failure_mode == "misalignment"
    assert "may have been a collision" in assessment.doubt


@pytest.mark.parametrize(
    ("deviation", "is_observable", "seed"),
    [(1.5, True, 0), *((6.0, False, seed) for seed in range(10))],
)
def test_contact_threshold_follows_the_measured_noise(deviation, is_observable, seed):
    trial, rng = simulate_trial(mass=1.0), np.random.default_rng(seed)
    scales = np.repeat([deviation, 0], 3)
    signals = edit_stream(trial.signals, "wrench", 0, 99, lambda w: rng.normal(w, scales))
    assessment = trial.score_with_goal(signals)
    assert assessment.breaches == ()
    assert (get_prediction(assessment) == CONFIDENT_SUCCESS) == is_observable


def test_more_contacts_than_are_kept_need_a_label():
    trial = simulate_trial(flaw="silent")
    wrench = trial.signals.wrench
    is_pulse = (wrench.t > 5) & (wrench.t % 0.15 < 0.04)
    pulses = np.outer(is_pulse, [7, 0, 0, 0, 0, 0])
    signals = replace(trial.signals, wrench=Stream(wrench.t, wrench.values + pulses))
    assert "too many contacts" in get_review_reason(trial, signals=signals)
