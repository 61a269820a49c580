"""A reader of MCAP files, written from the format's specification.

The mcap package allocates an object per message and rejects a truncated file. Parsing the records
directly is several times faster, and recovers every complete message.
"""

import struct
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from robogate_ros.recordings.bags.decompression import MAX_CHUNK_BYTES, decompress_chunk
from robogate_ros.recordings.bags.storage import BagChannel, MessageChunk, iterate_chunks
from robogate_ros.recordings.decoding.raw import RawBatch

MAGIC = b"\x89MCAP0\r\n"
_OP_FOOTER, _OP_SCHEMA, _OP_CHANNEL, _OP_MESSAGE, _OP_CHUNK = 2, 3, 4, 5, 6
_OP_CHUNK_INDEX, _OP_STATISTICS, _OP_DATA_END = 8, 11, 15
_SCHEMA_ENCODINGS = (b"ros1msg", b"ros2msg", b"ros2idl")
_RECORD_HEADER = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEADER = struct.Struct("<BQH4xQ8x")  # opcode, length, channel id, log time
_CHUNK_HEADER = struct.Struct("<Q8xQI")  # start time, uncompressed size, CRC
_FOOTER = struct.Struct("<BQQ12x8s")  # opcode, length, summary offset, magic
_MESSAGE_COUNTS_OFFSET = 42  # of the per-channel counts in a statistics record
_MAX_UNCHUNKED_BYTES = 1 << 20  # of messages outside chunks that are read at once


@dataclass(slots=True)
class _McapExtent:
    """The byte range of a chunk record, or of consecutive messages outside any chunk."""

    start_ns: int
    offset: int
    length: int
    is_chunk: bool


