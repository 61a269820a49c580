"""A reader of ROS 1 bags, format 2.0.

rosbags is not used, because it keeps an index entry per message in memory and rejects a file
whose index is incomplete.
"""

import struct
from collections.abc import Collection, Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.bags.decompression import MAX_CHUNK_BYTES, decompress_chunk
from robogate_ros.recordings.bags.storage import (
    MAX_TIME_NS,
    BagChannel,
    MessageChunk,
    iterate_chunks,
)
from robogate_ros.recordings.decoding.raw import RawBatch

MAGIC = b"#ROSBAG V2.0\n"
_OP_MESSAGE, _OP_CHUNK, _OP_CHUNK_INFO, _OP_CONNECTION = b"\2", b"\5", b"\6", b"\7"
_UINT32 = struct.Struct("<I")
_TIME = struct.Struct("<II")  # seconds, nanoseconds
# Two length prefixes and the fields op, conn and time. Only a message has just these fields.
_MESSAGE_HEADER_BYTES = 46

_HeaderFields = dict[bytes, bytes]


class Ros1File:
    """The `BagStorage` of the ROS 1 bag at `path`."""

    def __init__(self, path: Path) -> None:
        self.channels: dict[int, BagChannel] = {}
        self.data_losses: list[str] = []
        self._path = path
        self._file_size = path.stat().st_size
        self._chunks: list[tuple[int, int]] = []  # start time in ns, and file offset
        with path.open("rb") as file:
            if not self._read_index(file):
                self._scan_records(file)
        self._chunks.sort()

    def read_chunks(self, topics: Collection[str]) -> Iterator[MessageChunk]:
        """Yield the messages of `topics`, in chunks ordered by their earliest receipt time."""
        with self._path.open("rb") as file:

            def fill_batches(index: int, batches: dict[int, RawBatch]) -> None:
                _append_messages(self._read_chunk(file, self._chunks[index][1]), batches)

            start_times_ns = [start_ns for start_ns, _ in self._chunks]
            yield from iterate_chunks(start_times_ns, self.channels, topics, fill_batches)

    def _read_index(self, file: BinaryIO) -> bool:
        """Read the connections and the chunk index, and return whether the index is complete."""
        file.seek(len(MAGIC))
        bag_header, _ = next(_iterate_records(file, self._file_size), ({}, 0))
        index_offset = _get_integer(bag_header, b"index_pos")
        if not 0 < index_offset <= self._file_size:
            return False
        file.seek(index_offset)
        for fields, length in _iterate_records(file, self._file_size):
            if fields[b"op"] == _OP_CONNECTION:
                self._register_connection(fields, file.read(length))
            elif fields[b"op"] == _OP_CHUNK_INFO:
                start_ns = _get_time_ns(fields, b"start_time")
                self._chunks.append((start_ns, _get_integer(fields, b"chunk_pos")))
        return len(self._chunks) == _get_integer(bag_header, b"chunk_count")

    def _scan_records(self, file: BinaryIO) -> None:
        """Find the chunks and connections of a file that has no complete index."""
        self.data_losses.append(f"{self._path.name} was not closed: its last messages may be lost")
        file.seek(len(MAGIC))
        self._chunks.clear()
        offset = file.tell()
        for fields, length in _iterate_records(file, self._file_size):
            next_offset = file.tell() + length
            if fields[b"op"] == _OP_CHUNK:
                self._chunks.append((self._scan_chunk(self._read_chunk(file, offset)), offset))
                if not length:  # An unclosed chunk extends to the end of the file.
                    return
            offset = next_offset

    def _scan_chunk(self, records: bytes) -> int:
        """Register the chunk's connections, and return its earliest receipt time in ns."""
        stream, start_ns = BytesIO(records), MAX_TIME_NS
        for fields, length in _iterate_records(stream, len(records)):
            if fields[b"op"] == _OP_CONNECTION:
                self._register_connection(fields, stream.read(length))
            elif fields[b"op"] == _OP_MESSAGE:
                start_ns = min(start_ns, _get_time_ns(fields, b"time"))
        return start_ns

    def _read_chunk(self, file: BinaryIO, offset: int) -> bytes:
        file.seek(min(offset, self._file_size))
        fields, length = next(_iterate_records(file, self._file_size), ({}, 0))
        # Both sizes are zero until the recorder closes the chunk.
        size = _get_integer(fields, b"size")
        data = file.read(min(length or MAX_CHUNK_BYTES, self._file_size - file.tell()))
        compression = fields.get(b"compression", b"?").decode(errors="replace")
        records = decompress_chunk(data, compression, size or MAX_CHUNK_BYTES)
        loss = f"{self._path.name} has a damaged chunk at byte {offset:,}: some messages are lost"
        if (len(records) < size or not fields) and loss not in self.data_losses:
            self.data_losses.append(loss)
        return records

    def _register_connection(self, fields: _HeaderFields, data: bytes) -> None:
        header = {**_parse_fields(data), b"topic": fields.get(b"topic", b"")}
        topic, type_name, definition = (
            header.get(key, b"").decode(errors="replace")
            for key in (b"topic", b"type", b"message_definition")
        )
        self.channels[_get_integer(fields, b"conn")] = BagChannel.from_names(
            topic, type_name, ros1=True, definition=definition
        )


