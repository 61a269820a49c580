"""Finding regions that match nothing, and forbidden regions that remove what production runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robogate_ros.domain.axis import BoolArray, ChoiceAxis, ConditionAxis, FloatArray
from robogate_ros.domain.condition_table import ConditionTable
from robogate_ros.domain.conditions import Region
from robogate_ros.domain.space import ConditionSpace

_SAMPLE_COUNT = 4096
# A job must keep this fraction of its draws, relative to the job that keeps the most.
_MIN_JOB_DRAW_RATIO = 1 / 3

_RawRegion = Mapping[str, Any]


def iter_forbidden_problems(
    space: ConditionSpace, raw_regions: Sequence[_RawRegion]
) -> Iterator[str]:
    """Yield an error message for each fault of the forbidden regions.

    Args:
        space: The spec's space.
        raw_regions: `Spec.forbidden`, as the user wrote it.
    """
    for number, (raw_region, region) in enumerate(
        zip(raw_regions, space.forbidden, strict=True), 1
    ):
        for problem in _iter_boolean_bounds(space, raw_region):
            yield f"forbidden, entry {number}: {problem}"
        for name, bounds in region.items():
            if reason := _explain_empty_bounds(space, space.get_axis(name), bounds):
                yield (
                    f"forbidden, entry {number}: {name} {raw_region[name]} protects nothing, "
                    f"because {reason}"
                )
    yield from iter_undrawn_problems(space)


def iter_undrawn_problems(space: ConditionSpace) -> Iterator[str]:
    """Yield an error message for each job, object or choice that `space` forbids to be drawn."""
    if space.forbidden:
        samples = space.sample_candidates(np.random.default_rng(0), _SAMPLE_COUNT, {})
        yield from _iter_forbidden_entries(space, samples)
        yield from _iter_forbidden_components(space, samples)


def iter_part_problems(space: ConditionSpace, raw_region: _RawRegion) -> Iterator[str]:
    """Yield an error message for each value of a part's `raw_region` that `space` never draws."""
    yield from _iter_boolean_bounds(space, raw_region)
    region, rng = space.parse_region(raw_region), np.random.default_rng(0)
    if not space.is_in_operating_range(space.sample_operating(rng, 1, region)).all():
        yield f"it lies outside the operating range, at {dict(raw_region)}"
    for name, bounds in region.items():
        if isinstance(space.get_axis(name), ChoiceAxis):
            for choice in bounds:
                if choice not in space.operating[name]:
                    yield (
                        f"{name} {choice} is never drawn, so it would not be tested; remove it, "
                        f"or add it to the operating choices {space.operating[name]}"
                    )


def is_boolean_for_number(axis: ConditionAxis, value: Any) -> bool:
    """Return whether `value` is true or false, which `axis` would take for the number 1 or 0."""
    choices = axis.condition.choices if isinstance(axis, ChoiceAxis) else ()
    return isinstance(value, bool) and not any(choice is value for choice in choices)


def _iter_boolean_bounds(space: ConditionSpace, raw_region: _RawRegion) -> Iterator[str]:
    for name, bounds in raw_region.items():
        values = bounds if isinstance(bounds, list | tuple) else [bounds]
        if any(is_boolean_for_number(space.get_axis(name), value) for value in values):
            yield f"{name} should hold numbers, not true or false, got {bounds}"


def _explain_empty_bounds(space: ConditionSpace, axis: ConditionAxis, bounds: list[Any]) -> str:
    """Return why no trial can have a value of `axis` in `bounds`, with the fix, or ""."""
    if isinstance(axis, ChoiceAxis):
        return "" if bounds else f"it lists no choice; name some of {list(axis.condition.choices)}"
    explored_range = axis.condition.range
    low, high = max(bounds[0], explored_range[0]), min(bounds[1], explored_range[1])
    if low > high:
        range_text = f"{list(explored_range)} {axis.condition.unit}".rstrip()
        return f"it lies outside the range {range_text}; check its unit, or delete it"
    if axis.levels is None and low < high:
        return ""
    values = [np.empty(0) if axis.levels is None else axis.levels]
    values += [np.array(band.range) for band in axis.operating_bands if np.ptp(band.range) == 0]
    for table in (space.catalogue, space.jobs):
        if table and axis.name in table.axes:
            values.append(table.values[:, list(table.axes).index(axis.name)])
    if axis.is_in_bounds(np.concatenate(values), bounds).any():
        return ""
    if axis.levels is not None:
        return f"it holds none of the steps of {axis.condition.grid_step:g}; widen it"
    return f"it holds only the value {low:g} of a continuous range; write it as [low, high]"


