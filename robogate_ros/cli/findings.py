"""The output of preflight findings, which `doctor` and `score` share."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from robogate_ros.recordings.preflight.findings import PreflightFinding

_LEVEL_STYLES = {"ok": "green", "warning": "yellow", "fault": "bold red"}  # In display order.


def summarize_findings(findings: Sequence[PreflightFinding]) -> dict[str, Any]:
    """Return the JSON keys of `findings`: the numbers of faults and warnings, and the list."""
    levels = [finding.level for finding in findings]
    return {
        "faults": levels.count("fault"),
        "warnings": levels.count("warning"),
        "findings": findings,
    }


def build_findings_table(findings: Sequence[PreflightFinding]) -> Table:
    """Return a table of `findings` with their fixes, the most severe last."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for finding in sorted(findings, key=lambda finding: list(_LEVEL_STYLES).index(finding.level)):
        fix = f"\nFix: {finding.fix}" if finding.fix else ""
        level = Text(finding.level, _LEVEL_STYLES[finding.level])
        table.add_row(level, finding.check, Text.assemble(finding.text, (fix, "dim")))
    return table
