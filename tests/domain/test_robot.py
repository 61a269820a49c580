"""Profiles and kinematics, against Denavit-Hartenberg tables, PyBullet and the laws of statics."""

import pickle
from functools import reduce
from pathlib import Path

import numpy as np
import pybullet
import pybullet_data
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pybullet_utils.bullet_client import BulletClient
from scipy.spatial.transform import Rotation

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.description import apply_robot_description
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.domain.robot.urdf import UrdfModel

PYBULLET_DATA = Path(pybullet_data.getDataPath())
UR_DH_TABLES = {  # d1, a2, a3, d4, d5, d6, as Universal Robots publishes them
    "ur3e": (0.15185, -0.24355, -0.2132, 0.13105, 0.08535, 0.0921),
    "ur5e": (0.1625, -0.425, -0.3922, 0.1333, 0.0997, 0.0996),
    "ur10e": (0.1807, -0.6127, -0.57155, 0.17415, 0.11985, 0.11655),
}
OBLIQUE_URDF = """<robot name="oblique">
  <link name="floor"/><link name="a"/><link name="b"/><link name="c"/><link name="d"/>
  <link name="tip"/>
  <joint name="mount" type="fixed"><parent link="floor"/><child link="a"/>
    <origin xyz="0.1 0 0.5" rpy="0.4 0 1"/></joint>
  <joint name="one" type="continuous"><parent link="a"/><child link="b"/></joint>
  <joint name="two" type="revolute"><parent link="b"/><child link="c"/><axis xyz="0 0 -1"/>
    <origin xyz="0 0.3 0.1"/><limit lower="-2" upper="2" velocity="3" effort="40"/></joint>
  <joint name="three" type="revolute"><parent link="c"/><child link="d"/><axis xyz="0.6 -0.8 0"/>
    <origin xyz="0.2 0 0" rpy="0 1.5707963 2"/><limit lower="1" upper="3"/></joint>
  <joint name="end" type="fixed"><parent link="d"/><child link="tip"/>
    <origin xyz="0 0.1 0.2" rpy="1 2 3"/></joint>
</robot>"""


def sample_joint_positions(profile, count=20):
    low, high = profile.position_limits.clip(-3, 3).T
    return np.random.default_rng(0).uniform(low, high, (count, len(low)))


def compute_flange_poses(profile, q):
    return profile.chain.tool_poses(q) @ np.linalg.inv(profile.chain.tool)


def build_screw_transform(axis, angle, distance):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler(axis, angle).as_matrix()
    pose["xyz".index(axis), 3] = distance
    return pose


def compute_pybullet_poses(urdf, link, configurations):
    client = BulletClient(pybullet.DIRECT)
    body = client.loadURDF(str(urdf), useFixedBase=True)
    joints = [client.getJointInfo(body, joint) for joint in range(client.getNumJoints(body))]
    revolute_joints = [joint[0] for joint in joints if joint[2] == pybullet.JOINT_REVOLUTE]
    index = [joint[12].decode() for joint in joints].index(link)
    poses = np.tile(np.eye(4), (len(configurations), 1, 1))
    for pose, q in zip(poses, configurations, strict=True):
        for joint, angle in zip(revolute_joints, q, strict=True):
            client.resetJointState(body, joint, angle)
        pose[:3, 3], rotation = client.getLinkState(body, index, computeForwardKinematics=True)[4:6]
        pose[:3, :3] = Rotation.from_quat(rotation).as_matrix()
    return poses


def write_file(directory, text, name="cell.yaml"):
    (directory / name).write_text(text)
    return directory / name


@pytest.mark.parametrize("name", UR_DH_TABLES)
def test_ur_kinematics_match_the_published_dh_table(name):
    d1, a2, a3, d4, d5, d6 = UR_DH_TABLES[name]
    rows = [(d1, 0, 90), (0, a2, 0), (0, a3, 0), (d4, 0, 90), (d5, 0, -90), (d6, 0, 0)]
    profile = load_profile(name)
    for q in sample_joint_positions(profile):
        steps = [
            build_screw_transform("z", angle, d) @ build_screw_transform("x", np.radians(alpha), a)
            for angle, (d, a, alpha) in zip(q, rows, strict=True)
        ]
        expected = reduce(np.matmul, steps, build_screw_transform("z", np.pi, 0))
        np.testing.assert_allclose(compute_flange_poses(profile, q), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["panda", "fr3"])
