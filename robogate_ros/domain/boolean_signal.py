"""A Boolean signal: a topic of any type, and the rule that makes each message true or false."""

import math
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool, StrictInt, field_validator, model_validator

from robogate_ros.domain.documents import ConfigSection

MAX_FIELD_LENGTH = 200
FieldPath = tuple[str | int, ...]  # names, and indices of arrays

_PATH_ELEMENT = re.compile(
    r"""(?:^|(?<=.)\.)(?P<name>[^.\[\]\s"']+)"""
    r"""|\[(?:(?P<index>\d+)|"(?P<double>[^"]+)"|'(?P<single>[^']+)'|(?P<key>[A-Za-z_][^\]]*))\]"""
)
_TOPIC_NAME = re.compile(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
_LEVELS_BY_TEXT = {"true": True, "false": False, "1": True, "0": False}
_Values = Annotated[
    tuple[StrictBool | StrictInt | float | str, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1, max_length=256),
]


class BooleanSignal(ConfigSection):
    """The form of `cycle`, of a topic's `success_detector` and of a gripper's `grasp_signal`.

    Attributes:
        topic: The topic's name.
        field: The path of the value in a message, such as `digital_in_states[3].state`. By default
            it is `data`.
        values: The values that mean true. All others mean false.
        threshold: The smallest number that means true.
        invert: Whether to swap true and false, for a signal that is active low.
    """

    topic: str
    field: str | None = Field(None, max_length=MAX_FIELD_LENGTH)
    values: _Values | None = None
    threshold: float | None = None
    invert: StrictBool = False

    @property
    def field_path(self) -> FieldPath:
        """The elements of `field`. Empty if it is not set."""
        return _parse_field_path(self.field) if self.field else ()

    def compute_level(self, value: Any) -> bool:
        """Return the signal's level for `value`, the content of `field` in one message.

        Raises:
            ValueError: `value` has no level. The message gives the fix.
        """
        if not isinstance(value, int | float | str) or value != value:  # NaN differs from itself
            raise ValueError(f"expected a Boolean, a number or text, got {value!r:.60}")
        if self.threshold is not None:
            level = _convert_to_number(value) >= self.threshold
        elif self.values is not None:
            level = any(_is_equal(value, true_value) for true_value in self.values)
        elif isinstance(value, str) and value.strip().lower() in _LEVELS_BY_TEXT:
            level = _LEVELS_BY_TEXT[value.strip().lower()]
        elif value in (0, 1):
            level = bool(value)
        else:  # "Non-zero is true" would read an error code as a success.
            raise ValueError(
                f"expected true, false, 1 or 0, got {value!r:.60}; set `values` or `threshold`"
            )
        return level != self.invert

    @field_validator("topic")
    @classmethod
    def _validate_topic(cls, topic: str) -> str:
        if not _TOPIC_NAME.fullmatch(topic):
            raise ValueError(f"should be a ROS name such as /plc/seated, got {topic!r:.80}")
        return topic

    @field_validator("field")
    @classmethod
    def _validate_field(cls, field: str | None) -> str | None:
        if field is not None:
            _parse_field_path(field)
        return field

    @model_validator(mode="after")
    def _validate_rule(self) -> "BooleanSignal":
        if self.values is not None and self.threshold is not None:
            raise ValueError("`values` and `threshold` are both set; keep one")
        return self


def _parse_field_path(field: str) -> FieldPath:
    matches = list(_PATH_ELEMENT.finditer(field))
    if not matches or "".join(match[0] for match in matches) != field:
        raise ValueError(
            "should be a path such as status, digital_in_states[3].state or "
            f'data["ns=4;i=45"], got {field!r:.80}'
        )
    return tuple(
        int(match["index"]) if match["index"] else match[str(match.lastgroup)] for match in matches
    )


def _convert_to_number(value: float | str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"expected a finite number to compare with `threshold`, got {value!r:.60}")


def _is_equal(value: float | str, true_value: float | str) -> bool:
    if isinstance(value, str) or isinstance(true_value, str):  # A bridge may send 2 as "2".
        return str(value).strip().lower() == str(true_value).strip().lower()
    # The tolerance is the rounding of a float32 field. Integers are compared exactly.
    return value == true_value or (
        isinstance(value, float)
        and isinstance(true_value, float)
        and math.isclose(value, true_value, rel_tol=1e-7)
    )
