"""The discrete events of a cell: stops, faults, marks and the policy's `done`."""

from collections.abc import Iterable, Sequence

import numpy as np

from robogate_ros.domain.signals import Event, EventKind
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.clocks import JointClock
from robogate_ros.recordings.decoding.stops import (
    FrankaStopDecoder,
    StopChange,
    StopState,
    decode_ur_stops,
)
from robogate_ros.recordings.decoding.wire import MessageBlock

FAULT_REPEAT_PERIOD_NS = NS_PER_S


class EventQueue:
    """Collects events by receipt time, and maps them to the timeline.

    Attributes:
        stop_states: The current state that each stop topic reports, by role.
    """

    def __init__(self) -> None:
        self.stop_states: dict[str, StopState] = {}
        self._franka_decoder = FrankaStopDecoder()
        self.reset_timeline()

    def reset_timeline(self) -> None:
        """Discard all but the stop states."""
        self._events: list[tuple[int, EventKind, str]] = []  # each with its receipt time in ns
        self._last_fault_ns: dict[str, int] = {}  # by text
        self._open_mark = ""
        self._last_state_receipt_ns: int | None = None  # of a Franka, at the last `pop_events`
        # The receipt and the time of its last state before a call without one. A reflex is timed
        # by that state, which may be minutes older than the joint states that the clock retains.
        self._silence_start_ns: tuple[int | None, int] = (None, 0)

    def add_stop_messages(
        self, role: str, blocks: Sequence[MessageBlock], received_ns: np.ndarray
    ) -> None:
        """Add a batch of a stop topic.

        Args:
            role: "safety_mode", "program_running" or "robot_state".
            blocks: The blocks of the batch.
            received_ns: The receipt time of each message in the batch.
        """
        changes: Iterable[StopChange] = (
            self._franka_decoder.decode_stops(blocks, received_ns)
            if role == "robot_state"
            else decode_ur_stops(role, blocks, received_ns)
        )
        for change in changes:
            if change.state and change.state != self.stop_states.get(role):
                self._events.append((change.receipt_ns, *change.state))
            self.stop_states[role] = None if change.has_ended else change.state

    def add_done(self, receipt_ns: int) -> None:
        """Add the policy's `done`, received at `receipt_ns`."""
        self._events.append((receipt_ns, "done", ""))

    def add_mark(self, text: str, receipt_ns: int) -> None:
        """Add the mark `text`, received at `receipt_ns`. It ends the mark that is open."""
        if (mark := text.strip()) == "payload":
            self._events.append((receipt_ns, "payload", ""))
            return
        if self._open_mark:
            self._events.append((receipt_ns, "mark_end", self._open_mark))
        if mark:
            self._events.append((receipt_ns, "mark_begin", mark))
        self._open_mark = mark

    def report_fault(self, text: str, received_ns: np.ndarray) -> None:
        """Add the fault `text` at `received_ns`, at most once in `FAULT_REPEAT_PERIOD_NS`."""
        for receipt_ns in received_ns.tolist():
            last_ns = self._last_fault_ns.get(text)
            if last_ns is None or abs(receipt_ns - last_ns) >= FAULT_REPEAT_PERIOD_NS:
                self._last_fault_ns[text] = receipt_ns
                self._events.append((receipt_ns, "fault", text))

    def pop_events(self, clock: JointClock, origin_ns: int | None) -> tuple[Event, ...]:
        """Remove and return the events, each at the time of the joint state before it.

        Args:
            clock: The timeline. Before it has started, every event is at t = 0.
            origin_ns: The time at which t = 0.
        """
        events, self._events = sorted(self._events, key=lambda event: event[0]), []
        if clock.latest_stamp_ns is None or origin_ns is None:
            return tuple(Event(0.0, kind, text) for _, kind, text in events)
        previous_receipt_ns, previous_time_ns = self._silence_start_ns
        receipt_ns = self._franka_decoder.last_receipt_ns
        if receipt_ns == self._last_state_receipt_ns != previous_receipt_ns:
            time_ns = clock.find_preceding_times(np.array([receipt_ns]))[0]
            self._silence_start_ns = receipt_ns, time_ns
        self._last_state_receipt_ns = receipt_ns
        if not events:
            return ()
        received_ns = np.array([event[0] for event in events])
        times_ns = clock.find_preceding_times(received_ns)
        times_ns[received_ns == previous_receipt_ns] = previous_time_ns
        times = ((times_ns - origin_ns) / NS_PER_S).tolist()
        return tuple(Event(t, kind, text) for t, (_, kind, text) in zip(times, events, strict=True))