def test_franka_kinematics_match_pybullet(name):
    profile = load_profile(name)
    q = sample_joint_positions(profile)
    gripper = compute_pybullet_poses(PYBULLET_DATA / "franka_panda/panda.urdf", "panda_hand", q)
    np.testing.assert_allclose(
        profile.chain.tool_poses(q), gripper @ build_screw_transform("z", 0, 0.1034), atol=1e-5
    )


@pytest.mark.parametrize("name", BUILTIN_PROFILES)
def test_jacobian_matches_finite_differences(name):
    profile = load_profile(name)
    chain, q, step = profile.chain, sample_joint_positions(profile), 1e-6
    for joint, perturbation in enumerate(step * np.eye(chain.dof)):
        forward, backward = chain.tool_poses(q + perturbation), chain.tool_poses(q - perturbation)
        rotation = Rotation.from_matrix(forward[:, :3, :3] @ backward[:, :3, :3].swapaxes(1, 2))
        motion = np.hstack([(forward - backward)[:, :3, 3], rotation.as_rotvec()]) / (2 * step)
        np.testing.assert_allclose(chain.compute_jacobian(q)[..., joint], motion, atol=1e-6)


@pytest.mark.parametrize("name", BUILTIN_PROFILES)
def test_home_is_within_limits_with_the_tool_pointing_down(name):
    profile = pickle.loads(pickle.dumps(load_profile(name)))
    assert profile.chain.tool_poses(profile.home)[2, 2] == pytest.approx(-1)
    assert (np.diff(profile.position_limits - profile.home[:, None] > 0) == 1).all()
    gripper = profile.gripper
    assert gripper.compute_width(gripper.compute_joint_positions([0.0, 0.03])) == pytest.approx(
        [0.0, 0.03]
    )


@pytest.mark.parametrize(("name", "published"), [("ur5e", 9.81), ("panda", -9.81), ("fr3", -9.81)])
def test_wrench_transform_applies_the_driver_sign(name, published):
    profile = load_profile(name)
    home_pose = profile.chain.tool_poses(profile.home)
    at_tool = profile.transform_wrench_to_tool(np.array([0, 0, published, 0, 0, 0]), home_pose)
    assert home_pose[:3, :3] @ at_tool[:3] == pytest.approx([0, 0, -9.81], abs=1e-3)


def test_load_profile_builds_a_chain_from_a_urdf(tmp_path):
    urdf = write_file(tmp_path, OBLIQUE_URDF, "arm.urdf")
    text = "urdf: arm.urdf\nbase_frame: floor\nflange_frame: tip\ngripper: robotiq_2f85"
    profile = load_profile(write_file(tmp_path, text))
    q = sample_joint_positions(profile)
    assert profile.joint_names == ("one", "two", "three")
    assert (profile.home.tolist(), profile.torque_limits[1]) == ([0, 0, 1], 40)
    urdf.write_text(
        OBLIQUE_URDF.replace('<child link="b"/>', '<child link="b"/><axis xyz="1 0 0"/>')
    )
    np.testing.assert_allclose(
        compute_flange_poses(profile, q), compute_pybullet_poses(urdf, "tip", q), atol=1e-5
    )


@pytest.mark.parametrize("prefix", ["panda_", "fer_"])
def test_robot_description_replaces_the_nominal_geometry(prefix):
    text = (PYBULLET_DATA / "franka_panda/panda.urdf").read_text().replace("panda_", prefix)
    nominal = load_profile("panda")
    taller = apply_robot_description(nominal, text.replace("0 0 0.333", "0 0 0.335"))
    q = sample_joint_positions(nominal)
    change = taller.chain.tool_poses(q) - nominal.chain.tool_poses(q)
    np.testing.assert_allclose(change[:, :3, 3], np.tile([0, 0, 0.002], (20, 1)), atol=1e-8)
    with pytest.raises(BadInput, match="tool0"):
        apply_robot_description(load_profile("ur5e"), text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "not XML"),
        ("revolute", "prismatic", "only revolute"),
        ("0 0.3 0.1", "0 0,3 0.1", "should be like"),
        ("0 0 -1", "0 0 0", "axis of two is zero"),
        ('<parent link="a"/>', '<parent link="d"/>', "no chain"),
        ('<link name="a"/>', '<link name="a"/><xacro:if xmlns:xacro="xacro"/>', "expand it"),
        ("<robot", '<!DOCTYPE r [<!ENTITY a "b">]><robot', "entities"),
    ],
)
def test_invalid_urdf_is_rejected_with_its_cause(tmp_path, old, new, message):
    write_file(tmp_path, OBLIQUE_URDF.replace(old, new), "arm.urdf")
    text = "urdf: arm.urdf\nbase_frame: floor\nflange_frame: tip\ngripper: franka_hand"
    with pytest.raises(BadInput, match=message):
        load_profile(write_file(tmp_path, text))


