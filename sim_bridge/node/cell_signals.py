"""Publishes what a cell's gripper, PLC and program report: Boolean signals and stage marks."""

from collections.abc import Callable, Iterator
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import String

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.decoding.levels import (
    SIGNAL_KEYS,
    collect_boolean_signals,
    is_event_signal,
)
from robogate_ros.ros.runtime import RELIABLE_QOS, resolve_name
from sim_bridge.node.level_messages import LevelEncoder

REPEAT_PERIOD_S = 0.05  # on the cell's clock

TimedMessage = tuple[float, Callable[[Any], None], Any]  # time in s, how to send it, the message


class CellSignalPublisher:
    """Publishes each level when it changes, and repeats it, as a PLC bridge does.

    The signals are `gripper`, `busy` and `outcome`. One that is not declared is not published.

    Attributes:
        publishers: Those of all its topics.
    """

    def __init__(self, node: Node, profile: Profile, spec: Spec) -> None:
        """Create publishers on `node` for the grasp signal of `profile`, and the signals of `spec`.

        Raises:
            BadInput: A signal is on a topic that `node` already publishes with another type.
        """
        signals = collect_boolean_signals(profile, spec)
        self._topics = {name: resolve_name(node, signal.topic) for name, signal in signals.items()}
        self._levels = {
            name: False for name, signal in signals.items() if not is_event_signal(signal)
        }
        used_topics = {publisher.topic_name for publisher in node.publishers}
        self._outputs: dict[str, tuple[Publisher, LevelEncoder]] = {}  # by topic
        for name, topic in self._topics.items():
            if topic in used_topics:
                raise BadInput(
                    f"{SIGNAL_KEYS[name]} is on {topic}, where the simulator publishes its "
                    "driver's messages; give the signal a topic of its own"
                )
            if topic not in self._outputs:
                encoder = LevelEncoder(
                    {n: s for n, s in signals.items() if self._topics[n] == topic}
                )
                publisher = node.create_publisher(encoder.message_class, topic, RELIABLE_QOS)
                self._outputs[topic] = publisher, encoder
        self.publishers = [publisher for publisher, _ in self._outputs.values()]
        self._mark_publisher = None
        if profile.topics.marks and spec.task == "tending":
            self._mark_publisher = node.create_publisher(String, profile.topics.marks, RELIABLE_QOS)
            self.publishers.append(self._mark_publisher)
        self._is_mark_open = False
        self._next_repeat_time = 0.0

    @property
    def message_rate(self) -> float:
        """Messages per second, over all topics."""
        return len(self._outputs) / REPEAT_PERIOD_S

    def set_level(self, name: str, level: bool) -> None:
        """Publish the `level` of the signal `name` now, if that signal has levels."""
        if name in self._levels:
            self._levels[name] = level
            send, message = self._build_levels(self._topics[name])
            send(message)

    def report_outcome(self, success: bool) -> None:
        """End any open stage, and publish a cycle's `success` as a level or as one event."""
        if self._is_mark_open and self._mark_publisher is not None:
            self._mark_publisher.publish(String())
            self._is_mark_open = False
        self.set_level("outcome", success)
        if "outcome" in self._topics.keys() - self._levels.keys():
            publisher, encoder = self._outputs[self._topics["outcome"]]
            publisher.publish(encoder.build_message({"outcome": success}))

    def list_messages(self, signals: Signals) -> list[TimedMessage]:
        """Return the messages that are due during the block `signals`."""
        return [*self._iter_marks(signals), *self._iter_levels(signals)]

    def _iter_marks(self, signals: Signals) -> Iterator[TimedMessage]:
        marks = [event for event in signals.events if event.kind in ("mark_begin", "mark_end")]
        # A name also closes the stage before it, so only the last mark at each time is sent.
        for event in {event.t: event for event in marks}.values():
            if self._mark_publisher is not None:
                self._is_mark_open = event.kind == "mark_begin"
                name = event.text if self._is_mark_open else ""
                yield event.t, self._mark_publisher.publish, String(data=name)

    def _iter_levels(self, signals: Signals) -> Iterator[TimedMessage]:
        topics = dict.fromkeys(self._topics[name] for name in self._levels)
        if not topics:
            return
        has_grasp_signal = "gripper" in self._levels
        stream = signals.gripper if has_grasp_signal else signals.joints
        for t, value in zip(stream.t.tolist(), stream.values[:, :1].ravel(), strict=True):
            has_changed = has_grasp_signal and bool(value) != self._levels["gripper"]
            if has_changed:
                self._levels["gripper"] = bool(value)
            if has_changed or t >= self._next_repeat_time:
                self._next_repeat_time = t + REPEAT_PERIOD_S - 1e-6
                for topic in topics:
                    yield t, *self._build_levels(topic)

    def _build_levels(self, topic: str) -> tuple[Callable[[Any], None], Any]:
        publisher, encoder = self._outputs[topic]
        levels = {
            name: level for name, level in self._levels.items() if self._topics[name] == topic
        }
        return publisher.publish, encoder.build_message(levels)
