"""Refuses a hardware campaign that repeats one beside it, unless the user gives a reason.

The gate's error rate holds for one campaign, whatever its length. A policy below the requirement
that is given new campaigns until one passes would get GO in the end.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from robogate_ros.campaign.frozen_parts import read_state
from robogate_ros.campaign.manifest import CampaignManifest, list_key_differences, parse_manifest
from robogate_ros.campaign.policy_matching import has_policy_files
from robogate_ros.campaign.selection_directory import (
    is_selection_directory,
    list_campaign_directories,
)
from robogate_ros.campaign.state import CampaignState
from robogate_ros.campaign.store import STORE_FILE_NAME, CampaignStore, StoreRecord
from robogate_ros.campaign.summary import summarize_campaign
from robogate_ros.campaign.verdict import VerdictContext
from robogate_ros.domain.documents import validate_document
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.spec import Spec

_REQUIREMENT_KEYS = (
    *("robot", "task", "conditions", "catalogue", "jobs", "forbidden"),
    *("gate", "limits", "evidence"),
)
_COMPARISON_DIRECTORY_NAMES = {"baseline", "candidate"}
_READ_ERRORS = (OSError, ValueError, TypeError, LookupError, AttributeError)


@dataclass(frozen=True)
class _Attempt:
    directory: Path
    number: int
    status: str  # completes "which is ..."
    needs_reason: bool


def count_attempts(
    directory: Path | None, spec: Spec, manifest: CampaignManifest, retry_reason: str
) -> CampaignManifest:
    """Return `manifest` with its number of attempts and its `retry_reason`.

    Args:
        directory: The directory of a campaign that has no certify trial yet, or None for memory.
        spec: Its spec.
        manifest: Its manifest.
        retry_reason: Why it repeats an earlier campaign. If blank, that of `manifest` stays.

    Raises:
        Refused: It is a retry, and there is no reason.
    """
    if not isinstance(retry_reason, str):
        raise BadInput(f"retry_reason should be a sentence, got {retry_reason!r}")
    if directory is None or spec.evidence != "hardware" or not spec.gate.max_trials:
        return manifest
    retry_reason = retry_reason.strip() or manifest.retry_reason
    attempts = sorted(_iter_attempts(directory, spec, manifest), key=lambda a: a.number)
    blocking_attempts = [attempt for attempt in attempts if attempt.needs_reason]
    if blocking_attempts and not retry_reason:
        latest = blocking_attempts[-1]
        parent = latest.directory.parent
        output_directory = parent if is_selection_directory(parent) else latest.directory
        raise Refused(
            f"this would be a retry: the earlier campaign in {latest.directory}, which is "
            f"{latest.status}, has the same policy and requirement. Repeating a campaign until it "
            "passes voids the error rate. To continue that one, raise its budget gate.max_trials "
            f"and resume it with --out {output_directory}. If the policy is another, list its "
            "weights under policy.files. To repeat it all the same, pass --retry-reason TEXT, or "
            "retry_reason= in Python, which every verdict will show"
        )
    # An attempt's own number also counts those before it that were since deleted.
    earlier_count = max([len(attempts), *(attempt.number for attempt in attempts)])
    attempt_count = max(manifest.attempts, earlier_count + 1)
    return replace(manifest, attempts=attempt_count, retry_reason=retry_reason)


def record_attempts(state: CampaignState, retry_reason: str = "") -> None:
    """Count the attempts again if `state` has no certify trial, since others may have begun.

    `retry_reason` and the refusal are as in `count_attempts`.
    """
    if _has_certify_trial(state):
        return
    directory = state.store.directory
    manifest = count_attempts(directory, state.spec, state.manifest, retry_reason)
    if manifest != state.manifest:
        state.append_records(build_spec_record("amended", directory, state.spec, manifest))


def build_spec_record(
    kind: str, directory: Path | None, spec: Spec, manifest: CampaignManifest | None = None
) -> StoreRecord:
    """Return the record that stores `spec` and `manifest` for the campaign in `directory`.

    `kind` is "opened" or "amended". Without a `manifest`, the stored one stays.
    """
    data = {"spec": spec.to_dict(), "directory": directory and str(directory.resolve())}
    return StoreRecord(kind, None, data | ({"terms": asdict(manifest)} if manifest else {}))


def _iter_attempts(directory: Path, spec: Spec, manifest: CampaignManifest) -> Iterator[_Attempt]:
    for sibling in _iter_sibling_campaigns(directory.parent if manifest.selection else directory):
        try:
            opened_data = _read_opened_data(sibling)
            names = {directory.name, sibling.name}
            is_same_seed = opened_data["terms"]["seed"] == manifest.seed
            is_comparison = names == _COMPARISON_DIRECTORY_NAMES and is_same_seed
            if is_comparison or not _is_same_campaign(opened_data, spec, manifest):
                continue
        except _READ_ERRORS:
            continue  # Nothing shows whose campaign it is.
        try:
            attempt = _assess_attempt(sibling)
        except (OSError, BadInput):
            attempt = _Attempt(sibling, 1, "damaged", needs_reason=True)
        if attempt and manifest.selection and _has_certified_checkpoint(sibling.parent):
            attempt = replace(attempt, needs_reason=False)
        if attempt:
            yield attempt


def _has_certified_checkpoint(directory: Path) -> bool:
    """Return whether `directory` is a selection with a GO, which leaves nothing to retry for."""
    with suppress(OSError, BadInput):
        for state in map(read_state, list_campaign_directories(directory)):
            if summarize_campaign(state).build_verdict(VerdictContext()).decision == "GO":
                return True
    return False


def _iter_sibling_campaigns(directory: Path) -> Iterator[Path]:
    own_path = directory.resolve()
    paths = {own_path}
    for parent in dict.fromkeys([own_path.parent, Path(os.path.abspath(directory)).parent]):
        try:
            names = sorted(os.listdir(parent))
        except OSError:
            continue
        for name in names:
            is_campaign = os.path.isfile(os.path.join(parent, name, STORE_FILE_NAME))
            if is_campaign and (path := (parent / name).resolve()) not in paths:
                paths.add(path)
                yield parent / name
            elif is_selection_directory(parent / name) and (parent / name).resolve() not in paths:
                paths.add((parent / name).resolve())
                with suppress(BadInput):
                    yield from list_campaign_directories(parent / name)


def _read_opened_data(directory: Path) -> dict[str, Any]:
    row = CampaignStore(directory, write=False).read_first_row()
    return dict(from_json(row[3])) if row else {}


def _is_same_campaign(opened_data: dict[str, Any], spec: Spec, manifest: CampaignManifest) -> bool:
    """Return whether an "opened" record has the policy and the requirement of `spec`."""
    if opened_data["spec"].get("evidence") != "hardware":
        return False
    other_manifest = parse_manifest(opened_data["terms"])
    if content := other_manifest.policy_content:
        is_renamed = bool(content.file_digests) and content == manifest.policy_content
        if other_manifest.policy_hash != manifest.policy_hash and not is_renamed:
            return False
    elif not other_manifest.matches_policy(spec):
        return False
    other_spec = validate_document(Spec, opened_data["spec"], "the stored spec")
    return not list_key_differences(
        (other_spec, spec), (other_manifest, manifest), _REQUIREMENT_KEYS
    )


def _assess_attempt(directory: Path) -> _Attempt | None:
    state = read_state(directory)
    summary = summarize_campaign(state)
    verdict = summary.build_verdict(VerdictContext())
    has_violation = verdict.decision == "NO_GO" or bool(summary.safety.undismissed_violations)
    has_violation |= bool(state.trial_index.inferred_collision_ids)
    if not _has_certify_trial(state) and not has_violation:
        return None
    # A GO that stands leaves nothing to gain by a retry.
    needs_reason = verdict.decision != "GO"
    if not has_policy_files(state.spec, state.manifest):
        # A name does not show that the policy is the same, so only a result against it counts.
        has_failure = any(
            t.purpose == "certify" and t.success is False for t in state.trial_index.trials
        )
        needs_reason &= has_violation or has_failure or not verdict.budget_left
    status = f"{verdict.decision} after {verdict.counts.certify} certify trials"
    return _Attempt(directory, state.manifest.attempts, status, needs_reason)


def _has_certify_trial(state: CampaignState) -> bool:
    trial_index = state.trial_index
    return any(trial_index[trial_id].state != "proposed" for trial_id in trial_index.certify_ids)
