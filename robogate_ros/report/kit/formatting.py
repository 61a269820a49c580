"""Numbers, identifiers and conditions as display text."""

from collections.abc import Mapping
from typing import Any

from robogate_ros.domain.space import ConditionSpace
from robogate_ros.domain.units import PERCENT_PER_UNIT


def format_percent(fraction: float) -> str:
    """Return `fraction` in whole percent, with more digits where it would round to 0% or 100%."""
    if 0 < fraction < 0.001:
        return "under 0.1%"
    if 0.999 < fraction < 1:
        return "over 99.9%"
    return f"{fraction:.1%}" if 0 < fraction < 0.01 or 0.99 < fraction < 1 else f"{fraction:.0%}"


def format_exact_percent(fraction: float) -> str:
    """Return `fraction` in percent with up to six digits, for a threshold: 0.925 is "92.5%"."""
    return f"{PERCENT_PER_UNIT * fraction:g}%"


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or the regular plural of `noun`: "1,200 trials"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_identifier(name: str | None) -> str:
    """Return the snake_case `name`, such as a failure mode, with spaces. None is "not stated"."""
    return (name or "not stated").replace("_", " ")


def format_outcome(outcome: str | None, failure_mode: str | None) -> str:
    """Return a trial's `outcome` with its `failure_mode`, if it has one: "failure (drop)"."""
    if failure_mode:
        return f"{outcome} ({format_identifier(failure_mode)})"
    return outcome or "awaiting a label"


def format_truncation_note(shown_count: int, total_count: int) -> str:
    """Return a title's suffix if a table has only `shown_count` of `total_count` trials, or ""."""
    if shown_count >= total_count:
        return ""
    return f" ({shown_count} of {total_count:,}; robogate export lists all)"


def capitalize_first_letter(text: str) -> str:
    """Return `text` with an upper-case first letter, and the rest unchanged."""
    return text[:1].upper() + text[1:]


def format_value(value: Any) -> str:
    """Return a condition's `value`, with three significant digits for a float under 1,000."""
    return f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else str(value)


def format_conditions(space: ConditionSpace, conditions: Mapping[str, Any]) -> str:
    """Return the values in `conditions` that vary in `space`, each with its name and unit."""
    return ", ".join(
        f"{axis.name} {format_value(conditions[axis.name])} {axis.condition.unit}".rstrip()
        for axis in space.axes
    )
