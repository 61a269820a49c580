"""The certified conditions that a deployment's signals can measure: payload and speed."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.units import QUANTITY_UNITS, get_si_factor
from robogate_ros.gate.drift import MIN_REFERENCE_SIZE

# Of the upper bound. A repeatable measure has almost no spread, and would fail on its last digit.
_MIN_RELATIVE_TOLERANCE = 0.03
_GROSS_EXCESS_TOLERANCES = 4.0
# If certification weighed too few objects to estimate it. About a wrist sensor's resolution.
_DEFAULT_MASS_ERROR_KG = 0.05
_MASS_UNIT, _SPEED_UNIT = QUANTITY_UNITS["mass"], QUANTITY_UNITS["speed"]


@dataclass(frozen=True)
class CertifiedBound:
    """One bound of a measure's certified values, with a tolerance for its measurement error.

    Attributes:
        name: The name of its detector.
        measure: The key of the measure in an assessment.
        subject: The quantity's name in messages, such as "payload".
        unit: The SI unit of the three values below.
        certified_value: The bound.
        tolerance: Positive for an upper bound, and negative for a lower bound.
        bias: The measured value minus the true value.
    """

    name: str
    measure: str
    subject: str
    unit: str
    certified_value: float
    tolerance: float
    bias: float = 0.0

    @property
    def description(self) -> str:
        """The bound in words, such as "payload at most 0.4 kg"."""
        relation = "at most" if self.tolerance > 0 else "at least"
        return f"{self.subject} {relation} {self.certified_value:.3g} {self.unit}"

    def is_exceeded_by(self, value: float) -> bool:
        """Return whether the measured `value` is out of tolerance, as some normal cycles are."""
        return self._compute_normalized_excess(value) > 1

    def is_grossly_exceeded_by(self, value: float) -> bool:
        """Return whether the measured `value` is so far out that one cycle is sufficient."""
        return self._compute_normalized_excess(value) > _GROSS_EXCESS_TOLERANCES

    def _compute_normalized_excess(self, value: float) -> float:
        return (value - self.bias - self.certified_value) / self.tolerance


def compute_certified_bounds(spec: Spec, successes: Sequence[Trial]) -> list[CertifiedBound]:
    """Return the bounds on payload and speed.

    Args:
        spec: Supplies the declared range of the object's mass, if there is one.
        successes: The successful certify trials. Without a declared range, a measure that fewer
            than MIN_REFERENCE_SIZE of them have gets no bound.
    """
    payload_bounds = _compute_declared_payload_bounds(spec, successes) or _compute_observed_bound(
        "payload", "mass", "payload", _MASS_UNIT, successes
    )
    speed_bounds = _compute_observed_bound(
        "speed", "carry_speed", "carry speed", _SPEED_UNIT, successes
    )
    return payload_bounds + speed_bounds


def get_declared_range(spec: Spec, declaration: float | str) -> tuple[float, float] | None:
    """Return the lowest and highest operating value of an object property, or None if unknown.

    Args:
        spec: The campaign's spec.
        declaration: A value of the spec's `object` section: a number or a condition's name.
    """
    condition = spec.conditions.get(declaration) if isinstance(declaration, str) else declaration
    if not isinstance(condition, RangeCondition | ChoiceCondition):
        return (condition, condition) if isinstance(condition, int | float) else None
    values: Sequence[Any] = spec.space.operating[str(declaration)]
    if not all(isinstance(value, Real) for value in values):
        return None
    # A catalogue or a table of jobs may not use the ends of the operating range.
    column = spec.space.names.index(str(declaration))
    for listing in filter(None, (spec.space.jobs, spec.space.catalogue)):
        if column in listing.columns:
            listed_values = spec.space.axes[column].decode_column(
                listing.values[listing.weights > 0, listing.columns.index(column)]
            )
            values = [value for value in listed_values if min(values) <= value <= max(values)]
    return min(values), max(values)


def get_declared_value(declaration: float | str, trial: Trial) -> float:
    """Return the value in `trial` of `declaration`, a number or a condition's name."""
    return trial.actual_conditions[declaration] if isinstance(declaration, str) else declaration


def get_mass_scale(spec: Spec) -> float:
    """Return the kilograms in one unit of the mass declared in `spec`. The wrist measures kg."""
    return get_si_factor(spec.conditions.get(str(spec.object.mass)))


def _compute_declared_payload_bounds(
    spec: Spec, successes: Sequence[Trial]
) -> list[CertifiedBound]:
    declared_range = get_declared_range(spec, spec.object.mass)
    if declared_range is None:
        return []
    scale = get_mass_scale(spec)
    min_kg, max_kg = scale * declared_range[0], scale * declared_range[1]
    errors = [
        trial.measures["mass"] - scale * get_declared_value(spec.object.mass, trial)
        for trial in successes
        if "mass" in trial.measures
    ]
    if len(errors) >= MIN_REFERENCE_SIZE:
        bias = float(np.median(errors))
        # A quantile, because one mistyped mass must not widen the certified range.
        spread = float(np.quantile(np.abs(np.subtract(errors, bias)), 0.95))
    else:
        bias, spread = 0.0, _DEFAULT_MASS_ERROR_KG
    tolerance = max(spread, _MIN_RELATIVE_TOLERANCE * max_kg)
    return [
        CertifiedBound("payload", "mass", "payload", _MASS_UNIT, max_kg, tolerance, bias),
        CertifiedBound("light_payload", "mass", "payload", _MASS_UNIT, min_kg, -tolerance, bias),
    ]


def _compute_observed_bound(
    name: str, measure: str, subject: str, unit: str, successes: Sequence[Trial]
) -> list[CertifiedBound]:
    """Return the maximum of `measure` as an upper bound, or no bound if it has too few values."""
    values = [trial.measures[measure] for trial in successes if measure in trial.measures]
    if len(values) < MIN_REFERENCE_SIZE or (maximum := max(values)) <= 0:
        return []
    # Unobserved values exceed the maximum by about the width of the top decile.
    spread = maximum - float(np.quantile(values, 0.9))
    tolerance = max(spread, _MIN_RELATIVE_TOLERANCE * maximum)
    return [CertifiedBound(name, measure, subject, unit, maximum, tolerance)]
