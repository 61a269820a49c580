"""Report pages for suite and sweep results. The terminal prints the same tables."""

from collections import Counter

from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import (
    BadgeCell,
    Figure,
    IntervalCell,
    MetricTile,
    PageSection,
    Paragraph,
    TableBlock,
)
from robogate_ros.report.kit.chart import Chart
from robogate_ros.report.kit.formatting import format_identifier
from robogate_ros.report.kit.page import Page
from robogate_ros.report.sections.verdict import DECISION_TONES
from sim_bridge.suites.scorecard import (
    COMPONENT_WEIGHTS,
    MIN_PASS_SCORE,
    MIN_WARN_SCORE,
    MetricCheck,
)
from sim_bridge.suites.suite import SuiteResult
from sim_bridge.suites.sweep import SUCCESS_THRESHOLD, IntervalEstimate, SpeedCurve, SweepResult

_METRIC_FORMATS = {"cycle_time": "{:.2f} s", "collisions": "{:g}"}
_MAX_FAILURE_ROWS = 200


def build_suite_page(result: SuiteResult) -> Page:
    """Return the page of a suite's `result`."""
    scorecard, scenarios = result.scorecard, result.scenarios
    totals = Counter(scenario.category for scenario in scenarios)
    passes = Counter(scenario.category for scenario in scenarios if scenario.outcome == "success")
    check_rows = [_build_check_row(check) for check in scorecard.checks]
    category_rows = [(name, f"{passes[name]} of {total}") for name, total in totals.items()]
    component_rows = [
        (name, f"{points:.0f}", f"{COMPONENT_WEIGHTS[name]:.0%}")
        for name, points in scorecard.parts.items()
    ]
    explanation = Paragraph(
        f"The paper passes a score from {MIN_PASS_SCORE} and warns from {MIN_WARN_SCORE}. Its "
        "gates are on point estimates over chosen scenarios, so here they inform and never decide."
    )
    metrics_section = PageSection(
        "The paper's metrics",
        [
            TableBlock(["Metric", "Value", "Paper's gate", "Status"], check_rows),
            TableBlock(["Category", "Passed"], category_rows),
            TableBlock(["Part of the score", "Points", "Weight"], component_rows),
            explanation,
        ],
    )
    return Page(
        kind="scenario suite",
        subject=f"{result.policy} on {result.suite}",
        headline=f"{result.decision} ({result.evidence})",
        answer=result.summary,
        # As in a campaign's report, a simulated GO is not green.
        tone="plain" if result.decision == "GO" else DECISION_TONES[result.decision],
        tiles=[
            MetricTile("Paper's score", f"{scorecard.score:g} of 100", scorecard.grade),
            MetricTile("Scenarios passed", f"{passes.total()} of {len(scenarios)}"),
            MetricTile("Baseline", result.baseline or "none"),
        ],
        sections=[metrics_section, _build_failed_scenarios_section(result)],
    )


def build_sweep_page(result: SweepResult) -> Page:
    """Return the page of a sweep's `result`."""
    expert, policy = curves = result.expert, result.policy
    rate_rows = [
        (f"{speed:g}", _build_rate_cell(expert_rate), _build_rate_cell(rate), _build_gap_cell(gap))
        for speed, expert_rate, rate, gap in zip(
            result.speeds, expert.rates, policy.rates, result.gaps, strict=True
        )
    ]
    stage_rows = [
        (curve.policy, f"{speed:g}", _format_stage_counts(counts))
        for curve in curves
        for speed, counts in zip(result.speeds, curve.stages, strict=True)
        if counts
    ]
    closure_rows = [
        (curve.policy, name, f"{success_count} of {trial_count}")
        for curve in curves
        for name, (success_count, trial_count) in curve.closure.items()
    ]
    rate_table = TableBlock(
        ["Speed", expert.policy, policy.policy, "Paired gap, points"], rate_rows
    )
    stage_table = TableBlock(["Policy", "Speed", "Failures by first stage"], stage_rows)
    closure_table = TableBlock(["Policy", "Grasp", "Succeeded"], closure_rows)
    return Page(
        kind="speed sweep",
        subject=f"{policy.policy} against {expert.policy}",
        headline="Speed sweep (sim)",
        answer=f"{_describe_highest_speed(policy)}; {_describe_highest_speed(expert)}.",
        tiles=[
            MetricTile(f"Area under the curve, {curve.policy}", f"{curve.area:.2f}")
            for curve in curves
        ],
        summary=[_build_sweep_figure(result)],
        sections=[
            PageSection("Rates, with 95% intervals", [rate_table]),
            PageSection("Failures", [stage_table] if stage_rows else []),
            PageSection("Force closure", [closure_table]),
        ],
    )


