"""The simulator's node: chooses which trial to run next, and reports its result."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import numpy as np
from rclpy.node import Node

from robogate_ros.domain import ros_names
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SIMULATOR_SOURCE
from robogate_ros.live.results import parse_condition
from robogate_ros.ros.runtime import DISCOVERY_TIMEOUT_S, open_node, spin_for_duration, spin_once
from sim_bridge.bench import Job
from sim_bridge.bullet.spec_validation import validate_bullet_spec
from sim_bridge.cell import Cell
from sim_bridge.control_socket import ControlRequest, ControlServer
from sim_bridge.episode import GroundTruth
from sim_bridge.node.agent_client import RETRY_TIMEOUT_S, AgentClient
from sim_bridge.node.camera import CameraConfig
from sim_bridge.node.pacing import SPIN_TIMEOUT_S
from sim_bridge.node.player import TrialPlayer
from sim_bridge.node.real_driver_check import require_no_real_driver
from sim_bridge.policies import create_policy

IDLE_BLOCKS_BETWEEN_CYCLES = 50  # so that a cycle segmenter sees the arm at rest


class SimulatedDriverNode:
    """Each `run_` method yields the id and the ground truth of every trial, until stopped."""

    def __init__(
        self, node: Node, spec: Spec, player: TrialPlayer, should_stop: Callable[[], bool]
    ) -> None:
        """Run trials of `spec` on `node` with `player`, until `should_stop` returns True."""
        self._node, self._spec, self._player = node, spec, player
        self._should_stop = should_stop
        self._agent = AgentClient(node, spec)
        self._last_trial_id = ""
        self._is_monitor_subscribed = False
        self._prepared_job: Job | None = None  # from `setup`, until `run` or `reset`

    def run_sequenced_trials(self) -> Iterator[tuple[str, GroundTruth]]:
        """Start each proposed trial and report its ground truth, as a cell's sequencer would."""
        agent, player = self._agent, self._player
        while not self._should_stop():
            if agent.can_start and not agent.has_pending_request() and self._check_ready():
                player.flush_messages(lambda: self._should_stop() or not agent.can_start)
                agent.request_start()
                # A sample published now could fall on either side of the trial's start.
                while player.is_fast and agent.has_pending_request() and not self._should_stop():
                    spin_once(self._node, SPIN_TIMEOUT_S)
            elif agent.trial_phase == "finished":
                agent.request_clear()  # a stop that an explore trial latched
            agent.retry_result()
            for trial_id, truth in self._play_started_trial():
                agent.publish_result(trial_id, _build_result_values(truth))
                while player.is_fast and agent.is_running(trial_id) and agent.has_pending_result:
                    spin_once(self._node, SPIN_TIMEOUT_S)
                yield trial_id, truth

    def run_manual_trials(self) -> Iterator[tuple[str, GroundTruth]]:
        """Run each trial that an operator starts. The operator also labels it."""
        while not self._should_stop():
            yield from self._play_started_trial()

    def run_cycles(self, rng: np.random.Generator) -> Iterator[tuple[str, GroundTruth]]:
        """Run one cycle after another, as in production.

        Args:
            rng: Draws each cycle's seed and operating conditions, unless an agent proposes them.
        """
        agent, player, space = self._agent, self._player, self._spec.space
        trial_id = ""
        for cycle_number in itertools.count(1):
            # The agent's state can still show the proposal that has just been played.
            deadline = time.monotonic() + RETRY_TIMEOUT_S
            if self._spec.cycle:
                player.return_home(self._should_stop)
            else:
                for _ in range(IDLE_BLOCKS_BETWEEN_CYCLES):
                    player.play_real_time_block()
            while not self._should_stop() and (
                (agent.state.get("trial_id") == trial_id and time.monotonic() < deadline)
                or not self._can_start_cycle()
            ):
                player.play_real_time_block()
            if self._should_stop():
                return
            job = Job(space.to_rows(space.sample_operating(rng, 1))[0], int(rng.integers(2**31)))
            if agent.state:
                job = agent.build_job()
            trial_id = agent.state.get("trial_id", str(cycle_number))
            if truth := player.play_trial(job, self._should_stop):
                yield trial_id, truth

    def run_commanded_trials(self, server: ControlServer) -> Iterator[tuple[str, GroundTruth]]:
        """Do only what the clients of `server` command, as a cell that hooks drive."""
        cycle_numbers, player = itertools.count(1), self._player

        def is_cancelled() -> bool:
            return self._should_stop() or server.has_client_closed()

        while not self._should_stop():
            if (request := server.poll_request()) is None:
                player.play_real_time_block()
                continue
            job, self._prepared_job = self._prepared_job, None
            error, truth = "", None
            trial_id = self._agent.state.get("trial_id")
            if request.command != "run":
                player.reset_cell(is_cancelled)
                if request.command == "setup":
                    error = self._prepare_job(request, is_cancelled)
            elif job is None:
                error = "no trial is set up; send `setup` before each `run`"
            else:
                truth = player.play_trial(job, is_cancelled, keep_bias=True)
                player.return_home(is_cancelled)
            server.send_response("the simulator has stopped" if self._should_stop() else error)
            if truth is not None:
                yield trial_id or str(next(cycle_numbers)), truth

    def _prepare_job(self, request: ControlRequest, is_cancelled: Callable[[], bool]) -> str:
        """Wait until the trial of `request` can run. Return why it cannot, or ""."""
        spec, player = self._spec, self._player
        if request.conditions.keys() != spec.conditions.keys():
            return (
                f"expected the conditions {sorted(spec.conditions)}, "
                f"got {sorted(request.conditions)}; give each a value"
            )
        try:
            conditions = {
                name: parse_condition(spec, name, str(value))
                for name, value in request.conditions.items()
            }
            job = Job(conditions, request.seed)
            player.set_up_scene(job)
            player.ensure_policy_ready()
        except BadInput as error:
            return str(error)
        # The agent may have restarted since the last trial, so its subscriptions are checked anew.
        while not is_cancelled() and not (
            player.has_policy and (not self._agent.state or player.driver.is_monitor_subscribed())
        ):
            player.play_real_time_block()
        self._prepared_job = None if is_cancelled() else job
        return ""

    def _can_start_cycle(self) -> bool:
        if self._agent.state:
            return self._agent.can_start and self._check_ready() and self._player.is_at_home
        return self._player.has_policy and self._player.is_at_home

    def _check_ready(self) -> bool:
        """Reconnect the policy if necessary, and return whether a trial can start."""
        player = self._player
        player.ensure_policy_ready()
        if not self._is_monitor_subscribed:
            self._is_monitor_subscribed = player.driver.is_monitor_subscribed()
        return self._is_monitor_subscribed and player.has_policy and player.can_start

    def _play_started_trial(self) -> Iterator[tuple[str, GroundTruth]]:
        """Run and yield the trial that the agent has started. With none, idle for one block."""
        agent, player = self._agent, self._player
        trial_id, is_running = agent.state.get("trial_id", ""), agent.trial_phase == "running"
        if not is_running:
            self._last_trial_id = ""
        if not is_running or trial_id == self._last_trial_id or not player.can_start:
            player.play_real_time_block()
            return
        self._last_trial_id = trial_id
        player.ensure_policy_ready()
        truth = player.play_trial(
            agent.build_job(), lambda: self._should_stop() or not agent.is_running(trial_id)
        )
        if truth is not None:
            yield trial_id, truth
        else:
            self._last_trial_id, self._is_monitor_subscribed = "", False


