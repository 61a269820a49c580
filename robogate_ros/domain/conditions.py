"""The values of a trial's conditions, and regions of such values."""

import math
from typing import Any

# The value of each condition by name: a number, a Boolean or a string.
Conditions = dict[str, Any]
# An axis-aligned box: [low, high] for a range condition, the included values for a choice.
Region = dict[str, list[Any]]


def is_finite(value: Any) -> bool:
    """Return whether `value` is a real number that is neither infinite nor NaN."""
    try:
        return math.isfinite(value)
    except (TypeError, OverflowError):
        return False


def to_builtin_value(value: Any) -> Any:
    """Convert `value`, which may be a NumPy scalar, to a built-in number, Boolean or string.

    Raises:
        ValueError: `value` has another type, or is not finite.
    """
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, str) or (isinstance(value, int | float) and is_finite(value)):
        return value
    raise ValueError(f"should be a finite number or a name, got {value!r:.80}")
