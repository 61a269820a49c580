"""Vectorized serialization of many messages with the same layout."""

from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message

from robogate_ros.domain.units import NS_PER_S

_STAMP_BYTES = slice(4, 12)  # a message's header follows the 4-byte CDR encapsulation header


class MessageTemplate:
    """A message that rclpy serializes once, and whose copies get their own stamps and values.

    The values' offsets are found by searching the bytes, so any distribution's layout works.
    """

    def __init__(self, build_message: Callable[[list[float]], Any], value_count: int) -> None:
        """Serialize the result of `build_message`, which takes `value_count` float64 values."""
        sentinels = np.pi * np.arange(1, value_count + 1)
        message = build_message(sentinels.tolist())
        payload = serialize_message(message)
        self.message_class = type(message)
        self._has_header = hasattr(message, "header")
        self._payload = np.frombuffer(payload, np.uint8)
        offsets = [payload.index(sentinel.tobytes()) for sentinel in sentinels]
        self._value_bytes = np.add.outer(offsets, np.arange(8)).ravel()

    def encode_messages(self, stamps_ns: np.ndarray, values: np.ndarray) -> list[bytes]:
        """Return N serialized messages, from (N,) `stamps_ns` and (N, value_count) `values`."""
        rows = np.tile(self._payload, (len(values), 1))
        rows[:, self._value_bytes] = np.ascontiguousarray(values, np.float64).view(np.uint8)
        if self._has_header:
            stamps = np.column_stack(np.divmod(stamps_ns, NS_PER_S)).astype(np.uint32)
            rows[:, _STAMP_BYTES] = stamps.view(np.uint8)
        return rows.view(f"V{rows.shape[1]}").ravel().tolist()
