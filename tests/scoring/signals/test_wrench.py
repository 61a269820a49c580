from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Stream
from tests.scoring.signal_edits import (
    FORCE_LIMIT,
    edit_stream,
    feed_windows,
    get_violation_kinds,
    prepend_rest,
)
from tests.scoring.simulated_trial import simulate_trial


def build_uncompensated_profile(profile):
    return replace(profile, wrench=profile.wrench.model_copy(update={"compensated": False}))


@pytest.mark.parametrize("robot", ["ur5e", "fr3"])
def test_mass_estimate_is_independent_of_the_sensor_sign_and_bias(robot):
    trial, bias = simulate_trial(robot), np.array([9, -7, 12, 1, 0, 1])
    signals = edit_stream(trial.signals, "wrench", 0, 99, lambda values: values + bias)
    assert trial.score(signals).measures["mass"] == pytest.approx(0.5, abs=0.02)


def test_uncompensated_tool_weight_gives_the_same_measures():
    trial = simulate_trial(placement="rotated")
    profile = build_uncompensated_profile(trial.profile)
    poses = profile.chain.tool_poses(trial.signals.joints.values)
    weight = profile.transform_wrench_to_sensor(profile.compute_unloaded_wrench(poses), poses)
    signals = edit_stream(trial.signals, "wrench", 0, 99, lambda values: values + weight)
    assessment = feed_windows(trial.build_scorer(profile=profile), signals, 0.25)
    assert assessment.measures == pytest.approx(trial.score().measures)


def test_tool_inertia_is_removed_from_the_force():
    trial = simulate_trial()
    trace = trial.score().trace
    forces = [f for t, f in zip(trace["t"], trace["force"], strict=True) if 0.1 < t < 1]
    raw_forces = trial.signals.wrench.between(0, 1).values[:, :3]
    assert max(forces) < 0.6 * np.linalg.norm(raw_forces - raw_forces[0], axis=1).max()


def test_initial_force_is_not_tared_away():
    trial = simulate_trial()
    assessment = trial.score(trial.add_force(0, 99, [0, 0, 90]), limits=FORCE_LIMIT)
    assert "at the start" in assessment.void_reason


def test_nan_in_the_joints_masks_no_violation_where_the_wrench_needs_the_pose():
    trial = simulate_trial()
    signals = trial.add_force(2, 2.1, [90, 0, 0])
    signals = edit_stream(signals, "joints", 1, 1.005, lambda q: q * np.nan)
    profile = build_uncompensated_profile(trial.profile)
    assert "limit" in get_violation_kinds(trial.score(signals, profile=profile, limits=FORCE_LIMIT))


def test_wrench_without_the_tool_inertia_shows_no_contact():
    trial = simulate_trial(speed=2.5)
    joints, wrench, profile = trial.signals.joints, trial.signals.wrench, trial.profile
    poses = profile.chain.tool_poses(joints.values)
    acceleration = np.gradient(np.gradient(poses[:, :3, 3], joints.t, axis=0), joints.t, axis=0)
    force = profile.gripper.mass * np.einsum("ni,nij->nj", acceleration, poses[:, :3, :3])
    correction = profile.transform_wrench_to_sensor(np.pad(force, ((0, 0), (0, 3))), poses)
    signals = replace(trial.signals, wrench=Stream(wrench.t, wrench.values + correction))
    assessment = trial.score_with_goal(prepend_rest(signals, 0.18))
    assert (assessment.outcome, assessment.needs_label) == ("success", False)
    assert assessment.measures["mass"] == pytest.approx(0.5, abs=0.03)
