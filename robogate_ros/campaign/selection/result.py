"""The result of a selection: the certified checkpoint, or the cheapest way to get one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.selection.candidate import CandidateStanding
from robogate_ros.campaign.verdict import build_selection_facts, compute_verdict
from robogate_ros.domain.verdict import EXIT_CODES, Decision, EvidenceSource, Verdict


@dataclass(frozen=True)
class CheckpointResult:
    """One checkpoint. The field names are keys of `robogate select --json`."""

    policy: str
    directory: str | None  # of its campaign
    error_fraction: float  # of the selection's error rate
    min_trials_left: int | None  # that would certify it if all were good; None if none would
    verdict: Verdict

    @property
    def status_text(self) -> str:
        """Its state in a few words, with the reason if it is eliminated."""
        verdict = self.verdict
        if verdict.decision == "GO":
            return "certified"
        if verdict.withdrawn:
            return "GO withdrawn"
        if verdict.decision == "NO_GO":
            names = [result.name for result in verdict.criteria if result.status == "fail"]
            reason = "safety violation" if "hard_limits" in names else ", ".join(names)
            return f"eliminated: {reason.replace('_', ' ')}"
        if not self.min_trials_left:
            return "no GO: see its own status"
        if not verdict.counts.certify:
            return "not tried"
        return f"needs {self.min_trials_left:,} or more trials"


@dataclass(frozen=True)
class SelectionResult:
    """The state of a selection. The field names are the keys of `robogate select --json`."""

    decision: Decision  # GO with a certified checkpoint, and NO_GO if every one is eliminated
    summary: str
    selected_policy: str | None
    selected_directory: str | None
    evidence: EvidenceSource
    confidence: float
    trials: int  # proposed, over all checkpoints
    budget: int
    switches: int  # changes of the checkpoint between consecutive trials
    checkpoints: tuple[CheckpointResult, ...]  # the selected one first, then the most promising
    suggested_budget: int | None  # likely to certify the first of them, if the budget is too small

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]

    def build_verdict(self) -> Verdict:
        """Return the first checkpoint's verdict, which has this decision, with this summary."""
        return replace(self.checkpoints[0].verdict, summary=self.summary)

    def list_by_evidence(self) -> list[CheckpointResult]:
        """Return the first checkpoint, and then the others by the evidence in their favour."""
        first, *others = self.checkpoints
        others.sort(
            key=lambda checkpoint: (
                not checkpoint.verdict.withdrawn,
                not checkpoint.verdict.counts.certify,
                checkpoint.verdict.decision == "NO_GO",
                -(checkpoint.verdict.success.lower or 0),
            )
        )
        return [first, *others]


