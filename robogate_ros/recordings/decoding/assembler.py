"""Assembling `Signals` from raw messages, for both live topics and bags.

The result does not depend on how the messages are divided into batches. Invalid samples are
dropped, and reported in a fault event.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.bursts import MIN_TIME_NS, BurstRespacer
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import NS_PER_S, PERCENT_PER_UNIT
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.clocks import JointClock, TopicClock
from robogate_ros.recordings.decoding.commands import CommandMultiplexer, TimedPositions
from robogate_ros.recordings.decoding.events import EventQueue
from robogate_ros.recordings.decoding.freeze_detector import FreezeDetector
from robogate_ros.recordings.decoding.geometry import CellGeometry
from robogate_ros.recordings.decoding.joint_states import JointStateReader
from robogate_ros.recordings.decoding.levels import (
    SIGNAL_KEYS,
    LevelDecoder,
    collect_boolean_signals,
)
from robogate_ros.recordings.decoding.raw import RawBatch, merge_batches
from robogate_ros.recordings.decoding.routes import MESSAGE_TYPES_BY_ROLE, get_command_topics
from robogate_ros.recordings.decoding.samples import DecodedSamples, decode_values
from robogate_ros.recordings.decoding.wire import BatchDecoder, MessageBlock

# Messages that are buffered until the arm's first joint state starts the timeline: per topic, and
# on the joints' topic if the gripper shares it.
MAX_BUFFERED_MESSAGES = 5000
MAX_BUFFERED_GRIPPER_MESSAGES = 20
MIN_GRASP_STEP_NS = 1000
_DEFAULT_RATE_HZ = 500.0
_BASE_CLOCK = "the external axes"  # which may share a topic, and so its stamps, with the gripper
_MANUAL_STOPS = ("emergency stop", "user stop")
_STOP_ROLES = ("safety_mode", "program_running", "robot_state")
_EVENT_ROLES = (*_STOP_ROLES, "description", "done", "marks")


class SignalAssembler:
    """Converts a cell's messages to signals, with `t` in seconds since `origin_ns`.

    Args:
        profile: The robot, and the topic of each role.
        origin_ns: The stamp at which t = 0. By default it is the first joint stamp.

    Attributes:
        geometry: The kinematics and the mounting, with the cell's robot description applied.
    """

    def __init__(self, profile: Profile, origin_ns: int | None = None) -> None:
        self.profile = profile
        self.geometry = CellGeometry(profile)
        self._level_decoders: dict[str, LevelDecoder] = {}  # by the name of their stream
        self.set_boolean_signals(collect_boolean_signals(profile))
        topics = profile.topics.model_copy(update=dict.fromkeys(self._level_decoders))
        self._roles_by_topic = (
            dict.fromkeys(get_command_topics(profile), ("command",)) | topics.group_roles_by_topic()
        )
        self._decoders: dict[tuple[str, str], BatchDecoder] = {}
        self._events = EventQueue()
        self._report_fault = self._events.report_fault
        self._freeze_detector = FreezeDetector()
        self.reset_origin(origin_ns)

    def reset_origin(self, origin_ns: int | None = None) -> None:
        """Start a new timeline at `origin_ns`, or at the next joint stamp if it is None.

        Stop states and the freeze detector persist: a sensor may fail between trials.
        """
        self.origin_ns = origin_ns
        self._joint_clock = JointClock(self.profile.topics.joints, self._report_fault)
        self._topic_clocks = {
            topic: TopicClock(topic, self._joint_clock, self._report_fault)
            for topic in (*self._roles_by_topic, _BASE_CLOCK)
        }
        self._respacers = {
            name: BurstRespacer(self.profile.rates.get("joints", _DEFAULT_RATE_HZ))
            for name in ("joints", "wrench", "command", "gripper", "base")
        }
        self._joint_readers: dict[str, JointStateReader] = {}
        self._commands = CommandMultiplexer(self.profile)
        self._buffered_batches: list[RawBatch] = []
        self._events.reset_timeline()
        self._latest_joint_time_ns: int | None = None
        self._latest_grasp_time_ns = MIN_TIME_NS

    def add_spec_signals(self, spec: Spec) -> None:
        """Also decode the `cycle` and `success_detector` topics of `spec`."""
        self.set_boolean_signals(collect_boolean_signals(self.profile, spec))
        if spec.cycle:  # A bag has no watchdog that would void a cycle which ends in a gap.
            self._level_decoders["busy"].max_joint_lag_s = spec.monitor.max_gap

    def set_boolean_signals(self, signals: Mapping[str, BooleanSignal]) -> None:
        """Decode `signals`, each into the stream that its key names."""
        self._level_decoders |= {name: LevelDecoder(signal) for name, signal in signals.items()}

    @property
    def signal_topics(self) -> list[str]:
        """The topics of the Boolean signals, which may have any type."""
        return list(dict.fromkeys(decoder.topic for decoder in self._level_decoders.values()))

    @property
    def signal_errors(self) -> dict[str, str]:
        """Why each Boolean signal's last message is unreadable, by its key in a spec or profile."""
        decoders = self._level_decoders.items()
        return {SIGNAL_KEYS[name]: decoder.error for name, decoder in decoders if decoder.error}

    @property
    def latest_stamp_ns(self) -> int | None:
        """The latest joint stamp, as published."""
        return self._joint_clock.latest_stamp_ns

    @property
    def robot_description(self) -> str | None:
        """The last URDF received."""
        return self.geometry.description

    @property
    def burst_spacing_s(self) -> float:
        """The time between the bursts in which the joints or the wrench were stamped, or 0."""
        return max(self._respacers[name].burst_spacing_s for name in ("joints", "wrench"))

    @property
    def stop_reason(self) -> str | None:
        """The driver's reason why the arm cannot move now, or None."""
        return next((state[1] for state in self._events.stop_states.values() if state), None)

    @property
    def is_emergency_stopped(self) -> bool:
        """Whether a person has pressed the emergency stop, or a Franka's user stop."""
        states = self._events.stop_states.values()
        return any(state and state[1] in _MANUAL_STOPS for state in states)

    def assemble_signals(self, batches: Sequence[RawBatch]) -> Signals:
        """Decode the next `batches`, ignoring those of an unknown topic or of the wrong type."""
        streams: dict[str, Stream] = {}
        stream_batches, gripper_batches = [], []
        measured = None
        for decoder in self._level_decoders.values():
            for batch in batches:
                if batch.topic == decoder.topic:
                    decoder.add_batch(batch)
        merged_batches = merge_batches([*self._buffered_batches, *batches])
        for batch in merged_batches:
            roles = self._roles_by_topic.get(batch.topic)
            if not roles or batch.type_name not in MESSAGE_TYPES_BY_ROLE[roles[0]]:
                continue
            if roles[0] == "joints":
                measured = self._read_joints(batch, "gripper" in roles, streams)
                gripper_batches = [batch] if "gripper" in roles else []
            elif roles[0] in _EVENT_ROLES:
                self._read_events(batch, roles[0])
            elif roles[0] != "linear_axes":
                stream_batches.append((batch, roles[0]))
                if "robot_state" in roles:  # It has the wrench too.
                    self._read_events(batch, "robot_state")
        if self._joint_clock.latest_stamp_ns is None:
            self._buffered_batches = [
                *(_get_tail(batch, MAX_BUFFERED_GRIPPER_MESSAGES) for batch in gripper_batches),
                *(_get_tail(batch, MAX_BUFFERED_MESSAGES) for batch, _ in stream_batches),
            ]
        else:
            self._buffered_batches = []
            for batch, role in stream_batches:
                self._read_stream(batch, role, streams)
            self._read_mounting(merged_batches, measured, streams)
        if commands := self._commands.pop_commands(measured):
            self._set_stream(
                streams, "command", self._respace_times("command", *commands), commands[1]
            )
        if self._level_decoders:
            self._read_levels(measured, streams)
        return Signals(**streams, events=self._events.pop_events(self._joint_clock, self.origin_ns))

    def _read_levels(self, measured: TimedPositions | None, streams: dict[str, Stream]) -> None:
        if measured:
            self._latest_joint_time_ns = int(measured[0][-1])
        for name, decoder in self._level_decoders.items():
            times_ns, levels = decoder.pop_levels(self._joint_clock, self._latest_joint_time_ns)
            if name == "gripper":  # Its stream has increasing times and no NaN, as a width's has.
                is_known = ~np.isnan(levels[:, 0])
                if measured and (decoder.fault or not is_known.all()):
                    reason = decoder.fault or f"a level on {decoder.topic} is missing"
                    self._report_fault(f"grasp_signal: {reason}", measured[1][-1:])
                times_ns, levels = self._separate_grasp_times(times_ns[is_known]), levels[is_known]
            self._set_stream(streams, name, times_ns, levels)

    def _separate_grasp_times(self, times_ns: np.ndarray) -> np.ndarray:
        offsets_ns = np.arange(1, len(times_ns) + 1) * MIN_GRASP_STEP_NS
        floors_ns = np.maximum(times_ns - offsets_ns, self._latest_grasp_time_ns)
        times_ns = np.maximum.accumulate(floors_ns) + offsets_ns
        self._latest_grasp_time_ns = int(times_ns.max(initial=self._latest_grasp_time_ns))
        return times_ns

    def _decode_batch(self, batch: RawBatch) -> tuple[list[MessageBlock], np.ndarray]:
        """Return the blocks of valid messages, and the receipt times of all messages in ns."""
        key = batch.topic, batch.type_name
        if key not in self._decoders:
            self._decoders[key] = BatchDecoder(layouts.LAYOUT_PARSERS[batch.type_name], batch.ros1)
        blocks, invalid_rows = self._decoders[key].decode_blocks(batch.payloads)
        received_ns = np.array(batch.received_ns, dtype=np.int64)
        if invalid_rows:
            self._report_fault(f"unreadable messages on {batch.topic}", received_ns[invalid_rows])
        return blocks, received_ns

    def _decode_joint_states(
        self, batch: RawBatch, read_arm: bool, read_gripper: bool
    ) -> tuple[DecodedSamples | None, DecodedSamples | None]:
        if batch.topic not in self._joint_readers:
            reader = JointStateReader(self.profile, batch.topic, self._report_fault)
            self._joint_readers[batch.topic] = reader
        return self._joint_readers[batch.topic].read_positions(
            *self._decode_batch(batch), read_arm, read_gripper
        )

    def _read_joints(
        self, batch: RawBatch, has_gripper: bool, streams: dict[str, Stream]
    ) -> TimedPositions | None:
        """Add the joints' topic to `streams`, and return the accepted arm positions."""
        arm, widths = self._decode_joint_states(batch, read_arm=True, read_gripper=has_gripper)
        measured = None
        if arm and arm.stamps_ns is not None:
            times_ns, accepted = self._joint_clock.assign_times(arm.stamps_ns, arm.received_ns)
            if self.origin_ns is None:
                self.origin_ns = self._joint_clock.first_stamp_ns
            if len(times_ns):
                positions = arm.values[accepted]
                times_ns = self._respace_times("joints", times_ns, positions)
                measured = times_ns, arm.received_ns[accepted], positions
                self._set_stream(streams, "joints", times_ns, positions)
        if self._joint_clock.latest_stamp_ns is not None:
            self._add_samples(streams, "gripper", batch.topic, widths)
        return measured

    def _read_stream(self, batch: RawBatch, role: str, streams: dict[str, Stream]) -> None:
        if role == "gripper" and batch.type_name == layouts.JOINT_STATE:
            _, widths = self._decode_joint_states(batch, read_arm=False, read_gripper=True)
            self._add_samples(streams, role, batch.topic, widths)
            return
        blocks, received_ns = self._decode_batch(batch)
        clock = self._topic_clocks[batch.topic]
        if batch.type_name == layouts.TRAJECTORY:
            self._commands.add_trajectories(blocks, received_ns, clock)
        elif batch.type_name == layouts.TWIST_STAMPED:
            twists = self._decode_finite_values(batch.topic, blocks, received_ns)
            self._add_samples(streams, "twist", batch.topic, twists)
        elif role == "command":
            self._commands.add_positions(batch.topic, blocks, received_ns, clock)
        elif samples := self._decode_finite_values(batch.topic, blocks, received_ns):
            if role == "speed_scaling":
                samples.values /= PERCENT_PER_UNIT  # UR publishes a percentage.
                self._commands.add_speed_scaling(samples)
            elif role == "wrench":
                samples = self._validate_wrenches(samples, batch.topic)
            self._add_samples(streams, role, batch.topic, samples)

    def _validate_wrenches(self, samples: DecodedSamples, topic: str) -> DecodedSamples:
        """Drop the readings that stand for a missing value, and report a frozen sensor."""
        values = samples.values
        if self.profile.wrench.zero_is_missing and np.count_nonzero(values) < values.size:
            samples = samples.select_rows(np.count_nonzero(values, axis=1) > 0)
        if len(samples.values):
            frozen_ns = self._freeze_detector.detect_frozen_samples(samples)
            self._report_fault(f"the wrench on {topic} is frozen", frozen_ns)
        return samples

    def _decode_finite_values(
        self, topic: str, blocks: list[MessageBlock], received_ns: np.ndarray
    ) -> DecodedSamples | None:
        samples = decode_values(blocks, received_ns)
        if samples:
            samples, dropped_ns = samples.drop_nonfinite()
            self._report_fault(f"NaN values on {topic}", dropped_ns)
        return samples

    def _read_events(self, batch: RawBatch, role: str) -> None:
        blocks, received_ns = self._decode_batch(batch)
        if role in _STOP_ROLES:
            self._events.add_stop_messages(role, blocks, received_ns)
            return
        messages: list[tuple[int, str]] = []  # each with its row in the batch
        for block in blocks:
            rows = np.arange(len(received_ns))[block.rows]
            if batch.type_name == layouts.BOOL:
                rows = rows[block.read_field("values")[:, 0] > 0]
            messages += [(row, block.layout.text) for row in rows]
        for row, text in sorted(messages):
            if role == "description":
                self.geometry.apply_description(text)
            elif role == "done":
                self._events.add_done(received_ns[row])
            else:
                self._events.add_mark(text, received_ns[row])

    def _read_mounting(
        self, batches: list[RawBatch], measured: TimedPositions | None, streams: dict[str, Stream]
    ) -> None:
        """Add the base's translation to `streams`, and report a mounting that is unknown."""
        if reader := self.geometry.axis_reader:
            for batch in batches:
                if (batch.topic, batch.type_name) == (reader.topic, layouts.JOINT_STATE):
                    offsets = reader.read_offsets(*self._decode_batch(batch))
                    self._add_samples(streams, "base", _BASE_CLOCK, offsets)
            if measured:
                reader.update_fault(measured[1])
        if measured and (fault := self.geometry.mounting_fault):
            self._report_fault(fault, measured[1])

    def _add_samples(
        self, streams: dict[str, Stream], name: str, topic: str, samples: DecodedSamples | None
    ) -> None:
        """Map `samples` to the timeline, and store them as `streams[name]`."""
        if samples and len(samples.received_ns):
            clock = self._topic_clocks[topic]
            times_ns, accepted = clock.assign_times(samples.stamps_ns, samples.received_ns)
            values = samples.values[accepted]
            self._set_stream(streams, name, self._respace_times(name, times_ns, values), values)

    def _set_stream(
        self, streams: dict[str, Stream], name: str, times_ns: np.ndarray, values: np.ndarray
    ) -> None:
        if len(times_ns):
            streams[name] = Stream((times_ns - self.origin_ns) / NS_PER_S, values)

    def _respace_times(self, name: str, times_ns: np.ndarray, values: np.ndarray) -> np.ndarray:
        respacer = self._respacers.get(name)
        return respacer.respace_times(times_ns, values) if respacer and len(times_ns) else times_ns


def _get_tail(batch: RawBatch, count: int) -> RawBatch:
    return replace(batch, payloads=batch.payloads[-count:], received_ns=batch.received_ns[-count:])
