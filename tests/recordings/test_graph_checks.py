"""The preflight checks of publishers and QoS, on a graph given as data."""

import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.recordings.preflight.graph_checks import TopicEndpoint, check_endpoints

PROFILE = load_profile("ur5e")
JOINT_STATE = "sensor_msgs/msg/JointState"
DEFAULT_POLICIES = ("reliable", "volatile")


class JointTopicGraph:
    """A graph whose only topic is the joint states."""

    def __init__(self, publishers, subscribers=()):
        self._publishers, self._subscribers = publishers, subscribers

    def list_published_types(self):
        return {PROFILE.topics.joints: JOINT_STATE}

    def list_publishers(self, topic):
        return self._publishers

    def list_subscribers(self, topic):
        return self._subscribers

    def is_type_installed(self, type_name):
        return True


def list_levels(graph, check):
    return [finding.level for finding in check_endpoints(graph, PROFILE) if finding.check == check]


@pytest.mark.parametrize(
    ("node_names", "expected_level"),
    [
        (["/driver"], "ok"),
        (["/driver", "/robotiq_broadcaster"], "ok"),
        (["/driver", "/other"], "warning"),
        (["/driver", "/gripper", "/other"], "fault"),
        (["/joint_state_publisher"], "fault"),
    ],
)
def test_joint_topic_allows_only_the_gripper_as_a_second_publisher(node_names, expected_level):
    publishers = [TopicEndpoint(name, JOINT_STATE, DEFAULT_POLICIES) for name in node_names]
    assert list_levels(JointTopicGraph(publishers), "publishers") == [expected_level]


@pytest.mark.parametrize(
    ("offered", "requested", "expected_level"),
    [
        (("reliable", "transient local"), ("best effort", "volatile"), "ok"),
        (("best effort", "volatile"), DEFAULT_POLICIES, "fault"),
        (DEFAULT_POLICIES, ("reliable", "transient local"), "fault"),
        (("best effort", "volatile"), ("reliable", "transient local"), "fault"),
    ],
)
def test_qos_check_reports_one_fault_for_an_incompatible_pair(offered, requested, expected_level):
    publisher = TopicEndpoint("/driver", JOINT_STATE, offered)
    subscriber = TopicEndpoint("/policy", JOINT_STATE, requested)
    assert list_levels(JointTopicGraph([publisher], [subscriber]), "qos") == [expected_level]
