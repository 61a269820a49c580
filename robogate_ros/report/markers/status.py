"""The verdict and the health of the inputs, as text markers above the cell."""

import textwrap
from collections.abc import Mapping

from robogate_ros.campaign.deployment_state import DeploymentState
from robogate_ros.domain.verdict import Verdict
from robogate_ros.report.markers.shapes import (
    AMBER,
    GREEN,
    GREY,
    RED,
    WHITE,
    Colour,
    MarkerShape,
    build_text,
    build_text_column,
)

# Above the base and on either side of it, from the viewpoint in config/robogate.rviz (m).
_VERDICT_POSITION = (0.58, -0.33, 0.66)
_HEALTH_POSITION = (0.0, 0.33, 0.66)
_TEXT_HEIGHT_M = 0.024
_MAX_LINE_LENGTH = 40
_MAX_REASON_LINES = 3


def build_verdict_shapes(
    verdict: Verdict | None, go: bool, inhibit_reason: str = ""
) -> list[MarkerShape]:
    """Build the text for a campaign.

    Args:
        verdict: The campaign's verdict. With None, as in a blind experiment, only
            `inhibit_reason` is shown.
        go: The value of the `go` topic. The text is green only while it is true, and a GO
            verdict without it is shown as withheld.
        inhibit_reason: Why `go` is false, or "".
    """
    if verdict is None:
        return _build_text_block("STOPPED", RED, [], inhibit_reason) if inhibit_reason else []
    headline = f"{verdict.decision.replace('_', ' ')} ({verdict.evidence})"
    if verdict.decision == "GO" and not go:
        headline = f"NOT GO: {verdict.evidence} GO withheld"
    colour = GREEN if go else AMBER if verdict.decision == "UNDECIDED" else RED
    counts = verdict.counts
    progress = f"{counts.explore} explored, {counts.certify} certify trials"
    if verdict.decision == "UNDECIDED" and verdict.trials_left:
        progress += f", about {verdict.trials_left} to go"
    reason = verdict.summary if verdict.decision == "NO_GO" else inhibit_reason
    return _build_text_block(headline, colour, [_format_bounds(verdict), progress], reason)


def build_deployment_shapes(
    verdict: Verdict, state: DeploymentState, go: bool, inhibit_reason: str
) -> list[MarkerShape]:
    """Build the text for a deployment.

    Args:
        verdict: The verdict of the campaign that certified the policy.
        state: The watcher's cycle counts, warnings and withdrawal.
        go: The value of the `go` topic.
        inhibit_reason: Why `go` is false, or "".
    """
    headline = "GO WITHDRAWN" if state.withdrawn else "NOT GO"
    if go:
        headline = f"GO ({verdict.evidence}){', DRIFTING' if state.warnings else ''}"
    colour = RED if not go else AMBER if state.warnings else GREEN
    counts = f"{state.cycles:,} cycles, {state.failures:,} failed, {state.voids:,} void"
    reason = state.withdrawn or inhibit_reason or "; ".join(state.warnings.values())
    return _build_text_block(headline, colour, [_format_bounds(verdict), counts], reason)


def build_health_shapes(input_faults: Mapping[str, str]) -> list[MarkerShape]:
    """Build one line for each input. `input_faults` maps its name to its fault, or to ""."""
    lines = [
        (textwrap.shorten(f"{name}: FAULT, {fault}", _MAX_LINE_LENGTH, placeholder="..."), RED)
        if fault
        else (f"{name}: ok", GREY)
        for name, fault in input_faults.items()
    ]
    return build_text_column("health", lines, _HEALTH_POSITION, _TEXT_HEIGHT_M)


def _format_bounds(verdict: Verdict) -> str:
    rate = verdict.success
    bounds = f"{rate.format_value(rate.lower)} to {rate.format_value(rate.upper)}"
    return f"success {bounds}, needs {rate.format_value(rate.threshold)}"


def _build_text_block(
    headline: str, colour: Colour, details: list[str], reason: str
) -> list[MarkerShape]:
    x, y, z = _VERDICT_POSITION
    reason_lines = textwrap.wrap(
        reason, _MAX_LINE_LENGTH, max_lines=_MAX_REASON_LINES, placeholder="..."
    )
    lines = [*((line, WHITE) for line in details), *((line, AMBER) for line in reason_lines)]
    return [
        build_text("verdict", headline, _VERDICT_POSITION, 1.9 * _TEXT_HEIGHT_M, colour),
        *build_text_column("verdict", lines, (x, y, z - 2 * _TEXT_HEIGHT_M), _TEXT_HEIGHT_M),
    ]
