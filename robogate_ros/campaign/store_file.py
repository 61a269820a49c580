"""Opens a campaign's SQLite file, and names each way in which it can be unusable."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from robogate_ros.domain.errors import BadInput

APPLICATION_ID = 0x52474154  # "RGAT"
FORMAT_VERSION = 2
BUSY_TIMEOUT_S = 30.0
_JOURNAL_SUFFIXES = ("-wal", "-journal")
_NO_SPACE_MESSAGES = ("disk is full", "unable to open database file")  # no block; no inode
_DAMAGE_MESSAGES = ("no such", "Could not decode", "unsupported file format")
# Overwriting a file needs no free block on these. On a copy-on-write file system it does.
_IN_PLACE_FILE_SYSTEMS = {"ext2", "ext3", "ext4", "xfs", "tmpfs", "overlay"}


class NoSpaceError(OSError):
    """A write failed for lack of a free block or inode."""


def connect_file(path: Path, mode: str = "rw") -> sqlite3.Connection:
    """Return an autocommit connection to `path`. `mode` is "rw", or "rwc" to create the file."""
    return connect_uri(f"{path.absolute().as_uri()}?mode={mode}")


def connect_uri(uri: str) -> sqlite3.Connection:
    """Return an autocommit connection to the database `uri`, which threads may share."""
    return sqlite3.connect(
        uri, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=True
    )


def connect_reader(path: Path) -> tuple[sqlite3.Connection, bool]:
    """Return a connection that reads `path`, and whether it reads a temporary copy.

    A file in WAL mode is copied, because an open connection would block its migration. So is a
    file on read-only media that SQLite must recover before it can read it.
    """
    connection = connect_file(path)
    try:
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            return connection, False
        with closing(connection):
            return _copy_database(connection), True
    except sqlite3.DatabaseError as error:
        connection.close()
        if not isinstance(error, sqlite3.OperationalError) or "locked" in str(error):
            raise
    with TemporaryDirectory() as directory:
        for suffix in ("", *_JOURNAL_SUFFIXES):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", Path(directory, path.name + suffix))
        with closing(connect_file(Path(directory, path.name))) as recovered:
            return _copy_database(recovered), True


def read_format_version(connection: sqlite3.Connection, path: Path) -> int:
    """Return the format of the store `path` that `connection` reads, or 0 if it is empty.

    Raises:
        BadInput: The file is not a campaign, or has a newer format.
    """
    application_id, version, table_count = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if table_count and application_id != APPLICATION_ID:
        raise BadInput(
            f"{path} is not a robogate campaign: its application_id is "
            f"{application_id:#x}, expected {APPLICATION_ID:#x}; choose another directory"
        )
    if version > FORMAT_VERSION:
        raise BadInput(
            f"{path} has format {version}, and this version reads up to "
            f"{FORMAT_VERSION}; upgrade robogate_ros to open it"
        )
    if table_count and version < 1:
        raise build_damage_error(path, f"its format is {version}, expected 1 or more")
    return int(version)


def check_file_size(connection: sqlite3.Connection, path: Path) -> None:
    """Raise `BadInput` if `path` ends inside a page, which `connection` would pad with zeros."""
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    if (size := path.stat().st_size) % page_size:
        raise build_damage_error(path, f"it has {size} bytes, expected a multiple of {page_size}")


def compute_file_signature(path: Path) -> list[tuple[int, int]]:
    """Return the size and modification time of `path` and of its journals."""
    signature = []
    for suffix in ("", *_JOURNAL_SUFFIXES):
        with suppress(FileNotFoundError):
            status = Path(f"{path}{suffix}").stat()
            signature.append((status.st_size, status.st_mtime_ns))
    return signature


def is_overwritten_in_place(device_number: str) -> bool:
    """Return whether the file system on `device_number` ("major:minor") overwrites in place."""
    with suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
            if line.split()[2] == device_number:
                return line.split(" - ")[1].split()[0] in _IN_PLACE_FILE_SYSTEMS
    return False


def build_damage_error(path: Path, detail: object) -> BadInput:
    """Return the error for the unreadable store `path`. `detail` says what was found."""
    return BadInput(
        f"{path} is truncated, damaged or an incomplete copy ({detail}), so it gives no verdict; "
        "restore it from a backup, or copy it again"
    )


def translate_error(error: Exception, path: Path) -> Exception:
    """Return the `OSError` or `BadInput` that stands for SQLite's `error` on the store `path`."""
    text = str(error)
    if not isinstance(error, sqlite3.OperationalError) or text.startswith(_DAMAGE_MESSAGES):
        return build_damage_error(path, f"{text:.80}")
    error_type = NoSpaceError if text.endswith(_NO_SPACE_MESSAGES) else OSError
    return error_type(f"{path}: {text}; nothing that was recorded is lost")


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Apply `translate_error` to an error of SQLite on the store `path` in the block."""
    try:
        yield
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite quotes a damaged schema.
        raise translate_error(error, path) from None


def _copy_database(source: sqlite3.Connection) -> sqlite3.Connection:
    copy = connect_uri("")  # a temporary file that SQLite deletes
    source.backup(copy)
    return copy
