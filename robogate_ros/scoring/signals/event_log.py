"""The discrete events of one trial."""

import math
from collections import deque

from robogate_ros.domain.assessment import Interval
from robogate_ros.domain.signals import Event

MAX_PENDING_EVENTS = 200
DEFAULT_MARK_NAME = "mark"


class EventLog:
    """Stores events with their stamps, since the trial's origin may not be known yet."""

    def __init__(self) -> None:
        self.first_by_kind: dict[str, Event] = {}
        self._open_mark: Event | None = None
        self._closed_marks: deque[tuple[Event, float]] = deque(maxlen=MAX_PENDING_EVENTS)
        self._payload_stamps: deque[float] = deque(maxlen=MAX_PENDING_EVENTS)

    @property
    def open_mark_name(self) -> str:
        """The name of the user's interval that is open, or ""."""
        return "" if self._open_mark is None else self._open_mark.text or DEFAULT_MARK_NAME

    def add_event(self, event: Event) -> None:
        """Store `event`. A mark that begins also ends the open one."""
        if event.t < self.first_by_kind.setdefault(event.kind, event).t:
            self.first_by_kind[event.kind] = event
        if event.kind == "payload":
            self._payload_stamps.append(event.t)
        elif event.kind in ("mark_begin", "mark_end"):
            if self._open_mark:
                self._closed_marks.append((self._open_mark, event.t))
            self._open_mark = event if event.kind == "mark_begin" else None

    def pop_payload_times(self, origin: float) -> list[float]:
        """Remove the announced payload changes, and return their times in s since `origin`."""
        stamps = self._payload_stamps
        return [stamps.popleft() - origin for _ in range(len(stamps))]

    def pop_marks(self, origin: float, max_end_time: float, current_time: float) -> list[Interval]:
        """Remove and return the user's intervals that have ended.

        Args:
            origin: The stamp from which the other times, and the intervals', are measured, s.
            max_end_time: The latest end to include. Infinity also ends the open interval.
            current_time: The time at which the open interval then ends.
        """
        if max_end_time == math.inf:
            self.add_event(Event(origin + current_time, "mark_end"))
        intervals = []
        while self._closed_marks and self._closed_marks[0][1] - origin <= max_end_time:
            mark, end_stamp = self._closed_marks.popleft()
            name = mark.text or DEFAULT_MARK_NAME
            intervals.append(Interval(name, mark.t - origin, max(mark.t, end_stamp) - origin))
        return intervals
