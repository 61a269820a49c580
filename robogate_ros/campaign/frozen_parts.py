"""The content that a campaign freezes beside its spec's keys, and the checks that it is unchanged.

To freeze another part, add a row to `FROZEN_PARTS`. A campaign that was started without that row
is not checked against it.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from robogate_ros.campaign.manifest import (
    CampaignManifest,
    get_frozen_keys,
    iter_differences,
    join_differences,
)
from robogate_ros.campaign.state import CampaignState, replay_campaign
from robogate_ros.campaign.store import STORE_FILE_NAME, CampaignStore
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.json_hash import hash_json
from robogate_ros.domain.policy_files import FileScan
from robogate_ros.domain.robot.content import read_profile_content
from robogate_ros.domain.simulator_version import get_simulator_version
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.version import SCORING_RULES_VERSION

POLICY_PART_NAME = "policy"
_DEFAULT_TIMEOUT_0_2_0_S = 15.0  # Release 0.2.0 stored it where the spec set none.


@dataclass(frozen=True)
class FrozenPart:
    """One kind of content that may not change during a campaign.

    Attributes:
        name: Its key in `CampaignManifest.frozen`, and in messages.
        read_content: Returns its current content as JSON data, or raises `BadInput`. It is given
            the spec, the scan through which to read files, and the frozen content or None.
        binds_verdict: Whether the verdict holds only for this content. Otherwise the content
            affects only further trials, and is checked only on a resume.
    """

    name: str
    read_content: Callable[[Spec, FileScan, Any], Any]
    binds_verdict: bool


def read_state(directory: Path) -> CampaignState:
    """Replay the campaign in `directory`, read-only and without a lock."""
    return replay_campaign(CampaignStore(directory, write=False))


def _read_baseline(spec: Spec, scan: FileScan, frozen: Any) -> Any:
    """Its bounds were copied, so a baseline may be removed, or continue past the frozen trials."""
    if not spec.gate.baseline:
        return None
    directory = Path(spec.gate.baseline.campaign)
    if frozen and not (directory / STORE_FILE_NAME).exists():
        return frozen
    baseline = read_state(directory)
    trials = islice(baseline.iter_whole_range_trials(), frozen and frozen["trial_count"])
    results = [(t.seed, t.outcome == "failure", t.measures.get("cycle_time")) for t in trials]
    return {
        "policy_hash": baseline.manifest.policy_hash,
        "trial_count": len(results),
        "results_hash": hash_json(results),
    }


def _read_demonstrations(spec: Spec, scan: FileScan, frozen: Any) -> Any:
    """The nominal model that they trained is cached, so demonstrations may be removed."""
    paths = spec.monitor.demonstrations
    if frozen and paths and not any(map(os.path.exists, paths)):
        return frozen
    digests = [scan.compute_digest(Path(path)) for path in paths]
    return hash_json(digests) if digests else None


def _read_object_source(section: Any, scan: FileScan, frozen: Any) -> Any:
    """Code that cannot be read cannot run either, so an archived campaign needs no copy of it."""
    if not (reference := getattr(section, "object", None)):
        return None
    try:
        return scan.compute_source_digests(reference.rpartition(":")[0], Path(section.directory))
    except BadInput:
        if frozen:
            return frozen
        raise


def _read_task(spec: Spec, scan: FileScan, frozen: Any) -> Any:
    return _read_object_source(spec.task_section, scan, frozen)


def _read_detector(spec: Spec, scan: FileScan, frozen: Any) -> Any:
    return _read_object_source(spec.success_detector, scan, frozen)


FROZEN_PARTS = (
    FrozenPart(POLICY_PART_NAME, lambda spec, scan, _: spec.policy.compute_fingerprint(scan), True),
    FrozenPart("robot", lambda spec, scan, _: read_profile_content(spec.robot, scan), True),
    FrozenPart("task", _read_task, True),
    FrozenPart("success_detector", _read_detector, True),
    FrozenPart("gate.baseline", _read_baseline, False),
    FrozenPart("monitor.demonstrations", _read_demonstrations, False),
    FrozenPart("scoring_rules_version", lambda *_: SCORING_RULES_VERSION, False),
    FrozenPart("simulator_version", lambda spec, *_: get_simulator_version(spec), False),
)


def freeze_parts(spec: Spec) -> dict[str, Any]:
    """Return the current content of each part of `spec`, by name.

    Raises:
        BadInput: A part cannot be read.
    """
    return {part.name: _read_part(part, spec, FileScan(), None) for part in FROZEN_PARTS}


def list_part_changes(
    part: FrozenPart, manifest: CampaignManifest, spec: Spec, scan: FileScan
) -> list[str]:
    """Describe how `part` differs from what `manifest` froze, if it froze that part.

    Args:
        part: The part to check.
        manifest: The campaign's manifest.
        spec: Gives the part's paths.
        scan: Reads the files, by the manifest's `hash_rule`.

    Raises:
        BadInput: The part cannot be read.
    """
    frozen = manifest.frozen | {POLICY_PART_NAME: manifest.policy_hash}
    if part.name not in frozen:
        return []
    expected = frozen[part.name]
    actual = _read_part(part, spec, scan, expected)
    if part.name == POLICY_PART_NAME and actual != expected:
        return [f"the policy's source or weights: SHA-256 {expected:.12} -> {actual:.12}"]
    return list(iter_differences(expected, actual, part.name))


def check_unchanged(
    state: CampaignState, spec: Spec, seed: int | None = None, *, is_resume: bool = False
) -> None:
    """Raise `Refused`, naming each difference, unless `spec` has the content of a campaign.

    Args:
        state: The campaign.
        spec: The spec to check, with the files that it names.
        seed: The seed to check, or None to accept the stored one.
        is_resume: Whether further trials will run, for which every part must be unchanged.
            Otherwise only the parts that bind the verdict are checked.
    """
    manifest = state.manifest
    expected, actual = (
        get_frozen_keys(s, has_file_names=not manifest.frozen) for s in (state.spec, spec)
    )
    timeouts = {state.spec.monitor.timeout, spec.monitor.timeout}
    if not manifest.frozen and timeouts == {_DEFAULT_TIMEOUT_0_2_0_S, None}:
        actual["monitor"]["timeout"] = expected["monitor"]["timeout"]
    parts = [part for part in FROZEN_PARTS if is_resume or part.binds_verdict]
    changes = [*iter_differences(expected, actual), *_iter_part_changes(parts, state, spec)]
    if seed not in (None, manifest.seed):
        changes.append(f"seed: {manifest.seed} -> {seed}")
    if changes:
        raise Refused(
            f"this campaign was started with other settings. Changed: {join_differences(changes)}. "
            "Restore them to resume, or start again in a new directory"
        )


def _iter_part_changes(
    parts: Iterable[FrozenPart], state: CampaignState, spec: Spec
) -> Iterator[str]:
    for part in parts:
        changes = list_part_changes(part, state.manifest, spec, FileScan(state.manifest.hash_rule))
        if changes and part.name == POLICY_PART_NAME:
            expected, actual = (s.policy.model_dump(exclude={"folder"}) for s in (state.spec, spec))
            changes = list(iter_differences(expected, actual, part.name)) or changes
        elif changes and part.name == "robot" and state.spec.robot != spec.robot:
            changes.insert(0, f"robot: {Path(state.spec.robot).name} -> {Path(spec.robot).name}")
        yield from changes


def _read_part(part: FrozenPart, spec: Spec, scan: FileScan, frozen: Any) -> Any:
    try:
        return part.read_content(spec, scan, frozen)
    except BadInput as error:
        if part.name == POLICY_PART_NAME:  # Its errors name the policy.
            raise
        raise type(error)(f"{part.name}: {error}") from None
