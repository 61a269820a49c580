"""The HTML page of a checkpoint ranking, and the text that the terminal output shares."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robogate_ros.offline.bootstrap import MIN_SAMPLE_SIZE
from robogate_ros.offline.ranking import CheckpointRank, CheckpointRanking, MetricEstimate
from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import (
    BulletList,
    DefinitionList,
    Figure,
    IntervalCell,
    MetricTile,
    Note,
    PageBlock,
    PageSection,
    Paragraph,
    TableBlock,
    TableCell,
)
from robogate_ros.report.kit.chart import Chart
from robogate_ros.report.kit.page import Page

METRIC_LABELS = {"ci_mse": "CI-MSE", "mse": "Plain MSE"}
MAX_LISTED_NAMES = 8
MAX_TIE_ROWS = 5


def build_rank_page(ranking: CheckpointRanking) -> Page:
    """Build rank.html from `ranking`."""
    best, execution = ranking.checkpoints[0], ranking.execution
    executed_steps = "{}:{}".format(*execution.executed) if execution.executed else "all"
    ties = describe_ties(ranking)
    settings = [
        ("Chunks averaged", str(execution.ensemble)),
        ("Chunk steps executed", executed_steps),
        ("Warping band", str(execution.window)),
    ]
    return Page(
        kind="checkpoint ranking",
        subject=Path(ranking.dataset).name,
        headline=best.name,
        answer=format_summary(ranking),
        tone="warn" if best.tied_with else "plain",
        tiles=[
            MetricTile("Its CI-MSE", f"{best.ci_mse.value:.2e}", _get_error_unit(ranking)),
            MetricTile(
                "Checkpoints", str(len(ranking.checkpoints)), f"{len(best.tied_with)} tied with it"
            ),
            MetricTile(
                "Episodes", f"{ranking.episodes:,}", f"{ranking.critical_frames:,} critical frames"
            ),
        ],
        summary=[Note("A ranking says where to spend trials. It certifies nothing.")],
        sections=[
            PageSection("Ranking", [_build_ranking_table(ranking)]),
            PageSection("Statistical ties", [BulletList(ties)] if ties else []),
            PageSection("Correlation with rollouts", _build_rollout_figures(ranking)),
            PageSection(
                "Method",
                [
                    Paragraph(describe_inputs(ranking)),
                    DefinitionList(settings, "Execution"),
                    DefinitionList(list(ranking.signals.items()), "Signals"),
                ],
            ),
        ],
    )


def format_summary(ranking: CheckpointRanking) -> str:
    """Return the best checkpoint of `ranking` and whether its lead is significant."""
    best = ranking.checkpoints[0]
    if len(ranking.checkpoints) == 1:
        return f"{best.name} is the only checkpoint."
    if best.ci_mse.interval is None:
        return (
            f"{best.name} has the lowest CI-MSE, but telling checkpoints apart takes "
            f"{MIN_SAMPLE_SIZE} episodes or more."
        )
    if best.tied_with:
        return (
            f"{best.name} has the lowest CI-MSE, but these episodes cannot tell it apart "
            f"from {_format_names(best.tied_with)}."
        )
    return f"{best.name} has the lowest CI-MSE, apart from all others at 95% confidence."


def describe_ties(ranking: CheckpointRanking) -> list[str]:
    """Return a sentence for each top checkpoint of `ranking` that ties with a lower-ranked one."""
    sentences, higher_names = [], set()
    for checkpoint in ranking.checkpoints[:MAX_TIE_ROWS]:
        higher_names.add(checkpoint.name)
        if tied_names := [name for name in checkpoint.tied_with if name not in higher_names]:
            sentences.append(
                f"{checkpoint.name} cannot be told apart from {_format_names(tied_names)}."
            )
    return sentences


def describe_correlations(ranking: CheckpointRanking) -> list[str]:
    """Return a sentence for each metric of `ranking` on its correlation with rollout success."""
    return [
        f"{METRIC_LABELS[metric]} against rollout success: "
        + (
            f"rank correlation {format_estimate(correlation, '+.2f')}; -1 is perfect."
            if correlation
            else "no rank correlation, which takes three checkpoints that differ."
        )
        for metric, correlation in ranking.correlations.items()
    ]


def describe_inputs(ranking: CheckpointRanking) -> str:
    """Return the frame counts, action representation and error unit of `ranking`."""
    text = (
        f"{ranking.critical_frames:,} of {ranking.frames:,} frames in {ranking.episodes:,} "
        f"episodes are critical. Actions are read as {ranking.signals['actions']}, "
        f"and errors are in {_get_error_unit(ranking)}."
    )
    if ranking.episodes_without_intervals:
        names = _format_names(ranking.episodes_without_intervals)
        text += f" These episodes have no interval, and count only in plain MSE: {names}."
    return text


def format_estimate(estimate: MetricEstimate, format_spec: str = ".2e") -> str:
    """Format `estimate` as "value (lower to upper)", with `format_spec` for each number."""
    if estimate.interval is None:
        return f"{estimate.value:{format_spec}}"
    lower, upper = estimate.interval
    return f"{estimate.value:{format_spec}} ({lower:{format_spec}} to {upper:{format_spec}})"


def format_possible_ranks(checkpoint: CheckpointRank) -> str:
    """Format the possible ranks of `checkpoint` as "1 to 3", or as one number."""
    return " to ".join(map(str, dict.fromkeys(checkpoint.possible_ranks)))


def format_success_rate(checkpoint: CheckpointRank) -> str:
    """Format the rollout success rate of `checkpoint` in percent, or "" if it has none."""
    return "" if checkpoint.success_rate is None else f"{checkpoint.success_rate:.0%}"


def _get_error_unit(ranking: CheckpointRanking) -> str:
    return "square metres" if ranking.in_metres else "action units squared"


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(names[:MAX_LISTED_NAMES]) + suffix


def _build_ranking_table(ranking: CheckpointRanking) -> TableBlock:
    intervals = [
        checkpoint.ci_mse.interval or (checkpoint.ci_mse.value, checkpoint.ci_mse.value)
        for checkpoint in ranking.checkpoints
    ]
    axis = _build_error_axis("", [bound for interval in intervals for bound in interval])
    rows: list[list[TableCell]] = [
        [
            checkpoint.name,
            checkpoint.rank,
            format_possible_ranks(checkpoint),
            IntervalCell(
                float(axis.normalize_values(checkpoint.ci_mse.value)),
                float(axis.normalize_values(lower)),
                float(axis.normalize_values(upper)),
                format_estimate(checkpoint.ci_mse),
            ),
            format_estimate(checkpoint.mse),
            format_success_rate(checkpoint),
        ]
        for checkpoint, (lower, upper) in zip(ranking.checkpoints, intervals, strict=True)
    ]
    headers = ["Checkpoint", "Rank", "Could be", "CI-MSE, log scale", "Plain MSE"]
    if ranking.correlations:
        headers.append("Success")
    return TableBlock(headers, [row[: len(headers)] for row in rows], "With 95% intervals")


def _build_rollout_figures(ranking: CheckpointRanking) -> list[PageBlock]:
    checkpoints = [entry for entry in ranking.checkpoints if entry.success_rate is not None]
    success_rates = np.array([checkpoint.success_rate for checkpoint in checkpoints])
    figures: list[PageBlock] = []
    for metric, caption in zip(ranking.correlations, describe_correlations(ranking), strict=True):
        label = METRIC_LABELS[metric]
        errors = [getattr(checkpoint, metric).value for checkpoint in checkpoints]
        chart = Chart(_build_error_axis(label, errors), ChartAxis("Success", 0, 1, percent=True))
        chart.add_points(errors, success_rates)
        figures.append(Figure(label, [chart], caption))
    return figures


def _build_error_axis(label: str, errors: Sequence[float]) -> ChartAxis:
    max_error = max(errors) or 1.0
    return ChartAxis(label, max(min(errors), 1e-6 * max_error) / 1.2, 1.2 * max_error, log=True)
