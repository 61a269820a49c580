"""Reading users' text and YAML files, and validating them into frozen models."""

import os
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.units import BYTES_PER_MB

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 200_000
_MAX_REPORTED_ERRORS = 10
_INT_TAG = "tag:yaml.org,2002:int"
_DEPTH_MESSAGE = (
    f"YAML is nested more than {MAX_YAML_DEPTH} levels deep, which is the limit; flatten it"
)

ModelT = TypeVar("ModelT", bound=BaseModel)
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]


class ConfigSection(BaseModel):
    """An immutable section of a user's document. Unknown keys are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def list_unset_keys(self) -> dict[str, Any]:
        """Return the keys that have no value, nested as `model_dump` takes them in `exclude`."""
        unset_keys: dict[str, Any] = {}
        for key, field in type(self).model_fields.items():
            value = getattr(self, key)
            if value is None and field.default is None:
                unset_keys[key] = True
            elif isinstance(value, ConfigSection):
                unset_keys[key] = value.list_unset_keys()
            elif isinstance(value, dict):
                unset_keys[key] = {
                    name: item.list_unset_keys()
                    for name, item in value.items()
                    if isinstance(item, ConfigSection)
                }
        return unset_keys

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and cls.model_config["extra"] == "forbid":
            valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in valid_keys:
                    raise build_unknown_name_error("key", key, valid_keys)
        return data

    @field_validator("*", mode="wrap")
    @classmethod
    def _reject_booleans_as_numbers(
        cls, raw_value: Any, validate: ValidatorFunctionWrapHandler
    ) -> Any:
        """Pydantic would coerce `force: true` to a limit of 1 N."""
        value = validate(raw_value)
        if _has_coerced_boolean(raw_value, value):
            raise ValueError(f"should hold numbers, not true or false, got {raw_value!r:.80}")
        return value


def _has_coerced_boolean(raw_value: Any, value: Any) -> bool:
    if isinstance(raw_value, Mapping) and isinstance(value, Mapping):
        return any(_has_coerced_boolean(raw_value.get(key), item) for key, item in value.items())
    if isinstance(raw_value, list | tuple) and isinstance(value, list | tuple):
        return any(map(_has_coerced_boolean, raw_value, value))
    return isinstance(raw_value, bool) and type(value) in (int, float)


def validate_document(
    model: type[ModelT], data: object, source: object, base_directory: Path = Path()
) -> ModelT:
    """Validate plain data into a model.

    Args:
        model: The Pydantic model class.
        data: The parsed document.
        source: The file or location that prefixes an error message.
        base_directory: The directory against which relative paths in `data` are resolved.

    Raises:
        BadInput: `data` is invalid. The message has the key and the cause of each error.
    """
    try:
        return model.model_validate(data, context={"base_directory": base_directory})
    except ValidationError as error:
        messages = map(_format_validation_error, error.errors()[:_MAX_REPORTED_ERRORS])
        raise BadInput(f"{source}: " + "\n  ".join(messages)) from None


def resolve_document_path(path: str, info: ValidationInfo) -> str:
    """Make a path in a document absolute, from within a validator.

    Args:
        path: The path as written, which may be relative or start with `~`.
        info: The validator's argument, with the `base_directory` of `validate_document`.
    """
    base_directory = info.context["base_directory"] if info.context else Path()
    return str((base_directory / os.path.expanduser(path)).resolve())


def wrap_single_string(value: Any) -> Any:
    """Return `[value]` if `value` is a string, so that a list of one needs no brackets."""
    return [value] if isinstance(value, str) else value


def _format_validation_error(error: Mapping[str, Any]) -> str:
    # Tags in angle brackets select a union member, and do not appear in the user's document.
    key = ".".join(str(segment) for segment in error["loc"] if not str(segment).startswith("<"))
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        message = "this key is required"
    elif error["input"] is None and key:
        message = "no value is given; enter one, or delete the key"
    elif error["type"] in ("model_type", "dict_type"):
        message = f"should be a mapping such as {{key: value}}, got {error['input']!r:.80}"
    else:
        message = f"{error['msg'].removeprefix('Input ')}, got {error['input']!r:.80}"
    return f"{key}: {message}" if key else message


class _StrictYamlLoader(yaml.CSafeLoader):
    """Resolves scalars as YAML 1.2: 1e-3 is a number, 010 is ten, and `no` and 1:30 are strings."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (PyYAML's own class attribute)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Reject duplicate keys, of which PyYAML would keep the last."""
        previous_keys = set()
        for key, _ in node.value:
            if str(key.value) in previous_keys:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice; keep one", problem_mark=key.start_mark
                )
            previous_keys.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        """Reject [0,2, 1,5], which YAML parses as four integers but is meant as two decimals."""
        if node.flow_style and all(item.tag == _INT_TAG for item in node.value):
            gaps = [
                right.start_mark.index - left.end_mark.index for left, right in pairwise(node.value)
            ]
            text = ",".join(
                " " * (gap > 1) + item.value
                for gap, item in zip([0, *gaps], node.value, strict=False)
            )
            if " " in text and re.search(r",0*[1-9]", text) and not re.search(r",\d+,\d", text):
                raise yaml.MarkedYAMLError(
                    problem="this list may hold decimal commas; write decimal points, "
                    "and a space after each comma between values",
                    problem_mark=node.start_mark,
                )
        return super().construct_sequence(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?\d+",
    "float": r"[-+]?(\.\d+|\d+\.?\d*)([eE][-+]?\d+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}.items():
    _StrictYamlLoader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None
    )
