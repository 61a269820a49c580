"""The directory of a selection: one campaign for each checkpoint, and a file that lists them."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.json_documents import read_json
from robogate_ros.system.file_types import read_head
from robogate_ros.system.owned_files import FileType, is_own_file, write_own_file

SELECTION_FILE_NAME = "selection.json"
_FORMAT = "robogate selection 1"
_SELECTION = FileType(
    "selection", lambda path: read_head(path, 64).startswith(b'{"format": "robogate selection ')
)
_MAX_FILE_BYTES = 1_000_000
_MAX_DIRECTORY_NAME_LENGTH = 60
# Other files and directories of a selection.
_RESERVED_NAMES = re.compile(r"recordings|.*\.(html|json|log|db|lock)", re.IGNORECASE)


def is_selection_directory(directory: Path) -> bool:
    """Return whether `directory` holds a selection."""
    return is_own_file(directory / SELECTION_FILE_NAME, _SELECTION)


def build_directory_names(policy_names: Sequence[str]) -> list[str]:
    """Return a distinct and portable directory name for each of `policy_names`."""
    stems = [
        re.sub(r"[^\w.-]+", "_", name)[-_MAX_DIRECTORY_NAME_LENGTH:].strip("._-") or "checkpoint"
        for name in policy_names
    ]
    is_distinct = len({stem.casefold() for stem in stems}) == len(stems)
    if is_distinct and not any(map(_RESERVED_NAMES.fullmatch, stems)):
        return stems
    return [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]


def write_checkpoint_names(directory: Path, policy_names: Sequence[str]) -> None:
    """Mark `directory` as the selection among the checkpoints `policy_names`."""
    text = json.dumps({"format": _FORMAT, "checkpoints": list(policy_names)})
    write_own_file(directory / SELECTION_FILE_NAME, text, _SELECTION)


def read_checkpoint_names(directory: Path) -> list[str]:
    """Return the policy names of the selection in `directory`, in their stored order.

    Raises:
        BadInput: It holds no selection that this release can read.
    """
    path = directory / SELECTION_FILE_NAME
    if not is_selection_directory(directory):
        raise BadInput(f"{directory} holds no selection: {SELECTION_FILE_NAME} is not there")
    data = read_json(path, _MAX_FILE_BYTES)
    names = data.get("checkpoints")
    is_valid = isinstance(names, list) and names and all(isinstance(n, str) for n in names)
    if data["format"] != _FORMAT or not is_valid:
        raise BadInput(
            f"{path} should have the format {_FORMAT!r} and a list of checkpoints; "
            "upgrade robogate_ros, or restore the file"
        )
    return list(names)


def list_campaign_directories(directory: Path) -> list[Path]:
    """Return the directory of each checkpoint's campaign in the selection `directory`."""
    return [directory / name for name in build_directory_names(read_checkpoint_names(directory))]
