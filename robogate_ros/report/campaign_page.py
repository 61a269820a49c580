"""A campaign's report.html."""

from pathlib import Path

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.campaign.safety_state import WATCH_CELL
from robogate_ros.domain.errors import BadInput
from robogate_ros.report.kit.blocks import Note, PageBlock
from robogate_ros.report.kit.formatting import capitalize_first_letter, format_count
from robogate_ros.report.kit.page import Page
from robogate_ros.report.publication import OutputFile, publish_verdict
from robogate_ros.report.sections.audit_trail import build_audit_trail_section
from robogate_ros.report.sections.conditions import build_conditions_list
from robogate_ros.report.sections.criteria import build_criteria_section
from robogate_ros.report.sections.failures import build_failures_section
from robogate_ros.report.sections.outcome_sources import build_outcome_sources_section
from robogate_ros.report.sections.risk import (
    build_failure_map_section,
    build_sim_to_real_section,
    build_zones_section,
)
from robogate_ros.report.sections.safety import build_inferred_collision_blocks, build_safety_blocks
from robogate_ros.report.sections.scorer_agreement import build_scorer_agreement_section
from robogate_ros.report.sections.timelines import build_worst_trials_section
from robogate_ros.report.sections.verdict import (
    build_caveat_notes,
    build_verdict_tiles,
    format_headline,
)
from robogate_ros.risk.findings import Findings, summarise
from robogate_ros.system.file_types import PAGE


def write_report(
    campaign: Campaign, path: str | Path | None = None, findings: Findings | None = None
) -> Path:
    """Write a campaign's report as one HTML file, and return its path.

    Args:
        campaign: The campaign, which may still be running. A snapshot is refreshed first.
        path: The file to write. Defaults to report.html in the campaign's directory.
        findings: The findings of its risk model, if they are already computed.

    Raises:
        BadInput: If an in-memory campaign has no `path`, or the file cannot be written, or it
            exists and is not one of our pages.
    """
    if path is None:
        if campaign.directory is None:
            raise BadInput("a campaign in memory has no directory; pass the report's `path`")
        path = campaign.directory / REPORT_FILENAME
    revision = campaign.state.trial_index.outcome_revision

    def render_page() -> str:
        is_current = campaign.state.trial_index.outcome_revision == revision
        return build_campaign_page(campaign, findings if is_current else None).render_html()

    output = OutputFile(Path(path), PAGE, render_page)
    publish_verdict([output], [campaign], lambda: campaign.verdict().decision)
    return output.path


def build_campaign_page(campaign: Campaign, findings: Findings | None = None) -> Page:
    """Return the report of `campaign`. Its `findings` are computed if they are not given."""
    spec, verdict, model = campaign.spec, campaign.verdict(), campaign.risk_model()
    findings = findings or summarise(model)
    headline, answer, tone = format_headline(verdict)
    verb = "Certified" if verdict.decision == "GO" else "Judged"
    return Page(
        kind="validation report",
        subject=f"{verdict.policy} on {Path(spec.robot).stem}, {spec.task}",
        headline=headline,
        answer=answer,
        tone=tone,
        tiles=build_verdict_tiles(verdict),
        summary=[
            *build_safety_blocks(verdict, campaign.safety.read_state()),
            *build_inferred_collision_blocks(campaign.trials),
            build_conditions_list(spec, f"{verb} for these conditions", verdict.no_effect),
            *build_caveat_notes(verdict, campaign.trials),
            *_build_deployment_notes(campaign),
        ],
        sections=[
            build_criteria_section(verdict, campaign.compute_bounds_history()),
            build_failure_map_section(model, findings),
            build_zones_section(findings),
            build_failures_section(campaign, findings),
            build_sim_to_real_section(model, findings),
            build_worst_trials_section(campaign),
            build_outcome_sources_section(campaign),
            build_scorer_agreement_section(spec, campaign.trials),
            build_audit_trail_section(campaign, verdict),
        ],
    )


def _build_deployment_notes(campaign: Campaign) -> list[PageBlock]:
    state = campaign.safety.read_cell_state(WATCH_CELL) or {}
    cycle_count, failure_count, void_count, withdrawal_count = (
        state.get(key, 0) for key in ("cycles", "failures", "voids", "withdrawals")
    )
    if not cycle_count:
        return []
    counts = (
        f"In deployment: {format_count(cycle_count, 'cycle')} watched, {failure_count:,} failed, "
        f"{void_count:,} void, {format_count(withdrawal_count, 'withdrawal')} of GO."
    )
    warnings = [f"{capitalize_first_letter(text)}." for text in state.get("warnings", {}).values()]
    return [Note(counts), *(Note(warning, "warn") for warning in warnings)]