class McapFile:
    """The `BagStorage` of the MCAP file at `path`."""

    def __init__(self, path: Path) -> None:
        self.channels: dict[int, BagChannel] = {}
        self.data_losses: list[str] = []
        self._path = path
        self._file_size = path.stat().st_size
        self._schemas: dict[int, tuple[str, str]] = {}  # the type's name and definition, by id
        self._extents: list[_McapExtent] = []
        with path.open("rb") as file:
            try:
                has_index = self._read_summary(file)
            except (struct.error, ValueError, OverflowError):
                has_index = False
            if not has_index:
                self._extents.clear()
                self._scan_records(file)
        self._extents.sort(key=lambda extent: extent.start_ns)

    def read_chunks(self, topics: Collection[str]) -> Iterator[MessageChunk]:
        """Yield the messages of `topics`, in chunks ordered by their earliest receipt time."""
        with self._path.open("rb") as file:

            def fill_batches(index: int, batches: dict[int, RawBatch]) -> None:
                _append_messages(self._read_extent(file, self._extents[index]), batches)

            start_times_ns = [extent.start_ns for extent in self._extents]
            yield from iterate_chunks(start_times_ns, self.channels, topics, fill_batches)

    def _read_summary(self, file: BinaryIO) -> bool:
        """Read the channels and the chunk index, and return whether the file has both."""
        file.seek(max(self._file_size - _FOOTER.size, 0))
        opcode, _, summary_offset, magic = _FOOTER.unpack(file.read(_FOOTER.size))
        if opcode != _OP_FOOTER or magic != MAGIC or not 0 < summary_offset < self._file_size:
            return False
        file.seek(summary_offset)
        summary = file.read(min(self._file_size - summary_offset, MAX_CHUNK_BYTES))
        message_counts = None
        for opcode, body in _iterate_records(summary):
            self._register_definition(opcode, body)
            if opcode == _OP_CHUNK_INDEX:
                start_ns, offset, length = struct.unpack_from("<Q8xQQ", body)
                offset = min(offset, self._file_size)
                self._extents.append(_McapExtent(start_ns, offset, length, is_chunk=True))
            elif opcode == _OP_STATISTICS:
                packed_counts = _read_prefixed_field(body, _MESSAGE_COUNTS_OFFSET)[0]
                message_counts = dict(struct.iter_unpack("<HQ", packed_counts))
        if message_counts:
            self.channels = {
                key: channel for key, channel in self.channels.items() if message_counts.get(key)
            }
        return bool(self._extents and self.channels and self._schemas)

    def _scan_records(self, file: BinaryIO) -> None:
        """Find the chunks and channels of a file that has no index."""
        offset, run = len(MAGIC), None  # `run` is the last extent of unchunked messages.
        while True:
            file.seek(offset)
            header = file.read(_MESSAGE_HEADER.size).ljust(_MESSAGE_HEADER.size, b"\0")
            opcode, length, _, log_time_ns = _MESSAGE_HEADER.unpack(header)
            end = offset + _RECORD_HEADER.size + length
            if opcode in (_OP_DATA_END, _OP_FOOTER):
                return
            if opcode == _OP_CHUNK:
                (start_ns,) = struct.unpack_from("<Q", header, _RECORD_HEADER.size)
                self._extents.append(_McapExtent(start_ns, offset, end - offset, is_chunk=True))
                self._register_definitions(self._read_extent(file, self._extents[-1]))
            if not opcode or end > self._file_size:
                self._record_loss(
                    f"ends early, at byte {offset:,}: what was recorded after that is lost"
                )
                return
            if opcode == _OP_MESSAGE:
                if (
                    not run
                    or run.offset + run.length != offset
                    or run.length > _MAX_UNCHUNKED_BYTES
                ):
                    self._extents.append(run := _McapExtent(log_time_ns, offset, 0, is_chunk=False))
                run.length, run.start_ns = end - run.offset, min(run.start_ns, log_time_ns)
            elif opcode in (_OP_SCHEMA, _OP_CHANNEL):
                file.seek(offset)
                self._register_definitions(file.read(end - offset))
            offset = end

    def _read_extent(self, file: BinaryIO, extent: _McapExtent) -> bytes:
        """Return an extent's records: a prefix if it is truncated, and none if it is corrupt."""
        file.seek(extent.offset)
        data = file.read(min(extent.length, self._file_size - extent.offset, MAX_CHUNK_BYTES))
        if not extent.is_chunk:
            return data
        is_truncated = extent.offset + extent.length > self._file_size
        try:
            _, size, crc = _CHUNK_HEADER.unpack_from(data, _RECORD_HEADER.size)
            compression, end = _read_prefixed_field(data, _RECORD_HEADER.size + _CHUNK_HEADER.size)
            # An 8-byte length precedes the compressed records.
            records = decompress_chunk(data[end + 8 :], compression.decode(errors="replace"), size)
        except struct.error:
            records, size, crc = b"", 1, 0
        if len(records) == size and crc in (0, zlib.crc32(records)):
            return records
        if is_truncated and len(records) < size:
            return records
        self._record_loss(f"has a damaged chunk at byte {extent.offset:,}: its messages are lost")
        return b""

    def _register_definitions(self, records: bytes) -> None:
        try:
            for opcode, body in _iterate_records(records, skipped_opcode=_OP_MESSAGE):
                self._register_definition(opcode, body)
        except struct.error:
            self._record_loss("has a damaged topic definition: that topic is lost")

    def _register_definition(self, opcode: int, body: bytes) -> None:
        if opcode == _OP_SCHEMA:
            name, end = _read_prefixed_field(body, 2)
            encoding, end = _read_prefixed_field(body, end)
            text = _read_prefixed_field(body, end)[0] if encoding in _SCHEMA_ENCODINGS else b""
            schema = name.decode(errors="replace"), text.decode(errors="replace")
            self._schemas[int.from_bytes(body[:2], "little")] = schema
        elif opcode == _OP_CHANNEL:
            channel_id, schema_id = struct.unpack_from("<HH", body)
            topic, end = _read_prefixed_field(body, 4)
            encoding = _read_prefixed_field(body, end)[0]
            if encoding in (b"cdr", b"ros1"):
                type_name, definition = self._schemas.get(schema_id, ("", ""))
                self.channels[channel_id] = BagChannel.from_names(
                    topic.decode(errors="replace"), type_name, encoding == b"ros1", definition
                )

    def _record_loss(self, description: str) -> None:
        if (loss := f"{self._path.name} {description}") not in self.data_losses:
            self.data_losses.append(loss)


def _read_prefixed_field(data: bytes, offset: int) -> tuple[bytes, int]:
    """Return the field with a 4-byte length prefix at `offset`, and the offset after it."""
    end = offset + 4 + struct.unpack_from("<I", data, offset)[0]
    return data[offset + 4 : end], end


def _iterate_records(data: bytes, skipped_opcode: int = -1) -> Iterator[tuple[int, bytes]]:
    """Yield the opcode and the body of each complete record."""
    offset = 0
    while offset + _RECORD_HEADER.size <= len(data):
        opcode, length = _RECORD_HEADER.unpack_from(data, offset)
        start = offset + _RECORD_HEADER.size
        offset = start + length
        if not opcode or offset > len(data):
            return
        if opcode != skipped_opcode:
            yield opcode, data[start:offset]


def _append_messages(records: bytes, batches: dict[int, RawBatch]) -> None:
    """Append each complete message to the batch of its channel id. This is the hot loop."""
    unpack_header, header_size = _MESSAGE_HEADER.unpack_from, _MESSAGE_HEADER.size
    offset, size, record_header_size = 0, len(records), _RECORD_HEADER.size
    while offset + header_size <= size:
        opcode, length, channel_id, log_time_ns = unpack_header(records, offset)
        end = offset + record_header_size + length
        if opcode == _OP_MESSAGE and channel_id in batches and end <= size:
            batch = batches[channel_id]
            batch.payloads.append(records[offset + header_size : end])
            batch.received_ns.append(log_time_ns & 0x7FFF_FFFF_FFFF_FFFF)  # must fit in int64
        elif not opcode:
            return
        offset = end
