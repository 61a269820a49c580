"""Converts the hand's state rows to the signals that a driver would publish."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals, Stream
from sim_bridge import poses
from sim_bridge.bullet.arm import compute_joint_deltas, compute_pose_errors
from sim_bridge.bullet.fingers import compute_finger_torque
from sim_bridge.bullet.hand import ANGULAR_ACCELERATION, TOOL, WIDTH, WRENCH
from sim_bridge.bullet.tool_dynamics import (
    ToolInertia,
    compute_estimation_error,
    is_estimated_from_joint_torques,
)
from sim_bridge.vacuum_gauge import compute_grasp_signal

OFFLINE_RATE_HZ = 100.0  # the maximum sample rate without ROS
ENCODER_NOISE = 1e-5  # rad
DRIFT_TIME_SCALE_S = 200.0  # the bias drifts at its stated rate for about this long, then reverses


def compute_measured_joints(
    profile: Profile, reference: np.ndarray, tool_poses: np.ndarray
) -> np.ndarray:
    """Compute the joint positions of an arm that the load has deflected.

    Args:
        profile: The arm.
        reference: (N, dof) commanded joint positions in rad.
        tool_poses: (N, 7) actual tool poses in the base frame.
    """
    unloaded_poses, jacobians = profile.chain.compute_tool_poses_and_jacobian(reference)
    return reference + compute_joint_deltas(
        jacobians, compute_pose_errors(tool_poses, poses.convert_to_poses(unloaded_poses))
    )


class SensorModel:
    """Samples from `start_time` (s) on. The batch boundaries change no sample."""

    def __init__(
        self,
        profile: Profile,
        rates: Mapping[str, float],
        time_step: float,
        seed: np.random.SeedSequence,
        start_time: float,
    ) -> None:
        self._profile, self._rates, self._time_step, self._start_time = (
            profile,
            rates,
            time_step,
            start_time,
        )
        self._joint_noise, self._wrench_noise = map(np.random.default_rng, seed.spawn(2))
        sensor = profile.wrench
        self._bias = np.repeat(sensor.typical_bias, 3) * self._wrench_noise.normal(size=6)
        self._bias += sensor.bias
        self._drift = np.repeat(sensor.drift, 3) * self._wrench_noise.normal(size=6)
        self._tool_inertia = ToolInertia(profile)
        self._joint_velocity = np.zeros((1, profile.chain.dof))  # rad/s, at `time`
        self._drift_start_time = start_time
        self._step_count = 0

    @property
    def time(self) -> float:
        """The time (s) up to which the signals have been sampled."""
        return self._start_time + self._step_count * self._time_step

    def copy_bias(self, previous: "SensorModel") -> None:
        """Continue the wrench bias and drift of `previous`, so that the signal has no step."""
        self._bias, self._drift = previous._bias, previous._drift
        self._drift_start_time = previous._drift_start_time

    def sample_signals(
        self, rows: np.ndarray, reference: np.ndarray, link_torques: np.ndarray | None = None
    ) -> Signals:
        """Sample the next steps. Each argument has one row at `time`, then one for each step.

        Args:
            rows: The hand's state rows.
            reference: Commanded joint positions, in rad.
            link_torques: N m on the joints from contacts of the links. None is no contact.
        """
        first_step, self._step_count = self._step_count, self._step_count + len(rows) - 1
        velocities = np.vstack([self._joint_velocity, np.diff(reference, axis=0) / self._time_step])
        self._joint_velocity = velocities[-1:]
        torques = np.zeros_like(reference) if link_torques is None else link_torques

        def compute_wrench(indices: np.ndarray) -> np.ndarray:
            state_rows = rows[indices]
            if is_estimated_from_joint_torques(self._profile):
                state_rows[:, WRENCH] += compute_estimation_error(
                    self._profile, reference[indices], velocities[indices], torques[indices]
                )
            return self._compute_published_wrench(state_rows)

        def sample_stream(role: str, compute_values: Callable[[np.ndarray], np.ndarray]) -> Stream:
            if role not in self._rates:
                return Stream()
            samples_per_step = self._rates[role] * self._time_step
            ticks = np.arange(
                *(
                    math.ceil(step_count * samples_per_step - 1e-6)
                    for step_count in (first_step, self._step_count)
                )
            )
            if not len(ticks):
                return Stream()
            step_indices, fractions = np.divmod(np.round(ticks / samples_per_step, 6), 1)
            step_indices = step_indices.astype(int) - first_step
            if fractions.any():
                step_values = compute_values(np.arange(len(rows)))
                values = step_values[step_indices] + fractions[:, None] * (
                    step_values[step_indices + 1] - step_values[step_indices]
                )
            else:
                values = compute_values(step_indices)
            return Stream(self._start_time + ticks / self._rates[role], values)

        joints = sample_stream(
            "joints",
            lambda indices: compute_measured_joints(
                self._profile, reference[indices], rows[indices, TOOL]
            ),
        )
        wrench = sample_stream("wrench", compute_wrench)
        if len(joints):
            joints.values[:] += self._joint_noise.normal(0, ENCODER_NOISE, joints.values.shape)
        if len(wrench):
            noise = np.repeat(self._profile.wrench.noise, 3)
            elapsed = np.round(
                wrench.t[:, None] - self._drift_start_time, 6
            )  # the same on any clock
            drift_time = DRIFT_TIME_SCALE_S * np.sin(elapsed / DRIFT_TIME_SCALE_S)
            wrench.values[:] += self._bias + self._drift * drift_time
            wrench.values[:] += noise * self._wrench_noise.standard_normal(wrench.values.shape)
        gripper = sample_stream(
            "gripper", lambda indices: np.maximum(rows[indices, WIDTH, None], 0.0)
        )
        return Signals(
            joints=joints,
            wrench=wrench,
            command=sample_stream("command", lambda indices: reference[indices]),
            gripper=self._convert_width(gripper),
            speed_scaling=sample_stream(
                "speed_scaling", lambda indices: np.ones((len(indices), 1))
            ),
        )

    def _convert_width(self, width: Stream) -> Stream:
        """Return what the gripper publishes: its `width`, its grasp signal, or nothing."""
        config = self._profile.gripper
        if config.kind == "parallel":
            return width
        if config.grasp_signal is None:
            return Stream()
        return Stream(width.t, compute_grasp_signal(config, width.values).astype(float))

    def _compute_published_wrench(self, rows: np.ndarray) -> np.ndarray:
        """A controller may compensate the gripper's weight, but its inertia is left in."""
        profile = self._profile
        tools = np.zeros((len(rows), 4, 4))
        tools[:, :3, :3] = rotations = poses.convert_to_matrices(rows[:, TOOL][:, 3:])
        in_base = rows[:, WRENCH.start : ANGULAR_ACCELERATION.stop].reshape(-1, 5, 3)
        force, moment, *motion = (in_base @ rotations).swapaxes(0, 1)
        if profile.gripper.kind == "parallel":
            moment = moment + compute_finger_torque(rows[:, WIDTH], *motion[1:])
        at_tool = np.concatenate([force, moment], axis=1) + profile.compute_unloaded_wrench(tools)
        at_tool += self._tool_inertia.compute_inertial_wrench(*motion)
        return profile.transform_wrench_to_sensor(at_tool, tools)
