"""A spec as the user wrote it: reading its YAML, and finding keys that were left without a value.

A key that is absent takes its default. A key that is present and blank is an error, because its
default may be "no requirement".
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from robogate_ros.domain.documents import read_yaml
from robogate_ros.domain.errors import BadInput

_MAX_REPORTED_KEYS = 10
_STRING_TAG = "tag:yaml.org,2002:str"
_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_FREE_TEXT_KEYS = ("unit", "prompt")  # An empty string is a value of these.
# No two kinds of policy share these keys, so only a program writes all of them.
_DUMP_POLICY_KEYS = {"weights", "object", "address"}

_KeyPath = tuple[Any, ...]


def read_spec_document(path: str | Path) -> dict[str, Any]:
    """Read the YAML or JSON file at `path`, with the names of objects and jobs as written.

    Raises:
        BadInput: As in `read_yaml`.
    """
    return read_yaml(path, _retag_scalars)


def check_blank_values(data: Mapping[str, Any], source: object) -> None:
    """Check that each key of a spec has a value.

    Args:
        data: The spec, or some of its top-level keys. A complete `Spec.model_dump()`, in which
            None stands for every unset key, passes.
        source: The file or location that prefixes an error message.

    Raises:
        BadInput: A value is None or an empty string, where that has no documented meaning.
    """
    policy = data.get("policy")
    if isinstance(policy, Mapping) and policy.keys() >= _DUMP_POLICY_KEYS:
        return
    if key_paths := list(_iter_blank_key_paths(data, ())):
        keys = ", ".join(".".join(map(str, path)) for path in key_paths[:_MAX_REPORTED_KEYS])
        raise BadInput(
            f"{source}: no value is given for {keys}; enter a value, or delete the key to accept "
            "its default"
        )


def _is_nullable(key_path: _KeyPath) -> bool:
    """Return whether null is a value of `key_path`: no such topic, or an external policy."""
    return key_path == ("policy", "kind") or (len(key_path) == 2 and key_path[0] == "topics")


def _iter_blank_key_paths(value: Any, key_path: _KeyPath) -> Iterator[_KeyPath]:
    if value is None:
        if not _is_nullable(key_path):
            yield key_path
    elif isinstance(value, str):
        is_choice = key_path[-2:-1] in (("choices",), ("operating",))
        if not value.strip() and key_path[-1] not in _FREE_TEXT_KEYS and not is_choice:
            yield key_path
    elif key_path == ("policy", "options"):  # arbitrary arguments of the user's own code
        return
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _iter_blank_key_paths(item, (*key_path, key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            if not isinstance(item, int | float):
                yield from _iter_blank_key_paths(item, (*key_path, index))


def _retag_scalars(root: yaml.Node) -> None:
    """Mark as strings the scalars that would otherwise lose what the user wrote."""
    for section_key, section in _iter_mapping_items(root):
        for key, node in _iter_mapping_items(section):
            if node.value == "" and _is_nullable((section_key, key)):
                node.tag = _STRING_TAG  # A blank must not pass for an explicit `null`.
        if section_key in ("catalogue", "jobs") and isinstance(section, yaml.SequenceNode):
            for entry in section.value:
                for key, node in _iter_mapping_items(entry):
                    if key == "name" and node.tag in _NUMBER_TAGS:
                        node.tag = _STRING_TAG if is_lossy_number(node.value) else node.tag


def is_lossy_number(text: str) -> bool:
    """Return whether `text` is anything but a number that prints as `text`: 007 is, 7 is not."""
    try:
        return str(int(text) if text.lstrip("-").isdigit() else float(text)) != text
    except ValueError:
        return True


def _iter_mapping_items(node: yaml.Node) -> Iterator[tuple[Any, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield key.value, value
