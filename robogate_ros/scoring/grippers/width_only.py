"""Grasp events from the distance between two fingers."""

from collections.abc import Sequence

import numpy as np

from robogate_ros.scoring.grippers.grasp import Grasp, GraspEnding, GraspEvent
from robogate_ros.scoring.grippers.model import GripperModel
from robogate_ros.scoring.grippers.motion import GripperMotionDetector, GripperMotionEvent
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState

# An object springs back or shifts in the fingers, so a small opening is not yet a release.
RELEASE_OPENING = 0.008  # m of width, while the fingers move
SETTLED_RELEASE_OPENING = 0.003  # m of width, once they have stopped
# Fingers have collapsed when they close beyond a held object by both a distance (m) and a fraction.
MIN_COLLAPSE, COLLAPSE_FRACTION = 0.004, 0.3


class WidthOnlyGripper(GripperModel):
    """Fingers of which only the width is known, as in a dataset. It has no load margin.

    Args:
        max_width: The width of the fully open gripper, m.
        empty_width: The width in m below which the fingers hold nothing.
    """

    def __init__(self, max_width: float, empty_width: float) -> None:
        self._max_width, self._empty_width = max_width, empty_width
        self._motion = GripperMotionDetector()
        self._motion_start_time = 0.0
        self._held_width: float | None = None
        self._has_collapsed = False  # the fingers closed well beyond `_held_width`
        self._was_lost = False  # the closing motion in progress has already been reported as a loss

    def detect_grasp_events(
        self, state: ToolState, held_grasp: Grasp | None, history: StateHistory
    ) -> Sequence[GraspEvent]:
        """Return the events at `state`, given `held_grasp`. `history` is not needed."""
        return self._detect_width_events(state.t, state.gripper_signal, held_grasp)

    def compute_load_margin(self, load: np.ndarray) -> np.ndarray | None:
        """Return None for any `load`."""
        return None

    def flush_grasp_events(self) -> Sequence[GraspEvent]:
        """Fingers that were still closing when the signals ended had lost the object."""
        return [self._end_grasp("lost", self._motion_start_time)] if self._has_collapsed else []

    def _detect_width_events(
        self, t: float, width: float, held_grasp: Grasp | None
    ) -> list[GraspEvent]:
        events = []
        if motion := self._motion.detect_motion(t, width):
            if motion.kind in ("closing", "opening"):
                events.append(self._handle_motion_start(motion))
            else:
                events.append(GraspEvent("idle", motion.t))
                if held_grasp and self._is_pause(motion, held_grasp):
                    events.append(self._end_grasp("retracted", motion.t))
                    held_grasp = None
                events += self._handle_motion_end(motion, held_grasp)
        if (held_width := self._held_width) is None:
            return events
        if (
            width < held_width - MIN_COLLAPSE
            and width < held_width - COLLAPSE_FRACTION * held_width
        ):
            self._has_collapsed = True
            if width < self._empty_width or (held_grasp and held_grasp.has_certain_weight):
                events.append(self._end_grasp("lost", self._motion_start_time))
            else:
                events.append(GraspEvent("loosened", t))
        elif width > held_width + RELEASE_OPENING:
            events.append(self._end_grasp("released", self._motion_start_time))
        return events

    def _handle_motion_start(self, motion: GripperMotionEvent) -> GraspEvent:
        self._motion_start_time = motion.t
        if motion.kind == "closing":
            return GraspEvent("engaging", motion.t)
        self._was_lost = False
        return GraspEvent("disengaging", motion.t)

    def _is_pause(self, motion: GripperMotionEvent, grasp: Grasp) -> bool:
        """Whether the fingers, which carried no weight, closed further and stopped on an object."""
        if motion.kind != "closed" or motion.width < self._empty_width:
            return False
        is_unloaded = not grasp.lift_state or not (grasp.mass is None or grasp.is_mass_detected)
        is_narrower = motion.width < (self._held_width or 0.0) - MIN_COLLAPSE
        return self._has_collapsed or (is_unloaded and is_narrower)

    def _handle_motion_end(
        self, motion: GripperMotionEvent, held_grasp: Grasp | None
    ) -> list[GraspEvent]:
        if held_grasp:
            full_width = held_grasp.object_size
            if held_grasp.carry_state:
                # An object that is knocked or twisted in the fingers is briefly narrower.
                full_width = max(full_width, held_grasp.carry_state.gripper_signal)
            if held_grasp.lift_state and motion.width > full_width + SETTLED_RELEASE_OPENING:
                return [self._end_grasp("released", self._motion_start_time)]
            self._held_width = motion.width  # the object settled, or deformed slightly
            return [GraspEvent("settled", motion.t, motion.width)]
        if motion.kind == "closed" and motion.width < 0.97 * self._max_width:
            was_lost, self._was_lost = self._was_lost, False
            if motion.width < self._empty_width:
                return [] if was_lost else [self._handle_full_closure(motion)]
            self._held_width = motion.width
            return [GraspEvent("grasped", motion.t, motion.width)]
        return []

    def _handle_full_closure(self, motion: GripperMotionEvent) -> GraspEvent:
        return GraspEvent("missed", motion.t, motion.width)

    def _end_grasp(self, ending: GraspEnding, t: float) -> GraspEvent:
        self._held_width, self._has_collapsed, self._was_lost = None, False, ending == "lost"
        return GraspEvent(ending, t)
