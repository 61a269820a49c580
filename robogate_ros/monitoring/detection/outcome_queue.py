"""Holds each finished trial until the success detector has answered."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace

from robogate_ros.domain.cell_sections import TopicDetectorSection
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.detection.object_resolver import ImageLoader, ObjectResolver
from robogate_ros.monitoring.detection.resolver import OutcomeResolver
from robogate_ros.monitoring.detection.topic_resolver import TopicResolver
from robogate_ros.monitoring.events import TrialEnded
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.scoring.detectors.decision import apply_detected_outcome
from robogate_ros.scoring.detectors.detector import DetectedOutcome

MIN_STALL_TIMEOUT_S = 1.0


@dataclass
class _QueuedTrial:
    event: TrialEnded
    future: Future[DetectedOutcome]
    review_reason: str
    late_batches: list[RawBatch]


class OutcomeQueue:
    """Releases trials in the order in which they ended.

    Args:
        spec: Its `success_detector` must be set.
        get_image_loader: Returns the loader of a finished trial's images, for a Python detector.

    Attributes:
        resolver: Must be told of the start of each cycle.
        clock: Returns the monotonic time in seconds, for a live stream. With None, each call waits
            for a Python detector.
    """

    def __init__(self, spec: Spec, get_image_loader: Callable[[TrialEnded], ImageLoader]) -> None:
        section = spec.success_detector
        assert section is not None
        self.resolver: OutcomeResolver = (
            TopicResolver(section)
            if isinstance(section, TopicDetectorSection)
            else ObjectResolver(section, spec.task_definition, get_image_loader)
        )
        self.clock: Callable[[], float] | None = None
        self._spec = spec
        self._stall_timeout_s = max(section.timeout, MIN_STALL_TIMEOUT_S)
        self._progress_time = 0.0
        self._is_result_computed = isinstance(self.resolver, ObjectResolver)
        self._trials: deque[_QueuedTrial] = deque()

    def __len__(self) -> int:
        return len(self._trials)

    def add_signals(self, signals: Signals) -> None:
        """Take `signals`, the next segment of the stream, inside or outside a cycle."""
        if self.clock is None:
            self.resolver.wait_until_ready()
        elif len(signals.joints):
            self._progress_time = self.clock()
        self.resolver.add_signals(signals)

    def add_trial(self, event: TrialEnded, review_reason: str) -> None:
        """Queue the trial that `event` ends. With a `review_reason`, no success is accepted."""
        self._progress_time = self.clock() if self.clock else 0.0
        future = self.resolver.finish_episode(event)
        self._trials.append(_QueuedTrial(event, future, review_reason, []))

    def record_batches(self, batches: list[RawBatch]) -> None:
        """Add `batches`, the next messages of the Boolean signals, to the queued recordings."""
        for trial in self._trials:
            trial.late_batches += batches

    def pop_trials(self) -> list[TrialEnded]:
        """Remove and return the trials that have their result."""
        # A deadline on the cell's clock never passes while a simulator pauses or a driver is down.
        if self.clock and self.clock() - self._progress_time > self._stall_timeout_s:
            self.resolver.flush_episodes()
        return self._pop_completed_trials(should_wait=self.clock is None)

    def flush_trials(self) -> list[TrialEnded]:
        """Remove and return all trials, as if no further signals arrive."""
        self.resolver.flush_episodes()
        return self._pop_completed_trials(should_wait=True)

    def _pop_completed_trials(self, should_wait: bool) -> list[TrialEnded]:
        events = []
        while self._trials and (
            self._trials[0].future.done() or (should_wait and self._is_result_computed)
        ):
            trial = self._trials.popleft()
            events.append(self._build_event(trial, trial.future.result()))
        return events

    def abandon_trials(self, reason: str) -> list[TrialEnded]:
        """Remove and return all trials. Those without a result are unknown for `reason`."""
        trials, self._trials = self._trials, deque()
        abstention = DetectedOutcome(None, reason)
        events = [
            self._build_event(trial, trial.future.result() if trial.future.done() else abstention)
            for trial in trials
        ]
        self.resolver.flush_episodes()
        return events

    def _build_event(self, trial: _QueuedTrial, detected: DetectedOutcome) -> TrialEnded:
        event = trial.event
        if detected.success and trial.review_reason:
            detected = DetectedOutcome(None, f"{detected.reason}, but {trial.review_reason}")
        return replace(
            event,
            assessment=apply_detected_outcome(self._spec, event.assessment, detected),
            recording=[*event.recording, *trial.late_batches],
        )


def request_label(event: TrialEnded, reason: str) -> TrialEnded:
    """Return `event`, with a label requested for its success if there is a `reason`."""
    if not reason or event.assessment.outcome != "success":
        return event
    return replace(event, assessment=replace(event.assessment, needs_label=True, doubt=reason))
