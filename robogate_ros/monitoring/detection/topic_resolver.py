"""Assigns the samples of a topic detector's signal to cycles, and waits for a late result."""

import math
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.cell_sections import TopicDetectorSection
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.monitoring.events import TrialEnded
from robogate_ros.scoring.detectors.detector import DetectedOutcome, Episode
from robogate_ros.scoring.detectors.topic import TopicDetector

# A result that comes this early in the next cycle, as a fraction of the last one's duration, is
# the last one's. A later one may be the next cycle's own.
MAX_OVERLAP_FRACTION = 0.25
# The detector needs only the order of the samples, so an episode gets these times in place of the
# cell's, which restart at each `start_trial`.
_HELD, _BEFORE, _DURING, _AFTER = -math.inf, -1.0, 0.0, 1.0
_Samples = list[tuple[float, float]]  # each time with its level


@dataclass
class _EndedEpisode:
    samples: _Samples
    duration_s: float
    deadline: float  # on the cell's clock
    future: Future[DetectedOutcome]


class TopicResolver:
    """The `OutcomeResolver` of a topic detector. It keeps no state across a restart.

    Args:
        section: The spec's `success_detector`.
    """

    def __init__(self, section: TopicDetectorSection) -> None:
        self._detector = TopicDetector(section)
        self._timeout_s, self._is_event = section.timeout, section.mode == "event"
        self._samples: _Samples = []  # of the next result
        self._phase = _BEFORE
        self._ended: _EndedEpisode | None = None
        self._latest_time = 0.0

    def wait_until_ready(self) -> None:
        """Return at once: there is nothing to load."""

    def start_episode(self, conditions: Conditions | None) -> None:
        """Start a cycle, whatever its `conditions`."""
        if ended := self._ended:
            overlap_s = MAX_OVERLAP_FRACTION * ended.duration_s
            ended.deadline = min(ended.deadline, self._latest_time + overlap_s)
            if self._is_event and any(t >= _DURING for t, _ in ended.samples):
                self.flush_episodes()
        self._samples = [(min(t, _BEFORE), level) for t, level in self._samples[-1:]]
        self._phase = _DURING

    def add_signals(self, signals: Signals) -> None:
        """Take the samples in `signals.outcome`, and complete a result that they decide."""
        outcome = signals.outcome
        for t, level in zip(outcome.t.tolist(), outcome.values.ravel().tolist(), strict=True):
            self._expire_episode(t)
            if self._ended is None or not self._is_event:
                self._append_sample(self._samples, self._phase, level)
            if self._ended and self._append_sample(self._ended.samples, _AFTER, level):
                self._complete_if_decided(self._ended)
        if len(signals.joints):
            self._latest_time = float(signals.joints.t[-1])
            self._expire_episode(self._latest_time)

    def finish_episode(self, event: TrialEnded) -> Future[DetectedOutcome]:
        """End the cycle that `event` describes, and return its pending result."""
        self.flush_episodes()
        ended = self._ended = _EndedEpisode(
            self._samples,
            event.end_time - event.start_time,
            event.end_time + self._timeout_s,
            Future(),
        )
        self._samples, self._phase = self._get_held_level(), _BEFORE
        self._complete_if_decided(ended)
        return ended.future

    def flush_episodes(self) -> None:
        """Complete the pending result from the samples so far."""
        if self._ended:
            self._complete_episode(self._ended, self._detect_outcome(self._ended))

    def close(self) -> None:
        """Do nothing: there is nothing to release."""

    def _append_sample(self, samples: _Samples, t: float, level: float) -> bool:
        """Append a sample unless it adds no information, which bounds the memory."""
        if self._is_event:
            is_new = t >= _DURING and sum(time >= _DURING for time, _ in samples) < 2
        else:
            is_new = not samples or samples[-1][0] != t or str(samples[-1][1]) != str(level)
            if is_new and t < _AFTER and len(samples) > 2:
                was_false = t == _DURING and (_DURING, 0.0) in samples
                first_index = max(sum(time < _DURING for time, _ in samples) - 1, 0)
                samples[:] = [(_DURING, 0.0)] if was_false else samples[first_index:][:1]
        if is_new:
            samples.append((t, level))
        return is_new

    def _get_held_level(self) -> _Samples:
        return [] if self._is_event else [(_HELD, level) for _, level in self._samples[-1:]]

    def _expire_episode(self, t: float) -> None:
        if self._ended and t > self._ended.deadline:
            self.flush_episodes()

    def _detect_outcome(self, ended: _EndedEpisode) -> DetectedOutcome:
        samples = np.array(ended.samples).reshape(-1, 2)
        signals = Signals(outcome=Stream(samples[:, 0], samples[:, 1:]))
        return self._detector.detect_outcome(Episode(signals, _AFTER))

    def _complete_if_decided(self, ended: _EndedEpisode) -> None:
        """An event is decided only at the deadline, because a second message would void it."""
        if not self._is_event and (detected := self._detect_outcome(ended)).success:
            self._complete_episode(ended, detected)

    def _complete_episode(self, ended: _EndedEpisode, detected: DetectedOutcome) -> None:
        self._ended = None
        # One rising edge is never the success of two cycles.
        if detected.success or self._phase == _BEFORE:
            self._samples = self._get_held_level()
        ended.future.set_result(detected)
