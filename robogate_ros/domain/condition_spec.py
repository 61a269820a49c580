"""An entry of the spec's `conditions`: a numeric range, a list of choices, or a fixed value."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, PlainValidator, Tag, model_validator

from robogate_ros.domain.conditions import to_builtin_value
from robogate_ros.domain.documents import ConfigSection, NonNegative
from robogate_ros.domain.errors import build_unknown_name_error
from robogate_ros.domain.units import UNIT_SUFFIX_PATTERN

MAX_GRID_STEPS = 1_000_000

# A number or a string. Typed as Any because only the spec determines which a condition holds.
ConditionValue = Annotated[Any, PlainValidator(to_builtin_value)]


class WeightedBand(ConfigSection):
    """A subinterval of a range, with its relative frequency in production."""

    range: tuple[float, float]
    weight: NonNegative


class RangeCondition(ConfigSection):
    """A numeric condition. `range` is explored, and `operating` is certified."""

    range: tuple[float, float]
    operating: tuple[float, float] | None = None
    scale: Literal["linear", "log"] = "linear"
    integer: bool = False
    step: float | None = Field(None, gt=0)
    weights: tuple[WeightedBand, ...] = ()
    unit: str = ""
    cost: NonNegative = 0.0  # of changing the set-up, in trials

    @property
    def grid_step(self) -> float | None:
        """The spacing of valid values from the lower bound of `range`, or None if continuous."""
        return self.step or (1.0 if self.integer else None)

    @property
    def operating_domain(self) -> tuple[float, float]:
        """The certified interval."""
        return self.operating or self.range

    @model_validator(mode="after")
    def _validate_bounds(self) -> "RangeCondition":
        low, high = self.range
        if low >= high:
            raise ValueError(f"range {[low, high]} should be [low, high], with low below high")
        if self.scale == "log" and low <= 0:
            raise ValueError(f"a log scale needs a range above 0, got {[low, high]}")
        if self.integer and any(value % 1 for value in (low, high, self.step or 1)):
            raise ValueError(
                "an integer condition needs whole numbers in `range` and `step`, "
                f"got {[low, high]} and {self.step or 1}"
            )
        if self.grid_step and not 1 - 1e-9 <= (high - low) / self.grid_step <= MAX_GRID_STEPS:
            raise ValueError(
                f"range {[low, high]} should hold 1 to {MAX_GRID_STEPS:,} steps of "
                f"{self.grid_step:g}, got {(high - low) / self.grid_step:g}"
            )
        _validate_subinterval("operating", self.operating_domain, "range", self.range)
        for band in self.weights:
            _validate_subinterval(
                "the band", band.range, "the operating range", self.operating_domain
            )
        if self.weights and not sum(band.weight for band in self.weights):
            raise ValueError("at least one weight should be above 0, got 0 for all bands")
        return self


def _validate_subinterval(
    inner_name: str, inner: tuple[float, float], outer_name: str, outer: tuple[float, float]
) -> None:
    if not outer[0] <= inner[0] <= inner[1] <= outer[1]:
        raise ValueError(
            f"{inner_name} {list(inner)} should be [low, high] inside {outer_name} {list(outer)}"
        )


class ChoiceCondition(ConfigSection):
    """A categorical condition. `choices` are explored, and `operating` is certified."""

    choices: tuple[ConditionValue, ...] = Field(min_length=1, max_length=1000)
    operating: tuple[ConditionValue, ...] | None = Field(None, min_length=1)
    weights: tuple[NonNegative, ...] = ()  # one per operating choice, in the same order
    unit: str = ""
    cost: NonNegative = 0.0  # of changing the set-up, in trials

    @property
    def operating_domain(self) -> tuple[Any, ...]:
        """The certified choices."""
        return self.operating or self.choices

    @model_validator(mode="after")
    def _validate_choices(self) -> "ChoiceCondition":
        operating = self.operating_domain
        for values in (self.choices, operating):
            if len(set(values)) < len(values):
                raise ValueError(f"{list(values)} repeats a value; use `weights` to favour one")
        for value in operating:
            if value not in self.choices:
                raise build_unknown_name_error("operating choice", value, self.choices)
        if self.weights and (len(self.weights) != len(operating) or not sum(self.weights)):
            raise ValueError(
                f"expected one weight for each of {list(operating)}, not all 0, "
                f"got {list(self.weights)}"
            )
        return self


def _get_union_tag(condition: Any) -> str:
    if isinstance(condition, ChoiceCondition) or (
        isinstance(condition, Mapping) and "choices" in condition
    ):
        return "<choice>"
    return "<range>" if isinstance(condition, RangeCondition | Mapping) else "<fixed>"


def _validate_fixed_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        raise ValueError(f"write {{range: {list(value)}}} or {{choices: {list(value)}}}")
    # As a string, such a number would be treated as a categorical value and have no effect.
    if isinstance(value, str) and re.fullmatch(
        rf"[-+]?\d*[.,]?\d+( ?({UNIT_SUFFIX_PATTERN}))?", value
    ):
        raise ValueError(f"write {value!r} as a number with a decimal point, no quotes and no unit")
    return to_builtin_value(value)


Condition = Annotated[
    Annotated[RangeCondition, Tag("<range>")]
    | Annotated[ChoiceCondition, Tag("<choice>")]
    | Annotated[Any, PlainValidator(_validate_fixed_value), Tag("<fixed>")],
    Discriminator(_get_union_tag),
]
