"""The HTML page of a demonstration audit, and the text that the terminal output shares."""

import math
from collections import Counter
from dataclasses import astuple
from pathlib import Path

import numpy as np

from robogate_ros.offline.audit import DEFAULT_SCORER, AuditResult, EpisodeAudit
from robogate_ros.offline.checks.result import DEFECT_THRESHOLD
from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import (
    BadgeCell,
    BarCell,
    BulletList,
    DefinitionList,
    Figure,
    MetricTile,
    Note,
    PageBlock,
    PageSection,
    Paragraph,
    TableBlock,
    TableCell,
)
from robogate_ros.report.kit.chart import Chart
from robogate_ros.report.kit.formatting import format_identifier
from robogate_ros.report.kit.page import Page

MAX_TABLE_ROWS = 200
MAX_CHART_POINTS = 2000
SCORER_HEADERS = ("Scorer", "With length", "With its scores when cut")


def build_audit_page(audit: AuditResult) -> Page:
    """Build audit.html from `audit`."""
    episode_count, flagged_episodes = len(audit.episodes), list_flagged_episodes(audit)
    defect_counts = Counter(
        finding.defect for episode in audit.episodes for finding in episode.findings
    )
    defect_rows: list[list[TableCell]] = [
        [format_identifier(defect), BarCell(count / episode_count, f"{count:,}", "bad")]
        for defect, count in defect_counts.most_common()
    ]
    task_count = len({episode.task for episode in audit.episodes})
    return Page(
        kind="demonstration audit",
        subject=Path(audit.dataset).name,
        headline=f"Keep {len(audit.keep_list):,} of {episode_count:,}",
        answer=format_summary(audit),
        tone="warn" if flagged_episodes else "good",
        tiles=[
            MetricTile("Episodes", f"{episode_count:,}", audit.format),
            MetricTile("With a finding", f"{_count_defective_episodes(audit):,}"),
            MetricTile("Tasks", f"{task_count:,}"),
        ],
        summary=[TableBlock(["Defect", "Episodes"], defect_rows)] if defect_rows else [],
        sections=[
            PageSection("Findings", _build_finding_blocks(flagged_episodes)),
            PageSection("What these signals cannot reveal", [BulletList(audit.cannot_reveal)]),
            PageSection("Dependence on episode length", _build_length_blocks(audit)),
            PageSection("Signals", [DefinitionList(list(audit.signals.items()))]),
        ],
    )


def format_summary(audit: AuditResult) -> str:
    """Return the number of defective episodes in `audit`, as a sentence."""
    scored_count = sum(bool(episode.scores) for episode in audit.episodes)
    return (
        f"Found a defect in {_count_defective_episodes(audit):,} of the {scored_count:,} "
        "episodes that were compared."
    )


def list_flagged_episodes(audit: AuditResult) -> list[EpisodeAudit]:
    """Return the episodes of `audit` that have a finding or are dropped, highest score first."""
    episodes = [episode for episode in audit.episodes if episode.findings or not episode.keep]
    return sorted(episodes, key=lambda episode: -episode.scores[DEFAULT_SCORER])


def format_findings(episode: EpisodeAudit) -> str:
    """Return the reason that `episode` is flagged."""
    return "; ".join(finding.text for finding in episode.findings) or "dropped by --keep-share"


def format_scorer_rows(audit: AuditResult) -> list[list[str]]:
    """Return a row under `SCORER_HEADERS` for each scorer in `audit`."""
    return [
        [
            format_identifier(scorer),
            *("" if value is None else f"{value:+.2f}" for value in astuple(dependence)),
        ]
        for scorer, dependence in audit.scorers.items()
    ]


def _count_defective_episodes(audit: AuditResult) -> int:
    return sum(bool(episode.findings) for episode in audit.episodes)


def _build_finding_blocks(episodes: list[EpisodeAudit]) -> list[PageBlock]:
    if not episodes:
        return []
    rows: list[list[TableCell]] = [
        [
            episode.name,
            episode.task,
            f"{episode.scores[DEFAULT_SCORER]:.1f}",
            BadgeCell("keep", "warn") if episode.keep else BadgeCell("drop", "bad"),
            format_findings(episode),
        ]
        for episode in episodes[:MAX_TABLE_ROWS]
    ]
    blocks: list[PageBlock] = [TableBlock(["Episode", "Task", "Score", "List", "Finding"], rows)]
    if len(episodes) > MAX_TABLE_ROWS:
        blocks.append(
            Note(f"These are the worst {MAX_TABLE_ROWS}. audit.json has all {len(episodes):,}.")
        )
    return blocks


def _build_length_blocks(audit: AuditResult) -> list[PageBlock]:
    episodes = [episode for episode in audit.episodes if episode.scores]
    episodes = episodes[:: math.ceil(len(episodes) / MAX_CHART_POINTS)]
    lengths = np.array([episode.frames for episode in episodes], float)
    scores = np.array([episode.scores[DEFAULT_SCORER] for episode in episodes])
    keep_mask = np.array([episode.keep for episode in episodes])
    chart = Chart(
        ChartAxis.from_values("Frames", lengths),
        ChartAxis("Score", 0, 1.05 * max(scores.max(), 1.2 * DEFECT_THRESHOLD)),
    )
    chart.add_points(lengths[keep_mask], scores[keep_mask], "good", "kept")
    chart.add_points(lengths[~keep_mask], scores[~keep_mask], "bad", "dropped")
    chart.add_horizontal_line(DEFECT_THRESHOLD, label="defect threshold")
    return [
        Paragraph(
            "Rank correlations within each task. A scorer that correlates with length, and changes "
            "when all episodes are cut to the shortest, may only measure duration. Cutting also "
            "removes late defects. The seven published scorers are for comparison, and do not "
            "affect the keep list."
        ),
        TableBlock(SCORER_HEADERS, format_scorer_rows(audit)),
        Figure("Default score against episode length", [chart]),
    ]
