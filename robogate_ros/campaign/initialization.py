"""Starts a campaign under a frozen manifest, resumes it under the same, and attaches a guide."""

import hashlib
import math
import os
import secrets
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from robogate_ros.campaign.exclusion import ExcludedRegion, select_exclusion
from robogate_ros.campaign.frozen_parts import (
    POLICY_PART_NAME,
    check_unchanged,
    freeze_parts,
    read_state,
)
from robogate_ros.campaign.manifest import (
    CampaignManifest,
    SelectionTerms,
    check_comparable,
    compute_spec_hash,
)
from robogate_ros.campaign.policy_matching import check_guide_policy
from robogate_ros.campaign.retries import build_spec_record, count_attempts, record_attempts
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.campaign.state import CampaignState, build_gate
from robogate_ros.campaign.store import STORE_FILE_NAME, CampaignStore, StoreRecord
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.criteria import build_criteria
from robogate_ros.gate.regression import (
    MAX_REGRESSION_CRITERIA,
    check_baseline_timing,
    compute_baseline_bounds,
)
from robogate_ros.version import __version__

_MAX_RERUN_COUNT = 50
_SEED_LIMIT = 2**53  # Some JSON readers round larger integers.
_GUIDE_TRIAL_KEYS = ("id", "purpose", "seed", "state", "outcome", "failure_mode")


def open_state(
    directory: Path | None,
    spec: Spec,
    seed: int | None,
    retry_reason: str = "",
    selection: SelectionTerms | None = None,
) -> CampaignState:
    """Take the driver's lock, and start or resume a campaign.

    Args:
        directory: The campaign's directory, or None for memory only.
        spec: The spec. On a resume, changes to its unfrozen keys are stored.
        seed: The seed, or None for the stored one or a random one.
        retry_reason: Why a new hardware campaign repeats one beside it, or "".
        selection: The terms of the selection that opens it, which checks the budget itself.
    """
    validate_seed(seed)
    if directory and is_selection_directory(directory):
        raise Refused(f"{directory} holds a selection; resume it with `robogate select`")

    def build_opened_record() -> StoreRecord:
        manifest = create_manifest(spec, seed, selection)
        if not selection:
            check_budget(spec, manifest)
        manifest = count_attempts(directory, spec, manifest, retry_reason)
        return build_spec_record("opened", directory, spec, manifest)

    # It is built first, so that a refusal leaves no directory behind.
    is_stored = directory and os.path.exists(directory / STORE_FILE_NAME)
    opened_record = None if is_stored else build_opened_record()
    store = CampaignStore(directory, write=True, durable=spec.evidence == "hardware")
    try:
        state = CampaignState(store)
        if state.is_initialized:
            check_unchanged(state, spec, seed, is_resume=True)
            if not selection:
                check_budget(spec, state.manifest, state.exclusion)
            _resume_state(state, spec, retry_reason)
        else:
            state.append_records(opened_record or build_opened_record())
    except BaseException:
        store.close()
        raise
    return state


def validate_seed(seed: int | None) -> None:
    """Raise `BadInput` unless `seed` is None or an integer that JSON holds exactly."""
    if seed is not None and not (hasattr(seed, "__index__") and 0 <= seed < _SEED_LIMIT):
        raise BadInput(f"the seed should be an integer from 0 to below 2^53, got {seed!r}")


def _resume_state(state: CampaignState, spec: Spec, retry_reason: str) -> None:
    record = build_spec_record("amended", state.store.directory, spec)
    # A campaign without a stored directory is not rewritten only to add one.
    is_moved = state.spec_directory not in (None, record.data["directory"])
    if spec != state.spec or is_moved:
        state.append_records(record)
    record_attempts(state, retry_reason)


