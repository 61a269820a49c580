"""The sections on a risk model's findings, for a campaign and for a table of trials."""

from robogate_ros.report.kit.blocks import (
    BarCell,
    CodeBlock,
    ColumnLayout,
    Note,
    PageBlock,
    PageSection,
    Paragraph,
    TableBlock,
)
from robogate_ros.report.kit.formatting import (
    capitalize_first_letter,
    format_count,
    format_exact_percent,
    format_identifier,
    format_percent,
)
from robogate_ros.report.sections.risk_figures import build_curve_figure, build_map_figure
from robogate_ros.risk.closed_form import ClosedForm
from robogate_ros.risk.findings import MIN_REPORTED_EXTRAPOLATION, Findings
from robogate_ros.risk.model import RiskModel
from robogate_ros.risk.zones import RiskZone

_MIN_PLOTTED_SOBOL_INDEX = 0.05
_MAX_LISTED_CONDITIONS = 8
_MAX_LISTED_INTERACTIONS = 3


def build_failure_map_section(model: RiskModel, findings: Findings) -> PageSection:
    """Return the section that plots `model`, with the importances and equation in `findings`."""
    title = "Failure map"
    if not findings.trials or not findings.importance:
        return PageSection(title, [])
    trial_count = format_count(findings.trials, "trial")
    if findings.failures in (0, findings.trials):
        outcome = "failed" if findings.failures else "succeeded"
        text = (
            f"Every one of {trial_count} with a known outcome {outcome}, "
            "so there is no boundary to draw. Widen the explored range to find one."
        )
        return PageSection(title, [Paragraph(text)])
    ranked_names = [index.conditions[0] for index in findings.importance]
    important_count = sum(index.share >= _MIN_PLOTTED_SOBOL_INDEX for index in findings.importance)
    curve_names = _select_curve_names(ranked_names, important_count)
    curves = [build_curve_figure(model, name) for name in curve_names]
    has_map = len(ranked_names) > 1
    main_figure = build_map_figure(model, *ranked_names[:2]) if has_map else curves.pop()
    introduction = (
        f"A model fitted to {trial_count}, of which {findings.failures:,} failed. It describes the "
        "policy and plays no part in the verdict. By its own estimate it puts "
        f"{format_percent(findings.misjudged)} of the explored range on the wrong side of the "
        "boundary."
    )
    if findings.extrapolated >= MIN_REPORTED_EXTRAPOLATION:
        extrapolated = format_percent(findings.extrapolated)
        introduction += f" {extrapolated} of the range is far from every trial."
    overview = ColumnLayout([main_figure], [_build_importance_table(findings)])
    blocks: list[PageBlock] = [Paragraph(introduction), overview, *curves]
    if findings.closed_form:
        blocks.append(_build_equation_block(findings.closed_form))
    return PageSection(title, blocks)


def build_zones_section(findings: Findings) -> PageSection:
    """Return the section with the danger zones and the suggested operating range in `findings`."""
    required_rate = format_exact_percent(findings.required)
    blocks: list[PageBlock] = []
    if findings.danger_zones:
        blocks.append(_build_danger_zone_table(findings.danger_zones))
    if zone := findings.operating:
        text = (
            f"The largest simple box predicted to reach {required_rate} success covers "
            f"{format_percent(zone.share)} of the explored range, with {zone.failures:,} failed of "
            f"{format_count(zone.trials, 'trial')} inside it. It is a prediction: to certify it, "
            "paste it into the spec and start a new campaign."
        )
        blocks += [Paragraph(text), CodeBlock(findings.operating_yaml, "Suggested operating range")]
    elif findings.trials:
        text = f"No box of conditions is yet predicted to reach {required_rate} success."
        blocks.append(Note(text, "warn"))
    return PageSection("Danger zones and operating range", blocks)


def build_sim_to_real_section(model: RiskModel, findings: Findings) -> PageSection:
    """Return the section that compares `model` with its prior, and lists the gaps in `findings`."""
    title = "Simulation against hardware"
    if model.prior is None or not findings.trials:
        return PageSection(title, [])
    expected_successes = float(model.prior.p_success(model.matrix).sum())
    text = (
        f"Over the conditions of these {format_count(findings.trials, 'trial')}, simulation "
        f"expected {expected_successes:,.0f} successes and the arm had "
        f"{findings.trials - findings.failures:,}."
    )
    if not findings.gaps:
        return PageSection(title, [Paragraph(f"{text} No region is known to differ.")])
    headers = ["Where they differ", "Share of range", "Simulation", "Hardware", "Trials failed"]
    rows = [
        (
            gap.text,
            format_percent(gap.share),
            BarCell(gap.p_sim, format_percent(gap.p_sim)),
            BarCell(
                gap.p_real, format_percent(gap.p_real), "bad" if gap.p_real < gap.p_sim else "plain"
            ),
            f"{gap.failures:,} of {gap.trials:,}",
        )
        for gap in findings.gaps
    ]
    return PageSection(title, [Paragraph(text), TableBlock(headers, rows)])


def _select_curve_names(ranked_names: list[str], important_count: int) -> list[str]:
    """Return the conditions to plot: two or four, to fill rows of two figures."""
    # Speed is always plotted, since it is the condition that production is most likely to raise.
    speed = {"speed"}.intersection(ranked_names)
    preferred = dict.fromkeys([*ranked_names[:2], *speed, *ranked_names[:important_count]])
    return list(preferred | dict.fromkeys(ranked_names))[: 4 if len(preferred) > 2 else 2]


def _build_danger_zone_table(zones: list[RiskZone]) -> TableBlock:
    headers = ["Danger zone", "Share of range", "Predicted success", "Trials failed", "Likely mode"]
    rows = [
        (
            zone.text,
            format_percent(zone.share),
            BarCell(zone.p_success, format_percent(zone.p_success), "bad"),
            f"{zone.failures:,} of {zone.trials:,}",
            format_identifier(zone.failure_mode),
        )
        for zone in zones
    ]
    return TableBlock(headers, rows)


def _build_importance_table(findings: Findings) -> TableBlock:
    indices = [
        *findings.importance[:_MAX_LISTED_CONDITIONS],
        *findings.interactions[:_MAX_LISTED_INTERACTIONS],
    ]
    rows = [
        (" with ".join(index.conditions), BarCell(index.share, f"{index.share:.0%}"))
        for index in indices
    ]
    return TableBlock(["Condition", "Share of the variation in success"], rows, "What matters")


def _build_equation_block(closed_form: ClosedForm) -> ColumnLayout:
    equations = [closed_form.equation]
    agreement = format_percent(closed_form.agreement)
    explanation = f"It agrees with the full model over {agreement} of the range."
    if boundary := closed_form.boundary:
        equations.append(boundary.equation)
        explanation += (
            f" Success is likelier than not with {boundary.condition} {boundary.safe_side} the "
            f"boundary. {capitalize_first_letter(boundary.validity)}"
        )
    rows = [
        (term.name, f"{term.coefficient:.3g} ({term.low:.3g} to {term.high:.3g})")
        for term in closed_form.terms
    ]
    return ColumnLayout(
        [CodeBlock("\n\n".join(equations), "The boundary as an equation"), Paragraph(explanation)],
        [TableBlock(["Term", "Coefficient and its interval"], rows)],
    )
