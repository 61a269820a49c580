"""The pace of simulated time: real time, or in lockstep with the stream monitor."""

import time
from collections import deque
from collections.abc import Callable

from builtin_interfaces.msg import Time
from rclpy.node import Node

from robogate_ros.domain import ros_names
from robogate_ros.ros.messages import to_nanoseconds
from robogate_ros.ros.runtime import TRANSIENT_LOCAL_QOS, spin_for_duration, spin_once

REAL_TIME_BLOCK_S = 0.01  # of simulated time that is published together
MAX_LAG_S = 1.0  # that the real-time pacer makes up for
# At most two blocks are in flight, and Fast DDS's shared-memory port drops messages beyond 512.
MAX_BLOCK_MESSAGES = 200
# Topics may overtake each other by both blocks, which must not look like a silent Boolean signal.
MAX_BLOCK_S = 0.2
CONSUMER_TIMEOUT_S = 5.0  # after which a silent stream monitor counts as gone
SPIN_TIMEOUT_S = 0.05  # between two checks of a condition that callbacks change


class RealTimePacer:
    """Keeps simulated time in step with the wall clock."""

    def __init__(self, node: Node) -> None:
        """Start from now. `node` is spun while waiting."""
        self._node = node
        self._deadline = time.monotonic()

    def wait_for_duration(self, duration_s: float) -> None:
        """Serve callbacks until `duration_s` seconds after the previous deadline."""
        self._deadline = max(self._deadline + duration_s, time.monotonic() - MAX_LAG_S)
        spin_once(self._node)
        spin_for_duration(self._node, self._deadline - time.monotonic())

    def reset_deadline(self) -> None:
        """Count from now, and discard any lag."""
        self._deadline = time.monotonic()


class LockstepPacer:
    """Applies backpressure from the stream monitor, since best-effort QoS would drop messages.

    Attributes:
        block_duration_s: Seconds of simulated time to publish between two waits.
    """

    def __init__(self, node: Node, message_rate: float) -> None:
        """Subscribe `node` to the monitor's progress, for `message_rate` messages per second."""
        self._node = node
        self._consumed_stamp_ns = 0
        self._pending_stamps_ns: deque[int] = deque()
        multiple = max(1, int(MAX_BLOCK_MESSAGES / message_rate / REAL_TIME_BLOCK_S))
        self.block_duration_s = min(REAL_TIME_BLOCK_S * multiple, MAX_BLOCK_S)
        self._subscription = node.create_subscription(
            Time, ros_names.CONSUMED, self._handle_consumed, TRANSIENT_LOCAL_QOS
        )

    @property
    def has_consumer(self) -> bool:
        """Whether a stream monitor reports its progress."""
        return self._node.count_publishers(self._subscription.topic_name) > 0

    def wait_until_consumed(
        self, stamp_ns: int, is_cancelled: Callable[[], bool], max_pending_blocks: int = 0
    ) -> None:
        """Register a published block, and wait for the monitor, at most `CONSUMER_TIMEOUT_S`.

        Args:
            stamp_ns: Stamp of the block's last joint sample.
            is_cancelled: Ends the wait when it returns True.
            max_pending_blocks: Number of blocks that may remain unconsumed.
        """
        self._pending_stamps_ns.append(stamp_ns)
        deadline = time.monotonic() + CONSUMER_TIMEOUT_S
        spin_once(self._node)
        while len(self._pending_stamps_ns) > max_pending_blocks:
            is_consumed = self._consumed_stamp_ns >= self._pending_stamps_ns[0]
            if is_consumed or is_cancelled() or time.monotonic() > deadline:
                self._pending_stamps_ns.popleft()
            else:
                spin_once(self._node, SPIN_TIMEOUT_S)

    def _handle_consumed(self, stamp: Time) -> None:
        self._consumed_stamp_ns = to_nanoseconds(stamp)
