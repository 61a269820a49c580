"""The policy interface: observations in, action chunks out.

Poses are `[x, y, z, qx, qy, qz, qw]` in the arm's base frame, in metres. Of a tool
quaternion's two signs, an observation has the one nearer to the arm's home pose.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

ACTION_PERIOD = 0.05  # s
MAX_CHUNK_DURATION_S = 60.0


@dataclass(frozen=True)
class Observation:
    """The state of the cell when the previous chunk has been executed."""

    t: float
    """Seconds since the trial began."""
    joints: np.ndarray
    """Measured angles in rad, in the profile's order."""
    tool_pose: np.ndarray
    """Measured pose of the point between the fingertips, or of the centre of a cup's lip."""
    tool_target: np.ndarray
    """Pose of the last action. The arm lags it, so a smooth chunk continues from this pose."""
    tool_velocity: np.ndarray
    """m/s between the last two actions, before `speed` is applied."""
    gripper_width: float
    """Measured opening in m. For a suction cup it is a gauge, which is 0 at full vacuum."""
    gripper_target: float
    """Opening that the last action commanded, in m."""
    gripper_velocity: float
    """m/s, negative while closing; about zero once the fingers have stalled."""
    wrench: np.ndarray
    """Environment on tool in base axes (N, Nm about the tool point), zeroed at the start."""
    object_pose: np.ndarray
    """Perceived pose of the object's centre."""
    object_size: float
    """The object's width across the fingers, in m."""
    goal_pose: np.ndarray
    """Perceived pose at which the object's centre should end."""
    images: Mapping[str, np.ndarray] = field(default_factory=dict)
    """RGB `uint8` arrays of shape (height, width, 3), for the cameras that the policy names."""
    grasp_signal: bool | None = None
    """Whether a vacuum gripper holds an object. None with any other gripper."""


@dataclass(frozen=True)
class ActionChunk:
    """Absolute targets, one every `period` seconds. The cell executes all of them."""

    targets: np.ndarray
    """(L, 7) tool poses, or (L, dof) joint angles."""
    gripper: np.ndarray
    """(L,) openings in m. Less than the object's width squeezes it with `grip_force`.
    A suction cup's vacuum is on under half of the profile's `max_width`."""
    space: Literal["tool", "joints"] = "tool"
    done: bool = False
    """The task is complete once this chunk has been executed."""
    period: float = ACTION_PERIOD


class Policy(Protocol):
    """A policy that needs images also has `cameras`, such as `{"wrist": (224, 224)}`.

    The cameras are `front` and `wrist`, and a size is (height, width).
    """

    def reset(self, seed: int) -> None:
        """Clear the previous trial's state. `seed` is the new trial's seed."""

    def act(self, observation: Observation) -> ActionChunk:
        """Return the actions to execute next, given `observation`."""


class PolicyFault(Exception):
    """The policy cannot continue. The trial fails with this message as its cause."""


def validate_chunk(chunk: object, dof: int) -> ActionChunk:
    """Check a policy's output, and return it with float arrays and unit quaternions.

    Args:
        chunk: The value that the policy's `act` returned.
        dof: Number of arm joints.

    Raises:
        PolicyFault: `chunk` is invalid. The message names the defect.
    """
    if not isinstance(chunk, ActionChunk):
        raise PolicyFault(f"act() returned {type(chunk).__name__}, not an ActionChunk")
    if chunk.space not in ("tool", "joints"):
        raise PolicyFault(f"the action space is {chunk.space!r}, not 'tool' or 'joints'")
    try:
        targets = np.array(chunk.targets, dtype=float)
        gripper = np.array(chunk.gripper, dtype=float)
        period, done = float(chunk.period), bool(chunk.done)
    except (TypeError, ValueError) as error:
        raise PolicyFault(f"the chunk is not numeric: {error}") from error
    column_count = 7 if chunk.space == "tool" else dof
    if targets.ndim != 2 or targets.shape[1] != column_count or not len(targets):
        raise PolicyFault(
            f"wrong shape: {chunk.space} targets are {targets.shape}, not (L, {column_count})"
        )
    if gripper.shape != (len(targets),):
        raise PolicyFault(f"wrong shape: gripper is {gripper.shape}, not ({len(targets)},)")
    if not (np.isfinite(targets).all() and np.isfinite(gripper).all()):
        raise PolicyFault("the chunk holds NaN or infinity")
    if not 1e-3 <= period <= MAX_CHUNK_DURATION_S / len(targets):
        raise PolicyFault(
            f"the period is {period} s: it must be at least 1 ms, "
            f"and a chunk may last at most {MAX_CHUNK_DURATION_S:g} s"
        )
    if chunk.space == "tool":
        norms = np.linalg.norm(targets[:, 3:], axis=1, keepdims=True)
        if norms.min() < 1e-6:
            raise PolicyFault("a tool pose has a zero quaternion")
        targets[:, 3:] /= norms
    return ActionChunk(targets, gripper, chunk.space, done, period)
