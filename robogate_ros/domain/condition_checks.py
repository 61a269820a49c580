"""Finding conditions, jobs and catalogue objects that are valid but would not do what they say."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from robogate_ros.domain.axis import RangeAxis
from robogate_ros.domain.condition_spec import ChoiceCondition
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.fixed_values import is_numeric_text, is_word_list
from robogate_ros.domain.goal_section import DeclaredGoal, iter_goal_condition_names
from robogate_ros.domain.region_checks import is_boolean_for_number
from robogate_ros.domain.scoring_sections import DeclaredObject
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.domain.totals_rows import find_totals_row

# Keys that wrong indentation turns into fixed conditions, with their proper locations.
_MISPLACED_KEYS = {
    "success_rate": "gate.success_rate",
    "max_trials": "gate.max_trials",
    "termination_rate": "gate.termination_rate",
    "goal_tolerance": "monitor.goal_tolerance",
    "collision_force": "monitor.collision_force",
    "evidence": "the top level",
}


def iter_condition_problems(space: ConditionSpace, declared: DeclaredObject) -> Iterator[str]:
    """Yield an error message for each condition that would be misread or have no effect.

    Args:
        space: The spec's space.
        declared: The spec's `object`, which names the conditions that are physical quantities.
    """
    quantity_names = {name for _, name in declared}
    for name, value in space.fixed.items():
        if name in _MISPLACED_KEYS:
            yield f"conditions.{name}: it has no effect here; move it to {_MISPLACED_KEYS[name]}"
        elif isinstance(value, str) and (reason := _explain_text(value, name in quantity_names)):
            yield (
                f"conditions.{name}: {value!r} would be one fixed name; {reason}. "
                f"If it is a name, write {{choices: [{value!r}]}}"
            )
    for axis in space.axes:
        if axis.condition.weights and axis.name in space.tabulated_names:
            yield (
                f"conditions.{axis.name}.weights has no effect, because the catalogue or the jobs "
                f"set {axis.name}; delete it, and give their entries a `frequency`"
            )
        elif isinstance(axis, RangeAxis) and (interval := _find_unweighted_end(axis)):
            yield (
                f"conditions.{axis.name}: no band of `weights` covers {interval} of `operating`, "
                "so it would never be certified; add a band, or narrow `operating`"
            )
    yield from _iter_object_problems(space, declared)


def iter_entry_problems(
    space: ConditionSpace, conditions: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]
) -> Iterator[str]:
    """Yield an error message for each job or catalogue object that would be misread.

    Args:
        space: The spec's space.
        conditions: `Spec.conditions`.
        rows: `Spec.jobs` or `Spec.catalogue`.
    """
    if totals_row := find_totals_row(rows, conditions):
        yield f"entry {totals_row[0] + 1}: {totals_row[1]}"
    axes = {axis.name: axis for axis in space.axes}
    integer_names = {name for name in axes if getattr(conditions[name], "integer", False)}
    for number, row in enumerate(rows, 1):
        for key, value in row.items():
            if isinstance(value, bool):
                if is_boolean_for_number(axes[key], value) if key in axes else key != "name":
                    yield f"entry {number}: {key} should be a number, not true or false"
            elif key in integer_names and value % 1:
                yield f"entry {number}: {key} should be a whole number, got {value}"


def validate_goal_conditions(space: ConditionSpace, goal: DeclaredGoal | None) -> None:
    """Raise `BadInput` unless each name in `goal` is a numeric condition of `space`."""
    valid_names = [*space.fixed, *(axis.name for axis in space.axes)]
    for name in iter_goal_condition_names(goal):
        if name not in valid_names:
            error = build_unknown_name_error("condition", name, valid_names)
            raise BadInput(f"monitor.goal: {error}")
        if problem := _describe_non_numbers(space, name):
            raise BadInput(f"monitor.goal: {problem}")


def _explain_text(text: str, is_quantity: bool) -> str:
    if is_numeric_text(text) or (is_quantity and text.lstrip("+-~.")[:1].isdigit()):
        return "write {range: [low, high]}, or a number with a decimal point, no quotes and no unit"
    return "write a list as {choices: [first, second]}" if is_word_list(text) else ""


def _find_unweighted_end(axis: RangeAxis) -> list[float] | None:
    """Return an end of a declared `operating` that lies beyond all bands, if there is one."""
    if not axis.condition.operating:
        return None
    low, high = axis.condition.operating
    if axis.levels is not None:
        low, high = axis.levels[axis.is_in_bounds(axis.levels, (low, high))][[0, -1]].tolist()
    bounds = [bound for band in axis.operating_bands for bound in band.range]
    if low < min(bounds):
        return [low, min(bounds)]
    return [max(bounds), high] if high > max(bounds) else None


def _iter_object_problems(space: ConditionSpace, declared: DeclaredObject) -> Iterator[str]:
    for key, name in declared:
        if not isinstance(name, str) or name == key:  # A default name may be categorical.
            continue
        if problem := _describe_non_numbers(space, name):
            yield f"object.{key}: {problem}"


def _describe_non_numbers(space: ConditionSpace, name: str) -> str:
    if name in space.fixed:
        values: Sequence[Any] = [space.fixed[name]]
    else:
        condition = space.get_axis(name).condition
        values = condition.choices if isinstance(condition, ChoiceCondition) else ()
    if any(isinstance(value, str | bool) for value in values):
        return f"the condition {name} should hold numbers, got {list(values)}"
    return ""
