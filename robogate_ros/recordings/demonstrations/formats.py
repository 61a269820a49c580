"""Detect a demonstration dataset's format and dispatch to its reader."""

from pathlib import Path

from robogate_ros.domain.errors import BadInput
from robogate_ros.recordings.demonstrations.dataset import Dataset, ReadOptions

HDF5_SUFFIXES = (".hdf5", ".h5")


def read_dataset(path: str | Path, options: ReadOptions | None = None) -> Dataset:
    """Read a demonstration dataset.

    Args:
        path: A LeRobot directory, a robomimic-style HDF5 file, a bag or a directory of bags.
        options: The episode selection and format options. None reads everything with defaults.

    Raises:
        BadInput: If the dataset is missing or invalid, or its format's library is not installed.
    """
    path, options = Path(path), options or ReadOptions()
    if not path.exists():
        raise BadInput(f"{path} does not exist: expected a LeRobot directory, an HDF5 file or bags")
    if options.mask and options.episodes is not None:
        raise BadInput("select episodes with --mask or with --episodes, not both")
    # Readers are imported lazily, so that each format needs only its own optional libraries.
    if path.suffix.lower() in HDF5_SUFFIXES:
        from robogate_ros.recordings.demonstrations.robomimic import read_robomimic

        return read_robomimic(path, options)
    if options.mask:
        raise BadInput(f"--mask names a filter key of an HDF5 file; for {path}, use --episodes")
    if (path / "meta").is_dir():
        from robogate_ros.recordings.demonstrations.lerobot import read_lerobot

        return read_lerobot(path, options)
    from robogate_ros.recordings.demonstrations.bags import read_bags

    return read_bags(path, options)
