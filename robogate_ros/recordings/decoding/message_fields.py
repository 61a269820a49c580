"""Reads one field of a message of any type, with the deserializer that rosbags generates."""

import json
import re
import struct
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import FieldDesc, Typesdict
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from robogate_ros.domain.boolean_signal import FieldPath
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.recordings.decoding.raw import RawBatch

MAX_DEFINITION_LENGTH = 200_000
_CDR_HEADER_SIZE = 4
# For bags that store no definitions, as Humble's sqlite3 bags. Only the leading fields are listed.
_VENDOR_DEFINITIONS = {
    "epick_msgs/msg/ObjectDetectionStatus": "int8 status",
    "ur_msgs/msg/IOStates": (
        "Digital[] digital_in_states\nDigital[] digital_out_states\nDigital[] flag_states\n"
        f"{'=' * 80}\nMSG: ur_msgs/Digital\nuint8 pin\nbool state"
    ),
}
_IDL_SEPARATOR = re.compile(r"^=+\nIDL: .*$", re.MULTILINE)


class KeyAbsent(BadInput):
    """This message lacks the joint or the JSON key. Another one on the same topic may have it."""


class FieldReader:
    """Deserializes messages only as far as the top-level field that `path` starts with.

    Args:
        batch: Supplies the type's name, serialization and definition.
        path: The field. A name after an array selects by the message's `name` array, as in a
            JointState. What follows a string selects from the JSON document in it. In a type
            with `data`, that name may be left out.

    Raises:
        BadInput: The type's definition is unknown or invalid, or has no such field.
    """

    def __init__(self, batch: RawBatch, path: FieldPath) -> None:
        types = _load_types(batch)
        names = [name for name, _ in types[batch.type_name][1]]
        if "data" in names and (not path or path[0] not in names):
            is_nested = dict(types[batch.type_name][1])["data"][1][0] == "string"
            path = ("data", *path) if is_nested or not path else path
        if not path:
            raise BadInput(f"{batch.type_name} needs a `field`; choose from: {', '.join(names)}")
        if path[0] not in names:
            raise build_unknown_name_error(f"field of {batch.type_name}", path[0], names)
        leading_fields = types[batch.type_name][1][: names.index(str(path[0])) + 1]
        self._path, self._is_ros1 = path, batch.ros1
        self._last_prefix = b""  # the bytes that gave `_last_value`
        self._last_value: Any = None
        self._typestore = get_typestore(Stores.EMPTY)
        try:
            # Constants are left out: no value from a bag enters the generated code.
            self._typestore.register(
                {
                    name: ([], leading_fields if name == batch.type_name else types[name][1])
                    for name in _list_dependencies(types, batch.type_name, leading_fields)
                }
            )
            self._codec = self._typestore.get_msgdef(batch.type_name)
        except (KeyError, TypesysError, RecursionError, SyntaxError, TypeError) as error:
            raise BadInput(f"the definition of {batch.type_name} is incomplete: {error}") from None

    def read_value(self, payload: bytes) -> Any:
        """Return the field's value in the serialized message `payload`, as a built-in type.

        Raises:
            KeyAbsent: The message has no such joint or JSON key.
            BadInput: The message is invalid, or has no such field or index.
        """
        if not (self._last_prefix and payload.startswith(self._last_prefix)):
            message, size = self._deserialize_message(payload)
            value = message
            for element in self._path:
                value = _select_element(value, element, message)
            self._last_value = value.item() if isinstance(value, np.generic) else value
            self._last_prefix = payload[: size + (0 if self._is_ros1 else _CDR_HEADER_SIZE)]
        return self._last_value

    def _deserialize_message(self, payload: bytes) -> tuple[Any, int]:
        codec = self._codec
        if self._is_ros1:
            deserialize = codec.deserialize_ros1
        elif payload[:2] in (b"\0\0", b"\0\1"):
            deserialize = codec.deserialize_cdr_le if payload[1] else codec.deserialize_cdr_be
            payload = payload[_CDR_HEADER_SIZE:]
        else:
            raise BadInput(f"expected plain CDR, got encapsulation {payload[:2]!r}")
        try:
            return deserialize(payload, 0, codec.cls, self._typestore)
        except (struct.error, ValueError, IndexError) as error:
            raise BadInput(f"a message does not match its type's definition: {error}") from None


def _select_element(value: Any, element: str | int, message: Any) -> Any:
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise BadInput(f"expected JSON with {element!r}, got {value!r:.60}") from None
    if isinstance(value, dict):
        if str(element) not in value:
            raise KeyAbsent(str(build_unknown_name_error("key", element, list(value)[:20])))
        return value[str(element)]
    if isinstance(value, list | np.ndarray):
        if isinstance(element, str):
            element = _find_named_index(message, element)
        if element >= len(value):
            raise BadInput(f"index {element} is beyond the array's {len(value)} elements")
        return value[element]
    if not is_dataclass(value):
        raise BadInput(f"the value {value!r:.60} has no element {element!r}; shorten `field`")
    if element not in vars(value):
        names = [field.name for field in fields(value) if not field.name.startswith("__")]
        raise build_unknown_name_error("field", element, names)
    return getattr(value, str(element))


def _find_named_index(message: Any, name: str) -> int:
    names = getattr(message, "name", None)
    if not isinstance(names, list):
        raise BadInput(f"expected an index such as [0] after the array, got {name!r}")
    if name not in names:
        raise KeyAbsent(str(build_unknown_name_error("name", name, names)))
    return names.index(name)


def _load_types(batch: RawBatch) -> Typesdict:
    type_name = batch.type_name
    definition = batch.definition or _VENDOR_DEFINITIONS.get(type_name, "")
    if len(definition) > MAX_DEFINITION_LENGTH:
        raise BadInput(
            f"the definition of {type_name} has {len(definition):,} characters, "
            f"over the limit of {MAX_DEFINITION_LENGTH:,}"
        )
    types = _parse_definition(definition, type_name) if definition else {}
    if type_name not in types or not set(_iter_nested_names(types)) <= types.keys():
        store = Stores.ROS1_NOETIC if batch.ros1 else Stores.ROS2_JAZZY
        types = {**get_typestore(store).fielddefs, **types}
    if type_name not in types:
        raise BadInput(
            f"the definition of {type_name} is unknown; record the topic as MCAP, which stores it"
        )
    return types


def _parse_definition(definition: str, type_name: str) -> Typesdict:
    try:
        if not _IDL_SEPARATOR.search(definition):
            return get_types_from_msg(definition, type_name)
        documents = filter(str.strip, _IDL_SEPARATOR.split(definition))
        return dict(item for text in documents for item in get_types_from_idl(text).items())
    except (TypesysError, RecursionError) as error:
        raise BadInput(f"the definition of {type_name} is invalid: {error!s:.200}") from None


def _get_nested_name(description: FieldDesc) -> str | None:
    if description[0] == Nodetype.ARRAY or description[0] == Nodetype.SEQUENCE:
        return _get_nested_name(description[1][0])
    return description[1] if description[0] == Nodetype.NAME else None


def _iter_nested_names(types: Typesdict) -> Iterator[str]:
    for _, type_fields in types.values():
        yield from filter(None, (_get_nested_name(description) for _, description in type_fields))


def _list_dependencies(
    types: Typesdict, type_name: str, type_fields: list[tuple[str, FieldDesc]]
) -> set[str]:
    """Return `type_name`, and all types that its `type_fields` contain."""
    names = {type_name}
    for _, description in type_fields:
        if nested_name := _get_nested_name(description):
            names |= _list_dependencies(types, nested_name, types[nested_name][1])
    return names
