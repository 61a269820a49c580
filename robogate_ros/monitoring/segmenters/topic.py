"""Takes cycle boundaries from the cell's own busy signal."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from robogate_ros.domain.signals import Event, Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.segmenters.protocol import Segment

DEFAULT_STUCK_TIMEOUT_S = 300.0
# With `monitor.timeout`, a cycle may last this many times as long: it includes waits and returns.
STUCK_TIMEOUT_FACTOR = 3.0
STUCK_TIMEOUT_MARGIN_S = 5.0
# A signal that is sent on change may begin with "true". That is a rising edge if the arm has been
# at rest, since the stream began or for MIN_REST_S, and if the message is not repeated.
MIN_STREAM_AGE_S = 0.2
MIN_REST_S = 2.5
REPEAT_TIMEOUT_S = 0.25
REST_TOLERANCE_RAD = 0.003

# "unknown": no level yet, or none since a silence. "missed": true, but its start was not seen.
_State = Literal["unknown", "idle", "starting", "running", "missed", "stuck"]
_Boundary = tuple[float, bool, str]  # its time, whether a cycle starts, and why that cycle is void


class TopicSegmenter:
    """Starts a cycle at each rising edge of `Signals.busy`, and ends it at the falling edge.

    A cycle whose start was not seen is omitted. One in which the signal falls silent, becomes
    unreadable or sticks is ended with a fault event, which makes it void.

    Args:
        spec: Its `cycle` must be set. `cycle.timeout`, or else `monitor.timeout`, bounds a cycle.

    Attributes:
        fault: Why the signal currently gives no cycles, or "".
    """

    def __init__(self, spec: Spec) -> None:
        assert spec.cycle is not None
        self._topic = spec.cycle.topic
        self._timeout_s = spec.cycle.timeout or (
            STUCK_TIMEOUT_FACTOR * spec.monitor.timeout + STUCK_TIMEOUT_MARGIN_S
            if spec.monitor.timeout
            else DEFAULT_STUCK_TIMEOUT_S
        )
        self.fault = ""
        self._state: _State = "unknown"
        self._rise_time = 0.0
        self._is_start_assumed = False
        self._first_time: float | None = None
        self._rest_position: np.ndarray | None = None
        self._last_motion_time = -math.inf

    @property
    def is_busy(self) -> bool:
        """Whether the signal is true."""
        return self._state not in ("unknown", "idle")

    @property
    def is_in_cycle(self) -> bool:
        """Whether a cycle has started and not ended."""
        return self._state == "running"

    @property
    def is_cycle_missed(self) -> bool:
        """Whether a cycle is under way whose start was not seen."""
        return self._state == "missed"

    def split_signals(self, signals: Signals) -> list[Segment]:
        """Split `signals`, the next chunk of the stream, at the edges of its `busy` stream."""
        boundaries: list[_Boundary] = []
        joints, busy, joint_index = signals.joints, signals.busy, 0
        for t, level in zip(busy.t.tolist(), busy.values.ravel().tolist(), strict=True):
            if (self._state, level) == ("idle", 0):
                continue
            if self._state in ("unknown", "starting"):
                next_index = int(joints.t.searchsorted(t, side="right"))
                rows = slice(joint_index, next_index)
                boundaries += self._track_motion(Stream(joints.t[rows], joints.values[rows]))
                joint_index = next_index
            boundaries += self._advance_time(t) + self._apply_level(t, level)
        if len(joints):
            rows = slice(joint_index, None)
            boundaries += self._track_motion(Stream(joints.t[rows], joints.values[rows]))
            boundaries += self._advance_time(float(joints.t[-1]))
        return _build_segments(signals, boundaries)

    def _track_motion(self, joints: Stream) -> list[_Boundary]:
        """Follow the arm while the level is unknown, and start an assumed cycle when it moves."""
        if self._state not in ("unknown", "starting") or not len(joints):
            return []
        if self._rest_position is None:
            self._first_time, self._rest_position = float(joints.t[0]), joints.values[0]
        if np.abs(joints.values - self._rest_position).max() <= REST_TOLERANCE_RAD:
            return []
        for t, position in zip(joints.t.tolist(), joints.values, strict=True):
            if np.abs(position - self._rest_position).max() > REST_TOLERANCE_RAD:
                if self._state == "starting":
                    return self._start_cycle(min(t, self._rise_time + REPEAT_TIMEOUT_S), True)
                self._rest_position, self._last_motion_time = position, t
        return []

    def _advance_time(self, t: float) -> list[_Boundary]:
        boundaries = []
        if self._state == "starting" and t > self._rise_time + REPEAT_TIMEOUT_S:
            boundaries += self._start_cycle(self._rise_time + REPEAT_TIMEOUT_S, True)
        if self._state in ("running", "missed") and t > self._rise_time + self._timeout_s:
            self.fault = (
                f"cycle: {self._topic} has been true for over {self._timeout_s:g} s; "
                "reset it, or raise `cycle.timeout`"
            )
            boundaries += self._leave_state("stuck", self._rise_time + self._timeout_s, self.fault)
        return boundaries

    def _apply_level(self, t: float, level: float) -> list[_Boundary]:
        if math.isnan(level):
            self.fault = f"cycle: {self._topic} is silent or unreadable, or changed in a signal gap"
            return self._leave_state("unknown", t, self.fault)
        if not level:
            self.fault = ""
            return self._leave_state("idle", t, "")
        if self._state == "idle":
            self._rise_time = t
            return self._start_cycle(t, False)
        if self._state == "unknown":
            is_edge = (
                not self.fault
                and self._first_time is not None
                and t - self._first_time >= MIN_STREAM_AGE_S
                and t - self._last_motion_time >= MIN_REST_S
            )
            self._state, self._rise_time, self.fault = "starting" if is_edge else "missed", t, ""
        elif self._state == "starting" or (self._state == "running" and self._is_start_assumed):
            reason = f"cycle: {self._topic} was already true when it was first received"
            return self._leave_state("missed", t, reason)
        return []

    def _start_cycle(self, t: float, is_assumed: bool) -> list[_Boundary]:
        self._state, self._is_start_assumed = "running", is_assumed
        return [(t, True, "")]

    def _leave_state(self, state: _State, t: float, void_reason: str) -> list[_Boundary]:
        was_running, self._state = self._state == "running", state
        return [(t, False, void_reason)] if was_running else []


def _build_segments(signals: Signals, boundaries: list[_Boundary]) -> list[Segment]:
    segments, start_time, starts_cycle = [], -math.inf, False
    for t, is_start, void_reason in boundaries:
        t = max(t, start_time)
        segment_signals = signals.between(start_time, t)
        if void_reason:
            events = (*segment_signals.events, Event(t, "fault", void_reason))
            segment_signals = replace(segment_signals, events=events)
        segments.append(Segment(segment_signals, starts_cycle, ends_cycle=not is_start))
        start_time, starts_cycle = t, is_start
    remainder = signals.between(start_time, math.inf) if segments else signals
    return [*segments, Segment(remainder, starts_cycle)]
