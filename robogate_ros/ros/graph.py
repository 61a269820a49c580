"""Reads the ROS graph for the preflight checks."""

from typing import Any

from rclpy.node import Node

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.driver_topics import resolve_driver_topics
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.graph_checks import TopicEndpoint, check_endpoints
from robogate_ros.ros.intake import import_message_type


class NodeGraphReader:
    """A `GraphReader` of what `node` has discovered."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def list_published_types(self) -> dict[str, str]:
        """Return a message type for each topic that has a publisher."""
        return {
            topic: type_names[0]
            for topic, type_names in self._node.get_topic_names_and_types()
            if type_names and self._node.count_publishers(topic)
        }

    def list_publishers(self, topic: str) -> list[TopicEndpoint]:
        """Return the publishers of `topic`."""
        return list(map(_convert_endpoint, self._node.get_publishers_info_by_topic(topic)))

    def list_subscribers(self, topic: str) -> list[TopicEndpoint]:
        """Return the subscribers of `topic`."""
        return list(map(_convert_endpoint, self._node.get_subscriptions_info_by_topic(topic)))

    def is_type_installed(self, type_name: str) -> bool:
        """Return whether the message type `type_name` can be imported."""
        return import_message_type(type_name) is not None


def check_graph(node: Node, profile: Profile) -> list[PreflightFinding]:
    """Check what `node` has discovered so far against `profile`, without blocking."""
    graph = NodeGraphReader(node)
    return check_endpoints(graph, resolve_driver_topics(profile, graph.list_published_types()))


def _convert_endpoint(info: Any) -> TopicEndpoint:
    # `info` is a TopicEndpointInfo, whose module has a different name from Lyrical on.
    policies = (info.qos_profile.reliability, info.qos_profile.durability)
    return TopicEndpoint(
        f"{info.node_namespace.rstrip('/')}/{info.node_name}",
        info.topic_type,
        tuple(policy.name.lower().replace("_", " ") for policy in policies),
    )
