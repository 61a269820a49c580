"""Keeps a watcher's verdict current after corrections, withdrawals and changes to the policy."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.identity import IdentityFacts, IdentityGuard
from robogate_ros.campaign.summary import CampaignSummary, summarize_campaign
from robogate_ros.campaign.verdict import VerdictContext, get_denial_reason
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.verdict import Verdict

POLL_PERIOD_S = 1.0
_OUT_OF_REACH_REASON = "the policy's files cannot be checked; if they have moved, give --spec"


@dataclass(frozen=True)
class _PollResult:
    summary: CampaignSummary
    identity: IdentityFacts
    error: str = ""  # why the summary may be out of date


class VerdictPoller:
    """Reads the store and hashes the policy on a thread, so that the heartbeat is never delayed.

    Args:
        campaign: A snapshot from `Campaign.read`, which only this poller uses from now on.
        spec: The campaign's spec, with the paths that its files have at this cell.
        cell: The calling watcher's cell. Its stored withdrawal is ignored, because the watcher's
            own state is more recent.
    """

    def __init__(self, campaign: Campaign, spec: Spec, cell: str) -> None:
        self._campaign, self._cell = campaign, cell
        self._identity = IdentityGuard(campaign.state, spec)
        self._identity.use_background_thread()
        campaign.refresh()
        self._result = _PollResult(summarize_campaign(campaign.state), self._identity.get_facts())
        self._executor = ThreadPoolExecutor(1)
        self._future: Future[_PollResult] | None = None
        self._next_poll_time = 0.0

    def get_verdict(self, cell_withdrawal: str = "", inhibit_reason: str = "") -> Verdict:
        """Return the campaign's verdict at the last poll, as it applies to this cell.

        Args:
            cell_withdrawal: The reason for which this cell's watcher withdrew GO, or "".
            inhibit_reason: Why this cell may not run now, or "".
        """
        identity = self._result.identity
        context = VerdictContext(
            (),
            cell_withdrawal,
            inhibit_reason,
            identity_change=identity.change,
            notes=identity.notes,
        )
        return self._result.summary.build_verdict(context, self._cell)

    def get_denial_reason(self, simulated_cell: bool) -> str:
        """Return why the campaign gives this cell no GO, or "" if it does.

        Args:
            simulated_cell: Whether the cell is simulated, so that simulated evidence suffices.
        """
        if reason := get_denial_reason(self.get_verdict(), simulated_cell) or self._result.error:
            return reason
        return _OUT_OF_REACH_REASON if self._result.identity.is_out_of_reach else ""

    def poll_campaign(self) -> None:
        """Start a poll if one is due, or collect a finished one. Never blocks."""
        if self._future is None:
            if time.monotonic() >= self._next_poll_time:
                self._future = self._executor.submit(self._read_campaign)
        elif self._future.done():
            self._result = self._future.result()
            self._future, self._next_poll_time = None, time.monotonic() + POLL_PERIOD_S

    def close(self) -> None:
        """Wait for a running poll, and end the thread."""
        self._executor.shutdown()

    def _read_campaign(self) -> _PollResult:
        try:
            self._campaign.refresh()
            summary = summarize_campaign(self._campaign.state)
        except (BadInput, OSError) as error:
            return replace(self._result, error=f"the campaign can no longer be read: {error}")
        return _PollResult(summary, self._identity.get_facts())
