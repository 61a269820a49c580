"""The scorer and the recording of the trial that a stream monitor is running."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Event, Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.monitoring.events import (
    AlarmRaised,
    LimitViolated,
    StreamEvent,
    TrialContext,
    TrialEnded,
)
from robogate_ros.monitoring.windows import FixedWindowSplitter
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.scoring.scorer import Scorer
from robogate_ros.scoring.signals.arm_motion import MIN_WINDOW_DISPLACEMENT, MOTION_WINDOW_S

# Two minutes at 3 kHz. It bounds the memory of a trial that is never finished.
MAX_RECORDED_MESSAGES = 360_000
FINISHED_REST_S = 2.5  # after which a policy that sends no "done" appears to have finished


class RunningTrial:
    """Scores one trial.

    Args:
        spec: The task, the limits and the scorer's settings.
        profile: The robot.
        context: The trial's id and conditions.
        open_mark: The name of a mark that began before the trial and has not ended, or "".
        header: The last message of each topic whose state is needed to score a recording again,
            such as the robot description.

    Attributes:
        review_reason: Why a success needs a label whatever the signals show, or "".
    """

    def __init__(
        self,
        spec: Spec,
        profile: Profile,
        context: TrialContext,
        open_mark: str,
        header: Sequence[RawBatch],
    ) -> None:
        self.scorer = Scorer(spec, profile, context.conditions, context.reference)
        self.review_reason = ""
        self._trial_id, self._open_mark, self._header = context.trial_id, open_mark, header
        self._splitter = FixedWindowSplitter() if context.use_fixed_windows else None
        self._recording: list[RawBatch] = []
        self._recorded_message_count = 0
        self._reported_violations: tuple[SafetyViolation, ...] = ()
        self._end_time = self._last_motion_time = 0.0
        self._is_done = False
        self._recent_joints: deque[Stream] = deque()  # the chunks of the last MOTION_WINDOW_S

    @property
    def is_moving(self) -> bool:
        """As `Scorer.is_moving`, but on the newest samples, which the scorer still buffers."""
        if not self._recent_joints:
            return False
        start_time = self._end_time - MOTION_WINDOW_S
        positions = np.concatenate(
            [chunk.values[chunk.t >= start_time] for chunk in self._recent_joints]
        )
        return bool((np.ptp(positions, axis=0) > MIN_WINDOW_DISPLACEMENT).any())

    @property
    def is_policy_finished(self) -> bool:
        """Whether the policy has sent "done", or has moved the arm and then left it at rest."""
        rest_s = self._end_time - self._last_motion_time
        return self._is_done or (self.scorer.has_moved and rest_s >= FINISHED_REST_S)

    def record_batches(self, batches: Sequence[RawBatch]) -> None:
        """Add `batches` to the recording, unless it is full."""
        if self._recorded_message_count < MAX_RECORDED_MESSAGES:
            self._recording += batches
            self._recorded_message_count += sum(len(batch.payloads) for batch in batches)

    def score_signals(self, signals: Signals) -> list[StreamEvent]:
        """Score `signals`, the trial's next segment, and return its alarms and violations."""
        if self._open_mark:
            signals = self._insert_open_mark(signals)
        self._is_done |= any(event.kind == "done" for event in signals.events)
        if len(signals.joints):
            self._end_time = float(signals.joints.t[-1])
            self._recent_joints.append(signals.joints)
            while abs(self._end_time - self._recent_joints[0].t[-1]) > MOTION_WINDOW_S:
                self._recent_joints.popleft()
        chunks = self._splitter.split_windows(signals) if self._splitter else [signals]
        events: list[StreamEvent] = [
            AlarmRaised(alarm, self._trial_id)
            for chunk in chunks
            for alarm in self.scorer.feed(chunk)
        ]
        if self.scorer.is_moving or not self.scorer.has_moved:
            self._last_motion_time = self._end_time
        return [*events, *self.pop_violations()] if events else events

    def pop_violations(self) -> list[LimitViolated]:
        """Return the safety violations that have not been returned before."""
        reported, self._reported_violations = self._reported_violations, self.scorer.breaches
        return [
            LimitViolated(self._trial_id, violation)
            for violation in self._reported_violations
            if violation not in reported
        ]

    def finish_scoring(self) -> TrialEnded:
        """End the trial, and return the scorer's assessment with the recording."""
        start_ns = min((batch.received_ns[0] for batch in self._recording), default=None)
        header = [replace(batch, received_ns=[start_ns]) for batch in self._header if start_ns]
        assessment = self.scorer.finish(self._splitter.remainder if self._splitter else Signals())
        recording, start_time = header + self._recording, self.scorer.origin or 0.0
        return TrialEnded(self._trial_id, assessment, recording, start_time, self._end_time)

    def _insert_open_mark(self, signals: Signals) -> Signals:
        times = [*signals.joints.t[:1].tolist(), *(event.t for event in signals.events)]
        if not times:
            return signals
        mark, self._open_mark = Event(min(times), "mark_begin", self._open_mark), ""
        return replace(signals, events=(mark, *signals.events))
