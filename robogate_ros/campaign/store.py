"""The campaign's event log: one append-only SQLite file. See docs/store.md.

The file has a rollback journal, so it alone holds every committed record. The table `head` has the
last sequence number and a checksum of the whole log, against which every replay is checked.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from robogate_ros.campaign import store_file
from robogate_ros.campaign.driver_lock import DriverLock
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.campaign.store_file import BUSY_TIMEOUT_S, FORMAT_VERSION, translate_errors
from robogate_ros.domain.errors import BadInput, Refused

STORE_FILE_NAME = "campaign.db"
CELL_STATE_KIND = "cell_state"  # A record of this kind replaces a row of its table, not of the log.
RESERVE_BYTES = 65_536
_MAX_SYNC_TIME_FRACTION = 0.02  # of the run time, where writes need not be durable
_READ_CHUNK_SIZE = 20_000  # rows; a reader blocks writers for one chunk at most
# The statements that upgrade each format to the next. 0 is an empty file.
_MIGRATIONS = (
    (
        "CREATE TABLE log (seq INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL, "
        "trial INTEGER, data TEXT NOT NULL)",
        "CREATE TABLE attachment (seq INTEGER PRIMARY KEY REFERENCES log, data TEXT NOT NULL)",
        "CREATE TRIGGER no_update BEFORE UPDATE ON log "
        "BEGIN SELECT RAISE(ABORT, 'append only'); END",
        "CREATE TRIGGER no_delete BEFORE DELETE ON log "
        "BEGIN SELECT RAISE(ABORT, 'append only'); END",
        f"PRAGMA application_id = {store_file.APPLICATION_ID}",
    ),
    (
        "CREATE TABLE head (seq INTEGER NOT NULL, checksum INTEGER NOT NULL)",
        "INSERT INTO head VALUES (0, 0)",
        "CREATE TABLE cell_state (cell TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE reserve (data BLOB NOT NULL)",
    ),
)
_FILL_RESERVE = (
    f"INSERT INTO reserve SELECT randomblob({RESERVE_BYTES}) "
    "WHERE NOT EXISTS (SELECT 1 FROM reserve)"
)


@dataclass(frozen=True, slots=True)
class StoreRecord:
    """One event. `attachment` is large data that is written with it and read only on request."""

    kind: str
    trial_id: int | None
    data: dict[str, Any]
    attachment: Any = None


class EncodedRecord(NamedTuple):
    """A `StoreRecord` whose `data` and `attachment` are JSON."""

    kind: str
    trial_id: int | None
    data: str
    attachment: str | None = None


class LogPosition(NamedTuple):
    """A record's sequence number, and the CRC-32 of the log up to and including that record."""

    sequence_number: int = 0
    checksum: int = 0


LogRow = tuple[int, str, int | None, str]  # sequence number, kind, trial id, data


