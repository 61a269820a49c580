"""Keeps an error in the Python task that a spec names from stopping the checks of the limits."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tasks.task import OutcomePrediction, Task
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

_ResultT = TypeVar("_ResultT")


class GuardedTask(Task):
    """After its first exception, `task` is called no more, and the trial needs a label.

    Args:
        task: The user's task.

    Attributes:
        error: The description of that exception, or "".
    """

    def __init__(self, task: Task) -> None:
        self._task, self.definition = task, task.definition
        self.error = ""

    def update_stages(self, state: ToolState, tracker: ManipulationTracker) -> None:
        """Let the task report the stage at `state` to `tracker`."""
        self._call_task(lambda: self._task.update_stages(state, tracker))

    def finish_stages(self, final_state: ToolState, tracker: ManipulationTracker) -> None:
        """Let the task end its intervals in `tracker` at `final_state`, if it has that method."""
        if hasattr(self._task, "finish_stages"):
            self._call_task(lambda: self._task.finish_stages(final_state, tracker))

    def classify_outcome(self, features: TrialFeatures) -> OutcomePrediction:
        """Return the task's prediction from `features`, or a provisional failure."""

        def predict_outcome() -> OutcomePrediction:
            prediction = self._task.classify_outcome(features)
            if not isinstance(prediction, OutcomePrediction):
                raise TypeError(f"expected an OutcomePrediction, got {prediction!r:.80}")
            if prediction.failure_mode is not None:
                self.definition.validate_failure_mode(prediction.failure_mode)
            return prediction

        prediction = self._call_task(predict_outcome)
        return prediction or OutcomePrediction("other", "the outcome is unknown", self.error)

    def compute_margins(self, features: TrialFeatures) -> Mapping[str, float]:
        """Return the task's margins from `features`, or none."""

        def convert_margins() -> dict[str, float]:
            margins = self._task.compute_margins(features).items()
            return {str(name): float(value) for name, value in margins if value is not None}

        return self._call_task(convert_margins) or {}

    def _call_task(self, function: Callable[[], _ResultT]) -> _ResultT | None:
        if self.error:
            return None
        try:
            return function()
        except (Exception, SystemExit) as error:
            name = self.definition.name
            self.error = f"the task {name!r} raised {type(error).__name__}: {error!s:.200}"
            return None
