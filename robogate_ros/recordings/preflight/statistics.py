"""The statistics of a cell's messages that preflight checks, accumulated in constant memory."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from robogate_ros.domain.signals import LEVEL_NAMES, STREAM_NAMES, Signals, Stream
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.raw import RawBatch, merge_batches
from robogate_ros.recordings.decoding.wire import BatchDecoder
from robogate_ros.recordings.preflight.load_sampler import LoadSampler, ToolLoads

INITIAL_WINDOW_S = 1.0  # of samples that are retained, to estimate the wrench's noise and bias
SMALL_SAMPLE_COUNT = 20  # No conclusion is drawn about the values of this many samples or fewer.
_MAX_DISTINCT_NAMES = 64  # joint names and frame ids per topic
MAX_STOP_COUNT = 1000
_MIN_OUTAGE_S = 1.0
_MAX_INSPECTED_MESSAGES = 400  # of each batch, for their names and stamps
_INSPECTED_TYPES = (layouts.JOINT_STATE, layouts.WRENCH_STAMPED)
_BURST_INTERVAL_FRACTION = 0.25  # of the mean interval between stamps


@dataclass
class StreamStatistics:
    """Statistics of a stream's valid samples. Times are in seconds."""

    count: int = 0
    unknown_count: int = 0  # NaN samples, with which a Boolean signal marks a silence
    first_time: float = 0.0
    last_time: float = 0.0
    max_gap: float = 0.0
    max_gap_start: float = 0.0
    min_values: np.ndarray = field(default_factory=lambda: np.array(np.inf))
    max_values: np.ndarray = field(default_factory=lambda: np.array(-np.inf))

    @property
    def rate_hz(self) -> float:
        """The mean sample rate, without the longest gap if that is an outage."""
        duration_s = self.last_time - self.first_time
        if self.count > SMALL_SAMPLE_COUNT and self.max_gap > _MIN_OUTAGE_S:
            return (self.count - 2) / (duration_s - self.max_gap)
        return (self.count - 1) / duration_s if self.count > 1 else 0.0

    @property
    def is_constant(self) -> bool:
        """Whether there are enough samples to judge, and all are identical."""
        return self.count > SMALL_SAMPLE_COUNT and bool((self.min_values == self.max_values).all())

    def add_samples(self, stream: Stream) -> None:
        """Accumulate the non-empty `stream`, which follows all earlier samples in time."""
        if not self.count:
            self.first_time = self.last_time = float(stream.t[0])
        gaps = np.diff(stream.t, prepend=self.last_time)
        if gaps.max() > self.max_gap:
            self.max_gap = float(gaps.max())
            self.max_gap_start = float(stream.t[gaps.argmax()]) - self.max_gap
        self.count, self.last_time = self.count + len(stream), float(stream.t[-1])
        self.unknown_count += int(np.isnan(stream.values[:, 0]).sum())
        self.min_values = np.fmin(self.min_values, np.fmin.reduce(stream.values))
        self.max_values = np.fmax(self.max_values, np.fmax.reduce(stream.values))


@dataclass
class TopicStatistics:
    """Statistics of all of a topic's messages, valid or not."""

    count: int = 0
    first_receipt_ns: int = 0
    last_receipt_ns: int = 0
    joint_names: dict[str, None] = field(default_factory=dict)  # in order of appearance
    frame_ids: set[str] = field(default_factory=set)
    length_mismatch: str = ""  # the numbers of names and of positions, if they differ
    has_stamps: bool = False
    # Of the largest block of messages:
    latency_s: float = 0.0  # the median from stamp to receipt
    burst_period_s: float = 0.0  # between bursts of stamps, or 0 if they are evenly spaced
    _block_size: int = 0

    def add_receipts(self, batch: RawBatch) -> None:
        """Count the messages of the non-empty `batch`."""
        if not self.count:
            self.first_receipt_ns = batch.received_ns[0]
        self.count += len(batch.payloads)
        self.last_receipt_ns = batch.received_ns[-1]

    def inspect_messages(self, batch: RawBatch, decoder: BatchDecoder) -> None:
        """Accumulate the first messages of `batch`, using the topic's `decoder`."""
        count = _MAX_INSPECTED_MESSAGES
        for block in decoder.decode_blocks(batch.payloads[:count])[0]:
            names = block.layout.names
            self.length_mismatch = self.length_mismatch or block.layout.text
            if len(self.joint_names) + len(self.frame_ids) < _MAX_DISTINCT_NAMES:
                self.joint_names |= dict.fromkeys(names)
                self.frame_ids.add(block.layout.frame)
            if "stamp" in block.layout.fields and (stamps_ns := block.read_times_ns()).any():
                self.has_stamps = True
                if len(stamps_ns) > self._block_size:
                    latencies_ns = np.array(batch.received_ns[:count])[block.rows] - stamps_ns
                    self.latency_s = float(np.median(latencies_ns)) / NS_PER_S
                    self.burst_period_s = _estimate_burst_period(stamps_ns)
                    self._block_size = len(stamps_ns)


