"""The `MonitorOutputs` of a live cell, with its scores and diagnostics. No motion is commanded."""

from collections.abc import Callable, Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.task import Future
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from robogate_ros.domain import ros_names
from robogate_ros.domain.assessment import Alarm
from robogate_ros.monitoring.inputs import CellInputs
from robogate_ros.monitoring.interlock import Interlock
from robogate_ros.ros.messages import ERROR, OK, STALE, WARN, build_status
from robogate_ros.ros.runtime import RELIABLE_QOS, resolve_name, spin_once
from robogate_ros.system.control_characters import escape_control_characters
from robogate_ros.system.periodic_timer import PeriodicTimer

HEARTBEAT_PERIOD_S = 0.04  # 20 Hz when rounded up to the poll period
SCORES_PERIOD_S = 0.09
DIAGNOSTICS_PERIOD_S = 1.0


class MonitorPublishers:
    """Call the `publish_` methods in every tick: each limits its own rate.

    Args:
        node: Owns the publishers.
        stop_service: The name of a Trigger service to call at each stop, or "".
    """

    def __init__(self, node: Node, stop_service: str = "") -> None:
        self._node = node
        self._go_publisher = node.create_publisher(Bool, ros_names.GO, 1)
        self._alarm_publisher = node.create_publisher(
            DiagnosticArray, ros_names.ALARM, RELIABLE_QOS
        )
        self._scores_publisher = node.create_publisher(DiagnosticArray, ros_names.SCORES, 10)
        self._diagnostics_publisher = node.create_publisher(
            DiagnosticArray, ros_names.DIAGNOSTICS, 10
        )
        self._stop_client = (
            node.create_client(Trigger, resolve_name(node, stop_service)) if stop_service else None
        )
        self._stop_future: Future | None = None
        self._published_go = False
        self._heartbeat_timer = PeriodicTimer(HEARTBEAT_PERIOD_S)
        self._scores_timer = PeriodicTimer(SCORES_PERIOD_S)
        self._diagnostics_timer = PeriodicTimer(DIAGNOSTICS_PERIOD_S)

    def publish_go(self, go: bool) -> None:
        """Publish `go` if it has changed or its heartbeat is due, and poll a pending stop call."""
        if self._heartbeat_timer.is_due() or go != self._published_go:
            self._go_publisher.publish(Bool(data=go))
            self._published_go = go
        if self._stop_future is not None:
            self._poll_stop_response(self._stop_future)

    def publish_alarms(self, alarms: Sequence[Alarm]) -> None:
        """Publish `alarms` in one message, if there are any."""
        if alarms:
            self._publish_statuses(self._alarm_publisher, list(map(_build_alarm_status, alarms)))

    def request_stop(self, reason: str) -> None:
        """Call the stop service, if there is one, and publish `reason` as a `latch` alarm."""
        if self._stop_client is not None:
            if self._stop_client.service_is_ready():
                self._stop_future = self._stop_client.call_async(Trigger.Request())
            else:
                self._report_stop_failure(f"no node serves {self._stop_client.srv_name}")
        self._publish_statuses(self._alarm_publisher, [build_status("latch", reason, {}, ERROR)])

    def publish_scores(self, get_scores: Callable[[], Mapping[str, object]]) -> None:
        """Publish the result of `get_scores`, if that is due and the topic has a subscriber."""
        if self._scores_timer.is_due() and self._scores_publisher.get_subscription_count():
            status = build_status("scores", "", get_scores())
            self._publish_statuses(self._scores_publisher, [status])

    def publish_diagnostics(
        self,
        inputs: CellInputs,
        interlock: Interlock,
        build_extra_statuses: Callable[[], Sequence[DiagnosticStatus]] = tuple,
    ) -> None:
        """Publish the diagnostics, if they are due.

        Args:
            inputs: Supplies the health of each input, and the preflight findings.
            interlock: Supplies `go`, and why it is false.
            build_extra_statuses: Returns further statuses for the same message.
        """
        if not self._diagnostics_timer.is_due():
            return
        level = OK if interlock.go else ERROR if interlock.latch_reason else WARN
        text = interlock.inhibit_reason or "go"
        statuses = [build_status("robogate: go", text, {"go": interlock.go}, level)]
        for role, fault in inputs.health.faults_by_role.items():
            level = STALE if fault else OK
            statuses.append(build_status(f"robogate: {role}", fault or "ok", {}, level))
        for finding in inputs.findings:
            level = ERROR if finding.level == "fault" else WARN
            name = f"robogate: check {finding.check}"
            statuses.append(build_status(name, finding.text, {"fix": finding.fix}, level))
        if self._stop_client is not None and not self._stop_client.service_is_ready():
            text = f"no node serves {self._stop_client.srv_name}"
            statuses.append(build_status("robogate: stop hook", text, {}, ERROR))
        self._publish_statuses(self._diagnostics_publisher, [*statuses, *build_extra_statuses()])

    def close(self) -> None:
        """Publish `go` as false for the last time."""
        self._go_publisher.publish(Bool(data=False))

    def _poll_stop_response(self, future: Future) -> None:
        spin_once(self._node)
        if future.done():
            self._stop_future = None
            if not future.result().success:
                self._report_stop_failure(future.result().message or "it responded with a failure")

    def _report_stop_failure(self, cause: str) -> None:
        text = f"the stop service did not stop the arm: {cause}"
        self._node.get_logger().error(escape_control_characters(text))
        self._publish_statuses(self._alarm_publisher, [build_status("stop_hook", text, {}, ERROR)])

    def _publish_statuses(self, publisher: Publisher, statuses: Sequence[DiagnosticStatus]) -> None:
        message = DiagnosticArray(status=statuses)
        message.header.stamp = self._node.get_clock().now().to_msg()
        publisher.publish(message)


def _build_alarm_status(alarm: Alarm) -> DiagnosticStatus:
    level = ERROR if alarm.hard else WARN
    return build_status(alarm.name, alarm.text, {"t": alarm.t, "hard": alarm.hard}, level)
