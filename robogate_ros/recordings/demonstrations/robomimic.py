"""Read and write robomimic-style HDF5. `robogate demos` writes this format.

The layout is data/demo_N/actions and data/demo_N/obs/NAME, with filter keys under mask/.
"""

import json
import math
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.json_documents import parse_json
from robogate_ros.recordings.demonstrations.dataset import (
    ACTION_FIELD,
    MAX_FIELD_WIDTH,
    Dataset,
    Demonstration,
    ReadOptions,
    check_value_count,
)
from robogate_ros.recordings.demonstrations.episode_names import (
    EpisodeNameIndex,
    get_natural_sort_key,
)

try:
    import h5py
except ModuleNotFoundError as import_error:
    # Not `require_extra`: on Python 3.15 the extra installs without h5py.
    raise BadInput(
        f"HDF5 files need h5py, which is not installed in this Python {platform.python_version()} "
        'environment. In the robogate_ros directory, run pip install ".[datasets]" with Python '
        "3.10 to 3.14: the extra omits h5py on 3.15, for which it has no wheel. LeRobot datasets, "
        "bags and .npz predictions do not need h5py"
    ) from import_error

DEFAULT_RATE_HZ = 20.0  # robosuite's default control_freq
TIMESTAMP_FIELD = "timestamp"  # an optional observation, in seconds
MAX_FRAME_PERIOD_S = 0.9  # timestamps in milliseconds at 1 kHz would give 1


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open the file `path` read-only, and convert h5py's errors in the block to `BadInput`."""
    try:
        with h5py.File(path, "r") as file:
            yield file
    except BadInput:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise BadInput(f"{path} cannot be read as HDF5 ({error}): copy it again") from error


def read_robomimic(path: Path, options: ReadOptions) -> Dataset:
    """Read the numeric observations and the actions of an HDF5 dataset.

    Args:
        path: The HDF5 file.
        options: The action field, episode selection, frame rate and progress callback.

    Raises:
        BadInput: If the file is unreadable, too large or not in robomimic's layout.
    """
    with open_hdf5(path) as file:
        if not isinstance(file.get("data"), h5py.Group):
            raise BadInput(f"{path} has no group `data`: expected data/demo_0/actions and so on")
        data = file["data"]
        environment = _read_json_attribute(data, "env_args", path)
        default_rate_hz = _find_setting(environment, "control_freq") or DEFAULT_RATE_HZ
        default_task = str(environment.get("env_name", ""))
        selection = _read_filter_key(file, options.mask) if options.mask else options.episodes
        name_index = EpisodeNameIndex(sorted(data, key=get_natural_sort_key))
        names, unselected_names = name_index.partition_names(selection)
        episodes, allocator = [], _BoundedAllocator(path)
        for name in names:
            episodes.append(
                _read_episode(data, name, options, default_task, default_rate_hz, allocator)
            )
            options.on_progress(len(episodes), len(names))
        columns = _read_json_attribute(data, "columns", path)
    # The controller settings describe `actions`, and no other field.
    delta_actions = None if options.action else _find_setting(environment, "control_delta")
    return Dataset(episodes, "robomimic HDF5", str(path), columns, delta_actions, unselected_names)


def write_robomimic(
    path: Path,
    episodes: Iterable[Demonstration],
    columns: Mapping[str, Sequence[str]],
    settings: Mapping[str, Any],
) -> None:
    """Stream episodes to an HDF5 file.

    Args:
        path: The file to create or overwrite.
        episodes: Episodes of one task. Fields with more than two axes are compressed.
        columns: The column names of each field that has them.
        settings: Stored as robomimic's `env_kwargs`.
    """
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        frame_count, task = 0, ""
        for episode in episodes:
            group = data.create_group(episode.name)
            group.attrs["num_samples"] = len(episode)
            for name, values in {**episode.fields, TIMESTAMP_FIELD: episode.t}.items():
                group.create_dataset(
                    "actions" if name == ACTION_FIELD else f"obs/{name}",
                    data=values,
                    compression="gzip" if values.ndim > 2 else None,
                )
            frame_count, task = frame_count + len(episode), episode.task
        data.attrs["total"] = frame_count
        data.attrs["columns"] = json.dumps(columns)
        data.attrs["env_args"] = json.dumps({"env_name": task, "env_kwargs": settings})


