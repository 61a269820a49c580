"""Recognizing a spreadsheet's totals row among jobs or catalogue objects.

As an entry it would take half of the draws, at conditions that production never runs.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition

_TOTAL_WORDS = (
    r"(grand|sub|sous|column)? ?(totals?|totale|totali|totales|totaux|totais|totaal|totalt)"
    r"( (g[eé]n[eé]rale?|geral|complessivo|result))?|eindtotaal"
    r"|(gesamt|zwischen|end)?summe|gesamt(ergebnis)?|insgesamt|ergebnis"
    r"|sums?|summa|suma|somme|somma|soma|som|i alt|yhteensä|razem|ogółem|celkem|spolu|összesen"
    r"|(genel )?toplam|ukupno|jumlah|tổng( cộng)?|(общий )?итог[ои]?|всего|сумма|разом|всього"
    r"|σύνολο|[σ∑]|合計|総計|小計|計|合计|总计|小计|總計|합계|총계|소계|รวม|المجموع|الإجمالي|סה.כ"  # noqa: RUF001
)
_TOTAL_LABEL = re.compile(rf"[\W_]*({_TOTAL_WORDS})[\W\d_]*")
# These also occur in the names of real entries, so the row's numbers must confirm them.
_SUMMARY_WORD = re.compile(
    rf"\b({_TOTAL_WORDS}|all|alle|overall|average|avg|mean|mittelwert|moyenne|promedio)\b"
)
# Smaller weights, such as 1, 2 and 3, add up by coincidence too often to overrule a row's name.
_MIN_UNRECOGNIZED_TOTAL = 100

_Row = Mapping[str, Any]


def find_totals_row(rows: Sequence[_Row], conditions: Mapping[str, Any]) -> tuple[int, str] | None:
    """Find a row that summarizes the others.

    Args:
        rows: The entries, which may have empty cells and columns of notes.
        conditions: `Spec.conditions`.

    Returns:
        The row's index and an error message, or None if there is no such row.
    """
    for key in [key for key in ("name", *conditions) if rows and (key == "name" or key in rows[0])]:
        cells = [row.get(key) for row in rows]
        for label in dict.fromkeys(cell for cell in cells if isinstance(cell, str)):
            if _TOTAL_LABEL.fullmatch(label.casefold()) and not _is_choice(
                label, conditions.get(key)
            ):
                message = f"{label!r} looks like a totals row; delete it, or rename the entry"
                return cells.index(label), message
    for index in (len(rows) - 1, 0) if len(rows) > 1 else ():
        if _is_summary(rows[index], [*rows[:index], *rows[index + 1 :]], conditions):
            return index, (
                "its numbers summarize the other rows, so it looks like a totals row; delete it, "
                "or move it between two others if it is a real entry"
            )
    return None


def _is_choice(cell: Any, condition: Any) -> bool:
    return isinstance(condition, ChoiceCondition) and cell in condition.choices


def _is_summary(row: _Row, other_rows: Sequence[_Row], conditions: Mapping[str, Any]) -> bool:
    if any(_is_choice(cell, conditions.get(key)) for key, cell in row.items()):
        return False

    def equals_sum(key: str, divisor: int = 1) -> bool:
        cells: list[Any] = [row[key], *(other_row.get(key) for other_row in other_rows)]
        if not all(type(cell) in (int, float) and abs(cell) < 1e100 for cell in cells):
            return False
        return math.isclose(cells[0], sum(cells[1:]) / divisor, rel_tol=1e-3)

    keys = [key for key, cell in row.items() if cell is not None]
    range_keys = [key for key in keys if isinstance(conditions.get(key), RangeCondition)]
    weight_keys = [key for key in keys if key in ("weight", "frequency") and key not in conditions]
    has_weight_sum = any(map(equals_sum, weight_keys))
    has_sums = all(map(equals_sum, range_keys + weight_keys))
    has_means = all(equals_sum(key, len(other_rows)) for key in range_keys)
    if any(
        isinstance(cell, str) and _SUMMARY_WORD.search(cell.casefold()) for cell in row.values()
    ):
        return has_weight_sum or (bool(range_keys) and (has_sums or has_means))
    if len(other_rows) < 2:
        return False
    if has_weight_sum and row[weight_keys[0]] >= _MIN_UNRECOGNIZED_TOTAL:
        return has_sums or has_means
    # With no weights, three rows such as 1, 2 and 3 add up by coincidence.
    is_improbable = has_weight_sum or (bool(range_keys) and len(other_rows) > 2)
    return row.get("name") is None and has_sums and is_improbable
