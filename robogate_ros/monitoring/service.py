"""The logic of the monitor process of `live`: it scores trials, raises alarms and decides `go`.

The process never waits for the campaign process, whose refits and reports can take seconds, and it
ends when that process does. It therefore stores safety violations and the latch itself.
"""

import gc
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

from robogate_ros.campaign.safety_state import LIVE_CELL
from robogate_ros.campaign.verdict import get_denial_reason
from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.verdict import Verdict
from robogate_ros.monitoring.cell_log import CellLog
from robogate_ros.monitoring.config import CellState, MonitorConfig
from robogate_ros.monitoring.detection.spool_images import get_spool_loader
from robogate_ros.monitoring.events import (
    AlarmRaised,
    IdleSignalsChecked,
    LimitViolated,
    MonitorEvent,
    StoredTrial,
    StreamEvent,
    TrialContext,
    TrialEnded,
    TrialStarted,
)
from robogate_ros.monitoring.inputs import TICK_PERIOD_S, CellInputs, MessageSource
from robogate_ros.monitoring.interlock import Interlock
from robogate_ros.monitoring.lease import GoLease
from robogate_ros.monitoring.outputs import MonitorOutputs
from robogate_ros.monitoring.outside_motion import OutsideMotionWarning
from robogate_ros.monitoring.segmenters.explicit import ExplicitSegmenter
from robogate_ros.monitoring.segmenters.factory import create_cycle_segmenter
from robogate_ros.monitoring.segmenters.topic import TopicSegmenter
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from robogate_ros.scoring.alarm_log import build_violation
from robogate_ros.system.periodic_timer import PeriodicTimer
from robogate_ros.system.worker import WorkerChannel

FAST_TICK_PERIOD_S = 0.002  # while the simulator or a request waits for the next poll
STAGE_PERIOD_S = 0.25


