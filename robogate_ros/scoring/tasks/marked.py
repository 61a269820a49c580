"""The user's own task, which the spec declares by its stages and failure modes."""

from collections.abc import Mapping

from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tasks.release import ObjectRelease
from robogate_ros.scoring.tasks.task import OutcomePrediction, Task
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.timeline import FREE_STAGE
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

MIN_REST_DURATION_S = 0.5


class MarkedTask(Task):
    """Takes its stages from the `mark` topic, and leaves its outcome to a detector or a person.

    It is complete when its last stage ends. Without such a mark, it is complete when the arm last
    moved, so that the wait for a person is not counted. The policy's "done" ends it in any case.

    Args:
        definition: The stages and failure modes that the spec declares.
    """

    def __init__(self, definition: TaskDefinition) -> None:
        self.definition = definition
        self._entered_stages: set[str] = set()
        self._last_stage_end_time: float | None = None
        self._is_done = False

    def update_stages(self, state: ToolState, tracker: ManipulationTracker) -> None:
        """Report the marked stage at `state`, and the completion, to `tracker.timeline`."""
        timeline, stages = tracker.timeline, self.definition.stages
        stage = timeline.marks.name if timeline.marks.name in stages else FREE_STAGE
        if stage != timeline.stage:
            has_ended = (timeline.stage, stage) == (stages[-1], FREE_STAGE)
            self._last_stage_end_time = state.t if has_ended else None
            self._entered_stages.add(stage)
            timeline.set_stage(stage)  # The mark itself becomes the interval.
        if not stages:
            timeline.is_contact_expected = True  # Nothing says where the task touches.
        self._update_completion(tracker, max_motion_time=state.t - MIN_REST_DURATION_S)

    def finish_stages(self, final_state: ToolState, tracker: ManipulationTracker) -> None:
        """Complete the task in `tracker` even if the arm still moves at `final_state`."""
        self._update_completion(tracker, max_motion_time=final_state.t)

    def classify_outcome(self, features: TrialFeatures) -> OutcomePrediction:
        """Return a provisional outcome from `features`. It always needs a label."""
        reason = f"the scorer cannot tell whether the task {self.definition.name!r} succeeded"
        grasp = features.last_lifted_grasp
        if grasp and grasp.end_state and features.goal and features.goal.is_declared:
            release = ObjectRelease(features, grasp, grasp.end_state)
            if failure := release.detect_misalignment():
                return OutcomePrediction(failure.failure_mode, failure.cause, reason)
        cause = "the signals showed no failure"
        if missing_stages := [s for s in self.definition.stages if s not in self._entered_stages]:
            cause += f"; stages that were never marked: {', '.join(missing_stages)}"
        return OutcomePrediction(None, cause, reason)

    def compute_margins(self, features: TrialFeatures) -> Mapping[str, float]:
        """Return the smallest load margin in `features`."""
        return {"load_margin": features.min_load_margin}

    def _update_completion(self, tracker: ManipulationTracker, max_motion_time: float) -> None:
        if self._is_done:
            return
        timeline, motion_time = tracker.timeline, tracker.timer.last_motion_time
        self._is_done = timeline.marks.done_time is not None
        completion_time = self._last_stage_end_time
        if completion_time is None and motion_time is not None:
            completion_time = (
                motion_time if motion_time <= max_motion_time or self._is_done else None
            )
        if completion_time is not None and timeline.marks.done_time is not None:
            completion_time = min(completion_time, timeline.marks.done_time)
        timeline.completion_time = completion_time