def _iter_forbidden_entries(space: ConditionSpace, samples: FloatArray) -> Iterator[str]:
    """Rejection sampling would leave such an entry out, and certify an easier task."""
    for key, table in (("jobs", space.jobs), ("catalogue", space.sampled_catalogue)):
        if table is None:
            continue
        indices = np.flatnonzero((table.weights > 0) & table.is_in_region(space.operating))
        is_in_regions = np.column_stack([table.is_in_region(r)[indices] for r in space.forbidden])
        fractions = _compute_allowed_fractions(space, table, is_in_regions, samples)
        worst = fractions.argmin()
        number = is_in_regions[worst].argmax() + 1
        entry = f"{key}, entry {indices[worst] + 1} ({_describe_entry(table, indices[worst])})"
        if not fractions[worst] and fractions.any():
            yield (
                f"{entry} lies in forbidden region {number}, so it would never be certified; "
                "narrow the region, or remove the entry if production does not run it"
            )
        elif key == "jobs" and fractions[worst] < _MIN_JOB_DRAW_RATIO * fractions.max():
            other_names = _omit_conditions(space.forbidden[number - 1], table)
            yield (
                f"{entry} loses {1 - fractions[worst]:.0%} of its draws to forbidden region "
                f"{number}, so it would count for far less than its weight; give each job a value "
                f"of {', '.join(other_names)}"
            )


def _compute_allowed_fractions(
    space: ConditionSpace, table: ConditionTable, is_in_regions: BoolArray, samples: FloatArray
) -> FloatArray:
    """Return the fraction of each entry's draws that no forbidden region rejects.

    Args:
        space: The spec's space.
        table: The jobs or the catalogue.
        is_in_regions: (entries, regions) whether the values that an entry sets are in a region.
        samples: (N, axes) draws, which give the values that `table` does not set.
    """
    is_sample_in_regions = np.array(
        [space.is_in_region(samples, _omit_conditions(region, table)) for region in space.forbidden]
    )
    patterns, pattern_indices = np.unique(is_in_regions, axis=0, return_inverse=True)
    fractions = [1 - is_sample_in_regions[pattern].any(axis=0).mean() for pattern in patterns]
    return np.array(fractions)[pattern_indices.ravel()]


def _omit_conditions(region: Region, table: ConditionTable) -> Region:
    return {name: bounds for name, bounds in region.items() if name not in table.axes}


def _describe_entry(table: ConditionTable, index: int) -> str:
    pairs = zip(table.axes.items(), table.values[index : index + 1].T, strict=True)
    return ", ".join(f"{name} {axis.decode_column(column)[0]}" for (name, axis), column in pairs)


def _iter_forbidden_components(space: ConditionSpace, samples: FloatArray) -> Iterator[str]:
    """Check the choices and bands to which the spec gives a frequency in production."""
    for index, axis in enumerate(space.axes):
        is_restricted = any(axis.name in region for region in space.forbidden)
        if not axis.condition.weights or not is_restricted or axis.name in space.tabulated_names:
            continue
        if isinstance(axis, ChoiceAxis):
            components = [[choice] for choice in axis.support]
        else:
            components = [list(band.range) for band in axis.operating_bands if band.weight]
        matrix = samples.copy()
        for bounds in components:
            if isinstance(axis, ChoiceAxis):
                matrix[:, index] = axis.encode_value(bounds[0])
            else:
                matrix[:, index] = axis.sample_interval(bounds, _list_midpoints(len(matrix)))
            if not space.is_allowed(matrix).any():
                yield (
                    f"conditions.{axis.name}: {axis.describe_bounds(bounds)} has a weight above 0 "
                    "but is forbidden, so it would never be certified; narrow the forbidden "
                    "region, or set the weight to 0"
                )


def _list_midpoints(count: int) -> FloatArray:
    return (np.arange(count, dtype=np.float64) + 0.5) / count
