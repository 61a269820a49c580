"""A verdict on the report's first screen: its headline, key figures and caveats."""

from collections.abc import Sequence

from robogate_ros.domain.trial import Trial
from robogate_ros.domain.units import PERCENT_PER_UNIT
from robogate_ros.domain.verdict import Decision, EvidenceSource, Verdict
from robogate_ros.report.kit.blocks import MetricTile, Note, Tone
from robogate_ros.report.kit.formatting import format_count, format_exact_percent, format_percent

DECISION_TONES: dict[Decision, Tone] = {"GO": "good", "NO_GO": "bad", "UNDECIDED": "warn"}


def format_headline(verdict: Verdict) -> tuple[str, str, Tone]:
    """Return the headline for `verdict`, its explanation, and a tone: green only on hardware."""
    tone = DECISION_TONES[verdict.decision]
    if verdict.withdrawn:
        answer = f"It may not run until a person clears the withdrawal. {verdict.summary}"
        return "GO WITHDRAWN", answer, "bad"
    if verdict.decision == "NO_GO":
        return "NO GO", f"It may not ship. {verdict.summary}", tone
    if verdict.decision == "UNDECIDED":
        return "UNDECIDED", f"It may not ship on this evidence. {verdict.summary}", tone
    if verdict.evidence == "hardware":
        return "GO", f"It may ship, for the conditions below. {verdict.summary}", tone
    answer = f"It may go on to hardware trials, not yet into production. {verdict.summary}"
    return "GO (sim)", answer, "plain"


def build_verdict_tiles(verdict: Verdict) -> list[MetricTile]:
    """Return the success rate, its lower bound, the evidence and the trial count of `verdict`."""
    success, counts = verdict.success, verdict.counts
    unknown = f", {success.unknown:,} unknown" if success.unknown else ""
    known_count = format_count(success.good + success.bad, "certify trial")
    return [
        MetricTile(
            "Success rate",
            success.format_value(success.estimate),
            f"{success.good:,} of {known_count}{unknown}",
        ),
        MetricTile(
            f"Lower bound ({format_exact_percent(verdict.confidence)})",
            success.format_value(success.lower),
            f"{format_exact_percent(success.threshold)} is required",
        ),
        build_evidence_tile(verdict.evidence),
        MetricTile(
            "Trials",
            f"{counts.explore + counts.certify:,}",
            f"{counts.certify:,} certify, {counts.explore:,} explore",
        ),
    ]


def build_evidence_tile(evidence: EvidenceSource) -> MetricTile:
    """Return the tile that says whether `evidence` is from hardware or simulation."""
    if evidence == "hardware":
        return MetricTile("Evidence", "Hardware", "as declared for this cell")
    return MetricTile("Evidence", "Simulation", "no trial on a real arm")


def build_unreliability_notes(verdict: Verdict) -> list[Note]:
    """Return a note on why the scorer stopped deciding in the campaign of `verdict`, if it did."""
    if not (reason := verdict.scorer_unreliability):
        return []
    return [Note(f"{reason} Its outcomes count only once a label confirms them.", "warn")]


def build_caveat_notes(verdict: Verdict, trials: Sequence[Trial]) -> list[Note]:
    """Return the caveats that an approver must see, about `verdict` and the campaign's `trials`."""
    notes = build_unreliability_notes(verdict)
    if verdict.untested:
        text = (
            f"Untested: {'; '.join(verdict.untested)}. Simulation expects failure there, so this "
            f"part of the operating range (at most {format_percent(verdict.untested_share)}) was "
            "left out of the certify trials and counted as failing."
        )
        notes.append(Note(text, "warn"))
    if irregular_counts := _format_irregular_counts(verdict, trials):
        notes.append(Note(f"Trials to look at below: {irregular_counts}.", "warn"))
    if verdict.decision == "UNDECIDED" and verdict.budget_left and verdict.trials_left:
        text = (
            f"A decision is likely to need about {format_count(verdict.trials_left, 'more trial')}"
            f", and the budget has {verdict.budget_left:,} left."
        )
        notes.append(Note(text))
    error_rate = f"{PERCENT_PER_UNIT * (1 - verdict.confidence):.3g}%"
    text = (
        f"A policy below the requirement gets GO in at most {error_rate} of campaigns. That holds "
        "for one campaign, not for retrying until GO: whoever signs should know of every other "
        "campaign on this policy."
    )
    return [*notes, Note(text)]


def _format_irregular_counts(verdict: Verdict, trials: Sequence[Trial]) -> str:
    overruled_count = sum(
        (trial.purpose, trial.outcome, trial.monitor_outcome) == ("certify", "success", "failure")
        for trial in trials
    )
    unproven_count = sum(bool(trial.missing_evidence) for trial in trials)
    counts = {
        "void": verdict.counts.void - unproven_count,
        "labelled a success without the evidence, so unknown": unproven_count,
        "skipped": verdict.counts.skipped,
        "awaiting a label": verdict.counts.awaiting_label,
        "corrected": verdict.counts.relabelled,
        "labelled a success in certification against the scorer's outcome": overruled_count,
    }
    return ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
