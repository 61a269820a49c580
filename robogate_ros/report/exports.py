"""A campaign's trials as CSV."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.table_cells import FORMULA_PREFIXES
from robogate_ros.domain.trial import Trial
from robogate_ros.report.last_stage import find_last_stage
from robogate_ros.report.outcome_sources import describe_review_reason, get_collision_status
from robogate_ros.system.control_characters import escape_control_characters

# Attributes of `Trial`, which are also the names of their columns.
_TRIAL_COLUMNS = (
    "purpose",
    "outcome",
    "failure_mode",
    "monitor_outcome",
    "needs_label",
    "monitor_failure_mode",
    "termination",
    "source",
    "corrections",
    "seed",
    "part",
    "note",
)
# `robogate fit` recognizes each of these by its name as no condition.
_DERIVED_COLUMNS = (
    *("breaches", "missing_evidence", "failure_stage", "detector_outcome"),
    *("awaits_label", "label_reason", "collision_status", "dismissal_note"),
)


def build_trial_rows(
    campaign: Campaign, added_columns: Sequence[str] = ()
) -> tuple[list[str], list[list[Any]]]:
    """Return the header and a row for each ended trial of `campaign`, with achieved conditions.

    No column gets one of the names `added_columns`, which the caller uses.
    """
    trials = [trial for trial in campaign.trials if not trial.is_pending]
    condition_names = list(campaign.spec.conditions)
    measure_names = sorted({name for trial in trials for name in trial.measures})
    # The measured mass is a result, which must not be read back as the condition of that name.
    reserved_names = {*condition_names, "mass", *_DERIVED_COLUMNS, *added_columns}
    measure_columns = [
        f"measured_{name}" if name in reserved_names else name for name in measure_names
    ]
    result_columns = [*_TRIAL_COLUMNS, *_DERIVED_COLUMNS, *measure_columns]
    condition_columns = [
        f"condition_{name}" if name in ("trial_id", *result_columns, *added_columns) else name
        for name in condition_names
    ]
    rows = [
        [
            trial.id,
            *map(trial.actual_conditions.get, condition_names),
            *(getattr(trial, name) for name in _TRIAL_COLUMNS),
            *_build_derived_cells(campaign, trial),
            *map(trial.measures.get, measure_names),
        ]
        for trial in trials
    ]
    return ["trial_id", *condition_columns, *result_columns], rows


def write_csv(campaign: Campaign, stream: TextIO) -> None:
    """Write the ended trials of `campaign` to the text `stream`, in the spec's units."""
    header, rows = build_trial_rows(campaign)
    write_csv_rows([header, *rows], stream)


def write_csv_rows(rows: Iterable[Sequence[Any]], stream: TextIO) -> None:
    """Write `rows` to the text `stream`, such that a spreadsheet runs no cell as a formula."""
    csv.writer(stream, lineterminator="\n").writerows(map(_escape_cell, row) for row in rows)


def _build_derived_cells(campaign: Campaign, trial: Trial) -> list[Any]:
    """Return the cells of `_DERIVED_COLUMNS`."""
    is_scored_failure = trial.outcome == "failure" and trial.monitor_outcome
    assessment = campaign.assessment(trial.id) if is_scored_failure else None
    return [
        "; ".join(violation.text for violation in trial.final_breaches),
        trial.missing_evidence,
        assessment and find_last_stage(campaign.spec, assessment),
        trial.detector_outcome,
        trial.needs_review,
        describe_review_reason(campaign, trial),
        get_collision_status(trial),
        trial.collision_dismissal,
    ]


def _escape_cell(cell: Any) -> Any:
    """Prevent formula injection: a spreadsheet reads a cell after an apostrophe as text."""
    if isinstance(cell, str):
        cell = cell.replace("\r", "\n")  # The writer quotes only its own line terminator.
        is_formula = cell.lstrip().startswith(FORMULA_PREFIXES)
        return escape_control_characters(f"'{cell}" if is_formula else cell)
    return str(cell).lower() if isinstance(cell, bool) else cell