class MonitorService:
    """Handles the requests of `MonitorClient`, which has methods of the same names.

    Args:
        config: The settings.
        source: The subscriptions to the cell's topics.
        outputs: Publishes `go`, alarms and stops.
        send_notification: Sends an event or a new cell state to the client, without blocking.
        clock: Returns the monotonic time in seconds.

    Attributes:
        verdict: The last verdict that the client has set, or None.
        plan_shapes: The last marker shapes that the client has set.
    """

    def __init__(
        self,
        config: MonitorConfig,
        source: MessageSource,
        outputs: MonitorOutputs,
        send_notification: Callable[[MonitorEvent | CellState], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._config, self._outputs, self._clock = config, outputs, clock
        self._send_notification = send_notification
        automatic_segmenter = None
        if config.is_self_segmenting:
            automatic_segmenter = create_cycle_segmenter(config.spec, source.profile)
        self._segmenter = ExplicitSegmenter(automatic_segmenter)
        self._busy_signal = (
            automatic_segmenter if isinstance(automatic_segmenter, TopicSegmenter) else None
        )
        cycle = config.spec.cycle
        self._motion_warning = OutsideMotionWarning(cycle.topic) if cycle else None
        self._awaited_trials: list[TrialEnded] | None = None  # set while `finish_trial` waits
        self._stage, self._stage_timer = "", PeriodicTimer(STAGE_PERIOD_S)
        self._lease = GoLease(clock)
        self._does_verdict_permit = False
        self._cell_state = CellState()
        self._boundary_alarms: list[Alarm] = []  # for the next tick
        self._log = CellLog()
        self._stored_trials: dict[int, StoredTrial | None] = {}  # by the id in the experiment
        self.inputs = CellInputs(source, config.is_simulated, clock)
        self.stream_monitor = StreamMonitor(
            config.spec,
            source.profile,
            self._segmenter,
            is_recording=config.is_recording,
            get_image_loader=partial(get_spool_loader, config.spool),
        )
        self.stream_monitor.enable_real_time(clock)
        self.stream_monitor.set_signal_topics(*self.inputs.signal_topics)
        self.interlock = Interlock(self._log, LIVE_CELL, clock)
        self.verdict: Verdict | None = None
        self.plan_shapes: Sequence[object] = ()

    def serve_requests(
        self, channel: WorkerChannel, shutdown_event: Event, on_tick: Callable[[], None]
    ) -> None:
        """Run ticks and handle requests until shutdown.

        Args:
            channel: The connection to the campaign process.
            shutdown_event: Requests an orderly shutdown, after which no stop is left latched.
            on_tick: Called after each tick, to publish what is not time-critical.

        Raises:
            EOFError: The campaign process has died. If `go` was true, the next start is latched.
        """
        gc.freeze()  # a full collection over the imported modules would delay an alarm
        with closing(self):
            wake_time = self._clock()
            while not shutdown_event.is_set():
                has_request = channel.wait_for_request(max(wake_time - self._clock(), 0.0))
                is_fast = self._is_lockstep and self.stream_monitor.is_in_trial
                wake_time = self._clock() + (FAST_TICK_PERIOD_S if is_fast else TICK_PERIOD_S)
                # A request applies to all messages that were received before it.
                if has_request or self.inputs.is_poll_due(self.stream_monitor.limit_margins):
                    self.run_tick()
                    on_tick()
                if has_request:
                    channel.handle_request(self, (BadInput, OSError))
            self.interlock.close()

    def open_campaigns(self, directories: Sequence[Path]) -> None:
        """Store violations and the latch in the campaigns in `directories`. Load their latch."""
        self.stream_monitor.wait_for_detector()
        self._log.open_campaigns(directories)
        self.interlock.load_latch()
        self._send_cell_state()

    def close(self) -> None:
        """Try once more to store what is pending, and close the campaigns and the detector."""
        self._log.close()
        self.stream_monitor.close()

    def run_tick(self) -> None:
        """Poll and score the inputs, update the interlock, and send the results."""
        monitor, interlock = self.stream_monitor, self.interlock
        signals, batches = self.inputs.poll_signals()
        monitor.profile = self.inputs.profile
        events = monitor.process_signals(signals, batches) if batches or signals.events else []
        events += [*monitor.poll_outcomes(), *self._detect_outside_motion(events)]
        alarms, self._boundary_alarms = self._boundary_alarms + _select_alarms(events), []
        self._outputs.publish_alarms(alarms)
        self._queue_violations(events)
        interlock.is_in_trial = monitor.is_in_trial and not self._config.is_simulated
        fault = (
            self._input_fault
            or monitor.active_violation
            or self._lease.expiry_reason
            or (self.verdict.withdrawn if self.verdict else "")
        )
        stop_cause = interlock.update_state(fault, signals.events, alarms)
        self._outputs.publish_go(interlock.go)
        if stop_cause:
            self._outputs.request_stop(stop_cause)
        self._log.store_violations()
        interlock.store_latch()
        self._send_cell_state()
        for event in events:
            if isinstance(event, TrialEnded) and self._awaited_trials is not None:
                self._awaited_trials.append(event)
            elif isinstance(event, MonitorEvent):
                self._send_notification(event)

    def start_trial(self, context: TrialContext) -> None:
        """Score the trial `context` from now on, in place of any that is running.

        Raises:
            Refused: An input has a fault, or the busy signal shows that a cycle is under way.
        """
        if self._input_fault:
            raise Refused(f"the cell is not ready: {self._input_fault}")
        if self._busy_signal and self._busy_signal.is_busy:
            raise Refused("the cell is not ready: its `cycle` signal is already true")
        if not self._config.is_self_segmenting:  # a segmenter needs increasing timestamps
            self.inputs.reset_origin()
            context = replace(context, use_fixed_windows=self._is_lockstep)
        self._segmenter.finish_cycle()
        self._apply_boundaries()
        self.stream_monitor.abandon_outcomes("another trial has started")
        self.set_next_trial(context)
        self._segmenter.start_cycle()
        self._apply_boundaries()

    def wait_for_rest(self, timeout_s: float) -> bool:
        """Run ticks for at most `timeout_s` seconds, and return whether the trial's motion ended.

        An input fault ends the wait, because the last samples would show motion indefinitely.
        """
        deadline = self._clock() + timeout_s
        while self.stream_monitor.is_trial_moving and not self.inputs.input_fault:
            if self._clock() >= deadline:
                return False
            time.sleep(TICK_PERIOD_S)
            self.run_tick()
        return True

    def finish_trial(self, use_detector: bool = True) -> TrialEnded | None:
        """End the running trial, and return its result, or None if no trial is running.

        An input that stopped less than its timeout ago is not stale yet, and its truncated signals
        would be scored as the policy's failure or success. So the trial ends only when joints and
        wrench have each delivered a further sample or become stale.

        Args:
            use_detector: Whether to run ticks until the success detector has answered.
        """
        monitor = self.stream_monitor
        ended_trials = self._awaited_trials = []
        try:
            self._wait_for_samples()
            if self._busy_signal and not self._busy_signal.is_in_cycle:
                monitor.withhold_success("the `cycle` signal never became true")
            self._segmenter.finish_cycle()
            ended_trials += [e for e in self._apply_boundaries() if isinstance(e, TrialEnded)]
            while use_detector and monitor.is_awaiting_outcome:
                time.sleep(FAST_TICK_PERIOD_S if self._is_lockstep else TICK_PERIOD_S)
                self.run_tick()
            ended_trials += monitor.abandon_outcomes("the trial was ended without it")
        finally:
            self._awaited_trials = None
        return ended_trials[-1] if ended_trials else None

    def _wait_for_samples(self) -> None:
        request_time = self._clock()
        while (
            self.stream_monitor.is_in_trial
            and not self._config.is_simulated
            and self.inputs.health.is_awaiting_samples(request_time)
        ):
            time.sleep(FAST_TICK_PERIOD_S)
            self.run_tick()

    def set_next_trial(self, context: TrialContext | None) -> None:
        """Score the next cycle as the trial `context`, or with None not at all."""
        self.stream_monitor.next_trial = context
        if context:
            self._stored_trials[context.trial_id] = context.stored_trial

    def set_verdict(self, verdict: Verdict, is_final: bool) -> None:
        """Offer the lease on `go` if `verdict` permits this cell to run and `is_final`.

        A verdict that revokes a true `go` latches a stop, or the cell would restart unattended.
        """
        self.verdict = verdict
        denial_reason = get_denial_reason(verdict, self._config.is_simulated)
        # A withdrawal latches in `run_tick`, as a fault that also refuses `clear_latch`.
        is_revoked = denial_reason and self.interlock.go and not verdict.withdrawn
        self._does_verdict_permit = is_final and not denial_reason
        if not self._does_verdict_permit:
            self._revoke_lease()
        self._outputs.publish_go(self.interlock.go)
        if is_revoked:
            self._outputs.request_stop(denial_reason)
            self.latch_stop(denial_reason)

    def renew_lease(self) -> None:
        """Renew the lease on `go`, if the verdict permits it."""
        # The verdict may be older than a violation that this process has detected.
        if self._does_verdict_permit and not self._lease.is_held:
            self._lease.set_offered(not self._log.has_blocking_violation())
        self._lease.renew_lease()
        self.interlock.is_permitted = self._lease.is_held

    def set_plan_shapes(self, shapes: Sequence[object]) -> None:
        """Store `shapes`, the markers of the proposed trial."""
        self.plan_shapes = shapes

    def latch_stop(self, reason: str) -> None:
        """Latch a stop for `reason`, and publish `go` as false."""
        self.interlock.latch_stop(reason)
        self._outputs.publish_go(False)
        self.interlock.store_latch()

    def clear_latch(self) -> None:
        """Release the latched stop.

        Raises:
            Refused: The cause of the stop is still active.
        """
        self.interlock.clear_latch()
        self._send_cell_state()

    @property
    def _input_fault(self) -> str:
        return self.inputs.input_fault or (self._busy_signal.fault if self._busy_signal else "")

    @property
    def _is_lockstep(self) -> bool:
        return self._config.is_simulated and self.inputs.is_lockstep

    def _apply_boundaries(self) -> list[StreamEvent]:
        """Apply the requested boundaries now. The client gets a response in place of events."""
        events = self.stream_monitor.process_signals(Signals())
        self._boundary_alarms += _select_alarms(events + self._detect_outside_motion(events))
        self._queue_violations(events)
        return events

    def _detect_outside_motion(self, events: Sequence[StreamEvent]) -> list[StreamEvent]:
        """Motion counts only while a trial waits for its cycle, and not during its set-up."""
        if (warning := self._motion_warning) is None:
            return []
        alarms = []
        for event in events:
            if isinstance(event, TrialStarted):
                warning.start_cycle()
            elif isinstance(event, IdleSignalsChecked) and self.stream_monitor.next_trial:
                alarms += warning.detect_alarms(event.signals.joints)
        return [AlarmRaised(alarm, None) for alarm in alarms]

    def _revoke_lease(self) -> None:
        self._lease.set_offered(False)
        self.interlock.is_permitted = False

    def _queue_violations(self, events: Sequence[StreamEvent]) -> None:
        if self._config.is_simulated:  # Between trials it runs no policy, and resets its scene.
            return
        for event in events:
            if isinstance(event, LimitViolated):
                if stored_trial := self._stored_trials.get(event.trial_id):
                    self._log.add_trial_violation(stored_trial, event.violation)
            elif isinstance(event, AlarmRaised) and event.trial_id is None and event.alarm.hard:
                self._log.add_cell_violation(build_violation(event.alarm))
                self._revoke_lease()

    def _send_cell_state(self) -> None:
        findings = tuple(
            f"{finding.level}: {finding.text}. Fix: {finding.fix}"
            for finding in self.inputs.findings
        )
        if self._motion_warning and self._motion_warning.text:
            findings += (f"warning: {self._motion_warning.text}. Fix: check the `cycle` signal",)
        monitor = self.stream_monitor
        if not monitor.is_in_trial or self._stage_timer.is_due():
            snapshot = monitor.scorer_snapshot
            self._stage = snapshot.interval if snapshot else ""
        cell_state = CellState(
            self._input_fault,
            self.interlock.latch_reason,
            findings,
            self.inputs.is_emergency_stopped,
            monitor.is_policy_finished,
            self._stage,
        )
        if cell_state != self._cell_state:
            self._cell_state = cell_state
            self._send_notification(cell_state)


def _select_alarms(events: Sequence[StreamEvent]) -> list[Alarm]:
    return [event.alarm for event in events if isinstance(event, AlarmRaised)]
