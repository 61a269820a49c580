"""Read LeRobot v2.0, v2.1 and v3.0 datasets from a directory, without the LeRobot package.

All versions store frames in data/*/*.parquet with an `episode_index` column: one episode per file
in v2, many in v3. Videos and images are read by cameras.py.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from robogate_ros.domain.errors import BadInput, build_unknown_name_error, require_extra
from robogate_ros.domain.json_documents import parse_json
from robogate_ros.recordings.demonstrations.dataset import (
    ACTION_FIELD,
    MAX_FIELD_WIDTH,
    Dataset,
    Demonstration,
    ReadOptions,
    check_value_count,
)
from robogate_ros.recordings.demonstrations.episode_names import EpisodeNameIndex

with require_extra("datasets"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

SUPPORTED_VERSIONS = ("v2.0", "v2.1", "v3.0")
INFO_PATH = "meta/info.json"
INDEX_COLUMNS = ("timestamp", "frame_index", "episode_index", "task_index")
NON_SIGNAL_PREFIXES = ("action.", "next.", "index", "is_", "reward", "discount", *INDEX_COLUMNS)

# Consecutive rows of one episode: a (row count, width) array for each Parquet column.
_RowBlock = dict[str, np.ndarray]


def read_lerobot(root: Path, options: ReadOptions) -> Dataset:
    """Read the numeric features of a LeRobot dataset.

    Args:
        root: The directory that holds meta/ and data/.
        options: The action field, episode selection and progress callback.

    Raises:
        BadInput: If the version is unsupported, or a file is missing or inconsistent.
    """
    with translate_read_errors(root / INFO_PATH):
        info = read_info(root)
        version = info["codebase_version"]
        if version not in SUPPORTED_VERSIONS:
            raise build_unknown_name_error("LeRobot version", version, SUPPORTED_VERSIONS)
        features = info["features"]
        feature_keys = _select_features(features, options.action)
        widths = {key: int(math.prod(features[key]["shape"])) for key in feature_keys.values()}
        check_value_count(info["total_frames"] * sum(widths.values()), root)
        columns = {
            field: column_names
            for field, key in feature_keys.items()
            if (column_names := _parse_column_names(features[key]))
        }
    with translate_read_errors(root / "meta"):
        tasks, lengths = _read_v3_metadata(root) if version == "v3.0" else _read_v2_metadata(root)
        # Tools that rewrite the metadata may store 7 as 7.0 or as "7".
        tasks = {int(index): description for index, description in tasks.items()}
        lengths = {int(index): int(length) for index, length in lengths.items()}

    blocks: dict[int, list[_RowBlock]] = defaultdict(list)
    for path in sorted(root.glob("data/*/*.parquet")):
        with translate_read_errors(path):
            for index, block in _read_row_blocks(path, widths | dict.fromkeys(INDEX_COLUMNS, 1)):
                blocks[index].append(block)
        options.on_progress(len(blocks), len(lengths))
    name_index = EpisodeNameIndex([str(index) for index in sorted(lengths)])
    names, unselected_names = name_index.partition_names(options.episodes)
    episodes = [
        _assemble_episode(index, blocks.pop(index, []), lengths[index], feature_keys, tasks)
        for index in map(int, names)
    ]
    return Dataset(
        episodes, f"LeRobot {version}", str(root), columns, unselected_names=unselected_names
    )


def read_info(root: Path) -> Any:
    """Return the parsed meta/info.json of the dataset in the directory `root`."""
    return parse_json((root / INFO_PATH).read_bytes(), root / INFO_PATH)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert the errors that a malformed dataset causes to a `BadInput` that names `path`."""
    try:
        yield
    except BadInput:
        raise
    except (
        OSError,
        ValueError,
        ArithmeticError,
        LookupError,
        TypeError,
        AttributeError,
        pa.ArrowException,
    ) as error:
        cause = f"missing key {error}" if isinstance(error, KeyError) else error
        raise BadInput(
            f"{path} is not as LeRobot writes it ({cause}): download it again"
        ) from error


def _select_features(features: Mapping[str, Any], action_key: str | None) -> dict[str, str]:
    """Map each field of a `Demonstration` to the key of the numeric feature that fills it."""
    numeric_keys = [
        key
        for key, feature in features.items()
        if feature["dtype"].startswith(("float", "int", "uint", "bool"))
        and math.prod(feature["shape"]) <= MAX_FIELD_WIDTH
    ]
    if not action_key:
        has_openpi_key = ACTION_FIELD not in numeric_keys and "actions" in numeric_keys
        action_key = "actions" if has_openpi_key else ACTION_FIELD
    if action_key not in numeric_keys:
        raise build_unknown_name_error("action field", action_key, numeric_keys)
    signal_keys = {
        key: key
        for key in numeric_keys
        if key != action_key and not key.startswith(NON_SIGNAL_PREFIXES)
    }
    return signal_keys | {ACTION_FIELD: action_key}


