"""The exact operating characteristic of a test: its cost and decisions at given true rates."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.spec import Spec
from robogate_ros.gate.rate_test import RateTest

_NEGLIGIBLE_PROBABILITY = 1e-9
# The default true rates, as multiples of the odds of failure that the requirement allows.
_FAILURE_ODDS_RATIOS = (0, 0.125, 0.25, 0.375, 0.5, 1, 2, 3, 5)
# Assumed times of one trial, in seconds: the policy, and the set-up and reset around it.
_POLICY_TIME_S, _MANUAL_SETUP_TIME_S, _AUTOMATIC_SETUP_TIME_S = 20.0, 40.0, 10.0
_S_PER_HOUR = 3600


@dataclass(frozen=True)
class GateForecast:
    """The forecast for one true rate. The field names are keys of `robogate plan --json`."""

    true_rate: float
    mean_trials: float
    go: float  # the probability of each result
    no_go: float
    undecided: float


def list_default_rates(required_rate: float) -> list[float]:
    """Return true rates on both sides of `required_rate` that are worth a forecast."""
    allowed_odds = (1 - required_rate) / required_rate
    return [round(1 / (1 + ratio * allowed_odds), 4) for ratio in _FAILURE_ODDS_RATIOS]


def estimate_trial_time_s(spec: Spec) -> float:
    """Return the seconds from one trial's start to the next, at the cell that `spec` describes."""
    required_time_s = spec.gate.cycle_time.seconds if spec.gate.cycle_time else None
    is_automatic = spec.cycle or (spec.hooks and spec.hooks.run_policy)
    setup_time_s = _AUTOMATIC_SETUP_TIME_S if is_automatic else _MANUAL_SETUP_TIME_S
    return (required_time_s or spec.monitor.timeout or _POLICY_TIME_S) + setup_time_s


def compute_hours(trial_count: float, trial_time_s: float) -> float:
    """Return the hours that `trial_count` trials of `trial_time_s` seconds take."""
    return trial_count * trial_time_s / _S_PER_HOUR


def compute_forecasts(
    test: RateTest, budget: int, true_rates: Sequence[float]
) -> list[GateForecast]:
    """Propagate the distribution of the failure count, one trial at a time.

    Args:
        test: A test that has counted no trial.
        budget: The maximum number of trials.
        true_rates: The true rates of good trials, each from 0 to 1.
    """
    rates = np.array(true_rates)[:, None]
    # P(still undecided, with `min_failures` + column failures), with a row for each rate.
    undecided = np.ones((len(rates), 1))
    min_failures = 0
    mean_trials, go, no_go = np.zeros((3, len(rates)))
    for trial_count in range(1, budget + 1):
        mean_trials += undecided.sum(axis=1)
        padded = np.pad(undecided, ((0, 0), (1, 1)))
        undecided = rates * padded[:, 1:] + (1 - rates) * padded[:, :-1]
        failure_counts = range(min_failures, min_failures + undecided.shape[1])
        start, stop = _find_undecided_slice(test, trial_count, failure_counts)
        go += undecided[:, :start].sum(axis=1)
        no_go += undecided[:, stop:].sum(axis=1)
        undecided, min_failures = undecided[:, start:stop], min_failures + start
        if undecided.sum() < _NEGLIGIBLE_PROBABILITY:
            break
    rows = zip(true_rates, mean_trials, go, no_go, undecided.sum(axis=1), strict=True)
    return [GateForecast(*map(float, row)) for row in rows]


def _find_undecided_slice(
    test: RateTest, trial_count: int, failure_counts: range
) -> tuple[int, int]:
    """Return the indices in `failure_counts` at which passing ends and failing begins."""
    return (
        bisect_left(failure_counts, True, key=lambda n: not test.would_pass(trial_count - n, n)),
        bisect_left(failure_counts, True, key=lambda n: test.would_fail(trial_count - n, n)),
    )
