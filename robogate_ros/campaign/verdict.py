"""The only decision between GO, NO_GO and UNDECIDED.

Campaigns, watchers, suites and comparisons state facts, and `compute_verdict` decides. To add a
reason that blocks GO, add a field to `VerdictFacts` or `VerdictContext` and a rule here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from robogate_ros.domain.verdict import (
    EXIT_CODES,
    CriterionStatus,
    Decision,
    EvidenceSource,
    Verdict,
)
from robogate_ros.gate.paired import ComparisonFinding

_STATUS_BY_DECISION: dict[Decision, CriterionStatus] = {
    "GO": "pass",
    "NO_GO": "fail",
    "UNDECIDED": "undecided",
}
_STATUS_BY_FINDING: dict[ComparisonFinding, CriterionStatus] = {
    "better": "pass",
    "no_worse": "pass",
    "worse": "fail",
    "undecided": "undecided",
}


@dataclass(frozen=True)
class VerdictFacts:
    """What the trials show. Each text is a sentence, and "" means that there is no such fact.

    Attributes:
        evidence: Where the trials ran.
        criteria_status: The joint status of all statistical criteria.
        criteria_summary: The explanation of `criteria_status`.
        safety_violation: A confirmed safety violation inside the operating range.
        suspected_violation: One that the scorer reported there, and that awaits a label.
        cell_violation: A safety violation outside a trial that nobody has dismissed.
        dropped_requirement: A part of the spec that the trials could not test.
    """

    evidence: EvidenceSource
    criteria_status: CriterionStatus
    criteria_summary: str = ""
    safety_violation: str = ""
    suspected_violation: str = ""
    cell_violation: str = ""
    dropped_requirement: str = ""


@dataclass(frozen=True)
class VerdictContext:
    """Facts from outside the trials. They can only take GO away.

    Attributes:
        withdrawals: The reason of each withdrawal that is stored with the campaign.
        cell_withdrawal: The reason for which the calling watcher itself withdrew GO, or "".
        inhibit_reason: Why the calling watcher's cell may not run now, or "".
        required_evidence: The only evidence source that the caller accepts, or None for either.
        identity_change: A sentence on files that are not the ones that the campaign froze, or "".
        notes: Sentences that end every summary, and decide nothing.
    """

    withdrawals: Sequence[str] = ()
    cell_withdrawal: str = ""
    inhibit_reason: str = ""
    required_evidence: EvidenceSource | None = None
    identity_change: str = ""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class VerdictDecision:
    """A decision, its explanation, and the withdrawal reasons if a withdrawal decided it."""

    decision: Decision
    summary: str
    withdrawn: str = ""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]


_EMPTY_CONTEXT = VerdictContext()


def compute_verdict(
    facts: VerdictFacts, context: VerdictContext = _EMPTY_CONTEXT
) -> VerdictDecision:
    """Decide by the first rule that applies. GO is the result only when none does.

    Args:
        facts: What the trials show.
        context: Withdrawals, the state of the cell and the caller's required evidence.
    """
    if reason := context.cell_withdrawal:
        verdict = VerdictDecision("NO_GO", f"GO withdrawn: {reason}.", reason)
    elif facts.safety_violation:
        verdict = VerdictDecision("NO_GO", facts.safety_violation)
    elif facts.criteria_status == "fail":
        verdict = VerdictDecision("NO_GO", facts.criteria_summary)
    elif facts.suspected_violation:
        verdict = VerdictDecision("UNDECIDED", facts.suspected_violation)
    elif facts.criteria_status != "pass":
        summary = f"{facts.criteria_summary} {facts.cell_violation}".strip()
        verdict = VerdictDecision("UNDECIDED", summary)
    elif context.withdrawals:
        reasons = "; ".join(context.withdrawals)
        summary = f"It was certified, and its watcher has since withdrawn GO: {reasons}."
        verdict = VerdictDecision("NO_GO", summary, reasons)
    elif facts.cell_violation:
        verdict = VerdictDecision("UNDECIDED", facts.cell_violation)
    elif facts.dropped_requirement:
        verdict = VerdictDecision("UNDECIDED", facts.dropped_requirement)
    elif context.identity_change:
        verdict = VerdictDecision("UNDECIDED", context.identity_change)
    elif context.inhibit_reason:
        verdict = VerdictDecision("UNDECIDED", f"No GO here: {context.inhibit_reason}.")
    else:
        verdict = VerdictDecision("GO", facts.criteria_summary)

    # Evidence from the other source decides nothing, in either direction.
    if context.required_evidence and context.required_evidence != facts.evidence:
        actual_source = "simulated" if facts.evidence == "sim" else "from hardware"
        summary = (
            f"{context.required_evidence.capitalize()} evidence is required, "
            f"and this {verdict.decision} is {actual_source}."
        )
        verdict = VerdictDecision("UNDECIDED", summary, verdict.withdrawn)
    notes = [note for note in (context.identity_change, *context.notes) if note != verdict.summary]
    summary = " ".join(filter(None, [verdict.summary, *notes]))
    return VerdictDecision(verdict.decision, summary, verdict.withdrawn)


def build_suite_facts(safety_violation: str, campaign_verdict: Verdict | None) -> VerdictFacts:
    """Return the facts of a suite. Fixed scenarios are no random sample, so they pass nothing.

    Args:
        safety_violation: A sentence on the first violation inside the operating range, or "".
        campaign_verdict: The verdict of a campaign of the same policy and spec, if there is one.
    """
    if campaign_verdict:
        status = _STATUS_BY_DECISION[campaign_verdict.decision]
        summary = f"By the campaign's random draws: {campaign_verdict.summary}"
    else:
        status = "undecided"
        summary = (
            "Fixed scenarios cannot give GO, whatever their score: "
            "certify with robogate run, and pass its directory as --campaign."
        )
    return VerdictFacts("sim", status, summary, safety_violation)


def build_comparison_facts(
    evidence: EvidenceSource, finding: ComparisonFinding, safety: VerdictDecision
) -> VerdictFacts:
    """Return the facts of a comparison, whose only criterion is "no worse than the baseline".

    Args:
        evidence: Where the trials ran.
        finding: The result of the paired test.
        safety: The verdict that the candidate's campaign would have if its criteria passed.
    """
    return VerdictFacts(
        evidence,
        _STATUS_BY_FINDING[finding],
        f"The finding is {finding}.",
        safety_violation=safety.summary if safety.decision == "NO_GO" else "",
        suspected_violation=safety.summary if safety.decision == "UNDECIDED" else "",
    )


def build_selection_facts(evidence: EvidenceSource, decisions: Sequence[Decision]) -> VerdictFacts:
    """Return the facts of a selection, which needs one GO among its checkpoints' `decisions`."""
    best_decision = min(decisions, key=("GO", "UNDECIDED", "NO_GO").index)
    return VerdictFacts(evidence, _STATUS_BY_DECISION[best_decision])


def get_denial_reason(verdict: Verdict, simulated_cell: bool) -> str:
    """Return why `verdict` does not permit a cell to run, or "" if it does.

    Args:
        verdict: The campaign's verdict.
        simulated_cell: Whether the cell is simulated, so that simulated evidence is sufficient.
    """
    if verdict.decision != "GO":
        return f"the campaign's verdict is {verdict.decision}: {verdict.summary}"
    if verdict.evidence != "hardware" and not simulated_cell:
        return "the campaign's evidence is simulated, which gives no GO to a real cell"
    return ""
