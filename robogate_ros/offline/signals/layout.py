"""The mapping from signal roles to a dataset's columns, and the representation of its actions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.robot.kinematics import KinematicChain
from robogate_ros.offline.signals.gripper_scale import GripperScale
from robogate_ros.recordings.demonstrations.dataset import Demonstration

# The number of columns of each role; None is any number.
ROLE_COLUMN_COUNTS = {
    "tool": 3,
    "joints": None,
    "gripper": 1,
    "gripper_action": None,
    "wrench": 3,
    "object": 3,
}
GRIPPER_ROLES = ("gripper", "gripper_action")  # the measured width and the command


@dataclass(frozen=True)
class ColumnSelection:
    """Columns of one field. `str` gives the syntax of the `--signal` option."""

    field: str
    columns: tuple[int, ...]

    def extract_values(self, episode: Demonstration) -> np.ndarray:
        """Return the selected columns of `episode` as a (T, k) float64 array."""
        return episode.fields[self.field][:, self.columns].astype(float)

    def __str__(self) -> str:
        first, last = self.columns[0], self.columns[-1]
        if len(self.columns) > 1 and self.columns == tuple(range(first, last + 1)):
            return f"{self.field}[{first}:{last + 1}]"
        return f"{self.field}[{','.join(map(str, self.columns))}]"


@dataclass(frozen=True)
class SignalLayout:
    """How to interpret a dataset's columns.

    Attributes:
        channels: The columns of each role that the dataset has.
        gripper_scales: The scale of each of the `GRIPPER_ROLES` in `channels`.
        arm_columns: The action columns that move the arm.
        has_delta_actions: Whether `arm_columns` are increments, not absolute targets.
        angle_columns: The action columns that wrap at 2 pi.
        quaternion_columns: The four action columns of a quaternion, or ().
        chain: The kinematics that compute the tool position if the dataset has only joints.
    """

    channels: Mapping[str, ColumnSelection]
    gripper_scales: Mapping[str, GripperScale]
    arm_columns: tuple[int, ...]
    has_delta_actions: bool
    angle_columns: tuple[int, ...] = ()
    quaternion_columns: tuple[int, ...] = ()
    chain: KinematicChain | None = None

    @property
    def has_gripper(self) -> bool:
        """Whether the measured gripper width or the gripper command is available."""
        return any(map(self.has_role, GRIPPER_ROLES))

    def has_role(self, role: str) -> bool:
        """Return whether the signal `role` is recorded or can be computed."""
        return role in self.channels or (role == "tool" and self.chain is not None)

    def find_available_role(self, *roles: str) -> str | None:
        """Return the first of `roles` that is available, or None."""
        return next(filter(self.has_role, roles), None)

    def get_signal(self, role: str, episode: Demonstration) -> np.ndarray:
        """Return one signal.

        Args:
            role: An available key of `ROLE_COLUMN_COUNTS`.
            episode: An episode of T frames.

        Returns:
            (T,) widths in metres for a gripper role; otherwise (T, k) values. Tool and object
            positions are in metres, in the dataset's frame (the base frame if from `chain`).
        """
        if role == "tool" and self.chain:
            return self.chain.tool_poses(self.channels["joints"].extract_values(episode))[:, :3, 3]
        values = self.channels[role].extract_values(episode)
        if role in self.gripper_scales:
            return self.gripper_scales[role].convert_to_widths(values[:, 0])
        return values

    def compute_absolute_actions(self, episode: Demonstration) -> np.ndarray:
        """Return the (T, D) actions of `episode` as continuous absolute targets.

        Increments are summed, which for rotations is a small-angle approximation. Angles are
        unwrapped, and quaternion sign flips are removed.
        """
        actions = episode.actions.astype(float)
        if self.has_delta_actions:
            actions[:, self.arm_columns] = actions[:, self.arm_columns].cumsum(axis=0)
            return actions
        if self.angle_columns:
            actions[:, self.angle_columns] = np.unwrap(actions[:, self.angle_columns], axis=0)
        if self.quaternion_columns:
            quaternions = actions[:, self.quaternion_columns]
            is_flipped = (quaternions[1:] * quaternions[:-1]).sum(axis=1, keepdims=True) < 0
            actions[1:, self.quaternion_columns] *= np.where(is_flipped, -1, 1).cumprod(axis=0)
        return actions

    def compute_absolute_chunks(self, episode: Demonstration, chunks: np.ndarray) -> np.ndarray:
        """Convert predictions to the representation of `compute_absolute_actions`.

        Args:
            episode: The episode that was predicted.
            chunks: (T, L, D) action chunks, in the dataset's action representation.
        """
        chunks, targets = chunks.astype(float), self.compute_absolute_actions(episode)[:, None]
        arm, angles, quaternion = self.arm_columns, self.angle_columns, self.quaternion_columns
        if self.has_delta_actions:
            previous_targets = targets - episode.actions[:, None]
            chunks[..., arm] = previous_targets[..., arm] + chunks[..., arm].cumsum(axis=1)
            return chunks
        if angles:
            revolutions = np.round((chunks[..., angles] - targets[..., angles]) / (2 * np.pi))
            chunks[..., angles] -= 2 * np.pi * revolutions
        if quaternion:
            products = chunks[..., quaternion] * targets[..., quaternion]
            chunks[..., quaternion] *= np.where(products.sum(-1, keepdims=True) < 0, -1, 1)
        return chunks

    def describe_signals(self) -> dict[str, str]:
        """Return the source of each role, and the action representation under `actions`."""
        sources = {role: str(self.channels.get(role, "none")) for role in ROLE_COLUMN_COUNTS}
        if self.chain:
            sources["tool"] = "from the joints"
        for role, scale in self.gripper_scales.items():
            sources[role] += f", open at {scale.open_value:.3g}"
        return sources | {"actions": "delta" if self.has_delta_actions else "absolute"}
