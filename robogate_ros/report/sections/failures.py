"""Failure statistics: modes, stages, force closure and termination."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.trial import Termination, Trial
from robogate_ros.report.kit.blocks import (
    BarCell,
    ColumnLayout,
    PageBlock,
    PageSection,
    Paragraph,
    TableBlock,
)
from robogate_ros.report.kit.formatting import format_identifier, format_percent
from robogate_ros.report.last_stage import find_last_stage, get_initial_stage
from robogate_ros.risk.findings import Findings

_MAX_LOADED_ASSESSMENTS = 1000  # Loading them is the slow part of a large report.
_LOAD_MARGIN_BIN_EDGES = (0.0, 1.0, 1.25, 1.5, 2.0, 3.0, np.inf)
_TERMINATION_LABELS: dict[Termination, str] = {
    "right": 'said "done" at the right time',
    "early": "said it early",
    "late": "said it late",
    "never": "never said it",
}
_SAMPLING_BIAS_NOTE = (
    "These count explore trials too, which seek failure: they are not production's rates."
)


def build_failures_section(campaign: Campaign, findings: Findings) -> PageSection:
    """Return the section on how the trials of `campaign` failed, and where, from its `findings`."""
    trials = [trial for trial in campaign.trials if trial.success is not None]
    failed_trials = [trial for trial in trials if not trial.success]
    blocks = build_failure_mode_blocks([trial.failure_mode for trial in failed_trials], findings)
    left = [*_build_stage_blocks(campaign, failed_trials), *_build_termination_blocks(trials)]
    if right := _build_force_closure_blocks(trials):
        blocks.append(ColumnLayout(left, right))
    else:
        blocks += left
    if blocks and any(trial.purpose == "explore" for trial in trials):
        blocks.insert(0, Paragraph(_SAMPLING_BIAS_NOTE))
    return PageSection("How it fails", blocks)


def build_failure_mode_blocks(
    failure_modes: Sequence[str | None], findings: Findings
) -> list[PageBlock]:
    """Return a table of the frequency and the region of each mode, or nothing if there are none.

    Args:
        failure_modes: One entry for each failed trial: any string, or None.
        findings: Gives the region of each mode.
    """
    if not any(failure_modes):
        return []
    regions = {zone.failure_mode: zone.text for zone in findings.failure_modes}
    rows = [
        (
            format_identifier(mode),
            build_count_cell(count, len(failure_modes)),
            regions.get(mode, ""),
        )
        for mode, count in Counter(failure_modes).most_common()
    ]
    return [TableBlock(["Mode", "Failures", "Likeliest at"], rows, "Failure modes")]


def build_count_cell(count: int, total: int, show_total: bool = False) -> BarCell:
    """Return a bar for `count` out of `total`: "3 (25%)", or with `show_total` "3 of 12 (25%)"."""
    denominator = f" of {total:,}" if show_total else ""
    return BarCell(count / total, f"{count:,}{denominator} ({format_percent(count / total)})")


def _build_stage_blocks(campaign: Campaign, failed_trials: Sequence[Trial]) -> list[PageBlock]:
    stages = campaign.spec.task_definition.stages
    if not stages:
        return []
    stages = tuple(dict.fromkeys((get_initial_stage(campaign.spec), *stages)))
    sample = failed_trials[:: -(-len(failed_trials) // _MAX_LOADED_ASSESSMENTS) or 1]
    assessments = [assessment for trial in sample if (assessment := campaign.assessment(trial.id))]
    if not assessments:
        return []
    counts = Counter(find_last_stage(campaign.spec, assessment) for assessment in assessments)
    rows = [
        (format_identifier(stage), build_count_cell(counts[stage], len(assessments)))
        for stage in stages
    ]
    title = "Last stage reached"
    if len(sample) < len(failed_trials):
        title += f", in {len(sample):,} of the {len(failed_trials):,} failures"
    return [TableBlock(["Stage", "Failures"], rows, title)]


def _build_force_closure_blocks(trials: Sequence[Trial]) -> list[PageBlock]:
    """Return the success rate in each bin of the trials' minimum load margin."""
    margins = np.array([trial.measures.get("load_margin", np.nan) for trial in trials])
    if np.isnan(margins).all():
        return []
    successes = np.array([trial.success for trial in trials], dtype=bool)
    lacks_closure = np.array([trial.measures.get("epsilon", 1.0) <= 0 for trial in trials])
    bins = [("no force closure", lacks_closure)]
    for low, high in pairwise(_LOAD_MARGIN_BIN_EDGES):
        label = f"{low:g} and over" if np.isinf(high) else f"{low:g} to {high:g}"
        bins.append((label, ~lacks_closure & (margins >= low) & (margins < high)))
    bins.append(("unknown", ~lacks_closure & np.isnan(margins)))
    rows = [
        (label, build_count_cell(int(successes[mask].sum()), int(mask.sum()), show_total=True))
        for label, mask in bins
        if mask.any()
    ]
    return [
        TableBlock(["Lowest load margin", "Succeeded"], rows, "Force closure against outcome"),
        Paragraph(
            "The load margin is the factor by which the load could grow before the grasp fails. "
            "It is estimated from the load that the grasp carries, and the declared gripper and "
            "object."
        ),
    ]


def _build_termination_blocks(trials: Sequence[Trial]) -> list[PageBlock]:
    trials = [trial for trial in trials if trial.termination]
    if not trials:
        return []
    counts = Counter(trial.termination for trial in trials)
    # Reaching the goal and declaring it are separate abilities of a policy.
    goal_count = sum(
        bool(trial.success) or trial.termination in ("right", "late") for trial in trials
    )
    rows = [("reached the goal", build_count_cell(goal_count, len(trials)))]
    rows += [
        (label, build_count_cell(counts[termination], len(trials)))
        for termination, label in _TERMINATION_LABELS.items()
    ]
    return [TableBlock(["The policy", "Trials"], rows, "Termination")]
