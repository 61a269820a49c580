"""Success against speed, for a policy and the expert on the same draws (arXiv 2609.01453).

The fields of the result dataclasses are the keys of sweep.json.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from scipy.special import betaincinv, ndtri

from robogate_ros.campaign.sampling import ConditionSampler
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from sim_bridge.bench import Job
from sim_bridge.executors.executor import Executor
from sim_bridge.simulator import Simulator, TrialResult, resolve_conditions

DEFAULT_SPEEDS = (0.5, 1.0, 1.5, 2.0, 2.25, 2.5, 3.0)
SUCCESS_THRESHOLD = 0.8
LIFT_RADIUS = 0.02  # m, horizontally from the start, within which a drop counts as in the lift
TAIL_PROBABILITY = 0.025  # on each side of a confidence interval


@dataclass(frozen=True)
class IntervalEstimate:
    """A point estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class SpeedCurve:
    """One policy's results at each speed.

    Attributes:
        policy: Name of the policy.
        outcomes: For each speed, the success of each draw. A void trial is a failure.
        rates: The success rate at each speed.
        area: Area under the curve, as a fraction of its maximum.
        highest_speed: The speed up to which every rate is at least `SUCCESS_THRESHOLD`, if any.
        stages: For each speed, the number of failures by the first stage that failed.
        closure: Successes and trials, by the scorer's class of force closure.
    """

    policy: str
    outcomes: tuple[tuple[bool, ...], ...]
    rates: tuple[IntervalEstimate, ...]
    area: float
    highest_speed: float | None
    stages: tuple[dict[str, int], ...]
    closure: dict[str, tuple[int, int]]


@dataclass(frozen=True)
class SweepResult:
    """Both curves, and their paired differences."""

    speeds: tuple[float, ...]
    seed: int
    expert: SpeedCurve
    policy: SpeedCurve
    gaps: tuple[IntervalEstimate, ...]  # the policy's success rate minus the expert's


def compare_speed_curves(
    speeds: Sequence[float], seed: int, expert: SpeedCurve, policy: SpeedCurve
) -> SweepResult:
    """Pair the curves `expert` and `policy`, both measured at `speeds` with `seed`."""
    gaps = tuple(map(estimate_paired_difference, policy.outcomes, expert.outcomes))
    return SweepResult(tuple(speeds), seed, expert, policy, gaps)


def measure_speed_curve(
    spec: Spec,
    executor: Executor,
    speeds: Sequence[float],
    draw_count: int,
    seed: int,
    on_trial: Callable[[], None] = lambda: None,
) -> SpeedCurve:
    """Run the same draws from the operating range at each speed.

    Args:
        spec: The spec that `executor` was opened with.
        executor: Runs the trials, on any simulator that supports the condition `speed`.
        speeds: Values of `speed`, in ascending order.
        draw_count: Number of trials at each speed.
        seed: Seed of the draws.
        on_trial: Called after each trial.

    Raises:
        BadInput: The simulator ignores `speed`, or does not support one of its values.
    """
    sampler = ConditionSampler(spec.space, seed, "sweep")
    draws = [sampler[index] for index in range(draw_count)]
    executor.call_simulator(_validate_speeds, spec, draws[0][0], speeds)
    results = executor.map(
        Job(conditions | {"speed": speed}, trial_seed)
        for speed in speeds
        for conditions, trial_seed in draws
    )
    outcomes: list[list[bool]] = [[] for _ in speeds]
    failed_stages: list[Counter[str]] = [Counter() for _ in speeds]
    closure_counts: Counter[tuple[str, bool]] = Counter()
    for index, result in enumerate(results):
        speed_index, success = index // draw_count, bool(result.success)
        outcomes[speed_index].append(success)
        closure_counts[_classify_closure(result), success] += 1
        if not success:
            failed_stages[speed_index][_classify_failed_stage(result)] += 1
        on_trial()
    estimates = tuple(estimate_success_rate(sum(successes), draw_count) for successes in outcomes)
    rates = [estimate.value for estimate in estimates]
    return SpeedCurve(
        policy=spec.policy.name,
        outcomes=tuple(map(tuple, outcomes)),
        rates=estimates,
        area=compute_normalized_area(speeds, rates),
        highest_speed=find_highest_passing_speed(speeds, rates),
        stages=tuple(map(dict, failed_stages)),
        closure={
            name: (
                closure_counts[name, True],
                closure_counts[name, True] + closure_counts[name, False],
            )
            for name, _ in sorted(closure_counts)
        },
    )


