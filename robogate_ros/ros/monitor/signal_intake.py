"""Receives the Boolean signals' topics in serialized form, whatever their type and QoS.

A subscription takes the QoS that its publishers offer: a signal that is sent on change needs a
reliable one, a latched one needs a transient local one, and neither matches every publisher.
"""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rclpy.subscription import Subscription

from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.ros.intake import import_message_type
from robogate_ros.ros.runtime import SENSOR_QOS
from robogate_ros.ros.subscriptions import DisabledCallbackGroup, match_publisher_qos
from robogate_ros.system.periodic_timer import PeriodicTimer

GRAPH_UPDATE_PERIOD_S = 0.1
HISTORY_DURATION_S = 0.1  # within which a latched publisher has replayed all its messages
_MSG_NAMES = {"boolean": "bool", "float": "float32", "double": "float64", "octet": "byte"}
_FIELD_TYPE = re.compile(r"(?P<sequence>sequence<)?(?P<name>[\w/]+)[^\[]*(?P<size>\[\d+\])?")


class _Channel:
    """One subscription. Of the messages that a latched publisher replays, it keeps the last."""

    def __init__(self, subscription: Subscription, template: RawBatch, is_reliable: bool) -> None:
        self.subscription, self.template, self.is_reliable = subscription, template, is_reliable
        self._history_end_ns = time.time_ns() if template.is_transient_local else 0
        self._history_payload: bytes | None = None
        self._release_time = 0.0
        self._payloads: list[bytes] = []  # taken, and received after the last cutoff
        self._received_ns: list[int] = []

    def take_batch(self, cutoff_ns: int) -> RawBatch:
        payloads, received_ns = self._payloads, self._received_ns
        with self.subscription.handle:
            while message := self.subscription.handle.take_message(
                self.subscription.msg_type, True
            ):
                payload, info = message
                if 0 < info["source_timestamp"] < self._history_end_ns and not payloads:
                    if self._history_payload is None:
                        self._release_time = time.monotonic() + HISTORY_DURATION_S
                    self._history_payload = payload
                else:
                    payloads.append(payload)
                    received_ns.append(info["received_timestamp"] or cutoff_ns)
        if self._history_payload and (payloads or time.monotonic() >= self._release_time):
            # Twice the same level shows that it is a state and no edge, in a recording too.
            payloads[:0] = [self._history_payload] * 2
            received_ns[:0] = (received_ns[:1] or [cutoff_ns]) * 2
            self._history_payload = None
        if payloads:
            self._history_end_ns = 0
        count, now_ns = len(payloads), time.time_ns()
        while count and cutoff_ns < received_ns[count - 1] <= now_ns:  # later: the clock stepped
            count -= 1
        self._payloads, self._received_ns = payloads[count:], received_ns[count:]
        return replace(self.template, payloads=payloads[:count], received_ns=received_ns[:count])


class SignalIntake:
    """Subscribes to each topic when it gets a publisher, and stays subscribed when that ends.

    Args:
        node: Owns the subscriptions.
        topics: For each resolved topic name, whether its last earlier message is valid.

    Attributes:
        errors: Why a topic cannot be received, by topic.
    """

    def __init__(self, node: Node, topics: Mapping[str, bool]) -> None:
        self._node, self._topics = node, topics
        self._callback_group = DisabledCallbackGroup()
        self._channels: dict[str, _Channel] = {}
        self._graph_timer = PeriodicTimer(GRAPH_UPDATE_PERIOD_S)
        self.errors: dict[str, str] = {}
        self._update_subscriptions()

    def drain_batches(self, cutoff_ns: int | None = None) -> list[RawBatch]:
        """Remove and return the messages so far, as one batch for each topic.

        Args:
            cutoff_ns: The last receipt time to include, on the wall clock. The default is now.
        """
        cutoff_ns = cutoff_ns or time.time_ns()
        batches = [channel.take_batch(cutoff_ns) for channel in self._channels.values()]
        if self._topics and self._graph_timer.is_due():
            self._update_subscriptions()
        return [batch for batch in batches if batch.payloads]

    def _update_subscriptions(self) -> None:
        for topic, has_level in self._topics.items():
            if publishers := self._node.get_publishers_info_by_topic(topic):
                self._update_subscription(topic, has_level, publishers)

    def _update_subscription(self, topic: str, has_level: bool, publishers: list[Any]) -> None:
        type_name = publishers[0].topic_type
        qos = match_publisher_qos(publishers, SENSOR_QOS.depth, allow_latched=has_level)
        is_reliable = qos.reliability == ReliabilityPolicy.RELIABLE
        is_latched = qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
        if channel := self._channels.get(topic):
            template = channel.template  # A weaker subscription still matches, and is kept.
            if (
                template.type_name in {publisher.topic_type for publisher in publishers}
                and channel.is_reliable <= is_reliable
                and template.is_transient_local <= is_latched
            ):
                return
            self._node.destroy_subscription(self._channels.pop(topic).subscription)
        if (message_type := import_message_type(type_name)) is None:
            package = type_name.split("/")[0]
            self.errors[topic] = f"{topic} has the type {type_name}, but {package} is not installed"
            return
        self.errors.pop(topic, None)
        subscription = self._node.create_subscription(
            message_type, topic, lambda _: None, qos, callback_group=self._callback_group, raw=True
        )
        definition = build_definition(message_type)
        template = RawBatch(topic, type_name, [], [], False, definition, is_latched)
        self._channels[topic] = _Channel(subscription, template, is_reliable)


def build_definition(message_type: Any) -> str:
    """Return the .msg text of the class `message_type` with its dependencies, as bags store it."""
    sections, pending, known_names = [], [("", message_type)], set()
    for heading, section_type in pending:
        lines = []
        for field, field_type in section_type.get_fields_and_field_types().items():
            match = _FIELD_TYPE.match(field_type)
            assert match, field_type
            name = _MSG_NAMES.get(match["name"], match["name"])
            lines.append(f"{name}{'[]' if match['sequence'] else match['size'] or ''} {field}\n")
            if "/" in name and name not in known_names:
                known_names.add(name)
                nested_type = import_message_type(name.replace("/", "/msg/"))
                pending.append((f"{'=' * 80}\nMSG: {name}\n", nested_type))
        sections.append(heading + "".join(lines))
    return "".join(sections)
