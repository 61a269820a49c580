"""The stages of moving an object, detected online and without labels from the policy."""

import math

from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tasks.deliveries import list_final_grasps
from robogate_ros.scoring.tracking.timeline import FREE_STAGE
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

GRASP_APPROACH_RADIUS, RELEASE_APPROACH_RADIUS = 0.05, 0.10  # m, after Critical Interval MSE
RELEASE_DURATION_S = 0.3


class TransferStageDetector:
    """Detects the stages grasp, lift, carry and release, for any number of objects.

    An approach is recognized only once the gripper acts, so an interval starts earlier than the
    stage of the same name. The completion time is the release of the last lifted object.

    Args:
        item_count: The number of objects that complete the task.
    """

    def __init__(self, item_count: int = 1) -> None:
        self._item_count = item_count
        self._last_end_time = -math.inf  # when the end of a real grasp was last detected

    def update_stages(self, state: ToolState, tracker: ManipulationTracker) -> None:
        """Report the stage at `state`, and the intervals that ended, to `tracker.timeline`."""
        grasps, timeline = tracker.grasps, tracker.timeline
        if grasps.transitions:
            self.apply_transitions(state, tracker)
        if grasp := grasps.held:
            stage = "carry" if grasp.carry_state else "lift" if grasp.lift_state else "grasp"
        elif grasps.actuation == "engaging" and timeline.stage in (FREE_STAGE, "grasp"):
            stage = "grasp"
        elif (
            grasps.actuation == "disengaging" and state.t < self._last_end_time + RELEASE_DURATION_S
        ):
            stage = "release"
        else:
            stage = FREE_STAGE
        if stage != timeline.stage:
            timeline.set_stage(stage)

    def apply_transitions(self, state: ToolState, tracker: ManipulationTracker) -> None:
        """Add the intervals that the grasp transitions of `tracker` end at `state`."""
        timeline = tracker.timeline
        for kind, grasp in tracker.grasps.transitions:
            if kind == "lifted" and grasp.lift_state:
                self._add_grasp_interval(grasp, grasp.lift_state.t, tracker)
            elif kind == "carried" and grasp.lift_state:
                timeline.add_interval("lift", grasp.lift_state.t, state.t, grasp.lift_state.t)
            elif grasp.ending == "retracted":
                timeline.retract_intervals(("grasp", "lift"), grasp.start_state.t, state.t)
            elif kind == "ended":
                self._add_final_intervals(grasp, state, tracker)
                self._last_end_time = state.t
        grasps = list_final_grasps(tracker.grasps.attempts, tracker.goal)
        release_count = sum(grasp.ending == "released" for grasp in grasps)
        is_complete = release_count >= self._item_count and grasps[-1].ending == "released"
        release_state = grasps[-1].end_state if is_complete else None
        timeline.completion_time = release_state.t if release_state else None

    def _add_final_intervals(
        self, grasp: Grasp, state: ToolState, tracker: ManipulationTracker
    ) -> None:
        timeline, end_state = tracker.timeline, grasp.end_state or state
        if not grasp.lift_state:
            self._add_grasp_interval(grasp, end_state.t, tracker)
            return
        lift_time = grasp.lift_state.t
        carry_start = grasp.carry_state.t if grasp.carry_state else max(end_state.t, lift_time)
        if not grasp.carry_state:
            timeline.add_interval("lift", lift_time, carry_start, lift_time)
        carry_end, is_released = end_state.t, grasp.ending == "released"
        if is_released:
            carry_end = tracker.history.find_approach_time(
                end_state, RELEASE_APPROACH_RADIUS, carry_start
            )
        if carry_end > carry_start:
            timeline.add_interval("carry", carry_start, carry_end, carry_start)
        if is_released:
            timeline.add_interval("release", carry_end, state.t, end_state.t)

    def _add_grasp_interval(self, grasp: Grasp, end: float, tracker: ManipulationTracker) -> None:
        start = tracker.history.find_approach_time(
            grasp.start_state, GRASP_APPROACH_RADIUS, self._last_end_time
        )
        tracker.timeline.add_interval("grasp", start, end, grasp.start_state.t)