def estimate_success_rate(success_count: int, trial_count: int) -> IntervalEstimate:
    """Return `success_count` / `trial_count`, with its Clopper-Pearson interval."""
    failure_count = trial_count - success_count
    low, high = 0.0, 1.0
    if success_count:
        low = betaincinv(success_count, failure_count + 1, TAIL_PROBABILITY)
    if failure_count:
        high = betaincinv(success_count + 1, failure_count, 1 - TAIL_PROBABILITY)
    return IntervalEstimate(success_count / trial_count, float(low), float(high))


def estimate_paired_difference(first: Sequence[bool], second: Sequence[bool]) -> IntervalEstimate:
    """Return the success rate of `first` minus that of `second`, from paired outcomes.

    The interval is Bonett and Price's adjusted Wald interval.
    """
    pair_counts, count = Counter(zip(first, second, strict=True)), len(first)
    only_first, only_second = pair_counts[True, False], pair_counts[False, True]
    p_first, p_second = (only_first + 1) / (count + 2), (only_second + 1) / (count + 2)
    centre = p_first - p_second
    standard_error = math.sqrt((p_first + p_second - centre**2) / (count + 2))
    half_width = -float(ndtri(TAIL_PROBABILITY)) * standard_error
    return IntervalEstimate(
        (only_first - only_second) / count,
        max(centre - half_width, -1.0),
        min(centre + half_width, 1.0),
    )


def compute_normalized_area(speeds: Sequence[float], rates: Sequence[float]) -> float:
    """Return the mean of `rates` over the range of `speeds`, by the trapezoidal rule."""
    # SciPy's `trapezoid` takes half a second to import.
    midpoints = np.add(rates[1:], rates[:-1]) / 2
    return float(np.average(midpoints, weights=np.diff(speeds))) if len(midpoints) else rates[0]


def find_highest_passing_speed(speeds: Sequence[float], rates: Sequence[float]) -> float | None:
    """Return the highest of `speeds` up to which all `rates` reach `SUCCESS_THRESHOLD`."""
    passing_count = len(list(takewhile(lambda rate: rate >= SUCCESS_THRESHOLD, rates)))
    return speeds[passing_count - 1] if passing_count else None


def _validate_speeds(
    simulator: Simulator, spec: Spec, conditions: Conditions, speeds: Sequence[float]
) -> None:
    is_ignored = "speed" in simulator.validate_spec(spec)
    for speed in speeds:
        values = resolve_conditions(simulator, spec, conditions | {"speed": speed})
        if is_ignored or "speed" not in values:
            raise BadInput(
                "a sweep varies the condition `speed`, which has no effect in this simulator: "
                "add it to the spec's conditions, and apply it in the simulator"
            )


def _classify_failed_stage(result: TrialResult) -> str:
    mode = result.failure_mode or ("void" if result.success is None else "other")
    if result.truth and mode == "drop":
        start_xy, loss_xy = result.truth.object_poses.values[[0, -1], :2]
        return "drop in lift" if math.dist(start_xy, loss_xy) < LIFT_RADIUS else "drop in transfer"
    return {"miss": "acquisition", "early_release": "release"}.get(mode, mode)


def _classify_closure(result: TrialResult) -> str:
    measures = result.assessment.measures if result.assessment else {}
    if measures.get("epsilon", 1.0) <= 0:
        return "no closure"
    if "load_margin" not in measures:
        return "unknown"
    return "load margin below 1" if measures["load_margin"] < 1 else "load margin 1 or more"
