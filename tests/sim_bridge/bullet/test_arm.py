import numpy as np
import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.domain.units import GRAVITY
from sim_bridge import poses
from sim_bridge.bullet.arm import ArmController
from sim_bridge.policy import ActionChunk


@pytest.mark.parametrize("name", BUILTIN_PROFILES)
def test_inverse_kinematics_solves_reachable_poses(name):
    profile = load_profile(name)
    joints = profile.home + np.random.default_rng(1).uniform(-0.3, 0.3, (20, profile.chain.dof))
    expected = profile.chain.tool_poses(joints)
    solved = ArmController(profile, 0.005).solve_inverse_kinematics(
        poses.convert_to_poses(expected)
    )
    assert np.abs(profile.chain.tool_poses(solved) - expected).max() < 1e-4


def test_holding_torque_equals_potential_energy_gradient():
    profile = load_profile("panda")
    chain = profile.chain

    def compute_energy(joints):
        links = chain.link_poses(joints)
        heights = links[:, 2, 3]
        centres = np.append((heights[:-1] + heights[1:]) / 2, heights[-1])
        hand = (links[-1] @ chain.flange @ [*profile.gripper.com, 1])[2]
        return GRAVITY * (profile.link_masses @ centres + profile.gripper.mass * hand)

    steps = 1e-6 * np.eye(chain.dof)
    gradient = [
        (compute_energy(profile.home + step) - compute_energy(profile.home - step)) / 2e-6
        for step in steps
    ]
    trajectory = ArmController(profile, 0.005).plan_trajectory(profile.home[None], 0.05, 1.0)
    assert np.allclose(trajectory.torques[-1], gradient, atol=1e-4)


@pytest.mark.parametrize("name", BUILTIN_PROFILES)
def test_reference_respects_joint_position_and_speed_limits(name):
    profile = load_profile(name)
    targets = np.random.default_rng(2).uniform(-9, 9, (6, profile.chain.dof))
    joints = ArmController(profile, 0.005).plan_trajectory(targets, 0.01, 60.0).joints
    low, high = profile.position_limits.T
    assert (joints >= low - 1e-9).all() and (joints <= high + 1e-9).all()
    speed_fractions = np.abs(np.diff(joints, axis=0)) / 0.005 / profile.speed_limits
    assert 0.95 < speed_fractions.max() <= 1 + 1e-9


def test_published_joints_respect_speed_limit(get_cell, build_policy):
    cell = get_cell("panda")
    target = cell.profile.home + np.eye(7)[6] * 1.5
    jump = ActionChunk(target[None], [0.08], "joints", done=True, period=0.01)
    joints = cell.run({}, 0, build_policy(lambda observation: jump)).signals.joints
    max_speed = (np.diff(joints.values[:, 6]) / np.diff(joints.t)).max()
    assert max_speed == pytest.approx(cell.profile.speed_limits[6], rel=0.03)
    assert joints.values[-1, 6] == pytest.approx(target[6], abs=1e-3)


def test_torque_overload_stops_only_the_small_arm(run_expert):
    heavy = {"mass": 8.0, "grip_force": 200}
    small, large = run_expert("ur3e", **heavy), run_expert("ur10e", **heavy)
    assert small.truth.failure_mode == "stop" and "Nm" in small.truth.cause
    assert [event.kind for event in small.signals.events] == ["stop"]
    assert large.truth.success
