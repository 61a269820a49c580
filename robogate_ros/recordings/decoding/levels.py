"""Decodes the messages of a Boolean signal to levels, and detects when the signal falls silent."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.cell_sections import TopicDetectorSection
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.clocks import MIN_TIME_NS, JointClock
from robogate_ros.recordings.decoding.layouts import BOOL
from robogate_ros.recordings.decoding.raw import RawBatch

MAX_PENDING_MESSAGES = 100  # that wait for the first joint state
# A level is periodic once it has been repeated MIN_REPEAT_COUNT times in a row, over at least
# MIN_PERIODIC_DURATION_NS, with no gap above MAX_PERIOD_NS. Any other is sent on change.
MIN_REPEAT_COUNT = 4
MIN_PERIODIC_DURATION_NS = NS_PER_S
MAX_PERIOD_NS = 5 * NS_PER_S // 2  # An OPC UA bridge leaves up to 2 s between messages.
# A periodic signal is silent after this many of its longest gaps, and MIN_SILENCE_NS.
MAX_MISSED_PERIODS = 3
MIN_SILENCE_NS = NS_PER_S // 2
SIGNAL_KEYS = {"gripper": "grasp_signal", "busy": "cycle", "outcome": "success_detector"}


def collect_boolean_signals(profile: Profile, spec: Spec | None = None) -> dict[str, BooleanSignal]:
    """Return the Boolean signals of `profile` and `spec`, by the name of their stream.

    A relative topic of `spec` is left as it is, so that a node can apply its namespace.
    """
    signals: dict[str, BooleanSignal] = {}
    if (grasp_signal := profile.gripper.grasp_signal) and profile.topics.gripper:
        signals["gripper"] = grasp_signal.model_copy(update={"topic": profile.topics.gripper})
    if spec and spec.cycle:
        signals["busy"] = spec.cycle
    if spec and isinstance(spec.success_detector, TopicDetectorSection):
        signals["outcome"] = spec.success_detector
    return signals


def is_event_signal(signal: BooleanSignal) -> bool:
    """Return whether each message of `signal` is an event, and no level lasts between them."""
    return isinstance(signal, TopicDetectorSection) and signal.mode == "event"


class LevelDecoder:
    """The state of one Boolean signal. Header stamps are ignored: a PLC has its own clock.

    Args:
        signal: Its topic and its rule.

    Attributes:
        topic: The absolute name of its topic.
        error: Why its last message has no level, or "".
        max_joint_lag_s: An edge that is received more than this after the last joint state has no
            known time, so a NaN precedes it.
    """

    def __init__(self, signal: BooleanSignal) -> None:
        self.topic = "/" + signal.topic.lstrip("/")
        self.error = ""
        self.max_joint_lag_s = math.inf
        self._signal = signal
        self._readers: dict[str, Callable[[bytes], Any]] = {}  # by type name
        self._last_payload: bytes | None = None
        self._last_payload_level: float | None = None
        self._has_value = self._has_timeline = False
        self._pending: list[tuple[int, float]] = []  # each level with its receipt time in ns
        self._watchdog = _SilenceWatchdog(is_enabled=not is_event_signal(signal))

    @property
    def fault(self) -> str:
        """Why the level is currently unknown although messages have arrived, or ""."""
        if self._watchdog.is_silent:
            return f"{self.topic} has fallen silent"
        return self.error if math.isnan(self._watchdog.level) else ""

    def add_batch(self, batch: RawBatch) -> None:
        """Decode `batch`, the next messages on the signal's topic."""
        for payload, receipt_ns in zip(batch.payloads, batch.received_ns, strict=True):
            if payload != self._last_payload:
                self._last_payload = payload
                self._last_payload_level = self._decode_level(batch, payload)
            if self._last_payload_level is not None:
                self._pending.append((receipt_ns, self._last_payload_level))

    def pop_levels(self, clock: JointClock, now_ns: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the (N,) times in ns and the (N, 1) levels since the previous call.

        Args:
            clock: The timeline. A message has the time of the last joint state before it.
            now_ns: The time of the latest joint state, or None if the timeline has not started.

        Returns:
            A level is 1, 0, or NaN for an unreadable message and for the start of a silence.
        """
        samples: list[tuple[int, float]] = []
        if now_ns is None:
            del self._pending[:-MAX_PENDING_MESSAGES]
        else:
            if not self._has_timeline:
                self._has_timeline = True
                self._drop_history(clock)
            if self._pending:
                samples = self._pop_messages(clock)
            if self._watchdog.is_overdue(now_ns):
                last_receipts_ns = clock.find_preceding_messages(np.array([-MIN_TIME_NS]))[0]
                samples += self._watchdog.confirm_silence(int(last_receipts_ns[0]))
        times_ns = np.array([time_ns for time_ns, _ in samples], dtype=np.int64)
        return times_ns, np.array([level for _, level in samples]).reshape(-1, 1)

    def _pop_messages(self, clock: JointClock) -> list[tuple[int, float]]:
        messages, self._pending = self._pending, []
        received_ns = np.array([receipt_ns for receipt_ns, _ in messages], dtype=np.int64)
        joint_receipts_ns, _, times_ns = clock.find_preceding_messages(received_ns)
        is_in_gap = (received_ns - joint_receipts_ns > self.max_joint_lag_s * NS_PER_S).tolist()
        samples, watchdog = [], self._watchdog
        for index, time_ns in enumerate(times_ns.tolist()):
            receipt_ns, level = messages[index]
            if watchdog.is_overdue(time_ns):
                samples += watchdog.confirm_silence(receipt_ns)
            if is_in_gap[index] and level != watchdog.level:
                samples.append((time_ns, math.nan))
            watchdog.add_message(time_ns, receipt_ns, level)
            samples.append((time_ns, level))
        return samples

    def _drop_history(self, clock: JointClock) -> None:
        """Keep the last message before the first joint state: a latched topic replays old edges."""
        first_receipt_ns = clock.find_preceding_messages(np.array([MIN_TIME_NS]))[0][0]
        early_count = sum(receipt_ns < first_receipt_ns for receipt_ns, _ in self._pending)
        del self._pending[: max(early_count - 1, 0)]

    def _decode_level(self, batch: RawBatch, payload: bytes) -> float | None:
        """Return the level of `payload`, or None if that message is about something else."""
        # Imported here, because rosbags takes 0.1 s to import and most cells have no such signal.
        from robogate_ros.recordings.decoding.message_fields import KeyAbsent

        try:
            value = self._get_reader(batch)(payload)
            # A relay or the simulator publishes the level itself, in place of the vendor's type.
            is_level = batch.type_name == BOOL and self._signal.field not in (None, "data")
            level = value != self._signal.invert if is_level else self._signal.compute_level(value)
        except KeyAbsent as error:
            if not self._has_value:
                self.error = f"{self.topic}: {error}"
            return None
        except ValueError as error:
            self.error = f"{self.topic}: {error}"
            return math.nan
        self.error, self._has_value = "", True
        return float(level)

    def _get_reader(self, batch: RawBatch) -> Callable[[bytes], Any]:
        from robogate_ros.recordings.decoding.message_fields import FieldReader

        if batch.type_name not in self._readers:
            path = () if batch.type_name == BOOL else self._signal.field_path
            try:
                self._readers[batch.type_name] = FieldReader(batch, path).read_value
            except ValueError as error:  # Cached, because parsing a definition takes milliseconds.
                self._readers[batch.type_name] = _build_failing_reader(str(error))
        return self._readers[batch.type_name]


class _SilenceWatchdog:
    """Learns at which levels a signal is periodic. Only there can it be seen to fall silent."""

    def __init__(self, is_enabled: bool) -> None:
        self.level = 0.0
        self.is_silent = False
        self._is_enabled = is_enabled
        self._periodic_levels: set[float] = set()
        self._last_time_ns: int | None = None
        self._last_receipt_ns = self._longest_gap_ns = 0
        self._repeat_count = self._run_duration_ns = 0  # of the current run of equal levels

    def add_message(self, time_ns: int, receipt_ns: int, level: float) -> None:
        gap_ns = math.inf if self._last_time_ns is None else max(time_ns - self._last_time_ns, 0)
        if level == self.level and gap_ns <= MAX_PERIOD_NS and not self.is_silent:
            self._longest_gap_ns = max(self._longest_gap_ns, int(gap_ns))
            self._run_duration_ns += int(gap_ns)
            self._repeat_count += 1
            # True is often brief. Its repetition is enough, if false is known to be periodic.
            if (level and self._periodic_levels) or (
                self._is_enabled
                and self._repeat_count >= MIN_REPEAT_COUNT
                and self._run_duration_ns >= MIN_PERIODIC_DURATION_NS
            ):
                self._periodic_levels.add(level)
        else:
            self._repeat_count = self._run_duration_ns = 0
        self._last_time_ns, self.level, self.is_silent = time_ns, level, False
        self._last_receipt_ns = receipt_ns

    def is_overdue(self, time_ns: int) -> bool:
        is_watched = self.level in self._periodic_levels and not self.is_silent
        return is_watched and time_ns > self._deadline_ns

    def confirm_silence(self, receipt_ns: int) -> list[tuple[int, float]]:
        """Return the NaN sample that starts a silence, if it has lasted on the wall clock too.

        A simulator can cover the whole timeout while one message is in transit.
        """
        self.is_silent = receipt_ns - self._last_receipt_ns > MIN_SILENCE_NS
        return [(self._deadline_ns, math.nan)] if self.is_silent else []

    @property
    def _deadline_ns(self) -> int:
        timeout_ns = max(MIN_SILENCE_NS, MAX_MISSED_PERIODS * self._longest_gap_ns)
        return (self._last_time_ns or 0) + timeout_ns


def _build_failing_reader(message: str) -> Callable[[bytes], Any]:
    def raise_error(payload: bytes) -> Any:
        raise ValueError(message)

    return raise_error