class _BoundedAllocator:
    """Limits the total size of the arrays read: a small file can decompress to terabytes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._value_count = 0

    def allocate_array(self, shape: tuple[int, ...]) -> np.ndarray:
        self._value_count += math.prod(shape)
        check_value_count(self._value_count, self._path)
        return np.empty(shape, np.float32)


def _read_json_attribute(data: h5py.Group, name: str, path: Path) -> dict[str, Any]:
    source = f"{path}, attribute {name}"
    value = parse_json(data.attrs.get(name, "{}"), source)
    if not isinstance(value, dict):
        raise BadInput(f"{source} is {value!r:.80}: expected a JSON object")
    return value


def _read_filter_key(file: h5py.File, mask: str) -> list[str]:
    if f"mask/{mask}" not in file:
        raise build_unknown_name_error("filter key", mask, file.get("mask", ()))
    return list(file["mask"][mask].asstr()[...])


def _find_setting(settings: Any, key: str) -> Any:
    """Return the first value of `key` at any depth: robosuite versions nest it differently."""
    if not isinstance(settings, dict):
        return None
    values = [settings.get(key), *(_find_setting(child, key) for child in settings.values())]
    return next((value for value in values if value is not None), None)


def _read_episode(
    data: h5py.Group,
    name: str,
    options: ReadOptions,
    default_task: str,
    default_rate_hz: float,
    allocator: _BoundedAllocator,
) -> Demonstration:
    group, action_key = data.get(name), options.action or "actions"
    if not isinstance(group, h5py.Group) or action_key not in group:
        raise BadInput(f"episode {name} has no field {action_key}")
    keys = {field: f"obs/{field}" for field in group.get("obs", ())} | {ACTION_FIELD: action_key}
    timestamp_key = keys.pop(TIMESTAMP_FIELD, None)
    fields = {
        field: values
        for field, key in keys.items()
        if (values := _read_numeric_array(group, key, allocator)) is not None
    }
    if ACTION_FIELD not in fields:
        raise BadInput(
            f"episode {name}: field {action_key} is not a numeric array of shape "
            f"(frames, columns) with at most {MAX_FIELD_WIDTH} columns"
        )
    task = group.attrs.get("task", default_task)
    task = task.decode(errors="replace") if isinstance(task, bytes) else str(task)
    t = np.arange(len(fields[ACTION_FIELD])) / (options.rate or default_rate_hz)
    if timestamp_key and not options.rate:
        # One extra element lets validation detect a length mismatch, without reading it all.
        t = group[timestamp_key][: len(t) + 1].astype(float).ravel()
        if len(t) > 1 and t[-1] - t[0] > MAX_FRAME_PERIOD_S * (len(t) - 1):
            raise BadInput(
                f"episode {name}: field {TIMESTAMP_FIELD} is not in seconds: it advances by "
                f"{(t[-1] - t[0]) / (len(t) - 1):g} per frame, expected at most "
                f"{MAX_FRAME_PERIOD_S}. Pass --rate instead"
            )
    return Demonstration(name, task, t, fields)


def _read_numeric_array(
    group: h5py.Group, key: str, allocator: _BoundedAllocator
) -> np.ndarray | None:
    """Read a numeric (T,) or (T, k) array as (T, k). Return None for images, text and groups."""
    # h5py's low-level API is four times faster on small arrays, and a dataset has many.
    object_id = h5py.h5o.open(group.id, key.encode())
    if not isinstance(object_id, h5py.h5d.DatasetID):
        return None
    shape = object_id.shape or ()
    type_class = object_id.get_type().get_class()
    is_numeric = type_class in (h5py.h5t.FLOAT, h5py.h5t.INTEGER, h5py.h5t.ENUM)
    if not is_numeric or len(shape) not in (1, 2) or math.prod(shape[1:]) > MAX_FIELD_WIDTH:
        return None
    values = allocator.allocate_array(shape)
    object_id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, h5py.h5t.NATIVE_FLOAT)
    return values if values.ndim == 2 else values[:, None]
