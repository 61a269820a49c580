"""Preflight checks of the topics that exist in a cell's ROS graph or in a bag."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from robogate_ros.domain.robot import Profile
from robogate_ros.recordings.decoding.routes import MESSAGE_TYPES_BY_ROLE, get_command_topics
from robogate_ros.recordings.preflight.findings import PreflightFinding

GRIPPER_KEYWORDS = ("gripper", "robotiq", "hand", "finger")  # in the names of topics and nodes
_REQUIRED_ROLES = ("joints", "wrench")
# The consequence of each optional topic's absence.
_OPTIONAL_ROLES = {
    "gripper": "its width is unknown, so each trial needs a label",
    "command": "tracking error is not scored",
    "safety_mode": "a protective stop shows only in the other signals",
    "robot_state": "a reflex shows only as missing messages",
}


def check_topics(profile: Profile, topic_types: Mapping[str, str]) -> list[PreflightFinding]:
    """Check that the topic of each role exists and has a supported type.

    Args:
        profile: Names the topic of each role.
        topic_types: The message type of each topic that has a publisher, or messages in a bag.
    """
    return [
        finding
        for role, topic in profile.topics
        for finding in _check_role(profile, role, topic, topic_types)
    ]


def _check_role(
    profile: Profile, role: str, topic: str | None, topic_types: Mapping[str, str]
) -> Iterator[PreflightFinding]:
    is_required = role in _REQUIRED_ROLES
    if role == "gripper" and profile.gripper.kind == "vacuum":
        yield _check_grasp_topic(topic, topic_types)
        return
    if role == "command":
        topic = next((name for name in get_command_topics(profile) if name in topic_types), topic)
    if not topic:
        if is_required:
            text = f"the profile names no {role} topic"
            yield PreflightFinding("fault", "topics", text, _suggest_topic(role, "", topic_types))
    elif topic not in topic_types:
        text, fix = f"no {role} on {topic}", _suggest_topic(role, topic, topic_types)
        if is_required:
            if profile.family == "ur" and any("/franka" in name for name in topic_types):
                fix = "this looks like a Franka: set `robot` to fr3 or panda"
            yield PreflightFinding("fault", "topics", text, fix)
        elif role in _OPTIONAL_ROLES:
            yield PreflightFinding("warning", "topics", f"{text}: {_OPTIONAL_ROLES[role]}", fix)
    elif topic_types[topic] not in MESSAGE_TYPES_BY_ROLE[role]:
        fix = f"set topics.{role} to a topic of type {' or '.join(MESSAGE_TYPES_BY_ROLE[role])}"
        yield PreflightFinding("fault", "types", f"{topic} is a {topic_types[topic]}", fix)
    elif is_required or role in _OPTIONAL_ROLES:
        yield PreflightFinding("ok", "topics", f"{role}: {topic} ({topic_types[topic]})")


def _check_grasp_topic(topic: str | None, topic_types: Mapping[str, str]) -> PreflightFinding:
    if topic and topic in topic_types:
        return PreflightFinding("ok", "topics", f"grasp_signal: {topic} ({topic_types[topic]})")
    problem = f"no grasp_signal on {topic}" if topic else "the profile has no grasp_signal"
    return PreflightFinding(
        "fault" if topic else "warning",
        "topics",
        f"{problem}: the scorer cannot tell whether an object is held",
        suggest_signal_topic("gripper.grasp_signal.topic", topic or "", topic_types),
    )


def suggest_signal_topic(key: str, missing_topic: str, topic_types: Mapping[str, str]) -> str:
    """Return the fix for `missing_topic`, the value of `key`, from the names in `topic_types`."""
    name = missing_topic.rpartition("/")[2]
    candidates = [topic for topic in sorted(topic_types) if name and topic.endswith(f"/{name}")]
    candidates = candidates or get_close_matches(missing_topic, list(topic_types), cutoff=0.7)
    alternatives = f" (perhaps to {' or '.join(candidates[:3])})" if candidates else ""
    return f"start or record its publisher, or set {key}{alternatives}"


def _suggest_topic(role: str, missing_topic: str, topic_types: Mapping[str, str]) -> str:
    """Return the fix for `missing_topic`, from the existing topics of the role's typical types."""
    typical_types = MESSAGE_TYPES_BY_ROLE[role][: 4 if role == "command" else 1]
    candidates = sorted(
        topic for topic, type_name in topic_types.items() if type_name in typical_types
    )
    if role == "gripper":  # The arm's own topics are poor guesses.
        named = [topic for topic in candidates if any(word in topic for word in GRIPPER_KEYWORDS)]
        if not any(topic.endswith(missing_topic) for topic in candidates):
            if named:
                return f"set topics.gripper in the spec to {' or '.join(named[:6])}"
            return "start or record the gripper's driver, or set the profile's gripper.kind"
    namespaces = [
        topic.removesuffix(missing_topic)
        for topic in candidates
        if missing_topic and topic.endswith(missing_topic)
    ]
    if namespaces:
        return f"set `namespace: {' or '.join(namespaces)}` in your profile"
    if candidates:
        return f"set topics.{role} in the spec to the correct one of: {', '.join(candidates[:6])}"
    return (
        f"start or record the driver's {typical_types[0]} topic; "
        "for a live cell, check ROS_DOMAIN_ID"
    )
