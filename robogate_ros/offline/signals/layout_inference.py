"""Infer a `SignalLayout` from a dataset's field names, column names and values."""

import math
import re
from collections.abc import Mapping

import numpy as np

from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.kinematics import KinematicChain
from robogate_ros.offline.signals.gripper_scale import GripperScale, infer_gripper_scale
from robogate_ros.offline.signals.layout import (
    GRIPPER_ROLES,
    ROLE_COLUMN_COUNTS,
    ColumnSelection,
    SignalLayout,
)
from robogate_ros.recordings.demonstrations.dataset import ACTION_FIELD, Dataset, Demonstration

MAX_SAMPLED_EPISODES = 200  # inspected for properties that the names do not determine
MAX_POSITION = 20.0  # m or rad; larger values indicate millimetres or degrees

# Matched against "field/column" in lower case. The first field that matches is used.
ROLE_PATTERNS = {
    "tool": r"(?<![a-z])(eef|ee|tcp|tool|cartesian|end_effector|gripper_pose).*(pos|state|/[xyz]$)"
    r"|/(ee\.)[xyz]$|^(observation\.)?state/[xyz]$",
    "joints": r"joint|/(?!grip).*\.pos$|/(motor|.*(waist|shoulder|elbow|wrist|forearm))|^qpos",
    "gripper": r"grip(?!per_pose)|finger",
    "wrench": r"wrench|force|(?<![a-z])ft(?![a-z])",
    "object": r"obj(ect)?(_pos|\.pos|_state|/)",
}
EXCLUDED_PATTERN = r"vel|target|command|effort|_sin|_cos|quat|goal|to_|grip\w*force|joint\w*torque"
COLUMN_PREFIX_PATTERN = "(.*[._])?"  # such as "ee." in ee.x


def infer_layout(
    dataset: Dataset,
    overrides: Mapping[str, str] | None = None,
    delta_actions: bool | None = None,
    profile: Profile | None = None,
) -> SignalLayout:
    """Assign a dataset's columns to signal roles.

    Args:
        dataset: The dataset.
        overrides: Explicit columns by role, as `field`, `field[0:3]`, `field[0,2]` or `none`.
            A sign before a gripper field marks the open end of its range: + high, - low.
        delta_actions: Whether actions are increments. None uses the dataset's metadata, or else
            infers it from the values.
        profile: The robot, to compute the tool position if the dataset has only joints (rad).

    Raises:
        BadInput: If an override is invalid, or a position is not in metres or radians.
    """
    overrides = overrides or {}
    channels = _assign_roles(dataset, overrides)
    arm_columns = _find_arm_columns(dataset, channels.get("gripper_action"))
    if delta_actions is None:
        delta_actions = dataset.delta_actions
    if delta_actions is None:
        delta_actions = _has_delta_actions(dataset, arm_columns)

    chain = None
    if profile and "tool" not in channels:
        chain = _get_matching_chain(profile, channels.get("joints"))
    for role in ("tool", "object"):
        if role in channels:
            _check_position_unit(dataset, channels[role], "metres", f"--signal {role}=none")
    if chain:
        _check_position_unit(dataset, channels["joints"], "radians", "no --robot")
    quaternion_columns = find_action_columns(dataset, f"{COLUMN_PREFIX_PATTERN}q[xyzw]")
    return SignalLayout(
        channels,
        {
            role: _infer_channel_scale(dataset, channels[role], overrides.get(role, ""))
            for role in GRIPPER_ROLES
            if role in channels
        },
        arm_columns,
        delta_actions,
        angle_columns=find_action_columns(dataset, "roll|pitch|yaw"),
        quaternion_columns=quaternion_columns if len(quaternion_columns) == 4 else (),
        chain=chain,
    )


def find_action_columns(dataset: Dataset, pattern: str) -> tuple[int, ...]:
    """Return the action columns of `dataset` whose lower-case name fully matches `pattern`."""
    names = dataset.columns.get(ACTION_FIELD, ())
    return tuple(index for index, name in enumerate(names) if re.fullmatch(pattern, name.lower()))


def sample_episodes(dataset: Dataset) -> list[Demonstration]:
    """Return at most `MAX_SAMPLED_EPISODES` evenly spaced episodes of `dataset`."""
    return list(dataset.episodes[:: math.ceil(len(dataset.episodes) / MAX_SAMPLED_EPISODES)])


def _assign_roles(dataset: Dataset, overrides: Mapping[str, str]) -> dict[str, ColumnSelection]:
    channels = {role: _find_columns_by_name(dataset, role) for role in ROLE_PATTERNS}
    channels["gripper_action"] = _find_gripper_action(dataset)
    for role, text in overrides.items():
        if role not in ROLE_COLUMN_COUNTS:
            raise build_unknown_name_error("signal", role, ROLE_COLUMN_COUNTS)
        channels[role] = (
            None if text == "none" else _parse_column_selection(dataset, role, text.lstrip("+-"))
        )
    return {role: selection for role, selection in channels.items() if selection}


