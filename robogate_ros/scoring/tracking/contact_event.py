"""One uninterrupted contact of the tool, or of the held object, with the environment."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from robogate_ros.scoring.signals.tool_state import Point, ToolState

SLIDING_LOAD_MARGIN = 1.6  # in stick-slip, the grasp is at its limit only intermittently
MIN_FREE_DESCENT = 0.001  # m in one step
MIN_NET_TRAVEL_SPEED = 0.02  # m/s: jitter about a fixed position averages to less
PEAK_HISTORY_STEPS = 50


class ForcePeaks(NamedTuple):
    """The largest forces of a contact up to the time `t` (s), in N."""

    t: float
    horizontal: float
    upward: float


@dataclass
class ContactEvent:
    """Forces are in N in the base frame, and distances in m."""

    first_state: ToolState
    approach_state: ToolState  # just before the contact, when the tool still moved freely
    last_state: ToolState
    is_holding: bool  # the gripper held an object when it began
    is_expected: bool = False  # it began in one of the task's `contact_stages`
    net_velocity: Point = (0.0, 0.0, 0.0)  # m/s: the mean over the 0.2 s before the contact
    has_ended: bool = False
    step_count: int = 0
    first_force: Point = (0.0, 0.0, 0.0)
    peak_force: float = 0.0  # beyond what setting a weight down or a payload setting explains
    peak_norm: float = 0.0
    peak_horizontal_force: float = 0.0
    peak_upward_force: float = 0.0
    settled_vertical_force: float = 0.0  # after the first steps
    stall_duration_s: float = 0.0  # of pressing without moving
    resisted_descent: float = 0.0  # of the tool, against any upward force
    sliding_descent: float = 0.0  # the portion of that with the grasp near its limit
    # Since the held object last descended freely:
    upward_impulse: float = 0.0  # N s
    forced_descent: float = 0.0  # against more than the object's weight
    _recent_peaks: deque[ForcePeaks] = field(
        default_factory=lambda: deque(maxlen=PEAK_HISTORY_STEPS), repr=False
    )

    @property
    def is_travelling(self) -> bool:
        """Whether the tool arrived horizontally, both on average and in its last step."""
        state = self.approach_state
        return all(
            math.hypot(vx, vy) > max(MIN_NET_TRAVEL_SPEED, -vz)
            for vx, vy, vz in (self.net_velocity, (state.vx, state.vy, state.vz))
        )

    @property
    def is_axial(self) -> bool:
        """Whether the tool arrived within 45 degrees of its z axis, as it approaches an object."""
        state, (vx, vy, vz) = self.approach_state, self.net_velocity
        return vx * state.zx + vy * state.zy + vz * state.zz > math.hypot(vx, vy, vz) / math.sqrt(2)

    @property
    def is_lateral(self) -> bool:
        """Whether the force was too horizontal for friction on a level support."""
        return self.peak_horizontal_force > self.peak_upward_force

    def add_force(self, state: ToolState, force: Point, max_weight: float) -> None:
        """Extend the contact to the step `state`.

        Args:
            state: The step.
            force: Its contact force, N.
            max_weight: The vertical force in N that a set-down or a payload setting explains.
        """
        horizontal, upward = math.hypot(force[0], force[1]), force[2]
        excess_force = math.hypot(horizontal, max(0.0, abs(upward) - max_weight))
        if not self.step_count:
            self.first_force = force
        self.last_state = state
        self.step_count += 1
        self.peak_force = max(self.peak_force, excess_force)
        self.peak_norm = max(self.peak_norm, math.hypot(horizontal, upward))
        self.peak_horizontal_force = max(self.peak_horizontal_force, horizontal)
        self.peak_upward_force = max(self.peak_upward_force, upward)
        self._recent_peaks.append(
            ForcePeaks(state.t, self.peak_horizontal_force, self.peak_upward_force)
        )
        if self.step_count <= 3:
            self.settled_vertical_force = upward

    def get_peaks_until(self, t: float) -> ForcePeaks:
        """Return the peaks up to `t` (s), but leave out at most the last PEAK_HISTORY_STEPS."""
        earlier_peaks = (peaks for peaks in reversed(self._recent_peaks) if peaks.t <= t)
        return next(earlier_peaks, self._recent_peaks[0])

    def add_descent(
        self,
        state: ToolState,
        previous_state: ToolState,
        upward_force: float,
        weight: float,
        threshold: float,
    ) -> None:
        """Accumulate one step of the held object's motion against the contact.

        Args:
            state: The step.
            previous_state: The step before it.
            upward_force: The contact force along the base's z axis, N.
            weight: The held object's weight, N.
            threshold: The smallest force that counts as contact, N.
        """
        descent = previous_state.z - state.z
        self.upward_impulse += max(0.0, upward_force) * (state.t - previous_state.t)
        if upward_force > threshold:
            self.resisted_descent += descent
            if state.wrench_load_margin < SLIDING_LOAD_MARGIN:
                self.sliding_descent += descent
        if upward_force > weight + 2 * threshold:
            self.forced_descent += descent
        elif descent > MIN_FREE_DESCENT:
            self.upward_impulse = self.forced_descent = 0.0
