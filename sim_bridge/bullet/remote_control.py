"""Follows joint commands from another process, as a trajectory controller does."""

import numpy as np
from numpy.typing import ArrayLike

from robogate_ros.domain.robot import Profile
from sim_bridge.policy import ActionChunk, Observation, PolicyFault

CONTROL_PERIOD_S = 0.01


class RemoteControl:
    """A policy that executes the latest command, at up to half of the joint speed limits.

    An invalid command raises `PolicyFault` on the next `act`.
    """

    def __init__(self, profile: Profile) -> None:
        """Hold the arm of `profile` at its home position, with the gripper open."""
        self._speed_limits = profile.speed_limits
        self._joint_targets = profile.home
        self._waypoint_times, self._waypoints = np.zeros(1), profile.home[None]
        self._gripper_width = profile.gripper.max_width
        self._is_done = False
        self._elapsed_s = 0.0
        self._fault = ""

    def follow_trajectory(self, positions: ArrayLike, times: ArrayLike | None = None) -> None:
        """Replace the current trajectory.

        Args:
            positions: (N, dof) joint angles in rad.
            times: (N,) seconds from now at which to reach them. None means immediately.
        """
        waypoints = np.atleast_2d(np.asarray(positions, dtype=float))
        if times is None:
            times = np.zeros(len(waypoints))
        times_s = np.atleast_1d(np.asarray(times, dtype=float))
        if waypoints.shape != (len(times_s), len(self._joint_targets)) or not len(times_s):
            self._fault = f"wrong shape: {waypoints.shape} joint positions for {len(times_s)} times"
        elif not (np.isfinite(waypoints).all() and np.isfinite(times_s).all()):
            self._fault = "the command holds NaN or infinity"
        elif (np.diff(times_s, prepend=0.0) < 0).any():
            self._fault = "a trajectory's times are negative or out of order"
        else:
            self._waypoints = np.vstack([self._joint_targets, waypoints])
            self._waypoint_times = np.append(0.0, times_s)
            self._elapsed_s = 0.0

    def set_gripper_width(self, width: float) -> None:
        """Command the gripper to open to `width`, in m."""
        self._gripper_width = width

    def declare_done(self) -> None:
        """Mark the next chunk as the trial's last."""
        self._is_done = True

    def reset(self, seed: int) -> None:
        """Ignore `seed`: each trial uses a new instance."""

    def act(self, observation: Observation) -> ActionChunk:
        """Return the next control step. It is open loop, so `observation` is unused."""
        if self._fault:
            raise PolicyFault(self._fault)
        self._elapsed_s += CONTROL_PERIOD_S
        desired_joints = [
            np.interp(self._elapsed_s, self._waypoint_times, angles) for angles in self._waypoints.T
        ]
        step = np.array(desired_joints) - self._joint_targets
        max_step = self._speed_limits / 2 * CONTROL_PERIOD_S
        step /= max(1.0, float((np.abs(step) / max_step).max()))
        self._joint_targets = self._joint_targets + step
        return ActionChunk(
            targets=self._joint_targets[None],
            gripper=np.array([self._gripper_width]),
            space="joints",
            done=self._is_done,
            period=CONTROL_PERIOD_S,
        )
