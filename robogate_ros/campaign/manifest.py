"""What a campaign freezes before its first trial, and the comparison of two specs' frozen keys."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from robogate_ros.campaign.distribution import canonicalize_distribution
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.json_hash import hash_json
from robogate_ros.domain.policy_content import PolicyContent
from robogate_ros.domain.policy_files import FileScan, HashRule
from robogate_ros.domain.robot.content import read_profile_content
from robogate_ros.domain.spec import Spec
from robogate_ros.gate.regression import BaselineBounds

_UNFROZEN_KEYS = {"explore", "topics", "hooks", "recording", "policy"}
# The sections that may name the user's Python object, in `object` and `directory`.
OBJECT_KEYS = ("task", "success_detector")
_CELL_KEYS = (*OBJECT_KEYS, "cycle")
_COMPARED_KEYS = ("robot", *_CELL_KEYS, "conditions", "catalogue", "jobs", "forbidden", "evidence")


@dataclass(frozen=True)
class SelectionTerms:
    """What a selection fixed before its first trial. Each of its campaigns stores a copy.

    Attributes:
        seed: The seed from which each campaign's is derived.
        error_fractions: Each checkpoint's fraction of the error rate, by policy name.
        predicted_log_odds: Its predicted success rate, in log odds relative to the requirement.
            It is empty without a prior.
    """

    seed: int
    error_fractions: dict[str, float]
    predicted_log_odds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class CampaignManifest:
    """The frozen identity of a campaign. The field names are keys in the store.

    Attributes:
        seed: The seed of all random draws.
        policy_hash: The SHA-256 of the policy's settings and files.
        spec_hash: The SHA-256 of the frozen keys of the spec, and of `frozen`.
        version: The version of robogate_ros that started the campaign.
        yardstick: The baseline's confidence bounds, if the spec names a baseline.
        reruns: The (trial id, conditions, seed) of each baseline failure to run again.
        frozen: The content of each of `FROZEN_PARTS` other than the policy, by name. It is empty
            in a campaign of release 0.2.0 or earlier, which froze their file names.
        policy_content: The policy without its name and paths, or None in such a campaign.
        attempts: The number of hardware campaigns of this policy and requirement, up to this one.
        retry_reason: The user's reason for repeating an earlier campaign, or "".
        selection: The terms of the selection that started the campaign, if one did.
    """

    seed: int
    policy_hash: str
    spec_hash: str
    version: str
    yardstick: BaselineBounds | None = None
    reruns: tuple[tuple[int, dict[str, Any], int], ...] = ()
    frozen: dict[str, Any] = field(default_factory=dict)
    policy_content: PolicyContent | None = None
    attempts: int = 1
    retry_reason: str = ""
    selection: SelectionTerms | None = None

    @property
    def hash_rule(self) -> HashRule:
        """The rule that made `policy_hash`."""
        if self.policy_content:
            return HashRule.CONTENT
        return HashRule.NO_LINKS if self.version == "0.1.0" else HashRule.NO_HIDDEN_FILES

    def matches_policy(self, spec: Spec) -> bool:
        """Return whether the policy of `spec` is readable and has the frozen hash."""
        try:
            return spec.policy.compute_fingerprint(FileScan(self.hash_rule)) == self.policy_hash
        except BadInput:
            return False


def parse_manifest(data: Any) -> CampaignManifest:
    """Return the manifest whose stored form is `data`. Raises `ValueError` if it is invalid."""
    return _get_manifest_adapter().validate_python(data)


def compute_spec_hash(spec: Spec, frozen: Mapping[str, Any] | None = None) -> str:
    """Return the SHA-256 of the frozen keys of `spec`, in hexadecimal.

    Args:
        spec: The spec.
        frozen: The content of the files that `spec` names, to hash in place of their names.
    """
    keys = get_frozen_keys(spec, has_file_names=not frozen)
    return hash_json([keys, frozen] if frozen else keys)


def get_frozen_keys(spec: Spec, *, has_file_names: bool) -> dict[str, Any]:
    """Return `spec` as data, without its budgets, `_UNFROZEN_KEYS`, topics and directories.

    Args:
        spec: The spec.
        has_file_names: Whether to keep the names of the profile, baseline and demonstrations.
    """

    def get_name(path: str) -> str:
        return Path(path).name if has_file_names else ""

    data = spec.model_dump(mode="json", by_alias=True, exclude=_UNFROZEN_KEYS)
    del data["gate"]["max_trials"], data["gate"]["spare_trials"]
    data["robot"] = get_name(spec.robot)
    data["monitor"]["demonstrations"] = list(map(get_name, spec.monitor.demonstrations))
    for key in _CELL_KEYS:
        if isinstance(data[key], dict):
            data[key] = {k: v for k, v in data[key].items() if k not in ("directory", "topic")}
    if spec.gate.baseline:
        data["gate"]["baseline"]["campaign"] = get_name(spec.gate.baseline.campaign)
    return data


def list_key_differences(
    specs: Sequence[Spec], manifests: Sequence[CampaignManifest | None], keys: Sequence[str]
) -> list[str]:
    """Describe the differences between two specs. The order of choices and rows is none.

    Args:
        specs: The two specs.
        manifests: The manifest of each spec's campaign, or None if it has no campaign yet.
        keys: The top-level keys to compare. `robot` is compared by content where that is known.
    """
    profiles = [*map(_get_profile_content, specs, manifests)]
    documents = []
    sourced_keys = [k for k in OBJECT_KEYS if any(m and m.frozen.get(k) for m in manifests)]
    for spec, manifest, profile in zip(specs, manifests, profiles, strict=True):
        data = canonicalize_distribution(get_frozen_keys(spec, has_file_names=False))
        data["robot"] = profile if all(profiles) else Path(spec.robot).name
        if all(manifests) and manifest:
            data |= {key: [data[key], manifest.frozen.get(key)] for key in sourced_keys}
        documents.append({key: data[key] for key in keys})
    return list(iter_differences(documents[0], documents[1]))


def check_comparable(
    baseline: Spec, candidate: Spec, manifests: Sequence[CampaignManifest | None] = (None, None)
) -> None:
    """Raise `Refused` unless two specs share their robot, task, distribution and evidence.

    Args:
        baseline: The spec of the current policy.
        candidate: The spec of the new policy.
        manifests: The manifests of their campaigns, which hold the profiles as they were frozen.
    """
    if changes := list_key_differences((baseline, candidate), manifests, _COMPARED_KEYS):
        raise Refused(
            "policies can be compared only on the same cell, conditions and evidence; "
            f"these differ: {join_differences(changes)}"
        )


def check_same_requirement(expected: Spec, actual: Spec) -> None:
    """Raise `Refused` unless the specs `expected` and `actual` differ only in their policy."""
    keys = get_frozen_keys(expected, has_file_names=False).keys()
    if changes := list_key_differences((expected, actual), (None, None), list(keys)):
        raise Refused(
            f"the specs of {expected.policy.name} and {actual.policy.name} may differ only in "
            f"`policy`, but these differ too: {join_differences(changes)}"
        )


def iter_differences(expected: Any, actual: Any, key_path: str = "") -> Iterator[str]:
    """Yield "key: old -> new" for each value of `actual` that differs from that of `expected`.

    `key_path` is the dotted name of both, or "" for the top level of a spec.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in expected | actual:
            child_path = f"{key_path}.{key}".lstrip(".")
            yield from iter_differences(expected.get(key), actual.get(key), child_path)
    elif expected != actual:
        yield f"{key_path}: {expected!s:.80} -> {actual!s:.80}"


def join_differences(differences: Sequence[str], max_count: int = 6) -> str:
    """Return the first `max_count` of `differences` as one text, with the number of the others."""
    omitted_count = len(differences) - max_count
    suffix = f"; and {omitted_count} more" if omitted_count > 0 else ""
    return "; ".join(differences[:max_count]) + suffix


@cache
def _get_manifest_adapter() -> TypeAdapter[CampaignManifest]:
    return TypeAdapter(CampaignManifest)


def _get_profile_content(spec: Spec, manifest: CampaignManifest | None) -> Any:
    if manifest and "robot" in manifest.frozen:
        return manifest.frozen["robot"]
    try:
        return read_profile_content(spec.robot, FileScan())
    except BadInput:
        return None
