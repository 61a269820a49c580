"""The node of `robogate watch`, which connects `WatchService` to ROS."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from std_srvs.srv import Trigger

from robogate_ros.domain import ros_names
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.verdict import Verdict
from robogate_ros.monitoring.deployment_monitor import DeploymentMonitor
from robogate_ros.monitoring.inputs import CellInputs
from robogate_ros.monitoring.watch_service import WatchService
from robogate_ros.report.markers.shapes import MarkerShape
from robogate_ros.report.markers.status import build_deployment_shapes
from robogate_ros.ros.evidence import detect_simulation
from robogate_ros.ros.messages import ERROR, OK, WARN, build_status, build_verdict_status
from robogate_ros.ros.monitor.publishers import MonitorPublishers
from robogate_ros.ros.monitor.source import TopicSource
from robogate_ros.ros.monitor.visualizer import CellVisualizer
from robogate_ros.ros.runtime import (
    DISCOVERY_TIMEOUT_S,
    TRANSIENT_LOCAL_QOS,
    open_node,
    spin_for_duration,
    spin_once,
)
from robogate_ros.ros.simulator_readiness import is_simulator_ready

WATCH_NODE = "robogate_watch"
_SECOND_GO_PUBLISHER = "another agent or watcher already publishes go in this ROS domain"


@contextmanager
def open_watch_service(
    monitor: DeploymentMonitor, stop_service: str, ros_args: Sequence[str]
) -> Iterator[WatchService]:
    """Start the node, and yield the loop that runs it.

    Args:
        monitor: Decides `go`.
        stop_service: The name of a Trigger service to call at each stop, or "".
        ros_args: The ROS command-line arguments.

    Raises:
        Refused: Another node publishes `go`.
    """
    with open_node(WATCH_NODE, ros_args) as node:
        spin_for_duration(node, DISCOVERY_TIMEOUT_S)
        if _count_go_publishers(node):
            raise Refused(
                f"{_SECOND_GO_PUBLISHER}: stop it, or give this one another ROS_DOMAIN_ID or "
                "namespace. One that was killed stays listed for about 20 s"
            )
        with closing(MonitorPublishers(node, stop_service)) as publishers:
            yield _WatchNode(node, monitor, publishers).service


class _WatchNode:
    def __init__(
        self, node: Node, monitor: DeploymentMonitor, publishers: MonitorPublishers
    ) -> None:
        self._node, self._monitor, self._publishers = node, monitor, publishers
        source = TopicSource(node, monitor.stream_monitor.profile, monitor.spec)
        self._inputs = CellInputs(source, monitor.is_simulated)
        self._verdict_publisher = node.create_publisher(
            DiagnosticStatus, ros_names.VERDICT, TRANSIENT_LOCAL_QOS
        )
        self._published_verdict: Verdict | None = None
        self._visualizer = CellVisualizer(
            node, publishers, self._inputs, monitor.stream_monitor, monitor.is_simulated
        )
        node.create_service(Trigger, ros_names.CLEAR, self._handle_clear)
        self.service = WatchService(
            monitor, self._inputs, publishers, self._find_graph_conflict, self._serve_and_publish
        )

    def _serve_and_publish(self) -> None:
        spin_once(self._node)
        if (verdict := self._monitor.verdict) != self._published_verdict:
            self._published_verdict = verdict
            self._verdict_publisher.publish(build_verdict_status(verdict))
        interlock = self._monitor.interlock
        self._publishers.publish_diagnostics(self._inputs, interlock, self._build_statuses)
        self._visualizer.publish_state(self._build_shapes)

    def _find_graph_conflict(self) -> str:
        if _count_go_publishers(self._node) > 1:
            return _SECOND_GO_PUBLISHER
        if not self._monitor.is_simulated:
            indication = detect_simulation(self._node)
            return indication and f"this may not be a real cell, since {indication}"
        # Its node exists while it still looks for a driver, so that alone rules out no real arm.
        return "" if is_simulator_ready(self._node) else "the simulator is not running"

    def _handle_clear(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            released = self._monitor.clear()
        except (Refused, OSError) as error:
            return Trigger.Response(success=False, message=str(error))
        message = f"cleared: {released}" if released else "there was nothing to clear"
        return Trigger.Response(success=True, message=message)

    def _build_statuses(self) -> list[DiagnosticStatus]:
        monitor, state = self._monitor, self._monitor.state
        counts = {"cycles": state.cycles, "failures": state.failures, "voids": state.voids}
        level = OK if monitor.go else ERROR
        drift = "; ".join(state.warnings.values())
        statuses = [
            build_status("robogate: deployment", monitor.inhibit_reason or "go", counts, level),
            build_status("robogate: drift", drift or "none", state.progress, WARN if drift else OK),
        ]
        if cycle := monitor.last_cycle:
            values = {"outcome": cycle.outcome, "failure_mode": cycle.failure_mode} | cycle.measures
            level = OK if cycle.outcome == "success" else WARN
            text = cycle.void_reason or cycle.cause
            statuses.append(build_status("robogate: last cycle", text, values, level))
        write_error = monitor.write_error
        level = ERROR if write_error else OK
        return [*statuses, build_status("robogate: disk", write_error or "ok", {}, level)]

    def _build_shapes(self) -> list[MarkerShape]:
        monitor = self._monitor
        return build_deployment_shapes(
            monitor.verdict, monitor.state, monitor.go, monitor.inhibit_reason
        )


def _count_go_publishers(node: Node) -> int:
    return node.count_publishers(node.resolve_topic_name(ros_names.GO))
