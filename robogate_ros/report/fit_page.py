"""The page of a risk model that was fitted to a table of trials."""

from itertools import compress
from pathlib import Path

from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import (
    ColumnLayout,
    DefinitionList,
    Figure,
    MetricTile,
    Note,
    PageBlock,
    PageSection,
)
from robogate_ros.report.kit.chart import Chart
from robogate_ros.report.kit.formatting import format_count, format_percent
from robogate_ros.report.kit.page import Page
from robogate_ros.report.sections.failures import build_failure_mode_blocks
from robogate_ros.report.sections.risk import build_failure_map_section, build_zones_section
from robogate_ros.risk.findings import Findings
from robogate_ros.risk.model import RiskModel
from robogate_ros.risk.validation import CrossValidationResult

_CAVEAT = (
    "This is a model, not a verdict: trials that were not drawn at random from the operating "
    "conditions cannot certify a success rate."
)


def write_fit_report(
    path: str | Path,
    table_name: str,
    model: RiskModel,
    findings: Findings,
    validation: CrossValidationResult | None,
) -> Path:
    """Write the page of a fitted model, and return its path.

    Args:
        path: The HTML file to write.
        table_name: The page's title.
        model: The fitted model.
        findings: Its findings.
        validation: Its cross-validated scores, if any.
    """
    failure_modes = list(compress(model.failure_modes, ~model.successes))
    validation_blocks = _build_validation_blocks(validation) if validation else []
    return Page(
        kind="risk model",
        subject=table_name,
        headline=format_count(len(findings.danger_zones), "danger zone"),
        answer=_describe_worst_zone(findings),
        tone="warn" if findings.danger_zones else "plain",
        tiles=_build_tiles(findings, validation),
        summary=[Note(_CAVEAT)],
        sections=[
            build_failure_map_section(model, findings),
            build_zones_section(findings),
            PageSection("How it fails", build_failure_mode_blocks(failure_modes, findings)),
            PageSection("How well it predicts", validation_blocks),
        ],
    ).write(path)


def _build_tiles(findings: Findings, validation: CrossValidationResult | None) -> list[MetricTile]:
    tiles = [MetricTile("Trials", f"{findings.trials:,}", f"{findings.failures:,} failed")]
    if validation:
        calibration_error = format_percent(validation.calibration_error)
        tiles += [
            MetricTile("AUC", f"{validation.auc:.3f}", "cross-validated; 0.5 is chance"),
            MetricTile("Calibration error", calibration_error, "cross-validated"),
        ]
    extrapolated = format_percent(findings.extrapolated)
    return [*tiles, MetricTile("Far from every trial", extrapolated, "of the range")]


def _describe_worst_zone(findings: Findings) -> str:
    if not findings.danger_zones:
        return "The trials single out no region as likely to fail."
    zone = findings.danger_zones[0]
    return (
        f"Success is predicted at {format_percent(zone.p_success)} for {zone.text}, where "
        f"{zone.failures:,} of {format_count(zone.trials, 'trial')} failed."
    )


def _build_validation_blocks(validation: CrossValidationResult) -> list[PageBlock]:
    predicted = [calibration_bin.predicted for calibration_bin in validation.calibration]
    observed = [calibration_bin.observed for calibration_bin in validation.calibration]
    chart = Chart(
        ChartAxis("predicted success", 0, 1, percent=True),
        ChartAxis("observed success", 0, 1, percent=True),
    )
    chart.add_line([0, 1], [0, 1], "limit", "perfect")
    chart.add_line(predicted, observed)
    chart.add_points(predicted, observed, "main", "trials with a similar prediction")
    figure = Figure("Calibration", [chart], "Each trial is predicted by a model that never saw it.")
    scores = [
        ("AUC", f"{validation.auc:.3f}"),
        ("Log loss", f"{validation.log_loss:.3f}"),
        ("Brier score", f"{validation.brier:.3f}"),
        ("Folds", f"{validation.folds}, {'by group' if validation.grouped else 'at random'}"),
    ]
    return [ColumnLayout([figure], [DefinitionList(scores, "Cross-validation")])]