class PreflightStatistics:
    """The statistics of all streams and topics of a cell.

    Args:
        assembler: Decodes the cell's messages. It has the profile, and any Boolean signals.
    """

    def __init__(self, assembler: SignalAssembler) -> None:
        self.profile, self.assembler = assembler.profile, assembler
        self.streams = {name: StreamStatistics() for name in STREAM_NAMES + LEVEL_NAMES}
        self.topics: dict[str, TopicStatistics] = defaultdict(TopicStatistics)
        self.fault_times: dict[str, float] = {}  # s: the first time of each fault or stop, by text
        self.stop_times: list[float] = []  # s, of the first `MAX_STOP_COUNT` stops
        self.signal_errors: dict[str, str] = {}  # why a Boolean signal was unreadable, by its key
        self.initial_signals = Signals()  # the joints and the wrench in `INITIAL_WINDOW_S`
        self._load_sampler = LoadSampler()
        self._decoders: dict[tuple[str, str], BatchDecoder] = {}

    def add_batches(self, batches: Sequence[RawBatch], signals: Signals) -> None:
        """Accumulate the next `batches` of messages, and the `signals` that they decode to."""
        for batch in merge_batches(batches):
            self.topics[batch.topic].add_receipts(batch)
            if batch.type_name in _INSPECTED_TYPES:
                key = batch.topic, batch.type_name
                parse_layout = layouts.LAYOUT_PARSERS[batch.type_name]
                decoder = self._decoders.setdefault(key, BatchDecoder(parse_layout, batch.ros1))
                self.topics[batch.topic].inspect_messages(batch, decoder)
        for name, stream_statistics in self.streams.items():
            if len(stream := getattr(signals, name)):
                stream_statistics.add_samples(stream)
        for event in signals.events:
            if event.kind in ("fault", "stop"):
                self.fault_times.setdefault(event.text, event.t)
            if event.kind == "stop" and len(self.stop_times) < MAX_STOP_COUNT:
                self.stop_times.append(event.t)
        self.signal_errors = self.assembler.signal_errors | self.signal_errors
        self._load_sampler.add_signals(signals)
        end_time = self.streams["wrench"].first_time + INITIAL_WINDOW_S
        initial = Signals(signals.joints, signals.wrench).between(-np.inf, end_time)
        self.initial_signals = Signals.concatenate([self.initial_signals, initial])

    def compute_loads(self) -> ToolLoads:
        """Return a sample of the loads on the tool, under the cell's own kinematics."""
        return self._load_sampler.compute_loads(self.assembler.geometry.profile)


def _estimate_burst_period(stamps_ns: np.ndarray) -> float:
    """Return the typical long interval in s, if most intervals are far below the mean. Else 0."""
    intervals_s = np.diff(stamps_ns) / NS_PER_S
    if len(intervals_s) <= SMALL_SAMPLE_COUNT or intervals_s.mean() <= 0:
        return 0.0
    is_long = intervals_s > _BURST_INTERVAL_FRACTION * intervals_s.mean()
    has_bursts = 3 <= is_long.sum() <= 0.6 * len(intervals_s)  # Fewer long intervals are gaps.
    return float(np.median(intervals_s[is_long])) if has_bursts else 0.0
