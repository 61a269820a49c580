"""What the experiments of several policies share, whose operator must not know which one runs."""

from dataclasses import dataclass, replace
from typing import TypeVar

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import Paused

_Self = TypeVar("_Self", bound="BlindExperiment")


@dataclass(frozen=True)
class BlindTrial:
    """A trial that does not identify its policy, so that the operator may see it."""

    id: int  # in the experiment
    conditions: Conditions
    seed: int


class BlindExperiment(Experiment):
    """An experiment that owns its campaigns, and numbers their certify trials in one sequence.

    Attributes:
        counts_from_reveal: Whether a trial counts once `reveal` has named its policy, unless the
            previous trials were started. A driver that always calls `start` turns this off.
        reloads_policy: Whether a cell loads the policy before every trial, even if it is the
            loaded one. With two policies, a missing delay would show which one runs.
    """

    reloads_policy = True

    def __init__(self) -> None:
        self.counts_from_reveal = True
        self._unrevealed_ids: set[int] = set()

    def close(self) -> None:
        """Release the campaigns' write locks."""
        for campaign in self.campaigns:
            campaign.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _propose_blind_trial(self, campaign: Campaign, blind_id: int, accept: bool) -> BlindTrial:
        """Propose the next certify trial of `campaign`, which has `blind_id` in the experiment."""
        try:
            trial = campaign.propose("certify", accept=accept)
        except Paused as pause:
            assert pause.trial  # Only exploration pauses without a trial.
            message = str(pause).replace(f"trial {pause.trial.id}", f"trial {blind_id}", 1)
            raise Paused(message, replace(pause.trial, id=blind_id)) from None
        if self.counts_from_reveal and campaign.directory and not self._uses_start:
            self._unrevealed_ids.add(blind_id)
        return BlindTrial(blind_id, trial.conditions, trial.seed)

    def _store_reveal(self, blind_id: int, campaign: Campaign, campaign_trial_id: int) -> None:
        """Store that a trial may have run, for a loop that never calls `start`.

        After a crash it is then void, and is not offered again.
        """
        if blind_id in self._unrevealed_ids:
            if campaign.trial(campaign_trial_id).state == "proposed":
                campaign.state.append_records(StoreRecord("revealed", campaign_trial_id, {}))
            self._unrevealed_ids.discard(blind_id)

    @property
    def _uses_start(self) -> bool:
        """Whether a trial has finished, and the latest one of each policy had been started."""
        values = {campaign.state.trial_index.uses_start for campaign in self.campaigns}
        return values - {None} == {True}
