"""Replaces or deletes a file only if its content shows that this program wrote it.

A symbolic link is followed and kept: the target's content decides, and the target is written.
"""

import os
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from robogate_ros.system.atomic_write import replace_atomically


@dataclass(frozen=True)
class FileType:
    """One type of file that this program writes.

    Attributes:
        name: What the file is, for an error message: "JUnit file".
        matches_content: Returns whether the regular file at a path has this type. It may raise
            `OSError` or `ValueError` in place of returning False.
    """

    name: str
    matches_content: Callable[[Path], bool]


class ForeignFileError(FileExistsError):
    """An output path is taken by a file that this program did not write."""


def is_own_file(path: Path, file_type: FileType) -> bool:
    """Return whether `path` is a readable regular file whose content has `file_type`."""
    try:
        return path.is_file() and file_type.matches_content(path)
    except (OSError, ValueError):
        return False


def check_replaceable(path: Path, file_type: FileType) -> None:
    """Check that `path` is absent, an empty file as `mktemp` creates, or our own of `file_type`.

    Raises:
        ForeignFileError: It is anything else.
        OSError: The path is invalid, such as a loop of symbolic links.
    """
    try:
        status = path.stat()
    except FileNotFoundError:
        return
    is_empty = stat.S_ISREG(status.st_mode) and not status.st_size
    if not is_empty and not is_own_file(path, file_type):
        raise ForeignFileError(
            f"{path} exists, and is not a {file_type.name} that robogate wrote; "
            "move it, or choose another output path"
        )


def check_output_directory(directory: Path, file_types: Mapping[str, FileType]) -> None:
    """Apply `check_replaceable` to each file in `directory` that `file_types` has by name."""
    for name, file_type in file_types.items():
        check_replaceable(directory / name, file_type)


def write_own_file(path: Path, content: str | bytes, file_type: FileType) -> None:
    """Create or replace a file atomically, and create its directory.

    Args:
        path: The file, which must pass `check_replaceable`.
        content: Its new content. Text is encoded as UTF-8.
        file_type: The type that an existing file must have.

    Raises:
        OSError: The file is foreign, or cannot be written. It is unchanged.
    """
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(target) as temporary_path:
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)
            check_replaceable(path, file_type)
    except ForeignFileError:
        raise
    except OSError as error:  # It would name the temporary file, or none.
        raise OSError(error.errno, error.strerror, str(path)) from None


def delete_own_file(path: Path, file_type: FileType) -> None:
    """Delete the file at `path` if it has `file_type`, and otherwise do nothing."""
    if is_own_file(path, file_type):
        path.resolve().unlink(missing_ok=True)
