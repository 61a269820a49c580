"""Finding a trial table's outcome column, and parsing its common spellings."""

import re
from collections.abc import Sequence

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.tables import DataTable
from robogate_ros.recordings.trial_columns import (
    FALSE_TOKENS,
    MISSING_TOKENS,
    TRUE_TOKENS,
    normalize_cell,
    normalize_column_name,
)

_OUTCOME_NAMES = (
    "success", "succeeded", "successful", "is_success", "outcome", "result",
    "passed", "pass", "pass_fail", "ok", "label", "status",
)  # fmt: skip
_INVERTED_NAMES = ("failed", "failure", "fail", "is_failure")
_SUCCESS_TOKENS = {"success", "successful", "succeeded", "s", "pass", "passed", "p", "ok", "good"}
_FAILURE_TOKENS = {"failure", "fail", "failed", "unsuccessful", "nok", "ng", "bad"}
_UNKNOWN_TOKENS = MISSING_TOKENS | {"void", "skip", "skipped", "pending", "unknown", "?"}
_BLANK_TOKENS = ("", "-", "none")


def find_columns(table: DataTable, names: Sequence[str]) -> list[str]:
    """Return the headers of `table` that normalize to one of `names`, in the order of `names`."""
    return [
        header
        for name in names
        for header in table.columns
        if normalize_column_name(header) == name
    ]


def find_outcome_column(table: DataTable) -> str:
    """Return the header of the outcome column of `table`.

    Raises:
        BadInput: There is none, its codes are ambiguous, or another outcome column contradicts it.
    """
    candidates = find_columns(table, _OUTCOME_NAMES + _INVERTED_NAMES)
    if not candidates:
        raise BadInput(
            f"{table.path}: no column is called success, outcome or result; "
            f"name one of these with --outcome: {', '.join(table.columns)}"
        )
    name, *other_names = candidates
    tokens = {normalize_cell(cell) for cell in table.columns[name]}
    if normalize_column_name(name) in ("status", "label") and tokens & {"0", "1"}:
        raise BadInput(
            f"{table.path}: under {name}, 1 could mean success or failure; "
            f"if it is success, pass --outcome {name}, and otherwise call the column failed"
        )
    outcomes = read_outcomes(table, name)
    for other_name in other_names:
        try:
            other_outcomes = read_outcomes(table, other_name)
        except BadInput:
            continue  # The column does not hold outcomes.
        for row_index, pair in enumerate(zip(outcomes, other_outcomes, strict=True)):
            if set(pair) == {True, False}:
                message = f"{name} and {other_name} disagree; choose one with --outcome"
                raise table.build_row_error(row_index, message)
    return name


def read_outcomes(table: DataTable, name: str) -> list[bool | None]:
    """Parse the column `name` of `table` as True (success), False (failure) or None (unknown).

    Raises:
        BadInput: A cell is not an outcome, or blank cells may stand for one of the two outcomes.
    """
    is_inverted = normalize_column_name(name) in _INVERTED_NAMES
    outcome_by_token: dict[str, bool | None] = {
        **dict.fromkeys(_UNKNOWN_TOKENS),
        **dict.fromkeys(TRUE_TOKENS, not is_inverted),
        **dict.fromkeys(FALSE_TOKENS, is_inverted),
        **dict.fromkeys(_SUCCESS_TOKENS, True),
        **dict.fromkeys(_FAILURE_TOKENS, False),
    }
    tokens = [normalize_cell(cell) for cell in table.columns[name]]
    if {"s", "p"} & set(tokens):
        outcome_by_token["f"] = False  # It abbreviates "failed" here, and "false" otherwise.
    outcome_by_token |= _parse_header_legend(name, outcome_by_token)
    if is_inverted and not (FALSE_TOKENS | _SUCCESS_TOKENS) & set(tokens):
        raise BadInput(
            f"{table.path}: {name} marks no success; write no or 0 for each, not a blank"
        )
    for row_index, token in enumerate(tokens):
        if token not in outcome_by_token:
            raise table.build_row_error(
                row_index,
                f"{name} is {table.columns[name][row_index]!r:.80}; write success, failure or void "
                "(or yes and no, pass and fail, 1 and 0), or name another column with --outcome",
            )
    outcomes = [outcome_by_token[token] for token in tokens]
    blank_row = next((index for index, token in enumerate(tokens) if token in _BLANK_TOKENS), None)
    if blank_row is not None and len(set(outcomes) - {None}) == 1:
        raise table.build_row_error(
            blank_row,
            f"{name} is {tokens[blank_row] or 'blank'}, and only one outcome is ever written, so "
            "this could be the other; write success, failure or void in each row",
        )
    return outcomes


def _parse_header_legend(
    header: str, outcome_by_token: dict[str, bool | None]
) -> dict[str, bool | None]:
    """Return the outcome of each code that a header such as `Result (0 = ok)` defines."""
    pairs = re.findall(r"(\d)\s*[=:]\s*([a-z]+)", header.casefold())
    legend = {code: outcome_by_token[token] for code, token in pairs if token in outcome_by_token}
    for code, other_code in ("01", "10"):
        if len(pairs) == 1 and legend.get(code) is not None:
            return legend | {other_code: not legend[code]}
    return legend