@contextmanager
def open_simulated_driver(
    spec: Spec,
    fast: bool,
    should_stop: Callable[[], bool],
    ros_args: Sequence[str] = (),
    camera_config: CameraConfig | None = None,
) -> Iterator[SimulatedDriverNode]:
    """Start the simulator's node.

    Args:
        spec: Names the robot, the task and the policy.
        fast: Whether to run as fast as the stream monitor consumes, not in real time.
        should_stop: Polled between blocks. The node stops when it returns True.
        ros_args: ROS command-line arguments.
        camera_config: The frames on the image topics of the spec's `recording`, or the default.

    Raises:
        BadInput: The simulator cannot run `spec`, or a real driver is in this ROS domain.
    """
    validate_bullet_spec(spec)
    profile = load_profile(spec.robot, spec.topics)
    with ExitStack() as stack:
        node = stack.enter_context(open_node(ros_names.SIMULATOR_NODE, ros_args, keep_name=True))
        policy = None if spec.policy.kind == "ros" else stack.enter_context(create_policy(spec))
        cell = stack.enter_context(Cell(profile, spec.task, spec=spec, driver_rates=True))
        spin_for_duration(node, DISCOVERY_TIMEOUT_S)
        require_no_real_driver(node, profile)
        player = TrialPlayer(node, spec, cell, policy, fast, camera_config or CameraConfig())
        stack.enter_context(closing(player))
        if policy is None:
            node.get_logger().info("Trials begin once a policy node has joined this domain.")
        yield SimulatedDriverNode(node, spec, player, should_stop)


def _build_result_values(truth: GroundTruth) -> dict[str, object]:
    return {
        "outcome": "success" if truth.success else "failure",
        "failure_mode": truth.failure_mode,
        "termination": truth.termination,
        "reason": truth.cause,
        "result.source": SIMULATOR_SOURCE,
    }
