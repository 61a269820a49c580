"""The page of a selection among several checkpoints."""

from collections.abc import Sequence
from pathlib import Path

from robogate_ros.campaign.selection.result import SelectionResult
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.domain.units import PERCENT_PER_UNIT
from robogate_ros.report.kit.blocks import (
    DefinitionList,
    MetricTile,
    Note,
    PageBlock,
    PageSection,
    Paragraph,
    SignatureBlock,
    TableBlock,
)
from robogate_ros.report.kit.formatting import format_count
from robogate_ros.report.kit.page import Page
from robogate_ros.report.outcome_sources import format_source_counts
from robogate_ros.report.publication import OutputFile, publish_verdict
from robogate_ros.report.sections.audit_trail import build_attempt_entries
from robogate_ros.report.sections.checkpoints import (
    CheckpointView,
    build_bounds_blocks,
    build_checkpoint_table,
    build_failure_blocks,
)
from robogate_ros.report.sections.conditions import build_conditions_list
from robogate_ros.report.sections.safety import build_safety_blocks
from robogate_ros.report.sections.verdict import (
    build_evidence_tile,
    build_unreliability_notes,
    build_verdict_tiles,
    format_headline,
)
from robogate_ros.system.file_types import PAGE

_LEADER_COUNT = 3
_MAX_SUMMARY_ROWS = 6


def write_selection_report(selection: Selection, path: str | Path) -> Path:
    """Write the page of `selection` to the HTML file `path`, and return that path."""
    output = OutputFile(Path(path), PAGE, lambda: _build_page(selection).render_html())
    publish_verdict([output], selection.campaigns, lambda: selection.result().decision)
    return output.path


def _build_page(selection: Selection) -> Page:
    result = selection.result()
    checkpoints = result.list_by_evidence()
    views = [CheckpointView(c, selection.get_campaign(c.policy)) for c in checkpoints]
    best, verdict, spec = views[0], result.build_verdict(), views[0].campaign.spec
    headline, _, tone = format_headline(verdict)
    is_truncated = len(views) > _MAX_SUMMARY_ROWS
    title = f"The leading {_MAX_SUMMARY_ROWS} of {len(views)}" if is_truncated else ""
    verb = "Certified" if result.decision == "GO" else "Judged"
    count_text = format_count(len(views), "checkpoint")
    subject = (
        f"{result.selected_policy}, one of {count_text}," if result.selected_policy else count_text
    )
    return Page(
        kind="selection",
        subject=f"{subject} on {Path(spec.robot).stem}, {spec.task}",
        headline=headline,
        answer=result.summary,
        tone=tone,
        tiles=_build_tiles(result),
        summary=[
            build_checkpoint_table(checkpoints[:_MAX_SUMMARY_ROWS], title),
            *build_safety_blocks(verdict, best.campaign.safety.read_state()),
            build_conditions_list(spec, f"{verb} for these conditions", verdict.no_effect),
            *build_unreliability_notes(verdict),
            Note(_describe_promise(result)),
        ],
        sections=[
            *_build_checkpoint_sections(views, result.trials),
            PageSection("Audit trail", _build_audit_trail_blocks(selection, views)),
        ],
    )


def _build_checkpoint_sections(
    views: Sequence[CheckpointView], trial_count: int
) -> list[PageSection]:
    tried_views = [view for view in views if view.result.verdict.success.trials]
    other_blocks: list[PageBlock] = []
    if len(views) > _MAX_SUMMARY_ROWS:
        listed = [view.result for view in views if view.campaign.trials]
        other_blocks += [build_checkpoint_table(listed)] if listed else []
        if names := [view.result.policy for view in views if not view.campaign.trials]:
            other_blocks.append(Paragraph(f"Not tried: {', '.join(names)}."))
    leaders, others = tried_views[:_MAX_SUMMARY_ROWS], tried_views[_MAX_SUMMARY_ROWS:]
    return [
        PageSection("Bounds over trials", build_bounds_blocks(leaders, trial_count)),
        PageSection("Where the leaders fail", build_failure_blocks(views, _LEADER_COUNT)),
        PageSection("All checkpoints", other_blocks),
        PageSection(
            "Bounds of the others", build_bounds_blocks(others, trial_count, is_compact=True)
        ),
    ]


def _build_tiles(result: SelectionResult) -> list[MetricTile]:
    best = result.checkpoints[0]
    rate_tile, bound_tile = build_verdict_tiles(best.verdict)[:2]
    switches = f"{result.switches:,} {'switch' if result.switches == 1 else 'switches'}"
    return [
        MetricTile(f"Success rate of {best.policy}", rate_tile.value, rate_tile.detail),
        MetricTile("Its lower bound", bound_tile.value, bound_tile.detail),
        build_evidence_tile(result.evidence),
        MetricTile("Trials", f"{result.trials:,}", f"of {result.budget:,}, with {switches}"),
    ]


def _describe_promise(result: SelectionResult) -> str:
    return (
        "The chance of certifying any checkpoint that misses a criterion is at most "
        f"{PERCENT_PER_UNIT * (1 - result.confidence):.3g}% over the whole selection. The "
        "certified checkpoint need not be the best one: the trials stop at the first that passes."
    )


def _build_audit_trail_blocks(
    selection: Selection, views: Sequence[CheckpointView]
) -> list[PageBlock]:
    verdict, terms = views[0].result.verdict, views[0].campaign.state.manifest.selection
    trials = [trial for view in views for trial in view.campaign.trials]
    entries = [
        ("Seed and software", f"{selection.seed}, robogate_ros {verdict.version}"),
        ("Prior", "given" if terms and terms.predicted_log_odds else "none"),
        *build_attempt_entries(verdict),
        ("Outcomes decided by", format_source_counts(trials)),
    ]
    rows = [
        (
            checkpoint.policy,
            Path(checkpoint.directory or "-").name,
            f"{checkpoint.verdict.policy_hash:.16}",
            f"{counts.void:,}, {counts.skipped:,}, {counts.relabelled:,}",
            counts.awaiting_label,
        )
        for checkpoint in (view.result for view in views)
        for counts in [checkpoint.verdict.counts]
    ]
    headers = ["Checkpoint", "Campaign", "Policy hash", "Void, skipped, corrections", "Unlabelled"]
    return [DefinitionList(entries), TableBlock(headers, rows), SignatureBlock()]
