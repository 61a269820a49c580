"""The checkpoints of a selection: their table, their bounds over trials, and their failures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.selection.result import CheckpointResult
from robogate_ros.domain.axis import ChoiceAxis, ConditionAxis, FloatArray
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import Decision
from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import (
    BadgeCell,
    ColumnLayout,
    Figure,
    IntervalCell,
    PageBlock,
    Paragraph,
    TableBlock,
    TableCell,
    Tone,
)
from robogate_ros.report.kit.chart import Chart
from robogate_ros.report.kit.formatting import (
    format_conditions,
    format_count,
    format_identifier,
    format_truncation_note,
)
from robogate_ros.report.sections.risk_figures import build_chart_axis

_STATUS_TONES: dict[Decision, Tone] = {"GO": "good", "NO_GO": "bad", "UNDECIDED": "plain"}
_MAX_PLOTTED_POINTS = 100
_MAX_LISTED_FAILURES = 5
_BOUNDS_EXPLANATION = (
    "The horizontal axis counts the trials of all checkpoints, so a checkpoint's bounds are flat "
    "while another runs. It is certified when its lower bound reaches the requirement."
)


@dataclass(frozen=True)
class CheckpointView:
    """The `result` of one checkpoint, with its `campaign`."""

    result: CheckpointResult
    campaign: Campaign

    @property
    def trials(self) -> list[Trial]:
        """Its certify trials with a known outcome or a safety violation."""
        return [
            trial
            for trial in self.campaign.trials
            if trial.purpose == "certify" and (trial.success is not None or _has_failed(trial))
        ]


def build_checkpoint_table(checkpoints: Sequence[CheckpointResult], title: str = "") -> TableBlock:
    """Return a table with `title`, and a row for each of `checkpoints`."""
    rows: list[Sequence[TableCell]] = []
    for checkpoint in checkpoints:
        success, interval = checkpoint.verdict.success, None
        if success.trials and success.lower is not None and success.upper is not None:
            estimate, lower, upper = map(
                success.format_value, (success.estimate, success.lower, success.upper)
            )
            interval = IntervalCell(
                success.estimate,
                success.lower,
                success.upper,
                f"{estimate} ({lower} to {upper})",
                limit=success.threshold,
            )
        rows.append(
            (
                checkpoint.policy,
                BadgeCell(checkpoint.status_text, _STATUS_TONES[checkpoint.verdict.decision]),
                interval or "-",
                f"{success.good:,} of {success.trials:,}",
                f"{100 * checkpoint.error_fraction:.2g}%",
            )
        )
    headers = ["Checkpoint", "Status", "Success rate and bounds", "Successes", "Error fraction"]
    return TableBlock(headers, rows, title)


def build_bounds_blocks(
    views: Sequence[CheckpointView], trial_count: int, is_compact: bool = False
) -> list[PageBlock]:
    """Return a figure for each of `views`, over the selection's `trial_count`.

    With `is_compact`, the figures are lower and have no explanation.
    """
    height = 130 if is_compact else 200
    figures: list[PageBlock] = [_build_bounds_figure(view, trial_count, height) for view in views]
    return figures if is_compact or not figures else [Paragraph(_BOUNDS_EXPLANATION), *figures]


def build_failure_blocks(views: Sequence[CheckpointView], leader_count: int) -> list[PageBlock]:
    """Return the failed trials of the first `leader_count` of `views` that have an outcome.

    They are drawn on the two conditions that best separate the failures of all `views`.
    """
    if not (views := [view for view in views if view.trials]):
        return []
    blocks: list[PageBlock] = []
    axes = _rank_axes(views)[:2]
    for view in views[:leader_count]:
        trials, name = view.trials, view.result.policy
        if not (failed_trials := list(filter(_has_failed, trials))):
            blocks.append(
                Paragraph(f"{name} has no failure in {format_count(len(trials), 'trial')}.")
            )
        elif axes:
            table = _build_failure_table(view, failed_trials)
            blocks.append(ColumnLayout([_build_failure_figure(view, axes)], [table]))
        else:
            blocks.append(_build_failure_table(view, failed_trials))
    return blocks


def _has_failed(trial: Trial) -> bool:
    return trial.success is False or trial.has_safety_violation


def _build_bounds_figure(view: CheckpointView, trial_count: int, height: int) -> Figure:
    success = view.result.verdict.success
    history = view.campaign.compute_bounds_history(_MAX_PLOTTED_POINTS)
    trials = [trial for trial in view.campaign.trials if trial.purpose == "certify"]
    # A trial that ran apart from the selection has no blind id until the selection resumes.
    blind_ids = [0, *(trial.blind_id or trial_count for trial in trials)]
    steps = np.array([(0, 0, 1), *((blind_ids[r.trials], r.lower, r.upper) for r in history)])
    x = np.r_[0, np.repeat(steps[1:, 0], 2), trial_count]
    lower, upper = np.repeat(steps[:, 1:], 2, axis=0).T
    chart = Chart(
        ChartAxis("trial of the selection", 0, trial_count, integer=True),
        ChartAxis("success rate", 0, 1, percent=True),
        height,
    )
    chart.add_band(x, lower, upper)
    chart.add_horizontal_line(success.threshold, "limit", "required")
    chart.add_line(x, upper, "second", "upper bound")
    chart.add_line(x, lower, "main", "lower bound")
    failed_ids = [trial.blind_id or trial_count for trial in trials if _has_failed(trial)]
    chart.add_points(failed_ids, [0.05] * len(failed_ids), "bad", "failure")
    return Figure(f"{view.result.policy}: {success.good:,} of {success.trials:,}", [chart])


def _rank_axes(views: Sequence[CheckpointView]) -> list[ConditionAxis]:
    """Order the conditions that vary by the squared correlation of their values with failure."""
    space = views[0].campaign.spec.space
    trials = [trial for view in views for trial in view.trials]
    failures = np.array(list(map(_has_failed, trials)), dtype=float)
    failures -= failures.mean()
    matrix = space.to_matrix([trial.actual_conditions for trial in trials])
    scored_axes = []
    for axis, values in zip(space.axes, matrix.T, strict=True):
        if np.ptp(values) > 0:
            is_choice = isinstance(axis, ChoiceAxis)
            features = values[:, None] == np.unique(values) if is_choice else values[:, None]
            scored_axes.append((((failures @ features) ** 2 / features.var(axis=0)).max(), axis))
    return [axis for _, axis in sorted(scored_axes, key=lambda pair: -pair[0])]


def _build_failure_figure(view: CheckpointView, axes: Sequence[ConditionAxis]) -> Figure:
    trials, space = view.trials, view.campaign.spec.space
    matrix = space.to_matrix([trial.actual_conditions for trial in trials])
    coordinates = [_add_jitter(axis, matrix[:, space.names.index(axis.name)]) for axis in axes]
    chart_axes = list(map(_build_operating_axis, axes))
    if len(axes) == 1:
        coordinates.append(np.array([trial.id for trial in trials], dtype=float))
        chart_axes.append(ChartAxis("its own trial", 0, trials[-1].id + 1, integer=True))
    chart, (x, y) = Chart(chart_axes[0], chart_axes[1]), coordinates
    has_failed = np.array(list(map(_has_failed, trials)))
    chart.add_points(x[~has_failed], y[~has_failed], "main", "success")
    chart.add_points(x[has_failed], y[has_failed], "bad", "failure")
    mode_counts = Counter(_describe_failure(trial) for trial in trials if _has_failed(trial))
    modes = ", ".join(f"{mode} {count:,}" for mode, count in mode_counts.most_common())
    title = f"{view.result.policy}: {has_failed.sum():,} of {len(trials):,} failed"
    return Figure(title, [chart], f"By mode: {modes}.")


def _build_operating_axis(axis: ConditionAxis) -> ChartAxis:
    if isinstance(axis, ChoiceAxis):
        return build_chart_axis(axis)
    low, high = axis.condition.operating_domain
    return replace(build_chart_axis(axis), low=low, high=high)


def _add_jitter(axis: ConditionAxis, values: FloatArray) -> FloatArray:
    if not isinstance(axis, ChoiceAxis):
        return values
    return values + np.random.default_rng(list(axis.name.encode())).uniform(-0.3, 0.3, len(values))


def _build_failure_table(view: CheckpointView, failed_trials: Sequence[Trial]) -> TableBlock:
    listed_trials = sorted(failed_trials, key=lambda trial: not trial.has_safety_violation)
    rows = [
        (
            str(trial.blind_id or "-"),
            _describe_failure(trial),
            format_conditions(view.campaign.spec.space, trial.actual_conditions),
        )
        for trial in listed_trials[:_MAX_LISTED_FAILURES]
    ]
    title = f"Failures of {view.result.policy}"
    title += format_truncation_note(len(rows), len(failed_trials))
    return TableBlock(["Trial", "Mode", "Conditions"], rows, title)


def _describe_failure(trial: Trial) -> str:
    if trial.final_breaches and not trial.failure_mode:
        return "exceeded limit"
    return format_identifier(trial.failure_mode)
