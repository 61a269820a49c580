"""Read the user's critical intervals, rollout results and episode selections."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np

from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.json_documents import read_json
from robogate_ros.domain.tables import DataTable, read_table
from robogate_ros.domain.units import BYTES_PER_MB, PERCENT_PER_UNIT
from robogate_ros.offline.checkpoints import PREDICTION_SUFFIXES
from robogate_ros.recordings.demonstrations.dataset import Dataset

MAX_EPISODE_LIST_BYTES = 100 * BYTES_PER_MB
MAX_EPISODE_RANGE_SIZE = 1_000_000
TIMESTAMP_TOLERANCE_S = 1e-4  # datasets round their timestamps to float32


def read_intervals(path: Path, dataset: Dataset) -> list[np.ndarray]:
    """Read user-defined critical intervals.

    Args:
        path: A table of `episode` with `start` and `end` (seconds from the episode's start), or
            with `start_frame` and `end_frame`. Both bounds are inclusive.
        dataset: The episodes. Rows of its unselected episodes are ignored.

    Returns:
        A (T,) Boolean mask of the critical frames of each episode.

    Raises:
        BadInput: If a row names an unknown episode, or its bounds are reversed or out of range.
    """
    table = read_table(path, known_names=("episode", "start", "end", "start_frame", "end_frame"))
    is_in_frames = "start_frame" in table.columns
    start_column, end_column = ("start_frame", "end_frame") if is_in_frames else ("start", "end")
    masks = [np.zeros(len(episode), bool) for episode in dataset.episodes]
    rows = zip(
        _get_name_column(table, "episode"),
        table.get_numeric_column(start_column),
        table.get_numeric_column(end_column),
        strict=True,
    )
    for row, (name, start, end) in enumerate(rows):
        index = dataset.find_episode_index(name)
        if index is None:
            if dataset.is_unselected(name):
                continue
            raise table.build_row_error(
                row,
                f"the dataset has no episode {name}; "
                f"expected a name such as {dataset.episodes[0].name}",
            )
        t = dataset.episodes[index].t
        offsets = np.arange(len(t)) if is_in_frames else t - t[0]
        tolerance = 0.0 if is_in_frames else TIMESTAMP_TOLERANCE_S
        frame_period = offsets[-1] / max(len(t) - 1, 1)
        max_start, max_end = offsets[-1] + tolerance, offsets[-1] + 2 * frame_period
        if not 0 <= start <= end <= max_end or start > max_start:
            raise table.build_row_error(
                row,
                f"{start_column} {start:g} and {end_column} {end:g} are not in order within "
                f"episode {name}, which runs from 0 to {offsets[-1]:g}. Use start and end for "
                "seconds, or start_frame and end_frame for frames",
            )
        masks[index] |= (offsets >= start - tolerance) & (offsets <= end + tolerance)
    return masks


def read_success_rates(path: Path, checkpoint_names: Collection[str]) -> dict[str, float]:
    """Read rollout results.

    Args:
        path: A table of `checkpoint` with `success_rate`, or with `successes` and `trials`.
            Counts in several rows of one checkpoint are pooled.
        checkpoint_names: The valid names.

    Returns:
        The success rate, from 0 to 1, of each checkpoint in the table.

    Raises:
        BadInput: If a name is unknown, a rate is repeated, or a value is out of range.
    """
    known_names = ("checkpoint", "success_rate", "successes", "trials")
    table = read_table(path, known_names, text_columns=["checkpoint"])
    names = _resolve_checkpoint_names(table, checkpoint_names)
    if "successes" in table.columns:
        counts = list(
            zip(
                table.get_numeric_column("successes"),
                table.get_numeric_column("trials"),
                strict=True,
            )
        )
    else:
        counts = [(_parse_success_rate(table, row), 1) for row in range(len(table))]
        for row, name in enumerate(names):
            if names.index(name) < row:
                raise table.build_row_error(
                    row, f"{name} has a second rate; to pool rows, use successes and trials"
                )
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for row, (name, (successes, trials)) in enumerate(zip(names, counts, strict=True)):
        if not 0 <= successes <= trials or not trials:
            raise table.build_row_error(
                row,
                f"{successes:g} successes in {trials:g} trials: "
                "expected 0 <= successes <= trials, and trials > 0",
            )
        totals[name] += (successes, trials)
    return {name: float(successes / trials) for name, (successes, trials) in totals.items()}


def parse_episode_selection(text: str) -> list[str]:
    """Expand an episode selection to names.

    Args:
        text: Comma-separated names and inclusive ranges (`0-9,12,demo_20`), or the path of a
            JSON list such as an audit's keep.json.

    Raises:
        BadInput: If a range is descending or too large, or the file does not hold a JSON list.
    """
    if text.lower().endswith(".json"):
        return _read_episode_list(Path(text))
    names: list[str] = []
    for item in map(str.strip, text.split(",")):
        if not (match := re.fullmatch(r"(\d+)-(\d+)", item)):
            names.append(item)
            continue
        first, last = int(match[1]), int(match[2])
        if not 0 <= last - first < MAX_EPISODE_RANGE_SIZE:
            raise BadInput(
                f"episode range {item} is invalid: expected an ascending range of at most "
                f"{MAX_EPISODE_RANGE_SIZE:,} episodes"
            )
        names += map(str, range(first, last + 1))
    return names


def _read_episode_list(path: Path) -> list[str]:
    document = read_json(path, MAX_EPISODE_LIST_BYTES)
    if not isinstance(document, list):
        raise BadInput(
            f"{path} holds {document!r:.40}: expected a list of episodes, such as [0, 2, 5]"
        )
    return list(map(_format_name, document))


def _resolve_checkpoint_names(table: DataTable, checkpoint_names: Collection[str]) -> list[str]:
    # A spreadsheet drops the zero of 040000, and users may write the file name.
    spellings = {name.lstrip("0") or "0": name for name in checkpoint_names if name.isdigit()}
    spellings |= {
        name + suffix: name for name in checkpoint_names for suffix in (*PREDICTION_SUFFIXES, "")
    }
    cells = _get_name_column(table, "checkpoint")
    for row, cell in enumerate(cells):
        if cell not in spellings:
            error = build_unknown_name_error("checkpoint", cell, checkpoint_names)
            raise table.build_row_error(row, str(error))
    return [spellings[cell] for cell in cells]


def _format_name(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _get_name_column(table: DataTable, column: str) -> list[str]:
    cells = table.get_column(column)
    if None in cells:
        raise table.build_row_error(cells.index(None), f"{column} is empty: expected a name")
    return list(map(_format_name, cells))


def _parse_success_rate(table: DataTable, row: int) -> float:
    cell = table.get_column("success_rate")[row]
    if isinstance(cell, str) and (match := re.fullmatch(r"(\d+([.,]\d+)?)\s*%", cell)):
        cell = float(match[1].replace(",", ".")) / PERCENT_PER_UNIT
    if not isinstance(cell, int | float) or not 0 <= cell <= 1:
        raise table.build_row_error(
            row, f"success_rate is {cell or 'empty'}, expected 0 to 1; write it as 0.85 or 85%"
        )
    return cell
