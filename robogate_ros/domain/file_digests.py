"""The SHA-256 of files, cached in memory and between processes while a file stays unchanged.

A digest is valid for one `FileStatus`. Every write updates the ctime, which no program can set, so
an overwrite that restores the size and the mtime still invalidates it.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

_READ_BLOCK_BYTES = 1 << 20
_SAMPLE_BLOCK_BYTES = 1024
_SAMPLE_BLOCK_COUNT = 16
_NS_PER_S = 10**9
_CLOCK_TICK_S = 0.012  # Linux timestamps advance at least every 10 ms.
_COARSE_CLOCK_TICK_S = 2.0  # on file systems that store whole seconds
_MIN_STORED_BYTES = 1 << 18  # Less is hashed faster than the cache file is opened.
_MAX_STORED_DIGESTS = 1_000_000
_BUSY_TIMEOUT_S = 1.0
_SCHEMA = "CREATE TABLE IF NOT EXISTS digest (file TEXT PRIMARY KEY, status TEXT, sha256 TEXT)"


class FileStatus(NamedTuple):
    """The fields of `os.stat` that change when a file is written or replaced."""

    device: int
    inode: int
    mode: int
    size: int  # bytes
    mtime_ns: int
    ctime_ns: int


# The latest digest of each (device, inode), so hard links and renamed directories share it.
_digests: dict[tuple[int, ...], tuple[FileStatus, str]] = {}


def read_file_status(path: str) -> FileStatus | None:
    """Return the status of `path`, through symbolic links, or None if it cannot be reached."""
    try:
        s = os.stat(path)
    except (OSError, ValueError):  # ValueError: the path contains a null character
        return None
    return FileStatus(s.st_dev, s.st_ino, s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns)


def wait_for_clock_tick(status: FileStatus) -> None:
    """Sleep until a write would give the file with `status` another ctime."""
    tick_s = _CLOCK_TICK_S if status.ctime_ns % _NS_PER_S else _COARSE_CLOCK_TICK_S
    age_s = (time.time_ns() - status.ctime_ns) / _NS_PER_S
    if abs(age_s) < tick_s:
        time.sleep(tick_s - age_s)


def compute_file_digests(statuses: Mapping[str, FileStatus]) -> dict[str, str]:
    """Return each file's SHA-256 in hexadecimal, and read only the files that are not cached.

    Args:
        statuses: The status of each regular file, by path.

    Raises:
        OSError: A file cannot be read.
    """
    digests = {status: _get_cached_digest(status) for status in statuses.values()}
    paths = {status: path for path, status in statuses.items() if not digests[status]}
    uses_cache_file = sum(status.size for status in paths) >= _MIN_STORED_BYTES
    if uses_cache_file:
        digests |= _read_stored_digests(paths)
    new_digests = {}
    for status, path in paths.items():
        if not digests[status]:
            digests[status] = _hash_file(path, status)
            if read_file_status(path) != status:  # It was written while it was read.
                continue
            new_digests[status] = digests[status]
        _digests[status[:2]] = status, digests[status]
    if uses_cache_file and new_digests:
        _store_digests(new_digests)
    return {path: digests[status] for path, status in statuses.items()}


def hash_file_sample(path: str, size: int) -> str:
    """Hash evenly spaced blocks of the file at `path`, of `size` bytes. Return "" on an error."""
    offsets = (size * index // _SAMPLE_BLOCK_COUNT for index in range(_SAMPLE_BLOCK_COUNT))
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        blocks = [os.pread(file.fileno(), _SAMPLE_BLOCK_BYTES, offset) for offset in offsets]
        return hashlib.sha256(b"".join(blocks)).hexdigest()
    return ""


def _get_cached_digest(status: FileStatus) -> str:
    cached_status, digest = _digests.get(status[:2], (None, ""))
    return digest if cached_status == status else ""


def _hash_file(path: str, status: FileStatus) -> str:
    wait_for_clock_tick(status)
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(_READ_BLOCK_BYTES):
            hasher.update(block)
    return hasher.hexdigest()


def _open_cache_file() -> sqlite3.Connection:
    directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "robogate_ros")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    connection = sqlite3.connect(directory / "file_digests.db", timeout=_BUSY_TIMEOUT_S)
    try:
        connection.execute(_SCHEMA)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _encode_status(status: FileStatus) -> tuple[str, str]:
    return f"{status.device} {status.inode}", f"{status.size} {status.mtime_ns} {status.ctime_ns}"


def _read_stored_digests(statuses: Iterable[FileStatus]) -> dict[FileStatus, str]:
    """A cache file that is missing, locked or damaged gives no digests."""
    digests, query = {}, "SELECT sha256 FROM digest WHERE file = ? AND status = ?"
    with suppress(OSError, RuntimeError, sqlite3.Error), closing(_open_cache_file()) as connection:
        connection.execute("BEGIN")
        for status in statuses:
            if row := connection.execute(query, _encode_status(status)).fetchone():
                digests[status] = str(row[0])
    return digests


def _store_digests(digests: Mapping[FileStatus, str]) -> None:
    # A ctime in whole seconds is not trusted between processes: FAT does not update it, and two
    # SquashFS images can give different files the same status.
    rows = [
        (*_encode_status(status), digest)
        for status, digest in digests.items()
        if status.ctime_ns % _NS_PER_S
    ]
    with suppress(OSError, RuntimeError, sqlite3.Error), closing(_open_cache_file()) as connection:
        connection.executemany("INSERT OR REPLACE INTO digest VALUES (?, ?, ?)", rows)
        connection.execute(
            "DELETE FROM digest WHERE rowid <= (SELECT max(rowid) FROM digest) - ?",
            (_MAX_STORED_DIGESTS,),
        )
        connection.commit()
