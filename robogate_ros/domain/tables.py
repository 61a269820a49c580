"""Reading users' tables: CSV with any common delimiter, JSON and JSON Lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice
from pathlib import Path
from typing import Any

from robogate_ros.domain.conditions import is_finite
from robogate_ros.domain.documents import read_text
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.json_documents import parse_json
from robogate_ros.domain.table_cells import parse_columns

MAX_TABLE_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 50_000_000  # Includes empty cells, or a small file of short rows could exhaust memory.
_DELIMITERS = "\t;|,"  # On a tie the earlier wins, because commas also occur inside numbers.
_SNIFF_ROWS, _SNIFF_CHARACTERS = 200, 1_000_000
# numpy.savetxt writes its header as the last comment above the numbers.
_COMMENTED_HEADER = re.compile(r"\A((?:#.*\n)*)# (?=.*\n[-+.\d][-+.\deE,;| \t]*\n)")

_NUMBER_TEXT = re.compile(r"[-+.,\d]*\d([eE][-+]\d+)?")
_COMMENT_PREFIX = "# "

# Column names, the cells of each column, the location of each row, and the CSV delimiter.
_ParsedTable = tuple[list[str], list[list[Any]], list[str], str]
_CsvRow = tuple[int, list[str]]  # the line number and the cells


@dataclass(frozen=True)
class DataTable:
    """Columns of equal length. A cell is a number, a string, a JSON value, or None if empty."""

    path: Path
    columns: dict[str, list[Any]]
    row_locations: list[str]  # in the file: "line 7", "entry 3"
    delimiter: str = ""  # of a CSV file

    def __len__(self) -> int:
        return len(self.row_locations)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The cells of each row, by column name."""
        cells = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in cells]

    def resolve_column_name(self, name: str) -> str:
        """Return the table's spelling of `name`, ignoring letter case and spacing.

        Raises:
            BadInput: No column matches.
        """
        for column_name in self.columns:
            if normalize_name(column_name) == normalize_name(name):
                return column_name
        raise BadInput(f"{self.path}: {build_unknown_name_error('column', name, self.columns)}")

    def get_column(self, name: str) -> list[Any]:
        """Return the cells of the column `name`, matched as in `resolve_column_name`."""
        return self.columns[self.resolve_column_name(name)]

    def get_numeric_column(self, name: str) -> list[float]:
        """Return the column `name`, or raise `BadInput` if a cell is not a finite number."""
        cells = self.get_column(name)
        for row_index, cell in enumerate(cells):
            if not is_finite(cell) or isinstance(cell, bool):
                message = f"{name} should be a number, got {'nothing' if cell is None else cell!r}"
                raise self.build_row_error(row_index, message)
        return cells

    def build_row_error(self, row_index: int, message: str) -> BadInput:
        """Build an error that prefixes `message` with the file and the location of `row_index`."""
        return BadInput(f"{self.path}, {self.row_locations[row_index]}: {message}")


