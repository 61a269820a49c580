"""The interface of a rule that applies to every task."""

from collections.abc import Sequence
from typing import Protocol

from robogate_ros.domain.assessment import Alarm
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tasks.task import OutcomePrediction
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.tracker import ManipulationTracker


class TrialCheck(Protocol):
    """Raises alarms during a trial, revises its prediction afterwards, or both.

    Subclass it and override either method. An instance may keep state, so it serves one trial.
    """

    def detect_alarms(self, state: ToolState, tracker: ManipulationTracker) -> Sequence[Alarm]:
        """Return the alarms of one step. The scorer keeps the first alarm of each name.

        Args:
            state: The step.
            tracker: The trial up to and including `state`, with the task's stage.
        """
        return ()

    def revise_prediction(
        self, prediction: OutcomePrediction, features: TrialFeatures
    ) -> OutcomePrediction:
        """Return the prediction for the next check. Not called for a void trial.

        Args:
            prediction: That of the task, as the earlier checks have revised it.
            features: Those of the finished trial.
        """
        return prediction
