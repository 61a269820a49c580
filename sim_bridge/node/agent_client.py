"""A client of the agent's topics and services, in the role of a cell's sequencer."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.client import Client
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from robogate_ros.domain import ros_names
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.spec import Spec
from robogate_ros.live.results import parse_condition
from robogate_ros.ros.messages import build_status, read_status_values
from robogate_ros.ros.runtime import RELIABLE_QOS, TRANSIENT_LOCAL_QOS
from sim_bridge.bench import Job

RETRY_TIMEOUT_S = 2.0  # after which a request or a result counts as lost


@dataclass
class _PendingRequest:
    client: Client
    response: Future
    deadline: float  # on the monotonic clock


@dataclass
class _UnacknowledgedResult:
    trial_id: str
    message: DiagnosticStatus
    deadline: float = 0.0  # on the monotonic clock


class AgentClient:
    """Follows the agent's state, starts trials and publishes their results."""

    def __init__(self, node: Node, spec: Spec) -> None:
        """Connect `node` to an agent that runs `spec`."""
        self._spec = spec
        self.state: dict[str, str] = {}  # the latest message of the state topic
        node.create_subscription(
            DiagnosticStatus, ros_names.STATE, self._handle_state, TRANSIENT_LOCAL_QOS
        )
        self._publisher = node.create_publisher(DiagnosticStatus, ros_names.RESULT, RELIABLE_QOS)
        self._start_client = node.create_client(Trigger, ros_names.START_TRIAL)
        self._clear_client = node.create_client(Trigger, ros_names.CLEAR)
        self._request: _PendingRequest | None = None
        self._result: _UnacknowledgedResult | None = None

    @property
    def trial_phase(self) -> str:
        """The agent's phase, or "" before its first state message."""
        return self.state.get("trial.phase", "")

    @property
    def can_start(self) -> bool:
        """Whether a trial is proposed and the cell is ready."""
        return self.trial_phase == "proposed" and self.state["cell.ready"] == "true"

    @property
    def has_pending_result(self) -> bool:
        """Whether a result was published within the retry timeout, and is unacknowledged."""
        return self._result is not None and time.monotonic() < self._result.deadline

    def has_pending_request(self) -> bool:
        """Return whether a request is unanswered, or granted but not yet shown in the state.

        A request that was refused or has timed out is discarded.
        """
        if self._request is None:
            return False
        response = self._request.response
        is_refused = response.done() and not response.result().success
        if time.monotonic() < self._request.deadline and not is_refused:
            return True
        self._request.client.remove_pending_request(response)
        self._request = None
        return False

    def is_running(self, trial_id: str) -> bool:
        """Return whether the agent is running the trial `trial_id`."""
        return self.trial_phase == "running" and self.state["trial_id"] == trial_id

    def build_job(self) -> Job:
        """Return the conditions and seed of the agent's current trial."""
        names = {key.removeprefix("unit.") for key in self.state if key.startswith("unit.")}
        if names != self._spec.conditions.keys():
            raise Refused(
                f"the agent proposes the conditions {sorted(names)}, but the simulator's spec has "
                f"{sorted(self._spec.conditions)}: give both one spec"
            )
        conditions = {
            name: parse_condition(self._spec, name, self.state[name])
            for name in self._spec.conditions
        }
        return Job(conditions, int(self.state["trial.seed"]))

    def request_start(self) -> None:
        """Ask the agent to start the proposed trial."""
        self._send_request(self._start_client)

    def request_clear(self) -> None:
        """Ask the agent to clear its latched stop, if there is one."""
        if self.state.get("cell.latch"):
            self._send_request(self._clear_client)

    def publish_result(self, trial_id: str, values: Mapping[str, object]) -> None:
        """Publish `values`, the keys of the result topic, for the trial `trial_id`."""
        message = build_status("result", "", {"trial_id": trial_id, **values})
        self._result = _UnacknowledgedResult(trial_id, message)
        self.retry_result()

    def retry_result(self) -> None:
        """Publish an unacknowledged result again after the timeout. A result is idempotent."""
        if self._result is not None and time.monotonic() > self._result.deadline:
            self._publisher.publish(self._result.message)
            self._result.deadline = time.monotonic() + RETRY_TIMEOUT_S

    def _send_request(self, client: Client) -> None:
        if not self.has_pending_request() and client.service_is_ready():
            response = client.call_async(Trigger.Request())
            self._request = _PendingRequest(client, response, time.monotonic() + RETRY_TIMEOUT_S)

    def _handle_state(self, message: DiagnosticStatus) -> None:
        previous_phase, self.state = self.trial_phase, read_status_values(message)
        if self.trial_phase != previous_phase and self._request is not None:
            self._request.deadline = 0.0
        if self._result is not None and (
            self.state.get("trial_id") != self._result.trial_id or self.trial_phase == "proposed"
        ):
            self._result = None
