"""The base of the tasks that grasp objects, carry them and release them at a goal."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from robogate_ros.domain.units import CM_PER_M
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tasks.deliveries import list_final_grasps
from robogate_ros.scoring.tasks.release import MAX_RELEASE_HEIGHT, UNCERTAIN_LANDING, ObjectRelease
from robogate_ros.scoring.tasks.task import OutcomePrediction, Task
from robogate_ros.scoring.tasks.transfer_stages import TransferStageDetector
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

RECOVERY_REASON = "it was grasped again"


class TransferTask(Task):
    """Classifies failures of the grasp and the carry. A subclass classifies the placement.

    A miss, or an object that is set down and grasped again, is no failure if the policy recovers.

    Args:
        item_count: The number of objects to move in the trial.
    """

    def __init__(self, item_count: int = 1) -> None:
        self._item_count = item_count
        self._stage_detector = TransferStageDetector(item_count)

    def update_stages(self, state: ToolState, tracker: ManipulationTracker) -> None:
        """Report the stage at `state` to `tracker.timeline`."""
        self._stage_detector.update_stages(state, tracker)

    def finish_stages(self, final_state: ToolState, tracker: ManipulationTracker) -> None:
        """End at `final_state` the intervals of a grasp that `tracker` still holds."""
        self._stage_detector.apply_transitions(final_state, tracker)

    def classify_outcome(self, features: TrialFeatures) -> OutcomePrediction:
        """Return the first certain failure in `features`, or else any failure, or success."""
        if not features.senses_grasps or (features.gripper_fault and not features.grasps):
            reason = features.gripper_fault or "no gripper signal shows whether an object was held"
            return OutcomePrediction(None, "the signals showed no failure", reason)
        grasps = list_final_grasps(features.grasps, features.goal)
        predictions = [self._classify_item(features, grasp) for grasp in grasps]
        if self._item_count > 1:
            predictions = [
                replace(prediction, cause=f"item {number}: {prediction.cause}")
                for number, prediction in enumerate(predictions, 1)
            ]
        failures = [prediction for prediction in predictions if prediction.failure_mode]
        if len(predictions) - len(failures) >= self._item_count and failures:
            return replace(failures[0], review_reason=RECOVERY_REASON)
        if failures:
            return min(failures, key=lambda failure: bool(failure.review_reason))
        if len(grasps) < self._item_count:
            return self._classify_shortfall(features, grasps)
        if fall := _detect_recovered_fall(features, grasps):
            return fall
        review_reasons = [prediction.review_reason for prediction in predictions]
        if len(grasps) > self._item_count:
            review_reasons.append(f"{len(grasps)} objects were moved, not {self._item_count}")
        subject = "the object was" if len(grasps) == 1 else f"{len(grasps)} objects were"
        return OutcomePrediction(
            None, f"{subject} set down", next(filter(None, review_reasons), "")
        )

    def compute_margins(self, features: TrialFeatures) -> Mapping[str, float]:
        """Return the smallest load margin in `features`."""
        return {"load_margin": features.min_load_margin}

    def detect_holding_failure(
        self, features: TrialFeatures, grasp: Grasp
    ) -> OutcomePrediction | None:
        """Return the failure in `features` that kept `grasp` from releasing its object, if any."""
        return None

    @abstractmethod
    def detect_placement_failure(self, release: ObjectRelease) -> OutcomePrediction | None:
        """Return the failure that `release` shows, if any."""

    @abstractmethod
    def find_review_reason(self, release: ObjectRelease) -> str:
        """Return the task's own reason why a successful `release` needs a label, or ""."""

    def _classify_item(self, features: TrialFeatures, grasp: Grasp) -> OutcomePrediction:
        """Return the outcome for the object whose last grasp was `grasp`."""
        if grasp.end_state is None:
            failure = self.detect_holding_failure(features, grasp)
            return failure or _classify_incomplete(features, "let go of the object")
        if grasp.ending == "lost":
            return _classify_drop(features, grasp.end_state)
        if features.expiry_time is not None and features.expiry_time < grasp.end_state.t:
            return OutcomePrediction("timeout", "the object was let go after the time limit")
        release = ObjectRelease(features, grasp, grasp.end_state)
        if failure := release.detect_early_release() or self.detect_placement_failure(release):
            return failure
        review_reason = (
            release.find_placement_uncertainty()
            or self.find_review_reason(release)
            or release.find_handling_anomaly()
        )
        return OutcomePrediction(None, "the object was set down", review_reason)

    def _classify_shortfall(
        self, features: TrialFeatures, grasps: Sequence[Grasp]
    ) -> OutcomePrediction:
        """Return why no further object was lifted after those of `grasps`, which succeeded."""
        start_time = grasps[-1].start_state.t if grasps else -math.inf
        attempts = [grasp for grasp in features.grasps if grasp.start_state.t > start_time]
        prefix = f"item {len(grasps) + 1} of {self._item_count}: " if self._item_count > 1 else ""
        loss_states = [g.end_state for g in attempts if g.ending == "lost" and g.end_state]
        if loss_states:
            failure = _classify_drop(features, loss_states[0])
        elif any(grasp.ending == "missed" for grasp in attempts):
            failure = OutcomePrediction("miss", features.messages.miss)
        else:
            failure = _classify_incomplete(features, "lifted the object")
        return replace(failure, cause=prefix + failure.cause)


def _classify_drop(features: TrialFeatures, loss_state: ToolState) -> OutcomePrediction:
    is_at_goal = features.goal is not None and features.goal.is_near(loss_state.position)
    cause = features.messages.drop.format(t=loss_state.t)
    return OutcomePrediction("drop", cause, UNCERTAIN_LANDING if is_at_goal else "")


def _detect_recovered_fall(
    features: TrialFeatures, final_grasps: Sequence[Grasp]
) -> OutcomePrediction | None:
    """Return a failure if an object fell before its last grasp, which is one of `final_grasps`."""
    for grasp in features.grasps:
        end_state = grasp.end_state
        if not end_state or not grasp.lift_state or any(grasp is g for g in final_grasps):
            continue
        heights = (g.start_state.z for g in features.grasps if g.start_state.t > end_state.t)
        if (height := end_state.z - next(heights, end_state.z)) <= MAX_RELEASE_HEIGHT:
            continue
        if grasp.ending == "lost":
            cause = features.messages.drop.format(t=end_state.t)
            return OutcomePrediction("drop", cause, RECOVERY_REASON)
        cause = features.messages.early_release.format(height=f"{CM_PER_M * height:.0f} cm")
        return OutcomePrediction("early_release", cause, RECOVERY_REASON)
    return None


def _classify_incomplete(features: TrialFeatures, missing_action: str) -> OutcomePrediction:
    if features.done_time is not None:
        cause = f"the policy said it was done before it {missing_action}"
        return OutcomePrediction("false_done", cause)
    return OutcomePrediction("timeout", f"the trial ended before the arm {missing_action}")
