"""The time limit."""

from collections.abc import Sequence
from dataclasses import replace

from robogate_ros.domain.assessment import Alarm
from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tasks.task import OutcomePrediction
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.tracker import ManipulationTracker


class TimeoutCheck(TrialCheck):
    """Enforces `monitor.timeout`. Any other `timeout` is inferred, and needs a label.

    Args:
        has_detector: Whether a success detector may know of a completion that the task missed.
    """

    def __init__(self, has_detector: bool = False) -> None:
        self._has_detector = has_detector

    def detect_alarms(self, state: ToolState, tracker: ManipulationTracker) -> Sequence[Alarm]:
        """Warn if the timer of `tracker` has expired at `state`, and the policy is still active."""
        timer, timeline = tracker.timer, tracker.timeline
        if timer.expiry_time is None or timeline.completion_time is not None:
            return ()
        if timeline.marks.done_time is not None:
            return ()
        return [Alarm(state.t, "timeout", f"not finished after {timer.timeout_s:g} s")]

    def revise_prediction(
        self, prediction: OutcomePrediction, features: TrialFeatures
    ) -> OutcomePrediction:
        """Make a late success a timeout, and flag a timeout that `features` do not prove."""
        expiry_time, finish_time = features.expiry_time, features.finish_time
        is_late = expiry_time is not None and finish_time > expiry_time
        if is_late and not prediction.failure_mode:
            cause = f"the task was not completed when the time limit expired at {expiry_time:.2f} s"
            return OutcomePrediction("timeout", cause)
        if prediction.failure_mode != "timeout" or prediction.review_reason or is_late:
            return prediction
        if expiry_time is None:
            reason = "no declared time limit had expired, so the policy may have been cut short"
            return replace(prediction, review_reason=reason)
        if self._has_detector:
            return replace(prediction, review_reason="the arm had stopped before the time limit")
        return prediction