def _find_columns_by_name(dataset: Dataset, role: str) -> ColumnSelection | None:
    column_count = ROLE_COLUMN_COUNTS[role]
    for field, width in dataset.field_widths.items():
        labels = [f"{field}/{name}".lower() for name in dataset.columns.get(field, [""] * width)]
        columns = [
            column
            for column, label in enumerate(labels)
            if re.search(ROLE_PATTERNS[role], label)
            and not re.search(EXCLUDED_PATTERN, label)
            and not (role == "joints" and re.search(ROLE_PATTERNS["gripper"], label))
        ]
        if field != ACTION_FIELD and len(columns) >= (column_count or 2):
            return ColumnSelection(field, tuple(columns[:column_count]))
    return None


def _find_gripper_action(dataset: Dataset) -> ColumnSelection | None:
    """Match by name, or else use the last column if it is nearly always at a range limit."""
    if columns := find_action_columns(dataset, f".*({ROLE_PATTERNS['gripper']}).*"):
        return ColumnSelection(ACTION_FIELD, columns)
    values = np.concatenate([episode.actions[:, -1] for episode in sample_episodes(dataset)])
    is_at_limit = np.minimum(values - values.min(), values.max() - values) < 0.05 * np.ptp(values)
    width = dataset.field_widths[ACTION_FIELD]
    if width > 1 and is_at_limit.mean() > 0.85:
        return ColumnSelection(ACTION_FIELD, (width - 1,))
    return None


def _find_arm_columns(dataset: Dataset, gripper_action: ColumnSelection | None) -> tuple[int, ...]:
    width = dataset.field_widths[ACTION_FIELD]
    gripper_columns = (
        gripper_action.columns if gripper_action and gripper_action.field == ACTION_FIELD else ()
    )
    arm_columns = tuple(column for column in range(width) if column not in gripper_columns)
    if not arm_columns:
        raise BadInput(
            f"all {width} action columns are gripper commands, expected at least one arm column: "
            "name the arm's field with --action"
        )
    return arm_columns


def _check_position_unit(
    dataset: Dataset, selection: ColumnSelection, unit: str, workaround: str
) -> None:
    """Detect millimetres and degrees by their magnitude in the first episode."""
    episode = dataset.episodes[0]
    magnitude = np.abs(selection.extract_values(episode)).max()
    if magnitude > MAX_POSITION:
        raise BadInput(
            f"episode {episode.name}: field {selection} reaches {magnitude:.0f} (expected at most "
            f"{MAX_POSITION:g}), so it is not in {unit}: convert it, or run with {workaround}"
        )


def _get_matching_chain(profile: Profile, joints: ColumnSelection | None) -> KinematicChain:
    joint_count = profile.chain.dof
    if not joints or len(joints.columns) != joint_count:
        raise BadInput(
            f"{profile.name} has {joint_count} joints, but the dataset's joint columns are "
            f"{joints or 'not found'}: name them with --signal joints=FIELD[0:{joint_count}]"
        )
    return profile.chain


def _infer_channel_scale(
    dataset: Dataset, selection: ColumnSelection, override: str
) -> GripperScale:
    names = dataset.columns.get(selection.field)
    label = f"{selection.field}/{names[selection.columns[0]] if names else ''}".lower()
    values = [selection.extract_values(episode)[:, 0] for episode in sample_episodes(dataset)]
    return infer_gripper_scale(label, values, {"+": True, "-": False}.get(override[:1]))


def _parse_column_selection(dataset: Dataset, role: str, text: str) -> ColumnSelection:
    match = re.fullmatch(r"(.+?)(?:\[(?:(\d+):(\d+)|(\d+(?:,\d+)*))\])?", text)
    field, start, stop, column_list = match.groups() if match else (text, None, None, None)
    if field not in dataset.field_widths:
        raise build_unknown_name_error(f"field for {role}", field, dataset.field_widths)
    width, column_count = dataset.field_widths[field], ROLE_COLUMN_COUNTS[role]
    if column_list:
        columns = [int(column) for column in column_list.split(",")]
    else:
        columns = list(range(int(start or 0), min(int(stop or width), width + 1)))
    if len(columns) < (column_count or 1) or max(columns) >= width:
        raise BadInput(
            f"{role}={text}: {field} has columns 0 to {width - 1}, "
            f"and {role} needs {column_count or 'one or more'} of them"
        )
    return ColumnSelection(field, tuple(columns[:column_count]))


def _has_delta_actions(dataset: Dataset, arm_columns: tuple[int, ...]) -> bool:
    """Return whether the actions correlate more with state differences than with states."""
    episodes = [episode for episode in sample_episodes(dataset) if len(episode) > 2]
    state_fields = [
        name for name in dataset.field_widths if name != ACTION_FIELD and "vel" not in name.lower()
    ]
    if not (episodes and state_fields):
        return False
    states = [np.hstack([episode.fields[name] for name in state_fields]) for episode in episodes]
    actions = _standardize_columns([episode.actions[:-1, arm_columns] for episode in episodes])

    def sum_best_correlations(candidates: list[np.ndarray]) -> float:
        correlations = actions.T @ _standardize_columns(candidates)
        return np.abs(correlations).max(axis=1).sum()

    delta_score = sum_best_correlations([np.diff(state, axis=0) for state in states])
    return bool(delta_score > sum_best_correlations([state[:-1] for state in states]))


def _standardize_columns(arrays: list[np.ndarray]) -> np.ndarray:
    values = np.concatenate(arrays, dtype=float)
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
