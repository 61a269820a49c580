"""Derives a spec for each checkpoint of one policy, and finds the checkpoint that a spec names."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.domain.spec import Spec

_WEIGHTS_OPTION_PATTERN = re.compile(r"checkpoint|ckpt|weights|pretrained", re.IGNORECASE)
_OptionKeys = tuple[str, ...]  # from `options` down to a nested value


def expand_checkpoint_patterns(patterns: Sequence[str]) -> list[Path]:
    """Return the files and directories that `patterns` match, in natural order of their paths.

    A symbolic link to another match, such as `last`, is omitted.

    Raises:
        BadInput: A pattern matches nothing.
    """
    paths: list[Path] = []
    for pattern in map(os.path.expanduser, patterns):
        # An existing path may itself contain brackets.
        matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        if not (matches := list(filter(os.path.exists, matches))):
            raise BadInput(
                f"--checkpoints {pattern} matches no file or directory; a relative pattern starts "
                f"at {os.getcwd()}"
            )
        paths += map(Path, matches)
    paths_by_target: dict[Path, Path] = {}
    for path in sorted(paths, key=lambda path: (_count_links(path), _build_natural_key(path))):
        paths_by_target.setdefault(path.resolve(), path)
    return sorted(paths_by_target.values(), key=_build_natural_key)


def build_checkpoint_names(paths: Sequence[Path]) -> list[str]:
    """Return a short name for each of the distinct `paths`: its stem, or the parts that differ."""
    full_parts = [Path(os.path.abspath(path)).parts for path in paths]
    stem_parts = [
        (*parts[:-1], path.stem) if path.is_file() else parts
        for path, parts in zip(paths, full_parts, strict=True)
    ]
    for names in (
        [parts[-1] for parts in stem_parts],
        _join_varying_parts(stem_parts),
        _join_varying_parts(full_parts),
    ):
        if len(set(names)) == len(paths) and all(names):
            return names
    return [f"{parts[-1]}-{number}" for number, parts in enumerate(stem_parts, 1)]


def build_checkpoint_specs(spec: Spec, spec_directory: Path, paths: Sequence[Path]) -> list[Spec]:
    """Return a copy of `spec` for each checkpoint, which its policy loads and freezes.

    Args:
        spec: Its policy gives all other settings.
        spec_directory: The base of relative paths, if the policy has none yet.
        paths: The distinct files or directories of the checkpoints.

    Raises:
        BadInput: The policy loads no weights, or it is unclear which option names them.
    """
    policy = spec.policy
    if policy.kind in ("scripted", "flawed"):
        raise BadInput(
            f"--checkpoints needs a policy that loads weights, but policy.kind is {policy.kind}; "
            "write your own `policy` in the spec, or give a spec for each checkpoint"
        )
    base_directory = policy.resolve_path(".") if policy.folder else spec_directory.resolve()
    targets = {path.resolve() for path in paths}
    # No checkpoint may depend on another that the spec happened to name.
    files = [f for f in policy.files if policy.resolve_path(f).resolve() not in targets]
    option_keys = _select_weights_option(policy, targets) if policy.kind == "python" else ()
    specs = []
    for name, path in zip(build_checkpoint_names(paths), paths, strict=True):
        path_text = _format_path(path, base_directory)
        settings = policy.model_dump(mode="json", exclude_defaults=True)
        settings |= {"name": name, "kind": policy.kind, "folder": str(base_directory)}
        settings["files"] = files
        if option_keys:
            parent = reduce(dict.__getitem__, option_keys[:-1], settings["options"])
            parent[option_keys[-1]] = path_text
        elif policy.kind in ("clone", None):
            settings["weights"] = path_text
        else:  # A server or a ROS node loads it, when a hook tells it to.
            settings["files"] = [path_text, *files]
        specs.append(spec.model_copy(update={"policy": PolicySpec.model_validate(settings)}))
    return specs


def find_checkpoint_path(policy: PolicySpec) -> Path | None:
    """Return the absolute path of the weights of `policy`, or else of its first file, if any."""
    options = _find_weights_options(policy, ())
    path = policy.weights or next(iter([*options.values(), *policy.files]), None)
    return Path(os.path.normpath(policy.resolve_path(path))) if path else None


def _select_weights_option(policy: PolicySpec, targets: Collection[Path]) -> _OptionKeys:
    options = _find_weights_options(policy, targets)
    if len(options) != 1:
        actual = f"it could be {' or '.join(map('.'.join, options))}" if options else "none does"
        raise BadInput(
            f"one of policy.options should name the weights that {policy.object} loads, but "
            f"{actual}; set that option to any one of the checkpoints"
        )
    return next(iter(options))


def _find_weights_options(policy: PolicySpec, targets: Collection[Path]) -> dict[_OptionKeys, str]:
    """Return the options that name one of `targets`, or else weights, or else any existing path."""
    options = {
        keys: text
        for keys, text in _iterate_options(policy.options)
        if not text or text not in policy.writes
    }
    paths = {keys: policy.resolve_path(text) for keys, text in options.items() if text.strip("./~")}
    for matching_keys in (
        [
            keys
            for keys, path in paths.items()
            if os.path.exists(path) and path.resolve() in targets
        ],
        [keys for keys in options if _is_weights_key(keys[-1], paths.get(keys))],
        [keys for keys, path in paths.items() if os.path.exists(path)],
    ):
        if matching_keys:
            return {keys: options[keys] for keys in matching_keys}
    return {}


def _is_weights_key(key: str, path: Path | None) -> bool:
    """`checkpoint` may hold a placeholder, while `checkpoint_format` holds no path at all."""
    if path and os.path.exists(path):
        return bool(_WEIGHTS_OPTION_PATTERN.search(key))
    return bool(_WEIGHTS_OPTION_PATTERN.fullmatch(re.sub(r"_(path|file|dir\w*)$", "", key)))


def _iterate_options(
    options: Mapping[str, Any], parent_keys: _OptionKeys = ()
) -> Iterator[tuple[_OptionKeys, str]]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _iterate_options(value, (*parent_keys, key))
        elif value is None or isinstance(value, str):
            yield (*parent_keys, key), value or ""


def _format_path(path: Path, base_directory: Path) -> str:
    """A relative path follows a project that is moved whole."""
    location = Path(os.path.abspath(path))
    location = location.parent.resolve() / location.name
    if path.is_absolute() and not location.is_relative_to(base_directory):
        return str(location)
    return os.path.relpath(location, base_directory)


def _join_varying_parts(parts_by_path: Sequence[Sequence[str]]) -> list[str]:
    common_parts = set.intersection(*map(set, parts_by_path))
    return ["-".join(part for part in parts if part not in common_parts) for parts in parts_by_path]


def _count_links(path: Path) -> int:
    return sum(map(os.path.islink, (path, *path.parents)))


def _build_natural_key(path: Path) -> list[str | int]:
    """Orders step_900 before step_1000."""
    tokens = re.split(r"([0-9]+)", str(path))
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]
