"""The page of a paired comparison of two policies."""

from collections import Counter
from pathlib import Path

import numpy as np

from robogate_ros.campaign.comparison import Comparison, ComparisonResult
from robogate_ros.domain.units import PERCENT_PER_UNIT
from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import (
    BarCell,
    ColumnLayout,
    DefinitionList,
    Figure,
    MetricTile,
    Note,
    PageBlock,
    PageSection,
    Paragraph,
    SignatureBlock,
    TableBlock,
)
from robogate_ros.report.kit.chart import Chart
from robogate_ros.report.kit.formatting import format_identifier
from robogate_ros.report.kit.page import Page
from robogate_ros.report.outcome_sources import format_source_counts
from robogate_ros.report.publication import OutputFile, publish_verdict
from robogate_ros.report.sections.audit_trail import build_attempt_entries
from robogate_ros.report.sections.conditions import build_conditions_list
from robogate_ros.report.sections.failures import build_count_cell
from robogate_ros.report.sections.safety import build_inferred_collision_blocks, build_safety_blocks
from robogate_ros.report.sections.verdict import (
    DECISION_TONES,
    build_evidence_tile,
    build_unreliability_notes,
)
from robogate_ros.system.file_types import PAGE

_MAX_PLOTTED_POINTS = 400
_CAVEAT = (
    "This compares two success rates and certifies neither. Its error rate holds for one "
    "comparison, not for retrying until the candidate wins."
)


def write_comparison_report(comparison: Comparison, path: str | Path) -> Path:
    """Write the page of `comparison` to the HTML file `path`, and return that path."""
    output = OutputFile(Path(path), PAGE, lambda: _build_page(comparison).render_html())
    publish_verdict(
        [output], comparison.campaigns, lambda: comparison.result(regions=False).decision
    )
    return output.path


def _format_headline(result: ComparisonResult) -> str:
    """A favourable finding is the headline only if it is a GO."""
    if result.harmed:
        return "BROKE A LIMIT"
    is_overruled = result.decision != "GO" and result.finding in ("better", "no_worse")
    is_denied = result.decision == "NO_GO" and result.finding == "undecided"
    headline = result.decision if is_overruled or is_denied else result.finding
    return format_identifier(headline).upper()


def _build_page(comparison: Comparison) -> Page:
    result, candidate = comparison.result(), comparison.candidate
    conditions = build_conditions_list(
        candidate.spec, "Compared on these conditions", candidate.state.no_effect
    )
    return Page(
        kind="comparison",
        subject=f"{result.candidate} against {result.baseline}",
        headline=_format_headline(result),
        answer=result.summary,
        tone=DECISION_TONES[result.decision],
        tiles=_build_tiles(result),
        summary=[conditions, Note(_CAVEAT)],
        sections=[
            PageSection("Pairs", _build_pair_blocks(comparison, result) if result.pairs else []),
            PageSection("Where they differ", _build_region_blocks(result) if result.pairs else []),
            PageSection("How they fail", _build_failure_mode_blocks(comparison)),
            PageSection("Audit trail", _build_audit_trail_blocks(comparison)),
        ],
    )


def _build_tiles(result: ComparisonResult) -> list[MetricTile]:
    lower, upper = PERCENT_PER_UNIT * result.lower, PERCENT_PER_UNIT * result.upper
    return [
        MetricTile(
            "Candidate less baseline", f"{lower:+.1f} to {upper:+.1f}", "points of success rate"
        ),
        MetricTile("Pairs", f"{result.pairs:,}", f"{result.unknown:,} with an unknown outcome"),
        MetricTile(
            "Won, lost",
            f"{result.only_candidate:,}, {result.only_baseline:,}",
            "pairs, by the candidate",
        ),
        build_evidence_tile(result.evidence),
    ]


