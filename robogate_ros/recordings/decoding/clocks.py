"""One monotonic timeline for all topics, derived from the stamps of the joint states.

A message has three times, all in integer nanoseconds: its stamp, as published; its receipt, on the
receiver's wall clock; and its time, on the timeline.
"""

from collections.abc import Callable

import numpy as np

from robogate_ros.domain.bursts import MIN_TIME_NS
from robogate_ros.domain.units import NS_PER_S

# A stamp at most this far behind the last is a reordered message, not a clock step.
MAX_REORDER_NS = NS_PER_S // 10
# A simulator may run faster than the wall clock, but gains less than this in one message.
MAX_JUMP_NS = 60 * NS_PER_S
# A topic that is further than this from the joints is on another clock.
MAX_SKEW_NS = 2 * NS_PER_S

# Takes a fault's text, and the receipts of the affected messages.
FaultCallback = Callable[[str, np.ndarray], None]


class JointClock:
    """Follows the joints' stamps, and offsets them after a clock step to keep time increasing.

    Args:
        topic: The joints' topic, for fault texts.
        report_fault: Called for each clock step.
    """

    def __init__(self, topic: str, report_fault: FaultCallback) -> None:
        self.first_stamp_ns: int | None = None
        self.latest_stamp_ns: int | None = None
        self._topic = topic
        self._report_fault = report_fault
        self._offset_ns = 0  # time minus stamp
        self._latest_receipt_ns = 0
        # The receipts, stamps and times of the last two batches. Other topics may lag by one batch.
        self._history: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def assign_times(
        self, stamps_ns: np.ndarray, received_ns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | slice]:
        """Advance the timeline by a batch of joint states, dropping repeated and reordered ones.

        Args:
            stamps_ns: (N,) stamps, N >= 1.
            received_ns: (N,) receipts.

        Returns:
            The times of the accepted messages, and the index that selects those messages.
        """
        if self.latest_stamp_ns is None:
            self.first_stamp_ns = int(stamps_ns[0])
            self.latest_stamp_ns = self.first_stamp_ns - 1
            self._latest_receipt_ns = int(received_ns[0])
        accepted: np.ndarray | slice = slice(None)
        if (
            _is_increasing(self.latest_stamp_ns, stamps_ns)
            and int(stamps_ns[-1]) - self.latest_stamp_ns < MAX_JUMP_NS
        ):
            times_ns = stamps_ns + self._offset_ns if self._offset_ns else stamps_ns
            self.latest_stamp_ns, self._latest_receipt_ns = int(stamps_ns[-1]), int(received_ns[-1])
        else:
            times_ns, accepted = self._correct_irregular_stamps(stamps_ns, received_ns)
        if len(times_ns):
            batch = received_ns[accepted], stamps_ns[accepted], times_ns
            self._history = [*self._history[-1:], batch]
        return times_ns, accepted

    def find_preceding_times(self, received_ns: np.ndarray) -> np.ndarray:
        """Return the time of the last joint state received at or before each of `received_ns`."""
        return self.find_preceding_messages(received_ns)[2]

    def find_preceding_messages(
        self, received_ns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the receipt, stamp and time of the last joint state by each of `received_ns`."""
        receipts_ns, stamps_ns, times_ns = map(np.concatenate, zip(*self._history, strict=True))
        indices = np.maximum(receipts_ns.searchsorted(received_ns, side="right") - 1, 0)
        return receipts_ns[indices], stamps_ns[indices], times_ns[indices]

    def is_synchronized(self, first_ns: int, last_ns: int) -> bool:
        """Return whether stamps from `first_ns` to `last_ns` can be used as times unchanged.

        They can if there is no offset, and they are within `MAX_SKEW_NS` of all recent joints.
        """
        _, stamps_ns, times_ns = self._history[0]
        start_ns, end_ns = int(times_ns[0]), int(self._history[-1][2][-1])
        has_no_offset = not self._offset_ns and start_ns == stamps_ns[0]
        return (
            has_no_offset and last_ns - start_ns < MAX_SKEW_NS and end_ns - first_ns < MAX_SKEW_NS
        )

    def _correct_irregular_stamps(
        self, stamps_ns: np.ndarray, received_ns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self.latest_stamp_ns is not None
        times_ns, accepted_rows = [], []
        messages = zip(stamps_ns.tolist(), received_ns.tolist(), strict=True)
        for row, (stamp_ns, receipt_ns) in enumerate(messages):
            step_ns = stamp_ns - self.latest_stamp_ns
            elapsed_ns = max(receipt_ns - self._latest_receipt_ns, 1)
            if stamp_ns == self.latest_stamp_ns == 0:  # The driver does not stamp its messages.
                self._offset_ns += elapsed_ns
            elif step_ns < -MAX_REORDER_NS or step_ns > elapsed_ns + MAX_JUMP_NS:
                direction = "back" if step_ns < 0 else "forward"
                self._report_fault(
                    f"the clock of {self._topic} stepped {direction}", received_ns[row : row + 1]
                )
                self._offset_ns += min(elapsed_ns, MAX_JUMP_NS) - step_ns
            elif step_ns <= 0:
                continue
            self.latest_stamp_ns, self._latest_receipt_ns = stamp_ns, receipt_ns
            times_ns.append(stamp_ns + self._offset_ns)
            accepted_rows.append(row)
        return np.array(times_ns, dtype=np.int64), np.array(accepted_rows, dtype=np.intp)


class TopicClock:
    """Maps another topic's messages to the joints' timeline, with strictly increasing times.

    Args:
        topic: The topic, for fault texts.
        joint_clock: The timeline. It must have accepted a message before any method is called.
        report_fault: Called if the topic's clock steps back or differs from the joints' clock.
    """

    def __init__(self, topic: str, joint_clock: JointClock, report_fault: FaultCallback) -> None:
        self._topic = topic
        self._joint_clock = joint_clock
        self._report_fault = report_fault
        self._latest_time_ns = MIN_TIME_NS

    def assign_times(
        self, stamps_ns: np.ndarray | None, received_ns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | slice]:
        """Map a batch to the timeline, dropping messages whose time does not increase.

        Args:
            stamps_ns: (N,) stamps, N >= 1, or None if the message type has no header.
            received_ns: (N,) receipts.

        Returns:
            The times of the accepted messages, and the index that selects those messages.
        """
        if stamps_ns is None:
            times_ns = self._joint_clock.find_preceding_times(received_ns)
        elif (
            stamps_ns[0]
            and self._joint_clock.is_synchronized(int(stamps_ns[0]), int(stamps_ns[-1]))
            and _is_increasing(self._latest_time_ns, stamps_ns)
        ):
            self._latest_time_ns = int(stamps_ns[-1])
            return stamps_ns, slice(None)
        else:
            times_ns = self._convert_stamps(stamps_ns, received_ns)
        running_max_ns = np.maximum.accumulate(np.concatenate([[self._latest_time_ns], times_ns]))
        self._latest_time_ns = int(running_max_ns[-1])
        steps_ns = times_ns - running_max_ns[:-1]
        if stamps_ns is not None and steps_ns.min() < -MAX_REORDER_NS:
            self._report_fault(
                f"the clock of {self._topic} stepped back", received_ns[steps_ns < -MAX_REORDER_NS]
            )
        accepted = steps_ns > 0
        return times_ns[accepted], accepted

    def compute_start_times(self, stamps_ns: np.ndarray, received_ns: np.ndarray) -> np.ndarray:
        """Return the times at which trajectories start.

        Args:
            stamps_ns: (N,) stamps, which may be far in the future. Zero means on receipt.
            received_ns: (N,) receipts.
        """
        _, joint_stamps_ns, joint_times_ns = self._joint_clock.find_preceding_messages(received_ns)
        leads_ns = stamps_ns - joint_stamps_ns
        starts_on_receipt = (stamps_ns == 0) | (abs(leads_ns) > MAX_JUMP_NS)
        return joint_times_ns + np.where(starts_on_receipt, 0, leads_ns)

    def _convert_stamps(self, stamps_ns: np.ndarray, received_ns: np.ndarray) -> np.ndarray:
        """Convert stamps to times, using the receipt for a stamp of zero or of another clock."""
        joint_receipts_ns, joint_stamps_ns, joint_times_ns = (
            self._joint_clock.find_preceding_messages(received_ns)
        )
        leads_ns = stamps_ns - joint_stamps_ns
        # If the joints stop publishing they also lag, but only by the time since their last one.
        is_other_clock = (
            (abs(leads_ns) > MAX_SKEW_NS)
            & (abs(leads_ns - (received_ns - joint_receipts_ns)) > MAX_SKEW_NS)
            & (stamps_ns != 0)
        )
        if is_other_clock.any():
            self._report_fault(
                f"{self._topic} is on another clock than the joints", received_ns[is_other_clock]
            )
        return joint_times_ns + np.where(is_other_clock | (stamps_ns == 0), 0, leads_ns)


def _is_increasing(previous_ns: int, stamps_ns: np.ndarray) -> bool:
    # Searching the bytes is faster than `any` for a small batch.
    return (
        bool(stamps_ns[0] > previous_ns)
        and b"\1" not in (stamps_ns[1:] <= stamps_ns[:-1]).tobytes()
    )