class CampaignStore:
    """An open event log. Any number of processes may read and write it.

    Args:
        directory: The campaign's directory, or None for a log in memory.
        write: Whether records may be appended.
        durable: Whether each write waits for the disk. Otherwise writes wait only while that costs
            under 2% of the run time.
        drive: With `write`, whether to take the driver's lock, and create a missing file.

    Attributes:
        mutex: Serializes the threads that use this store.
        directory_descriptor: A writer's descriptor of the directory, which follows a rename.
        format_version: The file's format at the last read, or 0 while it is empty.

    Raises:
        BadInput: The file is missing, damaged, not a campaign, or of a newer format.
        Refused: Another process holds the driver's lock.
    """

    def __init__(
        self, directory: Path | None, *, write: bool, durable: bool = False, drive: bool = True
    ) -> None:
        self.path = directory / STORE_FILE_NAME if directory else Path(":memory:")
        self.directory = directory.absolute() if directory else None
        self.is_writable, self.is_driver, self._is_durable = write, write and drive, durable
        self.mutex = threading.RLock()
        self.directory_descriptor: int | None = None
        self._absolute_path = self.path.absolute()
        self._driver_lock: DriverLock | None = None
        self._copy_signature: object = None  # of the file, while the connection reads a copy
        self._settings: tuple[str, str, float] | None = None
        self._is_overwritten = False
        self._open_time, self._sync_time_s = time.monotonic(), 0.0
        if directory and not self.is_driver and not self.path.is_file():
            fix = "give the directory that --out named"
            if is_selection_directory(directory):
                fix = "it is a selection: give the campaign that `robogate status` names for it"
            raise BadInput(f"{directory} holds no campaign (no {STORE_FILE_NAME}); {fix}")
        try:
            if directory and write:
                directory.mkdir(parents=True, exist_ok=True)
                self.directory_descriptor = os.open(directory, os.O_RDONLY)
                if drive:
                    self._driver_lock = DriverLock(directory)
            with translate_errors(self.path):
                self._open_connection()
            self._file_status = self.path.stat() if directory else None
        except BaseException:
            self._release_directory()
            raise

    def run_transaction(
        self, write_records: Callable[[], None], timeout_s: float, *, use_reserve: bool = False
    ) -> None:
        """Call `write_records` under SQLite's write lock, and commit unless it raises.

        Args:
            write_records: Replays the new records, validates, and calls `append_records`.
            timeout_s: The maximum wait for another connection's lock.
            use_reserve: Whether to write into the reserved pages and keep the journal in memory,
                which needs no free block.

        Raises:
            OSError: The write failed, or the file is no longer at its path.
            Refused: The store is closed or read-only.
        """
        self._require_writer()
        self.check_location()
        start_time = time.monotonic()
        max_sync_time_s = _MAX_SYNC_TIME_FRACTION * (start_time - self._open_time)
        is_durable = self._is_durable or use_reserve or self._sync_time_s <= max_sync_time_s
        connection = self._connection
        with translate_errors(self.path):
            connection.rollback()  # A second interrupt can skip the one below.
            self._apply_settings(
                "MEMORY" if use_reserve else "PERSIST", "FULL" if is_durable else "OFF", timeout_s
            )
            try:
                connection.execute("BEGIN IMMEDIATE")
                write_records()
                commit_time = time.monotonic()
                connection.commit()
            finally:
                connection.rollback()
        self._sync_time_s += time.monotonic() - commit_time if is_durable else 0.0
        self.check_location()

    def append_records(
        self, records: Sequence[EncodedRecord], position: LogPosition
    ) -> LogPosition:
        """Insert `records` after `position`, the end of the log, and return its new end.

        It must be called inside `run_transaction`. It upgrades an older format.
        """
        execute, (sequence_number, checksum) = self._connection.execute, position
        if self.format_version < FORMAT_VERSION:
            for statements in _MIGRATIONS[self.format_version :]:
                for statement in statements:
                    execute(statement)
            execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        uses_reserve = self._settings and self._settings[0] == "MEMORY"
        execute("DELETE FROM reserve" if uses_reserve else _FILL_RESERVE)
        for kind, trial_id, data, attachment in records:
            if kind == CELL_STATE_KIND:
                execute("REPLACE INTO cell_state VALUES (?, ?)", (data, attachment))
                continue
            sequence_number += 1
            checksum = _update_checksum(checksum, sequence_number, kind, trial_id, data)
            row = sequence_number, time.time(), kind, trial_id, data
            execute("INSERT INTO log VALUES (?, ?, ?, ?, ?)", row)
            if attachment is not None:
                execute("INSERT INTO attachment VALUES (?, ?)", (sequence_number, attachment))
        execute("UPDATE head SET seq = ?, checksum = ?", (sequence_number, checksum))
        return LogPosition(sequence_number, checksum)

    def replay_log(self, start: LogPosition, apply_row: Callable[[LogRow], None]) -> LogPosition:
        """Call `apply_row` with each record after `start`, and return the end of the log.

        Raises:
            BadInput: A record is missing or changed. `apply_row` may have been called with it.
            OSError: The file could not be read, or was overwritten with another log.
        """
        sequence_number, checksum = start
        with translate_errors(self.path):
            end_number, expected_checksum = self._read_head()
            for row in self._iter_rows(sequence_number, end_number):
                sequence_number += 1
                if row[0] != sequence_number:
                    break
                checksum = _update_checksum(checksum, *row)
                apply_row(row)
            else:
                if sequence_number == end_number and expected_checksum in (None, checksum):
                    return LogPosition(sequence_number, checksum)
        if start.sequence_number:
            self._is_overwritten = True
            self.check_location()
        detail = f"its records do not match the checksum of {end_number} records"
        raise store_file.build_damage_error(self.path, detail)

    def read_first_row(self) -> LogRow | None:
        """Return the first record, if there is one, without checking the rest of the log."""
        with self.mutex, translate_errors(self.path):
            return next(self._iter_rows(0, min(1, self.format_version)), None)

    def read_campaign_rows(self, after_sequence_number: int) -> list[LogRow]:
        """Return the records after `after_sequence_number` that belong to no trial."""
        query = "SELECT seq, kind, trial, data FROM log WHERE seq > ? AND trial IS NULL"
        with self.mutex, translate_errors(self.path):
            self._reopen_changed_copy()
            return self._connection.execute(query, (after_sequence_number,)).fetchall()

    def read_attachment(self, sequence_number: int) -> str | None:
        """Return the JSON that is attached to the record `sequence_number`, if any."""
        return self._read_text("SELECT data FROM attachment WHERE seq = ?", sequence_number)

    def read_cell_state(self, encoded_cell: str) -> str | None:
        """Return the attachment of the last `CELL_STATE_KIND` record with data `encoded_cell`."""
        with self.mutex, translate_errors(self.path):
            self._read_head()
        if self.format_version < FORMAT_VERSION:
            return None
        return self._read_text("SELECT data FROM cell_state WHERE cell = ?", encoded_cell)

    @property
    def can_use_reserve(self) -> bool:
        """Whether a write into the reserved pages cannot fail halfway for lack of space."""
        if not self._file_status or self.format_version < FORMAT_VERSION:
            return False
        device = self._file_status.st_dev
        return store_file.is_overwritten_in_place(f"{os.major(device)}:{os.minor(device)}")

    def check_location(self) -> None:
        """Raise `OSError` unless the open file is still the one at its path."""
        with suppress(FileNotFoundError, NotADirectoryError):
            expected = self._file_status
            is_same = not expected or os.path.samestat(os.stat(self._absolute_path), expected)
            if is_same and not self._is_overwritten:
                return
        raise OSError(
            f"{self.path} was moved, deleted or replaced while it was open; "
            "move it back, or open the campaign again at its new path"
        )

    def require_driver(self) -> None:
        """Raise `Refused` unless this store holds the driver's lock."""
        self._require_writer()
        if not self.is_driver:
            raise Refused("only a campaign's driver runs trials; use Campaign.open to be that")

    def close(self) -> None:
        """End writing, and release the driver's lock. The records stay readable."""
        with self.mutex:
            was_writable, self.is_writable, self.is_driver = self.is_writable, False, False
            if was_writable:
                with suppress(sqlite3.DatabaseError, OSError):
                    self._connection.rollback()
                    self.check_location()  # The journal at that path may be another store's.
                    self._apply_settings("DELETE", "FULL", BUSY_TIMEOUT_S)
            self._release_directory()

    def __del__(self) -> None:
        self._release_directory()
        if hasattr(self, "_connection"):
            self._connection.close()

    def _require_writer(self) -> None:
        if not self.is_writable:
            raise Refused("this campaign is closed or read-only; use Campaign.open to change it")

    def _open_connection(self) -> None:
        path = self._absolute_path
        if not self.directory:
            self._connection = store_file.connect_uri(":memory:")
        elif self.is_writable:
            self._connection = store_file.connect_file(path, "rwc" if self.is_driver else "rw")
        else:
            signature = store_file.compute_file_signature(path)
            self._connection, is_copy = store_file.connect_reader(path)
            self._copy_signature = signature if is_copy else None
        self.format_version = store_file.read_format_version(self._connection, self.path)
        if self.directory:
            store_file.check_file_size(self._connection, path)
        if self.is_writable:
            # Two connections in WAL mode would keep each other from leaving it at the first write.
            with suppress(sqlite3.OperationalError):
                self._apply_settings("PERSIST", "FULL", BUSY_TIMEOUT_S)

    def _apply_settings(self, journal_mode: str, synchronous: str, timeout_s: float) -> None:
        if self._settings != (journal_mode, synchronous, timeout_s):
            self._settings = None
            self._connection.executescript(
                f"PRAGMA busy_timeout = {timeout_s * 1000:.0f}; "
                f"PRAGMA journal_mode = {journal_mode}; PRAGMA synchronous = {synchronous}"
            )
            self._settings = journal_mode, synchronous, timeout_s

    def _reopen_changed_copy(self) -> None:
        if self._copy_signature:
            signature = store_file.compute_file_signature(self._absolute_path)
            if signature and signature != self._copy_signature:
                self._connection.close()
                self._open_connection()

    def _read_head(self) -> tuple[int, int | None]:
        """Return the last sequence number, and the log's checksum unless it has format 1."""
        self._reopen_changed_copy()
        connection = self._connection
        if self.format_version < FORMAT_VERSION:
            self.format_version = store_file.read_format_version(connection, self.path)
        if self.format_version == 0:
            return 0, None
        if self.format_version == 1:
            return connection.execute("SELECT ifnull(max(seq), 0) FROM log").fetchone()[0], None
        query = "SELECT seq, checksum, (SELECT max(seq) FROM log) FROM head"
        match connection.execute(query).fetchall():
            case [(int(expected_number), int(checksum), actual_number)]:
                if actual_number == expected_number:
                    return expected_number, checksum
                detail = f"its last record is {actual_number}, expected {expected_number}"
            case _:
                detail = "its checksum is missing"
        raise store_file.build_damage_error(self.path, detail)

    def _iter_rows(self, start_number: int, end_number: int) -> Iterator[LogRow]:
        query = "SELECT seq, kind, trial, data FROM log WHERE seq > ? AND seq <= ? ORDER BY seq"
        for first in range(start_number, end_number, _READ_CHUNK_SIZE):
            bounds = first, min(first + _READ_CHUNK_SIZE, end_number)
            if not (rows := self._connection.execute(query, bounds).fetchall()):
                return
            yield from rows

    def _read_text(self, query: str, key: object) -> str | None:
        with self.mutex, translate_errors(self.path):
            rows = self._connection.execute(query, (key,)).fetchall()
        return rows[0][0] if rows else None

    def _release_directory(self) -> None:
        lock, self._driver_lock = self._driver_lock, None
        descriptor, self.directory_descriptor = self.directory_descriptor, None
        if lock:
            lock.release_lock()
        if descriptor is not None:
            os.close(descriptor)


def _update_checksum(
    checksum: int, sequence_number: int, kind: str, trial_id: int | None, data: str
) -> int:
    return crc32(f"{sequence_number} {kind} {trial_id} {data}".encode(), checksum)
