"""Preflight checks of a live ROS graph: topics, types, duplicate publishers and QoS."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from robogate_ros.domain.robot import Profile
from robogate_ros.recordings.decoding.routes import select_topics
from robogate_ros.recordings.preflight.findings import FindingLevel, PreflightFinding
from robogate_ros.recordings.preflight.topic_checks import GRIPPER_KEYWORDS, check_topics

# Pairs of (offered, requested) QoS policies that DDS does not match.
_INCOMPATIBLE_POLICIES = (("best effort", "reliable"), ("volatile", "transient local"))


@dataclass(frozen=True)
class TopicEndpoint:
    """A publisher or a subscriber."""

    node_name: str  # Fully qualified.
    type_name: str
    policies: tuple[str, ...]  # Its reliability and durability, such as "best effort".


class GraphReader(Protocol):
    """Queries on the ROS graph. None of them blocks."""

    def list_published_types(self) -> dict[str, str]:
        """Return a message type for each topic that has a publisher. It may be a subscriber's."""

    def list_publishers(self, topic: str) -> list[TopicEndpoint]:
        """Return the publishers of `topic`."""

    def list_subscribers(self, topic: str) -> list[TopicEndpoint]:
        """Return the subscribers of `topic`."""

    def is_type_installed(self, type_name: str) -> bool:
        """Return whether the message type `type_name` can be imported."""


def check_endpoints(graph: GraphReader, profile: Profile) -> list[PreflightFinding]:
    """Check the current `graph` against the topics that `profile` expects."""
    topic_types = graph.list_published_types()
    publishers_by_topic = {
        topic: graph.list_publishers(topic)
        for topic in topic_types.keys() & profile.topics.group_roles_by_topic().keys()
    }
    topic_types |= {
        topic: publishers[0].type_name
        for topic, publishers in publishers_by_topic.items()
        if publishers
    }
    findings = check_topics(profile, topic_types)
    for subscription in select_topics(profile, topic_types):
        topic, type_name = subscription.topic, subscription.type_name
        if topic not in topic_types:
            continue
        if not graph.is_type_installed(type_name):
            findings.append(build_missing_type_finding("warning", topic, type_name))
        publishers = publishers_by_topic.get(topic) or graph.list_publishers(topic)
        if subscription.roles[0] in ("joints", "wrench", "gripper"):
            findings += _check_publishers(topic, len(subscription.roles), publishers)
        findings += _check_qos(topic, publishers, graph.list_subscribers(topic))
    if topic_types and not any(finding.check == "qos" for finding in findings):
        findings.append(PreflightFinding("ok", "qos", "every subscriber matches its publisher"))
    return findings


def build_missing_type_finding(level: FindingLevel, topic: str, type_name: str) -> PreflightFinding:
    """Return the finding of that `level` for a `topic` whose `type_name` is not installed."""
    text = f"{topic} cannot be read, since {type_name} is not installed here"
    fix = f"source the workspace that has {type_name.split('/')[0]}"
    return PreflightFinding(level, "types", text, fix)


def _check_publishers(
    topic: str, role_count: int, publishers: Sequence[TopicEndpoint]
) -> Iterator[PreflightFinding]:
    """Allow one publisher for each role that shares `topic`, such as the joints and the gripper."""
    names = sorted(publisher.node_name for publisher in publishers)
    text = f"{topic} is published by {' and '.join(names)}"
    has_gripper_node = any(keyword in name for keyword in GRIPPER_KEYWORDS for name in names)
    if any("joint_state_publisher" in name for name in names):
        fix = "joint_state_publisher makes poses up: stop it, or name the driver's own topic"
        yield PreflightFinding("fault", "publishers", text, fix)
    elif len(names) > role_count:
        fix = "stop the second publisher, or give it another topic"
        yield PreflightFinding("fault", "publishers", text, fix)
    elif len(set(names)) > 1 and not has_gripper_node:
        fix = "if the second publisher is not the gripper's, stop it"
        yield PreflightFinding("warning", "publishers", text, fix)
    elif names:
        yield PreflightFinding("ok", "publishers", text)


def _check_qos(
    topic: str, publishers: Sequence[TopicEndpoint], subscribers: Sequence[TopicEndpoint]
) -> Iterator[PreflightFinding]:
    for publisher in publishers:
        for subscriber in subscribers:
            for offered, requested in _INCOMPATIBLE_POLICIES:
                if offered in publisher.policies and requested in subscriber.policies:
                    text = (
                        f"QoS mismatch: {subscriber.node_name} hears nothing on {topic}, since it "
                        f"asks for {requested} and {publisher.node_name} offers {offered}"
                    )
                    fix = f"subscribe as {offered}, or publish as {requested}"
                    yield PreflightFinding("fault", "qos", text, fix)
                    break
