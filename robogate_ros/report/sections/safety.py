"""Safety records: violations outside a trial, inferred collisions, and withdrawals of GO."""

from collections.abc import Sequence

from robogate_ros.campaign.safety_state import SafetyState
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import Verdict
from robogate_ros.report.kit.blocks import BadgeCell, Note, PageBlock, TableBlock
from robogate_ros.report.kit.formatting import format_truncation_note
from robogate_ros.report.outcome_sources import get_collision_status
from robogate_ros.report.safety_records import describe_withdrawals, format_utc_time

_MAX_TABLE_ROWS = 30


def build_safety_blocks(verdict: Verdict, safety: SafetyState) -> list[PageBlock]:
    """Return the active withdrawals in `safety`, and the violations of `verdict`, if any."""
    blocks: list[PageBlock] = [
        Note(text, "bad") for text in describe_withdrawals(safety.withdrawals)
    ]
    violations = sorted(verdict.violations, key=lambda violation: bool(violation.dismissal))
    rows = [
        (
            f"{violation.id}: {violation.text}",
            violation.cell,
            format_utc_time(violation.at),
            BadgeCell("dismissed") if violation.dismissal else BadgeCell("blocks GO", "bad"),
            violation.dismissal,
        )
        for violation in violations[:_MAX_TABLE_ROWS]
    ]
    if rows:
        title = "Safety violations outside a trial"
        title += format_truncation_note(len(rows), len(violations))
        headers = ["Violation", "Cell", "Time", "Status", "Reason for dismissal"]
        blocks.append(TableBlock(headers, rows, title))
    return blocks


def build_inferred_collision_blocks(trials: Sequence[Trial]) -> list[PageBlock]:
    """Return the collisions that the scorer inferred in `trials`, and no label confirms."""
    trials = [trial for trial in trials if get_collision_status(trial) in ("inferred", "dismissed")]
    rows = [
        (
            f"Trial {trial.id}, {trial.purpose}",
            next((v.text for v in trial.breaches if v.kind == "collision"), "a light contact"),
            BadgeCell("dismissed")
            if trial.collision_dismissal
            else BadgeCell("unanswered", "warn"),
            trial.collision_dismissal,
        )
        for trial in sorted(trials, key=lambda t: bool(t.collision_dismissal))[:_MAX_TABLE_ROWS]
    ]
    title = "Collisions that the scorer inferred" + format_truncation_note(len(rows), len(trials))
    headers = ["Trial", "Evidence", "Status", "Reason for dismissal"]
    return [TableBlock(headers, rows, title)] if rows else []
