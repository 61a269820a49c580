"""Tells from the ROS graph whether the simulator has found no real driver in its domain."""

from rclpy.node import Node

from robogate_ros.domain import ros_names
from robogate_ros.ros.runtime import resolve_name


def is_simulator_ready(node: Node) -> bool:
    """Return whether `node` sees the publisher that the simulator creates after that check."""
    publishers = node.get_publishers_info_by_topic(resolve_name(node, ros_names.RESULT))
    return any(publisher.node_name == ros_names.SIMULATOR_NODE for publisher in publishers)
