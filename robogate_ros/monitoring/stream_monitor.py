"""The stream monitor, through which `live`, `watch` and bags all segment and score signals."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Event, Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.detection.object_resolver import ImageLoader
from robogate_ros.monitoring.detection.outcome_queue import OutcomeQueue, request_label
from robogate_ros.monitoring.events import (
    AlarmRaised,
    IdleSignalsChecked,
    StreamEvent,
    TrialContext,
    TrialEnded,
    TrialStarted,
)
from robogate_ros.monitoring.idle_limits import IdleLimitChecker
from robogate_ros.monitoring.late_stops import LateStopTracker
from robogate_ros.monitoring.running_trial import RunningTrial
from robogate_ros.monitoring.segmenters.protocol import CycleSegmenter
from robogate_ros.monitoring.segmenters.topic import TopicSegmenter
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.video.window import WindowTracker
from robogate_ros.scoring.snapshot import ScorerSnapshot

_TRUNCATED_REASON = "the stream ended before the cycle did"


class StreamMonitor:
    """Scores each cycle of a signal stream as a trial, and checks the hard limits between trials.

    The wrench is tared at the start and at the end of each trial, and periodically between trials.
    The results do not depend on how the stream is divided in time, apart from rounding.

    With a `success_detector`, each `TrialEnded` is emitted once that has answered, which may be
    after the next trial has started. Call `close` to end a Python detector's process.

    Args:
        spec: The task, the limits, the scorer's settings and the success detector.
        profile: The robot. A new value of the attribute takes effect at the next tare.
        segmenter: Finds the start and the end of each cycle.
        default_trial: The context of each cycle for which `next_trial` is not set. With None, such
            a cycle is not scored.
        is_recording: Whether to keep each trial's raw messages.
        get_image_loader: Returns, for a finished trial, a picklable function that loads its images
            for a Python detector. By default there are none.

    Attributes:
        next_trial: The context of the next cycle. It is reset to None when that cycle starts.
        started_trial_count: The number of trials started so far.
    """

    def __init__(
        self,
        spec: Spec,
        profile: Profile,
        segmenter: CycleSegmenter,
        *,
        default_trial: TrialContext | None = None,
        is_recording: bool = False,
        get_image_loader: Callable[[TrialEnded], ImageLoader] = lambda event: dict,
    ) -> None:
        self.profile = profile
        self.next_trial: TrialContext | None = None
        self.started_trial_count = 0
        self._spec, self._segmenter = spec, segmenter
        self._default_trial, self._is_recording = default_trial, is_recording
        self._trial: RunningTrial | None = None
        self._idle_checker = IdleLimitChecker(spec.limits, profile)
        self._idle_mark = ""
        self._late_stops = LateStopTracker()
        self._windows = WindowTracker()
        self._outcomes = OutcomeQueue(spec, get_image_loader) if spec.success_detector else None
        self._signal_topics: Collection[str] = ()
        self._level_topics: Collection[str] = ()
        self._last_messages: dict[str, RawBatch] = {}  # of each topic that holds a state

    @property
    def is_in_trial(self) -> bool:
        """Whether a trial is being scored."""
        return self._trial is not None

    @property
    def is_trial_moving(self) -> bool:
        """Whether a trial is being scored, and the arm is moving at its latest joint sample."""
        return self._trial is not None and self._trial.is_moving

    @property
    def is_policy_finished(self) -> bool:
        """Whether a trial is being scored, and its policy appears to have finished."""
        return self._trial is not None and self._trial.is_policy_finished

    @property
    def is_awaiting_outcome(self) -> bool:
        """Whether a trial has ended, and waits for the success detector."""
        return bool(self._outcomes)

    @property
    def active_violation(self) -> str:
        """The hard limit that is currently exceeded between trials, or ""."""
        return "" if self._trial else self._idle_checker.limit_checker.active_violation

    @property
    def limit_margins(self) -> tuple[float, float]:
        """Each limit minus the peak since the last tare, in N and N m. Infinite with no limit."""
        checker = (self._trial.scorer if self._trial else self._idle_checker).limit_checker
        force_margin, torque_margin = (
            (gauge.limit or math.inf) - gauge.peak for gauge in (checker.force, checker.torque)
        )
        return force_margin, torque_margin

    @property
    def scorer_snapshot(self) -> ScorerSnapshot | None:
        """The scorer's state at the latest time step of the running trial, or None."""
        return self._trial.scorer.live if self._trial else None

    def enable_real_time(self, clock: Callable[[], float]) -> None:
        """From now on never block on the success detector. `clock` returns monotonic seconds."""
        if self._outcomes is not None:
            self._outcomes.clock = clock

    def set_signal_topics(self, topics: Collection[str], level_topics: Collection[str]) -> None:
        """Name the Boolean signals, so that a recording has all that decided its trial.

        Args:
            topics: Their topics, whose messages are kept until the detector has answered.
            level_topics: Those of them whose last message before a trial gives a level.
        """
        self._signal_topics, self._level_topics = topics, level_topics

    def wait_for_detector(self) -> None:
        """Wait until a Python detector is loaded. Raises `BadInput` if that fails."""
        if self._outcomes is not None:
            self._outcomes.resolver.wait_until_ready()

    def process_signals(
        self, signals: Signals, batches: Sequence[RawBatch] = ()
    ) -> list[StreamEvent]:
        """Process the next chunk of the stream.

        Args:
            signals: The samples and events since the previous call, of any duration, with
                timestamps in seconds on the cell's clock.
            batches: The raw messages from which `signals` were decoded, for the recording.

        Returns:
            The new events, in order.

        Raises:
            BadInput: A Python detector cannot be loaded, unless `enable_real_time` was called.
        """
        self._windows.add_signals(signals, batches, self.profile.topics.joints)
        if self._outcomes is not None and self._is_recording:
            self._outcomes.record_batches([b for b in batches if b.topic in self._signal_topics])
        events: list[StreamEvent] = []
        recorded_trial = None
        for segment in self._segmenter.split_signals(signals):
            if segment.starts_cycle and self._trial is None:
                events += self._start_trial()
            if self._outcomes is not None:
                self._outcomes.add_signals(segment.signals)
                events += self._outcomes.pop_trials()
            if self._trial is None:
                events += self._check_idle_signals(segment.signals)
                continue
            if self._is_recording and self._trial is not recorded_trial:
                recorded_trial = self._trial
                self._trial.record_batches(batches)
            events += self._trial.score_signals(segment.signals)
            if segment.ends_cycle:
                events += self._finish_trial(self._trial)
        if self._is_recording:
            self._retain_last_messages(batches)
        return events

    def withhold_success(self, reason: str) -> None:
        """Make the running trial, if any, need a label for `reason` if it is found to succeed."""
        if self._trial:
            self._trial.review_reason = reason

    def poll_outcomes(self) -> list[TrialEnded]:
        """Return the trials for which the detector has answered while no signals arrived."""
        return self._outcomes.pop_trials() if self._outcomes else []

    def abandon_outcomes(self, reason: str) -> list[TrialEnded]:
        """Return the trials that wait for the detector at once, as unknown for `reason`."""
        return self._outcomes.abandon_trials(reason) if self._outcomes else []

    def flush_outcomes(self) -> list[TrialEnded]:
        """Return the trials that wait for the detector, as if no further signals arrive."""
        return self._outcomes.flush_trials() if self._outcomes else []

    def finish_stream(self, has_trial_ended: bool = False) -> list[StreamEvent]:
        """End the running trial, if any, at the end of the stream, and return the last events.

        Args:
            has_trial_ended: Whether the stream is known to hold the end of that trial and the
                detector's answer. Otherwise an arm that is still moving shows that it does not.
        """
        events: list[StreamEvent] = [*self.flush_outcomes()]
        if self._trial is None:
            return events + _build_idle_alarm_events(self._idle_checker.flush_samples())
        if isinstance(self._segmenter, TopicSegmenter):
            fault = Event(math.inf, "fault", _TRUNCATED_REASON)
            events += self._trial.score_signals(Signals(events=(fault,)))
        is_truncated = self._trial.is_moving and not has_trial_ended
        events += self._finish_trial(self._trial)
        return events + (
            [*self.abandon_outcomes(_TRUNCATED_REASON)]
            if is_truncated
            else [*self.flush_outcomes()]
        )

    def close(self) -> None:
        """End the process of a Python detector."""
        if self._outcomes is not None:
            self._outcomes.resolver.close()

    def _start_trial(self) -> list[StreamEvent]:
        context = self.next_trial or self._default_trial
        if self._outcomes is not None:
            self._outcomes.resolver.start_episode(context.conditions if context else None)
        if context is None:
            return []
        header = list(self._last_messages.values())
        self._trial = RunningTrial(self._spec, self.profile, context, self._idle_mark, header)
        self.next_trial, self._idle_mark = None, ""
        self.started_trial_count += 1
        alarm_events = _build_idle_alarm_events(self._idle_checker.flush_samples())
        return [*alarm_events, TrialStarted(context.trial_id)]

    def _finish_trial(self, trial: RunningTrial) -> list[StreamEvent]:
        self._trial = None
        self._idle_checker = IdleLimitChecker(self._spec.limits, self.profile)
        event = trial.finish_scoring()
        self._late_stops.set_last_trial(event)
        event = replace(event, window=self._windows.get_window(event.start_time, event.end_time))
        if self._outcomes is None:
            return [request_label(event, trial.review_reason)]
        self._outcomes.add_trial(event, trial.review_reason)
        # A violation that only the end of the trial shows does not wait for the detector.
        return [*trial.pop_violations(), *self._outcomes.pop_trials()]

    def _check_idle_signals(self, signals: Signals) -> list[StreamEvent]:
        for event in signals.events:
            if event.kind in ("mark_begin", "mark_end"):
                self._idle_mark = event.text if event.kind == "mark_begin" else ""
        self._idle_checker.profile = self.profile
        signals, stop_events = self._late_stops.extract_stops(signals)
        alarms = self._idle_checker.check_signals(signals)
        return [*stop_events, *_build_idle_alarm_events(alarms), IdleSignalsChecked(signals)]

    def _retain_last_messages(self, batches: Sequence[RawBatch]) -> None:
        for batch in batches:
            if batch.topic in self._signal_topics:
                has_state = batch.topic in self._level_topics
            else:
                has_state = (
                    batch.is_transient_local or batch.topic == self.profile.topics.description
                )
            if has_state and batch.payloads:
                self._last_messages[batch.topic] = replace(batch, payloads=batch.payloads[-1:])


def _build_idle_alarm_events(alarms: Sequence[Alarm]) -> list[StreamEvent]:
    return [AlarmRaised(alarm, None) for alarm in alarms]