def _iterate_records(file: BinaryIO, file_size: int) -> Iterator[tuple[_HeaderFields, int]]:
    """Yield each record's header fields and data length, with `file` positioned at the data."""
    while True:
        header_length = int.from_bytes(file.read(4), "little")
        if file.tell() + header_length + 4 > file_size:
            return
        fields = _parse_fields(file.read(header_length))
        if b"op" not in fields:
            return
        data_length = int.from_bytes(file.read(4), "little")
        end = file.tell() + data_length
        yield fields, min(data_length, file_size - file.tell())
        file.seek(end)


def _parse_fields(header: bytes) -> _HeaderFields:
    fields, offset = {}, 0
    while offset + 4 <= len(header):
        start = offset + 4
        offset = start + _UINT32.unpack_from(header, offset)[0]
        name, _, value = header[start:offset].partition(b"=")
        fields[name] = value
    return fields


def _get_integer(fields: _HeaderFields, name: bytes) -> int:
    return int.from_bytes(fields.get(name, b""), "little")


def _get_time_ns(fields: _HeaderFields, name: bytes) -> int:
    packed = _get_integer(fields, name)
    return (packed & 0xFFFF_FFFF) * NS_PER_S + (packed >> 32 & 0xFFFF_FFFF)


def _append_messages(records: bytes, batches: dict[int, RawBatch]) -> None:
    """Append each complete message to the batch of its connection id. This is the hot loop.

    Writers order a message's three header fields differently, but each uses one order throughout,
    so the offsets of the values are found once per chunk.
    """
    offset, size = 0, len(records)
    id_offset = time_offset = 0
    while offset + 4 <= size:
        start = offset + 8 + _UINT32.unpack_from(records, offset)[0]
        if start > size or start == offset + 8:
            return
        end = start + _UINT32.unpack_from(records, start - 4)[0]
        if start - offset == _MESSAGE_HEADER_BYTES and end <= size:
            if not id_offset:
                id_offset, time_offset = (
                    records.find(key, offset, start) + 5 - offset for key in (b"conn=", b"time=")
                )
                if min(id_offset, time_offset) < 5 or max(id_offset, time_offset) > 38:
                    return
            if batch := batches.get(_UINT32.unpack_from(records, offset + id_offset)[0]):
                seconds, nanoseconds = _TIME.unpack_from(records, offset + time_offset)
                batch.payloads.append(records[start:end])
                batch.received_ns.append(seconds * NS_PER_S + nanoseconds)
        offset = end
