"""Computes tool states from resampled joints and wrenches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.signals.resampler import STEP_PERIOD_S, ResampledBlock
from robogate_ros.scoring.signals.tool_state import (
    COMMAND,
    FORCE,
    GRIPPER_SIGNAL,
    LOAD_MARGIN,
    POSITION,
    SPECIFIC_FORCE,
    TIME,
    TOOL_TORQUE,
    Point,
    ToolState,
    get_columns,
    parse_states,
)
from robogate_ros.scoring.signals.wrench import TARE_DURATION_S

# Loads (N, 6) in the tool frame to their margins (N,), or None if the margins are unknown.
LoadMarginFunction = Callable[[np.ndarray], np.ndarray | None]

MAX_ACCELERATION = 40.0  # m/s^2: more is a glitch in the joint positions
RETARE_DURATION_S = 0.31
MAX_TARED_INERTIA = 0.3  # N: the bias filter absorbs less at once
MAX_RETARE_ERROR_RATIO = 2.0  # of squared errors, with the inertia removed to without
_MAX_INERTIAL_WRENCH = np.repeat([5.0, 0.5], 3)  # N and N m
_GRAVITY_VECTOR = np.array([0.0, 0.0, -GRAVITY])
_VELOCITY, _TORQUE = get_columns("vx"), get_columns("tx", 2)
_Y_AXIS, _Z_AXIS = get_columns("yx"), get_columns("zx")
_TRACKING_ERROR, _SPEED_SCALING = map(ToolState._fields.index, ("tracking_error", "speed_scaling"))
_UNIT_LOAD_MARGIN, _WRENCH_LOAD_MARGIN = map(
    ToolState._fields.index, ("unit_load_margin", "wrench_load_margin")
)


@dataclass(frozen=True)
class ToolStateBlock:
    """N consecutive time steps."""

    states: list[ToolState]
    table: np.ndarray  # (N, fields of ToolState): the same states, as rows
    poses: np.ndarray  # (N, 4, 4) of the tool in the base frame
    wrench: np.ndarray  # (N, 6) in the tool frame, without the tool's inertia
    wrench_peaks: np.ndarray | None  # as in ResampledBlock


class ToolStateEstimator:
    """Applies forward kinematics, and removes the tool's inertia from the wrench.

    Args:
        profile: The arm, its tool and its wrench sensor.
        compute_load_margin: The gripper model's method of that name.
        object_centre: The gripper model's attribute of that name.
    """

    def __init__(
        self, profile: Profile, compute_load_margin: LoadMarginFunction, object_centre: Point
    ) -> None:
        self._chain = profile.chain
        self._compute_load_margin = compute_load_margin
        # A driver may subtract the tool's weight, but never its inertia.
        tool_centre = np.linalg.solve(profile.chain.tool, [*profile.gripper.com, 1.0])[:3]
        self._inertia = profile.gripper.mass * _build_wrench_map(*tool_centre)
        self._unit_load = _build_wrench_map(*object_centre)
        self._noise_floor = 2 * np.repeat(profile.wrench.noise, 3)
        self._offset = self._offset_sum = self._retare_sums = np.zeros(6)
        self._offset_sample_count = 0
        self._needs_retare = False

    def estimate_states(self, block: ResampledBlock) -> ToolStateBlock:
        """Return the tool states of `block`, which must follow the previous one in time."""
        count = len(block.t)
        poses = self._chain.tool_poses(
            block.joints if block.command is None else np.concatenate([block.joints, block.command])
        )
        if block.base is not None:
            poses[:, :3, 3] += np.concatenate([block.base, block.base[1:-1]])[: len(poses)]
        path, rotations = poses[: count + 2, :3, 3], poses[1 : count + 1, :3, :3]
        position = path[1:-1]
        displacements = path[1:] - path[:-1]
        acceleration = (displacements[1:] - displacements[:-1]) / STEP_PERIOD_S**2
        # The acceleration of sparse or glitching joint samples would be detected as a collision.
        squared_acceleration = np.square(acceleration).sum(axis=1)
        is_invalid = block.is_sparse | (squared_acceleration > MAX_ACCELERATION**2)
        acceleration[is_invalid] = np.nan
        specific_force = _GRAVITY_VECTOR - acceleration
        inertial_wrench = (acceleration[:, None] @ rotations)[:, 0] @ self._inertia
        wrench = self._retare_wrench(block.t, block.wrench + inertial_wrench, inertial_wrench)

        table = np.empty((count, len(ToolState._fields)))
        table[:, TIME], table[:, GRIPPER_SIGNAL] = block.t, block.gripper_signal
        table[:, _SPEED_SCALING] = block.speed_scaling
        table[:, _Y_AXIS], table[:, _Z_AXIS] = rotations[:, :, 1], rotations[:, :, 2]
        table[:, POSITION], table[:, SPECIFIC_FORCE] = position, specific_force
        table[:, _VELOCITY] = (displacements[1:] + displacements[:-1]) / (2 * STEP_PERIOD_S)
        table[:, FORCE] = (rotations @ wrench[:, :3, None])[..., 0]
        table[:, COMMAND], table[:, _TRACKING_ERROR] = position, np.nan
        if block.command is not None:
            command = poses[count + 2 :, :3, 3]
            squared_errors = np.square(command - position)
            table[:, _TRACKING_ERROR] = np.sqrt(squared_errors.sum(axis=1))
            np.copyto(table[:, COMMAND], command, where=np.isfinite(command))
        table[:, _TORQUE] = (rotations[:, :2] @ wrench[:, 3:, None])[..., 0]
        table[:, TOOL_TORQUE], table[:, LOAD_MARGIN] = wrench[:, 3:], np.nan
        table[:, _UNIT_LOAD_MARGIN], table[:, _WRENCH_LOAD_MARGIN] = self._compute_load_margins(
            (specific_force[:, None] @ rotations)[:, 0], wrench
        )
        states = parse_states(table)
        return ToolStateBlock(states, table, poses[1 : count + 1], wrench, block.wrench_peaks)

    def _retare_wrench(
        self, t: np.ndarray, wrench: np.ndarray, inertial_wrench: np.ndarray
    ) -> np.ndarray:
        """Remove the inertial wrench that the first tare includes if the arm was accelerating."""
        if t[0] < RETARE_DURATION_S:
            start, end = t.searchsorted((TARE_DURATION_S + STEP_PERIOD_S / 2, RETARE_DURATION_S))
            wrench[:start] *= 0.0
            squared_inertia = np.square(inertial_wrench[:start, :3]).sum(axis=1)
            self._needs_retare |= not (squared_inertia < MAX_TARED_INERTIA**2).all()
            if self._needs_retare:
                indices = start + np.flatnonzero(np.isfinite(wrench[start:end, 0]))
                is_present = self._detect_inertia(wrench[indices, :3], inertial_wrench[indices, :3])
                self._subtract_running_offset(wrench, indices, is_present)
            wrench[end:] -= self._offset
        elif self._needs_retare:
            wrench -= self._offset
        return wrench

    def _detect_inertia(self, forces: np.ndarray, inertial_forces: np.ndarray) -> np.ndarray:
        """Return, for each row, whether the tare may have included the tool's inertia.

        If it did, the corrected `forces` (N) are constant. If the driver's wrench has no inertia,
        they are zero without `inertial_forces`. The sums of squares so far compare the two.
        """
        squares = np.square([forces, forces - inertial_forces]).sum(axis=2)
        terms = np.column_stack([np.ones(len(forces)), *squares, forces])
        sums = np.cumsum(np.concatenate([self._retare_sums[None], terms]), axis=0)
        self._retare_sums, sums = sums[-1], sums[1:]
        corrected_error = sums[:, 1] - np.square(sums[:, 3:]).sum(axis=1) / sums[:, 0]
        return corrected_error <= MAX_RETARE_ERROR_RATIO * sums[:, 2]

    def _subtract_running_offset(
        self, wrench: np.ndarray, indices: np.ndarray, has_offset: np.ndarray
    ) -> None:
        """Subtract from the rows `indices` that have `has_offset` the mean of all up to each."""
        if len(indices):
            clipped = np.clip(wrench[indices], -_MAX_INERTIAL_WRENCH, _MAX_INERTIAL_WRENCH)
            sums = np.cumsum(np.concatenate([self._offset_sum[None], clipped]), axis=0)[1:]
            counts = self._offset_sample_count + np.arange(1, len(indices) + 1)
            offsets = sums / counts[:, None] * has_offset[:, None]
            wrench[indices] -= offsets
            self._offset_sum, self._offset = sums[-1], offsets[-1]
            self._offset_sample_count += len(indices)

    def _compute_load_margins(self, specific_force: np.ndarray, wrench: np.ndarray) -> np.ndarray:
        """Return the margins (2, N) of 1 kg under `specific_force`, and of `wrench`."""
        measured_load = np.where(np.abs(wrench) < self._noise_floor, 0.0, wrench)
        loads = np.concatenate([specific_force @ self._unit_load, measured_load])
        margins = self._compute_load_margin(loads)
        return np.full((2, 1), np.nan) if margins is None else margins.reshape(2, -1)


def _build_wrench_map(x: float, y: float, z: float) -> np.ndarray:
    """Return the matrix M (3, 6) for which f @ M is the wrench of a force f at (x, y, z)."""
    return np.hstack([np.eye(3), [[0, z, -y], [-z, 0, x], [y, -x, 0]]])
