"""The spec's `task`: a built-in task, the user's own by its stages, or a Python `Task`."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from robogate_ros.domain.documents import ConfigSection, resolve_document_path
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.task_definition import TASK_DEFINITIONS, TaskDefinition
from robogate_ros.domain.task_loader import load_task

MAX_ITEMS = 50
MAX_NAME_COUNT = 32  # of stages, and of failure modes
MAX_NAME_LENGTH = 64
MIN_TYPO_SIMILARITY = 0.8  # difflib's ratio, from which a name is a misspelt built-in one
_NAME_LISTS = ("stages", "failure_modes", "contact_stages")
# A label, or a message on the `mark` topic, already gives these another meaning.
_RESERVED_NAMES = {"stages": ("payload",), "failure_modes": ("success", "failure", "void")}


class TaskSection(ConfigSection):
    """A string stands for `{name: STRING}`, and is also the serialized form of that.

    The definition of a Python task is copied into the section when the spec is first read, so that
    opening a stored spec runs none of the user's code.
    """

    name: str = "pick_place"
    items: int = Field(1, ge=1, le=MAX_ITEMS)  # objects to move in each trial
    stages: tuple[str, ...] = Field((), max_length=MAX_NAME_COUNT)
    failure_modes: tuple[str, ...] = Field((), max_length=MAX_NAME_COUNT)
    contact_stages: tuple[str, ...] | None = None  # by default, all of `stages`
    object: str | None = None  # "file.py:Name" or "package.module:Name"
    directory: str | None = None  # in which `object` is found; by default that of the spec

    @property
    def is_builtin(self) -> bool:
        """Whether this is one of `TASK_DEFINITIONS`."""
        return self.object is None and self.name in TASK_DEFINITIONS

    @cached_property
    def definition(self) -> TaskDefinition:
        """The task's stages and failure modes."""
        if self.is_builtin:
            return TASK_DEFINITIONS[self.name]
        contact_stages = self.stages if self.contact_stages is None else self.contact_stages
        return TaskDefinition(self.name, self.stages, self.failure_modes, contact_stages)

    @model_validator(mode="wrap")
    @classmethod
    def _expand_input(cls, data: Any, validate: Any, info: ValidationInfo) -> Any:
        if isinstance(data, str):
            data = {"object" if ".py:" in data else "name": data}
        if isinstance(data, Mapping) and isinstance(data.get("object"), str):
            directory = resolve_document_path(str(data.get("directory") or "."), info)
            data = {**data, "directory": directory}
            if not data.keys() >= {"name", *_NAME_LISTS}:
                data = _add_python_definition(data)
        return validate(data)

    @model_validator(mode="after")
    def _validate_keys(self) -> "TaskSection":
        _validate_name("name", self.name)
        for key in _NAME_LISTS:
            _validate_names(key, getattr(self, key) or ())
        declared_keys = [key for key in _NAME_LISTS if getattr(self, key)]
        if self.is_builtin and declared_keys:
            raise BadInput(
                f"the built-in task {self.name!r} has its own `{declared_keys[0]}`; delete the "
                "key, or choose another `name` to declare a task of your own"
            )
        if not self.is_builtin and self.object is None and not self.stages:
            _reject_misspelt_builtin(self.name)
        if not self.is_builtin and self.items > 1:
            raise BadInput(
                f"`items` needs `name` to be {' or '.join(TASK_DEFINITIONS)} with no `object`, "
                f"since nothing counts the items of {self.name!r}; delete the key"
            )
        if self.directory and self.object is None:
            raise BadInput("`directory` needs `object`; delete the key")
        self.definition  # noqa: B018 (raises for a contact stage that is no stage)
        return self

    @model_serializer(mode="wrap")
    def _serialize_keys(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """Leave out the defaults, which keeps the hash of a spec that has only a name."""
        data = {
            key: value
            for key, value in serialize(self).items()
            if key == "name"
            or (self.object and key in _NAME_LISTS)
            or getattr(self, key) != type(self).model_fields[key].default
        }
        return self.name if data.keys() <= {"name"} else data


def _add_python_definition(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return `data` with the definition of its `object`, which a key may repeat but not change."""
    definition = load_task(data["object"], data["directory"]).definition
    values = {"name": definition.name} | {key: [*getattr(definition, key)] for key in _NAME_LISTS}
    for key, expected in values.items():
        actual = data.get(key, expected)
        if (list(actual) if isinstance(actual, tuple) else actual) != expected:
            raise BadInput(
                f"`{key}` is {actual!r:.80}, but the definition of {data['object']} has "
                f"{expected!r:.80}; delete the key"
            )
    return {**data, **values}


def _validate_names(key: str, names: tuple[str, ...]) -> None:
    for index, name in enumerate(names):
        _validate_name(key, name)
        if name in names[:index]:
            raise BadInput(f"{key}: {name!r} is given twice; keep one")
        if name in _RESERVED_NAMES.get(key, ()):
            raise BadInput(f"{key}: {name!r} is reserved; choose another name")


def _validate_name(key: str, name: str) -> None:
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(r"\w([\w ./-]*\w)?", name):
        raise BadInput(
            f"{key}: expected up to {MAX_NAME_LENGTH} letters, digits and underscores, with any of "
            f"' ./-' between them, got {name!r:.80}; rename it"
        )


def _reject_misspelt_builtin(name: str) -> None:
    words = re.sub(r"[\W_]+", "_", name.lower())
    for builtin_name in get_close_matches(words, TASK_DEFINITIONS, 1, MIN_TYPO_SIMILARITY):
        raise BadInput(
            f"unknown task {name!r} (did you mean {builtin_name!r}?); choose from: "
            f"{', '.join(TASK_DEFINITIONS)}, or declare a task of your own as "
            f"{{name: {name}, stages: [...]}}"
        )
