"""The markers on the wire, and the RViz configuration that displays them."""

import pytest
import yaml
from visualization_msgs.msg import Marker, MarkerArray

from robogate_ros.report.markers.status import build_verdict_shapes
from robogate_ros.ros.marker_publisher import FRAME_ID, MARKERS_TOPIC, MarkerPublisher
from tests.report.test_markers import GO_VERDICT, simulate_until_carry
from tests.ros.harness import REPOSITORY_ROOT
from tests.ros.launch_files import parse_launch_file

RVIZ_CONFIG_PATH = REPOSITORY_ROOT / "config/robogate.rviz"


def test_markers_have_a_lifetime_and_removed_shapes_are_deleted(probe, create_node):
    publisher, messages = MarkerPublisher(create_node("drawer")), []
    publisher.publish_shapes(lambda: pytest.fail("shapes were built without a subscriber"))
    probe.node.create_subscription(MarkerArray, MARKERS_TOPIC, messages.append, 10)
    tool_shapes, *_ = simulate_until_carry(friction=1, grip_force=20)
    shapes = [*build_verdict_shapes(GO_VERDICT, True), *tool_shapes]
    probe.wait_until(lambda: publisher.publish_shapes(lambda: shapes) or messages)
    markers = messages[0].markers
    assert len({(marker.ns, marker.id) for marker in markers}) == len(shapes)
    assert {(marker.lifetime.sec, marker.header.frame_id) for marker in markers} == {(1, FRAME_ID)}

    def find_deletions():
        publisher.publish_shapes(list)  # Empty arrays follow the one with the deletions.
        markers = (marker for message in messages for marker in message.markers)
        return [marker for marker in markers if marker.action == Marker.DELETE]

    assert len(probe.wait_until(find_deletions)) == len(shapes)


def test_rviz_configuration_shows_the_markers_with_default_plugins():
    manager = yaml.safe_load(RVIZ_CONFIG_PATH.read_text())["Visualization Manager"]
    displays = {display["Class"]: display for display in manager["Displays"]}
    assert all(name.startswith("rviz_default_plugins/") for name in displays)
    assert displays["rviz_default_plugins/MarkerArray"]["Topic"]["Value"] == f"/{MARKERS_TOPIC}"
    assert manager["Global Options"]["Fixed Frame"] == FRAME_ID


@pytest.mark.parametrize(
    ("name", "arguments"), [("sim", {}), ("cell", {"spec": "a"}), ("watch", {"campaign": "a"})]
)
def test_launch_file_opens_the_rviz_configuration(name, arguments, tmp_path):
    _, (_, rviz_command) = parse_launch_file(name, arguments | {"rviz": "true"}, tmp_path)
    assert rviz_command[:3] == ["rviz2", "-d", str(RVIZ_CONFIG_PATH)]
