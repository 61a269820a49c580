"""The removal of the tool's inertia, in a trial that starts while the arm accelerates."""

import numpy as np
import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.scorer import score_trial

PROFILE = load_profile("ur5e", {"gripper": None, "command": None})
SPEC = Spec.from_dict(
    {"task": {"name": "tending", "stages": ["load"]}, "conditions": {"a": {"range": [0, 1]}}}
)


def score_stroke(stroke_rad, has_inertia, strike_n=0.0):
    """Score one second in which three joints leave home at once, and return."""
    t = np.arange(-1, 102) / 100
    joints = PROFILE.home + stroke_rad * np.outer(np.sin(np.pi * t) ** 2, [1, 1, 1, 0, 0, 0])
    poses = PROFILE.chain.tool_poses(joints)
    acceleration = np.diff(poses[:, :3, 3], 2, axis=0) * 100**2
    t, joints, rotations = t[1:-1], joints[1:-1], poses[1:-1, :3, :3]
    wrench = np.random.default_rng(0).normal(0, [0.2] * 3 + [0.01] * 3, (len(t), 6))
    tool_acceleration = np.einsum("nij,ni->nj", rotations, acceleration)
    wrench[:, :3] -= has_inertia * PROFILE.gripper.mass * tool_acceleration
    wrench[(t > 0.4) & (t < 0.55), 0] += strike_n
    return score_trial(SPEC, PROFILE, {}, Signals(Stream(t, joints), Stream(t, wrench)))


@pytest.mark.parametrize(
    ("stroke_rad", "has_inertia"), [(0.15, False), (0.3, False), (0.8, False), (0.15, True)]
)
def test_free_motion_is_no_grasp_and_no_contact(stroke_rad, has_inertia):
    assessment = score_stroke(stroke_rad, has_inertia)
    assert assessment.failure_mode is None
    assert not assessment.intervals
    assert not {"mass", "carry_speed"} & assessment.measures.keys()


@pytest.mark.parametrize("has_inertia", [False, True])
def test_strike_is_detected_with_either_wrench(has_inertia):
    assert score_stroke(0.15, has_inertia, strike_n=60).failure_mode == "collision"
