"""Selecting which topics of a cell or a bag to read, and with which roles."""

from collections.abc import Mapping
from dataclasses import dataclass

from robogate_ros.domain.robot import Profile
from robogate_ros.recordings.decoding import layouts

FORWARD_TOPIC = "/forward_position_controller/commands"
TWIST_TOPIC = "/servo_node/delta_twist_cmds"

_FRANKA_STATE_TYPES = (layouts.FRANKA_STATE, layouts.PANDA_STATE)
# The first type of each role is assumed until the topic is advertised.
MESSAGE_TYPES_BY_ROLE = {
    "joints": (layouts.JOINT_STATE,),
    "wrench": (layouts.WRENCH_STAMPED, layouts.WRENCH, *_FRANKA_STATE_TYPES),
    "gripper": (layouts.JOINT_STATE, layouts.FLOAT),
    "command": (
        layouts.CONTROLLER_STATE,
        layouts.TRAJECTORY,
        layouts.FLOAT_ARRAY,
        layouts.TWIST_STAMPED,
        layouts.JOINT_STATE,
    ),
    "linear_axes": (layouts.JOINT_STATE,),
    "speed_scaling": (layouts.FLOAT,),
    "safety_mode": (layouts.SAFETY_MODE,),
    "program_running": (layouts.BOOL,),
    "robot_state": _FRANKA_STATE_TYPES,
    "description": (layouts.STRING,),
    "done": (layouts.BOOL, layouts.EMPTY),
    "marks": (layouts.STRING,),
}
TRANSIENT_LOCAL_ROLES = ("safety_mode", "program_running", "description")


@dataclass(frozen=True)
class TopicSubscription:
    """A topic to read."""

    topic: str
    type_name: str
    roles: tuple[str, ...]
    is_transient_local: bool  # whether its QoS durability delivers the last earlier message


def select_topics(profile: Profile, topic_types: Mapping[str, str]) -> list[TopicSubscription]:
    """Return the topics to read, with the joints' topic last.

    The profile's topics are included before they are advertised: a Fast DDS discovery server tells
    a plain client only of the publishers that match its subscriptions. All advertised command
    topics are included, because only their messages show which is in use.

    Args:
        profile: Names the topic of each role.
        topic_types: The message type of each topic in the ROS graph or in a bag.
    """
    subscriptions = []
    # A vacuum gripper's topic is a Boolean signal, which may have any type.
    skipped_roles = ("command", "gripper") if profile.gripper.kind == "vacuum" else ("command",)
    for topic, roles in profile.topics.group_roles_by_topic().items():
        roles = tuple(role for role in roles if role not in skipped_roles)
        if not roles:
            continue
        valid_types = MESSAGE_TYPES_BY_ROLE[roles[0]]
        type_name = topic_types.get(topic, valid_types[0])
        if type_name in valid_types:
            is_transient_local = roles[0] in TRANSIENT_LOCAL_ROLES
            subscriptions.append(TopicSubscription(topic, type_name, roles, is_transient_local))
    command_topics = get_command_topics(profile)
    for topic in command_topics:
        # Humble's control loop logs a warning each second while `state` has a subscriber.
        successor = f"{topic.removesuffix('/state')}/controller_state"
        if successor in command_topics and successor in topic_types:
            continue
        if (type_name := topic_types.get(topic, "")) in MESSAGE_TYPES_BY_ROLE["command"]:
            subscriptions.append(TopicSubscription(topic, type_name, ("command",), False))
    return sorted(subscriptions, key=lambda subscription: "joints" in subscription.roles)


def get_command_topics(profile: Profile) -> list[str]:
    """Return the topics that may carry the arm's commands, in descending priority.

    If the command topic of `profile` is a controller's state, the standard command topics in the
    same namespace are included. Any other topic is returned alone.
    """
    topic = profile.topics.command
    if not topic or not topic.endswith("/controller_state"):
        return [topic] if topic else []
    controller = topic.removesuffix("/controller_state")
    namespace, controller_name = controller.rsplit("/", 1)
    controllers = [controller, f"{namespace}/joint_trajectory_controller"]
    if controller_name == "panda_arm_controller":
        controllers.append(f"{namespace}/fer_arm_controller")
    suffixes = ("controller_state", "state", "joint_trajectory")
    topics = [f"{prefix}/{suffix}" for suffix in suffixes for prefix in controllers]
    return list(dict.fromkeys([*topics, namespace + FORWARD_TOPIC, namespace + TWIST_TOPIC]))
