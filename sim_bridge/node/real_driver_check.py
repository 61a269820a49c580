"""Refuses to run beside a real driver, whose arm a policy meant for the simulator would move."""

from rclpy.node import Node

from robogate_ros.domain.errors import Refused
from robogate_ros.domain.robot import Profile
from robogate_ros.recordings.decoding.routes import get_command_topics
from robogate_ros.ros.runtime import resolve_name


def require_no_real_driver(node: Node, profile: Profile) -> None:
    """Check the ROS graph for a real driver.

    Args:
        node: The simulator's node, whose own publishers are not counted.
        profile: The robot, with its topics and controllers.

    Raises:
        Refused: Another node publishes one of the driver's topics, or is one of its controllers.
    """
    topics = profile.topics
    own_topics = [publisher.topic_name for publisher in node.publishers]
    for name in filter(None, (topics.joints, topics.wrench, topics.gripper)):
        topic = resolve_name(node, name)
        if node.count_publishers(topic) > own_topics.count(topic):
            raise _build_refusal(f"another node already publishes {topic}")
    controllers = {topic.split("/")[-2] for topic in get_command_topics(profile)}
    for name in controllers.intersection(node.get_node_names()) - {"servo_node"}:
        raise _build_refusal(f"the controller {name} is running")


def _build_refusal(finding: str) -> Refused:
    return Refused(
        f"{finding} in this ROS domain, so a real arm may be listening: "
        "give the simulator a domain of its own by changing or unsetting ROS_DOMAIN_ID"
    )
