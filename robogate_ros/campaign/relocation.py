"""Finds the files of a stored spec after its project was moved, renamed or copied.

A stored spec has absolute paths. Each is replaced by the path that has the same position relative
to the campaign's directory, if something exists there. Otherwise it stays, since the campaign may
have been moved without its project.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from robogate_ros.campaign.manifest import OBJECT_KEYS
from robogate_ros.domain.documents import read_yaml, validate_document
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.policy_spec import PolicySpec, list_module_paths

_MAX_PROJECT_DEPTH = 3  # levels from a project's root down to the directory of one of its files
_SPEC_PATTERN = "*.y*ml"


def locate_spec_paths(
    spec_data: Mapping[str, Any], stored_directory: str | None, directory: Path | None
) -> dict[str, Any]:
    """Return `spec_data` with the paths that its files have beside the campaign.

    Args:
        spec_data: A stored spec.
        stored_directory: The campaign's directory when that spec was stored, or None if unknown.
        directory: The campaign's directory now, or None if it is in memory.
    """
    data = dict(spec_data)
    if directory is None or str(directory.resolve()) == stored_directory:
        return data

    def locate_path(path: str) -> str:
        if not os.path.isabs(path):  # the name of a built-in profile
            return path
        parent, name = os.path.split(path)
        return str(_locate_base(Path(parent), [name], stored_directory, directory) / name)

    if (policy := data.get("policy")) and policy.get("folder"):
        base = Path(policy["folder"])
        paths = validate_document(PolicySpec, policy, "the stored policy").list_paths()
        base = _locate_base(base, paths, stored_directory, directory, is_policy=True)
        data["policy"] = policy | {"folder": str(base)}
    for key in OBJECT_KEYS:
        if isinstance(section := data.get(key), Mapping) and section.get("object"):
            module_paths = list_module_paths(section["object"].rpartition(":")[0])
            base = Path(section["directory"])
            base = _locate_base(base, module_paths, stored_directory, directory)
            data[key] = {**section, "directory": str(base)}
    if "robot" in data:
        data["robot"] = locate_path(data["robot"])
    if demonstrations := data.get("monitor", {}).get("demonstrations"):
        data["monitor"] = data["monitor"] | {"demonstrations": [*map(locate_path, demonstrations)]}
    if baseline := data.get("gate", {}).get("baseline"):
        baseline = baseline | {"campaign": locate_path(baseline["campaign"])}
        data["gate"] = data["gate"] | {"baseline": baseline}
    return data


def _locate_base(
    base: Path,
    paths: Sequence[str],
    stored_directory: str | None,
    directory: Path,
    is_policy: bool = False,
) -> Path:
    """Return the directory that replaces `base`, in which one of the relative `paths` exists."""
    relative_paths = [path for path in paths if not os.path.isabs(os.path.expanduser(path))]
    if not relative_paths:
        return base
    if stored_directory:
        relative_base = os.path.relpath(base, stored_directory)
        candidate = Path(os.path.normpath(directory.resolve() / relative_base))
        # A project is recognized by its spec too, so that its missing weights are noticed.
        if _contains_any(candidate, relative_paths) or (
            is_policy and _has_spec_naming(candidate, relative_paths)
        ):
            return candidate
    candidates = _iter_nearby_bases(base, directory)
    return next((path for path in candidates if _contains_any(path, relative_paths)), base)


def _iter_nearby_bases(base: Path, directory: Path) -> Iterator[Path]:
    """Yield where `base` would be if an ancestor of `directory` were a copy of one of its own."""
    stored_roots = [base, *base.parents]
    # The path as given differs from the resolved one if the project links to its campaigns.
    for path in dict.fromkeys([directory.resolve(), Path(os.path.abspath(directory))]):
        for root in path.parents:
            if root in stored_roots:  # From here up, the campaign lies in the original tree.
                break
            for stored_root in stored_roots[:_MAX_PROJECT_DEPTH]:
                yield root / base.relative_to(stored_root)


def _has_spec_naming(directory: Path, paths: Sequence[str]) -> bool:
    """Return whether a YAML file in `directory` has a `policy` that names one of `paths`."""
    for spec_path in filter(os.path.isfile, directory.glob(_SPEC_PATTERN)):
        with suppress(BadInput):
            policy_text = str(read_yaml(spec_path).get("policy", ""))
            if any(path in policy_text for path in paths):
                return True
    return False


def _contains_any(directory: Path, paths: Sequence[str]) -> bool:
    return any(os.path.exists(os.path.normpath(directory / path)) for path in paths)
