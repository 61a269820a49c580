"""Separating a trial table's conditions from its results, which would leak the outcome."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

TRUE_TOKENS = {"1", "true", "t", "yes", "y"}
FALSE_TOKENS = {"0", "false", "f", "no", "n"}
MISSING_TOKENS = {"", "none", "n/a", "na", "null", "nan", "-"}

MAX_CHOICES = 100
_MIN_LEAKAGE_AUC = 0.97
_MIN_ROWS_PER_OUTCOME = 5  # to test a column for leakage
_LEAKAGE_REASON = "a result: it gives the outcome away"
_METADATA_NAME = re.compile(
    r"(.*_)?(id|idx|index|uuid|seed|timestamp|date|datetime|notes?|comments?|remarks?|hash)"
    r"|(trial|episode|run|sample|row|attempt|experiment)(_(no|num|number))?"
    r"|purpose|state|source|reason|role|needs_label|corrections|(start|end)_time"
)
_RESULT_NAME = re.compile(
    r"(.*_)?(success(ful)?|succeeded|outcome|result|passed|failed|failures?|fail_prob|reward|score"
    r"|status|label|verdict|duration|elapsed|cycle_time|time_to|time_taken|dist(ance)?_to|margin"
    r"|termination|breach(es)?|alarms?|ci_mse|tracking|grasp_difficulty)(_.*)?"
    r"|(task|completion|execution|total|run|episode|trial|num|n)_?(time|length|steps)(_m?s)?"
    r"|(final|peak|monitor|measured)_.*|(time|steps|return)(_m?s)?"
    r"|(grasp_|n_|num_)?(collisions?|collided|drop(s|ped)?|slip(s|ped)?|miss(es|ed)?|timed_out)"
)
# Either a condition or a measurement. It is a measurement if it follows the outcome column.
_AMBIGUOUS_NAME = re.compile(
    r"(?!grip_force$)(.*_)?(error|err|force|torque|dist(ance)?|time|length)(_.*)?"
)
# A condition, even if it also matches one of the two patterns above.
_SETTING_NAME = re.compile(r".*(limit|threshold|allowed|start|initial|commanded).*")


def normalize_column_name(name: str) -> str:
    """Return `name` in snake case without bracketed text: `Cycle time (s)` is `cycle_time`."""
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"[(\[].*?[)\]]", "", name))
    return "_".join(re.findall(r"[^\W_]+", separated.casefold()))


def normalize_cell(cell: Any) -> str:
    """Return `cell` as a case-folded token for comparison: 1.0 is "1", and None is ""."""
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return unicodedata.normalize("NFKC", str(cell)).casefold().strip().rstrip(".")


def is_number(cell: Any) -> bool:
    """Return whether `cell` is a number, not a Boolean, and small enough not to overflow a fit."""
    return isinstance(cell, int | float) and not isinstance(cell, bool) and abs(cell) < 1e100


def find_exclusion_reason(
    name: str, cells: Sequence[Any], successes: np.ndarray, follows_outcome: bool
) -> str | None:
    """Decide whether a column is a condition, first by its name and then by its values.

    Args:
        name: The column's header.
        cells: (N,) the column's cells.
        successes: (N,) Boolean outcomes.
        follows_outcome: Whether the column is to the right of the outcome column.

    Returns:
        The reason to exclude the column, or None if it is a condition.
    """
    name = normalize_column_name(name)
    if not name or _METADATA_NAME.fullmatch(name):
        return "bookkeeping"
    is_result = _RESULT_NAME.fullmatch(name) or (
        follows_outcome and _AMBIGUOUS_NAME.fullmatch(name)
    )
    if is_result and not _SETTING_NAME.fullmatch(name):
        return "a result"
    if any(isinstance(cell, list | dict) for cell in cells):
        return "not a single value"
    if len(set(cells) - {None}) < 2 and (None not in cells or not any(cells)):
        return "never varies"
    is_blank = np.array([cell is None for cell in cells])
    has_both_outcomes = 0 < successes.mean() < 1
    if has_both_outcomes and abs(is_blank[successes].mean() - is_blank[~successes].mean()) > 0.5:
        return "a result: blank for one outcome"
    values, successes = [cell for cell in cells if cell is not None], successes[~is_blank]
    number_count = sum(map(is_number, values))
    if number_count == len(values) and len(set(values)) > 2:
        return _check_numeric_column(np.array(values, float), successes)
    if len(values) / 2 < number_count < len(values):
        return None  # A numeric column with a typo, which the reader reports with its line number.
    return _check_categorical_column([normalize_cell(cell) for cell in values], successes)


def compute_uniform_distance(values: np.ndarray) -> float:
    """Return the Kolmogorov distance of `values` from a uniform distribution on their range."""
    ordered = np.sort(values)
    normalized = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    return float(np.abs(normalized - np.linspace(0, 1, len(values))).max())


def _can_test_leakage(successes: np.ndarray) -> bool:
    return _MIN_ROWS_PER_OUTCOME <= successes.sum() <= len(successes) - _MIN_ROWS_PER_OUTCOME


def _check_numeric_column(values: np.ndarray, successes: np.ndarray) -> str | None:
    if len(values) >= 20 and (np.diff(values) == 1).all():
        return "bookkeeping: a row counter"
    if not _can_test_leakage(successes):
        return None
    positives, negatives = values[successes], np.sort(values[~successes])
    rank_sums = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    auc = rank_sums.mean() / 2 / len(negatives)
    if abs(auc - 0.5) + 0.5 < _MIN_LEAKAGE_AUC:
        return None
    # A single condition can also determine the outcome. But an experimenter spreads a condition
    # uniformly or repeats a few levels, whereas a measured result clusters by outcome.
    counts = np.unique(values, return_counts=True)[1]
    if counts.min() >= counts.max() / 4 > 0.5:
        return None
    scales = [values, np.log(values)] if values.min() > 0 else [values]
    if min(map(compute_uniform_distance, scales)) < 0.1 + 1 / np.sqrt(len(values)):
        return None
    return _LEAKAGE_REASON


def _check_categorical_column(tokens: list[str], successes: np.ndarray) -> str | None:
    category_count = len(set(tokens))
    if category_count > MAX_CHOICES or category_count > max(10, len(tokens) / 2):
        return "bookkeeping: too many different names"
    if not _can_test_leakage(successes):
        return None
    in_successes, in_failures = (
        {token for token, success in zip(tokens, successes, strict=True) if success == outcome}
        for outcome in (True, False)
    )
    # It leaks if one outcome has a single category, and that is a Boolean flag or is exclusive.
    for categories in (in_successes, in_failures):
        is_flag = categories <= TRUE_TOKENS | FALSE_TOKENS | MISSING_TOKENS and category_count > 1
        if len(categories) == 1 and (is_flag or not in_successes & in_failures):
            return _LEAKAGE_REASON
    return None
