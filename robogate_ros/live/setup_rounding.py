"""Rounds a trial's conditions to values that a person can set.

A value x between two settable values a and b becomes b with probability (x - a) / (b - a), and
otherwise a. This is stochastic rounding: its expectation is x, so the trials are on average no
easier than the draws, even at a bound of the range, where rounding to the nearest value is biased.
"""

import math
from random import Random

from robogate_ros.domain.axis import RangeAxis
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial

MIN_STEP_COUNT = 50  # In a range. The error is thus under half of the set-up tolerance.
_STEP_MANTISSAS = (5, 2, 1)
_MAX_REFINEMENTS = 4  # Each divides the step by 10.


def round_setup(spec: Spec, trial: Trial) -> Conditions:
    """Return a settable value for each continuous condition of `trial`, in the units of `spec`.

    The result depends only on the trial's conditions and seed. It lies in the same parts of the
    gate as the trial, on the same side of the operating range, and in no forbidden region.
    """
    space, conditions, rounded = spec.space, dict(trial.conditions), {}
    membership = _compute_membership(spec, conditions)
    for axis in space.axes:
        if (
            not isinstance(axis, RangeAxis)
            or axis.condition.grid_step
            or axis.name in space.tabulated_names
        ):
            continue
        value = conditions[axis.name]
        step = _select_step(axis, value)
        for refinement in range(_MAX_REFINEMENTS):
            low, high = _find_neighbours(axis, value, step / 10**refinement)
            candidates = (conditions | {axis.name: neighbour} for neighbour in (low, high))
            if all(_compute_membership(spec, candidate) == membership for candidate in candidates):
                fraction = Random(f"{trial.seed} {axis.name}").random()
                value = high if fraction * (high - low) < value - low else low
                break
        conditions[axis.name] = rounded[axis.name] = value
    return rounded


def _select_step(axis: RangeAxis, value: float) -> float:
    """Return the largest 1, 2 or 5 times a power of ten that gives `MIN_STEP_COUNT` steps."""
    low, high = axis.condition.operating_domain
    if low == high:  # The set-up tolerance is then a hundredth of the range.
        (low, high), step_count = axis.condition.range, 2 * MIN_STEP_COUNT
    else:
        step_count = MIN_STEP_COUNT
    width = value * math.log(high / low) if axis.condition.scale == "log" else high - low
    max_step = width / step_count * (1 + 1e-9)
    power = 10.0 ** math.floor(math.log10(max_step))
    return next((m * power for m in _STEP_MANTISSAS if m * power <= max_step), power)


def _find_neighbours(axis: RangeAxis, value: float, step: float) -> tuple[float, float]:
    """Return the nearest multiple of `step`, or bound in the spec, on each side of `value`."""
    index = math.floor(value / step)
    candidates = [float(f"{(index + offset) * step:.12g}") for offset in range(-1, 3)]
    candidates += (*axis.condition.range, *axis.condition.operating_domain)
    candidates += (bound for band in axis.operating_bands for bound in band.range)
    return (
        max((candidate for candidate in candidates if candidate <= value), default=value),
        min((candidate for candidate in candidates if candidate >= value), default=value),
    )


def _compute_membership(spec: Spec, conditions: Conditions) -> list[bool]:
    space = spec.space
    matrix = space.to_matrix([conditions])
    parts = (space.parse_region(part.where) for part in spec.gate.parts.values())
    masks = [space.is_allowed(matrix), space.is_in_operating_range(matrix)]
    masks += (space.is_in_region(matrix, region) for region in parts)
    return [bool(mask[0]) for mask in masks]
