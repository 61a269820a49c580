"""Accounts for the time of a bag that lies in no trial."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.segmenters.motion import HOME_TOLERANCE_RAD
from robogate_ros.monitoring.segmenters.rest import PositionReader

MIN_GAP_S = 1.0  # between joint states. A shorter gap is part of the interval around it.
MAX_REST_RANGE_RAD = 3 * HOME_TOLERANCE_RAD  # sway on both sides of home, and a cycle's first step

UnscoredReason = Literal["gap", "motion", "rest"]


@dataclass(frozen=True)
class UnscoredInterval:
    """Time in no trial, in seconds from the bag's first joint state.

    Attributes:
        start: Its start. Negative if other topics begin before the joint states.
        end: Its end.
        reason: "gap" has no joint states. In "motion" the arm moved outside a cycle, and in "rest"
            it did not.
    """

    start: float
    end: float
    reason: UnscoredReason


@dataclass
class _IdleRun:
    """Consecutive joint samples outside a trial, with their range on each joint."""

    start: float
    end: float
    low: np.ndarray
    high: np.ndarray

    @property
    def reason(self) -> UnscoredReason:
        return "motion" if (self.high - self.low).max() > MAX_REST_RANGE_RAD else "rest"


class UnscoredTimeTracker:
    """Collects the joint samples between trials, in memory that does not grow with their number."""

    def __init__(self) -> None:
        self._position_reader = PositionReader()
        self._runs: list[_IdleRun] = []
        self._is_run_open = False

    def add_idle_signals(self, signals: Signals) -> None:
        """Add the next `signals` that belong to no trial."""
        joints = self._position_reader.read_positions(signals)
        if not len(joints):
            return
        boundaries = np.flatnonzero(np.diff(joints.t) > MIN_GAP_S) + 1
        for t, positions in zip(
            np.split(joints.t, boundaries), np.split(joints.values, boundaries), strict=True
        ):
            low, high = positions.min(axis=0), positions.max(axis=0)
            if self._is_run_open and t[0] - (run := self._runs[-1]).end <= MIN_GAP_S:
                run.end = float(t[-1])
                run.low, run.high = np.minimum(run.low, low), np.maximum(run.high, high)
            else:
                self._runs.append(_IdleRun(float(t[0]), float(t[-1]), low, high))
                self._is_run_open = True

    def start_trial(self) -> None:
        """End the current run of idle samples."""
        self._is_run_open = False

    def list_intervals(
        self, trial_spans: Iterable[tuple[float, float]], start: float, end: float
    ) -> list[UnscoredInterval]:
        """Return the intervals from `start` to `end` (s) outside `trial_spans`, in order."""
        spans: list[tuple[float, float, UnscoredReason | None]] = [
            *((run.start, run.end, run.reason) for run in self._runs),
            *((*span, None) for span in trial_spans),
            (end, end, None),
        ]
        intervals: list[UnscoredInterval] = []
        time, is_after_idle_run = start, False
        for span_start, span_end, reason in sorted(spans, key=lambda span: span[:2]):
            if span_start - time > MIN_GAP_S:
                intervals.append(UnscoredInterval(time, span_start, "gap"))
                time = span_start
            elif is_after_idle_run:  # It lasts until the next sample.
                time = max(time, span_start)
                intervals[-1] = UnscoredInterval(intervals[-1].start, time, intervals[-1].reason)
            is_after_idle_run = reason is not None
            if reason:
                intervals.append(UnscoredInterval(time, span_end, reason))
            time = max(time, span_end)
        return [interval for interval in intervals if interval.end > interval.start]
