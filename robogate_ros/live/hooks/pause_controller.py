"""Pauses an unattended cell, and tells a person whenever one is needed."""

from collections.abc import Sequence
from contextlib import suppress

from robogate_ros.domain.errors import Refused
from robogate_ros.live.blinding import get_public_verdict, redact_directories
from robogate_ros.live.hooks.config import HookConfig
from robogate_ros.live.hooks.notifier import NotificationEvent, Notifier
from robogate_ros.live.hooks.pause_rules import describe_consecutive_failures, find_new_violations
from robogate_ros.live.hooks.pause_store import PauseRecord, PauseStore
from robogate_ros.live.hooks.runner import HookRunner
from robogate_ros.live.state_machine import TrialStateMachine

MAX_LISTED_CAUSES = 3


class PauseController:
    """Decides when the cell pauses. Only a person ends a pause.

    Args:
        machine: The trial loop.
        config: The hooks.
        runner: Runs `notify`.
    """

    def __init__(self, machine: TrialStateMachine, config: HookConfig, runner: HookRunner) -> None:
        self._machine, self._config = machine, config
        self._store = PauseStore(config.output_directory if config.can_pause else None)
        self._notifier = Notifier(runner)
        self._reported_status = self._get_status() if machine.phase == "finished" else None
        if self.reason and machine.phase != "finished":
            self.send_notification("paused", self.reason)

    @property
    def reason(self) -> str:
        """Why the cell is paused, or ""."""
        pause = self._store.active_pause
        return (pause.reason or "the cell is paused") if pause else ""

    @property
    def notification_error(self) -> str:
        """Why the last notification was not delivered, or ""."""
        return self._notifier.error

    def pause_cell(self, cause: str, violation_keys: Sequence[str] = ()) -> None:
        """Pause the cell, or add to its pause, and notify a person.

        Args:
            cause: What happened, for display.
            violation_keys: The violations that `cause` reports, as in `find_new_violations`.
        """
        cause = redact_directories(self._machine.experiment, cause)
        causes = [*self.reason.splitlines()[: MAX_LISTED_CAUSES - 1], cause]
        keys = (*self._last_pause.violation_keys, *violation_keys)
        record = PauseRecord("\n".join(causes), keys, self._machine.find_last_ended_id() or 0)
        self._store.store_pause(record)
        self.send_notification("paused", cause)

    def resume_cell(self) -> str:
        """End the pause, and release a latched stop, at a person's request.

        Raises:
            Refused: The cell is not paused, or the cause of its stop persists.
        """
        if not self.reason:
            raise Refused("the cell is not paused")
        self._release_latch()
        self._store.end_pause()
        return "the cell resumes"

    def poll_requests(self) -> None:
        """Deliver notifications, and apply a `robogate resume` from another process."""
        self._notifier.poll_delivery()
        if self._store.poll_resume():
            with suppress(Refused, OSError):  # `check_causes` then pauses again.
                self._release_latch()

    def check_causes(self) -> None:
        """Pause for a new violation, a stop, or consecutive failures."""
        machine, cell = self._machine, self._machine.monitor.cell_state
        if not self._config.can_pause:
            return
        stop_reason = cell.latch_reason or (cell.input_fault if cell.is_emergency_stopped else "")
        with suppress(OSError):  # The driver reports a store that cannot be read.
            if violations := find_new_violations(machine, self._last_pause.violation_keys):
                texts = list(violations.values())[-MAX_LISTED_CAUSES:]
                self.pause_cell("; ".join(texts), list(violations))
        if stop_reason and not self.reason:
            self.pause_cell(f"the cell has stopped: {stop_reason}")
        if not self.reason and not machine.experiment.finished:
            max_count = self._config.cell_hooks.max_consecutive_failures
            after_id = self._last_pause.last_trial_id
            if cause := describe_consecutive_failures(machine, after_id, max_count):
                self.pause_cell(cause)

    def report_status(self) -> None:
        """Notify a person once, when the experiment finishes or waits for an answer."""
        status = self._get_status()
        if status and status != self._reported_status:
            self.send_notification(status[0], self._describe_status(status[0]))
        self._reported_status = status

    def send_notification(self, event: NotificationEvent, message: str) -> None:
        """Queue `event` and `message` for the `notify` hook, if there is one."""
        if self._config.cell_hooks.notify:
            verdict = get_public_verdict(self._machine.experiment)
            directory = self._config.output_directory
            self._notifier.enqueue_notification(
                {
                    "event": event,
                    "message": redact_directories(self._machine.experiment, message),
                    "decision": verdict.decision if verdict else "UNDECIDED",
                    "output_directory": directory and str(directory.resolve()),
                }
            )

    def flush_notifications(self) -> None:
        """Wait until each queued notification has had its attempt."""
        self._notifier.flush_queue()

    @property
    def _last_pause(self) -> PauseRecord:
        return self._store.active_pause or self._store.resumed_pause

    def _release_latch(self) -> None:
        cell = self._machine.monitor.cell_state
        if cell.is_emergency_stopped:
            raise Refused(f"the cell cannot resume while it is stopped: {cell.input_fault}")
        if cell.latch_reason:
            self._machine.monitor.clear_latch()

    def _get_status(self) -> tuple[NotificationEvent, str] | None:
        """Return the event that needs a person, with what distinguishes it from the last one."""
        machine, phase = self._machine, self._machine.phase
        if phase == "finished":
            verdict = get_public_verdict(machine.experiment)
            return "finished", verdict.decision if verdict else ""
        if phase == "needs_label" and not machine.is_trial_started:
            return "review", ""
        if phase == "paused" and machine.awaits_acceptance:
            return "paused", ""
        return None

    def _describe_status(self, event: NotificationEvent) -> str:
        if event == "paused":
            return self._machine.notice
        if event == "review":
            return f"trials that wait for a person's answer: {len(self._machine.review_ids)}"
        if verdict := get_public_verdict(self._machine.experiment):
            return f"{verdict.decision} ({verdict.evidence}): {verdict.summary}"
        return "the experiment is finished"
