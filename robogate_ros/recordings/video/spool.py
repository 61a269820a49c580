"""The spool: a ring buffer on disk of the latest messages and frames of `recording.topics`.

The recorder process appends to it all the time, so a trial's boundaries may be known late. Any
process can read it, since it is a SQLite file in WAL mode.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.video.image_types import IMAGE_TYPES
from robogate_ros.recordings.video.window import RecordingWindow

if TYPE_CHECKING:
    from robogate_ros.recordings.video.codec import EncodedFrame

MAX_TOPIC_BYTES = 256 << 20  # at least 20 minutes of a 640x480 camera at 30 Hz
SYNC_TIMEOUT_S = 1.0  # the longest wait for the recorder to reach the end of a window
_SYNC_POLL_PERIOD_S = 0.005
_ROW_OVERHEAD_BYTES = 64
# `position` is the number of bytes of the topic up to the end of the message. A topic's messages
# up to `synced_ns` have all been stored. `is_key` marks a message that can be decoded alone.
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS topics (
    topic TEXT PRIMARY KEY, type_name TEXT, latched_count INTEGER, error TEXT, synced_ns INTEGER
);
CREATE TABLE IF NOT EXISTS messages (
    topic TEXT, position INTEGER, received_ns INTEGER, stamp_ns INTEGER, is_key INTEGER, data BLOB,
    PRIMARY KEY (topic, position)
);
CREATE INDEX IF NOT EXISTS receipts ON messages (topic, received_ns, position);
"""
_SPAN_QUERY = """
SELECT min(position), max(position) FROM messages WHERE topic = ? AND received_ns BETWEEN ? AND ?
"""
_PRECEDING_KEYS_QUERY = """
SELECT position FROM messages WHERE topic = ? AND position < ? AND is_key
ORDER BY position DESC LIMIT ?
"""
_MESSAGES_QUERY = """
SELECT received_ns, stamp_ns, data FROM messages WHERE topic = ? AND position BETWEEN ? AND ?
ORDER BY position
"""


@dataclass(frozen=True)
class SpooledTopic:
    """The state of one topic.

    Attributes:
        topic: Its resolved name.
        type_name: Its message type, or "" until it has a publisher.
        latched_count: The number of its publishers if all are transient local, and otherwise 0.
        error: Why its last message was not stored, or "".
    """

    topic: str
    type_name: str = ""
    latched_count: int = 0
    error: str = ""


@dataclass(frozen=True)
class Spool:
    """A picklable handle on the spool at `path`. Each method raises OSError if it is unreadable."""

    path: Path

    def read_frames(self, window: RecordingWindow) -> dict[str, list["EncodedFrame"]]:
        """Return the frames of each camera that delivered any in `window`, by topic."""
        # Imported lazily, so that a spec without `recording` does not need PyAV.
        from robogate_ros.recordings.video.codec import EncodedFrame, is_keyframe, trim_frames

        frames_by_topic = {}
        with self._open_snapshot(window) as connection:
            for entry in _read_topics(connection):
                if entry.type_name not in IMAGE_TYPES:
                    continue
                rows = _read_rows(connection, entry.topic, window, preceding_key_count=1)
                first_key = next((i for i, row in enumerate(rows) if is_keyframe(row[2])), None)
                if first_key is None or rows[-1][0] < window.start_ns:
                    continue
                received_ns, stamps_ns, packets = zip(*rows[first_key:], strict=True)
                times = window.compute_times(stamps_ns, received_ns).tolist()
                if times[-1] >= 0:
                    frames_by_topic[entry.topic] = trim_frames([*map(EncodedFrame, times, packets)])
        return frames_by_topic

    def read_batches(self, window: RecordingWindow) -> list[RawBatch]:
        """Return the messages in `window` other than images, after each latched topic's last."""
        batches = []
        with self._open_snapshot(window) as connection:
            for entry in _read_topics(connection):
                if entry.type_name in IMAGE_TYPES:
                    continue
                if rows := _read_rows(connection, entry.topic, window, entry.latched_count):
                    payloads = [payload for _, _, payload in rows]
                    receipts_ns = [max(received_ns, window.start_ns) for received_ns, _, _ in rows]
                    batches.append(
                        RawBatch(
                            entry.topic,
                            entry.type_name,
                            payloads,
                            receipts_ns,
                            is_transient_local=entry.latched_count > 0,
                        )
                    )
        return batches

    def list_faults(self, window: RecordingWindow) -> list[str]:
        """Return a message for each invalid or unpublished topic, and silent camera in `window`."""
        faults = []
        with self._open_snapshot(None) as connection:
            for entry in _read_topics(connection):
                bounds = entry.topic, window.start_ns, window.end_ns
                is_silent = connection.execute(_SPAN_QUERY, bounds).fetchone()[0] is None
                if entry.error:
                    faults.append(f"{entry.topic}: {entry.error}")
                elif not entry.type_name:
                    faults.append(f"{entry.topic} has no publisher: check `recording.topics`")
                elif is_silent and entry.type_name in IMAGE_TYPES:
                    faults.append(f"{entry.topic} delivered no image: check the camera's driver")
        return faults

    @contextmanager
    def _open_snapshot(self, window: RecordingWindow | None) -> Iterator[sqlite3.Connection]:
        """Wait until the spool holds all of `window`, and yield a read transaction."""
        deadline = time.monotonic() + SYNC_TIMEOUT_S
        lag_query = "SELECT 1 FROM topics WHERE synced_ns < ?"
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True)) as connection:
                while window and time.monotonic() < deadline:
                    if not connection.execute(lag_query, (window.end_ns,)).fetchall():
                        break
                    time.sleep(_SYNC_POLL_PERIOD_S)
                connection.execute("BEGIN")
                yield connection
        except sqlite3.Error as error:
            raise OSError(f"the recorder's spool {self.path} cannot be read: {error}") from None


