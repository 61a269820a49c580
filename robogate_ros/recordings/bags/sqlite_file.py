"""A reader of rosbag2's sqlite3 files, from any ROS 2 distribution."""

import os
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from robogate_ros.recordings.bags.storage import (
    BagChannel,
    MessageChunk,
    create_batches,
    get_nonempty_batches,
)

MAGIC = b"SQLite format 3\0"
_ROWS_PER_CHUNK = 8192
_READ_ERRORS = sqlite3.Error, UnicodeDecodeError


class SqliteFile:
    """The `BagStorage` of a sqlite3 file.

    Args:
        path: The database file.
        temporary_directory: Receives a copy if the file needs recovery.
    """

    def __init__(self, path: Path, temporary_directory: Path) -> None:
        self.channels: dict[int, BagChannel] = {}
        self.data_losses: list[str] = []
        self._file_name = path.name
        self._max_row_id = 1
        self._uri, self._is_intact = _prepare_database(path, temporary_directory)
        try:
            with closing(self._open_connection()) as connection:
                self._read_channels(connection)
        except _READ_ERRORS:
            self._is_intact = False
        if not self._is_intact:
            self.data_losses.append(f"{path.name} is truncated or damaged: its end may be lost")

    def read_chunks(self, topics: Collection[str]) -> Iterator[MessageChunk]:
        """Yield the messages of `topics`, in chunks ordered by their earliest receipt time."""
        batches = create_batches(self.channels, topics)
        # The timestamp index is scattered through the file, so a damaged file is read in id order.
        query = (
            "SELECT id, topic_id, timestamp, data FROM messages "
            f"WHERE +topic_id IN ({','.join('?' * len(batches))}) "
            "AND typeof(timestamp) = 'integer' AND typeof(data) = 'blob' "
            f"ORDER BY {'timestamp' if self._is_intact else 'id'}"
        )
        row_id = received_ns = 0
        try:
            with closing(self._open_connection()) as connection:
                rows = connection.execute(query, list(batches))
                while True:
                    for row_id, topic_id, received_ns, payload in islice(rows, _ROWS_PER_CHUNK):  # noqa: B007
                        batch = batches[topic_id]
                        batch.payloads.append(payload)
                        batch.received_ns.append(received_ns)
                    if not (nonempty := get_nonempty_batches(batches)):
                        return
                    yield MessageChunk(nonempty, received_ns, min(row_id / self._max_row_id, 1.0))
                    batches = create_batches(self.channels, topics)
        except _READ_ERRORS:
            self.data_losses[:] = [
                f"{self._file_name} cannot be read past message {row_id:,}: the rest is lost"
            ]
            yield MessageChunk(get_nonempty_batches(batches))

    def _read_channels(self, connection: sqlite3.Connection) -> None:
        definitions = {}
        with suppress(*_READ_ERRORS):  # The table is absent before ROS 2 Iron.
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(connection.execute(query).fetchall())
        for topic_id, topic, type_name in connection.execute("SELECT id, name, type FROM topics"):
            self.channels[topic_id] = BagChannel.from_names(
                str(topic), str(type_name), definition=str(definitions.get(type_name) or "")
            )
        used_ids = {key for (key,) in connection.execute("SELECT DISTINCT topic_id FROM messages")}
        self.channels = {key: channel for key, channel in self.channels.items() if key in used_ids}
        self._max_row_id = connection.execute("SELECT max(id) FROM messages").fetchone()[0] or 1

    def _open_connection(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._uri, uri=True)
        connection.execute("PRAGMA writable_schema = ON")  # lets SQLite open a truncated file
        return connection


def _prepare_database(path: Path, temporary_directory: Path) -> tuple[str, bool]:
    """Return a URI with which SQLite writes nothing next to `path`, and whether it is complete."""
    with path.open("rb") as file:
        header = file.read(32)
    page_size = max(int.from_bytes(header[16:18], "big"), 512)
    file_size = path.stat().st_size
    is_complete = file_size >= page_size * int.from_bytes(header[28:32], "big")
    journals = [Path(f"{path}-{suffix}") for suffix in ("wal", "journal")]
    journals = [journal for journal in journals if journal.is_file() and journal.stat().st_size]
    if not journals and not file_size % page_size:
        return f"{path.resolve().as_uri()}?immutable=1", is_complete
    # The last messages before a crash are still in the journal, and a partial page would be
    # padded with zeros. Both need changes to the file, so SQLite gets a copy.
    for source in (path, *journals):
        shutil.copyfile(source, temporary_directory / source.name)
    os.truncate(temporary_directory / path.name, file_size - file_size % page_size)
    return (temporary_directory / path.name).as_uri(), is_complete
