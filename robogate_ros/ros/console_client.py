"""Connects the operator's console to the agent's topics and services."""

import time
from collections.abc import Callable
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from std_srvs.srv import Trigger

from robogate_ros.domain import ros_names
from robogate_ros.domain.errors import Refused
from robogate_ros.live.console.keys import SERVICE_KEYS
from robogate_ros.live.console.snapshot import AgentSnapshot, ConsoleRequest
from robogate_ros.live.results import ConfirmationRequired
from robogate_ros.ros.messages import build_status, read_status_values
from robogate_ros.ros.runtime import RELIABLE_QOS, TRANSIENT_LOCAL_QOS, spin_once

RESPONSE_TIMEOUT_S = 15.0  # A response may have to wait for a refit of the risk model.
_SPIN_TIMEOUT_S = 0.02
_MAX_QUEUED_CALLBACKS = 4  # Further callbacks to run in one poll, if they are ready.


class ConsoleClient:
    """An `AgentConnection` through `node`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._snapshot = AgentSnapshot()
        self._has_publisher = False
        self._clients = {
            request.service: node.create_client(Trigger, request.service)
            for request in SERVICE_KEYS.values()
        }
        self._result_publisher = node.create_publisher(
            DiagnosticStatus, ros_names.RESULT, RELIABLE_QOS
        )
        subscribe = node.create_subscription
        self._state_topic = subscribe(
            DiagnosticStatus, ros_names.STATE, self._handle_state, TRANSIENT_LOCAL_QOS
        ).topic_name
        subscribe(DiagnosticStatus, ros_names.VERDICT, self._handle_verdict, TRANSIENT_LOCAL_QOS)
        subscribe(DiagnosticArray, ros_names.ALARM, self._handle_alarms, RELIABLE_QOS)

    def poll_snapshot(self, timeout_s: float) -> AgentSnapshot:
        """Return the latest state, after waiting up to `timeout_s` seconds for a message."""
        spin_once(self._node, timeout_s)
        for _ in range(_MAX_QUEUED_CALLBACKS):
            spin_once(self._node)
        # The state is discarded only when its publisher disappears. A transient local message
        # is delivered once, and can arrive before the graph lists its publisher.
        has_publisher = self._node.count_publishers(self._state_topic) > 0
        if self._has_publisher and not has_publisher:
            self._snapshot = AgentSnapshot()
        self._has_publisher = has_publisher
        return self._snapshot if has_publisher else AgentSnapshot()

    def send_request(self, request: ConsoleRequest) -> str:
        """Send `request`, and return the confirmation once the state reflects it.

        Raises:
            ConfirmationRequired: It is a tentative label that a person should confirm.
            Refused: The agent refused the request, or did not respond.
        """
        if request.service:
            return self._call_service(request.service) or request.confirmation
        self._wait_until(lambda: self._result_publisher.get_subscription_count() > 0)
        previous_count = self._snapshot["result.count"]
        self._result_publisher.publish(build_status("result", "", request.result))
        self._wait_until(lambda: self._snapshot["result.count"] != previous_count)
        if self._snapshot["result.needs_confirmation"] == "true":
            raise ConfirmationRequired(self._snapshot["result.refusal"])
        if self._snapshot["result.refusal"]:
            raise Refused(self._snapshot["result.refusal"])
        return request.confirmation

    def _call_service(self, service: str) -> str:
        client = self._clients[service]
        self._wait_until(client.service_is_ready)
        previous_count = self._snapshot["campaign.request_count"]
        future = client.call_async(Trigger.Request())
        self._wait_until(future.done)
        # The next key is interpreted against the state, which can arrive after the response.
        if previous_count:
            self._wait_until(lambda: self._snapshot["campaign.request_count"] != previous_count)
        response = future.result()
        if not response.success:
            raise Refused(response.message)
        return response.message

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + RESPONSE_TIMEOUT_S
        while not condition():
            if time.monotonic() > deadline:
                raise Refused(
                    f"The agent did not respond within {RESPONSE_TIMEOUT_S:g} s. "
                    "Check the last trial before you go on."
                )
            spin_once(self._node, _SPIN_TIMEOUT_S)

    def _handle_state(self, message: DiagnosticStatus) -> None:
        self._snapshot = self._snapshot.replace_state(read_status_values(message))

    def _handle_verdict(self, message: DiagnosticStatus) -> None:
        self._snapshot = replace(self._snapshot, verdict=read_status_values(message))

    def _handle_alarms(self, message: DiagnosticArray) -> None:
        self._snapshot = self._snapshot.add_alarms(alarm.message for alarm in message.status)
