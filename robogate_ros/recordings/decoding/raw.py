"""Serialized messages, as subscriptions and bags both deliver them."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class RawBatch:
    """Consecutive serialized messages of one topic."""

    topic: str
    type_name: str  # such as sensor_msgs/msg/JointState
    payloads: list[bytes]
    received_ns: list[int]  # the receiver's wall clock, one per message
    ros1: bool = False  # ROS 1 serialization instead of CDR
    definition: str = ""  # the type's .msg text with its dependencies, as a bag stores it, if known
    is_transient_local: bool = False  # whether a late subscriber receives the last message


def merge_batches(batches: Iterable[RawBatch]) -> list[RawBatch]:
    """Concatenate the non-empty `batches` of each topic and type, in order of first appearance."""
    groups: dict[tuple[str, str], list[RawBatch]] = {}
    for batch in batches:
        if batch.payloads:
            groups.setdefault((batch.topic, batch.type_name), []).append(batch)
    return [
        group[0] if len(group) == 1 else _concatenate_batches(group) for group in groups.values()
    ]


def _concatenate_batches(group: list[RawBatch]) -> RawBatch:
    payloads = [payload for batch in group for payload in batch.payloads]
    received_ns = [time_ns for batch in group for time_ns in batch.received_ns]
    first = group[0]  # `dataclasses.replace` is slow, and this runs in every poll.
    details = first.ros1, first.definition, first.is_transient_local
    return RawBatch(first.topic, first.type_name, payloads, received_ns, *details)
