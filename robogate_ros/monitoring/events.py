"""The trial that a stream monitor is given, and the events that it emits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from robogate_ros.domain.assessment import Alarm, Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.video.window import RecordingWindow
from robogate_ros.scoring.anomaly.nominal_model import NominalModel


@dataclass(frozen=True)
class StoredTrial:
    """The directory of a trial's campaign, and the trial's id in that campaign."""

    directory: Path
    trial_id: int


@dataclass(frozen=True)
class TrialContext:
    """What the scorer needs to know about a trial.

    Attributes:
        trial_id: Identifies the trial in its events.
        conditions: The condition values, in the units of the spec.
        reference: The nominal model for the anomaly scores, if one has been fitted.
        use_fixed_windows: Score in fixed windows. The scores are then bit-identical for any chunk
            sizes, and alarms are up to one window late.
        stored_trial: Where the monitor process stores the trial's safety violations, if anywhere.
    """

    trial_id: int
    conditions: Conditions
    reference: NominalModel | None = None
    use_fixed_windows: bool = False
    stored_trial: StoredTrial | None = None


@dataclass(frozen=True)
class TrialStarted:
    """A cycle has started, and is being scored as this trial."""

    trial_id: int


@dataclass(frozen=True)
class LimitViolated:
    """A safety violation in a running trial. It is emitted once, as soon as it is detected."""

    trial_id: int
    violation: SafetyViolation


@dataclass(frozen=True)
class TrialEnded:
    """A trial has been scored.

    Attributes:
        trial_id: The id in the trial's context.
        assessment: The scorer's result, with the success detector's if there is one.
        recording: The trial's raw messages, if they were recorded.
        start_time: The first joint timestamp, in seconds on the cell's clock.
        end_time: The last joint timestamp, in seconds on the cell's clock.
        window: Its span on the receipt clock, if raw messages were given.
    """

    trial_id: int
    assessment: Assessment
    recording: Sequence[RawBatch] = ()
    start_time: float = 0.0
    end_time: float = 0.0
    window: RecordingWindow | None = None


@dataclass(frozen=True)
class AlarmRaised:
    """A new alarm.

    Attributes:
        alarm: Its time is in seconds from the start of the trial, or on the cell's clock if no
            trial is running.
        trial_id: The running trial, or None between trials.
    """

    alarm: Alarm
    trial_id: int | None


@dataclass(frozen=True)
class IdleSignalsChecked:
    """Signals outside any trial, which were checked against the hard limits and not scored."""

    signals: Signals


# The events that the monitor process forwards to the campaign process.
MonitorEvent = TrialStarted | LimitViolated | TrialEnded
StreamEvent = MonitorEvent | AlarmRaised | IdleSignalsChecked