def normalize_name(name: str) -> str:
    """Return `name` case-folded, with spaces and hyphens as `_`: `Grip force` is `grip_force`."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_table(
    path: str | Path, known_names: Iterable[str] = (), text_columns: Iterable[str] = ()
) -> DataTable:
    """Read a table in the format of its suffix: .json, .jsonl or .ndjson, and otherwise CSV.

    Args:
        path: The file to read.
        known_names: A column whose normalized name equals that of one of these is renamed to it.
        text_columns: The CSV columns that hold names, so that 007 and 1.10 stay strings.

    Raises:
        BadInput: The file is unreadable, malformed, ambiguous, empty or over a size limit.
    """
    path = Path(path)
    text = read_text(path, MAX_TABLE_BYTES)
    parsers = {".json": _parse_json, ".jsonl": _parse_json_lines, ".ndjson": _parse_json_lines}
    parse_csv = partial(_parse_csv, text_columns=set(map(normalize_name, text_columns)))
    try:
        names, columns, row_locations, delimiter = parsers.get(path.suffix.lower(), parse_csv)(text)
        if not row_locations:
            raise BadInput("expected a header and at least one row, got no rows")
        for name, count in Counter(map(normalize_name, names)).items():
            if count > 1:
                raise BadInput(f"{count} columns are called {name!r}; rename all but one")
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{path}: {error}") from None
    spellings = {normalize_name(name): name for name in known_names}
    names = [spellings.get(normalize_name(name), name) for name in names]
    return DataTable(path, dict(zip(names, columns, strict=True)), row_locations, delimiter)


def _parse_json(text: str) -> _ParsedTable:
    document = parse_json(text)
    if isinstance(document, dict):
        keys = [key for key, value in document.items() if _is_record_list(value)]
        if len(keys) != 1:
            raise BadInput(f"expected one key with a list of records, got {keys or 'none'}")
        document = document[keys[0]]
    if not isinstance(document, list):
        raise BadInput(f"expected a list of records, got {document!r:.80}")
    return _convert_records({f"entry {number}": entry for number, entry in enumerate(document, 1)})


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _parse_json_lines(text: str) -> _ParsedTable:
    records = {}
    for line_number, line in enumerate(text.split("\n"), 1):
        _check_table_size(line_number, 0)
        if line.strip():
            location = f"line {line_number}"
            records[location] = parse_json(line, location)
    return _convert_records(records)


def _convert_records(records: dict[str, Any]) -> _ParsedTable:
    """Convert `records`, keyed by location, to columns. An absent key becomes None."""
    names: dict[str, None] = {}
    for location, record in records.items():
        if not isinstance(record, dict):
            raise BadInput(
                f'{location} should be a record such as {{"mass": 0.2}}, got {record!r:.80}'
            )
        names.update(dict.fromkeys(record))
        _check_table_size(len(records), len(names))
    columns = [[record.get(name) for record in records.values()] for name in names]
    return [name.strip() for name in names], columns, list(records), ""


def _parse_csv(text: str, text_columns: Collection[str]) -> _ParsedTable:
    line_count = text.count("\n")
    _check_table_size(line_count, 0)
    text = _COMMENTED_HEADER.sub(r"\1", text, count=1)
    delimiter = max(_DELIMITERS, key=lambda candidate: _score_delimiter(text, candidate))
    column_count = _estimate_column_count(text, delimiter)[0]
    rows = _iterate_nonempty_rows(text, delimiter, column_count)
    header = _find_header(_skip_comments(rows), column_count)
    _check_table_size(line_count, len(header))
    body, row_locations = [], []
    is_text = [normalize_name(name) in text_columns for name in header]
    if _COMMENT_PREFIX in text:
        rows = _select_data_rows(list(rows), text.split("\n"), is_text)
    for line_number, cells in rows:
        if len(cells) > len(header):
            raise BadInput(
                f"line {line_number} has {len(cells)} cells and the header has {len(header)}; "
                f"name every column, and quote any cell that contains {delimiter!r}"
            )
        if cells != header:  # Concatenated tables repeat their header.
            body.append(cells + [""] * (len(header) - len(cells)))
            row_locations.append(f"line {line_number}")
    names, columns = [], []
    for index, (name, column) in enumerate(zip(header, zip(*body, strict=True), strict=False)):
        if name:
            names.append(name)
            columns.append(column)
        elif index and any(column):  # An unnamed first column is the row index of pandas or R.
            raise BadInput(f"column {index + 1} has values and no name; name it in the header")
    text_names = set(compress(header, is_text))
    parsed_columns = parse_columns(names, columns, row_locations, delimiter, text_names)
    return names, parsed_columns, row_locations, delimiter


def _skip_comments(rows: Iterable[_CsvRow]) -> Iterator[_CsvRow]:
    return (row for row in rows if not row[1][0].startswith(_COMMENT_PREFIX))


def _select_data_rows(
    rows: list[_CsvRow], lines: list[str], is_text: list[bool]
) -> Iterator[_CsvRow]:
    """Yield the rows that are not comments. A name such as "# 10 can" starts as a comment does.

    Args:
        rows: The rows below the header.
        lines: The file's lines.
        is_text: Whether each column is known to hold names.

    Raises:
        BadInput: A row could be a comment or data.
    """
    sample = [cells for _, cells in islice(_skip_comments(rows), _SNIFF_ROWS)]
    numeric_indices = {
        index
        for cells in sample
        for index, (cell, holds_names) in enumerate(zip(cells, is_text, strict=False))
        if not holds_names and _NUMBER_TEXT.fullmatch(cell)
    }
    min_cell_count = min(map(len, sample), default=len(is_text))
    for line_number, cells in rows:
        if not cells[0].startswith(_COMMENT_PREFIX):
            yield line_number, cells
            continue
        numeric_cells = [cell for index, cell in enumerate(cells) if index in numeric_indices]
        if numeric_indices:
            resembles_data = any(re.match(r"[-+.,]*\d\S*( \d\S*)*$", c) for c in numeric_cells)
        else:
            resembles_data = len(cells) >= min_cell_count
        if not resembles_data or 0 in numeric_indices:  # No number starts with the prefix.
            continue
        first_line = lines[line_number - 1 - "".join(cells).count("\n")]
        if not first_line.lstrip().startswith('"'):
            raise BadInput(
                f"line {line_number} could be a comment, or a row named {cells[0]!r:.80}; "
                "delete the line, or put the name in double quotes"
            )
        yield line_number, cells


def _reject_unclosed_quote(
    line_number: int, cells: list[str], delimiter: str, column_count: int
) -> None:
    """An unclosed quote makes the following rows part of one cell, which would drop them."""
    for cell in cells:
        first_line, *other_lines = cell.split("\n")
        if any(line.count(delimiter) >= column_count - 1 for line in other_lines):
            raise BadInput(
                f"the quote before {first_line!r:.40} spans whole rows, to line {line_number}; "
                "close it or remove it"
            )


def _iterate_nonempty_rows(text: str, delimiter: str, column_count: int = 0) -> Iterator[_CsvRow]:
    """Yield the line number and the cells of each row, without trailing empty cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row_number, row in enumerate(reader, 1):
        if column_count and reader.line_num > row_number:
            _reject_unclosed_quote(reader.line_num, row, delimiter, column_count)
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("sep="):
            yield reader.line_num, cells