def _build_pair_blocks(comparison: Comparison, result: ComparisonResult) -> list[PageBlock]:
    counts = {
        "Both succeeded": result.both,
        "Only the candidate": result.only_candidate,
        "Only the baseline": result.only_baseline,
        "Neither": result.neither,
        "Unknown": result.unknown,
    }
    rows = [(name, BarCell(count / result.pairs, f"{count:,}")) for name, count in counts.items()]
    table = TableBlock(["Outcome", "Pairs"], rows)
    return [ColumnLayout([_build_bounds_figure(comparison, result)], [table])]


def _build_bounds_figure(comparison: Comparison, result: ComparisonResult) -> Figure:
    history = comparison.compute_bounds_history()
    stride = len(history) // _MAX_PLOTTED_POINTS + 1
    # Counted from the end, so that the final bounds are plotted.
    pair_counts, lower, upper = np.array(history[::-stride][::-1]).T
    lower, upper = PERCENT_PER_UNIT * lower, PERCENT_PER_UNIT * upper
    chart = Chart(
        ChartAxis("pairs", 0, result.pairs, integer=True),
        ChartAxis("candidate less baseline (points)", -PERCENT_PER_UNIT, PERCENT_PER_UNIT),
    )
    chart.add_band(pair_counts, lower, upper)
    chart.add_horizontal_line(0, "limit", "no difference")
    chart.add_line(pair_counts, upper, "second", "upper bound")
    chart.add_line(pair_counts, lower, "main", "lower bound")
    if result.margin:
        chart.add_horizontal_line(-PERCENT_PER_UNIT * result.margin, "bad", "margin")
    caption = "Each bound is one-sided, and holds however often it was read."
    return Figure("Bounds over pairs", [chart], caption)


def _build_region_blocks(result: ComparisonResult) -> list[PageBlock]:
    if not result.regions:
        return [Paragraph("No region stands out in these pairs.")]
    rows = [
        (
            region.text,
            region.pairs,
            BarCell(region.only_candidate / region.pairs, f"{region.only_candidate:,}", "good"),
            BarCell(region.only_baseline / region.pairs, f"{region.only_baseline:,}", "bad"),
        )
        for region in result.regions
    ]
    return [
        TableBlock(["Region", "Pairs", "Only the candidate succeeded", "Only the baseline"], rows),
        Paragraph("The regions were chosen after seeing the trials, so they carry no error rate."),
    ]


def _build_failure_mode_blocks(comparison: Comparison) -> list[PageBlock]:
    pairs = comparison.get_pairs()
    baseline_counts, candidate_counts = (
        Counter(
            format_identifier(pair[index].failure_mode)
            for pair in pairs
            if pair[index].success is False
        )
        for index in (0, 1)
    )
    rows = [
        (
            mode,
            build_count_cell(candidate_counts[mode], len(pairs)),
            build_count_cell(baseline_counts[mode], len(pairs)),
        )
        for mode, _ in (baseline_counts + candidate_counts).most_common()
    ]
    return [TableBlock(["Failure mode", "Candidate", "Baseline"], rows)] if rows else []


def _build_audit_trail_blocks(comparison: Comparison) -> list[PageBlock]:
    blocks: list[PageBlock] = []
    for role, campaign in (("Candidate", comparison.candidate), ("Baseline", comparison.baseline)):
        verdict = campaign.verdict()
        counts = verdict.counts
        entries = [
            ("Policy hash", verdict.policy_hash),
            ("Spec hash", verdict.spec_hash),
            ("Seed and software", f"{verdict.seed}, robogate_ros {verdict.version}"),
            *build_attempt_entries(verdict),
            ("Void, skipped, corrections", f"{counts.void}, {counts.skipped}, {counts.relabelled}"),
            ("Awaiting a label", f"{counts.awaiting_label:,}"),
            ("Outcomes decided by", format_source_counts(campaign.trials)),
        ]
        blocks.append(DefinitionList(entries, f"{role}: {verdict.policy}"))
        blocks += build_safety_blocks(verdict, campaign.safety.read_state())
        blocks += build_inferred_collision_blocks(campaign.trials)
        blocks += build_unreliability_notes(verdict)
    return [*blocks, SignatureBlock()]
