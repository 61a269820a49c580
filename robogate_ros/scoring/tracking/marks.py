"""What the cell announced about a trial, replayed at each of its time steps."""

import math
from collections import deque
from collections.abc import Iterable

from robogate_ros.domain.signals import Event

MAX_PENDING_MARKS = 10_000


class MarkTracker:
    """The open mark and the policy's "done", as of the latest step.

    Events arrive ahead of the steps that they apply to, so they are queued by their stamps.

    Attributes:
        name: The name of the open mark, or "".
        done_time: When the policy first declared that it was done, s since the trial started.
    """

    def __init__(self) -> None:
        self.name = ""
        self.done_time: float | None = None
        self._pending_marks: deque[Event] = deque(maxlen=MAX_PENDING_MARKS)
        self._done_stamp = math.inf

    def add_events(self, events: Iterable[Event]) -> None:
        """Queue the marks and the "done" among `events`."""
        for event in events:
            if event.kind in ("mark_begin", "mark_end"):
                self._pending_marks.append(event)
            elif event.kind == "done":
                self._done_stamp = min(self._done_stamp, event.t)

    def apply_events(self, t: float, origin: float) -> None:
        """Advance to the step at `t` seconds after the stamp `origin`."""
        while self._pending_marks and self._pending_marks[0].t - origin <= t:
            event = self._pending_marks.popleft()
            self.name = event.text if event.kind == "mark_begin" else ""
        if self._done_stamp - origin <= t:
            self.done_time = self._done_stamp - origin