class SpoolWriter:
    """Appends to a spool, which it creates if necessary. Its methods raise `sqlite3.Error`.

    Args:
        spool: The spool.
        max_topic_bytes: The size above which a topic's oldest messages are deleted.
    """

    def __init__(self, spool: Spool, max_topic_bytes: int = MAX_TOPIC_BYTES) -> None:
        self._connection = sqlite3.connect(spool.path)
        self._connection.executescript(_SCHEMA + "PRAGMA synchronous = OFF;")
        self._max_topic_bytes = max_topic_bytes
        query = "SELECT topic, max(position) FROM messages GROUP BY topic"
        self._positions: dict[str, int] = dict(self._connection.execute(query))

    def append_message(
        self, topic: str, data: bytes, received_ns: int, stamp_ns: int = 0, is_key: bool = True
    ) -> None:
        """Add a message, which readers see after `commit_topic`.

        Args:
            topic: Its topic.
            data: The serialized message, or the VP8 packet of an image.
            received_ns: Its receipt on the wall clock.
            stamp_ns: The header stamp of an image.
            is_key: Whether `data` can be decoded without earlier messages.
        """
        position = self._positions.get(topic, 0) + len(data) + _ROW_OVERHEAD_BYTES
        self._positions[topic] = position
        row = topic, position, received_ns, stamp_ns, is_key, data
        self._connection.execute("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", row)

    def commit_topic(self, entry: SpooledTopic, synced_ns: int) -> None:
        """Store `entry`, all of whose messages up to `synced_ns` (wall clock) are appended."""
        row = entry.topic, entry.type_name, entry.latched_count, entry.error, synced_ns
        min_position = self._positions.get(entry.topic, 0) - self._max_topic_bytes
        with self._connection:
            self._connection.execute("REPLACE INTO topics VALUES (?, ?, ?, ?, ?)", row)
            self._connection.execute(
                "DELETE FROM messages WHERE topic = ? AND position < ?", (entry.topic, min_position)
            )

    def close(self) -> None:
        """Close the file."""
        self._connection.close()


def _read_topics(connection: sqlite3.Connection) -> list[SpooledTopic]:
    query = "SELECT topic, type_name, latched_count, error FROM topics ORDER BY topic"
    return [SpooledTopic(*row) for row in connection.execute(query)]


def _read_rows(
    connection: sqlite3.Connection, topic: str, window: RecordingWindow, preceding_key_count: int
) -> list[tuple[int, int, bytes]]:
    """Return the receipt, stamp and data of each message, from earlier key messages on."""
    bounds = topic, window.start_ns, window.end_ns
    first, last = connection.execute(_SPAN_QUERY, bounds).fetchone()
    if first is None:
        if not preceding_key_count:
            return []
        last = connection.execute(_SPAN_QUERY, (topic, 0, window.end_ns)).fetchone()[1] or 0
        first = last + 1
    keys = connection.execute(_PRECEDING_KEYS_QUERY, (topic, first, preceding_key_count)).fetchall()
    return connection.execute(
        _MESSAGES_QUERY, (topic, keys[-1][0] if keys else first, last)
    ).fetchall()
