"""The monitor process's own writer of safety records, which does not depend on the agent."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.safety_state import LIVE_CELL, SafetyState
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.monitoring.events import StoredTrial
from robogate_ros.system.periodic_timer import STORE_RETRY_PERIOD_S, PeriodicTimer


class CellLog:
    """The `LatchLog` of a live cell, which also stores its safety violations.

    A record that belongs to no trial goes to every campaign of the experiment, because the monitor
    cannot know which policy was in control.
    """

    def __init__(self) -> None:
        self._campaigns: dict[Path, Campaign] = {}
        self._unassigned_violations: list[SafetyViolation] = []  # until the campaigns are open
        self._pending_writes: list[Callable[[], None]] = []
        self._retry_timer = PeriodicTimer(STORE_RETRY_PERIOD_S)

    def open_campaigns(self, directories: Sequence[Path]) -> None:
        """Open the campaigns in `directories` as a secondary writer."""
        self._campaigns = {path: Campaign.open_for_review(path) for path in directories}

    def add_cell_violation(self, violation: SafetyViolation) -> None:
        """Queue `violation`, which happened outside a trial, for `store_violations`."""
        self._unassigned_violations.append(violation)

    def add_trial_violation(self, trial: StoredTrial, violation: SafetyViolation) -> None:
        """Queue `violation`, which happened in `trial`, for `store_violations`."""
        campaign = self._campaigns[trial.directory]
        self._queue_write(partial(campaign.record_violation, trial.trial_id, violation))

    def store_violations(self, force: bool = False) -> None:
        """Store the queued violations. A failed write waits for a retry timer, unless `force`."""
        while self._campaigns and self._unassigned_violations:
            violation = self._unassigned_violations.pop(0)
            for campaign in self._campaigns.values():
                self._queue_write(partial(campaign.safety.record_violation, LIVE_CELL, violation))
        if self._pending_writes and (force or self._retry_timer.is_due()):
            self._pending_writes = [
                write for write in self._pending_writes if not _try_write(write)
            ]

    def has_blocking_violation(self) -> bool:
        """Return whether a violation is unstored or undismissed, or the log cannot be read."""
        if self._unassigned_violations or self._pending_writes:
            return True
        try:
            return any(
                campaign.safety.read_state().undismissed_violations
                for campaign in self._campaigns.values()
            )
        except (OSError, BadInput):
            return True

    def read_state(self) -> SafetyState:
        """Return the latched stops of all campaigns."""
        states = [campaign.safety.read_state() for campaign in self._campaigns.values()]
        return SafetyState(latches=dict(item for state in states for item in state.latches.items()))

    def latch_stop(self, cell: str, reason: str) -> None:
        """Store `reason` as the cause of the latched stop of `cell`."""
        for campaign in self._campaigns.values():
            campaign.safety.latch_stop(cell, reason)

    def clear_latch(self, cell: str) -> None:
        """Release the latched stop of `cell`."""
        for campaign in self._campaigns.values():
            campaign.safety.clear_latch(cell)

    def close(self) -> None:
        """Try once more to store the queued violations, and close the campaigns."""
        self.store_violations(force=True)
        for campaign in self._campaigns.values():
            campaign.close()

    def _queue_write(self, write: Callable[[], None]) -> None:
        self._pending_writes.append(write)
        self._retry_timer = PeriodicTimer(STORE_RETRY_PERIOD_S)  # A new violation never waits.


def _try_write(write: Callable[[], None]) -> bool:
    try:
        write()
    except (OSError, BadInput):  # The store has left a marker file, if it could.
        return False
    return True
