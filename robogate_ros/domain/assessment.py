"""The scorer's result for one trial. Times are seconds since the trial started.

The store serializes these to JSON by field name, so every field is plain data and every number is
finite.
"""

from dataclasses import dataclass, field
from typing import Literal

from robogate_ros.domain.trial import FailureMode, Outcome, SafetyViolation, Termination

DetectorOutcome = Literal["success", "failure", "unknown"]


@dataclass(frozen=True)
class Interval:
    """A critical interval, with the signal, limit and margin of the score nearest its limit."""

    kind: str  # a stage of the task, "contact", or the name of a user's mark
    start: float
    end: float
    scores: dict[str, float] = field(default_factory=dict)
    signal: str = ""
    limit: float | None = None
    margin: float | None = None  # the unused fraction of the limit; negative beyond the limit
    event: float | None = None  # time of the grasp or release, or of the interval's onset


@dataclass(frozen=True)
class Alarm:
    """A warning or, if `hard`, a safety violation. A trial raises each `name` once."""

    t: float
    name: str
    text: str
    hard: bool = False  # a declared limit, a collision or a stop; anomaly alarms only warn


@dataclass(frozen=True)
class Assessment:
    """The predicted outcome of a trial, with the evidence for it."""

    outcome: Outcome
    failure_mode: FailureMode | None = None
    void_reason: str = ""
    needs_label: bool = False
    termination: Termination | None = None
    intervals: tuple[Interval, ...] = ()
    alarms: tuple[Alarm, ...] = ()
    breaches: tuple[SafetyViolation, ...] = ()
    # Includes cycle_time (s), peak_force (N), load_margin, epsilon and mass (kg), where known.
    measures: dict[str, float] = field(default_factory=dict)
    # Downsampled series of equal length for the report's timeline: t, force, load_margin.
    trace: dict[str, list[float | None]] = field(default_factory=dict)
    cause: str = ""  # what decided the outcome, for display
    doubt: str = ""  # the review reason: why the trial needs a label
    lesson: str = ""  # a TrainingEpisode as JSON, until the nominal model is calibrated
    # The evidence that a success needs. The scorer always sets these; None means "not stated".
    has_moved: bool | None = None  # whether the arm left its initial position
    is_moving_at_end: bool | None = None
    # The reason for each key of the spec's `limits` that was not measured throughout.
    unmeasured_limits: dict[str, str] | None = None
    # The result of the spec's success detector, or None without one. If it is "unknown", `outcome`
    # is only provisional.
    detector_outcome: DetectorOutcome | None = None
    is_detector_decision: bool = False  # `outcome` is the detector's, and not the scorer's
    # The scorer's own prediction, if `is_detector_decision`.
    scorer_outcome: Outcome | None = None
    scorer_failure_mode: FailureMode | None = None

    @property
    def within_limits(self) -> bool:
        """Whether there was no safety violation. A trial can succeed and still exceed a limit."""
        return not self.breaches
