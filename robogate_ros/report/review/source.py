"""What the review page needs from its data. The server sends these values as JSON, by field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

from robogate_ros.domain.assessment import Alarm, Interval
from robogate_ros.domain.trial import FailureMode, Outcome

MAX_REASON_LENGTH = 2000


@dataclass(frozen=True)
class Overview:
    """The page's header, and its choices of label.

    Attributes:
        title: What is being reviewed.
        headline: The verdict, or "" if the reviewer must not see one.
        tone: The style of the headline, as in the report.
        summary: The sentence beside the headline.
        notices: Warnings that apply to all trials.
        failure_modes: The valid modes, the likeliest first.
        is_editable: Whether labels can be stored.
    """

    title: str
    headline: str
    tone: str
    summary: str
    notices: Sequence[str]
    failure_modes: Sequence[FailureMode]
    is_editable: bool


@dataclass(frozen=True, slots=True)
class TrialRow:
    """One entry of the list, with what the filters test.

    Attributes:
        id: The id that the reviewer may see.
        outcome: None while the trial awaits a label.
        failure_mode: How it failed, if known.
        source: Who gave the outcome, for display.
        prediction: The scorer's outcome and failure mode, if it has one.
        needs_label: Whether it awaits a label, or an answer on a suspected violation.
        has_disagreement: Whether its label, the detector and the scorer differ.
        has_violation: Whether it has a safety violation, even a suspected one.
    """

    id: int
    outcome: Outcome | None
    failure_mode: FailureMode | None
    source: str
    prediction: tuple[Outcome, FailureMode | None] | None
    needs_label: bool
    has_disagreement: bool
    has_violation: bool


@dataclass(frozen=True)
class Series:
    """One plot.

    Attributes:
        label: The quantity, with its unit.
        values: One for each time of the trial's trace, or None where it is unknown.
        limit: The value at which to draw a limit line, if any.
        is_logarithmic: Whether the axis is logarithmic.
    """

    label: str
    values: Sequence[float | None]
    limit: float | None = None
    is_logarithmic: bool = False


@dataclass(frozen=True)
class TrialDetail:
    """Everything that the page shows of one trial. Times are seconds from its start.

    Attributes:
        row: Its entry in the list.
        version: Changes with its label. A `LabelRequest` names the version that was seen.
        subtitle: Its purpose, and whether it ran in the operating range.
        alerts: Sentences on its safety violations.
        tables: Named values by heading: the reasons, the conditions and the measures.
        cameras: The topic of each clip, in the order of `ReviewSource.list_clips`.
        t: The times of the values in `series`.
        series: The plots.
        intervals: Its stages and other critical intervals.
        alarms: Its alarms.
    """

    row: TrialRow
    version: str
    subtitle: str
    alerts: Sequence[str]
    tables: Mapping[str, Sequence[tuple[str, str]]]
    cameras: Sequence[str]
    t: Sequence[float | None] = ()
    series: Sequence[Series] = ()
    intervals: Sequence[Interval] = ()
    alarms: Sequence[Alarm] = ()


class LabelRequest(BaseModel):
    """A reviewer's label.

    Attributes:
        outcome: The outcome.
        failure_mode: How it failed, if known.
        version: The `TrialDetail.version` that the reviewer saw.
        reason: The answer to a question that asks for one, or "".
        is_confirmed: Whether a question of kind "confirm" was answered with yes.
        is_undo: Whether it replaces a label that was undone, which is a sufficient reason.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    outcome: Outcome
    failure_mode: FailureMode | None = None
    version: str
    reason: str = Field("", max_length=MAX_REASON_LENGTH)
    is_confirmed: bool = False
    is_undo: bool = False


@dataclass(frozen=True)
class Question:
    """What the reviewer must answer before a label is stored.

    Attributes:
        kind: "confirm" asks for yes or no. "correction" and "dismissal" ask for a reason.
        text: The question.
    """

    kind: Literal["confirm", "correction", "dismissal"]
    text: str


class ReviewSource(Protocol):
    """The trials under review. The server makes one call at a time, from any thread.

    Each method may raise `BadInput` or `OSError`, whose text the reviewer sees.
    """

    def refresh_trials(self) -> int:
        """Read what other processes have stored. Return a number that changes with any row."""

    def get_overview(self) -> Overview:
        """Return the current header."""

    def list_rows(self) -> Sequence[TrialRow]:
        """Return a row for each trial that has run, in order."""

    def get_detail(self, trial_id: int) -> TrialDetail:
        """Return what is known of the trial `trial_id`."""

    def list_clips(self, trial_id: int) -> Mapping[str, Path]:
        """Return the WebM files of the trial `trial_id`, by topic."""

    def store_label(self, trial_id: int, request: LabelRequest) -> Question | None:
        """Store `request` for the trial `trial_id`, or store nothing and return a question."""
