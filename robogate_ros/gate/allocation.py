"""An index for choosing which of several sequential tests gets the next trial.

To minimize the expected time until any of several independent processes reaches its target, run
the one with the lowest Gittins index (Dumitriu, Tetali and Winkler, "On playing golf with two
balls", 2003):

    index = min over rules for abandoning the test of  E[trials] / P(pass)

With a cost for switching, that cost is added to E[trials] for all but the current test (Asawa and
Teneketzis, 1996). The rules here abandon a test once its log wealth has fallen by b. At a true
rate with drift mu, and with h such that E[exp(h step)] = 1, Wald's approximations for a random walk
that is a below its threshold are

    P(pass) = (1 - exp(-h b)) / (exp(h a) - exp(-h b)),   E[trials] = (P a - (1 - P) b) / mu.

Both are averaged over the posterior of the true rate. The index only orders the trials, so no
error in it can change an error rate.
"""

from functools import lru_cache

import numpy as np

from robogate_ros.domain.axis import FloatArray
from robogate_ros.gate.rate_test import RateTest

# True rates, as log odds relative to the required rate. It omits 0, where the formulas are 0 / 0.
_LOG_ODDS_GRID = np.linspace(-4, 4, 33) + 0.01
_DRAWDOWN_FAILURE_COUNTS = np.array([0.6, 1.2, 2.4, 4.8])  # b, in steps of one failure
_VAGUE_PRIOR_STD, _GUIDED_PRIOR_STD = 1.3, 0.7  # of the log odds
_MAX_EXPONENT = 300.0
_MIN_DISTANCE = 1e-3  # of the log wealth from its threshold


def compute_allocation_index(
    test: RateTest, predicted_log_odds: float | None, switch_cost: float
) -> tuple[float, float]:
    """Return the expected trials for each pass, without and with `switch_cost`. Lower is better.

    Args:
        test: An undecided test. An unknown grade counts as bad.
        predicted_log_odds: The predicted rate, as log odds relative to the required rate, or None.
        switch_cost: The cost of turning to this test from another, in trials.
    """
    progress = test.get_progress()
    if progress.required_rate >= 1:
        return np.inf, np.inf
    log_rates, drifts, roots, drawdowns = _build_random_walks(
        progress.required_rate, progress.odds_ratios
    )
    log_posterior = _compute_log_prior(predicted_log_odds) + progress.counts @ log_rates
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()
    distances = np.maximum(np.negative(progress.log_wealths), _MIN_DISTANCE)[:, None]
    lower_terms = np.exp(np.minimum(-roots * drawdowns, _MAX_EXPONENT))
    upper_terms = np.exp(np.minimum(roots * distances, _MAX_EXPONENT))
    pass_probabilities = (1 - lower_terms) / (upper_terms - lower_terms)
    trial_counts = (pass_probabilities * (distances + drawdowns) - drawdowns) / drifts
    pass_probability = np.maximum(pass_probabilities @ posterior, 1e-200)
    trial_count = trial_counts @ posterior
    return (
        float((trial_count / pass_probability).min()),
        float(((trial_count + switch_cost) / pass_probability).min()),
    )


@lru_cache(maxsize=256)
def _compute_log_prior(predicted_log_odds: float | None) -> FloatArray:
    """Half of the mass ignores the prediction, which limits the cost of a wrong one."""
    vague = -0.5 * (_LOG_ODDS_GRID / _VAGUE_PRIOR_STD) ** 2 - np.log(_VAGUE_PRIOR_STD)
    if predicted_log_odds is None:
        return vague
    deviations = (_LOG_ODDS_GRID - predicted_log_odds) / _GUIDED_PRIOR_STD
    return np.logaddexp(vague, -0.5 * deviations**2 - np.log(_GUIDED_PRIOR_STD))


@lru_cache(maxsize=64)
def _build_random_walks(
    required_rate: float, odds_ratios: tuple[float, ...]
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return ln P(good) and ln P(bad) (2, grid), mu and h (ratios, grid), and b (.., ratios, 1)."""
    odds = required_rate / (1 - required_rate) * np.exp(_LOG_ODDS_GRID)
    rates = np.stack([odds, np.ones_like(odds)]) / (1 + odds)
    ratios = np.array(odds_ratios)[:, None]
    bad_steps = -np.log1p(required_rate * (ratios - 1))
    good_steps = np.log(ratios) + bad_steps
    drifts = rates[0] * good_steps + rates[1] * bad_steps
    # Bisection on (E[exp(h step)] - 1) / h, which increases with h.
    low, high = _MAX_EXPONENT / bad_steps, _MAX_EXPONENT / good_steps
    for _ in range(80):
        roots = (low + high) / 2
        excess = rates[0] * np.expm1(roots * good_steps) + rates[1] * np.expm1(roots * bad_steps)
        is_above = np.where(roots == 0, drifts, excess * roots) > 0
        low, high = np.where(is_above, low, roots), np.where(is_above, roots, high)
    drawdowns = -_DRAWDOWN_FAILURE_COUNTS[:, None, None] * bad_steps
    return np.log(rates), drifts, roots, drawdowns
