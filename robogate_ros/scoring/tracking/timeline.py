"""The stages of a trial, as its task reports them."""

from collections import deque
from collections.abc import Collection, Iterable

from robogate_ros.domain.assessment import Interval
from robogate_ros.domain.errors import build_unknown_name_error
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.scoring.tracking.marks import MarkTracker

FREE_STAGE = "free"
CONTACT_INTERVAL = "contact"
MAX_INTERVALS = 200


class StageTimeline:
    """The current stage, and the intervals that have ended. Times are s since the trial started.

    Most tasks need only `enter_stage`. A task that recognizes an interval after it has begun
    uses `set_stage` and `add_interval` instead.

    Args:
        definition: The task's stages.
        capacity: The maximum length of `ended_intervals`, or None for no limit.

    Attributes:
        stage: The current stage.
        is_contact_expected: Whether it is one of the task's `contact_stages`.
        completion_time: When the task was completed, or None. The task sets it. It determines
            `cycle_time`, the termination and whether the timeout was met.
        marks: What the cell has announced on the `mark` and `done` topics.
        ended_intervals: The intervals that have ended and are not scored yet.
    """

    def __init__(self, definition: TaskDefinition, capacity: int | None = MAX_INTERVALS) -> None:
        self._definition = definition
        self.stage = FREE_STAGE
        self.is_contact_expected = False
        self.completion_time: float | None = None
        self.marks = MarkTracker()
        self.ended_intervals: deque[Interval] = deque(maxlen=capacity)
        self._open_interval: tuple[str, float] | None = None  # its kind and its start
        self._retractions: deque[tuple[Collection[str], float, float]] = deque(maxlen=MAX_INTERVALS)

    def enter_stage(self, stage: str, t: float) -> None:
        """Change to `stage` at `t`, unless it is current. Each stage but "free" is an interval."""
        if stage != self.stage:
            self.set_stage(stage)
            self.close_interval(t)
            self._open_interval = None if stage == FREE_STAGE else (stage, t)

    def set_stage(self, stage: str) -> None:
        """Change to `stage` without creating an interval.

        Raises:
            BadInput: The task's definition does not declare `stage`.
        """
        if stage != self.stage:
            if stage not in (valid_stages := (FREE_STAGE, *self._definition.stages)):
                raise build_unknown_name_error("stage", stage, valid_stages)
            self.stage = stage
            self.is_contact_expected = stage in self._definition.contact_stages

    def add_interval(self, kind: str, start: float, end: float, event_time: float) -> None:
        """Add an interval of `kind` from `start` to `end`, whose key event is at `event_time`."""
        self.ended_intervals.append(Interval(kind, start, end, event=event_time))

    def close_interval(self, t: float) -> None:
        """End at `t` the interval that `enter_stage` opened, if there is one."""
        if self._open_interval:
            (kind, start), self._open_interval = self._open_interval, None
            self.add_interval(kind, start, t, start)

    def retract_intervals(self, kinds: Collection[str], start: float, end: float) -> None:
        """Mark as false detections the intervals of `kinds` between `start` and `end`."""
        self._retractions.append((kinds, start, end))

    def select_valid(self, intervals: Iterable[Interval]) -> list[Interval]:
        """Return those of `intervals` that were not retracted, ordered by their start."""
        valid_intervals = [
            interval
            for interval in intervals
            if not any(
                interval.kind in kinds and start <= (interval.event or 0) and interval.end < end
                for kinds, start, end in self._retractions
            )
        ]
        return sorted(valid_intervals, key=lambda interval: (interval.start, interval.kind))
