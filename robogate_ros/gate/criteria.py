"""Expresses each statistical requirement as a minimum rate of good trials."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal

from robogate_ros.domain.conditions import Region
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.confidence_sequence import RATE_MIXTURE, Mixture


class Grade(Enum):
    """How one trial counts for one criterion."""

    GOOD = "good"
    BAD = "bad"
    UNKNOWN = "unknown"  # bad towards GO, and good towards NO_GO


# Returns None if the criterion does not apply to the trial.
GradeFunction = Callable[[Trial], Grade | None]


@dataclass(frozen=True)
class Criterion:
    """The claim that at least `required_rate` of trials are good.

    Attributes:
        name: The identifier in the verdict, such as "success_rate".
        subject: The quantity in words, such as "success rate".
        grade_trial: Grades one trial.
        required_rate: The required rate of good trials, from 0 to 1.
        sense: "at most" reports the rate of bad trials instead.
        suffix: Text that follows the requirement.
        part: The named part of the operating range that it applies to, or None for all of it.
        region: That part's region.
        failure_threshold: The rate below which it fails, if `required_rate` is itself uncertain.
        alpha_fraction: The fraction of the error rate that remains after other bounds took theirs.
        excluded_probability: An upper bound on the probability of the region that is never drawn.
        mixture: The test martingale's weights towards a pass.
    """

    name: str
    subject: str
    grade_trial: GradeFunction
    required_rate: float
    sense: Literal["at least", "at most"] = "at least"
    suffix: str = ""
    part: str | None = None
    region: Region = field(default_factory=dict)
    failure_threshold: float | None = None
    alpha_fraction: float = 1.0
    excluded_probability: float = 0.0
    mixture: Mixture = field(default_factory=lambda: RATE_MIXTURE)

    @property
    def requirement(self) -> str:
        """The claim in words, such as "success rate at least 92%"."""
        percent = 100 * self.to_reported_rate(self.required_rate)
        return f"{self.subject} {self.sense} {percent:.4g}%{self.suffix}"

    def to_reported_rate(self, good_rate: float) -> float:
        """Return `good_rate`, or its complement if this criterion reports bad trials."""
        return good_rate if self.sense == "at least" else 1 - good_rate


def to_grade(is_good: bool | None) -> Grade:
    """Return the grade for `is_good`, where None is unknown."""
    return Grade.UNKNOWN if is_good is None else Grade.GOOD if is_good else Grade.BAD


def grade_success(trial: Trial) -> Grade:
    """Grade `trial` as good if it succeeded."""
    return to_grade(trial.success)


def grade_termination(trial: Trial) -> Grade:
    """Grade `trial` as good if the policy signalled "done" at the right time."""
    if trial.success is None or trial.termination is None:
        return Grade.UNKNOWN
    return to_grade(trial.termination == "right")


def build_failure_mode_grader(failure_mode: str) -> GradeFunction:
    """Return a function that grades a trial as good unless it failed by `failure_mode`."""

    def grade_failure_mode(trial: Trial) -> Grade:
        if trial.success is False and trial.failure_mode:
            return to_grade(trial.failure_mode != failure_mode)
        return Grade.GOOD if trial.success else Grade.UNKNOWN

    return grade_failure_mode


def build_cycle_time_grader(max_good_s: float, max_unknown_s: float) -> GradeFunction:
    """Return a function that grades cycle times. It ignores failures, which may end early.

    Args:
        max_good_s: A cycle time up to this is good, in seconds.
        max_unknown_s: A longer one is unknown up to this, and bad beyond it.
    """

    def grade_cycle_time(trial: Trial) -> Grade | None:
        if trial.success is False:
            return None
        seconds = trial.measures.get("cycle_time", -1)  # A stored negative time is unknown too.
        if trial.success is None or seconds < 0 or max_good_s < seconds <= max_unknown_s:
            return Grade.UNKNOWN
        return to_grade(seconds <= max_good_s)

    return grade_cycle_time


def build_criteria(spec: Spec) -> list[Criterion]:
    """Return the criteria of `spec.gate`, without a baseline's. The success rate is first."""
    requirement = spec.gate
    success = Criterion("success_rate", "success rate", grade_success, requirement.success_rate)
    criteria = [success]
    for mode, max_rate in requirement.failure_rates.items():
        subject, grader = f"{mode.replace('_', ' ')} rate", build_failure_mode_grader(mode)
        criteria.append(Criterion(f"{mode}_rate", subject, grader, 1 - max_rate, "at most"))
    if limit := requirement.cycle_time:
        subject = f"share of successes within {limit.seconds:g} s"
        grader = build_cycle_time_grader(limit.seconds, limit.seconds)
        criteria.append(Criterion("cycle_time", subject, grader, limit.share))
    if min_rate := requirement.termination_rate:
        subject = "right termination rate"
        criteria.append(Criterion("termination_rate", subject, grade_termination, min_rate))
    for name, part in requirement.parts.items():
        region = spec.space.parse_region(part.where)
        criteria.append(
            replace(
                success,
                name=f"success_rate[{name}]",
                required_rate=part.success_rate,
                suffix=f" in {name} ({spec.space.describe_region(region)})",
                part=name,
                region=region,
            )
        )
    return criteria
