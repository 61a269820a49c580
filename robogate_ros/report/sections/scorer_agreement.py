"""The scorer's agreement with the labels, which matters because production has no labels."""

from collections.abc import Sequence

from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import DETECTOR_SOURCE, HOOK_SOURCE, SCORER_SOURCE, Trial
from robogate_ros.report.kit.blocks import Note, PageBlock, PageSection, Paragraph, TableBlock
from robogate_ros.report.kit.formatting import format_count, format_outcome, format_truncation_note
from robogate_ros.report.outcome_sources import get_predicted_outcome, get_source_name

_MAX_TABLE_ROWS = 10


def build_scorer_agreement_section(spec: Spec, trials: Sequence[Trial]) -> PageSection:
    """Return the section on `trials` that the scorer of `spec` predicted, and did not decide."""
    title = "Scorer against labels"
    compared_trials = [
        trial
        for trial in trials
        if trial.success is not None
        and trial.source not in (SCORER_SOURCE, HOOK_SOURCE)
        and get_predicted_outcome(spec, trial)
    ]
    if not compared_trials:
        return PageSection(title, [])
    disagreements = [trial for trial in compared_trials if trial.monitor_outcome != trial.outcome]
    agreement_count = len(compared_trials) - len(disagreements)
    has_detector = any(trial.source == DETECTOR_SOURCE for trial in compared_trials)
    reference = "recorded outcome" if has_detector else "label"
    blocks: list[PageBlock] = [
        Paragraph(
            f"The scorer's own outcome agrees with the {reference} in {agreement_count:,} of "
            f"{format_count(len(compared_trials), 'trial')}. The verdict rests on the {reference}s."
        )
    ]
    # A success detector decides in deployment too, so the scorer's errors do not matter there.
    missed_failures = [t for t in disagreements if not t.success and not t.detector_outcome]
    if missed_failures:
        flagged_count = sum(trial.needs_label for trial in missed_failures)
        warning = (
            f"The scorer took {format_count(len(missed_failures), 'labelled failure')} for a "
            f"success, and asked for a label in {flagged_count:,} of them. In deployment nobody "
            "labels, so such failures would not count against GO."
        )
        blocks.append(Note(warning, "warn"))
    if disagreements:
        blocks.append(_build_disagreement_table(disagreements))
    return PageSection(title, blocks)


def _build_disagreement_table(trials: Sequence[Trial]) -> TableBlock:
    rows = [
        (
            f"Trial {trial.id}",
            trial.purpose,
            format_outcome(trial.outcome, trial.failure_mode),
            get_source_name(trial),
            format_outcome(trial.monitor_outcome, trial.monitor_failure_mode)
            + (", unsure" if trial.needs_label else ""),
            trial.note,
        )
        for trial in sorted(trials, key=lambda trial: trial.purpose)[:_MAX_TABLE_ROWS]
    ]
    title = "Disagreements" + format_truncation_note(len(rows), len(trials))
    return TableBlock(["Trial", "Purpose", "Label", "By", "Scorer", "Note"], rows, title)
