"""Parsing the text of CSV cells into numbers, with the decimal mark inferred from the file."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from robogate_ros.domain.errors import BadInput

# A spreadsheet evaluates a cell that starts with one of these, unless an apostrophe precedes it.
FORMULA_PREFIXES = ("=", "+", "-", "@")

_AMBIGUOUS_NUMBER = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}([eE][-+]?\d+)?", re.ASCII)
_MISSING_TOKENS = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
# The next three tables are keyed by decimal mark.
_THOUSANDS_SEPARATORS = {".": ", \u00a0\u202f'", ",": ". \u00a0\u202f'"}
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+\u2212]?((\d+|[1-9]\d{{0,2}}([{separators}]\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
        r"([eE]([-+]?0?\d{1,2}|-\d{3}))?",
        re.ASCII,
    )
    for mark, separators in _THOUSANDS_SEPARATORS.items()
}
_LITERAL_TRANSLATIONS = {
    mark: str.maketrans(f"{mark}\u2212", ".-", separators)
    for mark, separators in _THOUSANDS_SEPARATORS.items()
}


def parse_columns(
    names: Sequence[str],
    columns: Sequence[Sequence[str]],
    row_locations: Sequence[str],
    delimiter: str,
    text_names: Collection[str] = (),
) -> list[list[Any]]:
    """Convert each cell to a number, to None if it is missing, or leave it a string.

    A column's decimal mark is inferred from its own cells, or else from the other columns.

    Args:
        names: The name of each column.
        columns: The stripped text of each column's cells.
        row_locations: The location of each row in the file, for error messages.
        delimiter: The file's field delimiter.
        text_names: The columns that stay strings, and are no evidence of the decimal mark.

    Raises:
        BadInput: A column mixes decimal marks, or a number is ambiguous, such as 1,234.
    """
    examples_by_column = [
        {} if name in text_names else _find_decimal_marks(column)
        for name, column in zip(names, columns, strict=True)
    ]
    file_marks = {mark for examples in examples_by_column for mark in examples}
    parsed_columns = []
    for name, column, examples in zip(names, columns, examples_by_column, strict=True):
        if len(examples) == 2:
            raise BadInput(
                f"{name} mixes decimal marks, as in {examples['.']} and {examples[',']}; use one"
            )
        if name in text_names:
            parsed_columns.append([_unescape_formula(cell) or None for cell in column])
            continue
        marks = set(examples or file_marks)
        # In a comma-separated file, only a decimal point needs no quotes.
        mark = marks.pop() if len(marks) == 1 else "." if delimiter == "," else None
        if not examples:
            is_assumed = len(file_marks) != 1
            index = _find_ambiguous_number(column, mark, is_assumed)
            if index is not None:
                raise BadInput(
                    f"{row_locations[index]}: {name} is {column[index]}, which could hold decimals "
                    "or thousands; write it without a thousands separator, or with a fourth decimal"
                )
        parsed_columns.append(_parse_column(column, mark or "."))
    return parsed_columns


def _find_decimal_marks(column: Sequence[str]) -> dict[str, str]:
    """Map each decimal mark to the first cell that is a number with that mark only."""
    examples: dict[str, str] = {}
    for mark, other_mark in (".,", ",."):
        match, match_other = (_NUMBER_PATTERNS[key].fullmatch for key in (mark, other_mark))
        # A cell with neither mark is no evidence. 1,234,567 rules out the decimal comma.
        candidates = (cell for cell in column if mark in cell or cell.count(other_mark) > 1)
        unambiguous = (cell for cell in candidates if match(cell) and not match_other(cell))
        if example := next(unambiguous, None):
            examples[mark] = example
    return examples


def _find_ambiguous_number(column: Sequence[str], mark: str | None, is_assumed: bool) -> int | None:
    """Return the index of a cell such as 12.000 whose separator the file does not explain.

    Args:
        column: The cells of a column that does not show its own decimal mark.
        mark: The decimal mark of the file, or None if it is unknown.
        is_assumed: Whether `mark` follows from the delimiter, and from no other cell.
    """
    distinct_cells = set(column)
    integers = [cell for cell in distinct_cells if cell.isdigit() and cell != "0"]
    has_long_integer = any(len(cell) >= 3 for cell in integers)

    def is_ambiguous(cell: str) -> bool:
        if mark is None or mark not in cell:
            return is_assumed
        # No number format writes 12.000 beside 5, and 12.345 beside 880 is likelier a count.
        return has_long_integer or (bool(integers) and cell.endswith("0"))

    ambiguous = set(filter(is_ambiguous, filter(_AMBIGUOUS_NUMBER.fullmatch, distinct_cells)))
    if not ambiguous:
        return None
    return next(index for index, cell in enumerate(column) if cell in ambiguous)


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_PREFIXES) else cell


def _parse_column(column: Sequence[str], decimal_mark: str) -> list[Any]:
    match_number = _NUMBER_PATTERNS[decimal_mark].fullmatch
    translation = _LITERAL_TRANSLATIONS[decimal_mark]
    values: dict[str, Any] = {"": None}
    unescaped = {}
    for cell in set(column) - {""}:
        if match_number(cell):
            literal = cell.translate(translation)
            values[cell] = int(literal) if literal.lstrip("+-").isdigit() else float(literal)
        elif cell[0] == "'":
            unescaped[cell] = _unescape_formula(cell)
    # "none" is a missing value in a numeric column, and a category in a column of strings.
    if len(values) > 1:
        values |= {cell: None for cell in set(column) if cell.casefold() in _MISSING_TOKENS}
    values |= unescaped
    return [values.get(cell, cell) for cell in column]
