"""Helpers for raw subscriptions that are drained directly, without an executor."""

from collections.abc import Sequence
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy


class DisabledCallbackGroup(MutuallyExclusiveCallbackGroup):
    """Keeps its entities out of the executor's wait set."""

    def can_execute(self, entity: object) -> bool:
        return False


def match_publisher_qos(
    publishers: Sequence[Any], depth: int, *, allow_latched: bool = True
) -> QoSProfile:
    """Return the strongest QoS that is compatible with all publishers of a topic.

    Args:
        publishers: The result of `Node.get_publishers_info_by_topic`.
        depth: The length of the subscription's queue.
        allow_latched: Whether to request the messages from before the subscription.
    """
    offers = [publisher.qos_profile for publisher in publishers]
    is_reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
    is_latched = allow_latched and all(
        offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers
    )
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
    )