def _parse_column_names(feature: Mapping[str, Any]) -> list[str]:
    """Accept a list, {"motors": [...]} or {"x": 0, ...}. Return [] unless all columns are named."""
    names = feature.get("names") or []
    if isinstance(names, dict):
        nested = [name for group in names.values() if isinstance(group, list) for name in group]
        names = nested or sorted(names, key=names.__getitem__)
    return [str(name) for name in names] if len(names) == math.prod(feature["shape"]) else []


def _read_v2_metadata(root: Path) -> tuple[dict[int, str], dict[int, int]]:
    """Return the description of each task index and the length of each episode index."""
    return (
        _read_jsonl_mapping(root / "meta/tasks.jsonl", "task_index", "task"),
        _read_jsonl_mapping(root / "meta/episodes.jsonl", "episode_index", "length"),
    )


def _read_jsonl_mapping(path: Path, key_name: str, value_name: str) -> dict[int, Any]:
    records = (
        parse_json(line, f"{path}, record on line {line_number}")
        for line_number, line in enumerate(path.read_bytes().splitlines(), 1)
        if line.strip()
    )
    return {record[key_name]: record[value_name] for record in records}


def _read_v3_metadata(root: Path) -> tuple[dict[int, str], dict[int, int]]:
    """Return the description of each task index and the length of each episode index."""
    tasks = _read_parquet(root / "meta/tasks.parquet").to_pydict()
    # The description is a pandas index, which early v3 writers left unnamed.
    descriptions = tasks.get("task") or tasks["__index_level_0__"]
    lengths: dict[int, int] = {}
    for path in root.glob("meta/episodes/*/*.parquet"):
        rows = _read_parquet(path, ["episode_index", "length"]).to_pydict()
        lengths.update(zip(rows["episode_index"], rows["length"], strict=True))
    return dict(zip(tasks["task_index"], descriptions, strict=True)), lengths


def _read_parquet(path: Path, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns, use_threads=False)


def _read_row_blocks(path: Path, widths: Mapping[str, int]) -> Iterator[tuple[int, _RowBlock]]:
    """Yield each run of consecutive rows of one episode, with its episode index."""
    table = _read_parquet(path, list(widths))
    if not len(table):
        return
    episode_indices = table["episode_index"].to_numpy()
    arrays = {}
    for key, width in widths.items():
        if key not in table.column_names:
            raise BadInput(f"episode {episode_indices[0]} has no field {key} in {path}")
        arrays[key] = _convert_column(table[key].combine_chunks(), key, width, episode_indices)
    edges = [0, *(np.flatnonzero(np.diff(episode_indices)) + 1), len(episode_indices)]
    for start, stop in pairwise(edges):
        yield int(episode_indices[start]), {key: array[start:stop] for key, array in arrays.items()}


def _convert_column(
    column: pa.Array, key: str, width: int, episode_indices: np.ndarray
) -> np.ndarray:
    """Convert a column of numbers or (nested) lists to (row count, width). A null becomes NaN."""
    row_indices = np.arange(len(column))
    while pa.types.is_nested(column.type):
        row_indices = row_indices.repeat(pc.list_value_length(column).fill_null(0).to_numpy())
        column = column.flatten()
    value_counts = np.bincount(row_indices, minlength=len(episode_indices))
    if (value_counts != width).any():
        row = np.argmax(value_counts != width)
        raise BadInput(
            f"episode {episode_indices[row]}: field {key} has {value_counts[row]} values in a "
            f"frame, but {INFO_PATH} declares {width}"
        )
    values = column.to_numpy(zero_copy_only=False).reshape(-1, width)
    return values.astype(float if key in INDEX_COLUMNS else np.float32, copy=False)


def _assemble_episode(
    index: int,
    blocks: list[_RowBlock],
    expected_length: int,
    feature_keys: Mapping[str, str],
    tasks: Mapping[int, str],
) -> Demonstration:
    frame_count = sum(len(block["timestamp"]) for block in blocks)
    if frame_count != expected_length or not frame_count:
        raise BadInput(
            f"episode {index}: field {feature_keys[ACTION_FIELD]} has {frame_count} frames under "
            f"data/, but meta/ lists {expected_length}: check that the download is complete"
        )
    arrays = blocks[0]
    if len(blocks) > 1 or (np.diff(arrays["frame_index"][:, 0]) < 0).any():
        order = np.concatenate([block["frame_index"][:, 0] for block in blocks]).argsort()
        arrays = {key: np.concatenate([block[key] for block in blocks])[order] for key in arrays}
    task_index = arrays["task_index"][0, 0]
    if task_index not in tasks:
        raise BadInput(
            f"episode {index}: field task_index is {task_index:g}, which is not among the "
            f"{len(tasks)} tasks that meta/ lists"
        )
    fields = {field: arrays[key] for field, key in feature_keys.items()}
    return Demonstration(str(index), tasks[task_index], arrays["timestamp"][:, 0], fields)
