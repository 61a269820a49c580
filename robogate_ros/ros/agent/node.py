"""The live driver's node: services and `result` in; proposal, state and verdict out."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from std_srvs.srv import SetBool, Trigger

from robogate_ros.domain import ros_names
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.hooks.config import HookConfig
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.monitoring.client import MonitorClient
from robogate_ros.recordings.video.spool import Spool
from robogate_ros.report.markers.proposal import PositionFunction
from robogate_ros.report.markers.proposal_view import ProposalView
from robogate_ros.ros.evidence import verify_evidence_source
from robogate_ros.ros.marker_publisher import MARKERS_TOPIC
from robogate_ros.ros.messages import DECISION_LEVELS, OK, build_status, read_status_values
from robogate_ros.ros.runtime import RELIABLE_QOS, TRANSIENT_LOCAL_QOS, spin_once


class AgentNode:
    """A `DriverTransport` over ROS 2, with the `driver` that it serves.

    Args:
        node: The node on which to create the topics and services.
        machine: The trial loop.
        monitor: The client of the monitor process, which publishes the markers.
        max_recording_bytes: Disk space for recordings.
        locate_object: Places the proposal's markers.
        check_simulator: Raises if the simulator has exited. None at a real cell.
        hooks: The hooks that run the cell, if any.
        spool: The source of each trial's clips and further topics, if any.
    """

    def __init__(
        self,
        node: Node,
        machine: TrialStateMachine,
        monitor: MonitorClient,
        max_recording_bytes: int,
        locate_object: PositionFunction,
        check_simulator: Callable[[], None] | None,
        hooks: HookConfig | None = None,
        spool: Spool | None = None,
    ) -> None:
        self._node, self._monitor, self._check_simulator = node, monitor, check_simulator
        self.driver = driver = LiveDriver(
            machine, self, max_recording_bytes, check_simulator is not None, hooks, spool
        )
        self._proposal_view = ProposalView(driver, locate_object)
        self._publishers = {
            topic: node.create_publisher(DiagnosticStatus, topic, TRANSIENT_LOCAL_QOS)
            for topic in (ros_names.VERDICT, ros_names.PROPOSAL, ros_names.STATE)
        }
        for name, method in {
            ros_names.START_TRIAL: machine.start_trial,
            ros_names.FINISH_TRIAL: machine.finish_trial,
            ros_names.VOID_TRIAL: machine.void_trial,
            ros_names.SKIP_TRIAL: machine.skip_trial,
            ros_names.ACCEPT_TRIAL: machine.accept_trial,
            ros_names.CLEAR: machine.clear_latch,
            ros_names.RESUME: driver.resume_cell,
        }.items():
            node.create_service(Trigger, name, self._build_service_callback(method))
        label_callback = self._build_service_callback(machine.label_trial)
        node.create_service(SetBool, ros_names.LABEL_TRIAL, label_callback)
        node.create_subscription(
            DiagnosticStatus,
            ros_names.STATE,
            lambda message: driver.check_peer_state(read_status_values(message)),
            TRANSIENT_LOCAL_QOS,
        )
        node.create_subscription(
            DiagnosticStatus,
            ros_names.RESULT,
            lambda message: driver.handle_result(read_status_values(message)),
            RELIABLE_QOS,
        )

    def serve_request(self, timeout_s: float) -> None:
        """Run one callback, waiting up to `timeout_s` seconds for it."""
        spin_once(self._node, timeout_s)

    def publish_status(self, topic: str, text: str, values: Mapping[str, object]) -> None:
        """Publish `text` and `values` on `topic`, as a transient local `DiagnosticStatus`."""
        level = DECISION_LEVELS[str(values["decision"])] if topic == ros_names.VERDICT else OK
        self._publishers[topic].publish(build_status(topic.rpartition("/")[2], text, values, level))

    def check_cell(self) -> None:
        """Raise if a simulator has appeared beside hardware, or this agent's own has exited."""
        verify_evidence_source(self._node, self.driver.machine.spec.evidence)
        if self._check_simulator:
            self._check_simulator()

    def draw_proposal(self) -> None:
        """Send the current trial's markers to the monitor, if they have a subscriber."""
        if self._proposal_view.is_outdated() and self._node.count_subscribers(MARKERS_TOPIC):
            self._monitor.set_plan_shapes(self._proposal_view.build_shapes())

    def _build_service_callback(self, method: Callable[..., str]) -> Callable[[Any, Any], Any]:
        def handle_call(request: Any, response: Any) -> Any:
            arguments = [request.data] if isinstance(request, SetBool.Request) else []
            response.success, response.message = self.driver.handle_request(
                partial(method, *arguments)
            )
            return response

        return handle_call
