"""Atomic file replacement: a reader sees the old content or the new, never a partial file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replace_atomically(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write, and rename it to `path` when the block ends.

    If the block raises, the temporary file is deleted and `path` is unchanged.

    Args:
        path: File to create or replace. Its directory must exist. A symbolic link is replaced,
            so pass `path.resolve()` to write to the link's target.
        durable: Whether to flush the content and the rename to disk before returning.

    Raises:
        OSError: The file cannot be flushed or renamed.
    """
    # The random infix keeps concurrent writers of one path from sharing a temporary file.
    temporary_path = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        yield temporary_path
        if durable:
            _flush_to_disk(temporary_path)
        temporary_path.replace(path)
    except BaseException:
        with suppress(OSError):  # must not mask the original error
            temporary_path.unlink()
        raise
    if durable:
        with suppress(OSError):  # some file systems do not support fsync on a directory
            _flush_to_disk(path.parent)


def write_atomically(path: Path, text: str, *, durable: bool = False) -> None:
    """Create or replace a text file in one step.

    Args:
        path: File to write, as in `replace_atomically`.
        text: Content, encoded as UTF-8.
        durable: Whether to flush the file to disk before returning.

    Raises:
        OSError: The file cannot be written. Its previous content is unchanged.
    """
    with replace_atomically(path, durable=durable) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