_StrictYamlLoader.add_constructor(_INT_TAG, lambda _, node: int(str(node.value)))


def read_text(path: Path, max_bytes: int) -> str:
    """Read a UTF-8 file, with or without a byte-order mark.

    Args:
        path: The file to read.
        max_bytes: The maximum file size.

    Raises:
        BadInput: The file is unreadable, larger than `max_bytes`, or not UTF-8.
    """
    try:
        if (size := path.stat().st_size) > max_bytes:
            raise BadInput(
                f"{path} has {size:,} bytes, over the limit of {max_bytes / BYTES_PER_MB:g} MB; "
                "split or trim it"
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text; save it with the UTF-8 encoding") from None


def read_yaml(
    path: str | Path, retag_nodes: Callable[[yaml.Node], None] | None = None
) -> dict[str, Any]:
    """Read the top-level mapping of a YAML file.

    Args:
        path: The file to read.
        retag_nodes: Is given the root node, and may change tags before values are built.

    Raises:
        BadInput: The file is unreadable, invalid, not a mapping, or over a `MAX_YAML_*` limit.
    """
    text = read_text(Path(path), MAX_YAML_BYTES)
    try:
        _check_expanded_size(text)
        loader = _StrictYamlLoader(text)
        root = loader.get_single_node()
        if root and retag_nodes:
            retag_nodes(root)
        document = root and loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        raise BadInput(f"{path}{_format_yaml_error(error, text)}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{path}: {error}") from None
    except (LookupError, AttributeError):  # PyYAML raises these for `!!bool maybe`.
        raise BadInput(f"{path}: a value does not match its !! tag; remove the tag") from None
    if not isinstance(document, dict):
        raise BadInput(f"{path} should hold lines of `key: value`, got {document!r:.80}")
    return document


def _format_yaml_error(error: yaml.MarkedYAMLError, text: str) -> str:
    """Format `error` with the `repr` of its line, which shows tabs and no-break spaces."""
    # The scanner looks ahead, so libyaml may reach its own, higher limit before it emits an event.
    if "nesting depth" in str(error.problem):
        return f": {_DEPTH_MESSAGE}"
    if not (mark := error.problem_mark):
        return f": {error.problem}"
    quoted = "".join(f"\n  {line!r:.80}" for line in text.split("\n")[mark.line :][:1] if line)
    return f", line {mark.line + 1}: {error.problem}{quoted}"


@dataclass
class _YamlCollection:
    """A mapping or a sequence whose end has not been parsed yet."""

    anchor: str | None
    start_value_count: int
    height: int = 1  # levels of nesting so far, including its own


def _check_expanded_size(text: str) -> None:
    """Check the depth and the value count with aliases expanded, without building the document."""
    stack = [_YamlCollection(None, 0)]  # The root entry stands for the stream, at depth 0.
    anchor_sizes: dict[str | None, tuple[int, int]] = {}  # value count and height
    value_count, is_merge_value = 0, False
    for event in yaml.parse(text, _StrictYamlLoader):
        value_count += 1
        height = 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_YamlCollection(event.anchor, value_count))
            # An alias inside its own anchor expands without bound.
            anchor_sizes[event.anchor] = MAX_YAML_VALUES, 0
        elif isinstance(event, yaml.CollectionEndEvent):
            collection = stack.pop()
            height = collection.height
            anchor_sizes[collection.anchor] = value_count - collection.start_value_count, height
        elif isinstance(event, yaml.AliasEvent):
            alias_value_count, height = anchor_sizes.get(event.anchor, (0, 0))
            value_count += alias_value_count
            height -= is_merge_value  # `<<: *alias` adds keys, not a level
        stack[-1].height = max(stack[-1].height, height + 1)
        is_merge_value = isinstance(event, yaml.ScalarEvent) and event.value == "<<"
        if len(stack) - 1 + height > MAX_YAML_DEPTH:
            raise BadInput(_DEPTH_MESSAGE)
        if value_count > MAX_YAML_VALUES:
            raise BadInput(
                f"YAML is over the limit of {MAX_YAML_VALUES:,} values with its aliases expanded; "
                "use fewer values or aliases"
            )
