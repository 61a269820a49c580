"""Reading the file of a spec's `catalogue` or `jobs` as the rows that the spec could list."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import Any

from robogate_ros.domain.condition_spec import ChoiceCondition
from robogate_ros.domain.spec_document import is_lossy_number
from robogate_ros.domain.tables import DataTable, normalize_name, read_table
from robogate_ros.domain.totals_rows import find_totals_row

_COMMENT_COLUMNS = [
    f"{name}{suffix}"
    for name in ("comment", "description", "note", "remark")
    for suffix in ("", "s")
]


def list_text_conditions(conditions: Mapping[str, Any]) -> list[str]:
    """Return the names in `conditions` whose choices are all strings, such as "007" and "1.10"."""
    return [
        name
        for name, condition in conditions.items()
        if isinstance(condition, ChoiceCondition)
        and all(isinstance(choice, str) for choice in condition.choices)
    ]


def read_condition_rows(path: str, conditions: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Read the table at `path`, with column names and choices spelt as in `conditions`.

    Raises:
        BadInput: The table is invalid or ambiguous, or has an empty cell or a totals row.
    """
    label_names = [name for name in ("name", *_COMMENT_COLUMNS) if name not in conditions]
    table = read_table(
        path,
        known_names=[*label_names, "weight", "frequency", *conditions],
        text_columns=[*label_names, *list_text_conditions(conditions)],
    )
    # Any other unknown column is rejected later, because it may be a misspelt condition.
    comment_names = [name for name in label_names if name != "name" and name in table.columns]
    _reject_split_numbers(table, comment_names)
    for name, cells in table.columns.items():
        if isinstance(condition := conditions.get(name), ChoiceCondition):
            cells[:] = _match_choices(cells, condition)
        elif name == "name":
            cells[:] = map(_parse_name, cells)
    rows = table.rows
    if totals_row := find_totals_row(rows, conditions):
        raise table.build_row_error(*totals_row)
    for name in comment_names:
        del table.columns[name]
    for name, cells in table.columns.items():
        if None in cells:
            raise table.build_row_error(cells.index(None), f"{name} is empty; enter a value")
    return table.rows if comment_names else rows


def _parse_name(cell: Any) -> Any:
    """Return a name as a number if that keeps its form, as in a spec's own list of entries."""
    if not isinstance(cell, str):
        return cell
    if not cell.lstrip("-")[:1].isdigit() or is_lossy_number(cell):
        return cell.strip() or None
    return int(cell) if cell.lstrip("-").isdigit() else float(cell)


def _match_choices(cells: list[Any], condition: ChoiceCondition) -> list[Any]:
    keys = [normalize_name(str(choice)) for choice in condition.choices]
    key_counts = Counter(keys)
    # Choices with the same normalized form, such as M and m, must match exactly.
    choices_by_key = {
        key: choice
        for key, choice in zip(keys, condition.choices, strict=True)
        if key_counts[key] == 1
    }
    normalize = cache(normalize_name)
    return [
        cell if cell is None else choices_by_key.get(normalize(str(cell)), cell) for cell in cells
    ]


def _reject_split_numbers(table: DataTable, comment_names: list[str]) -> None:
    """An unquoted 1,200 before an empty note is two cells, and the second would be ignored."""
    for name, next_name in pairwise(table.columns) if table.delimiter == "," else ():
        if next_name not in comment_names:
            continue
        cell_pairs = zip(table.columns[name], table.columns[next_name], strict=True)
        for index, (cell, note) in enumerate(cell_pairs):
            if isinstance(cell, int) and re.fullmatch(r"\d{1,3}", note or ""):
                raise table.build_row_error(
                    index,
                    f"{name} could be {cell}, or {cell},{note} with no {next_name}; write numbers "
                    f"without commas, and start {next_name} with a word",
                )
