"""Load the predictions of checkpoints: from saved arrays, or by querying a policy."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.domain.spec import Spec
from robogate_ros.offline.ranking import Checkpoint
from robogate_ros.recordings.demonstrations.dataset import Dataset, check_value_count
from robogate_ros.recordings.demonstrations.formats import HDF5_SUFFIXES

PREDICTION_SUFFIXES = (".npz", *HDF5_SUFFIXES)
SPEC_SUFFIXES = (".yaml", ".yml")

# Given a checkpoint's name, its spec and its policy, yields (T, L, D) chunks for each episode.
PolicyQuery = Callable[[str, Spec, PolicySpec], Iterable[np.ndarray]]


def parse_checkpoint_arguments(arguments: Sequence[str]) -> dict[str, Path]:
    """Map checkpoint names to files.

    Args:
        arguments: `[NAME=]FILE` strings. The default name is the file's stem.

    Raises:
        BadInput: If a file is missing or has an unsupported suffix, or two names are equal.
    """
    paths: dict[str, Path] = {}
    for argument in arguments:
        name, path = "", Path(argument)
        if not path.exists():  # an existing path may itself contain "="
            name, _, path_text = argument.rpartition("=")
            path = Path(path_text)
        if not path.is_file() or path.suffix not in PREDICTION_SUFFIXES + SPEC_SUFFIXES:
            raise BadInput(f"{path} is not a file of predictions (.npz, .h5) or a spec (.yaml)")
        name = name or path.stem
        if name in paths:
            raise BadInput(f"two checkpoints are named {name}: rename one, as in other={path}")
        paths[name] = path
    return paths


def load_checkpoints(
    paths: Mapping[str, Path],
    dataset: Dataset,
    query_policy: PolicyQuery,
    clone_spec_path: Path | None = None,
    on_progress: Callable[[int], None] = lambda episode_count: None,
) -> Iterator[Checkpoint]:
    """Yield each checkpoint's predictions lazily.

    Args:
        paths: The file of each checkpoint name: a spec, saved predictions or clone weights.
        dataset: The episodes to predict.
        query_policy: Runs the policy of a spec or of clone weights on `dataset`.
        clone_spec_path: If set, files other than specs are clone weights for this spec.
        on_progress: Called with the number of episodes completed since the previous call.
    """
    for name, path in paths.items():
        if path.suffix in SPEC_SUFFIXES:
            spec = Spec.load(path)
            policy_spec = spec.policy
        elif clone_spec_path:
            spec = Spec.load(clone_spec_path)
            policy_spec = PolicySpec(kind="clone", weights=str(path))
        else:
            yield name, read_predictions(path, dataset)
            on_progress(len(dataset.episodes))
            continue
        episode_chunks = []
        for chunks in query_policy(name, spec, policy_spec):
            episode_chunks.append(chunks)
            on_progress(1)
        yield name, episode_chunks


def read_predictions(path: Path, dataset: Dataset) -> list[np.ndarray]:
    """Read saved predictions.

    Args:
        path: A .npz or HDF5 file with one (T, L, D) array under each episode's name.
        dataset: The episodes. Arrays of its unselected episodes are ignored.

    Returns:
        One array for each episode, in dataset order.

    Raises:
        BadInput: If the file is unreadable or too large, or its keys do not match the episodes.
    """
    if path.suffix != ".npz":
        # Imported lazily, so that .npz files do not need h5py.
        from robogate_ros.recordings.demonstrations.robomimic import open_hdf5

        with open_hdf5(path) as file:
            check_value_count(sum(getattr(array, "size", 0) for array in file.values()), path)
            return _read_episode_arrays(file, path, dataset)
    try:
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
        check_value_count(byte_count // np.dtype(np.float32).itemsize, path)
        with np.load(path, allow_pickle=False) as arrays:
            return _read_episode_arrays(arrays, path, dataset)
    except (zipfile.BadZipFile, EOFError) as error:
        raise BadInput(f"{path} is not a complete .npz file ({error}): save it again") from error


def _read_episode_arrays(
    arrays: Mapping[str, Any], path: Path, dataset: Dataset
) -> list[np.ndarray]:
    keys_by_index: dict[int, str] = {}
    for key in arrays:
        index = dataset.find_episode_index(key)
        if index is None and not dataset.is_unselected(key):
            raise BadInput(
                f"{path} predicts episode {key}, which is not in the dataset; "
                f"name each array after its episode, such as {dataset.episodes[0].name}"
            )
        if index is not None and keys_by_index.setdefault(index, key) != key:
            raise BadInput(f"{path}: {keys_by_index[index]} and {key} name the same episode")
    episode_chunks = []
    for index, episode in enumerate(dataset.episodes):
        if index not in keys_by_index:
            raise BadInput(
                f"{path} has no prediction of field action for episode {episode.name}: "
                "add it, or select episodes with --episodes"
            )
        try:
            episode_chunks.append(np.asarray(arrays[keys_by_index[index]]))
        except ValueError as error:
            raise BadInput(f"{path}, episode {episode.name}: not an array ({error})") from error
    return episode_chunks
