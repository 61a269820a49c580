"""Each criterion of a verdict, with its estimate and its anytime-valid bounds."""

from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.verdict import CriterionResult, CriterionStatus, Verdict
from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import (
    BadgeCell,
    BulletList,
    ColumnLayout,
    Figure,
    IntervalCell,
    PageSection,
    TableBlock,
    Tone,
)
from robogate_ros.report.kit.chart import Chart
from robogate_ros.report.kit.formatting import capitalize_first_letter, format_exact_percent

_STATUS_TONES: dict[CriterionStatus, Tone] = {"pass": "good", "fail": "bad", "undecided": "warn"}


def build_criteria_section(verdict: Verdict, history: Sequence[CriterionResult]) -> PageSection:
    """Return the section with a row for each criterion.

    Args:
        verdict: The campaign's verdict.
        history: The success rate's criterion after increasing numbers of certify trials.
    """
    figures = [_build_bounds_figure(history, verdict.success.threshold)] if history else []
    details = ColumnLayout(figures, [_build_explanation(verdict.confidence)])
    return PageSection("Criteria", [_build_criteria_table(verdict.criteria), details])


def _build_criteria_table(criteria: Sequence[CriterionResult]) -> TableBlock:
    headers = ["Criterion", "Status", "Estimate and bounds", "Good", "Bad", "Unknown"]
    rows = [
        (
            capitalize_first_letter(criterion.requirement),
            BadgeCell(criterion.status, _STATUS_TONES[criterion.status]),
            _build_estimate_cell(criterion),
            criterion.good,
            criterion.bad,
            criterion.unknown,
        )
        for criterion in criteria
    ]
    return TableBlock(headers, rows)


def _build_estimate_cell(criterion: CriterionResult) -> IntervalCell | str:
    estimate = criterion.format_value(criterion.estimate)
    lower, upper = criterion.lower, criterion.upper
    if lower is None or upper is None:
        return estimate
    start, end = min(lower, criterion.threshold), max(upper, criterion.threshold)
    padding = 0.25 * (end - start)
    max_value = 1 if criterion.unit == "%" else np.inf
    span = (max(start - padding, 0), min(end + padding, max_value))
    text = f"{estimate} ({criterion.format_value(lower)} to {criterion.format_value(upper)})"
    return IntervalCell(criterion.estimate, lower, upper, text, span, criterion.threshold)


def _build_bounds_figure(history: Sequence[CriterionResult], required_rate: float) -> Figure:
    trial_counts, lower, upper = np.array(
        [(criterion.trials, criterion.lower, criterion.upper) for criterion in history]
    ).T
    chart = Chart(
        ChartAxis("certify trials", 0, trial_counts[-1], integer=True),
        ChartAxis("success rate", 0, 1, percent=True),
    )
    chart.add_band(trial_counts, lower, upper)
    chart.add_horizontal_line(required_rate, "limit", "required")
    chart.add_line(trial_counts, upper, "second", "upper bound")
    chart.add_line(trial_counts, lower, "main", "lower bound")
    caption = "GO needs the lower bound to reach the requirement."
    return Figure("Bounds over trials", [chart], caption)


def _build_explanation(confidence: float) -> BulletList:
    return BulletList(
        [
            f"Each bound is one-sided, at {format_exact_percent(confidence)} confidence, and holds "
            "however often it was read.",
            "Only certify trials count towards a rate. They are independent random draws from the "
            "operating conditions. Explore trials hunt for failures.",
            "A trial with an unknown result counts against whichever decision it would help.",
            "One confirmed collision, stop or broken limit inside the operating range is NO GO.",
        ],
        "How to read this",
    )
