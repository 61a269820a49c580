"""Publishes shapes as markers with a lifetime, and only while the topic has a subscriber."""

import time
from collections import Counter
from collections.abc import Callable, Iterable

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from robogate_ros.report.markers.shapes import MarkerShape, Vector

MARKERS_TOPIC = "robogate/markers"
PUBLISH_PERIOD_S = 0.2
# The base frame, under the same name on every arm. RViz draws its fixed frame without TF.
FRAME_ID = "robogate"

_HEADER = Header(frame_id=FRAME_ID)
_LIFETIME = Duration(sec=1)


class MarkerPublisher:
    """The publisher of one node's markers."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(MarkerArray, MARKERS_TOPIC, 5)
        self._next_publish_time = 0.0
        self._published: dict[tuple[str, int], tuple[MarkerShape, Marker]] = {}

    def publish_shapes(self, build_shapes: Callable[[], Iterable[MarkerShape]]) -> None:
        """Publish the current shapes, and delete the markers that are no longer among them.

        Args:
            build_shapes: Called at most once every `PUBLISH_PERIOD_S` of wall time, and only if
                there is a subscriber. The caller can therefore run at any rate.
        """
        now = time.monotonic()
        if now < self._next_publish_time:
            return
        # All processes use the same time grid, so the grasp is drawn where the gripper is.
        self._next_publish_time = (now // PUBLISH_PERIOD_S + 1) * PUBLISH_PERIOD_S
        if not self._publisher.get_subscription_count():
            return
        previous, self._published = self._published, {}
        counts: Counter[str] = Counter()
        for shape in build_shapes():
            key = (shape.namespace, counts[shape.namespace])
            counts[shape.namespace] += 1
            # Building a message costs more than publishing it, and most shapes do not change.
            entry = previous.pop(key, None)
            if entry is None or entry[0] != shape:
                entry = (shape, _build_marker(shape, key[1]))
            self._published[key] = entry
        markers = [marker for _, marker in self._published.values()]
        markers += [
            Marker(header=_HEADER, ns=namespace, id=marker_id, action=Marker.DELETE)
            for namespace, marker_id in previous
        ]
        self._publisher.publish(MarkerArray(markers=markers))


def _build_marker(shape: MarkerShape, marker_id: int) -> Marker:
    x, y, z, w = shape.orientation
    red, green, blue, opacity = shape.colour
    return Marker(
        header=_HEADER,
        ns=shape.namespace,
        id=marker_id,
        type=int(shape.marker_type),
        pose=Pose(position=_to_point(shape.position), orientation=Quaternion(x=x, y=y, z=z, w=w)),
        scale=Vector3(x=shape.size[0], y=shape.size[1], z=shape.size[2]),
        color=ColorRGBA(r=red, g=green, b=blue, a=opacity),
        lifetime=_LIFETIME,
        points=[_to_point(point) for point in shape.points],
        text=shape.text,
    )


def _to_point(point: Vector) -> Point:
    return Point(x=point[0], y=point[1], z=point[2])
