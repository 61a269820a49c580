"""Runs the trials of several checkpoints until one is certified."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import compress, pairwise
from operator import ne
from pathlib import Path

from robogate_ros.campaign.blind_experiment import BlindExperiment, BlindTrial
from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.sampling import create_generator
from robogate_ros.campaign.selection.candidate import CandidateStanding, assess_candidate
from robogate_ros.campaign.selection.opening import open_campaigns
from robogate_ros.campaign.selection.priors import Guide, score_ranking, score_simulations
from robogate_ros.campaign.selection.result import SelectionResult, build_selection_result
from robogate_ros.campaign.selection_directory import list_campaign_directories
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.domain.errors import BadInput, Refused, build_unknown_name_error
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import EvidenceSource
from robogate_ros.system.periodic_timer import PeriodicTimer

# Of the campaigns that are not running. Reading each at every step would outweigh the step.
_REFRESH_PERIOD_S = 0.1


class Selection(BlindExperiment):
    """Gives each trial to the checkpoint that is expected to be certified at the lowest cost.

    Each checkpoint has an ordinary campaign, whose gate holds a fixed fraction of the error rate.
    Use `Selection.open` to run trials, or `Selection.read` to read.

    Args:
        campaigns: The campaigns of one selection.
        switch_cost: The time to load a checkpoint, in trials.

    Raises:
        BadInput: `switch_cost` is negative, or `campaigns` are not those of one selection.
    """

    reloads_policy = False

    def __init__(self, campaigns: Sequence[Campaign], switch_cost: float = 0.0) -> None:
        super().__init__()
        _validate_switch_cost(switch_cost)
        terms = campaigns[0].state.manifest.selection
        names = [campaign.spec.policy.name for campaign in campaigns]
        if (
            not terms
            or list(terms.error_fractions) != names
            or any(campaign.state.manifest.selection != terms for campaign in campaigns)
        ):
            raise Refused(
                f"the campaigns of {', '.join(names)} are not those of one selection; "
                "restore its directory from a backup"
            )
        self._campaigns, self._switch_cost = tuple(campaigns), switch_cost
        self.seed, self.budget = terms.seed, campaigns[0].spec.gate.max_trials
        # Equal checkpoints are tried in a random order, which the operator cannot know.
        self._tie_order = create_generator(self.seed, "order").permutation(len(names)).tolist()
        self._standings = [CandidateStanding("running")] * len(names)
        self._trial_indexes = [campaign.state.trial_index for campaign in campaigns]
        self._revisions = [-1] * len(names)
        self._standing_keys: list[object] = [None] * len(names)
        self._certify_counts = [0] * len(names)
        self._scanned_counts = [0] * len(names)
        self._locations: dict[int, tuple[int, int]] = {}  # campaign index and trial id, by blind id
        self._last_blind_id = 0
        self._refresh_timer = PeriodicTimer(_REFRESH_PERIOD_S)
        self._update_standings()

    @classmethod
    def open(
        cls,
        folder: str | Path | None,
        specs: Sequence[Spec],
        *,
        budget: int | None = None,
        seed: int | None = None,
        sim: Guide | Sequence[Guide] | None = None,
        ranking: str | Path | None = None,
        switch_cost: float = 0.0,
        repeatable: bool = False,
        retry_reason: str = "",
    ) -> "Selection":
        """Start or resume a selection as its only driver.

        Args:
            folder: The directory that holds a campaign for each checkpoint, or None for memory.
            specs: One for each checkpoint. They may differ only in `policy`.
            budget: The trials of all checkpoints together. By default, `gate.max_trials`.
            seed: The seed of all random draws. By default, the stored one or a random one.
            sim: A prior: a simulated campaign or its directory for each spec, or the directory of
                a simulated selection.
            ranking: A prior: the rank.json of `robogate rank`, or its directory. A selection that
                has started keeps the priors that it started with.
            switch_cost: The time to load a checkpoint, divided by the time of a trial.
            repeatable: As in `Campaign.open`, which also handles an interrupted trial.
            retry_reason: As in `Campaign.open`.

        Raises:
            BadInput: The specs differ in their requirement, or `budget` could never suffice.
            Refused: The checkpoints are not those that the selection started with.
        """
        _validate_switch_cost(switch_cost)
        directory = None if folder is None else Path(folder)
        score_priors = partial(_score_priors, sim, ranking)
        campaigns = open_campaigns(
            directory, specs, budget, seed, score_priors, repeatable, retry_reason
        )
        try:
            selection = cls(campaigns, switch_cost)
            selection.counts_from_reveal = not repeatable
            selection._number_outside_trials()
        except BaseException:
            for campaign in campaigns:
                campaign.close()
            raise
        return selection

    @classmethod
    def read(cls, folder: str | Path) -> "Selection":
        """Return a snapshot of the selection in the directory `folder`, even while it runs."""
        return cls([Campaign.read(path) for path in list_campaign_directories(Path(folder))])

    @classmethod
    def open_for_review(cls, directory: str | Path) -> "Selection":
        """Open the selection in `directory`, even while it runs, to label or to use `safety`."""
        with ExitStack() as stack:
            paths = list_campaign_directories(Path(directory))
            selection = cls([stack.enter_context(Campaign.open_for_review(p)) for p in paths])
            stack.pop_all()
        return selection

    @property
    def campaigns(self) -> tuple[Campaign, ...]:
        return self._campaigns

    @property
    def finished(self) -> bool:
        """Whether a checkpoint has passed, or none can within the budget."""
        self._refresh_campaigns()
        if self._select_leader() is not None:
            return False
        self._refresh_campaigns(force=True)
        return self._select_leader() is None

    @property
    def is_waiting_for_review(self) -> bool:
        if not self.finished:
            return False
        states = [
            campaign.state
            for campaign, standing in zip(self._campaigns, self._standings, strict=True)
            if standing.status != "eliminated"
        ]
        if any(s.gate.status == "pass" and not s.trial_index.suspected_trials for s in states):
            return False
        return any(state.trial_index.review_ids for state in states)

    @property
    def trial_ids(self) -> list[int]:
        self._update_standings()
        return sorted(self._locations)

    @property
    def max_trial_count(self) -> int:
        return self.budget

    def propose(self, *, accept: bool = False) -> BlindTrial:
        """Return the next trial of the leading checkpoint. `accept` is as in `Experiment`.

        Raises:
            Refused: The selection is finished, or its budget is proposed.
        """
        self._refresh_campaigns()
        if queued := self._find_queued_trial():
            campaign, blind_id = queued
        elif (leader := self._select_leader()) is None:
            raise Refused(f"the selection is finished. {self.result().summary}")
        elif sum(self._certify_counts) >= self.budget:
            raise Refused(
                f"the budget of {self.budget} trials is proposed; record or void those that are "
                "pending"
            )
        else:
            campaign, blind_id = self._campaigns[leader], self._last_blind_id + 1
        campaign.scheduler.next_blind_id = blind_id
        try:
            return self._propose_blind_trial(campaign, blind_id, accept)
        finally:
            campaign.scheduler.next_blind_id = None

    def preview_trials(self, count: int) -> list[tuple[Campaign, Trial]]:
        """Return at most `count` of the leader's next draws, which run unless one fails."""
        self._update_standings()
        if (leader := self._select_leader()) is None:
            return []
        campaign = self._campaigns[leader]
        count = min(count, int(self._standings[leader].min_trial_count) - 1)
        draws = campaign.scheduler.sample_certify_trials(count)
        return [(campaign, replace(trial, conditions=dict(trial.conditions))) for trial in draws]

    def reveal(self, trial_id: int) -> tuple[Campaign, int]:
        """Return the campaign and its trial id for the blind `trial_id`, to load the policy."""
        if hasattr(trial_id, "__index__") and trial_id > self._last_blind_id:
            self._update_standings()
        if not hasattr(trial_id, "__index__") or trial_id not in self._locations:
            raise BadInput(f"there is no trial {trial_id!r}; {len(self._locations)} were proposed")
        campaign_index, campaign_trial_id = self._locations[trial_id]
        self._store_reveal(trial_id, self._campaigns[campaign_index], campaign_trial_id)
        return self._campaigns[campaign_index], campaign_trial_id

    def get_campaign(self, policy_name: str) -> Campaign:
        """Return the campaign of the checkpoint `policy_name`, or raise `BadInput`."""
        campaigns = {campaign.spec.policy.name: campaign for campaign in self._campaigns}
        if policy_name not in campaigns:
            raise build_unknown_name_error("checkpoint", policy_name, campaigns)
        return campaigns[policy_name]

    def result(self, *, required_evidence: EvidenceSource | None = None) -> SelectionResult:
        """Return the certified checkpoint, if any, and the verdict of each.

        Args:
            required_evidence: If given, evidence from the other source is UNDECIDED.
        """
        self._refresh_campaigns(force=True)
        indexes = [self._locations[blind_id][0] for blind_id in self.trial_ids]
        switch_count = sum(previous != index for previous, index in pairwise(indexes))
        is_finished = self._select_leader() is None
        return build_selection_result(
            self._campaigns, self._standings, switch_count, is_finished, required_evidence
        )

    @property
    def _loaded_index(self) -> int | None:
        return self._locations[self._last_blind_id][0] if self._last_blind_id else None

    def _select_leader(self) -> int | None:
        """Return the index of the campaign to run, or None if the selection is finished."""
        remaining_count, loaded_index = self.budget - sum(self._certify_counts), self._loaded_index
        leader, min_cost = None, math.inf
        for index in self._tie_order:
            standing = self._standings[index]
            if standing.status == "passed":
                return None
            cost = standing.index if index == loaded_index else standing.switch_index
            if cost < min_cost:
                paid_count = len(self._trial_indexes[index].pending)
                if standing.min_trial_count <= remaining_count + paid_count:
                    leader, min_cost = index, cost
        return leader

    def _find_queued_trial(self) -> tuple[Campaign, int] | None:
        """Return the campaign and the blind id of the first trial that is to be offered again."""
        queued = [
            (trials[0].blind_id or 0, index)
            for index, trial_index in enumerate(self._trial_indexes)
            if trial_index.pending
            and self._standings[index].status == "running"
            and (trials := self._campaigns[index].scheduler.get_queued_trials("certify"))
        ]
        return (self._campaigns[min(queued)[1]], min(queued)[0]) if queued else None

    def _refresh_campaigns(self, force: bool = False) -> None:
        """Take in what other processes have stored, such as labels."""
        if force or self._refresh_timer.is_due():
            for index, campaign in enumerate(self._campaigns):
                if campaign.directory and campaign.state.store.is_writable:
                    campaign.refresh()
                if self._standings[index].status != "running":  # It may have been withdrawn.
                    self._revisions[index], self._standing_keys[index] = -1, None
        self._update_standings()

    def _update_standings(self) -> None:
        revisions = [trial_index.revision for trial_index in self._trial_indexes]
        for index in compress(range(len(revisions)), map(ne, revisions, self._revisions)):
            campaign = self._campaigns[index]
            trial_index = campaign.state.trial_index
            for trial in trial_index.trials[self._scanned_counts[index] :]:
                self._add_location(trial.blind_id, index, trial.id)
            self._scanned_counts[index] = len(trial_index.trials)
            self._certify_counts[index] = len(trial_index.certify_ids)
            # A proposal or a start changes no standing.
            key = (
                trial_index.outcome_revision,
                [t.breaches for t in trial_index.pending.values() if t.breaches],
            )
            if key != self._standing_keys[index]:
                self._standings[index] = assess_candidate(campaign, self._switch_cost)
                self._standing_keys[index] = key
            self._revisions[index] = trial_index.revision

    def _add_location(self, blind_id: int | None, campaign_index: int, trial_id: int) -> None:
        if blind_id:
            self._locations[blind_id] = campaign_index, trial_id
            self._last_blind_id = max(self._last_blind_id, blind_id)

    def _number_outside_trials(self) -> None:
        """Give a blind id to each certify trial that a campaign ran apart from the selection."""
        for index, campaign in enumerate(self._campaigns):
            trials = [t for t in campaign.trials if t.purpose == "certify" and not t.blind_id]
            numbered = list(enumerate(trials, self._last_blind_id + 1))
            if records := [StoreRecord("numbered", t.id, {"blind_id": i}) for i, t in numbered]:
                campaign.state.append_records(*records)
            for blind_id, trial in numbered:
                self._add_location(blind_id, index, trial.id)


def _validate_switch_cost(switch_cost: float) -> None:
    if not isinstance(switch_cost, int | float) or not 0 <= switch_cost < math.inf:
        raise BadInput(f"the switch cost should be 0 or more trials, got {switch_cost!r}")


def _score_priors(
    guides: Guide | Sequence[Guide] | None, ranking: str | Path | None, names: Sequence[str]
) -> list[float] | None:
    """Return the sum of the given priors' scores for each of `names`, or None without any."""
    scores = [] if guides is None else [score_simulations(names, guides)]
    scores += [] if ranking is None else [score_ranking(names, Path(ranking))]
    return [sum(column) for column in zip(*scores, strict=True)] or None
