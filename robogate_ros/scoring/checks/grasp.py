"""Warnings about the grasp."""

from collections.abc import Sequence

from robogate_ros.domain.assessment import Alarm
from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

MIN_RESTING_LOAD_MARGIN = 1.2  # the acceleration of a lift needs about this much more grip


class GraspCheck(TrialCheck):
    """Raises the alarms weak_grasp, drop, miss and overload. The task decides the outcome.

    Args:
        reports_failures: Whether to raise drop and miss, which not every task counts as failures.
    """

    def __init__(self, reports_failures: bool = True) -> None:
        self._reports_failures = reports_failures
        self._is_resting_margin_checked = self._is_overload_reported = False

    def detect_alarms(self, state: ToolState, tracker: ManipulationTracker) -> Sequence[Alarm]:
        """Return the alarms of the grasps in `tracker` at `state`."""
        grasps, alarms = tracker.grasps, []
        if grasps.has_engaged and not self._is_resting_margin_checked:
            self._is_resting_margin_checked = True
            if (margin := tracker.resting_load_margin) < MIN_RESTING_LOAD_MARGIN:
                text = f"the grasp is unlikely to hold: its load margin at rest is {margin:.2f}"
                alarms.append(Alarm(state.t, "weak_grasp", text))
        for kind, grasp in grasps.transitions if self._reports_failures else ():
            if kind == "ended" and grasp.ending == "lost":
                alarms.append(Alarm(state.t, "drop", tracker.gripper.messages.drop_alarm))
            elif kind == "ended" and grasp.ending == "missed":
                alarms.append(Alarm(state.t, "miss", tracker.gripper.messages.miss))
        if grasps.held and grasps.held.min_load_margin < 1 and not self._is_overload_reported:
            self._is_overload_reported = True
            text = f"the load margin is {grasps.held.min_load_margin:.2f}"
            alarms.append(Alarm(state.t, "overload", text))
        return alarms
