"""Non-inferiority criteria against a baseline campaign, allowing for its sampling error."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.requirement import BaselineRequirement
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.confidence_sequence import LowerConfidenceSequence
from robogate_ros.gate.criteria import (
    Criterion,
    Grade,
    GradeFunction,
    build_cycle_time_grader,
    build_failure_mode_grader,
    grade_success,
)
from robogate_ros.gate.rate_test import RateTest

MAX_REGRESSION_CRITERIA = 3
BASELINE_ALPHA_FRACTION = 0.2  # of the error rate; the candidate gets the rest

_grade_miss = build_failure_mode_grader("miss")


@dataclass(frozen=True)
class BaselineBounds:
    """The baseline's (lower, upper) confidence bounds. The field names are stored keys."""

    policy: str
    success: tuple[float, float]  # on the success rate
    no_miss: tuple[float, float]  # on 1 - the miss rate
    median_cycle_time: tuple[float, float] | None  # s; None if the baseline timed no trial


def compute_baseline_bounds(
    policy_name: str, trials: Sequence[Trial], alpha_pass: float, alpha_fail: float
) -> BaselineBounds:
    """Return the bounds to freeze when the candidate's campaign starts.

    Args:
        policy_name: The baseline's policy.
        trials: Its certify trials, in proposal order.
        alpha_pass: The error rate of a pass of the candidate.
        alpha_fail: The error rate of a fail.

    Raises:
        BadInput: Some trials were timed, but too few to bound the median.
    """
    # A pass must beat the baseline's favourable bound, so that bound takes a pass's error rate.
    alphas = alpha_fail * BASELINE_ALPHA_FRACTION, alpha_pass * BASELINE_ALPHA_FRACTION

    def bound_rate(grade_trial: GradeFunction) -> tuple[float, float]:
        test = RateTest(Criterion("", "", grade_trial, 0.5), *alphas)
        for trial in trials:
            test.add_grade(grade_trial(trial) or Grade.UNKNOWN)
        return test.bounds

    return BaselineBounds(
        policy_name,
        bound_rate(grade_success),
        bound_rate(_grade_miss),
        _bound_median_cycle_time(trials, *alphas),
    )


def check_baseline_timing(bounds: BaselineBounds, requirement: BaselineRequirement) -> None:
    """Check that a cycle time criterion that the spec asks for can be tested.

    Args:
        bounds: The baseline's confidence bounds.
        requirement: The spec's `gate.baseline`.

    Raises:
        BadInput: `requirement` sets `cycle_time_ratio`, and the baseline timed no success.
    """
    if requirement.has_cycle_time_ratio and bounds.median_cycle_time is None:
        raise BadInput(
            f"gate.baseline.cycle_time_ratio is {requirement.cycle_time_ratio:g}, but the baseline "
            f"in {requirement.campaign} has no successful certify trial with a cycle_time; use a "
            "baseline that measured it, or replace the key with gate.cycle_time, in seconds"
        )


def _bound_median_cycle_time(
    trials: Sequence[Trial], alpha_slow: float, alpha_fast: float
) -> tuple[float, float] | None:
    """Use order statistics: a cycle time is on each side of the median with probability 1/2."""
    trial_count = sum(trial.success is not False for trial in trials)
    cycle_times = sorted(
        trial.measures["cycle_time"]
        for trial in trials
        if trial.success and "cycle_time" in trial.measures
    )
    if not cycle_times:
        return None

    def find_rank(alpha: float) -> int:
        """Return how many times on one side of a value prove that the median is there too."""
        sequence = LowerConfidenceSequence(alpha)
        return bisect_left(
            range(trial_count + 1),
            True,
            key=lambda count: sequence.would_reject_mean(0.5, count, trial_count - count),
        )

    count_above, count_below = find_rank(alpha_fast), find_rank(alpha_slow)
    if (required_count := max(count_above, count_below)) > len(cycle_times):
        raise BadInput(
            f"the baseline timed too few trials to bound its cycle time: {len(cycle_times)}, "
            f"and at least {required_count} are needed; run more"
        )
    return cycle_times[-count_above], cycle_times[count_below - 1]


def build_regression_criteria(
    bounds: BaselineBounds, requirement: BaselineRequirement
) -> list[Criterion]:
    """Return the criteria on the success rate, the miss rate and, if timed, the cycle time.

    Args:
        bounds: The baseline's confidence bounds.
        requirement: The margins by which the candidate may be worse.
    """
    suffix = f" (no regression from {bounds.policy})"
    alpha_fraction = 1 - BASELINE_ALPHA_FRACTION
    criteria = [
        Criterion(
            f"baseline_{name}_rate",
            f"{name} rate",
            grade_trial,
            required_rate=max(upper - margin, math.ulp(1)),
            sense="at least" if name == "success" else "at most",
            suffix=suffix,
            failure_threshold=lower - margin,
            alpha_fraction=alpha_fraction,
        )
        for name, grade_trial, (lower, upper), margin in (
            ("success", grade_success, bounds.success, requirement.success_margin),
            ("miss", _grade_miss, bounds.no_miss, requirement.miss_margin),
        )
    ]
    if bounds.median_cycle_time:
        lower_s, upper_s = (requirement.cycle_time_ratio * s for s in bounds.median_cycle_time)
        criteria.append(
            Criterion(
                "baseline_cycle_time",
                f"share of successes within {lower_s:.3g} s",
                build_cycle_time_grader(lower_s, upper_s),
                required_rate=0.5,
                suffix=suffix,
                alpha_fraction=alpha_fraction,
            )
        )
    return criteria
