"""The audit trail: what was tested, the irregular trials, and how to recompute the verdict."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial, TrialRole
from robogate_ros.domain.units import QUANTITY_UNITS
from robogate_ros.domain.verdict import Verdict
from robogate_ros.report.kit.blocks import (
    DefinitionList,
    PageBlock,
    PageSection,
    Paragraph,
    SignatureBlock,
    TableBlock,
)
from robogate_ros.report.kit.formatting import format_outcome, format_truncation_note
from robogate_ros.report.safety_records import format_utc_time

_MAX_TABLE_ROWS = 30
_RECOMPUTATION_NOTE = (
    "The campaign's directory holds the append-only log of every trial and correction. "
    "robogate status recomputes this verdict from it, and robogate export lists the trials."
)


def build_audit_trail_section(campaign: Campaign, verdict: Verdict) -> PageSection:
    """Return the section that identifies `campaign` and the evidence behind its `verdict`."""
    spec, counts, guide_hash = campaign.spec, verdict.counts, campaign.state.guide_hash
    limits = _format_limits(spec.limits.model_dump(exclude_defaults=True))
    limit_units = f"{QUANTITY_UNITS['force']}, {QUANTITY_UNITS['torque']}"
    entries = [
        ("Policy", verdict.policy),
        ("Robot and task", f"{spec.robot}, {spec.task}"),
        *_build_task_entries(spec),
        ("Evidence", verdict.evidence),
        (f"Declared limits ({limit_units})", limits or "none"),
        ("Policy hash", verdict.policy_hash),
        ("Spec hash", verdict.spec_hash),
        *([("Guiding simulation's hash", guide_hash)] if guide_hash else []),
        *build_attempt_entries(verdict),
        ("Seed", str(verdict.seed)),
        ("Software", f"robogate_ros {verdict.version}"),
        ("Certify trials", f"{counts.certify:,} of a budget of {spec.gate.max_trials:,}"),
        ("Explore trials", f"{counts.explore:,}, by {spec.explore.sampler} sampling"),
        ("Void, skipped", f"{counts.void:,}, {counts.skipped:,}"),
        ("Corrections", f"{counts.relabelled:,}"),
        ("Not ended, awaiting a label", f"{counts.pending:,}, {counts.awaiting_label:,}"),
        ("Report written", format_utc_time(time.time())),
    ]
    return PageSection(
        "Audit trail",
        [
            DefinitionList(entries),
            *_build_irregular_trial_blocks(campaign.trials),
            *_build_rerun_and_probe_blocks(campaign.trials),
            Paragraph(_RECOMPUTATION_NOTE),
            SignatureBlock(),
        ],
    )


def build_attempt_entries(verdict: Verdict) -> list[tuple[str, str]]:
    """Return the attempt number of `verdict` and its retry reason, unless it is the first."""
    if verdict.attempts == 1:
        return []
    return [("Attempt", str(verdict.attempts)), ("Reason for the retry", verdict.retry_reason)]


def _build_task_entries(spec: Spec) -> list[tuple[str, str]]:
    definition, detector_fields = spec.task_definition, dict(spec.success_detector or {})
    entries = {
        "Stages": ", ".join(definition.stages),
        "The task's own failure modes": ", ".join(definition.failure_modes),
        "Success detector": detector_fields.get("topic") or detector_fields.get("object"),
    }
    return [(name, text) for name, text in entries.items() if text]


def _format_limits(limits: Mapping[str, Any], prefix: str = "") -> str:
    return ", ".join(
        _format_limits(value, f"{prefix}{key} ")
        if isinstance(value, dict)
        else f"{prefix}{key} {value:g}"
        for key, value in limits.items()
    )


def _build_irregular_trial_blocks(trials: Sequence[Trial]) -> list[PageBlock]:
    irregular_trials = [
        trial for trial in trials if trial.outcome and (trial.success is None or trial.corrections)
    ]
    rows = [
        (
            f"Trial {trial.id}",
            trial.purpose,
            "skipped"
            if trial.state == "skipped"
            else format_outcome(trial.outcome, trial.failure_mode),
            trial.corrections,
            "; ".join(filter(None, (_describe_missing_evidence(trial), trial.note))),
        )
        for trial in sorted(irregular_trials, key=lambda trial: trial.purpose)[:_MAX_TABLE_ROWS]
    ]
    title = "Void, skipped and corrected trials"
    title += format_truncation_note(len(rows), len(irregular_trials))
    headers = ["Trial", "Purpose", "Outcome", "Corrections", "Reason"]
    return [TableBlock(headers, rows, title)] if rows else []


def _describe_missing_evidence(trial: Trial) -> str:
    return trial.missing_evidence and f"counts as unknown: {trial.missing_evidence}"


def _build_rerun_and_probe_blocks(trials: Sequence[Trial]) -> list[PageBlock]:
    def get_outcomes(role: TrialRole) -> list[bool]:
        return [
            trial.success for trial in trials if trial.role == role and trial.success is not None
        ]

    texts = []
    if reruns := get_outcomes("rerun"):
        texts.append(
            f"Of {len(reruns):,} failures of the baseline that were run again, "
            f"{reruns.count(True):,} now succeed."
        )
    if probes := get_outcomes("probe"):
        texts.append(
            f"Of {len(probes):,} probes where simulation expects failure, "
            f"{probes.count(False):,} failed."
        )
    return [Paragraph(text) for text in texts]
