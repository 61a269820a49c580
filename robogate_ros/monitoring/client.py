"""The campaign process's RPC client of the monitor process, which it restarts if that dies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robogate_ros.domain.errors import Refused
from robogate_ros.domain.verdict import Verdict
from robogate_ros.monitoring.config import CellState, MonitorConfig
from robogate_ros.monitoring.detection.object_resolver import LOAD_TIMEOUT_S
from robogate_ros.monitoring.events import MonitorEvent, TrialContext, TrialEnded
from robogate_ros.system.worker import WorkerChannel, WorkerDied, WorkerProcess

RESPONSE_TIMEOUT_S = 60.0  # the first response also waits for the process to start
SHUTDOWN_TIMEOUT_S = 5.0


@dataclass(frozen=True)
class MonitorRestarted:
    """The monitor process died and was restarted. Its trial, verdict and shapes are lost."""


class MonitorClient:
    """Starts the monitor process, and calls the methods of its `MonitorService`.

    Every method raises ChildProcessError if the process dies before its first message.

    Args:
        config: The settings of the monitor process.
        entry_point: The module-level function that the process runs, with its channel and `config`.

    Attributes:
        cell_state: The last state that the process has reported.
    """

    def __init__(
        self, config: MonitorConfig, entry_point: Callable[[WorkerChannel, MonitorConfig], None]
    ) -> None:
        self._config, self._entry_point = config, entry_point
        self._pending_events: list[MonitorEvent | MonitorRestarted] = []
        self._campaign_directories: Sequence[Path] = ()
        self._start_process()

    def open_campaigns(self, directories: Sequence[Path]) -> None:
        """Store violations and the latch in the campaigns in `directories`, and load their latch.

        Nothing is stored before this call, when the inputs may still be those of another cell.

        Raises:
            BadInput: The spec's Python detector cannot be loaded.
        """
        self._campaign_directories = directories
        self._send_request("open_campaigns", directories)

    def start_trial(self, context: TrialContext) -> None:
        """Score the trial `context` from now on.

        Raises:
            Refused: The cell is not ready, or the process had to be restarted.
        """
        self._send_request("start_trial", context, refuse_on_restart=True)

    def wait_for_rest(self, timeout_s: float) -> bool:
        """Keep scoring until the arm is at rest, for at most `timeout_s` seconds.

        Returns:
            False if the running trial's arm is still moving, and its inputs are valid.
        """
        return self._send_request("wait_for_rest", timeout_s) is not False

    def finish_trial(self, use_detector: bool = True) -> TrialEnded | None:
        """End the running trial, and return its result, or None if no trial was being scored.

        Args:
            use_detector: Whether to wait for the success detector, for at most its timeout.
        """
        return self._send_request("finish_trial", use_detector)

    def set_next_trial(self, context: TrialContext | None) -> None:
        """Score the next cycle as the trial `context`, or with None not at all."""
        self._send_request("set_next_trial", context)

    def set_verdict(self, verdict: Verdict, is_final: bool) -> None:
        """Set the verdict that permits `go`, which becomes true only after `renew_lease`.

        Args:
            verdict: The campaign's verdict.
            is_final: Whether no trial is left to run. `go` stays false until then.
        """
        self._send_request("set_verdict", verdict, is_final)

    def renew_lease(self) -> None:
        """Confirm the verdict. `go` becomes false after LEASE_DURATION_S without this call."""
        self._send_request("renew_lease")

    def set_plan_shapes(self, shapes: Sequence[object]) -> None:
        """Set `shapes`, the markers of the proposed trial."""
        self._send_request("set_plan_shapes", shapes)

    def latch_stop(self, reason: str) -> None:
        """Latch a stop for `reason`."""
        self._send_request("latch_stop", reason)

    def clear_latch(self) -> None:
        """Release the latched stop.

        Raises:
            Refused: Its cause is still active, or the process had to be restarted.
        """
        self._send_request("clear_latch", refuse_on_restart=True)

    def poll_events(self) -> list[MonitorEvent | MonitorRestarted]:
        """Return the events since the previous call, in order, and update `cell_state`."""
        try:
            self._worker.poll_notifications()
        except WorkerDied as error:
            self._restart_process(error)
        events, self._pending_events = self._pending_events, []
        return events

    def close(self) -> None:
        """Shut the monitor process down."""
        self._worker.close()

    def _start_process(self) -> None:
        self.cell_state = CellState()
        self._worker = WorkerProcess(
            self._entry_point,
            self._config,
            shutdown_timeout_s=SHUTDOWN_TIMEOUT_S,
            on_notification=self._handle_notification,
        )

    def _restart_process(self, error: WorkerDied) -> None:
        if not self._worker.has_responded:
            raise ChildProcessError(
                f"the monitor could not start ({error}): its own error is printed above"
            ) from None
        self._start_process()
        self._pending_events.append(MonitorRestarted())
        if self._campaign_directories:
            self.open_campaigns(self._campaign_directories)

    def _send_request(self, name: str, *arguments: object, refuse_on_restart: bool = False) -> Any:
        timeout_s = RESPONSE_TIMEOUT_S
        if name == "finish_trial" and (detector := self._config.spec.success_detector):
            timeout_s += LOAD_TIMEOUT_S + detector.timeout
        try:
            return self._worker.call_method(name, *arguments, timeout_s=timeout_s)
        except WorkerDied as error:
            self._restart_process(error)
        if refuse_on_restart:
            raise Refused("the monitor has just been restarted: try again")
        return None

    def _handle_notification(self, notification: MonitorEvent | CellState) -> None:
        if isinstance(notification, CellState):
            self.cell_state = notification
        else:
            self._pending_events.append(notification)
