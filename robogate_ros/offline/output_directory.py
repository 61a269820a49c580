"""The directory for the results of an audit or a ranking."""

from collections.abc import Mapping
from pathlib import Path

from robogate_ros.domain.errors import BadInput
from robogate_ros.recordings.demonstrations.dataset import Dataset
from robogate_ros.system.owned_files import FileType, check_output_directory


def create_output_directory(
    directory: Path, dataset: Dataset, file_types: Mapping[str, FileType]
) -> None:
    """Create the directory of the results, if needed.

    Args:
        directory: The directory.
        dataset: The input.
        file_types: The type of each file that will be written there, by name.

    Raises:
        BadInput: `directory` is inside the source of `dataset`.
        OSError: One of the names is taken by a file that we did not write.
    """
    if directory.resolve().is_relative_to(Path(dataset.source).resolve()):
        raise BadInput(
            f"{directory} is inside the dataset {dataset.source}, which is never altered: "
            "pass another directory to --out"
        )
    check_output_directory(directory, file_types)
    directory.mkdir(parents=True, exist_ok=True)
