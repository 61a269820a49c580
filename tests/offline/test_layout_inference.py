"""The assignment of dataset columns to signal roles."""

import numpy as np
import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.offline.signals.layout_inference import infer_layout
from robogate_ros.recordings.demonstrations.dataset import Dataset, Demonstration
from tests.offline.synthetic_episodes import build_dataset, generate_episodes, replace_fields

SO_ARM_COLUMNS = [
    f"{motor}.pos"
    for motor in ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_roll", "gripper")
]
ALOHA_COLUMNS = [
    f"{side}_{motor}"
    for side in ("left", "right")
    for motor in ("waist", "elbow", "wrist", "gripper")
]
DROID_COLUMNS = {
    "observation.state.gripper_position": ["gripper"],
    "observation.state.cartesian_position": ["x", "y", "z", "roll", "pitch", "yaw"],
}
ROBOMIMIC_WIDTHS = {
    "action": 7,
    "object": 14,
    "robot0_eef_quat": 4,
    "robot0_eef_pos": 3,
    "robot0_gripper_qvel": 2,
    "robot0_gripper_qpos": 2,
    "robot0_joint_pos_cos": 7,
    "robot0_joint_pos": 7,
}


def build_random_dataset(columns, unnamed_widths=()):
    widths = {field: len(names) for field, names in columns.items()} | dict(unnamed_widths)
    rng = np.random.default_rng(0)
    fields = {field: rng.random((20, width)) for field, width in widths.items()}
    return Dataset([Demonstration("0", "", np.arange(20.0), fields)], columns=columns)


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        (
            build_random_dataset(dict.fromkeys(["action", "observation.state"], SO_ARM_COLUMNS)),
            {
                "joints": "observation.state[0:4]",
                "gripper": "observation.state[4]",
                "gripper_action": "action[4]",
            },
        ),
        (
            build_random_dataset(DROID_COLUMNS, {"action": 7}),
            {
                "tool": "observation.state.cartesian_position[0:3]",
                "gripper": "observation.state.gripper_position[0]",
            },
        ),
        (
            build_random_dataset({}, ROBOMIMIC_WIDTHS),
            {
                "tool": "robot0_eef_pos[0:3]",
                "joints": "robot0_joint_pos[0:7]",
                "gripper": "robot0_gripper_qpos[0]",
                "object": "object[0:3]",
            },
        ),
        (
            build_random_dataset(
                dict.fromkeys(["action", "observation.state", "observation.effort"], ALOHA_COLUMNS)
            ),
            {
                "joints": "observation.state[0,1,2,4,5,6]",
                "gripper": "observation.state[3]",
                "gripper_action": "action[3,7]",
            },
        ),
    ],
    ids=["SO arm", "DROID", "robomimic", "ALOHA"],
)
def test_infer_layout_recognizes_common_naming_conventions(dataset, expected):
    channels = infer_layout(dataset).channels
    assert {role: str(selection) for role, selection in channels.items()} == expected


def test_infer_layout_applies_overrides():
    dataset = build_dataset(generate_episodes(2))
    overrides = {"wrench": "none", "tool": "action[0:3]", "gripper": "+action[3]"}
    layout = infer_layout(dataset, overrides)
    assert not layout.has_role("wrench") and str(layout.channels["tool"]) == "action[0:3]"
    assert layout.get_signal("gripper", dataset.episodes[0])[0] == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tool": "eef"}, "unknown field for tool 'eef'"),
        ({"tool": "force[2:9]"}, "force has columns 0 to 2"),
        ({"hand": "force"}, "unknown signal 'hand'"),
    ],
)
def test_infer_layout_rejects_invalid_override(overrides, message):
    with pytest.raises(BadInput, match=message):
        infer_layout(build_dataset(generate_episodes(2)), overrides)


def test_infer_layout_rejects_millimetres():
    (episode,) = generate_episodes(1)
    dataset = Dataset([replace_fields(episode, eef_pos=1000 * episode.fields["eef_pos"])])
    with pytest.raises(BadInput, match=r"episode 0: field eef_pos.* is not in metres"):
        infer_layout(dataset)


def test_layout_computes_tool_position_from_joints_in_radians():
    profile = load_profile("fr3")
    dataset = build_random_dataset({}, {"action": 7, "joint_positions": 7})
    (episode,) = dataset.episodes
    joints = episode.fields["joint_positions"]
    tool_positions = infer_layout(dataset, profile=profile).get_signal("tool", episode)
    assert tool_positions == pytest.approx(profile.chain.tool_poses(joints)[:, :3, 3])
    dataset_in_degrees = Dataset([replace_fields(episode, joint_positions=np.degrees(joints))])
    with pytest.raises(BadInput, match="not in radians"):
        infer_layout(dataset_in_degrees, profile=profile)
    with pytest.raises(BadInput, match="ur5e has 6 joints"):
        infer_layout(dataset, profile=load_profile("ur5e"))
