"""Converts records to and from JSON, and refuses a value that would not read back."""

from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from robogate_ros.campaign.measures import deserialize_assessment
from robogate_ros.campaign.store import EncodedRecord, StoreRecord
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.trial import Trial


def encode_record(record: StoreRecord) -> EncodedRecord:
    """Return `record` as JSON, with NumPy values as built-in ones.

    Raises:
        BadInput: A value has no JSON form, or not the type of its field of `Trial`.
    """
    data, attachment = encode_json(record.data), None
    trial_id = None if record.trial_id is None else int(record.trial_id)
    if trial_id and record.kind != "proposed":  # A proposal has no value from the caller.
        for name, value in from_json(data).items():
            try:
                _get_field_adapter(name).validate_python(value)
            except ValidationError as error:
                raise _build_value_error(f"trial {trial_id}: {name}", error) from None
    if record.attachment is not None:
        attachment = encode_json(record.attachment)
    if attachment and isinstance(record.attachment, Assessment):
        try:
            deserialize_assessment(attachment)
        except ValidationError as error:
            raise _build_value_error(f"trial {trial_id}: assessment", error) from None
    return EncodedRecord(record.kind, trial_id, data, attachment)


def decode_record(kind: str, trial_id: int | bytes | None, data: str) -> StoreRecord:
    """Return the record that has the columns `kind`, `trial_id` and `data` in the log."""
    if isinstance(trial_id, bytes):  # Format 1 can have the buffer of a NumPy integer.
        trial_id = int.from_bytes(trial_id, "little")
    return StoreRecord(kind, trial_id, from_json(data))


def encode_json(data: Any) -> str:
    """Return `data` as JSON, with NaN and infinity as null.

    Raises:
        BadInput: A value has no JSON form.
    """
    try:
        return to_json(data, inf_nan_mode="null", fallback=_convert_array).decode()
    except (PydanticSerializationError, UnicodeError) as error:
        if (escaped := _escape_surrogates(data)) is not data and "surrogate" in str(error):
            return to_json(escaped, inf_nan_mode="null", fallback=_convert_array).decode()
        raise BadInput(f"a value cannot be stored: {error}; pass text or a number") from None


def _convert_array(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{value!r:.80} has no JSON form")
    return value.tolist()


def _escape_surrogates(value: Any) -> Any:
    """Escape the bytes of a file name or an argument that were not valid UTF-8."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_escape_surrogates(key): _escape_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escape_surrogates(item) for item in value]
    return _escape_surrogates(vars(value)) if hasattr(value, "__dataclass_fields__") else value


def _build_value_error(name: str, error: ValidationError) -> BadInput:
    detail = error.errors()[0]
    key_path = ".".join([name, *map(str, detail["loc"])])
    return BadInput(f"{key_path}: {detail['msg']}, got {detail['input']!r:.80}; nothing is stored")


@cache
def _get_field_adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(Trial)[name])