def _iterate_first_rows(text: str, delimiter: str) -> Iterator[_CsvRow]:
    return _skip_comments(_iterate_nonempty_rows(text[:_SNIFF_CHARACTERS], delimiter))


def _estimate_column_count(text: str, delimiter: str) -> tuple[int, float]:
    """Return the modal cell count of the first rows, and the fraction with at least that many."""
    rows = islice(_iterate_first_rows(text, delimiter), _SNIFF_ROWS)
    cell_counts = [len(cells) for _, cells in rows] or [0]
    mode = max(Counter(cell_counts).items(), key=lambda item: item[::-1])[0]
    return mode, sum(count >= mode for count in cell_counts) / len(cell_counts)


def _score_delimiter(text: str, delimiter: str) -> float:
    """Return how consistently `delimiter` splits the rows. The highest score is used."""
    column_count, consistency = _estimate_column_count(text, delimiter)
    if column_count < 2:
        return -float(delimiter != ",")
    # Decimal commas also split rows consistently, but only below the header.
    rows = (cells for _, cells in _iterate_first_rows(text, delimiter))
    header = delimiter.join(next(cells for cells in rows if len(cells) >= column_count))
    return 0.0 if delimiter == "," and re.search(r"\d,\d", header) else consistency


def _find_header(rows: Iterator[_CsvRow], column_count: int) -> list[str]:
    """Consume `rows` up to the first with `column_count` cells. Shorter rows above are titles."""
    for line_number, cells in rows:
        if len(cells) >= column_count:
            if any(_NUMBER_TEXT.fullmatch(cell) for cell in cells):
                raise BadInput(
                    f"line {line_number} holds numbers, and no row above it names all {len(cells)} "
                    "of its cells; add a header, and quote any cell that contains the delimiter"
                )
            return cells
    return []


def _check_table_size(row_count: int, column_count: int) -> None:
    if row_count > MAX_ROWS or column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        size = f"{row_count:,} rows" + (f" of {column_count:,} columns" if column_count else "")
        raise BadInput(
            f"{size} are over the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or "
            f"{MAX_CELLS:,} cells; split the table"
        )
