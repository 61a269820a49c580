from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.robot import load_profile
from sim_bridge.cell import Cell
from sim_bridge.policy import ActionChunk

IDEAL_SENSOR = {"noise": (0.0, 0.0), "drift": (0.0, 0.0), "typical_bias": (0.0, 0.0)}


def compute_momentum_rates(profile, joints, period):
    """Differentiate the momenta of six point masses with the gripper's inertia, in base axes."""
    gripper, tools = profile.gripper, profile.chain.tool_poses(joints)
    centre = np.linalg.solve(profile.chain.tool, [*gripper.com, 1])[:3]
    points = centre + np.vstack([np.diag(gripper.palm), -np.diag(gripper.palm)]) / 2
    levers = points @ tools[:, :3, :3].swapaxes(1, 2)
    positions = tools[:, None, :3, 3] + levers
    forces = gripper.mass / 6 * np.diff(positions, 2, axis=0) / period**2
    return np.hstack([forces.sum(axis=1), np.cross(levers[1:-1], forces).sum(axis=1)])


@pytest.mark.parametrize(("arm", "tolerance"), [("ur5e", 0.06), ("fr3", 0.2)])
def test_free_motion_wrench_equals_rate_of_tool_momentum(build_policy, arm, tolerance):
    profile = load_profile(arm)
    profile = replace(profile, wrench=profile.wrench.model_copy(update=IDEAL_SENSOR))
    amplitudes = np.linspace(0.05, 0.2, profile.chain.dof)
    times = np.arange(1, 201) * 0.01
    targets = profile.home + np.outer(1 - np.cos(3 * np.pi * times), amplitudes)
    chunk = ActionChunk(targets, np.full(200, 0.08), "joints", done=True, period=0.01)
    with Cell(profile) as cell:
        signals = cell.run({}, 0, build_policy(lambda _: chunk)).signals
    joints = signals.command.values
    tools = profile.chain.tool_poses(joints)
    in_tool = profile.transform_wrench_to_tool(signals.wrench.values, tools)
    actual = (in_tool.reshape(-1, 2, 3) @ tools[:, :3, :3].swapaxes(1, 2)).reshape(-1, 6)
    # The published wrench lags by one sample: a backward difference, and the sensor's filter.
    actual, expected = actual[22:190], -compute_momentum_rates(profile, joints, 0.01)[20:188]
    force_error = np.abs(actual - expected)[:, :3].max()
    assert force_error < tolerance * np.abs(expected[:, :3]).max()
    if arm == "ur5e":
        assert np.abs(actual - expected)[:, 3:].max() < tolerance * np.abs(expected[:, 3:]).max()
    else:
        assert force_error > 0.1  # the joints' friction
