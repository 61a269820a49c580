"""Vendors' stop states. A "stop" is attributed to the policy, a "fault" to the cell or a person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.signals import EventKind
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.wire import MessageBlock

StopState = tuple[EventKind, str] | None  # None if the arm can move

_UR_SAFETY_MODES: dict[int, StopState] = {
    1: None,
    2: None,  # reduced speed
    3: ("stop", "protective stop"),
    4: ("fault", "the arm is in safety recovery"),
    5: ("fault", "safeguard stop"),
    6: ("fault", "emergency stop"),
    7: ("fault", "emergency stop"),
    8: ("stop", "safety violation"),
    9: ("fault", "safety fault"),
    12: ("fault", "safeguard stop"),
    13: ("fault", "enabling device stop"),
}
REFLEX_TEXT = "reflex"
COMMUNICATION_REFLEX_TEXT = "communication reflex: the network was too slow for the arm"
_FRANKA_MOVE, _FRANKA_REFLEX, _FRANKA_USER_STOP = 2, 4, 5  # of `robot_mode`
_COMMUNICATION_ERROR = 1 << 31  # communication_constraints_violation in franka_msgs/Errors
# Longer than a controller switch pauses the driver, and shorter than any recovery from a reflex.
MIN_REFLEX_SILENCE_NS = NS_PER_S // 2


@dataclass(frozen=True)
class StopChange:
    """A message that may change the stop state, or that reports a stop which has already ended."""

    receipt_ns: int  # of the last message before a reflex, and otherwise of this message
    state: StopState
    has_ended: bool = False


def decode_ur_stops(
    role: str, blocks: Sequence[MessageBlock], received_ns: np.ndarray
) -> Iterator[StopChange]:
    """Yield the state in each message of a batch, in order of arrival.

    Args:
        role: "safety_mode" or "program_running".
        blocks: The blocks of one batch of that role's topic.
        received_ns: The receipt time of each message in the batch.
    """
    for receipt_ns, code in _merge_fields(blocks, received_ns, ("values",)).tolist():
        if role == "safety_mode":
            state = _UR_SAFETY_MODES.get(code, ("fault", f"safety mode {code}"))
        else:
            state = None if code else ("fault", "the robot's program is not running")
        yield StopChange(receipt_ns, state)


class FrankaStopDecoder:
    """Finds reflexes and user stops in a Franka's states.

    franka_ros2 publishes nothing while it handles a reflex, and most releases never publish the
    reflex mode. The reflex then shows only afterwards, in `last_motion_errors`.
    """

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None  # the last state, as a row of `_merge_fields`
        self._last_flags = b""  # its bytes in the message
        self._is_reflex_reported = False  # since the last motion started

    @property
    def last_receipt_ns(self) -> int | None:
        """The receipt time of the latest state, or None before the first."""
        return None if self._previous is None else int(self._previous[0])

    def decode_stops(
        self, blocks: Sequence[MessageBlock], received_ns: np.ndarray
    ) -> Iterator[StopChange]:
        """Yield the changes in a batch, in order of arrival.

        Args:
            blocks: The blocks of the next batch of the robot's state.
            received_ns: The receipt time of each message in the batch.
        """
        if not blocks:
            return
        flags = b"".join(block.read_field("flags").tobytes() for block in blocks)
        if self._previous is not None and flags == self._last_flags * len(received_ns):  # fast path
            self._previous[0] = received_ns[-1]
            return
        last_block = max(blocks, key=lambda block: np.arange(len(received_ns))[block.rows][-1])
        self._last_flags = last_block.read_field("flags")[-1].tobytes()
        states = _merge_fields(blocks, received_ns, ("robot_mode", "errors", "last_motion_errors"))
        is_first = self._previous is None
        states = np.vstack([states[0] if self._previous is None else self._previous, states])
        self._previous = states[-1]
        has_changed = (states[1:, 1:] != states[:-1, 1:]).any(axis=1)
        has_changed[0] |= is_first
        for row in np.flatnonzero(has_changed):
            yield from self._compare_states(states[row].tolist(), states[row + 1].tolist())

    def _compare_states(self, previous: list[int], current: list[int]) -> Iterator[StopChange]:
        previous_ns, previous_mode, _, previous_motion_errors = previous
        receipt_ns, mode, errors, motion_errors = current
        if mode == _FRANKA_REFLEX:
            self._is_reflex_reported = True
            yield StopChange(previous_ns, _classify_reflex(errors or motion_errors))
            return
        # The flags persist, so a second reflex of one kind shows only as a motion that has ended.
        has_aborted = (
            previous_mode == _FRANKA_MOVE
            and mode not in (_FRANKA_MOVE, _FRANKA_USER_STOP)
            and receipt_ns - previous_ns > MIN_REFLEX_SILENCE_NS
        )
        is_new = motion_errors != previous_motion_errors or has_aborted
        if motion_errors and is_new and not self._is_reflex_reported:
            self._is_reflex_reported = True
            yield StopChange(previous_ns, _classify_reflex(motion_errors), has_ended=True)
        if mode == _FRANKA_MOVE:
            self._is_reflex_reported = False
        yield StopChange(receipt_ns, ("fault", "user stop") if mode == _FRANKA_USER_STOP else None)


def _classify_reflex(errors: int) -> StopState:
    """A reflex is attributed to the network only if no other bit of `errors` is set."""
    if errors == _COMMUNICATION_ERROR:
        return "fault", COMMUNICATION_REFLEX_TEXT
    return "stop", REFLEX_TEXT


def _merge_fields(
    blocks: Sequence[MessageBlock], received_ns: np.ndarray, names: Sequence[str]
) -> np.ndarray:
    """Return a row for each valid message: its receipt time, and an integer for each field.

    A field of several flags becomes a bit mask.
    """
    table = np.zeros((len(received_ns), 1 + len(names)), dtype=np.int64)
    is_valid = np.zeros(len(received_ns), dtype=bool)
    table[:, 0] = received_ns
    for block in blocks:
        is_valid[block.rows] = True
        for column, name in enumerate(names, 1):
            values = block.read_field(name)
            table[block.rows, column] = values @ (1 << np.arange(values.shape[1]))
    return table[is_valid]
