"""Attributing a Franka's reflex to a trial that ended before the driver reported it.

franka_ros2 is silent from a reflex until the arm is recovered, so the trial can end meanwhile as
void. The decoder gives the reflex the time at which the silence began.
"""

from dataclasses import dataclass, replace

from robogate_ros.domain.assessment import Alarm, Assessment
from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.events import AlarmRaised, LimitViolated, StreamEvent, TrialEnded
from robogate_ros.recordings.decoding.stops import REFLEX_TEXT
from robogate_ros.scoring.alarm_log import build_violation

# A boundary at the last joint state before the silence excludes that state from its trial.
END_TOLERANCE_S = 0.05


@dataclass(frozen=True)
class LateStopReported(LimitViolated):
    """A stop in a trial that has ended.

    Attributes:
        start_time: The `TrialEnded.start_time` of that trial.
    """

    start_time: float

    def amend_assessment(self, assessment: Assessment) -> Assessment:
        """Return the trial's `assessment` as a failure by this stop."""
        return replace(
            assessment,
            outcome="failure",
            failure_mode="stop",
            void_reason="",
            needs_label=False,
            breaches=(*assessment.breaches, self.violation),
            cause=self.violation.text,
            doubt="",
            is_detector_decision=False,
        )


class LateStopTracker:
    """Remembers the last trial, until the next one ends."""

    def __init__(self) -> None:
        self._trial: TrialEnded | None = None

    def set_last_trial(self, trial: TrialEnded) -> None:
        """Attribute the reflexes within the time span of `trial` to it."""
        self._trial = replace(trial, recording=())

    def extract_stops(self, signals: Signals) -> tuple[Signals, list[StreamEvent]]:
        """Return the idle `signals` without the last trial's reflex, and that reflex's events."""
        trial = self._trial
        for event in signals.events:
            if (
                trial is not None
                and (event.kind, event.text) == ("stop", REFLEX_TEXT)
                and trial.start_time <= event.t <= trial.end_time + END_TOLERANCE_S
            ):
                alarm = Alarm(event.t - trial.start_time, "stop", event.text, hard=True)
                others = tuple(other for other in signals.events if other is not event)
                return replace(signals, events=others), [
                    AlarmRaised(alarm, trial.trial_id),
                    LateStopReported(trial.trial_id, build_violation(alarm), trial.start_time),
                ]
        return signals, []