def _build_failed_scenarios_section(result: SuiteResult) -> PageSection:
    rows = [
        (
            scenario.name,
            scenario.category,
            "inside" if scenario.in_operating_range else "outside",
            scenario.cause or scenario.harm or scenario.failure_mode or scenario.outcome,
        )
        for scenario in result.scenarios
        if scenario.outcome != "success" or scenario.harm
    ]
    suffix = f" ({_MAX_FAILURE_ROWS} of {len(rows):,})" if len(rows) > _MAX_FAILURE_ROWS else ""
    headers = [f"Failed scenario{suffix}", "Category", "Operating range", "Cause"]
    return PageSection("Failures", [TableBlock(headers, rows[:_MAX_FAILURE_ROWS])] if rows else [])


def _build_check_row(check: MetricCheck) -> tuple[str, str, str, BadgeCell]:
    def format_metric(value: float | None) -> str:
        return "-" if value is None else _METRIC_FORMATS.get(check.metric, "{:.1%}").format(value)

    name, value_text = format_identifier(check.metric), format_metric(check.value)
    if check.limit is None:
        return name, value_text, "needs a baseline", BadgeCell("not judged")
    relation = "at least" if check.metric == "success_rate" else "at most"
    badge = BadgeCell("pass", "good") if check.passed else BadgeCell("fail", "bad")
    return name, value_text, f"{relation} {format_metric(check.limit)}", badge


def _build_sweep_figure(result: SweepResult) -> Figure:
    chart = Chart(
        ChartAxis.from_values("speed", result.speeds), ChartAxis("success", 0, 1, percent=True)
    )
    expert, policy = result.expert, result.policy
    chart.add_line(result.speeds, [rate.value for rate in expert.rates], "second", expert.policy)
    chart.add_line(result.speeds, [rate.value for rate in policy.rates], "main", policy.policy)
    return Figure(
        "Success against speed",
        [chart.add_horizontal_line(SUCCESS_THRESHOLD)],
        f"{len(result.policy.outcomes[0])} draws from the operating range, the same at every speed "
        "and for both policies. Speed scales the motion after the grasp.",
    )


def _build_rate_cell(rate: IntervalEstimate) -> IntervalCell:
    text = f"{rate.value:.0%} ({100 * rate.low:.0f} to {100 * rate.high:.0f})"
    return IntervalCell(rate.value, rate.low, rate.high, text, limit=SUCCESS_THRESHOLD)


def _build_gap_cell(gap: IntervalEstimate) -> IntervalCell:
    text = f"{100 * gap.value:+.0f} ({100 * gap.low:+.0f} to {100 * gap.high:+.0f})"
    return IntervalCell(gap.value, gap.low, gap.high, text, span=(-1, 1), limit=0)


def _format_stage_counts(counts: dict[str, int]) -> str:
    return ", ".join(
        f"{format_identifier(stage)} {count}" for stage, count in Counter(counts).most_common()
    )


def _describe_highest_speed(curve: SpeedCurve) -> str:
    if curve.highest_speed is None:
        return f"{curve.policy} is under {SUCCESS_THRESHOLD:.0%} at the lowest speed"
    return f"{curve.policy} holds {SUCCESS_THRESHOLD:.0%} up to speed {curve.highest_speed:g}"