def create_manifest(
    spec: Spec, seed: int | None, selection: SelectionTerms | None = None
) -> CampaignManifest:
    """Freeze `spec`, the content that it names, `selection`, and `seed` or else a random one."""
    spec.validate_for_new_campaign()
    frozen = freeze_parts(spec)
    policy_hash = frozen.pop(POLICY_PART_NAME)
    manifest = CampaignManifest(
        seed=secrets.randbelow(2**31) if seed is None else int(seed),
        policy_hash=policy_hash,
        spec_hash=compute_spec_hash(spec, frozen),
        version=__version__,
        frozen=frozen,
        policy_content=spec.policy.compute_content(),
        selection=selection,
    )
    if not spec.gate.baseline:
        return manifest
    baseline = read_state(Path(spec.gate.baseline.campaign))
    check_comparable(baseline.spec, spec, (baseline.manifest, manifest))
    trials = list(baseline.iter_whole_range_trials())
    if not trials:
        raise Refused(
            f"the baseline in {spec.gate.baseline.campaign} has no certify trials yet; run it first"
        )
    alpha = 1 - spec.gate.confidence
    criterion_count = len(build_criteria(spec)) + MAX_REGRESSION_CRITERIA
    bounds = compute_baseline_bounds(
        baseline.spec.policy.name, trials, alpha, alpha / criterion_count
    )
    check_baseline_timing(bounds, spec.gate.baseline)
    reruns = [
        (trial.id, trial.actual_conditions, trial.seed)
        for trial in baseline.trial_index.trials
        if _should_rerun(spec, trial)
    ]
    return replace(manifest, yardstick=bounds, reruns=tuple(reruns[:_MAX_RERUN_COUNT]))


def _should_rerun(spec: Spec, trial: Trial) -> bool:
    """No violation is repeated on hardware, and failures outside the range were expected."""
    is_unsafe = trial.has_safety_violation or trial.has_inferred_collision
    if trial.success is not False or (is_unsafe and spec.evidence == "hardware"):
        return False
    matrix = spec.space.to_matrix([trial.actual_conditions])
    return bool(spec.space.is_in_operating_range(matrix)[0])


def check_budget(
    spec: Spec, manifest: CampaignManifest, exclusion: ExcludedRegion | None = None
) -> None:
    """Raise `BadInput` if `spec.gate.max_trials` is not 0 and could never give GO.

    `manifest` and `exclusion` are as in `build_gate`.
    """
    min_budget = build_gate(spec, manifest, exclusion).compute_min_budget()
    budget = spec.gate.max_trials
    if budget and math.isinf(min_budget):
        raise BadInput("no budget could give GO under this gate; ask for a lower rate")
    if 0 < budget < min_budget:
        raise BadInput(
            f"gate.max_trials: {budget} trials could never give GO, even with no failure; "
            f"the smallest budget that could is {min_budget:.0f} (or 0 to skip certification)"
        )


def attach_guide(state: CampaignState, guide: CampaignState, allows_other_policy: bool) -> None:
    """Store a copy of a simulated campaign, so that resuming and reporting do not need it.

    Args:
        state: The campaign to guide.
        guide: The simulated campaign. Its trials without a known outcome are omitted.
        allows_other_policy: Whether `guide` may be a campaign of another policy.

    Raises:
        Refused: The guide is not simulated, has no outcome, or has other conditions or policy.
    """
    spec, guide_trials = state.spec, guide.trial_index.trials
    if guide.spec.evidence != "sim":
        raise Refused("only a simulated campaign can be a guide; this one is hardware evidence")
    rows = [_serialize_guide_trial(spec, t) for t in guide_trials if t.success is not None]
    if not rows:
        raise Refused("the simulated campaign has no finished trials; run it first")
    try:
        spec.space.to_matrix([row["conditions"] for row in rows])
    except BadInput as error:
        raise Refused(f"the simulated campaign has other conditions: {error}") from None
    guide_hash = hashlib.sha256(to_json(rows)).hexdigest()
    if guide_hash == state.guide_hash:
        return
    if not allows_other_policy:
        check_guide_policy(state, guide)
    # The region cannot change after the first probe or certify draw.
    exclusion = state.candidate_exclusion
    if not state.trial_index.certify_ids and not state.trial_index.explore_counts_by_role["probe"]:
        exclusion = select_exclusion(spec, guide_trials, guide_hash)
        budget = spec.gate.max_trials or math.inf
        if exclusion and build_gate(spec, state.manifest, exclusion).compute_min_budget() > budget:
            exclusion = None
    data = {
        "hash": guide_hash,
        "saw_harm": any(trial.has_safety_violation for trial in guide_trials),
        "write_off": exclusion and asdict(exclusion),
    }
    state.append_records(StoreRecord("guided", None, data, rows))


def _serialize_guide_trial(spec: Spec, trial: Trial) -> dict[str, Any]:
    conditions = {
        name: value for name, value in trial.actual_conditions.items() if name in spec.conditions
    }
    fields = {key: getattr(trial, key) for key in _GUIDE_TRIAL_KEYS}
    fields["breaches"] = trial.final_breaches
    return {"conditions": spec.space.fixed | conditions} | fields
