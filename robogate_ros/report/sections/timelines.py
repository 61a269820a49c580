"""Time series of the worst trials."""

import heapq
from collections.abc import Sequence

import numpy as np

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.assessment import Assessment, Interval
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.units import QUANTITY_UNITS
from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import Figure, PageBlock, PageSection, Paragraph
from robogate_ros.report.kit.chart import Chart, MarkStyle
from robogate_ros.report.kit.formatting import format_conditions, format_identifier, format_outcome

_MAX_FIGURES = 4
_MAX_CAPTIONED_ALARMS = 4
_MAX_PLOTTED_MARGIN = 6.0  # A higher axis limit would flatten the range near 1.
_INTERVAL_STYLES: tuple[MarkStyle, ...] = ("faint", "main")
_LABEL_HEIGHTS = (0.86, 0.76, 0.66)  # fractions of the force axis, in rotation to avoid overlap
_TIME_LABEL = f"time ({QUANTITY_UNITS['time']})"

# Lower ranks come first. Outside the operating range, the penalty is added.
_VIOLATION_RANK, _FAILURE_RANK, _SUCCESS_RANK = 0, 1, 4
_OUTSIDE_PENALTY = 2
_ORDER_NOTE = (
    "The worst of each kind of outcome, inside the operating range and outside it: safety "
    "violations first, then failures, then the lowest load margin. Shaded spans are the critical "
    "intervals."
)


def build_worst_trials_section(campaign: Campaign) -> PageSection:
    """Return the section that plots the worst scored trials of `campaign`."""
    figures: list[PageBlock] = []
    scored_trials = [trial for trial in campaign.trials if trial.monitor_outcome]
    for trial, is_operating in _rank_trials(campaign.spec, scored_trials):
        assessment = campaign.assessment(trial.id)
        if assessment and assessment.trace.get("t"):
            figures.append(_build_timeline_figure(campaign.spec, trial, is_operating, assessment))
        if len(figures) == _MAX_FIGURES:
            break
    return PageSection("Worst trials", [Paragraph(_ORDER_NOTE), *figures] if figures else [])


def _rank_trials(spec: Spec, trials: Sequence[Trial]) -> list[tuple[Trial, bool]]:
    """Return the worst trials, each with whether it is in the operating range.

    Groups of equal rank and failure mode take turns, so that four drops do not hide a collision.
    """
    matrix = spec.space.to_matrix([trial.actual_conditions for trial in trials])
    operating_flags = spec.space.is_in_operating_range(matrix).tolist()
    groups: dict[tuple[int, str], list[tuple[Trial, bool]]] = {}
    for trial, is_operating in zip(trials, operating_flags, strict=True):
        rank = _get_outcome_rank(trial) + (0 if is_operating else _OUTSIDE_PENALTY)
        groups.setdefault((rank, trial.failure_mode or ""), []).append((trial, is_operating))
    keyed_members = []
    for (rank, mode), members in groups.items():
        # Successes outside the operating range are the least informative, and follow all others.
        is_last = rank == _SUCCESS_RANK + _OUTSIDE_PENALTY
        worst = heapq.nsmallest(_MAX_FIGURES, members, key=lambda member: _get_sort_key(member[0]))
        keyed_members += [
            ((is_last, index, rank, mode), member) for index, member in enumerate(worst)
        ]
    return [member for _, member in sorted(keyed_members, key=lambda entry: entry[0])]


def _get_outcome_rank(trial: Trial) -> int:
    if trial.has_safety_violation or trial.has_inferred_collision:
        return _VIOLATION_RANK
    return _FAILURE_RANK if trial.success is False else _SUCCESS_RANK


def _get_sort_key(trial: Trial) -> float:
    """Order safety violations by time, since the verdict cites the first, and others by margin."""
    return trial.id if trial.has_safety_violation else trial.measures.get("load_margin", np.inf)


def _build_timeline_figure(
    spec: Spec, trial: Trial, is_operating: bool, assessment: Assessment
) -> Figure:
    alarms = "".join(
        f" At {alarm.t:.1f} s: {alarm.text.rstrip('.')}."
        for alarm in assessment.alarms[:_MAX_CAPTIONED_ALARMS]
    )
    location = "Inside" if is_operating else "Outside"
    conditions = format_conditions(spec.space, trial.actual_conditions)
    return Figure(
        f"Trial {trial.id}, {trial.purpose}: {format_outcome(trial.outcome, trial.failure_mode)}",
        _build_charts(assessment, spec.limits.force),
        f"{location} the operating range: {conditions}.{alarms}",
    )


def _build_charts(assessment: Assessment, force_limit: float | None) -> list[Chart]:
    """Return a chart of the force and, where it was measured, one of the load margin."""
    trace = assessment.trace
    t, force, margin = (
        np.array(trace.get(name) or [None] * len(trace["t"]), dtype=float)
        for name in ("t", "force", "load_margin")
    )
    end_time = max(float(t[-1]), *(alarm.t for alarm in assessment.alarms), 0.1)
    has_margin = bool(np.isfinite(margin).any())
    peak_force = float(np.nanmax(force, initial=1.0))
    # A limit far above the peak would flatten the curve.
    plotted_limit = force_limit if force_limit and peak_force > force_limit / 2 else 0.0
    force_chart = Chart(
        ChartAxis("" if has_margin else _TIME_LABEL, 0, end_time),
        ChartAxis(f"force ({QUANTITY_UNITS['force']})", 0, 1.6 * max(peak_force, plotted_limit)),
        height=160,
    )
    # The axis reaches past the lowest margin, or a firm grasp would be drawn off the chart.
    axis_limit = max(_MAX_PLOTTED_MARGIN, 3 * np.nanmin(margin) if has_margin else 0.0)
    max_margin = float(np.clip(1.15 * np.nanmax(margin, initial=0.0), 2.0, axis_limit))
    margin_chart = Chart(
        ChartAxis(_TIME_LABEL, 0, end_time), ChartAxis("load margin", 0, max_margin), height=140
    )
    charts = [force_chart, margin_chart] if has_margin else [force_chart]
    _add_intervals(charts, assessment.intervals)
    force_chart.add_line(t, force, "main", "force")
    if plotted_limit:
        force_chart.add_horizontal_line(plotted_limit, "limit", "limit")
    margin_chart.add_line(t, margin, "third", "load margin")
    margin_chart.add_horizontal_line(1.0, "limit", "limit")
    for alarm in assessment.alarms:
        for chart in charts:
            chart.add_vertical_line(alarm.t, "bad", "alarm")
    return charts


def _add_intervals(charts: Sequence[Chart], intervals: Sequence[Interval]) -> None:
    """Shade each interval in every chart, and label the first of each kind in the top chart."""
    top_chart = charts[0]
    labelled_kinds: set[str] = set()
    for index, interval in enumerate(intervals):
        style = _INTERVAL_STYLES[index % len(_INTERVAL_STYLES)]
        for chart in charts:
            chart.add_rectangle((interval.start, interval.end), (0, chart.y.high), style)
        if interval.kind not in labelled_kinds:
            y = top_chart.y.high * _LABEL_HEIGHTS[len(labelled_kinds) % len(_LABEL_HEIGHTS)]
            midpoint = (interval.start + interval.end) / 2
            top_chart.add_annotation(midpoint, y, format_identifier(interval.kind))
            labelled_kinds.add(interval.kind)
