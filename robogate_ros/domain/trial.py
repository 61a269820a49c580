"""A trial: its proposed conditions and its result."""

from dataclasses import dataclass, field
from typing import Literal

from robogate_ros.domain.conditions import Conditions

TrialPurpose = Literal["explore", "certify"]
# Explore trials outside the explore budget: a probe of a region that is to be excluded, or a rerun
# of a baseline's failure.
TrialRole = Literal["", "probe", "rerun"]
TrialState = Literal["proposed", "started", "finished", "skipped"]
Outcome = Literal["success", "failure", "void"]
Termination = Literal["right", "early", "late", "never"]
ViolationKind = Literal["limit", "collision", "stop"]
FailureMode = str  # one of `TaskDefinition.valid_failure_modes`
BUILTIN_FAILURE_MODES: tuple[FailureMode, ...] = (
    "miss",
    "slip",
    "drop",
    "early_release",
    "collision",
    "jam",
    "misalignment",
    "timeout",
    "false_done",
    "stop",  # a protective stop or reflex that the policy caused
    "policy_error",  # the policy hung, raised, or sent an invalid action
    "other",
)
SAFETY_FAILURE_MODES: tuple[FailureMode, ...] = ("collision", "stop")
SCORER_SOURCE, DETECTOR_SOURCE, HOOK_SOURCE = "monitor", "detector", "hook"
SIMULATOR_SOURCE = "stand-in"  # the ground truth of the built-in simulator
# The values of `Trial.source` that cannot answer a suspected safety violation.
AUTOMATIC_SOURCES = (SCORER_SOURCE, DETECTOR_SOURCE, HOOK_SOURCE)


@dataclass(frozen=True)
class SafetyViolation:
    """An exceeded limit, a collision or a stop. Inside the operating range it gives NO_GO."""

    kind: ViolationKind
    text: str  # for display: "force 72 N over the limit of 60 N"
    t: float | None = None  # s since the trial started
    # A collision that the scorer inferred. It blocks GO until a person confirms or dismisses it.
    is_inferred: bool = False


@dataclass(frozen=True, slots=True)
class Trial:
    """One run of the policy. The store serializes the fields by name."""

    id: int  # starts at 1, in proposal order
    purpose: TrialPurpose
    conditions: Conditions
    seed: int  # of all randomness inside the trial
    reason: str = ""  # why it was proposed
    part: str | None = None  # the named subregion of the operating range that it was sampled from
    role: TrialRole = ""
    state: TrialState = "proposed"
    outcome: Outcome | None = None  # None until it finishes, and while it awaits a label
    failure_mode: FailureMode | None = None
    source: str = ""  # of the outcome: "operator", "simulator" or one of `AUTOMATIC_SOURCES`
    note: str = ""  # why it is void, skipped or corrected, or the cause of a policy error
    monitor_outcome: Outcome | None = None  # the scorer's prediction
    monitor_failure_mode: FailureMode | None = None
    detector_outcome: Literal["success", "failure", "unknown"] | None = None  # as in Assessment
    needs_label: bool = False  # the scorer is not confident of its prediction
    termination: Termination | None = None
    achieved: Conditions = field(default_factory=dict)  # values that replaced the proposed ones
    measures: dict[str, float] = field(default_factory=dict)  # as in Assessment.measures
    breaches: tuple[SafetyViolation, ...] = ()
    collision_dismissal: str = ""  # the reason for which the scorer's collision was none
    corrections: int = 0
    has_moved: bool | None = None  # as in Assessment
    unmeasured_limits: dict[str, str] | None = None  # as in Assessment, less those supplied since
    blind_id: int | None = None  # its id in the selection that proposed it
    # Why a certify success counts as unknown. It is derived from the other fields, and not stored.
    missing_evidence: str = ""

    @property
    def actual_conditions(self) -> Conditions:
        """The proposed conditions, overridden by the achieved ones."""
        return self.conditions | self.achieved

    @property
    def success(self) -> bool | None:
        """Whether the trial succeeded, or None if it is void, unlabelled or lacks evidence."""
        if self.outcome in (None, "void") or self.missing_evidence:
            return None
        return self.outcome == "success"

    @property
    def is_pending(self) -> bool:
        """Whether the trial is neither finished nor skipped."""
        return self.state in ("proposed", "started")

    @property
    def awaits_label(self) -> bool:
        """Whether the trial finished without an outcome."""
        return self.state == "finished" and self.outcome is None

    @property
    def needs_review(self) -> bool:
        """Whether a person has to label the trial, or to answer its suspected violation."""
        return self.awaits_label or (self.state == "finished" and self.has_suspected_violation)

    @property
    def final_breaches(self) -> tuple[SafetyViolation, ...]:
        """The `breaches` without a collision that is only inferred, or that was dismissed."""
        return tuple(
            violation
            for violation in self.breaches
            if violation.kind != "collision"
            or self.failure_mode == "collision"
            or not (violation.is_inferred or self.collision_dismissal)
        )

    @property
    def has_safety_violation(self) -> bool:
        """Whether the trial is known to have collided, exceeded a limit or caused a stop."""
        is_labelled = self.failure_mode in SAFETY_FAILURE_MODES
        return is_labelled or bool(self.breaches and self.final_breaches)

    @property
    def has_inferred_collision(self) -> bool:
        """Whether `breaches` has a collision that no person has confirmed or dismissed."""
        if not self.breaches or self.collision_dismissal or self.failure_mode == "collision":
            return False
        return any(violation.is_inferred for violation in self.breaches)

    @property
    def has_suspected_violation(self) -> bool:
        """Whether the scorer reported a collision or stop that no person has answered."""
        if self.has_inferred_collision:
            return True
        if self.monitor_failure_mode not in SAFETY_FAILURE_MODES or self.collision_dismissal:
            return False
        is_labelled = self.outcome == "success" or self.failure_mode
        is_answered = is_labelled and self.source not in AUTOMATIC_SOURCES
        return not is_answered and self.failure_mode not in SAFETY_FAILURE_MODES
