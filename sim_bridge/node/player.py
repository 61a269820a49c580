"""Advances the cell block by block, and publishes each block on the driver's topics."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from rclpy.node import Node

from robogate_ros.domain.cell_sections import TopicDetectorSection
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES
from robogate_ros.domain.units import NS_PER_US, US_PER_S
from robogate_ros.report.markers.scene import build_arm_shapes, build_scene_shapes
from robogate_ros.ros.marker_publisher import MarkerPublisher
from robogate_ros.system.periodic_timer import PeriodicTimer
from sim_bridge.bench import Job
from sim_bridge.cell import Cell
from sim_bridge.episode import GroundTruth
from sim_bridge.node.actions import DriverActionServers
from sim_bridge.node.camera import CameraConfig, CameraPublisher
from sim_bridge.node.driver import DriverPublisher
from sim_bridge.node.external_policy import ExternalPolicyBridge
from sim_bridge.node.pacing import REAL_TIME_BLOCK_S, LockstepPacer, RealTimePacer
from sim_bridge.node.real_driver_check import require_no_real_driver
from sim_bridge.policies.managed import ManagedPolicy

REAL_DRIVER_CHECK_PERIOD_S = 0.5
REST_DURATION_S = 0.3  # at home before a cycle, for a consumer to tare the wrench
EDGE_SEPARATION_S = 0.04  # between two changes of the PLC's signals


class TrialPlayer:
    """Runs trials and idle periods on a cell, as a stream of driver messages."""

    def __init__(
        self,
        node: Node,
        spec: Spec,
        cell: Cell,
        policy: ManagedPolicy | None,
        fast: bool,
        camera_config: CameraConfig,
    ) -> None:
        """Create the driver's interfaces.

        Args:
            node: Owns the publishers, subscriptions and action servers.
            spec: Names the cell's signals, and the camera topics to publish.
            cell: The simulated cell.
            policy: The policy, or None if an external node commands the cell.
            fast: Whether to run as fast as the stream monitor consumes. An external policy
                always runs in real time.
            camera_config: The size and rate of the camera's frames.
        """
        profile = cell.profile
        self._node, self._profile, self._cell, self._policy = node, profile, cell, policy
        self._spec = spec
        self.driver = DriverPublisher(node, profile, spec, external_policy=policy is None)
        recorded_topics = spec.recording.topics if spec.recording else ()
        self._camera = CameraPublisher(node, cell, recorded_topics, camera_config)
        self._bridge = self._action_servers = self._lockstep_pacer = None
        if policy is None:
            self._bridge = ExternalPolicyBridge(
                node, profile, cell, lambda: self.driver.latest_stamp_ns
            )
            self._action_servers = DriverActionServers(node, profile, cell, self._bridge)
        elif fast:
            self._lockstep_pacer = LockstepPacer(node, self.driver.message_rate)
        self._real_time_pacer = RealTimePacer(node)
        self._marker_publisher = MarkerPublisher(node)
        self._real_driver_timer = PeriodicTimer(REAL_DRIVER_CHECK_PERIOD_S)
        self._has_rested = False  # at home, since the last trial
        self._origin_time_s, self._origin_stamp_ns = cell.time, time.time_ns()

    @property
    def is_fast(self) -> bool:
        """Whether trials run in lockstep with the stream monitor, not in real time."""
        return self._lockstep_pacer is not None

    @property
    def has_policy(self) -> bool:
        """Whether there is a local policy, or an external node that can send commands."""
        if self._bridge is None or self._action_servers is None:
            return True
        return self._bridge.has_publisher() or self._action_servers.has_client()

    @property
    def is_at_home(self) -> bool:
        """Whether the arm has returned to its home position."""
        return self._cell.at_home

    @property
    def can_start(self) -> bool:
        """Whether a trial can start. At the fast pace the arm jumps home between trials."""
        return self.is_fast or self.is_at_home

    def ensure_policy_ready(self) -> None:
        """Call before a trial starts, so that an unreachable policy server costs no trial."""
        if self._policy is not None:
            self._policy.ensure_ready()

    def play_real_time_block(self) -> None:
        """Publish one block, and wait for its duration on the wall clock."""
        self._publish_block(REAL_TIME_BLOCK_S)
        self._real_time_pacer.wait_for_duration(REAL_TIME_BLOCK_S)

    def flush_messages(self, is_cancelled: Callable[[], bool]) -> None:
        """At the fast pace, wait until the monitor has consumed everything, or `is_cancelled`."""
        if self._lockstep_pacer is not None and self._lockstep_pacer.has_consumer:
            self._lockstep_pacer.wait_until_consumed(self.driver.latest_stamp_ns, is_cancelled)

    def set_up_scene(self, job: Job) -> None:
        """Show the scene of `job`. Raises `BadInput` if the cell cannot run it."""
        self._cell.preview_scene(job.conditions, job.seed)

    def reset_cell(self, is_cancelled: Callable[[], bool]) -> None:
        """Unload the part, release any stop, and bring the arm to rest, unless `is_cancelled`."""
        self.driver.release_protective_stop()
        self.driver.cell_signals.set_level("outcome", False)
        self._cell.clear_scene()
        self.return_home(is_cancelled)

    def return_home(self, is_cancelled: Callable[[], bool]) -> None:
        """Play until the arm has rested at home, or until `is_cancelled` returns True."""
        while not self._has_rested and not is_cancelled():
            if self.is_at_home:
                self._play_duration(REST_DURATION_S, is_cancelled)
                self._has_rested = True
            else:
                self._play_block(is_cancelled)
        self.flush_messages(is_cancelled)

    def play_trial(
        self, job: Job, is_cancelled: Callable[[], bool], *, keep_bias: bool = False
    ) -> GroundTruth | None:
        """Run `job`, and return its ground truth, or None if `is_cancelled` returned True.

        The wrench's bias is drawn from the job's seed only at the fast pace, and without
        `keep_bias`. Otherwise the monitor may have tared before the trial begins here.
        """
        cell, bridge = self._cell, self._bridge
        self.driver.release_protective_stop()
        self._signal_start(job, is_cancelled)
        # Stamps count from the trial's start, so that earlier rounding cannot affect them.
        self._origin_stamp_ns = int(self._compute_stamps(np.array(cell.time)))
        self._origin_time_s = cell.time
        conditions = dict(job.conditions)
        if bridge is not None:
            conditions.pop("speed", None)  # as on a real cell, the policy applies it
            bridge.start_trial()
        keep_bias = keep_bias or not self.is_fast or self._spec.cycle is not None
        cell.begin(conditions, job.seed, self._policy, keep_bias=keep_bias)
        self._has_rested = False
        while not (cell.finished or is_cancelled() or (bridge and bridge.fault)):
            if bridge is not None:
                bridge.prepare_block(REAL_TIME_BLOCK_S)
            self._play_block(is_cancelled)
        truth = self._finish_trial()
        self._signal_end(truth.success and not is_cancelled(), is_cancelled)
        self.flush_messages(is_cancelled)
        return None if is_cancelled() else truth

    def close(self) -> None:
        """Destroy the action servers."""
        if self._action_servers is not None:
            self._action_servers.close()

    def _signal_start(self, job: Job, is_cancelled: Callable[[], bool]) -> None:
        self.driver.cell_signals.set_level("outcome", False)
        if self._spec.cycle:
            self.return_home(is_cancelled)
            self.set_up_scene(job)
            self.driver.cell_signals.set_level("busy", True)
            if self._bridge is None:  # An external policy may send its first command at once.
                self._play_duration(REST_DURATION_S, is_cancelled)

    def _signal_end(self, success: bool, is_cancelled: Callable[[], bool]) -> None:
        """Report the outcome before the cycle ends, and play through the detector's timeout."""
        cell_signals, detector = self.driver.cell_signals, self._spec.success_detector
        cell_signals.report_outcome(success)
        if self._spec.cycle:
            self._play_duration(EDGE_SEPARATION_S, is_cancelled)
            cell_signals.set_level("busy", False)
            is_awaited = isinstance(detector, TopicDetectorSection) and self.is_fast
            timeout = detector.timeout if detector and is_awaited and not success else 0.0
            self._play_duration(timeout + EDGE_SEPARATION_S, is_cancelled)

    def _play_duration(self, duration_s: float, is_cancelled: Callable[[], bool]) -> None:
        end_time = self._cell.time + duration_s - 1e-6
        while self._cell.time < end_time and not is_cancelled():
            self._play_block(is_cancelled, max(end_time - self._cell.time, REAL_TIME_BLOCK_S))

    def _play_block(self, is_cancelled: Callable[[], bool], max_duration_s: float = np.inf) -> None:
        pacer = self._lockstep_pacer
        if pacer is None or not pacer.has_consumer:
            self.play_real_time_block()
            return
        self._publish_block(
            min(pacer.block_duration_s, self._camera.frame_period_s, max_duration_s)
        )
        pacer.wait_until_consumed(self.driver.latest_stamp_ns, is_cancelled, max_pending_blocks=1)
        self._real_time_pacer.reset_deadline()

    def _finish_trial(self) -> GroundTruth:
        """End the trial. An external policy's fault overrides all but a safety violation."""
        truth, bridge = self._cell.finish(), self._bridge
        if bridge is None:
            return truth
        bridge.is_active = False
        fault = bridge.fault or ("" if bridge.command_count else "no command arrived")
        if not fault or truth.failure_mode in SAFETY_FAILURE_MODES:
            return truth
        return replace(truth, failure_mode="policy_error", cause=fault)

    def _publish_block(self, duration_s: float) -> None:
        if self._real_driver_timer.is_due():
            require_no_real_driver(self._node, self._profile)
        self.driver.publish_signals(self._cell.advance(duration_s), self._compute_stamps)
        self._camera.publish_frames(int(self._compute_stamps(np.array(self._cell.time))))
        if self._action_servers is not None:
            self._action_servers.update_goals()
        self._marker_publisher.publish_shapes(
            lambda: [
                *build_arm_shapes(self._profile, self._cell.joints),
                *build_scene_shapes(self._cell.scene()),
            ]
        )

    def _compute_stamps(self, times_s: np.ndarray) -> np.ndarray:
        """Convert times on the cell's clock to stamps in ns, rounded to whole microseconds."""
        elapsed_us = np.rint((times_s - self._origin_time_s) * US_PER_S).astype(np.int64)
        return self._origin_stamp_ns + elapsed_us * NS_PER_US
