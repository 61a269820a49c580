"""Turns a live cell's messages into signals, and runs the watchdog and the preflight checks."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np

from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Event, Signals
from robogate_ros.monitoring.decoder import CellDecoder
from robogate_ros.monitoring.health import InputHealth
from robogate_ros.monitoring.prefilter import WrenchPrefilter
from robogate_ros.recordings.decoding.levels import is_event_signal
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.signal_checks import check_signals
from robogate_ros.system.periodic_timer import PeriodicTimer

TICK_PERIOD_S = 0.01  # between checks for a stop message or a large wrench
POLL_PERIOD_S = 0.045  # between polls otherwise: five ticks
STOP_ROLES = ("safety_mode", "program_running", "robot_state")
PREFLIGHT_DURATION_S = 1.0
GRAPH_CHECK_PERIOD_S = 3.0


class MessageSource(Protocol):
    """The subscriptions to a cell's topics.

    Attributes:
        profile: The robot, with its topic names as they appear in the batches.
        boolean_signals: Each Boolean signal by the name of its stream, with its topic likewise.
        discovery_timeout_s: The time after which all running publishers are known.
    """

    profile: Profile
    boolean_signals: Mapping[str, BooleanSignal]
    discovery_timeout_s: float

    def drain_batches(self) -> list[RawBatch]:
        """Remove and return the messages received so far, as one batch for each topic."""
        ...

    def peek_payloads(self, roles: Collection[str]) -> list[bytes]:
        """Return the new messages on the topics with these `roles`, and leave them queued."""
        ...

    def acknowledge_stamp(self, stamp_ns: int) -> bool:
        """Acknowledge joint states up to `stamp_ns`. Return whether a simulator waits for that."""
        ...

    def check_graph(self, profile: Profile) -> list[PreflightFinding]:
        """Return the findings on the publishers and subscribers of the topics in `profile`."""
        ...


class CellInputs:
    """The input stage of `live` and `watch`.

    Args:
        source: The subscriptions.
        is_simulated: Whether the cell pauses while it waits for the agent. A stale input is then
            reported in `input_fault`, but produces no fault event.
        clock: Returns the monotonic time in seconds.

    Attributes:
        health: The watchdog of each input.
        joint_positions: The latest joint positions in rad, or None before the first.
        is_lockstep: Whether the simulator waits for each block of messages to be acknowledged.
    """

    def __init__(
        self, source: MessageSource, is_simulated: bool, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.health = InputHealth(source.profile)
        self.joint_positions: np.ndarray | None = None
        self.is_lockstep = False
        self._source, self._is_simulated, self._clock = source, is_simulated, clock
        self._decoder = CellDecoder(source.profile)
        self._decoder.assembler.set_boolean_signals(source.boolean_signals)
        self._prefilter = WrenchPrefilter(source.profile)
        self._next_poll_time = self._latest_joint_time = 0.0
        self._discovery_start_time = clock()
        self._graph_timer = PeriodicTimer(GRAPH_CHECK_PERIOD_S)
        self._graph_findings: list[PreflightFinding] = []
        self._signal_findings: list[PreflightFinding] = []
        self._preflight_batches: list[RawBatch] | None = []  # None once they have been checked
        self._preflight_end_time: float | None = None

    @property
    def profile(self) -> Profile:
        """The profile, with the kinematics of the cell's robot description."""
        return self._decoder.profile

    @property
    def input_fault(self) -> str:
        """Why the inputs are currently invalid, or ""."""
        assembler = self._decoder.assembler
        return assembler.stop_reason or assembler.geometry.mounting_fault or self.health.input_fault

    @property
    def is_emergency_stopped(self) -> bool:
        """Whether a person has pressed the emergency stop."""
        return self._decoder.assembler.is_emergency_stopped

    @property
    def signal_topics(self) -> tuple[set[str], set[str]]:
        """The topics of all Boolean signals, and of those whose last message gives a level."""
        signals = self._source.boolean_signals.values()
        level_topics = {signal.topic for signal in signals if not is_event_signal(signal)}
        return {signal.topic for signal in signals}, level_topics

    @property
    def findings(self) -> list[PreflightFinding]:
        """The preflight faults and warnings."""
        findings = self._signal_findings + self._graph_findings
        for key, error in self._decoder.assembler.signal_errors.items():
            fix = f"correct `{key}`, by what `ros2 topic echo` shows"
            findings.append(PreflightFinding("fault", key, error, fix))
        if error := self._decoder.description_error:
            fix = "the profile's own kinematics are used; check `robot` and `joint_prefix`"
            findings.insert(0, PreflightFinding("warning", "description", error, fix))
        return [finding for finding in findings if finding.level != "ok"]

    def is_poll_due(self, limit_margins: tuple[float, float]) -> bool:
        """Return whether to poll in this tick.

        Args:
            limit_margins: The distances to the force and torque limits, in N and N m.
        """
        if (
            self.is_lockstep
            or self._clock() >= self._next_poll_time
            or self._source.peek_payloads(STOP_ROLES)
        ):
            return True
        return min(limit_margins) < math.inf and self._prefilter.may_exceed_limit(
            self._source.peek_payloads(("wrench",)), *limit_margins
        )

    def poll_signals(self) -> tuple[Signals, list[RawBatch]]:
        """Return the new signals and their batches. An input that became stale adds a fault."""
        # Read before the drain, so that a delay of this process does not make an input stale.
        now = self._clock()
        batches = self._source.drain_batches()
        signals = self._decoder.decode_batches(batches)
        if len(signals.joints):
            self._latest_joint_time = float(signals.joints.t[-1])
            self.joint_positions = signals.joints.values[-1]
            stamp_ns = self._decoder.assembler.latest_stamp_ns or 0
            self.is_lockstep = self._source.acknowledge_stamp(stamp_ns)
        for batch in batches:
            if batch.topic == self.profile.topics.wrench:
                self._prefilter.set_last_scored(batch.payloads[-1])
        new_faults = self.health.update_faults(signals, now)
        self._next_poll_time = min(now + POLL_PERIOD_S, self.health.next_stale_time)
        if new_faults and not self._is_simulated:
            events = tuple(Event(self._latest_joint_time, "fault", text) for text in new_faults)
            signals = replace(signals, events=signals.events + events)
        self._update_graph_findings(now)
        self._update_signal_findings(batches, now)
        return signals, batches

    def reset_origin(self) -> None:
        """Count time from the next joint timestamp."""
        self._decoder.assembler.reset_origin()
        self._latest_joint_time = 0.0

    def _update_graph_findings(self, now: float) -> None:
        if self._is_simulated and self.joint_positions is None:  # the simulator is still starting
            self._discovery_start_time = now
        is_discovered = now - self._discovery_start_time > self._source.discovery_timeout_s
        if is_discovered and self._graph_timer.is_due():
            self._graph_findings = self._source.check_graph(self.profile)

    def _update_signal_findings(self, batches: list[RawBatch], now: float) -> None:
        # A simulator that waits for the agent has no meaningful rates or clock.
        if self._is_simulated or self._preflight_batches is None:
            return
        if self._preflight_end_time is None:
            if self.health.input_fault:
                return
            self._preflight_end_time = now + PREFLIGHT_DURATION_S
        self._preflight_batches += batches
        if now > self._preflight_end_time:
            self._signal_findings = check_signals(self.profile, self._preflight_batches)
            self._preflight_batches = None
