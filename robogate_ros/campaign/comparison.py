"""Two policies on the same conditions and seeds, until one is shown better, worse or no worse."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from robogate_ros.campaign.blind_experiment import BlindExperiment, BlindTrial
from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.manifest import check_comparable
from robogate_ros.campaign.missing_evidence import describe_missing_evidence
from robogate_ros.campaign.pair_replay import PairReplay
from robogate_ros.campaign.region_differences import RegionDifference, find_region_differences
from robogate_ros.campaign.sampling import create_generator
from robogate_ros.campaign.verdict import VerdictDecision, build_comparison_facts, compute_verdict
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import EXIT_CODES, Decision, EvidenceSource
from robogate_ros.gate.paired import ComparisonFinding, PairedTest

_BASELINE_SIDE, _CANDIDATE_SIDE = _SIDES = range(2)  # indices into `Comparison.campaigns`


@dataclass(frozen=True)
class ComparisonResult:
    """The state of a comparison. The field names are the keys of `robogate compare --json`."""

    finding: ComparisonFinding  # of the candidate, relative to the baseline
    summary: str
    evidence: EvidenceSource
    confidence: float
    margin: float
    baseline: str  # policy name
    candidate: str
    pairs: int
    both: int  # pairs in which both policies succeeded
    neither: int
    only_baseline: int
    only_candidate: int
    unknown: int  # pairs with an unknown outcome
    lower: float  # bounds on the candidate's success rate minus the baseline's
    upper: float
    harmed: int  # the candidate's trials with a safety violation inside the operating range
    regions: list[RegionDifference]
    suspected: int  # its trials there with a suspected violation that awaits a label
    decision: Decision  # whether the candidate may replace the baseline; this does not certify it
    denial: str  # what denies the candidate GO whatever its rates, or ""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]


class Comparison(BlindExperiment):
    """Pairs the n-th certify trials of two campaigns. With equal seeds, a pair shares conditions.

    Args:
        baseline: The campaign of the current policy.
        candidate: The campaign of the new policy. Its gate sets the confidence and the budget.
        margin: The non-inferiority margin on the success rate, from 0 to below 1.

    Raises:
        BadInput: `margin` is out of range.
        Refused: The campaigns differ in their cell, conditions or evidence.
    """

    def __init__(self, baseline: Campaign, candidate: Campaign, margin: float = 0.0) -> None:
        super().__init__()
        if not 0 <= margin < 1:
            raise BadInput(f"the margin should be from 0 to below 1, such as 0.05, got {margin}")
        manifests = baseline.state.manifest, candidate.state.manifest
        check_comparable(baseline.spec, candidate.spec, manifests)
        self.baseline, self.candidate, self.margin = baseline, candidate, margin
        self._confidence = candidate.spec.gate.confidence
        # The order of a spec's conditions and choices changes what a seed draws.
        candidate.scheduler.share_draws(baseline.spec.space)
        self._counted_pairs = PairReplay(baseline.state, candidate.state, margin, False)
        self._provisional_pairs = PairReplay(baseline.state, candidate.state, margin, True)

    @classmethod
    def open(
        cls,
        folder: str | Path | None,
        baseline: Spec,
        candidate: Spec,
        *,
        margin: float = 0.0,
        seed: int | None = None,
        repeatable: bool = False,
    ) -> "Comparison":
        """Start or resume a campaign for each policy.

        Args:
            folder: The directory that holds `baseline/` and `candidate/`, or None for memory only.
            baseline: The spec of the current policy.
            candidate: The spec of the new policy.
            margin: The non-inferiority margin on the success rate.
            seed: The seed of both campaigns. By default, the stored one or a random one.
            repeatable: As in `Campaign.open`, which also handles an interrupted trial.
        """
        check_comparable(baseline, candidate)
        campaigns = []
        with ExitStack() as stack:
            for name, spec in (("baseline", baseline), ("candidate", candidate)):
                directory = None if folder is None else Path(folder, name)
                campaign = Campaign.open(directory, spec, seed=seed, repeatable=repeatable)
                campaigns.append(stack.enter_context(campaign))
                campaign.scheduler.samples_parts = False
                seed = campaign.seed
            comparison = cls(campaigns[_BASELINE_SIDE], campaigns[_CANDIDATE_SIDE], margin)
            comparison.counts_from_reveal = not repeatable
            stack.pop_all()
        return comparison

    @property
    def campaigns(self) -> tuple[Campaign, Campaign]:
        return self.baseline, self.candidate

    @property
    def finished(self) -> bool:
        """Whether no further pair is needed.

        That is after a finding, a safety violation of the candidate or the whole budget. It is
        also while a person has to answer an inferred collision, or to confirm the provisional
        outcomes that would give a finding.
        """
        if len(self.get_pairs()) >= self._max_pair_count or self._is_decided:
            return True
        indexes = [campaign.state.trial_index for campaign in self.campaigns]
        if any(index.inferred_collision_ids for index in indexes):
            return True
        if not any(index.unlabelled_certify_ids for index in indexes):
            return False
        test = self._provisional_pairs.update_test()
        spare_pair_count = math.ceil(self.candidate.spec.gate.spare_trials / len(_SIDES))
        return test.finding != "undecided" and test.spare_pair_count >= spare_pair_count

    @property
    def is_waiting_for_review(self) -> bool:
        if not self.finished or self._violation_count:
            return False
        if self._is_decided:
            has_passed = self._test.finding != "worse"
            return has_passed and bool(self.candidate.state.trial_index.suspected_trials)
        return bool(self.list_review_ids())

    @property
    def trial_ids(self) -> list[int]:
        return sorted(
            self._get_blind_id(side, pair_index)
            for side in _SIDES
            for pair_index in range(len(self._get_paired_ids(side)))
        )

    @property
    def max_trial_count(self) -> int:
        return 2 * self._max_pair_count

    def propose(self, *, accept: bool = False) -> BlindTrial:
        """Return the next trial of a pair, in a random order. `accept` is as in `Experiment`."""
        blind_id, side = min((self._find_next_blind_id(side), side) for side in _SIDES)
        if blind_id > self.max_trial_count:
            self._reject_pending_trials()
        return self._propose_blind_trial(self.campaigns[side], blind_id, accept)

    def preview_trials(self, count: int) -> list[tuple[Campaign, Trial]]:
        """Return at most `count` of the next draws of both campaigns, in their blind order."""
        trials_by_blind_id = {}
        for side, campaign in enumerate(self.campaigns):
            first_index = len(self._get_paired_ids(side))
            draw_count = min(count, self._max_pair_count - first_index)
            draws = campaign.scheduler.sample_certify_trials(draw_count)
            for pair_index, trial in enumerate(draws, first_index):
                trial = replace(trial, conditions=dict(trial.conditions))
                trials_by_blind_id[self._get_blind_id(side, pair_index)] = campaign, trial
        return [trials_by_blind_id[blind_id] for blind_id in sorted(trials_by_blind_id)[:count]]

    def reveal(self, trial_id: int) -> tuple[Campaign, int]:
        """Return the campaign and its trial id for the blind `trial_id`, to load the policy."""
        if hasattr(trial_id, "__index__") and trial_id >= 1:
            pair_index, position = divmod(trial_id - 1, 2)
            side = position ^ _draw_first_side(self.baseline.seed, pair_index)
            if pair_index < len(paired_ids := self._get_paired_ids(side)):
                campaign, campaign_trial_id = self.campaigns[side], paired_ids[pair_index]
                self._store_reveal(trial_id, campaign, campaign_trial_id)
                return campaign, campaign_trial_id
        raise BadInput(f"there is no trial {trial_id!r}; {len(self.trial_ids)} were proposed")

    def get_pairs(self) -> list[tuple[Trial, Trial]]:
        """Return the (baseline, candidate) pairs that count, in proposal order."""
        self._counted_pairs.update_test()
        return self._counted_pairs.pairs

    def compute_bounds_history(self) -> list[tuple[int, float, float]]:
        """Return (pair count, lower bound, upper bound) on the difference, after each pair."""
        self._counted_pairs.update_test()
        return self._counted_pairs.bounds_history

    def result(self, regions: bool = True) -> ComparisonResult:
        """Return the finding and its counts.

        Args:
            regions: Whether to find the regions in which the policies differ, which fits a tree.
        """
        pairs = self.get_pairs()
        counts = Counter((baseline.success, candidate.success) for baseline, candidate in pairs)
        lower, upper = self._test.bounds
        safety = self._compute_safety_verdict()
        facts = build_comparison_facts(self.candidate.evidence, self._test.finding, safety)
        return ComparisonResult(
            finding=self._test.finding,
            summary=self._describe_finding(safety),
            evidence=self.candidate.evidence,
            confidence=self._confidence,
            margin=self.margin,
            baseline=self.baseline.spec.policy.name,
            candidate=self.candidate.spec.policy.name,
            pairs=len(pairs),
            both=counts[True, True],
            neither=counts[False, False],
            only_baseline=counts[True, False],
            only_candidate=counts[False, True],
            unknown=sum(count for outcomes, count in counts.items() if None in outcomes),
            lower=lower,
            upper=upper,
            harmed=self._violation_count,
            regions=find_region_differences(self.candidate.spec.space, pairs) if regions else [],
            suspected=len(self.candidate.state.trial_index.suspected_trials),
            decision=compute_verdict(facts).decision,
            denial="" if safety.decision == "GO" else safety.summary,
        )

    def _compute_safety_verdict(self) -> VerdictDecision:
        """Return the verdict that the candidate's campaign would have if its criteria passed."""
        facts, context = self.candidate.collect_verdict_inputs()
        return compute_verdict(replace(facts, criteria_status="pass", criteria_summary=""), context)

    @property
    def _max_pair_count(self) -> int:
        return self.candidate.spec.gate.max_trials

    @property
    def _violation_count(self) -> int:
        return len(self.candidate.state.trial_index.violating_trials)

    @property
    def _test(self) -> PairedTest:
        return self._counted_pairs.update_test()

    @property
    def _is_decided(self) -> bool:
        return self._test.finding != "undecided" or self._violation_count > 0

    def _get_paired_ids(self, side: int) -> Sequence[int]:
        """Return the ids of one campaign's whole-range draws, indexed by pair."""
        return self.campaigns[side].state.trial_index.certify_ids_by_part[None]

    def _get_blind_id(self, side: int, pair_index: int) -> int:
        return 2 * pair_index + 1 + (side ^ _draw_first_side(self.baseline.seed, pair_index))

    def _find_next_blind_id(self, side: int) -> int:
        """Return the blind id of the trial that one campaign would propose next."""
        paired_ids = self._get_paired_ids(side)
        queued = self.campaigns[side].scheduler.get_queued_trials("certify")
        pair_index = bisect_left(paired_ids, queued[0].id) if queued else len(paired_ids)
        return self._get_blind_id(side, pair_index)

    def _reject_pending_trials(self) -> None:
        """Raise `Refused` if a trial has not ended, since no pair after it can count."""
        for side, campaign in enumerate(self.campaigns):
            for trial in campaign.pending:
                if trial.purpose == "certify" and trial.part is None:
                    pair_index = bisect_left(self._get_paired_ids(side), trial.id)
                    raise Refused(
                        f"the budget of {self._max_pair_count} pairs is proposed, and trial "
                        f"{self._get_blind_id(side, pair_index)} has not ended; record or void it"
                    )

    def _describe_finding(self, safety: VerdictDecision) -> str:
        baseline, candidate = (campaign.spec.policy.name for campaign in self.campaigns)
        lower, upper = self._test.bounds
        margin_points = 100 * self.margin
        claim = {
            "better": f"{candidate} succeeds more often than {baseline}",
            "worse": f"{candidate} succeeds less often than {baseline}",
            "no_worse": f"{candidate} is at most {margin_points:g} points worse than {baseline}",
            "undecided": f"{candidate} cannot yet be told from {baseline}",
        }[self._test.finding]
        summary = (
            f"{claim}: after {len(self.get_pairs())} pairs the difference lies between "
            f"{100 * lower:+.1f} and {100 * upper:+.1f} points, each bound with "
            f"{100 * self._confidence:g}% confidence."
        )
        if self._violation_count:
            summary += f" It broke a hard limit in {self._violation_count} of its trials."
        if safety_summary := safety.summary.strip():
            summary += f" In the campaign of {candidate}: {safety_summary}"
        for campaign in self.campaigns:
            if text := describe_missing_evidence(campaign.state.trial_index, ()):
                summary += f" In the campaign of {campaign.spec.policy.name}: {text.strip()}"
        return summary


@lru_cache(maxsize=4096)
def _draw_first_side(seed: int, pair_index: int) -> int:
    """Return the side that runs first in a pair, by a fair and reproducible draw."""
    return int(create_generator(seed, "order", pair_index).integers(2))
