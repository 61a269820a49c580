"""What the live driver needs of a stream monitor, and the substitute for running without one."""

from typing import Protocol

from robogate_ros.domain.verdict import Verdict
from robogate_ros.monitoring.client import MonitorRestarted
from robogate_ros.monitoring.config import CellState
from robogate_ros.monitoring.events import MonitorEvent, TrialContext, TrialEnded


class TrialMonitor(Protocol):
    """The part of `MonitorClient` that the driver uses. The methods are documented there."""

    @property
    def cell_state(self) -> CellState: ...
    def start_trial(self, context: TrialContext, /) -> None: ...
    def wait_for_rest(self, timeout_s: float, /) -> bool: ...
    def finish_trial(self, use_detector: bool = True, /) -> TrialEnded | None: ...
    def set_next_trial(self, context: TrialContext | None, /) -> None: ...
    def set_verdict(self, verdict: Verdict, is_final: bool, /) -> None: ...
    def renew_lease(self) -> None: ...
    def latch_stop(self, reason: str, /) -> None: ...
    def clear_latch(self) -> None: ...
    def poll_events(self) -> list[MonitorEvent | MonitorRestarted]: ...


class NullMonitor:
    """A `TrialMonitor` that reads no signals: the cell is always ready, and nothing is scored."""

    cell_state = CellState(input_fault="")

    def _ignore_request(self, *arguments: object) -> None:
        return None

    start_trial = finish_trial = set_next_trial = set_verdict = _ignore_request
    renew_lease = latch_stop = clear_latch = _ignore_request

    def wait_for_rest(self, timeout_s: float) -> bool:
        """Return True at once, whatever `timeout_s` is."""
        return True

    def poll_events(self) -> list[MonitorEvent | MonitorRestarted]:
        """Return no events."""
        return []
