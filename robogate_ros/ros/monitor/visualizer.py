"""Publishes the live scores and the RViz markers of a running cell."""

from collections.abc import Callable, Iterable

from rclpy.node import Node

from robogate_ros.monitoring.inputs import CellInputs
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from robogate_ros.report.markers.scene import build_arm_shapes
from robogate_ros.report.markers.shapes import MarkerShape
from robogate_ros.report.markers.status import build_health_shapes
from robogate_ros.report.markers.tool import ToolTrail
from robogate_ros.ros.marker_publisher import MarkerPublisher
from robogate_ros.ros.monitor.publishers import MonitorPublishers
from robogate_ros.system.periodic_timer import PeriodicTimer

TRAIL_PERIOD_S = 0.05


class CellVisualizer:
    """Shows the arm, the tool's trail and the health of the inputs.

    Args:
        node: Owns the marker publisher.
        publishers: Publishes the scores.
        inputs: Supplies the joint positions and the health of the inputs.
        stream_monitor: Supplies the scorer's state.
        is_simulated: Whether the cell is the simulator, which draws its own arm.
    """

    def __init__(
        self,
        node: Node,
        publishers: MonitorPublishers,
        inputs: CellInputs,
        stream_monitor: StreamMonitor,
        is_simulated: bool,
    ) -> None:
        self._publishers, self._inputs = publishers, inputs
        self._stream_monitor, self._is_simulated = stream_monitor, is_simulated
        self._marker_publisher, self._trail = MarkerPublisher(node), ToolTrail()
        self._trail_timer = PeriodicTimer(TRAIL_PERIOD_S)
        self._trail_trial_count = 0  # the trail is cleared when the monitor's count differs

    def publish_state(self, build_extra_shapes: Callable[[], Iterable[MarkerShape]]) -> None:
        """Publish the scores and the markers, if they are due. Call it in every tick.

        Args:
            build_extra_shapes: Returns the caller's own markers, such as the verdict.
        """
        self._publishers.publish_scores(self._get_scores)
        if self._trail_timer.is_due():
            if self._trail_trial_count != self._stream_monitor.started_trial_count:
                self._trail_trial_count = self._stream_monitor.started_trial_count
                self._trail.clear_points()
            self._trail.add_sample(self._stream_monitor.scorer_snapshot)
        self._marker_publisher.publish_shapes(
            lambda: [*build_extra_shapes(), *self._build_cell_shapes()]
        )

    def _get_scores(self) -> dict[str, object]:
        snapshot = self._stream_monitor.scorer_snapshot
        return {"interval": snapshot.interval, **snapshot.scores()} if snapshot else {}

    def _build_cell_shapes(self) -> list[MarkerShape]:
        profile, joints = self._inputs.profile, self._inputs.joint_positions
        tool_pose = None if joints is None else profile.chain.tool_poses(joints)
        health_shapes = build_health_shapes(self._inputs.health.faults_by_role)
        shapes = [*health_shapes, *self._trail.build_shapes(tool_pose)]
        if joints is not None and not self._is_simulated:
            shapes += build_arm_shapes(profile, joints)
        return shapes