def build_selection_result(
    campaigns: Sequence[Campaign],
    standings: Sequence[CandidateStanding],
    switch_count: int,
    is_finished: bool,
    required_evidence: EvidenceSource | None,
) -> SelectionResult:
    """Return the result of a selection.

    Args:
        campaigns: The checkpoints' campaigns.
        standings: The standing of each.
        switch_count: The number of changes of checkpoint so far.
        is_finished: Whether the selection needs no further trial.
        required_evidence: If given, evidence from the other source is UNDECIDED.
    """
    ranked = sorted(
        (
            (_build_checkpoint_result(campaign, standing, required_evidence), standing)
            for campaign, standing in zip(campaigns, standings, strict=True)
        ),
        key=lambda pair: _build_sort_key(*pair),
    )
    checkpoints = tuple(checkpoint for checkpoint, _ in ranked)
    (best, best_standing), spec = ranked[0], campaigns[0].spec
    facts = build_selection_facts(spec.evidence, [c.verdict.decision for c in checkpoints])
    decision = compute_verdict(facts).decision
    trial_count, budget = count_certify_trials(campaigns), spec.gate.max_trials
    suggested_budget = None
    if decision == "GO":
        summary = f"{best.policy} is certified after {trial_count} trials. {best.verdict.summary}"
    elif decision == "NO_GO":
        summary = (
            f"All {len(checkpoints)} checkpoints are eliminated after {trial_count} trials. Narrow "
            f"the operating range, or train another. Of {best.policy}: {best.verdict.summary}"
        )
    elif best_standing.status != "running":
        summary = f"No checkpoint is certified yet. Of {best.policy}: {best.verdict.summary}"
    elif not is_finished:
        summary = f"No checkpoint is certified after {trial_count} of {budget} trials."
    else:
        if best.min_trials_left is not None:
            likely_count = max(best.verdict.trials_left or 0, best.min_trials_left)
            suggested_budget = trial_count + likely_count
        summary = (
            f"After {trial_count} trials, no checkpoint can be certified within the budget of "
            f"{budget}. {_describe_cheapest_option(best, trial_count)}"
        )
    if decision == "UNDECIDED" and best_standing.status == "running":
        summary += _describe_open_reviews(campaigns)
    if (reason := best.verdict.retry_reason) and reason not in summary:
        summary += f' It repeats an earlier attempt. The reason given: "{reason}".'
    for other in checkpoints[1:]:
        if other.verdict.withdrawn:
            summary += f" The GO of {other.policy} was withdrawn: {other.verdict.withdrawn}."
    return SelectionResult(
        decision=decision,
        summary=summary,
        selected_policy=best.policy if decision == "GO" else None,
        selected_directory=best.directory if decision == "GO" else None,
        evidence=spec.evidence,
        confidence=spec.gate.confidence,
        trials=trial_count,
        budget=budget,
        switches=switch_count,
        checkpoints=checkpoints,
        suggested_budget=suggested_budget,
    )


def count_certify_trials(campaigns: Sequence[Campaign]) -> int:
    """Return the certify trials that `campaigns` have proposed, which spend the budget."""
    return sum(len(campaign.state.trial_index.certify_ids) for campaign in campaigns)


def _build_checkpoint_result(
    campaign: Campaign, standing: CandidateStanding, required_evidence: EvidenceSource | None
) -> CheckpointResult:
    name, terms = campaign.spec.policy.name, campaign.state.manifest.selection
    assert terms
    min_count = 0 if standing.status == "passed" else standing.min_trial_count
    return CheckpointResult(
        policy=name,
        directory=str(campaign.directory) if campaign.directory else None,
        error_fraction=terms.error_fractions[name],
        min_trials_left=int(min_count) if math.isfinite(min_count) else None,
        verdict=campaign.verdict(required_evidence=required_evidence),
    )


def _build_sort_key(checkpoint: CheckpointResult, standing: CandidateStanding) -> tuple[float, ...]:
    verdict = checkpoint.verdict
    return (
        ("GO", "UNDECIDED", "NO_GO").index(verdict.decision),
        ("passed", "running", "blocked", "eliminated").index(standing.status),
        standing.index,
        -(verdict.success.lower or 0),
    )


def _describe_cheapest_option(best: CheckpointResult, trial_count: int) -> str:
    success, likely_count = best.verdict.success, best.verdict.trials_left
    if best.min_trials_left is None:
        return "No budget could give GO under this gate; ask for a lower rate."
    text = (
        f"The cheapest to continue is {best.policy}, with {success.good} successes in "
        f"{success.trials}: it needs at least {best.min_trials_left} more trials"
    )
    if likely_count and _is_promising(best.verdict):
        budget = trial_count + max(likely_count, best.min_trials_left)
        return f"{text}. Raise the budget to about {budget} to continue."
    return (
        f"{text}, with no failure, which is unlikely at that rate. Raise the budget to at least "
        f"{trial_count + best.min_trials_left}, narrow the operating range, or train another."
    )


def _is_promising(verdict: Verdict) -> bool:
    """Whether no observed rate is on the wrong side of its requirement."""
    return all(
        result.estimate is None
        or (result.estimate >= result.threshold) == (result.sense == "at least")
        or result.estimate == result.threshold
        for result in verdict.criteria
    )


def _describe_open_reviews(campaigns: Sequence[Campaign]) -> str:
    count = sum(len(campaign.state.trial_index.review_ids) for campaign in campaigns)
    return f" Trials that wait for a person: {count}; run `robogate review DIR`." if count else ""
