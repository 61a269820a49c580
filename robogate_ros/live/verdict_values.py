"""The keys and values of the `verdict` topic."""

from robogate_ros.domain.verdict import EvidenceSource, Verdict


def build_verdict_values(verdict: Verdict) -> dict[str, object]:
    """Return the values that publish `verdict`."""
    success = verdict.success
    return {
        "decision": verdict.decision,
        "evidence": verdict.evidence,
        "summary": verdict.summary,
        "confidence": verdict.confidence,
        "success_rate": success.estimate,
        "lower": success.lower,
        "upper": success.upper,
        "trials": success.trials,
        "trials_left": verdict.trials_left,
        "untested": "; ".join(verdict.untested),
        "policy": verdict.policy,
        "policy_hash": verdict.policy_hash,
        "spec_hash": verdict.spec_hash,
        "attempts": verdict.attempts,
        "retry_reason": verdict.retry_reason,
        **{f"criterion.{criterion.name}": criterion.status for criterion in verdict.criteria},
        **{f"count.{name}": count for name, count in vars(verdict.counts).items()},
    }


def build_blind_verdict_values(evidence: EvidenceSource) -> dict[str, object]:
    """Return the values for a blind experiment with this `evidence`. They never change."""
    return {
        "decision": "UNDECIDED",
        "evidence": evidence,
        "summary": "The policy is hidden. The result is printed when the experiment ends.",
    }