@given(st.integers(0, len(OBLIQUE_URDF)), st.integers(0, 30), st.text('0-e9. "<>/abn', max_size=4))
def test_mutated_urdf_gives_a_rigid_chain_or_bad_input(offset, length, replacement):
    try:
        _, joints, flange = UrdfModel(
            OBLIQUE_URDF[:offset] + replacement + OBLIQUE_URDF[offset + length :], ""
        ).extract_arm(None, "tip")
    except BadInput:
        return
    assert np.linalg.det([placement.pose for placement in (*joints, flange)]) == pytest.approx(1)


def test_user_profile_overrides_namespace_prefix_tool_and_sensor(tmp_path):
    text = """
        extends: fr3
        namespace: /NS_1/
        joint_prefix: left_fr3_
        gripper: {tool: {xyz: [0, 0, 0.2]}}
        wrench: {sign: 1}
        topics: {wrench: /ati/wrench, gripper: null}
    """
    profile = load_profile(write_file(tmp_path, text), {"command": "policy/commands"})
    assert profile.joint_names[0] == "left_fr3_joint1"
    assert profile.gripper.joint_names[0] == "left_fr3_finger_joint1"
    assert (profile.base_frame, profile.wrench.sign) == ("left_fr3_link0", 1)
    assert list(profile.topics.group_roles_by_topic())[:3] == [
        "/NS_1/franka/joint_states",
        "/ati/wrench",
        "/NS_1/policy/commands",
    ]
    assert profile.chain.tool[2, 3] == 0.2
    assert load_profile("fr3").chain.tool[2, 3] == 0.1034


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: ur5", "did you mean 'ur5e'"),
        ("extends: cell.yaml", "circular"),
        ("extends: ur5e\nnamspace: a", "did you mean 'namespace'"),
        ("extends: ur5e\ngripper: robotiq", "robotiq_2f85"),
        ("extends: ur5e\nhome: [0, 0]", "2 values, for 6 joints"),
        ("extends: ur5e\nwrench: {sign: 2}", "wrench.sign"),
        ("extends: ur5e\ntopics: {joints: /joint states}", "not a ROS topic name"),
        ("gripper: franka_hand", "defines no arm"),
    ],
)
def test_invalid_profile_is_rejected_with_its_cause(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        load_profile(write_file(tmp_path, text))


@pytest.mark.parametrize("axes", ["sensor", "base"])
def test_unloaded_wrench_equals_the_gripper_weight_at_its_centre(tmp_path, axes):
    sensor = f"{{xyz: [0, 0.02, 0.03], rpy: [1, 2, 3], sign: -1, axes: {axes}, compensated: false}}"
    profile = load_profile(write_file(tmp_path, f"extends: ur5e\nwrench: {sensor}"))
    q = sample_joint_positions(profile)
    tools, frames = (
        profile.chain.tool_poses(q),
        compute_flange_poses(profile, q) @ profile.wrench.pose,
    )
    centres = (compute_flange_poses(profile, q) @ [*profile.gripper.com, 1])[:, :3]
    weight = np.tile([0, 0, -9.81 * profile.gripper.mass], (20, 1))
    vectors = [weight, np.cross(centres - frames[:, :3, 3], weight)]
    if axes == "sensor":
        vectors = [np.einsum("nji,nj->ni", frames[:, :3, :3], vector) for vector in vectors]
    published = -np.hstack(vectors)
    unloaded = profile.compute_unloaded_wrench(tools)
    np.testing.assert_allclose(
        profile.transform_wrench_to_tool(published, tools), unloaded, atol=1e-9
    )
    np.testing.assert_allclose(
        profile.transform_wrench_to_sensor(unloaded, tools), published, atol=1e-9
    )
