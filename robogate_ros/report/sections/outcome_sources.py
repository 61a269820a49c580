"""Who decided the outcomes, and the trials on which a person has still to decide."""

from collections import Counter

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.trial import Trial
from robogate_ros.report.kit.blocks import Note, PageBlock, PageSection, Paragraph, TableBlock
from robogate_ros.report.kit.formatting import format_count, format_truncation_note
from robogate_ros.report.outcome_sources import (
    describe_review_reason,
    format_prediction,
    get_source_name,
)

_MAX_TABLE_ROWS = 15


def build_outcome_sources_section(campaign: Campaign) -> PageSection:
    """Return the outcomes of `campaign` by source, and its trials that need a review."""
    trials = [trial for trial in campaign.trials if trial.success is not None]
    counts = Counter((get_source_name(trial), trial.purpose, trial.success) for trial in trials)
    rows = [
        (
            source or "not stated",
            counts[source, "certify", True],
            counts[source, "certify", False],
            counts[source, "explore", True] + counts[source, "explore", False],
        )
        for source in sorted({source for source, _, _ in counts})
    ]
    headers = ["Decided by", "Certify successes", "Certify failures", "Explore trials"]
    blocks: list[PageBlock] = [TableBlock(headers, rows)] if rows else []
    if overruled_count := sum(
        trial.outcome == "failure" and trial.detector_outcome == "success" for trial in trials
    ):
        failures = format_count(overruled_count, "failure")
        blocks.append(Note(f"The success detector reported a success in {failures}.", "warn"))
    if open_trials := [trial for trial in campaign.trials if trial.needs_review]:
        blocks += _build_review_blocks(campaign, open_trials)
    return PageSection("Sources of outcomes", blocks)


def _build_review_blocks(campaign: Campaign, trials: list[Trial]) -> list[PageBlock]:
    trials = sorted(trials, key=lambda trial: (not trial.has_suspected_violation, trial.purpose))
    rows = [
        (
            f"Trial {trial.id}",
            trial.purpose,
            format_prediction(campaign.spec, trial),
            describe_review_reason(campaign, trial),
        )
        for trial in trials[:_MAX_TABLE_ROWS]
    ]
    title = "Trials that await a label" + format_truncation_note(len(rows), len(trials))
    return [
        TableBlock(["Trial", "Purpose", "Scorer", "Why"], rows, title),
        Paragraph("No provisional outcome counts towards GO. robogate review labels these trials."),
    ]
