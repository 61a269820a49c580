"""Open-loop prediction: queries a policy on each frame of a dataset, and collects its chunks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.recordings.demonstrations.dataset import ACTION_FIELD, Dataset, Demonstration
from sim_bridge.datasets import OBSERVATION_FIELDS, iterate_observations
from sim_bridge.policy import ActionChunk, Observation, Policy, PolicyFault, validate_chunk
from sim_bridge.vacuum_gauge import compute_grasp_signal

# Observation fields that joints and gripper do not determine. They are filled with NaN.
_UNRECORDED_FIELD_WIDTHS = {"wrench": 6, "object_pose": 7, "object_size": 1, "goal_pose": 7}


@dataclass(frozen=True)
class OpenLoopPredictor:
    """Converts between a dataset's conventions and the policy interface.

    Attributes:
        dataset: The source of episodes and camera frames.
        layout: Where the dataset stores each signal. Its actions must be absolute targets.
        profile: The robot that the dataset was recorded on.
        cameras: The dataset's name for each of the policy's cameras, where they differ.
    """

    dataset: Dataset
    layout: SignalLayout
    profile: Profile
    cameras: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.layout.has_delta_actions:
            raise BadInput(
                "a queried policy sends targets, and the dataset's actions are steps: "
                "name a field of targets with --action, or rank saved predictions"
            )

    def predict_chunks(self, policy: Policy, episode: Demonstration, name: str) -> np.ndarray:
        """Query a policy on every frame of an episode.

        Args:
            policy: The policy. It is reset first.
            episode: An episode of the dataset, with T frames.
            name: Name of the policy, for error messages.

        Returns:
            (T, L, D) chunks, in the dataset's action columns, units and frame rate.

        Raises:
            BadInput: The episode lacks a required signal, or the policy faulted.
        """
        chunks: list[np.ndarray] = []
        frame_period_s = float(episode.t[1] - episode.t[0]) if len(episode) > 1 else None
        arrays = self._build_observation_arrays(episode)
        try:
            policy.reset(0)
            observations = map(self._add_grasp_signal, iterate_observations(episode.t, arrays))
            for observation in self._add_images(policy, episode, observations):
                chunk = validate_chunk(policy.act(observation), self.profile.chain.dof)
                actions = self._convert_to_actions(chunk)
                chunks.append(_resample_actions(actions, chunk.period, frame_period_s))
        except PolicyFault as fault:
            missing = ", ".join(
                key for key in _UNRECORDED_FIELD_WIDTHS if np.isnan(arrays[key]).any()
            )
            raise BadInput(
                f"{name}, episode {episode.name}, frame {len(chunks)}: {fault}"
                + (f" (the dataset has no field {missing}; each was NaN)" if missing else "")
            ) from fault
        # A shorter chunk is padded with its last target, which the arm would hold.
        length = max(map(len, chunks))
        return np.array([chunk[np.minimum(np.arange(length), len(chunk) - 1)] for chunk in chunks])

    def _build_observation_arrays(self, episode: Demonstration) -> Mapping[str, np.ndarray]:
        """Use the simulator's fields if recorded, or else derive them from joints and gripper."""
        if all(key in episode.fields for key in OBSERVATION_FIELDS):
            return episode.fields
        channels, dof = self.layout.channels, self.profile.chain.dof
        if {"joints", "gripper"} - channels.keys() or len(channels["joints"].columns) != dof:
            raise BadInput(
                f"episode {episode.name}: querying a policy needs the {dof} joints of a "
                f"{self.profile.name} and the gripper; name their fields with --signal"
            )
        joints = self.layout.get_signal("joints", episode)
        widths = commanded_widths = self._read_gripper_widths("gripper", episode)
        if "gripper_action" in channels:
            commanded_widths = self._read_gripper_widths("gripper_action", episode)
        tool_poses = self._compute_tool_poses(joints)
        positions = tool_poses[:, :3]
        time_steps = np.diff(episode.t, prepend=-np.inf)[:, None]
        return {
            **{
                key: np.full((len(episode), width), np.nan)
                for key, width in _UNRECORDED_FIELD_WIDTHS.items()
            },
            "joints": joints,
            "tool_pose": tool_poses,
            "tool_target": tool_poses,
            "tool_velocity": np.diff(positions, axis=0, prepend=positions[:1]) / time_steps,
            "gripper_width": widths,
            "gripper_target": np.r_[widths[0], commanded_widths[:-1]],
            "gripper_velocity": np.diff(widths, prepend=widths[0]) / time_steps[:, 0],
        }

    def _read_gripper_widths(self, role: str, episode: Demonstration) -> np.ndarray:
        return self.layout.get_signal(role, episode) * self._compute_width_factor(role)

    def _compute_width_factor(self, role: str) -> float:
        """Return the factor from the dataset's normalized gripper width to this gripper's, in m."""
        scale = self.layout.gripper_scales[role]
        return 1.0 if scale.is_in_metres else self.profile.gripper.max_width / scale.open_width

    def _add_grasp_signal(self, observation: Observation) -> Observation:
        gripper = self.profile.gripper
        if gripper.kind != "vacuum":
            return observation
        is_held = bool(compute_grasp_signal(gripper, observation.gripper_width))
        return replace(observation, grasp_signal=is_held)

    def _add_images(
        self, policy: Policy, episode: Demonstration, observations: Iterator[Observation]
    ) -> Iterator[Observation]:
        image_sizes = getattr(policy, "cameras", {})
        if not image_sizes:
            return observations
        from robogate_ros.recordings.demonstrations.cameras import read_camera_frames

        videos = {
            name: read_camera_frames(self.dataset, episode, self.cameras.get(name, name), size)
            for name, size in image_sizes.items()
        }
        return (
            replace(observation, images={name: next(video) for name, video in videos.items()})
            for observation in observations
        )

    def _convert_to_actions(self, chunk: ActionChunk) -> np.ndarray:
        targets, arm_columns = chunk.targets, self.layout.arm_columns
        has_pose_actions = bool(self.layout.quaternion_columns)
        if has_pose_actions and chunk.space == "joints":
            targets = self._compute_tool_poses(targets)
        if targets.shape[1] != len(arm_columns) or (chunk.space == "tool" and not has_pose_actions):
            raise PolicyFault(
                f"the policy commands the {chunk.space} with {targets.shape[1]} numbers, which do "
                f"not match the {len(arm_columns)} arm columns of field action (a tool pose's "
                "columns must be named x, y, z, qx, qy, qz, qw)"
            )
        actions = np.empty((len(targets), self.dataset.field_widths[ACTION_FIELD]))
        if len(arm_columns) < actions.shape[1]:
            scale = self.layout.gripper_scales["gripper_action"]
            widths = chunk.gripper / self._compute_width_factor("gripper_action")
            actions[:] = scale.convert_from_widths(widths)[:, None]
        actions[:, arm_columns] = targets
        return actions

    def _compute_tool_poses(self, joints: np.ndarray) -> np.ndarray:
        """Return (N, 7) tool poses in the base frame, with qx >= 0."""
        transforms = self.profile.chain.tool_poses(joints)
        quaternions = Rotation.from_matrix(transforms[:, :3, :3]).as_quat()
        signs = np.where(quaternions[:, :1] < 0, -1, 1)
        return np.hstack([transforms[:, :3, 3], quaternions * signs])


def _resample_actions(
    actions: np.ndarray, period_s: float, target_period_s: float | None
) -> np.ndarray:
    """Interpolate `actions`, which are `period_s` apart, at intervals of `target_period_s`."""
    if target_period_s is None or abs(period_s / target_period_s - 1) < 0.01:
        return actions
    times = period_s * np.arange(1, len(actions) + 1)
    target_count = max(1, int(times[-1] / target_period_s + 1e-3))
    target_times = target_period_s * np.arange(1, target_count + 1)
    return np.column_stack([np.interp(target_times, times, column) for column in actions.T])
