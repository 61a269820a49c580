"""Reading a user's table of past trials as conditions and outcomes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from robogate_ros.domain.condition_rows import list_text_conditions
from robogate_ros.domain.condition_spec import ChoiceCondition
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.tables import DataTable, read_table
from robogate_ros.recordings.trial_columns import (
    MAX_CHOICES,
    MISSING_TOKENS,
    compute_uniform_distance,
    find_exclusion_reason,
    is_number,
    normalize_cell,
)
from robogate_ros.recordings.trial_outcomes import find_columns, find_outcome_column, read_outcomes

_MODE_NAMES = ("failure_mode", "failure_type", "failure_reason", "failure_cause", "fail_reason")


@dataclass(frozen=True)
class TrialTable:
    """The N rows of a table that have an outcome."""

    spec: Spec  # the caller's, or one whose ranges span the table's values
    matrix: np.ndarray  # (N, axes), encoded by `spec.space`
    successes: np.ndarray  # (N,) Boolean
    failure_modes: list[str | None]
    groups: list[str] | None  # the cross-validation group of each row
    outcome_column: str
    excluded_columns: dict[str, str]  # the reason for each column that is not a condition
    unlabelled_row_count: int  # rows with a void or blank outcome, which are not used


def read_trials(
    path: str | Path,
    spec: Spec | None = None,
    *,
    outcome: str | None = None,
    conditions: Sequence[str] = (),
    ignore: Sequence[str] = (),
    group: str | None = None,
    failure_mode: str | None = None,
) -> TrialTable:
    """Read a table of trials.

    Args:
        path: A CSV, JSON or JSON Lines file.
        spec: Defines the conditions. Incompatible with `conditions` and `ignore`.
        outcome: The outcome column. By default it is found by name.
        conditions: The condition columns. With none and no `spec`, they are inferred.
        ignore: Columns to exclude from the inferred conditions.
        group: The column that groups rows for cross-validation.
        failure_mode: The failure mode column. By default it is found by name.

    Raises:
        BadInput: The table is invalid or ambiguous, or has no outcome or no condition.
    """
    if spec and (conditions or ignore):
        raise BadInput("a spec names the conditions itself; omit --condition and --ignore")
    conditions = spec.space.names if spec else conditions
    text_columns = list_text_conditions(spec.conditions) if spec else []
    text_columns += [f"condition_{name}" for name in text_columns]
    table = read_table(path, known_names=conditions, text_columns=text_columns)
    if spec:
        table = _strip_export_prefix(table, conditions)
    table = _parse_quoted_numbers(table, spec)
    outcome = table.resolve_column_name(outcome) if outcome else find_outcome_column(table)
    outcomes = read_outcomes(table, outcome)
    table = _select_rows(table, [row for row, value in enumerate(outcomes) if value is not None])
    if not len(table):
        raise BadInput(f"{table.path}: no row has a success or a failure under {outcome}")
    successes = np.array([value for value in outcomes if value is not None])

    mode_column = (
        table.resolve_column_name(failure_mode)
        if failure_mode
        else next(iter(find_columns(table, _MODE_NAMES)), None)
    )
    selected = [table.resolve_column_name(name) for name in conditions]
    if outcome in selected:
        raise BadInput(f"{outcome} is the outcome, so it cannot be a condition too")
    reasons = dict.fromkeys(table.columns, "not named")
    if not selected and not spec:
        reasons = _infer_excluded_columns(table, outcome, successes)
    roles = [(mode_column, "the failure mode"), (group, "the group")]
    roles += [(name, "ignored") for name in ignore]
    reasons |= {table.resolve_column_name(name): role for name, role in roles if name}
    excluded = {name: text for name, text in reasons.items() if name not in (outcome, *selected)}
    columns = {
        name: _get_complete_column(table, name)
        for name in table.columns
        if name != outcome and name not in excluded
    }
    spec = spec or _infer_spec(table, columns, excluded)
    return TrialTable(
        spec=spec,
        matrix=_encode_matrix(table, spec, columns),
        successes=successes,
        failure_modes=_read_failure_modes(table, mode_column, successes),
        groups=_read_groups(table, group) if group else None,
        outcome_column=outcome,
        excluded_columns=excluded,
        unlabelled_row_count=len(outcomes) - len(table),
    )


def _strip_export_prefix(table: DataTable, condition_names: Sequence[str]) -> DataTable:
    """`robogate export` writes a condition named like one of its columns as `condition_NAME`."""
    columns = dict(table.columns)
    for name in condition_names:
        if (prefixed := f"condition_{name}") in columns and prefixed not in condition_names:
            columns[name] = columns.pop(prefixed)
    return replace(table, columns=columns)


def _parse_quoted_numbers(table: DataTable, spec: Spec | None) -> DataTable:
    """JSON converted from CSV holds numbers as strings, which would be read as categories."""
    columns = dict(table.columns)
    for name, cells in table.columns.items():
        if spec and isinstance(spec.conditions.get(name), ChoiceCondition):
            continue
        if all(_is_quoted_number(cell) for cell in cells if cell not in (None, "")):
            columns[name] = [float(cell) if cell else None for cell in cells]
    return replace(table, columns=columns)


def _is_quoted_number(cell: Any) -> bool:
    return isinstance(cell, str) and bool(re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", cell))


def _infer_excluded_columns(
    table: DataTable, outcome_column: str, successes: np.ndarray
) -> dict[str, str]:
    names = list(table.columns)
    if names[0] == "trial_id" and {"purpose", "monitor_outcome"} <= {*names}:
        # `robogate export` writes the conditions first, and its results from `purpose` onwards.
        end = names.index("purpose")
        constant = [name for name in names[:end] if len(set(map(str, table.columns[name]))) < 2]
        return (
            dict.fromkeys({"trial_id", "campaign_trial_id"} & {*names}, "bookkeeping")
            | dict.fromkeys(constant, "never varies")
            | dict.fromkeys(names[end:], "a result")
        )
    # If the outcome is one of the first two columns, the column order carries no information.
    outcome_index = names.index(outcome_column)
    trailing_names = names[outcome_index:] if outcome_index >= 2 else []
    reasons = {
        name: find_exclusion_reason(name, cells, successes, name in trailing_names)
        for name, cells in table.columns.items()
    }
    return {name: reason for name, reason in reasons.items() if reason}


def _select_rows(table: DataTable, rows: list[int]) -> DataTable:
    columns = {name: [cells[row] for row in rows] for name, cells in table.columns.items()}
    return DataTable(table.path, columns, [table.row_locations[row] for row in rows])


def _get_complete_column(table: DataTable, name: str, allow_mixed: bool = False) -> list[Any]:
    """Return a column with no blanks. If mostly numeric, it must be wholly so unless mixed."""
    cells = table.columns[name]
    is_numeric = not allow_mixed and sum(map(is_number, cells)) > len(cells) / 2
    for row_index, cell in enumerate(cells):
        if not is_number(cell) and (is_numeric or not isinstance(cell, str | bool)):
            raise table.build_row_error(
                row_index,
                f"{name} should be {'a number' if is_numeric else 'a number or a name'}, got "
                f"{'nothing' if cell is None else repr(cell):.80}; correct it, or exclude the "
                "column with --ignore",
            )
    if is_numeric:
        return cells
    first_spellings: dict[str, Any] = {}
    return [first_spellings.setdefault(normalize_cell(cell), cell) for cell in cells]


def _read_failure_modes(
    table: DataTable, name: str | None, successes: np.ndarray
) -> list[str | None]:
    tokens = [normalize_cell(cell) for cell in table.columns[name]] if name else [""] * len(table)
    return [
        None if success or token in MISSING_TOKENS else token
        for success, token in zip(successes, tokens, strict=True)
    ]


def _read_groups(table: DataTable, name: str) -> list[str]:
    cells = _get_complete_column(table, table.resolve_column_name(name), allow_mixed=True)
    return [normalize_cell(cell) for cell in cells]


def _infer_spec(
    table: DataTable, columns: Mapping[str, list[Any]], excluded: Mapping[str, str]
) -> Spec:
    if not columns:
        reasons = ", ".join(f"{name} ({reason})" for name, reason in excluded.items())
        raise BadInput(
            f"{table.path}: no column is a condition: {reasons}. Name one with --condition"
        )
    conditions = {name: _infer_condition(name, cells) for name, cells in columns.items()}
    return Spec.from_dict({"conditions": conditions})


def _infer_condition(name: str, cells: list[Any]) -> dict[str, Any]:
    distinct = set(cells)
    if not all(map(is_number, distinct)) or len(distinct) == 1:
        if len(distinct) > MAX_CHOICES:
            raise BadInput(
                f"{name} has {len(distinct)} different names, over the limit of {MAX_CHOICES}; "
                "group or ignore them"
            )
        return {"choices": sorted(distinct, key=normalize_cell)}
    values = np.array(cells, float)
    low, high = values.min().item(), values.max().item()
    is_log = (
        low > 0
        and high / low >= 8
        and compute_uniform_distance(np.log(values)) < compute_uniform_distance(values)
    )
    is_integer = high - low <= 1000 and not (values % 1).any()
    return {"range": [low, high], "scale": "log" if is_log else "linear", "integer": is_integer}


def _encode_matrix(table: DataTable, spec: Spec, columns: Mapping[str, list[Any]]) -> np.ndarray:
    matrix = np.empty((len(table), len(spec.space.axes)))
    for index, axis in enumerate(spec.space.axes):
        cells, encoded = columns[axis.name], {}
        choices = {
            normalize_cell(choice): choice for choice in getattr(axis.condition, "choices", ())
        }
        for cell in dict.fromkeys(cells):
            value = choices.get(normalize_cell(cell), cell) if choices else cell
            try:
                encoded[cell] = axis.encode_value(value)
            except BadInput as error:
                raise table.build_row_error(cells.index(cell), str(error)) from None
        matrix[:, index] = [encoded[cell] for cell in cells]
    return matrix
