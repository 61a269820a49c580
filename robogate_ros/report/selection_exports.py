"""A selection as JUnit XML and as rows of trials."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robogate_ros.campaign.selection.result import SelectionResult
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import EvidenceSource, Verdict
from robogate_ros.report.exports import build_trial_rows
from robogate_ros.report.junit import publish_junit

_OWN_COLUMNS = ("checkpoint", "campaign_trial_id")


def write_selection_junit(
    selection: Selection, path: Path, required_evidence: EvidenceSource | None = None
) -> SelectionResult:
    """Write the result of `selection` as JUnit XML, and return that result.

    The criteria are those of its first checkpoint, so an eliminated one fails no build. `path` and
    `required_evidence` are as in `write_junit`.
    """
    results: list[SelectionResult] = []

    def refresh_verdict() -> tuple[Verdict, Sequence[Trial]]:
        results.append(selection.result(required_evidence=required_evidence))
        verdict = results[-1].build_verdict()
        return verdict, selection.get_campaign(verdict.policy).trials

    publish_junit(path, selection.campaigns, refresh_verdict)
    return results[-1]


def build_selection_rows(selection: Selection) -> tuple[list[str], list[list[Any]]]:
    """Return the header and a row for each ended trial of `selection`, in the order proposed.

    `trial_id` is the id in the selection, or None for a trial that ran apart from it.
    """
    header, records = dict.fromkeys(("trial_id", *_OWN_COLUMNS)), []
    for campaign in selection.campaigns:
        columns, rows = build_trial_rows(campaign, _OWN_COLUMNS)
        header |= dict.fromkeys(columns)
        records += [
            dict(zip(columns, row, strict=True))
            | {
                "trial_id": campaign.trial(row[0]).blind_id,
                "checkpoint": campaign.spec.policy.name,
                "campaign_trial_id": row[0],
            }
            for row in rows
        ]
    records.sort(key=lambda record: (record["trial_id"] is None, record["trial_id"] or 0))
    return list(header), [list(map(record.get, header)) for record in records]
