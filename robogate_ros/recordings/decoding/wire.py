"""Vectorized decoding of serialized messages with NumPy.

A driver sends the same names and array lengths in every message, so its values are always at the
same offsets. One message is parsed field by field to learn that layout. For the others, only the
length prefixes and strings are compared with it, and the values are read as strided arrays.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.units import NS_PER_S

MAX_CACHED_LAYOUTS = 64
_COMPARISON_WINDOW = 256  # messages
_TIME_FACTORS = np.array([NS_PER_S, 1], dtype=np.int64)
_CDR_BYTE_ORDERS = {b"\x00\x01": "<", b"\x00\x00": ">"}  # plain CDR, as ROS 2 sends it


class MessageDecodeError(ValueError):
    """The bytes are not a message of the declared type."""


class MessageLayout:
    """The offsets of one message's values, found by a cursor that advances in wire order.

    Args:
        payload: The serialized message.
        ros1: Whether it has ROS 1 serialization instead of CDR.

    Raises:
        MessageDecodeError: From any method, if `payload` is invalid or truncated.
    """

    def __init__(self, payload: bytes, ros1: bool) -> None:
        self.ros1 = ros1
        self.size = len(payload)
        self.frame = ""
        self.names: tuple[str, ...] = ()
        self.text = ""
        # The offset, element count and type of each occurrence of a field.
        self.fields: dict[str, list[tuple[int, int, np.dtype]]] = {}
        self._payload = payload
        self._structure_offsets: list[int] = []  # of the bytes that determine the layout
        self._cursor = 0 if ros1 else 4
        self._byte_order = "<"
        if not ros1:
            if payload[:2] not in _CDR_BYTE_ORDERS:
                raise MessageDecodeError(f"expected plain CDR, got encapsulation {payload[:2]!r}")
            self._byte_order = _CDR_BYTE_ORDERS[payload[:2]]
            self._structure_offsets += (0, 1)

    def skip_values(self, type_code: str, count: int, field: str | None = None) -> None:
        """Advance over `count` numbers of the NumPy `type_code`, recording them as `field`."""
        dtype = np.dtype(self._byte_order + type_code)
        start = self._advance_cursor(dtype.itemsize * count, dtype.itemsize if count else 1)
        if field:
            self.fields.setdefault(field, []).append((start, count, dtype))

    def read_length(self) -> int:
        """Advance over the length prefix of an array or a string, and return its value."""
        start = self._advance_cursor(4, 4)
        self._structure_offsets += range(start, start + 4)
        (length,) = struct.unpack_from(self._byte_order + "I", self._payload, start)
        if length > self.size:
            raise MessageDecodeError(f"array length {length} exceeds message size {self.size}")
        return length

    def skip_float_array(self, field: str | None = None) -> int:
        """Advance over a float64[], recording it as `field`, and return its length."""
        length = self.read_length()
        self.skip_values("f8", length, field)
        return length

    def read_string(self) -> str:
        """Advance over a string, and return it."""
        length = self.read_length()
        start = self._advance_cursor(length, 1)
        self._structure_offsets += range(start, start + length)
        return self._payload[start : start + length].rstrip(b"\0").decode(errors="replace")

    def read_strings(self) -> tuple[str, ...]:
        """Advance over a string[], and return it."""
        return tuple(self.read_string() for _ in range(self.read_length()))

    def read_header(self, field: str | None = "stamp") -> str:
        """Advance over a std_msgs/Header, recording its stamp as `field`. Return its frame_id."""
        if self.ros1:
            self.skip_values("u4", 1)  # seq
        self.skip_values("u4", 2, field)
        return self.read_string()

    def compute_signature(self) -> None:
        """Store the bytes, and their offsets, that all messages with this layout have in common."""
        self.signature_offsets = np.array(self._structure_offsets, dtype=np.intp)
        self.signature = np.frombuffer(self._payload, np.uint8)[self.signature_offsets].tobytes()

    def _advance_cursor(self, size: int, alignment: int) -> int:
        # CDR aligns relative to the end of its 4-byte encapsulation header. ROS 1 does not align.
        start = self._cursor if self.ros1 else self._cursor + (4 - self._cursor) % alignment
        self._cursor = start + size
        if self._cursor > self.size:
            raise MessageDecodeError(f"expected at least {self._cursor} bytes, got {self.size}")
        return start


@dataclass(slots=True)
class MessageBlock:
    """The messages of a batch that have the same layout."""

    layout: MessageLayout
    rows: np.ndarray | slice  # their indices in the batch
    data: np.ndarray  # (messages, bytes)

    def read_field(self, name: str) -> np.ndarray:
        """Return the field `name` as (messages, elements), with its occurrences concatenated."""
        views = [
            np.ndarray(
                (len(self.data), count),
                dtype,
                self.data,
                offset,
                (self.layout.size, dtype.itemsize),
            )
            for offset, count, dtype in self.layout.fields[name]
        ]
        values = views[0] if len(views) == 1 else np.concatenate(views, axis=1)
        return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder())

    def read_times_ns(self, name: str = "stamp") -> np.ndarray:
        """Return the (seconds, nanoseconds) pairs of the field `name` as flat int64 nanoseconds."""
        return self.read_field(name).reshape(-1, 2).dot(_TIME_FACTORS)


class BatchDecoder:
    """Groups one topic's messages into blocks, and caches their layouts.

    Args:
        parse_layout: The entry of `LAYOUT_PARSERS` for the topic's type.
        ros1: Whether the messages have ROS 1 serialization instead of CDR.
    """

    def __init__(self, parse_layout: Callable[[MessageLayout], None], ros1: bool = False) -> None:
        self._parse_layout = parse_layout
        self._ros1 = ros1
        self._layouts: dict[int, MessageLayout] = {}  # the latest of each message size

    def decode_blocks(self, payloads: Sequence[bytes]) -> tuple[list[MessageBlock], list[int]]:
        """Return the blocks of valid `payloads`, and the sorted indices of the invalid ones."""
        sizes = set(map(len, payloads))
        blocks: list[MessageBlock] = []
        invalid_rows: list[int] = []
        if len(sizes) == 1:
            self._group_by_layout(payloads, slice(None), blocks, invalid_rows)
            return blocks, invalid_rows
        rows_by_size: dict[int, list[int]] = {size: [] for size in sizes}
        for row, payload in enumerate(payloads):
            rows_by_size[len(payload)].append(row)
        for rows in rows_by_size.values():
            group = [payloads[row] for row in rows]
            self._group_by_layout(group, np.array(rows), blocks, invalid_rows)
        return blocks, sorted(invalid_rows)

    def _group_by_layout(
        self,
        payloads: Sequence[bytes],
        rows: np.ndarray | slice,
        blocks: list[MessageBlock],
        invalid_rows: list[int],
    ) -> None:
        """Append `payloads`, which all have the same size, to `blocks` or `invalid_rows`."""
        count, size = len(payloads), len(payloads[0])
        data = np.ndarray((count, size), np.uint8, b"".join(payloads))
        layout = self._layouts.get(size)
        if (
            layout
            and data.take(layout.signature_offsets, axis=1).tobytes() == layout.signature * count
        ):
            blocks.append(MessageBlock(layout, rows, data))
            return
        rows = np.arange(count) if isinstance(rows, slice) else rows
        # The window keeps the time linear even if every message has a different layout.
        for start in range(0, count, _COMPARISON_WINDOW):
            remaining = np.arange(start, min(start + _COMPARISON_WINDOW, count))
            while len(remaining):
                try:
                    layout = self._learn_layout(payloads[remaining[0]])
                except MessageDecodeError:
                    invalid_rows.append(int(rows[remaining[0]]))
                    remaining = remaining[1:]
                    continue
                signatures = data[remaining].take(layout.signature_offsets, axis=1)
                is_match = (signatures == signatures[0]).all(axis=1)
                matching, remaining = remaining[is_match], remaining[~is_match]
                blocks.append(MessageBlock(layout, rows[matching], data[matching]))

    def _learn_layout(self, payload: bytes) -> MessageLayout:
        layout = MessageLayout(payload, self._ros1)
        self._parse_layout(layout)
        layout.compute_signature()
        if len(self._layouts) >= MAX_CACHED_LAYOUTS:
            self._layouts.clear()
        self._layouts[layout.size] = layout
        return layout
