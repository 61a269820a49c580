"""The conditions that a verdict covers: exactly the support of the certify distribution."""

from collections.abc import Mapping, Sequence

import numpy as np

from robogate_ros.domain.axis import BoolArray, ChoiceAxis, ConditionAxis, RangeAxis
from robogate_ros.domain.condition_table import ConditionTable
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.domain.spec import Spec
from robogate_ros.report.kit.blocks import DefinitionList
from robogate_ros.report.kit.formatting import format_count

_MAX_OBJECT_NAMES = 12


def build_conditions_list(spec: Spec, title: str, no_effect: Sequence[str] = ()) -> DefinitionList:
    """Return the values of each condition that certify trials can take.

    Args:
        spec: The conditions, with any catalogue, jobs and forbidden regions.
        title: The list's heading.
        no_effect: Names of the conditions that the simulator ignored, and so did not test.
    """
    space = spec.space
    # Jobs come last, and so override the catalogue's values as they do in sampling.
    table_columns = {
        name: column
        for table in filter(None, (space.catalogue, space.jobs))
        for name, column in zip(table.axes, table.values[_is_sampled(space, table)].T, strict=True)
    }
    entries = [
        (axis.name, _format_table_column(axis, table_columns[axis.name]))
        if axis.name in table_columns
        else _describe_axis(axis)
        for axis in space.axes
        if axis.name not in no_effect
    ]
    entries += [
        (f"{name}, held fixed", str(value))
        for name, value in space.fixed.items()
        if name not in no_effect
    ]
    if space.catalogue:
        object_names = _format_object_names(space, space.catalogue, table_columns)
        entries.append(("only these objects", object_names))
    if space.jobs:
        job_count = int(_is_sampled(space, space.jobs).sum())
        entries.append(("drawn from", format_count(job_count, "listed job")))
    entries += [("excluded", space.describe_region(region)) for region in space.forbidden]
    if no_effect:
        entries.append(("not tested: no effect in simulation", ", ".join(no_effect)))
    return DefinitionList(entries, title)


def _is_sampled(space: ConditionSpace, table: ConditionTable) -> BoolArray:
    """Return whether a certify trial can select each entry of `table`."""
    is_sampled = table.is_in_region(space.operating) & (table.weights > 0)
    for region in space.forbidden:
        if region.keys() <= table.axes.keys():
            is_sampled &= ~table.is_in_region(region)
    return is_sampled


def _format_object_names(
    space: ConditionSpace, catalogue: ConditionTable, table_columns: Mapping[str, np.ndarray]
) -> str:
    is_sampled = _is_sampled(space, catalogue)
    if space.jobs and catalogue.axes.keys() <= space.jobs.axes.keys():
        job_values = np.column_stack([table_columns[name] for name in catalogue.axes])
        is_sampled = np.isin(np.arange(len(is_sampled)), catalogue.find_nearest_entries(job_values))
    names = [catalogue.names[index] for index in np.flatnonzero(is_sampled)]
    omitted_count = len(names) - _MAX_OBJECT_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_OBJECT_NAMES]) + suffix


def _format_table_column(axis: ConditionAxis, column: np.ndarray) -> str:
    if isinstance(axis, ChoiceAxis):
        return _append_unit(axis, ", ".join(map(str, axis.decode_column(np.unique(column)))))
    return _append_unit(axis, _format_interval([column.min(), column.max()]))


def _describe_axis(axis: ConditionAxis) -> tuple[str, str]:
    name = f"{axis.name}, weighted" if axis.condition.weights else axis.name
    if isinstance(axis, ChoiceAxis):
        choices, weights = axis.condition.operating_domain, axis.condition.weights
        sampled = [choice for index, choice in enumerate(choices) if not weights or weights[index]]
        return name, _append_unit(axis, ", ".join(map(str, sampled)))
    intervals = " and ".join(map(_format_interval, _merge_operating_bands(axis)))
    step = f", in steps of {axis.condition.step:.10g}" if axis.condition.step else ""
    return name, _append_unit(axis, intervals) + step


def _merge_operating_bands(axis: RangeAxis) -> list[list[float]]:
    """Return the union of the bands with a positive weight, shrunk to the axis's grid."""
    intervals: list[list[float]] = []
    for low, high in sorted(band.range for band in axis.operating_bands if band.weight):
        if intervals and low <= intervals[-1][1]:
            intervals[-1][1] = max(intervals[-1][1], high)
        else:
            intervals.append([low, high])
    if (levels := axis.levels) is None:
        return intervals
    return [levels[axis.is_in_bounds(levels, bounds)][[0, -1]].tolist() for bounds in intervals]


def _format_interval(bounds: Sequence[float]) -> str:
    """Use ten significant digits, so that a certified range is never rounded outwards."""
    return " to ".join(f"{bound:.10g}" for bound in dict.fromkeys(bounds))


def _append_unit(axis: ConditionAxis, text: str) -> str:
    return f"{text} {axis.condition.unit}".rstrip()
