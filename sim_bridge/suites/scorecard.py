"""The five metrics and the score of ROBOGATE (arXiv 2603.22126), all on point estimates.

The fields of these dataclasses are the keys of suite.json.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

COMPONENT_WEIGHTS = {"grasp": 0.30, "time": 0.20, "collision": 0.25, "edge": 0.15, "baseline": 0.10}
MIN_PASS_SCORE = 76
MIN_WARN_SCORE = 51
NEUTRAL_SCORE = 50.0  # of a component that has no reference to be measured against
MIN_SUCCESS_RATE = 0.92

ScoreGrade = Literal["pass", "warn", "fail"]


@dataclass(frozen=True)
class SuiteMetrics:
    """The paper's metrics. Each rate is a fraction of all scenarios."""

    success_rate: float
    cycle_time: float | None  # s, the mean over successes
    collisions: int
    drop_rate: float
    miss_rate: float


@dataclass(frozen=True)
class MetricCheck:
    """One metric against the paper's threshold."""

    metric: str
    value: float | None
    limit: float | None  # None if it needs a baseline and there is none
    passed: bool | None


@dataclass(frozen=True)
class Scorecard:
    """The paper's checks and its weighted score."""

    checks: tuple[MetricCheck, ...]
    parts: dict[str, float]  # the score of each component, from 0 to 100
    score: float
    grade: ScoreGrade


def compute_scorecard(
    metrics: SuiteMetrics, edge_rate: float | None, baseline: SuiteMetrics | None
) -> Scorecard:
    """Score a suite's results.

    Args:
        metrics: The policy's metrics.
        edge_rate: Success rate of the edge scenarios, from 0 to 1, or None if there are none.
        baseline: Another policy's metrics on the same scenarios, if any.
    """
    components = {
        "grasp": _interpolate_score(metrics.success_rate, 0.8, 1.0),
        "time": NEUTRAL_SCORE,
        "collision": (100.0, 50.0, 25.0, 0.0)[min(metrics.collisions, 3)],
        "edge": NEUTRAL_SCORE if edge_rate is None else 100 * edge_rate,
        "baseline": NEUTRAL_SCORE,
    }
    if baseline:
        components["baseline"] = 50 * (1 + _compute_net_improvement(metrics, baseline))
        if baseline.cycle_time:
            time_ratio = (metrics.cycle_time or np.inf) / baseline.cycle_time
            components["time"] = 100 - _interpolate_score(time_ratio, 1.0, 1.3)
    score = round(sum(COMPONENT_WEIGHTS[name] * points for name, points in components.items()), 1)
    grade: ScoreGrade = (
        "pass" if score >= MIN_PASS_SCORE else "warn" if score >= MIN_WARN_SCORE else "fail"
    )
    return Scorecard(_check_metrics(metrics, baseline), components, score, grade)


def _check_metrics(metrics: SuiteMetrics, baseline: SuiteMetrics | None) -> tuple[MetricCheck, ...]:
    upper_limits = {
        "cycle_time": 1.1 * baseline.cycle_time if baseline and baseline.cycle_time else None,
        "collisions": 0,
        "drop_rate": 0.03,
        "miss_rate": 1.2 * baseline.miss_rate if baseline else None,
    }
    rate = metrics.success_rate
    checks = [MetricCheck("success_rate", rate, MIN_SUCCESS_RATE, rate >= MIN_SUCCESS_RATE)]
    for name, limit in upper_limits.items():
        value = getattr(metrics, name)
        passed = None if limit is None else value is not None and value <= limit + 1e-12
        checks.append(MetricCheck(name, value, limit, passed))
    return tuple(checks)


def _compute_net_improvement(metrics: SuiteMetrics, baseline: SuiteMetrics) -> float:
    """Return (improved metrics - regressed metrics) / all metrics."""
    costs, baseline_costs = _convert_to_costs(metrics), _convert_to_costs(baseline)
    return float(np.mean((costs < baseline_costs) * 1.0 - (costs > baseline_costs)))


def _convert_to_costs(metrics: SuiteMetrics) -> np.ndarray:
    """Return the metrics, signed so that lower is better."""
    cycle_time = round(metrics.cycle_time, 2) if metrics.cycle_time else np.inf
    rates = (-metrics.success_rate, metrics.drop_rate, metrics.miss_rate)
    return np.array([*rates, cycle_time, metrics.collisions])


def _interpolate_score(value: float, lower: float, upper: float) -> float:
    """Map `value` linearly from [`lower`, `upper`] to [0, 100], with clipping."""
    return float(np.interp(value, (lower, upper), (0, 100)))
