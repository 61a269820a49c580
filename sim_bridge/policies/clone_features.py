"""Input features and output encoding of the clone's network.

Horizontal motion is expressed along and across the heading to the next waypoint: the object, or
its goal once the fingers have closed. One demonstration then generalizes to every direction.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim_bridge.policy import Observation

CHUNK_LENGTH = 16
MAX_GRASP_OFFSET = 0.03  # m, from the tool point to a held object's centre
OFFSET_SCALES = (0.004, 0.02, 0.15)  # m: the length scales of an insertion, a grasp and a reach
# Deltas along, across, up (m) and in yaw (rad) are encoded as asinh(delta / DELTA_SCALES), so that
# least squares weights the last millimetres as much as the fast motion before them.
DELTA_SCALES = np.array([0.005, 0.005, 0.005, 0.05])
MAX_ENCODED_DELTA = 3.0  # about 1 m/s
# Steps that will be executed have a higher loss weight than those that will be replanned.
STEP_WEIGHTS = np.maximum(0.75 ** np.arange(CHUNK_LENGTH), 0.15)[:, None]


@dataclass(frozen=True)
class ObservationBatch:
    """N observations, encoded for the network.

    Attributes:
        features: (N, F) inputs, each of order one.
        start_poses: (N, 4) poses of the last action, as `convert_to_xyz_yaw` returns them.
        headings: (N, 1) horizontal directions to the waypoint, as unit complex numbers.
    """

    features: np.ndarray
    start_poses: np.ndarray
    headings: np.ndarray

    @classmethod
    def from_observations(cls, observations: Sequence[Observation]) -> "ObservationBatch":
        """Encode `observations`."""

        def stack_field(name: str) -> np.ndarray:
            values = np.array([getattr(observation, name) for observation in observations])
            return values.reshape(len(observations), -1)

        start_poses = convert_to_xyz_yaw(stack_field("tool_target"))
        object_poses, goal_poses = stack_field("object_pose"), stack_field("goal_pose")
        object_positions, goal_positions = object_poses[:, :3], goal_poses[:, :3]
        sizes, velocities = stack_field("object_size"), stack_field("tool_velocity")
        is_closed = stack_field("gripper_target") < sizes / 2
        # Clipped, so that a dropped object does not shift the waypoint.
        grasp_offsets = np.clip(
            object_positions - stack_field("tool_pose")[:, :3], -MAX_GRASP_OFFSET, MAX_GRASP_OFFSET
        )
        waypoints = np.where(is_closed, goal_positions - grasp_offsets, object_positions)
        to_waypoint = waypoints - start_poses[:, :3]
        waypoint_xy = _pack_xy(to_waypoint)
        bearings = np.angle(waypoint_xy)
        headings = np.exp(1j * bearings)
        local_xy = _pack_xy(velocities) / headings
        local_velocities = np.hstack([local_xy.real, local_xy.imag, velocities[:, 2:]])
        offsets = np.hstack([np.abs(waypoint_xy), to_waypoint[:, 2:]])
        target_yaws = np.where(is_closed, _compute_yaws(goal_poses), _compute_yaws(object_poses))
        doubled_yaw_errors = 2 * (target_yaws - start_poses[:, 3:])
        goal_distances = np.abs(_pack_xy(goal_positions - object_positions))
        features = [
            *(np.tanh(offsets / scale) for scale in OFFSET_SCALES),
            local_velocities / 0.3,
            np.tanh(local_velocities / 0.05),
            np.tanh(goal_distances / 0.1),
            np.tanh(start_poses[:, 2:3] / 0.03),
            2.0 * is_closed - 1,
            np.tanh((stack_field("gripper_width") - sizes) / 0.01),
            np.tanh(stack_field("gripper_velocity") / 0.05),
            sizes / 0.04 - 1,
            np.sin(doubled_yaw_errors),
            np.cos(doubled_yaw_errors),
        ]
        return cls(np.hstack(features).astype(np.float32), start_poses, headings)

    def encode_outputs(
        self, deltas: np.ndarray, is_open: np.ndarray, done_flags: np.ndarray
    ) -> np.ndarray:
        """Return the network's training targets.

        Args:
            deltas: (N, CHUNK_LENGTH, 4) steps in x, y, z (m) and yaw (rad), in the base frame.
            is_open: (N, CHUNK_LENGTH) flags of an open gripper.
            done_flags: (N,) flags of a last chunk.
        """
        encoded_deltas = np.arcsinh(_rotate_xy(deltas, 1 / self.headings) / DELTA_SCALES)
        steps = np.dstack([encoded_deltas, is_open - 0.5]) * STEP_WEIGHTS
        return np.column_stack([steps.reshape(len(steps), -1), done_flags - 0.5]).astype(np.float32)

    def decode_outputs(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Convert the network's `outputs` back to the arguments of `encode_outputs`."""
        steps = outputs[:, :-1].reshape(-1, CHUNK_LENGTH, 5) / STEP_WEIGHTS
        encoded_deltas = np.clip(steps[..., :4], -MAX_ENCODED_DELTA, MAX_ENCODED_DELTA)
        deltas = _rotate_xy(DELTA_SCALES * np.sinh(encoded_deltas), self.headings)
        return deltas, steps[..., 4] > 0, outputs[:, -1] > 0


def convert_to_xyz_yaw(tool_poses: np.ndarray) -> np.ndarray:
    """Convert (N, 7) downward-pointing `tool_poses` to (N, 4): x, y, z in m, and yaw in rad."""
    yaws = 2 * np.arctan2(tool_poses[:, 4], tool_poses[:, 3])
    return np.column_stack([tool_poses[:, :3], yaws])


def _compute_yaws(poses: np.ndarray) -> np.ndarray:
    """Return (N, 1) angles in rad about the vertical, of upright objects."""
    return 2 * np.arctan2(poses[:, 5:6], poses[:, 6:7])


def _pack_xy(vectors: np.ndarray) -> np.ndarray:
    """Return the x and y of `vectors` as the complex numbers x + iy."""
    return vectors[..., 0:1] + 1j * vectors[..., 1:2]


def _rotate_xy(deltas: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    rotated = _pack_xy(deltas) * rotations[:, None]
    return np.dstack([rotated.real, rotated.imag, deltas[..., 2:]])
