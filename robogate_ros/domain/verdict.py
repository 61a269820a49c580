"""The answer to "may it ship?", with its audit data. The field names are published JSON keys."""

import math
from dataclasses import dataclass
from typing import Literal

Decision = Literal["GO", "NO_GO", "UNDECIDED"]
EvidenceSource = Literal["sim", "hardware"]
CriterionStatus = Literal["pass", "fail", "undecided"]

# The exit code of every command that gives a decision.
EXIT_CODES: dict[Decision, int] = {"GO": 0, "NO_GO": 3, "UNDECIDED": 4}


@dataclass(frozen=True)
class CriterionResult:
    """The state of one criterion. `lower` and `upper` are one-sided, anytime-valid bounds."""

    name: str  # success_rate, hard_limits, drop_rate, cycle_time, ...
    requirement: str  # "success rate at least 92%"
    status: CriterionStatus
    sense: Literal["at least", "at most"]
    threshold: float
    estimate: float | None  # over the trials whose result is known
    lower: float | None
    upper: float | None
    unit: str  # "%" for a rate from 0 to 1, "s", or "" for a count
    trials: int  # counted so far
    good: int  # trials that are known to meet the requirement
    bad: int
    unknown: int  # counted against whichever decision they would help

    def format_value(self, value: float | None) -> str:
        """Format `value`, one of this criterion's numbers. A bound is rounded outwards."""
        if value is None:
            return "-"
        if self.unit == "%" and value in (self.lower, self.upper):
            round_outwards = math.floor if value == self.lower else math.ceil
            value = round_outwards(round(1000 * value, 9)) / 1000
        return f"{value:.1%}" if self.unit == "%" else f"{value:.3g} {self.unit}".rstrip()


@dataclass(frozen=True)
class TrialCounts:
    """The number of trials in each state."""

    explore: int = 0  # ended, whatever the outcome
    certify: int = 0
    pending: int = 0
    awaiting_label: int = 0
    void: int = 0
    skipped: int = 0
    relabelled: int = 0  # corrections
    disagreements: int = 0  # trials whose label differs from the scorer's outcome


@dataclass(frozen=True)
class CellViolation:
    """A safety violation outside a trial. It blocks GO until a person dismisses it."""

    id: int  # starts at 1, in the order recorded
    cell: str  # the name of the cell, or "" if it is unknown
    kind: str  # "limit", "collision" or "stop"
    text: str  # for display: "force 72 N over the limit of 60 N"
    at: float  # Unix time
    dismissal: str = ""  # the reason for which the policy did not cause it, or ""


@dataclass(frozen=True)
class Verdict:
    """A campaign's decision, as `campaign.verdict.compute_verdict` makes it, and its grounds."""

    decision: Decision
    evidence: EvidenceSource
    summary: str  # the reason, as a sentence
    confidence: float
    criteria: tuple[CriterionResult, ...]  # the success rate is first
    counts: TrialCounts
    trials_left: int | None  # the likely certify trials to a decision; None if none is expected
    budget_left: int  # certify trials
    untested: tuple[str, ...]  # the excluded regions, which count as failing
    untested_share: float  # an upper bound on their probability
    policy: str
    policy_hash: str
    spec_hash: str
    version: str
    seed: int
    withdrawn: str = ""  # the reason for which a watcher withdrew GO
    no_effect: tuple[str, ...] = ()  # conditions that the simulator ignored, and so never tested
    violations: tuple[CellViolation, ...] = ()  # outside a trial, dismissed ones too
    attempts: int = 1  # hardware campaigns of this policy and requirement, up to this one
    retry_reason: str = ""  # the user's reason for repeating an earlier one
    checkpoint_count: int = 1  # of the selection whose error rate this campaign shares
    scorer_unreliability: str = ""  # why the scorer decides no outcome in this campaign

    @property
    def success(self) -> CriterionResult:
        """The result of the success rate criterion."""
        return self.criteria[0]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.decision]
