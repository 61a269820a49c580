"""The interface through which the batch driver and the live driver run trials."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES, Termination, Trial


class ProposedTrial(Protocol):
    """The part of a trial that is needed to set it up. It does not identify the policy."""

    @property
    def id(self) -> int:
        """The id in the experiment, counted from 1."""

    @property
    def conditions(self) -> Conditions:
        """The value of each condition, in the spec's units."""

    @property
    def seed(self) -> int:
        """The seed for any randomness inside the trial."""


@runtime_checkable
class Experiment(Protocol):
    """Schedules the trials of one or more campaigns, one campaign for each policy.

    A subclass defines `campaigns`, `finished`, `propose` and `reveal`, and inherits the rest.

    Every trial is stored in one of the campaigns, so all experiments recover from a crash in the
    same way (see `Campaign.open`). An experiment derives its state from those stores, because a
    driver may skip, call off or correct a trial directly on the campaign that `reveal` returns.
    """

    @property
    @abstractmethod
    def campaigns(self) -> Sequence[Campaign]:
        """The campaigns that store the trials, in a fixed order."""

    @property
    @abstractmethod
    def finished(self) -> bool:
        """Whether the experiment is decided, or its budget is spent."""

    @abstractmethod
    def propose(self, *, accept: bool = False) -> ProposedTrial:
        """Store and return the next trial.

        A trial that was called off, unskipped or left pending by an earlier process is returned
        first, under the same id.

        Args:
            accept: Run the trial even if its predicted hazard exceeds `explore.safety.per_trial`.

        Raises:
            Paused: The trial needs `accept`. The error's `trial.id` is an id in this experiment.
        """

    @abstractmethod
    def reveal(self, trial_id: int) -> tuple[Campaign, int]:
        """Return the campaign that stores the trial `trial_id`, and its id in that campaign.

        Raises:
            BadInput: No trial with that id was proposed.
        """

    @property
    def trial_ids(self) -> Sequence[int]:
        """The ids of all proposed trials in proposal order, including an earlier process's."""
        return range(1, 1 + sum(len(campaign.trials) for campaign in self.campaigns))

    @property
    def max_trial_count(self) -> int:
        """The total budget of trials, for progress displays."""
        return sum(campaign.max_trial_count for campaign in self.campaigns)

    @property
    def is_waiting_for_review(self) -> bool:
        """Whether no further trial is needed, and the result depends on a person's answers.

        Those answers may make `finished` false again.
        """
        return self.finished and bool(self.list_review_ids())

    def list_review_ids(self) -> list[int]:
        """Return the ids of the trials that await a label or have a suspected violation."""
        if not any(campaign.state.trial_index.review_ids for campaign in self.campaigns):
            return []
        revealed = ((trial_id, *self.reveal(trial_id)) for trial_id in self.trial_ids)
        return [
            trial_id
            for trial_id, campaign, campaign_trial_id in revealed
            if campaign.trial(campaign_trial_id).needs_review
        ]

    def would_label_decide(self, trial_id: int, success: bool, failure_mode: str | None) -> bool:
        """Return whether to confirm a label first, as `Campaign.would_label_decide` does.

        Only `failure_mode` counts here. An answer that depended on `trial_id` and `success` would
        tell the operator which policy ran.
        """
        return failure_mode in SAFETY_FAILURE_MODES

    def start(self, trial_id: int) -> None:
        """Mark the trial `trial_id` as started, as `Campaign.start` does."""
        campaign, campaign_trial_id = self.reveal(trial_id)
        campaign.start(campaign_trial_id)

    def record(
        self,
        trial_id: int,
        success: bool | None = None,
        failure_mode: str | None = None,
        *,
        assessment: Assessment | None = None,
        achieved: Conditions | None = None,
        measures: Mapping[str, float] | None = None,
        termination: Termination | None = None,
        source: str = "operator",
        note: str = "",
    ) -> Trial:
        """End or label the trial `trial_id`, and return it as its campaign stores it.

        `success`, `failure_mode`, `assessment`, `achieved`, `measures`, `termination`, `source`
        and `note` are as in `Campaign.record`.
        """
        campaign, campaign_trial_id = self.reveal(trial_id)
        return campaign.record(
            campaign_trial_id,
            success,
            failure_mode,
            assessment=assessment,
            achieved=achieved,
            measures=measures,
            termination=termination,
            source=source,
            note=note,
        )

    def void(
        self,
        trial_id: int,
        reason: str = "",
        assessment: Assessment | None = None,
        *,
        achieved: Conditions | None = None,
    ) -> None:
        """End the trial `trial_id` with an unknown outcome.

        `reason`, `assessment` and `achieved` are as in `Campaign.void`.
        """
        campaign, campaign_trial_id = self.reveal(trial_id)
        campaign.void(campaign_trial_id, reason, assessment, achieved=achieved)

    def propose_ahead(self) -> Sequence[ProposedTrial]:
        """Store and return trials that may run while earlier ones are still pending.

        The batch driver calls this before each step until it returns nothing. The result must
        depend on the stored state alone, so that the number of workers cannot change the trials.
        """
        return []

    def preview_trials(self, count: int) -> Sequence[tuple[Campaign, Trial]]:
        """Return at most `count` trials that `propose` is expected to give next. Store nothing.

        The batch driver prefetches their results. A wrong prediction only wastes computation.

        Returns:
            Each trial with its campaign, in the expected order. The ids are the campaign's.
        """
        return []
