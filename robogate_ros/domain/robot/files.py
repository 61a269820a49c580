"""Locating a profile file, and merging it over the profiles that it extends."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from robogate_ros.domain.documents import read_yaml
from robogate_ros.domain.errors import BadInput, build_unknown_name_error

PROFILE_DIRECTORY = Path(__file__).parent / "profiles"
BUILTIN_PROFILES = ("ur3e", "ur5e", "ur10e", "panda", "fr3")
BUILTIN_GRIPPERS = ("robotiq_2f85", "franka_hand", "robotiq_epick", "ur_digital_vacuum")
MAX_EXTENDS_DEPTH = 8
# The keys that a gripper inherits from one of another kind.
_TOOL_KEYS = ("tool", "mass", "com", "palm", "finger_length", "max_width")


def read_profile(
    name_or_path: str,
    base_directory: Path = Path(),
    depth: int = 0,
    on_read: Callable[[Path], object] | None = None,
) -> dict[str, Any]:
    """Return a profile's keys, with `extends` resolved and a built-in gripper expanded.

    Args:
        name_or_path: One of `BUILTIN_PROFILES`, or the path of a YAML file.
        base_directory: The directory against which a relative path is resolved.
        depth: The number of `extends` references followed so far.
        on_read: Called with the path of each user's profile file, before it is read.

    Raises:
        BadInput: A profile or gripper does not exist, or `extends` is circular.
    """
    if name_or_path in BUILTIN_PROFILES:
        return _read_builtin_profile(name_or_path)
    path = base_directory / os.path.expanduser(name_or_path)
    if on_read:
        on_read(path)
    if not os.path.isfile(path):
        error = build_unknown_name_error("robot", name_or_path, BUILTIN_PROFILES)
        raise BadInput(f"{error}, or give the path of a profile ({path} is not a file)")
    if depth > MAX_EXTENDS_DEPTH:
        raise BadInput(f"{path}: `extends` is circular, or over {MAX_EXTENDS_DEPTH} files deep")
    return _read_profile_file(path, depth, on_read)


@cache
def _read_builtin_profile(name: str) -> dict[str, Any]:
    return _read_profile_file(PROFILE_DIRECTORY / f"{name}.yaml", 0, None)


def _read_profile_file(
    path: Path, depth: int, on_read: Callable[[Path], object] | None
) -> dict[str, Any]:
    data = {"name": path.stem, **read_yaml(path)}
    parent = data.pop("extends", None)
    base = {} if parent is None else read_profile(str(parent), path.parent, depth + 1, on_read)
    if isinstance(gripper := data.get("gripper"), str):
        gripper = data["gripper"] = {"kind" if gripper == "none" else "extends": gripper}
    if isinstance(gripper, dict):
        base = _select_inherited_keys(base, gripper)
        gripper.pop("extends", None)
    if isinstance(urdf := data.get("urdf"), str):
        data["urdf"] = str(path.parent / os.path.expanduser(urdf))
    if "joint_prefix" in data:
        base = {**base, "other_prefixes": []}  # They would match another arm's joints.
    return _merge_mappings(base, data)


def _select_inherited_keys(base: dict[str, Any], gripper: dict[str, Any]) -> dict[str, Any]:
    """Return the parent profile `base`, without what its child's section `gripper` replaces."""
    parent_gripper = _get_mapping(base, "gripper")
    inherited = parent_gripper
    if "extends" in gripper:
        inherited = _read_builtin_gripper(gripper["extends"])
    inherited_kind = inherited.get("kind", "parallel")
    if (kind := gripper.get("kind", inherited_kind)) != inherited_kind:
        inherited = {key: inherited[key] for key in _TOOL_KEYS if key in inherited}
    if _get_mapping(gripper, "grasp_signal").keys() > {"topic"}:  # a complete signal
        inherited = {**inherited, "grasp_signal": None}
    selected = {**base, "gripper": inherited}
    # A driver that reports the wrench at the tool point does so for the new tool too.
    wrench, parent_tool = _get_mapping(base, "wrench"), _get_mapping(parent_gripper, "tool")
    tool = _get_mapping(inherited, "tool") | _get_mapping(gripper, "tool")
    if kind != "parallel" and "xyz" in tool and wrench.get("xyz", ()) == parent_tool.get("xyz"):
        selected["wrench"] = {**wrench, "xyz": tool["xyz"]}
    return selected


def _get_mapping(document: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := document.get(key), dict) else {}


def _read_builtin_gripper(name: object) -> dict[str, Any]:
    if name not in BUILTIN_GRIPPERS:
        raise build_unknown_name_error("gripper", name, (*BUILTIN_GRIPPERS, "none"))
    return {"name": name, **read_yaml(PROFILE_DIRECTORY / "grippers" / f"{name}.yaml")}


def _merge_mappings(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Merge nested mappings recursively. Any other value in `overrides` replaces that of `base`."""
    merged = dict(base)
    for key, value in overrides.items():
        are_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge_mappings(base[key], value) if are_mappings else value
    return merged
