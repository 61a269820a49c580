"""The motion between trials: the gripper opens, and the arm returns to its home position."""

import numpy as np

from robogate_ros.domain.robot import Profile
from sim_bridge import poses
from sim_bridge.bullet.hand import (
    ACCELERATION,
    ANGULAR_ACCELERATION,
    ANGULAR_VELOCITY,
    COLUMN_COUNT,
    TOOL,
    WIDTH,
)

HOMING_SPEED_FRACTION = 0.25  # mean speed, as a fraction of the joint speed limits
MIN_HOMING_DURATION_S = 0.8


class HomingMotion:
    """A minimum-jerk motion from `joints` (rad) and `width` (m). It needs no physics."""

    def __init__(
        self, profile: Profile, time_step: float, joints: np.ndarray, width: float
    ) -> None:
        self._profile, self._time_step = profile, time_step
        self._start_joints, self._start_width = joints, width
        full_speed_duration = float((np.abs(profile.home - joints) / profile.speed_limits).max())
        self._duration = max(MIN_HOMING_DURATION_S, full_speed_duration / HOMING_SPEED_FRACTION)
        self._step_count = 0
        self.joints, self.width = joints, width

    @property
    def at_home(self) -> bool:
        is_open = self.width >= self._profile.gripper.max_width
        return is_open and np.allclose(self.joints, self._profile.home, rtol=0, atol=1e-9)

    def advance_steps(self, step_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Advance by `step_count`, and return the arguments of `SensorModel.sample_signals`."""
        gripper = self._profile.gripper
        times = (self._step_count + np.arange(-1, step_count + 2)) * self._time_step
        self._step_count += step_count
        phase = np.clip(times / self._duration, 0, 1)[:, None]
        minimum_jerk = phase**3 * (10 - 15 * phase + 6 * phase**2)
        joints = self._start_joints + minimum_jerk * (self._profile.home - self._start_joints)
        tools = poses.convert_to_poses(self._profile.chain.tool_poses(joints))
        rows = np.zeros((step_count + 1, COLUMN_COUNT))
        rows[:, TOOL] = tools[1:-1]
        rows[:, ACCELERATION] = np.diff(tools[:, :3], 2, axis=0) / self._time_step**2
        rotations = poses.compute_relative_rotations(tools[1:, 3:], tools[:-1, 3:])
        rows[:, ANGULAR_VELOCITY] = rotations[:-1] / self._time_step
        rows[:, ANGULAR_ACCELERATION] = np.diff(rotations, axis=0) / self._time_step**2
        rows[:, WIDTH] = np.minimum(
            self._start_width + gripper.speed * times[1:-1], gripper.max_width
        )
        self.joints, self.width = joints[-2], float(rows[-1, WIDTH])
        return rows, joints[1:-1]
