"""Scores a bag with the decoder and the stream monitor that score live topics."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

from robogate_ros.domain.assessment import Alarm, Assessment
from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Event, Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.monitoring.bag_images import BagImageReader
from robogate_ros.monitoring.decoder import CellDecoder
from robogate_ros.monitoring.events import (
    AlarmRaised,
    IdleSignalsChecked,
    StreamEvent,
    TrialContext,
    TrialEnded,
    TrialStarted,
)
from robogate_ros.monitoring.late_stops import LateStopReported
from robogate_ros.monitoring.segmenters.explicit import ExplicitSegmenter
from robogate_ros.monitoring.segmenters.factory import create_cycle_segmenter
from robogate_ros.monitoring.segmenters.motion import MotionSegmenter
from robogate_ros.monitoring.segmenters.protocol import CycleSegmenter
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from robogate_ros.monitoring.unscored_intervals import (
    MIN_GAP_S,
    UnscoredInterval,
    UnscoredTimeTracker,
)
from robogate_ros.recordings.bags.bag import BagReader
from robogate_ros.recordings.decoding.raw import RawBatch, merge_batches
from robogate_ros.recordings.file_names import is_trial_recording
from robogate_ros.recordings.preflight.bag_checks import check_bag_statistics, list_decoded_topics
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.spec_checks import resolve_topic
from robogate_ros.recordings.preflight.statistics import PreflightStatistics
from robogate_ros.recordings.preflight.topic_checks import suggest_signal_topic
from robogate_ros.scoring.anomaly.nominal_model import NominalModel

SegmentationMode = Literal["auto", "whole", "cycles"]
_Chunk = tuple[Signals, list[RawBatch]]  # with the last message of each topic
MAX_TRIAL_DURATION_S = 120.0  # "auto" segments a longer bag into cycles
MIN_CHUNK_MESSAGES = 1000  # Fewer take as long to process.
MAX_EARLY_EVENTS = 100  # buffered before the first joint state
MAX_CONDITION_VALUE = 1e6


@dataclass(frozen=True)
class ScoredTrial:
    """One trial or cycle of a bag.

    Attributes:
        start: Its first joint timestamp, in seconds from the bag's first joint state.
        end: Its last joint timestamp, on the same clock.
        assessment: The scorer's result, without the trace and the training episode, which would
            accumulate over a long bag.
    """

    start: float
    end: float
    assessment: Assessment


@dataclass
class BagScores:
    """The result for one bag. Times are in seconds from its first joint state.

    Attributes:
        trials: The trials or cycles, in order.
        idle_alarms: The alarms between cycles.
        unscored_intervals: All time that is in no trial, in order.
        findings: The faults and warnings of the preflight checks.
    """

    trials: list[ScoredTrial]
    idle_alarms: list[Alarm]
    unscored_intervals: list[UnscoredInterval]
    findings: list[PreflightFinding]

    @property
    def unscored_until(self) -> float | None:
        """If the arm moved before the first complete cycle, the end of that motion."""
        first_start = self.trials[0].start if self.trials else math.inf
        end_times = [
            interval.end
            for interval in self.unscored_intervals
            if interval.reason == "motion" and interval.start < first_start
        ]
        return max(end_times, default=None)


def score_bag(
    bag: BagReader,
    spec: Spec,
    profile: Profile,
    conditions: Conditions,
    *,
    reference: NominalModel | None = None,
    mode: SegmentationMode = "auto",
    on_progress: Callable[[float], object] = lambda fraction: None,
) -> BagScores:
    """Score the trials or cycles of a bag.

    Args:
        bag: The open bag.
        spec: The task, the limits and the scorer's settings.
        profile: The robot and its topics. A valid robot description in the bag overrides its
            kinematics.
        conditions: The known condition values, in the units of the spec.
        reference: The nominal model for the anomaly scores.
        mode: "whole" scores the bag as one trial, and "cycles" segments it by the spec's
            `cycle`, or else by the arm's motion. Without `cycle`, "auto" is "whole" for at most one
            cycle and MAX_TRIAL_DURATION_S, unless a success detector needs that cycle's end.
        on_progress: Called with the fraction of the bag that has been read, from 0 to 1.

    Raises:
        BadInput: The bag has no joint states, or no messages of `cycle`; or the spec's Python
            detector cannot be loaded.
    """
    reader = _SignalReader(bag, spec, profile, on_progress)
    segmenter, chunks = _create_segmenter(spec, profile, mode, reader.read_chunks())
    if mode != "whole" and spec.cycle:
        _require_cycle_topic(bag, resolve_topic(spec.cycle.topic))
    monitor = StreamMonitor(
        spec,
        reader.decoder.profile,
        segmenter,
        default_trial=TrialContext(0, conditions, reference),
        get_image_loader=BagImageReader(bag, spec).get_image_loader,
    )
    collector = _ScoreCollector()
    with closing(monitor):
        for signals, batches in chunks:
            monitor.profile = reader.decoder.profile
            collector.add_events(monitor.process_signals(signals, batches))
        collector.add_events(monitor.finish_stream(has_trial_ended=is_trial_recording(bag.path)))
    trial_spans = [(trial.start, trial.end) for trial in collector.trials]
    intervals = collector.unscored_time.list_intervals(trial_spans, *reader.compute_time_span())
    return BagScores(collector.trials, collector.idle_alarms, intervals, reader.list_problems())


def build_bag_conditions(spec: Spec, values: Mapping[str, float]) -> Conditions:
    """Return the conditions that are known for a bag.

    Args:
        spec: Supplies the values of the fixed conditions.
        values: Values, in the spec's units, of its conditions and of those that its `object` names.

    Raises:
        BadInput: `values` has another name, or a value that is out of range.
    """
    object_names = [name for _, name in spec.object if isinstance(name, str)]
    valid_names = list(dict.fromkeys([*object_names, *spec.conditions]))
    for name, value in values.items():
        if name not in valid_names:
            raise build_unknown_name_error("condition", name, valid_names)
        min_value = 0 if name in object_names else -MAX_CONDITION_VALUE
        if not min_value < value < MAX_CONDITION_VALUE:
            raise BadInput(
                f"--set {name} should be a number above {min_value:,.0f} and below "
                f"{MAX_CONDITION_VALUE:,.0f}, got {value:g}"
            )
    fixed_values = {
        name: value
        for name, value in spec.conditions.items()
        if not isinstance(value, RangeCondition | ChoiceCondition)
    }
    return {**fixed_values, **values}


class _SignalReader:
    """Decodes a bag once, for both the scorer and the preflight checks."""

    def __init__(
        self, bag: BagReader, spec: Spec, profile: Profile, on_progress: Callable[[float], object]
    ) -> None:
        self.decoder = CellDecoder(profile)
        self.decoder.assembler.add_spec_signals(spec)
        self._bag, self._spec, self._on_progress = bag, spec, on_progress
        self._statistics = PreflightStatistics(self.decoder.assembler)

    def read_chunks(self) -> Iterator[_Chunk]:
        """Yield the signals from the first joint state on, with any earlier events."""
        bag, assembler = self._bag, self.decoder.assembler
        early_events: tuple[Event, ...] = ()
        for batches in _join_small_reads(bag.read_batches(list_decoded_topics(bag, assembler))):
            signals = self.decoder.decode_batches(batches)
            self._statistics.add_batches(batches, signals)
            self._on_progress(bag.read_fraction)
            if assembler.latest_stamp_ns is None:
                early_events = (early_events + signals.events)[:MAX_EARLY_EVENTS]
                continue
            # The last joint state relates the signals' times to the receipts of camera images.
            last_messages = [
                replace(batch, payloads=batch.payloads[-1:], received_ns=batch.received_ns[-1:])
                for batch in batches
            ]
            yield replace(signals, events=early_events + signals.events), last_messages
            early_events = ()
        if assembler.latest_stamp_ns is None:
            causes = "".join(
                f"\n  {finding.text}. Fix: {finding.fix}"
                for finding in self.list_problems()
                if finding.level == "fault" or finding.check == "file"
            )
            raise BadInput(f"{bag.path} has no joint states to score{causes}")

    def list_problems(self) -> list[PreflightFinding]:
        findings = check_bag_statistics(self._bag, self._statistics, self._spec)
        return [finding for finding in findings if finding.level != "ok"]

    def compute_time_span(self) -> tuple[float, float]:
        """Return the span in s of the joint states, extended to that of the other streams."""
        statistics = self._statistics
        topics = statistics.profile.topics
        joints = statistics.topics[topics.joints]
        messages = [statistics.topics[topic or ""] for topic in (topics.wrench, topics.command)]
        messages = [joints, *(topic for topic in messages if topic.count)]
        lead_ns = joints.first_receipt_ns - min(topic.first_receipt_ns for topic in messages)
        trail_ns = max(topic.last_receipt_ns for topic in messages) - joints.last_receipt_ns
        lead_s, trail_s = (
            ns / NS_PER_S * (ns > MIN_GAP_S * NS_PER_S) for ns in (lead_ns, trail_ns)
        )
        return 0.0 - lead_s, statistics.streams["joints"].last_time + trail_s


def _join_small_reads(reads: Iterator[list[RawBatch]]) -> Iterator[list[RawBatch]]:
    pending: list[RawBatch] = []
    message_count = 0
    for batches in reads:
        pending += batches
        message_count += sum(len(batch.payloads) for batch in batches)
        if message_count >= MIN_CHUNK_MESSAGES:
            yield merge_batches(pending)
            pending, message_count = [], 0
    if pending:
        yield merge_batches(pending)


def _require_cycle_topic(bag: BagReader, topic: str) -> None:
    if topic not in bag.topic_types:
        fix = suggest_signal_topic("cycle.topic", topic, bag.topic_types)
        raise BadInput(
            f"{bag.path} has no messages on {topic}, the spec's `cycle`: {fix}; "
            "or pass --cut whole to score it as one trial"
        )


def _create_segmenter(
    spec: Spec, profile: Profile, mode: SegmentationMode, chunks: Iterator[_Chunk]
) -> tuple[CycleSegmenter, Iterator[_Chunk]]:
    """Read ahead in `chunks`, and return the segmenter for `mode` and the complete stream."""
    # The first chunk raises if there are no joint states, and includes the robot description.
    lookahead = [next(chunks)]
    is_single_trial = mode == "whole" or (
        mode == "auto" and not spec.cycle and _is_single_trial(spec, profile, lookahead, chunks)
    )
    stream = chain(iter(lookahead), chunks)  # an exhausted iterator releases its list
    if not is_single_trial:
        return create_cycle_segmenter(spec, profile), stream
    segmenter = ExplicitSegmenter()
    segmenter.start_cycle()
    return segmenter, stream


def _is_single_trial(
    spec: Spec, profile: Profile, lookahead: list[_Chunk], chunks: Iterator[_Chunk]
) -> bool:
    """Move items from `chunks` to `lookahead` until the result is known."""
    segmenter, cycle_count = MotionSegmenter(spec, profile), 0
    while True:
        signals, _ = lookahead[-1]
        for segment in segmenter.split_signals(signals):
            cycle_count += segment.starts_cycle
            if segment.ends_cycle and spec.success_detector:
                return False  # The cell may have been reset by the end of the bag.
        is_too_long = signals.joints.t.max(initial=0.0) > MAX_TRIAL_DURATION_S
        if cycle_count + segmenter.has_omitted_cycle > 1 or is_too_long:
            return False
        if (chunk := next(chunks, None)) is None:
            return True
        lookahead.append(chunk)


class _ScoreCollector:
    def __init__(self) -> None:
        self.trials: list[ScoredTrial] = []
        self.idle_alarms: list[Alarm] = []
        self._late_stop: LateStopReported | None = None  # until its trial has been emitted
        self.unscored_time = UnscoredTimeTracker()

    def _apply_late_stop(self) -> None:
        stop = self._late_stop
        if stop and self.trials and (trial := self.trials[-1]).start == stop.start_time:
            self.trials[-1] = replace(trial, assessment=stop.amend_assessment(trial.assessment))
            self._late_stop = None

    def add_events(self, events: list[StreamEvent]) -> None:
        for event in events:
            if isinstance(event, TrialStarted):
                self.unscored_time.start_trial()
            elif isinstance(event, TrialEnded):
                assessment = replace(event.assessment, trace={}, lesson="")
                self.trials.append(ScoredTrial(event.start_time, event.end_time, assessment))
                self._apply_late_stop()
            elif isinstance(event, LateStopReported):
                self._late_stop = event
                self._apply_late_stop()
            elif isinstance(event, AlarmRaised) and event.trial_id is None:
                self.idle_alarms.append(event.alarm)
            elif isinstance(event, IdleSignalsChecked):
                self.unscored_time.add_idle_signals(event.signals)
