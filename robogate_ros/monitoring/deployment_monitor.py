"""The logic of `watch`: it scores production cycles against their campaign, and decides `go`."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.deployment.cell_store import CellStore
from robogate_ros.campaign.deployment.certificate import Certificate
from robogate_ros.campaign.deployment.directory import WatchDirectory
from robogate_ros.campaign.deployment.observability import check_observable
from robogate_ros.campaign.deployment.rules import Deployment, void_unknown_outcome
from robogate_ros.campaign.deployment.verdict_poller import VerdictPoller
from robogate_ros.campaign.deployment_state import REHEARSAL_DIRECTORY, WATCH_DIRECTORY
from robogate_ros.campaign.frozen_parts import check_unchanged
from robogate_ros.campaign.reference import reference_for
from robogate_ros.campaign.safety_state import LIVE_CELL
from robogate_ros.domain.assessment import Alarm, Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.domain.verdict import Verdict
from robogate_ros.monitoring.detection.spool_images import get_spool_loader
from robogate_ros.monitoring.events import (
    AlarmRaised,
    IdleSignalsChecked,
    LimitViolated,
    StreamEvent,
    TrialContext,
    TrialEnded,
    TrialStarted,
)
from robogate_ros.monitoring.interlock import Interlock
from robogate_ros.monitoring.outside_motion import OutsideMotionWarning
from robogate_ros.monitoring.segmenters.factory import create_cycle_segmenter
from robogate_ros.monitoring.segmenters.topic import TopicSegmenter
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from robogate_ros.monitoring.unsegmented_motion import UnsegmentedMotionDetector
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.scoring.alarm_log import build_violation
from robogate_ros.system.periodic_timer import STORE_RETRY_PERIOD_S, PeriodicTimer

LATCH_ALARM = "latch"  # the name of the alarm that reports each stop cause
_LIVE_LATCH_PREFIX = "`live` latched a stop: "


class DeploymentMonitor:
    """Monitors one cell in production.

    Args:
        campaign_directory: The directory of the campaign that certified the policy.
        output_directory: The watcher's directory, or None for the default in the campaign's.
        cell_spec: The campaign's spec with this cell's policy paths and topics, or None if they
            are unchanged.
        is_simulated: Whether the cell is simulated, so that simulated evidence is sufficient.
        mean_run_length: The minimum mean number of cycles between false alarms.
        max_recording_bytes: The disk space for the recordings around alarms. 0 records nothing.

    Attributes:
        state: The withdrawal, the counts and the detector levels, which are stored.
        last_cycle: The assessment of the latest cycle, or None.
        graph_conflict: Why the ROS graph shows that this cell must get no GO, or "". The caller
            sets it.

    Raises:
        Refused: `cell_spec` has any other change, `output_directory` cannot be used, or the
            cell's topics cannot show a limit or a criterion.
        BadInput: The spec's Python detector cannot be loaded.
    """

    def __init__(
        self,
        campaign_directory: Path,
        output_directory: Path | None,
        *,
        cell_spec: Spec | None,
        is_simulated: bool,
        mean_run_length: float,
        max_recording_bytes: int,
    ) -> None:
        campaign = Campaign.read(campaign_directory)
        certificate = Certificate.of(campaign)
        if cell_spec:
            cell_spec = cell_spec.replace(evidence=campaign.evidence)
            check_unchanged(campaign.state, cell_spec)
        self.spec, self.is_simulated = cell_spec or campaign.spec, is_simulated
        profile = load_profile(self.spec.robot, self.spec.topics)
        check_observable(self.spec, profile)
        self.graph_conflict = ""
        self.last_cycle: Assessment | None = None
        segmenter = create_cycle_segmenter(self.spec, profile)
        self._busy_signal = segmenter if isinstance(segmenter, TopicSegmenter) else None
        self._motion_detector = UnsegmentedMotionDetector(certificate.max_cycle_motion_s)
        self._motion_warning = self.spec.cycle and OutsideMotionWarning(self.spec.cycle.topic)
        self._unstored_entries: list[tuple[int, Assessment | None, str]] = []  # of the cycle log
        self._is_state_unsaved = False
        context = TrialContext(0, certificate.assumed_conditions, reference_for(campaign))
        self._retry_timer = PeriodicTimer(STORE_RETRY_PERIOD_S)
        with ExitStack() as stack:
            self.stream_monitor = StreamMonitor(
                self.spec,
                profile,
                segmenter,
                default_trial=context,
                is_recording=max_recording_bytes > 0,
                get_image_loader=lambda event: get_spool_loader(
                    self.directory.recorder.spool, event
                ),
            )
            stack.callback(self.stream_monitor.close)
            self.stream_monitor.wait_for_detector()
            self._safety = stack.enter_context(Campaign.open_for_review(campaign_directory)).safety
            default_name = REHEARSAL_DIRECTORY if is_simulated else WATCH_DIRECTORY
            path = output_directory or campaign_directory / default_name
            self.directory = stack.enter_context(closing(WatchDirectory(path, max_recording_bytes)))
            self._store = CellStore(self._safety, campaign_directory, path, is_simulated)
            stack.callback(self._store.close)
            self._poller = VerdictPoller(campaign, self.spec, self._store.cell)
            stack.callback(self._poller.close)
            self.deployment = Deployment(certificate, self._store.state, mean_run_length)
            self.interlock = Interlock(self._safety, self._store.cell)
            stack.callback(self.interlock.close)
            if not is_simulated and (reason := self._safety.read_state().latches.get(LIVE_CELL)):
                self.interlock.latch_stop(f"{_LIVE_LATCH_PREFIX}{reason}")
            stack.callback(self._store_last_records)
            self._resources = stack.pop_all()
        self.state = self.deployment.state

    @property
    def go(self) -> bool:
        """Whether the cell may run."""
        return self.interlock.go

    @property
    def write_error(self) -> str:
        """Why the last write of the state, the cycle log or a recording failed, or ""."""
        return self._store.write_error or self.directory.write_error

    @property
    def is_state_stored(self) -> bool:
        """Whether no write of the withdrawal or the state is queued or running."""
        return not (self._is_state_unsaved or self._store.is_saving)

    @property
    def denial_reason(self) -> str:
        """Why this cell gets no GO whatever its signals show, or ""."""
        return self._poller.get_denial_reason(self.is_simulated) or self.graph_conflict

    @property
    def inhibit_reason(self) -> str:
        """Why `go` is false, or ""."""
        if self.state.withdrawn:
            return f"GO withdrawn: {self.state.withdrawn}"
        return self.denial_reason or self.interlock.inhibit_reason

    @property
    def verdict(self) -> Verdict:
        """The campaign's verdict, as it applies to this cell."""
        return self._poller.get_verdict(
            cell_withdrawal=self.state.withdrawn,
            inhibit_reason=self.denial_reason or self.interlock.latch_reason,
        )

    def feed(
        self, signals: Signals, batches: Sequence[RawBatch] = (), input_fault: str = ""
    ) -> list[Alarm]:
        """Process the next chunk of the stream, update `go` and the store, and return the alarms.

        Args:
            signals: The samples and events since the previous call, of any duration, with
                timestamps in seconds on the cell's clock.
            batches: The raw messages from which `signals` were decoded, for the recordings.
            input_fault: Why the inputs are currently invalid, or "".
        """
        alarms = self.process_signals(signals, batches, input_fault)
        self.store_records(should_wait=True)
        return alarms

    def process_signals(
        self, signals: Signals, batches: Sequence[RawBatch], input_fault: str
    ) -> list[Alarm]:
        """As `feed`, with the same `signals`, `batches` and `input_fault`, but store no record.

        The caller publishes `go` and requests the stop first, and then calls `store_records`.
        """
        now = time.monotonic()
        events = self.stream_monitor.process_signals(signals, batches)
        alarms = [alarm for event in events for alarm in self._handle_event(event)]
        alarms += self._check_campaign()
        self.interlock.is_permitted = not (self.denial_reason or self.state.withdrawn)
        busy_fault = self._busy_signal.fault if self._busy_signal else ""
        fault = input_fault or self.stream_monitor.active_violation or busy_fault
        if stop_cause := self.interlock.update_state(fault, signals.events, alarms):
            self._queue_entry(event=f"stopped: {stop_cause}")
            alarms.append(Alarm(0.0, LATCH_ALARM, stop_cause, hard=True))
        self.directory.recorder.add_batches(batches, now)
        for alarm in alarms:
            self.directory.recorder.request_recording(alarm.name, alarm.hard, now)
        return alarms

    def store_records(self, should_wait: bool) -> None:
        """Store the violations, the withdrawal, the state, the latch and the cycle log.

        Args:
            should_wait: Whether to wait for the store. Otherwise only a new latch does, when `go`
                is already false, so another writer's lock delays no alarm and no heartbeat.
        """
        # A withdrawal stops the cell, so no later cycle would write it again.
        self._is_state_unsaved |= bool(self._store.write_error) and self._retry_timer.is_due()
        if self._is_state_unsaved and should_wait:
            self._store.save_state()
            self._is_state_unsaved = False
        elif self._is_state_unsaved:
            self._is_state_unsaved = not self._store.start_saving()
        entries, self._unstored_entries = self._unstored_entries, []
        for entry in entries:
            self.directory.append_log_entry(*entry)
        self.interlock.store_latch()

    def clear(self) -> str:
        """Release the withdrawal and the latch, at an operator's request.

        A safety violation is not released: the cell stays latched until a person has dismissed it.

        Returns:
            The reasons of all that was released, or "".

        Raises:
            Refused: An input fault is still active, or another cell's withdrawal stands.
        """
        if remote_withdrawal := self._remote_withdrawal:
            raise Refused(f"first clear the watcher that withdrew GO: {remote_withdrawal}")
        reasons = [self.state.withdrawn, self.interlock.latch_reason]
        if self.state.withdrawn and self.interlock.latch_reason.endswith(self.state.withdrawn):
            del reasons[1]  # the latch repeats the withdrawal
        released = "; ".join(filter(None, reasons))
        violation_ids = self._store.list_undismissed_violation_ids()
        has_live_latch = self.interlock.latch_reason.startswith(_LIVE_LATCH_PREFIX)
        self.interlock.clear_latch()
        if has_live_latch:
            self._safety.clear_latch(LIVE_CELL)
        self._store.clear_withdrawal()
        self.deployment.clear_withdrawal()
        if released:
            self._queue_entry(event=f"cleared: {released}")
            self.store_records(should_wait=True)
        if violation_ids:
            # It latches, or the cell would restart unattended when someone dismisses it.
            self.interlock.latch_stop(
                f"safety violation {violation_ids[0]} stands: if the policy did not cause it, run "
                f"`robogate dismiss DIR {violation_ids[0]} --reason TEXT`, and then clear"
            )
            self.interlock.store_latch()
            return f"{released}. But {self.interlock.latch_reason}"
        return released

    def close(self) -> None:
        """Save what is pending, and release the watcher's directory."""
        self._resources.close()

    @property
    def _remote_withdrawal(self) -> str:
        # This cell's own takes precedence, or two cells that have both withdrawn would deadlock.
        return "" if self.state.withdrawn else self._poller.get_verdict().withdrawn

    def _queue_entry(self, cycle: Assessment | None = None, event: str = "") -> None:
        self._unstored_entries.append((self.state.cycles, cycle, event))
        self._is_state_unsaved = True

    def _store_last_records(self) -> None:
        # A cycle that still waits for its result is more likely a failure, and must not be lost.
        for event in self.stream_monitor.flush_outcomes():
            self._handle_event(event)
        self._store.wait_for_write()
        self._is_state_unsaved |= bool(self._store.write_error)
        self.store_records(should_wait=True)

    def _handle_event(self, event: StreamEvent) -> list[Alarm]:
        if isinstance(event, AlarmRaised):
            if (alarm := event.alarm).hard:
                self._record_violation(build_violation(alarm))
            return [alarm]
        if isinstance(event, LimitViolated) and not self.state.withdrawn:
            self._record_violation(event.violation)  # Only the end of its cycle has shown it.
            return [Alarm(0.0, "withdrawn", f"GO withdrawn: {self.state.withdrawn}", hard=True)]
        if isinstance(event, TrialEnded):
            alarms = self._record_cycle(event.assessment)
            if self.last_cycle and self.last_cycle.outcome != "success":
                self.directory.recorder.save_cycle(self.state.cycles, event.recording, event.window)
            return alarms
        if isinstance(event, IdleSignalsChecked):
            return self._check_idle_motion(event.signals.joints)
        if isinstance(event, TrialStarted):
            self._motion_detector.reset_motion()
            if self._motion_warning:
                self._motion_warning.start_cycle()
        return []

    def _record_violation(self, violation: SafetyViolation) -> None:
        self._store.add_violation(violation)
        self.deployment.withdraw_go(violation.text)
        self._queue_entry(event=f"safety violation: {violation.text}")

    def _check_idle_motion(self, joints: Stream) -> list[Alarm]:
        alarms = self._motion_warning.detect_alarms(joints) if self._motion_warning else []
        busy_signal = self._busy_signal
        # A fault has latched a stop, and a cycle whose start was missed ends in one if it lasts.
        if busy_signal and (busy_signal.fault or busy_signal.is_cycle_missed):
            return alarms
        for cycle in self._motion_detector.detect_void_cycles(joints):
            if busy_signal and self.deployment.withdraw_go(f"cycle: {cycle.void_reason}"):
                alarms.append(Alarm(0.0, "withdrawn", f"GO withdrawn: {cycle.void_reason}", True))
            alarms += self._record_cycle(cycle)
        return alarms

    def _record_cycle(self, cycle: Assessment) -> list[Alarm]:
        self.last_cycle = cycle = void_unknown_outcome(self.spec, cycle)
        for violation in cycle.breaches:  # including one that only the end of the cycle shows
            self._store.add_violation(violation)
        alarms = self.deployment.record(cycle)
        self._queue_entry(cycle, "; ".join(alarm.text for alarm in alarms))
        return alarms

    def _check_campaign(self) -> list[Alarm]:
        """Return a hard alarm if the campaign no longer gives this cell GO."""
        self._poller.poll_campaign()
        if (remote_withdrawal := self._remote_withdrawal) and not self.interlock.latch_reason:
            reason = f"GO withdrawn elsewhere: {remote_withdrawal}"
        else:
            # It latches, or the cell would restart unattended when the cause has ended.
            reason = self.denial_reason if self.go else ""
        return [Alarm(0.0, "withdrawn", reason, hard=True)] if reason else []
