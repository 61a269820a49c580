"""The interface between the scorer and a task."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.domain.trial import FailureMode
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.tracker import ManipulationTracker


@dataclass(frozen=True)
class OutcomePrediction:
    """The outcome that the signals suggest."""

    failure_mode: FailureMode | None  # None is a success
    cause: str  # what decided it, for display
    review_reason: str = ""  # why a person must label the trial; "" if the prediction is confident


class Task(Protocol):
    """Segments a trial into stages, and classifies its outcome.

    Subclass it, set `definition`, and implement the three abstract methods. Signal faults, limits,
    collisions, stops and the timeout are handled for every task. An instance may keep state, so
    it serves one trial.

    Attributes:
        definition: The task's name, stages and failure modes.
    """

    definition: TaskDefinition

    @abstractmethod
    def update_stages(self, state: ToolState, tracker: ManipulationTracker) -> None:
        """Report the stage, and the completion time, to `tracker.timeline`. Called for each step.

        Args:
            state: The step, in the base frame.
            tracker: The grasps, contacts and history, up to and including `state`.
        """

    @abstractmethod
    def classify_outcome(self, features: TrialFeatures) -> OutcomePrediction:
        """Return the outcome that `features` suggest. Not called for a void trial."""

    @abstractmethod
    def compute_margins(self, features: TrialFeatures) -> Mapping[str, float]:
        """Return, by name, how close to failure `features` show the trial to be, in any unit.

        The finite values become measures of the assessment, of a void trial too.
        """

    def finish_stages(self, final_state: ToolState, tracker: ManipulationTracker) -> None:
        """Add to `tracker.timeline` the intervals that are in progress at `final_state`.

        An interval that `enter_stage` opened needs no such step.
        """
        return
