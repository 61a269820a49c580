"""The text of a campaign's safety records, which every output shows alike."""

from collections.abc import Mapping
from datetime import datetime, timezone

from robogate_ros.domain.verdict import CellViolation


def format_utc_time(unix_time_s: float) -> str:
    """Format `unix_time_s` to the minute, as in "2026-03-01 14:05 UTC"."""
    return datetime.fromtimestamp(unix_time_s, timezone.utc).strftime("%Y-%m-%d %H:%M UTC")


def describe_violation(violation: CellViolation) -> str:
    """Return the id, cell, time and text of `violation`, and its dismissal if it has one."""
    cell = f", cell {violation.cell}" if violation.cell else ""
    status = f"Dismissed: {violation.dismissal}" if violation.dismissal else "Not dismissed."
    return (
        f"Violation {violation.id}, outside a trial ({format_utc_time(violation.at)}{cell}): "
        f"{violation.text}. {status}"
    )


def describe_withdrawals(reasons_by_cell: Mapping[str, str]) -> list[str]:
    """Return a sentence on each active withdrawal in `reasons_by_cell`, whatever the decision."""
    return [
        f"Withdrawal by {cell or 'an unknown cell'}, not cleared: {reason}."
        for cell, reason in reasons_by_cell.items()
    ]
