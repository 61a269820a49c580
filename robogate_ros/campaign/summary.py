"""The facts, criterion results and audit data that a campaign's state gives to its verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from robogate_ros.campaign.missing_evidence import describe_missing_evidence
from robogate_ros.campaign.safety_state import SafetyState
from robogate_ros.campaign.state import CampaignState
from robogate_ros.campaign.trial_index import TrialIndex
from robogate_ros.campaign.verdict import VerdictContext, VerdictFacts, compute_verdict
from robogate_ros.domain.verdict import CriterionResult, Verdict
from robogate_ros.version import __version__


@dataclass(frozen=True)
class CampaignSummary:
    """An immutable snapshot of a campaign that holds no decision.

    Attributes:
        facts: The input of `compute_verdict`.
        verdict_fields: The fields of `Verdict` that do not depend on the decision.
        safety: The violations outside a trial, the withdrawals and the latched stops.
    """

    facts: VerdictFacts
    verdict_fields: Mapping[str, Any]
    safety: SafetyState

    def build_verdict(self, context: VerdictContext, own_cell: str = "") -> Verdict:
        """Return the complete verdict, under the stored withdrawals and `context`.

        Args:
            context: The facts that are not in the store.
            own_cell: The calling watcher's cell. Its stored withdrawal is omitted, because
                `context.cell_withdrawal` is more recent.
        """
        decision = compute_verdict(self.facts, self.add_withdrawals(context, own_cell))
        return Verdict(**vars(decision), **self.verdict_fields)

    def add_withdrawals(self, context: VerdictContext, own_cell: str = "") -> VerdictContext:
        """Return `context` with the stored withdrawals, except that of `own_cell`."""
        reasons = [
            text for cell, text in self.safety.withdrawals.items() if not cell or cell != own_cell
        ]
        return replace(context, withdrawals=[*reasons, *context.withdrawals])


def collect_facts(state: CampaignState, criteria_summary: str = "") -> VerdictFacts:
    """Return the facts of the trials, which is much faster than `summarize_campaign`.

    Args:
        state: The campaign's state.
        criteria_summary: The explanation of the gate's status. It does not affect the decision.
    """
    problem = state.spec.undrawn_jobs_problem
    return VerdictFacts(
        evidence=state.spec.evidence,
        criteria_status=state.gate.status,
        criteria_summary=criteria_summary,
        safety_violation=_describe_violation(state.trial_index),
        suspected_violation=_describe_suspected_violation(state.trial_index),
        dropped_requirement=problem and f"The trials did not cover the stored spec: {problem}.",
    )


def summarize_campaign(state: CampaignState) -> CampaignSummary:
    """Return a snapshot of `state`, in a time that does not grow with the number of trials."""
    safety = state.read_safety_state()
    spec, trial_index, gate, manifest = state.spec, state.trial_index, state.gate, state.manifest
    results = [test.get_result() for test in gate.tests]
    remaining_trials: int | None = 0
    status = gate.status
    if status == "pass":
        criteria_summary = _describe_passed_criteria(state, results)
    elif status == "fail":
        criteria_summary = _describe_failed_criterion(state, results)
    else:
        if not trial_index.violating_trials:
            remaining_trials = state.provisional_gate.estimate_remaining_trials()
        criteria_summary = describe_missing_evidence(trial_index, results)
        criteria_summary += _describe_undecided_criteria(state, remaining_trials)
    excluded_boxes = state.exclusion.regions if state.exclusion else ()
    verdict_fields = {
        "evidence": spec.evidence,
        "confidence": spec.gate.confidence,
        "criteria": (*results, _build_hard_limits_result(trial_index, status == "pass")),
        "counts": trial_index.counts,
        "trials_left": remaining_trials,
        "budget_left": max(0, spec.gate.max_trials - gate.trial_count),
        "untested": tuple(map(spec.space.describe_region, excluded_boxes)),
        "untested_share": state.exclusion.share if state.exclusion else 0.0,
        "policy": spec.policy.name,
        "policy_hash": manifest.policy_hash,
        "spec_hash": manifest.spec_hash,
        "version": __version__,
        "seed": manifest.seed,
        "attempts": manifest.attempts,
        "retry_reason": manifest.retry_reason,
        "no_effect": state.no_effect,
        "violations": safety.violations,
        "checkpoint_count": len(manifest.selection.error_fractions) if manifest.selection else 1,
        "scorer_unreliability": trial_index.scorer_unreliability,
    }
    facts = collect_facts(state, criteria_summary)
    facts = replace(facts, cell_violation=describe_cell_violation(safety))
    return CampaignSummary(facts, verdict_fields, safety)


def describe_cell_violation(safety: SafetyState) -> str:
    """Return a sentence on the violations in `safety` that nobody has dismissed, or ""."""
    if not (violations := safety.undismissed_violations):
        return ""
    first = violations[0]
    others = f" (and {len(violations) - 1} more)" if len(violations) > 1 else ""
    return (
        f"Safety violation {first.id}{others}, outside a trial, blocks GO: {first.text}. If the "
        f"policy did not cause it, run `robogate dismiss DIR {first.id} --reason TEXT`."
    )


def _build_hard_limits_result(trial_index: TrialIndex, has_passed: bool) -> CriterionResult:
    violation_count = len(trial_index.violating_trials)
    suspected_count = len(trial_index.suspected_trials)
    ended_count = len(trial_index.trials) - len(trial_index.pending)
    unknown_count = suspected_count + len(trial_index.unmeasured_ids)
    is_undecided = suspected_count or (unknown_count and not has_passed)
    return CriterionResult(
        name="hard_limits",
        requirement="no collision, stop or breach of a limit",
        status="fail" if violation_count else "undecided" if is_undecided else "pass",
        sense="at most",
        threshold=0,
        estimate=violation_count,
        lower=None,
        upper=None,
        unit="",
        trials=max(ended_count, violation_count + suspected_count),
        good=max(0, ended_count - violation_count - unknown_count),
        bad=violation_count,
        unknown=unknown_count,
    )


def _describe_violation(trial_index: TrialIndex) -> str:
    if not trial_index.violating_trials:
        return ""
    trial = trial_index[min(trial_index.violating_trials)]
    violation = next((breach.text for breach in trial.final_breaches), f"a {trial.failure_mode}")
    return f"Trial {trial.id} broke a hard limit inside the operating range: {violation}."


def _describe_suspected_violation(trial_index: TrialIndex) -> str:
    if not trial_index.suspected_trials:
        return ""
    if trial_ids := trial_index.inferred_collision_ids:
        trial = trial_index[min(trial_ids)]
        text = next(violation.text for violation in trial.breaches if violation.is_inferred)
        return (
            f"The scorer inferred a collision in trial {trial.id}: {text}. Confirm it with "
            f"`robogate label DIR {trial.id} failure --mode collision --reason TEXT`, or dismiss "
            f"it with `robogate dismiss DIR {trial.id} --trial --reason TEXT`."
        )
    return (
        f"The scorer suspects a safety violation in trial {min(trial_index.suspected_trials)}; "
        "label that trial, and give its failure mode if it failed."
    )


def _format_confidence(state: CampaignState) -> str:
    return f"{state.spec.gate.confidence * 100:g}% confidence"


def _describe_passed_criteria(state: CampaignState, results: Sequence[CriterionResult]) -> str:
    success = results[0]
    other_criteria = ", and every other criterion holds" if len(results) > 1 else ""
    ignored_names = ", ".join(state.no_effect)
    unlabelled_count = len(state.trial_index.unlabelled_certify_ids)
    unlabelled = f"; no label yet for {unlabelled_count}" if unlabelled_count else ""
    return (
        f"The success rate is at least {success.format_value(success.lower)} "
        f"with {_format_confidence(state)} "
        f"({success.good} of {success.trials} certify trials succeeded{unlabelled})"
        f"{other_criteria}."
    ) + (ignored_names and f" Not tested, since the simulator ignores it: {ignored_names}.")


def _describe_failed_criterion(state: CampaignState, results: Sequence[CriterionResult]) -> str:
    failed = next(result for result in results if result.status == "fail")
    if failed.sense == "at least":
        bound = f"at most {failed.format_value(failed.upper)}"
    else:
        bound = f"at least {failed.format_value(failed.lower)}"
    return (
        f"The requirement of a {failed.requirement} fails: after {failed.bad} bad trials "
        f"in {failed.trials}, it is {bound} with {_format_confidence(state)}."
    )


def _describe_undecided_criteria(state: CampaignState, remaining_trials: int | None) -> str:
    trial_count, budget = state.gate.trial_count, state.spec.gate.max_trials
    if state.trial_index.counts.certify > trial_count:
        blocking_id = state.trial_index.certify_ids[trial_count]
        return f"Trials count in the order proposed, and trial {blocking_id} has not ended."
    if not budget and not trial_count:
        return "Nothing is certified, since gate.max_trials is 0."
    if state.provisional_gate.status != "undecided":
        count = len(state.trial_index.unlabelled_certify_ids)
        subject = "1 certify trial awaits" if count == 1 else f"{count} certify trials await"
        return (
            f"{subject} a label, and the verdict is decided if the provisional outcomes stand. "
            "Label them with `robogate review DIR`."
        )
    forecast = (
        f"about {remaining_trials} more certify trials are likely to decide it"
        if remaining_trials
        else "results this close to the requirement may never decide it"
    )
    if budget and trial_count >= budget:
        return (
            f"The budget of {budget} certify trials is spent; {forecast} (raise gate.max_trials)."
        )
    return f"Not enough evidence yet; {forecast}."
