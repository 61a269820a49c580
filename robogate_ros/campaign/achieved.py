"""Validates the conditions that an operator reports as actually set up."""

from typing import Any

from robogate_ros.domain.axis import RangeAxis
from robogate_ros.domain.condition_spec import RangeCondition
from robogate_ros.domain.conditions import Conditions, to_builtin_value
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.spec import Spec

# A value may lie beyond its range by the larger of these fractions of the width and of the bound.
_WIDTH_FRACTION, _BOUND_FRACTION = 0.5, 0.1
# A wrong unit or decimal point is a factor of at least 10.
_MAX_RATIO = 5


def validate_achieved(spec: Spec, achieved: Conditions) -> Conditions:
    """Return `achieved`, which is in the units of `spec`, as built-in values.

    Raises:
        BadInput: A name or a choice is unknown, or a number is so far from the condition's range
            or fixed value that it is probably a typo.
    """
    values = {}
    for name, raw_value in achieved.items():
        if name not in spec.conditions:
            raise build_unknown_name_error("condition", name, spec.conditions)
        axis = None if name in spec.space.fixed else spec.space.get_axis(name)
        if axis:
            axis.encode_value(raw_value)
        try:
            values[name] = value = to_builtin_value(raw_value)
        except ValueError as error:
            raise BadInput(f"the achieved {name} {error}") from None
        if isinstance(axis, RangeAxis):
            _validate_against_range(name, value, axis.condition)
        elif axis is None:
            _validate_against_fixed_value(name, value, spec.space.fixed[name])
    return values


def _validate_against_range(name: str, value: float, condition: RangeCondition) -> None:
    low, high = condition.range
    margin = _WIDTH_FRACTION * (high - low)
    is_near = (
        low - max(margin, _BOUND_FRACTION * abs(low))
        <= value
        <= high + max(margin, _BOUND_FRACTION * abs(high))
    )
    # The margin of a range that ends near 0 would admit any wrong sign or smaller unit.
    nearest_bound = low if low > 0 else high if high < 0 else 0
    is_rescaled = nearest_bound and value and value / nearest_bound < 1 / _MAX_RATIO
    if not is_near or is_rescaled:
        raise _build_typo_error(name, value, f"range, {low:g} to {high:g} {condition.unit}".strip())


def _validate_against_fixed_value(name: str, value: Any, expected: Any) -> None:
    if isinstance(expected, str | bool):
        return
    if isinstance(value, str):
        raise BadInput(f"the achieved {name} should be a number near {expected}, got {value!r:.80}")
    if expected and value and not 1 / _MAX_RATIO <= value / expected <= _MAX_RATIO:
        raise _build_typo_error(name, value, f"fixed value, {expected:g}")


def _build_typo_error(name: str, value: float, expected: str) -> BadInput:
    return BadInput(
        f"the achieved {name}, {value:g}, is far from its {expected}, so it is probably a typo: "
        "check the unit and the decimal point. If it is right, void the trial without that value"
    )
