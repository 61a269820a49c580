"""Validates the measures and the assessment that a caller records, and reads stored ones."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.conditions import is_finite
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.measures import (
    LIMIT_MEASURES,
    MAGNITUDE_MEASURES,
    is_valid_measure,
    list_declared_limits,
)
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Outcome, Termination

# A name is an alias of a measure if, without its qualifiers, it matches that measure's pattern.
_ALIAS_PATTERNS = {
    "peak_force": r"forces?|f|wrench",
    "peak_torque": r"torques?|moments?|tau",
    "violation": r"(phase)?(limit)?violations?",
    "cycle_time": r"cycle|(cycle)?(time|duration)",
}
_QUALIFIERS = (
    r"(?:peak|max|maximum|highest|largest|abs|absolute|norm|magnitude|measured|total"
    r"|wrist|tool|tcp|ee|in|n|nm|m|kn|newtons?|s|ms|secs?|seconds)*"
)
_MIN_MISSPELLING_SIMILARITY = 0.88


def validate_measures(spec: Spec, measures: Mapping[str, Any]) -> dict[str, float]:
    """Return `measures` as built-in floats.

    Args:
        spec: Its limits and criteria determine the measures whose names must be exact.
        measures: The caller's values, by name.

    Raises:
        BadInput: A value is not finite, a magnitude is negative, or a name is an alias of a
            measure that `spec` needs.
    """
    values = _validate_values(measures)
    _reject_aliases(spec, values)
    return values


def validate_assessment(spec: Spec, assessment: Assessment) -> dict[str, float]:
    """Check that `assessment` is consistent and can be stored, and return its measures.

    Raises:
        BadInput: A field is invalid, or `validate_measures` refuses its measures under `spec`.
    """
    if assessment.outcome not in get_args(Outcome):
        raise build_unknown_name_error("outcome", assessment.outcome, get_args(Outcome))
    if assessment.termination not in (None, *get_args(Termination)):
        raise build_unknown_name_error("termination", assessment.termination, get_args(Termination))
    for name, value in _iter_numbers(assessment):
        if not is_finite(value):
            raise BadInput(f"the assessment's {name} should be a finite number, got {value!r:.80}")
    hard_alarms = [alarm.name for alarm in assessment.alarms if alarm.hard]
    if hard_alarms and not assessment.breaches:
        raise BadInput(
            f"the assessment has the hard alarm {hard_alarms[0]!r} but no `breaches`; "
            "list its SafetyViolation there, or the verdict would not count it"
        )
    if assessment.unmeasured_limits is None:
        return validate_measures(spec, assessment.measures)
    return _validate_values(assessment.measures)  # The scorer's task names its own margins.


def deserialize_assessment(text: str | bytes) -> Assessment:
    """Parse the stored JSON `text`. An entry that holds a NaN, stored as null, is omitted."""
    with suppress(ValidationError):
        return _get_assessment_adapter().validate_json(text)
    fields = from_json(text)
    with suppress(AttributeError, KeyError, TypeError):  # Validation reports any other damage.
        fields["measures"] = _drop_nulls(fields["measures"])
        fields["alarms"] = [alarm for alarm in fields["alarms"] if alarm["t"] is not None]
        fields["intervals"] = [
            interval | {"scores": _drop_nulls(interval["scores"])}
            for interval in fields["intervals"]
            if None not in (interval["start"], interval["end"])
        ]
    return _get_assessment_adapter().validate_python(fields)


@cache
def _get_assessment_adapter() -> TypeAdapter[Assessment]:
    return TypeAdapter(Assessment)


def _drop_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _iter_numbers(assessment: Assessment) -> Iterator[tuple[str, Any]]:
    """Yield the (field name, value) of each number that cannot be stored as null."""
    for alarm in assessment.alarms:
        yield "alarm time", alarm.t
    for interval in assessment.intervals:
        yield "interval start", interval.start
        yield "interval end", interval.end
        yield from interval.scores.items()


def _validate_values(measures: Mapping[str, Any]) -> dict[str, float]:
    for name, value in measures.items():
        if not isinstance(name, str):
            raise BadInput(f"a measure's name should be a string, got {name!r:.80}")
        if not is_finite(value) or (isinstance(value, bool) and name in MAGNITUDE_MEASURES):
            raise BadInput(
                f"the measure {name} should be a finite number, got {value!r:.80}; "
                "omit a measure that is unknown"
            )
        if not is_valid_measure(name, value):
            raise BadInput(
                f"the measure {name} should be at least 0, got {float(value):g}; "
                "pass its magnitude, without a sign"
            )
    return {name: float(value) for name, value in measures.items()}


def _reject_aliases(spec: Spec, names: Iterable[str]) -> None:
    for name in names:
        expected_name = _find_aliased_measure(name)
        if expected_name and expected_name in _list_checked_measures(spec):
            raise BadInput(
                f"the measure {name!r} would not be checked against the spec, which reads "
                f"{expected_name!r}; pass it under that name, or give it a more specific one"
            )


def _list_checked_measures(spec: Spec) -> list[str]:
    names = [LIMIT_MEASURES[key] for key in list_declared_limits(spec.limits)]
    return [*names, "cycle_time"] if spec.gate.cycle_time or spec.gate.baseline else names


@lru_cache(maxsize=1024)
def _find_aliased_measure(name: str) -> str | None:
    """Return the checked measure of which `name` is another spelling, if any."""
    if name in MAGNITUDE_MEASURES:
        return None
    letters = re.sub(r"[\W_]", "", name.lower())
    for measure, pattern in _ALIAS_PATTERNS.items():
        is_misspelt = abs(len(name) - len(measure)) <= 1 and get_close_matches(
            name.lower(), [measure], cutoff=_MIN_MISSPELLING_SIMILARITY
        )
        if is_misspelt or re.fullmatch(f"{_QUALIFIERS}(?:{pattern}){_QUALIFIERS}", letters[:40]):
            return measure
    return None
