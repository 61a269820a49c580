"""Tilted bases and external axes, from a URDF and from a profile."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.description import apply_robot_description
from robogate_ros.domain.robot.mounting import UnsupportedMounting
from tests.domain.mounted_arm import UR, build_mount_joint, build_urdf

TILTS = [(np.pi, 0, 0), (0, np.pi, 1), (np.pi / 2, 0, 0.4), (0.3, -0.5, 2)]
POSITIONS = np.random.default_rng(0).uniform(-3, 3, (5, 6))


def load_mounted_profile(source, rpy, tmp_path):
    urdf_text = build_urdf(build_mount_joint("fixed", rpy))
    if source == "description":
        return apply_robot_description(UR, urdf_text)
    if source == "file":
        (tmp_path / "arm.urdf").write_text(urdf_text)
        return load_profile("ur5e", urdf=str(tmp_path / "arm.urdf"))
    # A driver's stock description is upright, and must not undo the declaration.
    return apply_robot_description(load_profile("ur5e", mounting={"rpy": rpy}), build_urdf())


@pytest.mark.parametrize("source", ["description", "file", "declared"])
@pytest.mark.parametrize("rpy", TILTS)
def test_tilted_base_gives_the_true_heights_and_gravity(source, rpy, tmp_path):
    profile = load_mounted_profile(source, rpy, tmp_path)
    base_poses = UR.chain.tool_poses(POSITIONS)[:, :3]
    world_poses = Rotation.from_euler("xyz", rpy).as_matrix() @ base_poses
    level_poses = profile.chain.tool_poses(POSITIONS)[:, :3]
    np.testing.assert_allclose(level_poses[:, 2], world_poses[:, 2], atol=1e-8)
    np.testing.assert_allclose(profile.chain.mounting.T @ level_poses, base_poses, atol=1e-8)
    assert not profile.is_fixed_upright


def test_base_that_is_only_turned_about_the_vertical_keeps_its_frame():
    profile = apply_robot_description(UR, build_urdf(build_mount_joint("fixed", (0, 0, 1))))
    assert profile.is_fixed_upright
    np.testing.assert_allclose(profile.chain.origins, UR.chain.origins, atol=1e-8)


def test_wrench_along_base_axes_is_read_in_the_tilted_base():
    upright = load_profile("ur5e", wrench={"axes": "base"})
    tilted = load_profile("ur5e", wrench={"axes": "base"}, mounting={"rpy": TILTS[3]})
    expected, actual = (
        profile.transform_wrench_to_tool(POSITIONS, profile.chain.tool_poses(POSITIONS))
        for profile in (upright, tilted)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("overrides", "joint", "message"),
    [
        ({"mounting": {"rpy": TILTS[0]}}, build_mount_joint("fixed", TILTS[2]), "differ by 90"),
        ({}, build_mount_joint("revolute", axis="1 0 0"), "mount is a revolute joint"),
        ({}, build_mount_joint("planar", axis="0 0 1"), "mount is a planar joint"),
    ],
)
def test_mounting_that_cannot_be_applied_is_refused(overrides, joint, message):
    with pytest.raises(UnsupportedMounting, match=message):
        apply_robot_description(load_profile("ur5e", **overrides), build_urdf(joint))


def test_empty_linear_axes_declares_that_the_base_is_parked():
    urdf_text = build_urdf(build_mount_joint("planar", axis="0 0 1"))
    assert apply_robot_description(load_profile("ur5e", linear_axes=[]), urdf_text).is_fixed_upright
