"""Detects the weight of an object on the wrist."""

import math

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.signals.wrench import compute_contact_threshold

FILTER_GAIN = 0.5  # for each step
MIN_LOAD_DURATION_S = 0.05
MIN_UNLOAD_DURATION_S = 0.15  # a downward acceleration unloads the wrist for less than this


class WeightDetector:
    """A threshold on the downward force, with hysteresis and debouncing.

    Args:
        profile: Its wrench noise sets the smallest weight that is detected.

    Attributes:
        is_loaded: Whether a weight hangs from the tool.
        change_time: When `is_loaded` took its value, s. It precedes the step that detected it.
    """

    def __init__(self, profile: Profile) -> None:
        self.is_loaded, self.change_time = False, 0.0
        self._min_weight = compute_contact_threshold(profile) / 2
        self._tool_mass = profile.gripper.mass
        self._weight = self._agreement_time = 0.0

    def detect_change(self, state: ToolState) -> bool:
        """Add the step `state`, and return whether `is_loaded` has changed."""
        if math.isfinite(state.fz):
            # A wrench may lack the tool's inertia, so a change must also show without its removal.
            weights = -state.fz, -state.fz - self._tool_mass * (state.gz + GRAVITY)
            weight = max(weights) if self.is_loaded else min(weights)
            self._weight += FILTER_GAIN * (weight - self._weight)
        threshold = self._min_weight / 2 if self.is_loaded else self._min_weight
        if (self._weight > threshold) == self.is_loaded:
            self._agreement_time = state.t
            return False
        min_duration_s = MIN_UNLOAD_DURATION_S if self.is_loaded else MIN_LOAD_DURATION_S
        if state.t - self._agreement_time < min_duration_s:
            return False
        self.is_loaded, self.change_time = not self.is_loaded, self._agreement_time
        self._agreement_time = state.t
        return True
