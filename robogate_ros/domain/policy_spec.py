"""The spec's `policy` section: the policy under test, and how the simulator runs it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue, ValidationInfo, model_validator

from robogate_ros.domain.documents import ConfigSection, resolve_document_path, wrap_single_string
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.json_hash import hash_json
from robogate_ros.domain.policy_content import PolicyContent
from robogate_ros.domain.policy_files import FileScan, HashRule

PolicyKind = Literal["scripted", "flawed", "clone", "python", "openpi", "groot", "ros"]
PolicyInputSource = Literal[
    "front",
    "wrist",
    "joints",
    "gripper",
    "tool_position",
    "tool_pose",
    "wrench",
    "object_pose",
    "goal_pose",
    "prompt",
]
_Strings = Annotated[tuple[str, ...], BeforeValidator(wrap_single_string)]
_InputSources = Annotated[tuple[PolicyInputSource, ...], BeforeValidator(wrap_single_string)]

_COMMON_KEYS = ("name", "kind", "files", "folder")
_SERVER_KEYS = (
    *("address", "api_key_env", "timeout", "execute", "prompt", "inputs", "outputs"),
    *("image_size", "actions", "action_scale", "gripper", "rate"),
)
_KEYS_BY_KIND: dict[PolicyKind | None, tuple[str, ...]] = {
    "scripted": (),
    "flawed": ("options",),
    "clone": ("weights", "execute"),
    "python": ("object", "options", "writes", "timeout", "execute"),
    "openpi": _SERVER_KEYS,
    "groot": _SERVER_KEYS,
    "ros": (),
    None: ("weights",),
}
# The settings that label a policy or reach it, and do not affect its actions.
_INCIDENTAL_KEYS = ("name", "weights", "writes", "address", "api_key_env", "timeout")
_MAX_LISTED_FILES = 256
_SHORT_DIGEST_LENGTH = 16


class PolicySpec(ConfigSection):
    """A policy's identity and settings. With no `kind` it runs externally, as on a real cell."""

    name: str = Field("scripted", min_length=1)
    kind: PolicyKind | None = "scripted"
    files: _Strings = ()  # additional files or directories to include in the fingerprint
    folder: str | None = None  # base directory of relative paths; by default that of the spec
    timeout: float = Field(30.0, gt=0, le=3600)  # s for one inference
    execute: int | None = Field(None, ge=1)  # steps of a chunk executed before the next inference

    weights: str | None = None

    object: str | None = None  # "file.py:Name" or "package.module:Name"
    options: dict[str, JsonValue] = Field(default_factory=dict)  # of `object`, or the flaws
    writes: _Strings = ()  # paths in `options` that are outputs, such as a log

    address: str | None = None
    api_key_env: str | None = None  # environment variable with the key, which is never stored
    prompt: str = "pick up the object and put it on the goal"
    inputs: dict[str, _InputSources] = Field(default_factory=dict)
    outputs: _Strings = ()
    image_size: tuple[int, int] = (224, 224)  # height and width in pixels
    actions: Literal["joints", "joint_steps", "tool"] = "joints"
    action_scale: float = Field(1.0, gt=0)
    gripper: Literal["closed", "open", "width"] = "closed"  # the meaning of the action value 1
    rate: float = Field(15.0, ge=1, le=1000)  # actions per second

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, str):
            data = {"object": data} if ".py:" in data else {"name": data}
        if not isinstance(data, Mapping) or not data:
            return data
        name = data.get("name") or data.get("object") or data.get("kind")
        builtin_kind = name if name in ("scripted", "clone") else None
        kind = "python" if data.get("object") else builtin_kind
        if any(data.get(key) for key in ("object", "weights", "files")):
            data = {**data, "folder": resolve_document_path(str(data.get("folder") or "."), info)}
        return {"kind": kind, **data, "name": str(name or "policy")}

    @model_validator(mode="after")
    def _validate_keys(self) -> "PolicySpec":
        for key in self.model_dump(exclude_defaults=True):
            if key not in _COMMON_KEYS + _KEYS_BY_KIND[self.kind]:
                kinds = [str(kind) for kind, keys in _KEYS_BY_KIND.items() if kind and key in keys]
                raise BadInput(
                    f"`{key}` needs `kind` to be {' or '.join(kinds)}, got {self.kind or 'none'}"
                )
        if self.kind == "python" and not re.fullmatch(r"(.+\.py|\w[\w.]*):\w+", self.object or ""):
            raise BadInput(
                f"`object` should be file.py:Name or package.module:Name, got {self.object!r}"
            )
        if not all(16 <= side <= 2048 for side in self.image_size):
            raise BadInput(
                "`image_size` should be [height, width], each from 16 to 2048, "
                f"got {list(self.image_size)}"
            )
        for key, sources in self.inputs.items():
            if not sources or (len(sources) > 1 and {"front", "wrist", "prompt"} & set(sources)):
                raise BadInput(
                    f"inputs.{key} should be one image, the prompt, or numeric sources to "
                    f"concatenate, got {list(sources)}"
                )
        return self

    def resolve_path(self, path: str) -> Path:
        """Return `path` with `~` expanded, relative to the policy's base directory."""
        return Path(self.folder or ".").resolve() / os.path.expanduser(path)

    def list_paths(self) -> list[str]:
        """Return the paths that may hold the policy, as written. The last ones need not exist."""
        paths = [*self.files, *filter(None, [self.weights])]
        return [*paths, *list_module_paths(self._module), *self._iter_option_strings()]

    def compute_fingerprint(self, scan: FileScan | None = None) -> str:
        """Return the SHA-256 of the settings and the file contents.

        Args:
            scan: Hashes the files by its rule, and records them. By default, a new scan.

        Raises:
            BadInput: A file or module of the policy cannot be read.
        """
        scan = scan or FileScan()
        digests, source_digests = self._compute_digests(scan)
        if scan.rule == HashRule.CONTENT:
            settings = self._replace_paths(digests)
            # The order of the paths is hashed, so that two files cannot exchange their contents.
            ordered_digests = {str(index): digests[p] for index, p in enumerate(sorted(digests))}
            return hash_json([settings, ordered_digests | source_digests])
        for path in list(digests) if scan.rule == HashRule.NO_HIDDEN_FILES else ():
            for link in scan.find_directory_links(root := self.resolve_path(path)):
                digests[f"{path}/{link.relative_to(root)}"] = scan.compute_digest(link)
        return hash_json([self._dump_settings(), digests | source_digests])

    def compute_content(self) -> PolicyContent:
        """Return the policy's content, without its name and paths.

        Raises:
            BadInput: A file or module of the policy cannot be read.
        """
        scan = FileScan()
        digests, _ = self._compute_digests(scan)
        settings = self._replace_paths(dict.fromkeys([*digests, *self.writes], ""))
        settings = {key: value for key, value in settings.items() if key not in _INCIDENTAL_KEYS}
        file_digests = sorted({d[:_SHORT_DIGEST_LENGTH] for d in scan.file_digests.values()})
        if len(file_digests) > _MAX_LISTED_FILES:
            file_digests = [hash_json(file_digests)[:_SHORT_DIGEST_LENGTH]]
        return PolicyContent(self.kind, hash_json(settings), tuple(file_digests))

    @property
    def _module(self) -> str:
        return os.path.expanduser((self.object or "").rpartition(":")[0])

    def _compute_digests(self, scan: FileScan) -> tuple[dict[str, str], dict[str, str]]:
        """Return the digest of each path as written, and of each source module by name."""
        paths = [*self.files, *filter(None, [self.weights])]
        option_strings = self._iter_option_strings()
        paths += [s for s in option_strings if scan.is_file_or_directory(self.resolve_path(s))]
        try:
            digests = {path: scan.compute_digest(self.resolve_path(path)) for path in paths}
            if not self.object:
                return digests, {}
            return digests, scan.compute_source_digests(self._module, self.resolve_path("."))
        except BadInput as error:
            raise BadInput(f"the files of policy {self.name!r}: {error}") from None

    def _dump_settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"name", "kind", *_KEYS_BY_KIND[self.kind]})

    def _replace_paths(self, replacements: Mapping[str, str]) -> dict[str, Any]:
        """Return the settings, with the paths in `replacements` replaced by their values."""
        settings = self._dump_settings()
        for key in settings.keys() & {"weights", "options"}:
            settings[key] = _replace_strings(settings[key], replacements)
        if self.object:
            settings["object"] = os.path.basename(self.object)
            if self.name == self.object:  # the default name
                settings["name"] = settings["object"]
        return settings

    def _iter_option_strings(self) -> Iterator[str]:
        """Yield the strings in `options` that may be paths of inputs, such as a checkpoint's."""
        for text in _iterate_strings(self.options):
            if text.strip("./~ ") and text not in self.writes:
                yield text


def _replace_strings(value: JsonValue, replacements: Mapping[str, str]) -> JsonValue:
    if isinstance(value, dict):
        return {key: _replace_strings(item, replacements) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_strings(item, replacements) for item in value]
    return replacements.get(value, value) if isinstance(value, str) else value


def _iterate_strings(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_strings(item)


def list_module_paths(module: str) -> list[str]:
    """Return the relative paths that may hold `module`, a file or a dotted name, or "" for none."""
    if module.endswith(".py"):
        return [module]
    package = module.partition(".")[0]
    return [package, f"{package}.py"] if package else []
