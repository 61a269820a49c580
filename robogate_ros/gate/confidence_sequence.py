"""An anytime-valid confidence sequence for a bounded mean, from a mixture of test martingales.

For independent scores x in [0, 1] with mean at most m, and any odds ratio r > 1, the factor
(1 + x (r - 1)) / (1 + m (r - 1)) has expectation at most 1. For x in {0, 1} it is the likelihood
ratio of the rate whose odds are r times those of m. A weighted average over several r of the
running product, the wealth, therefore ever reaches 1 / alpha with probability at most alpha
(Ville's inequality). The wealth increases with every score, so scoring an unknown result as 0 can
only delay a rejection.
"""

import math
from collections.abc import Mapping
from operator import mul

Mixture = Mapping[float, float]  # weight by odds ratio; the weights sum to at most 1

# Tuned by exact recursion over the counts, to stay near Wald's limit at every true rate.
RATE_MIXTURE: Mixture = {100.0: 0.28, 6.0: 0.18, 3.0: 0.51, 1.5: 0.02, 1.12: 0.01}
# In a selection each threshold is higher, and the winner is well above the requirement.
SELECTION_MIXTURE: Mixture = {8.0: 0.55, 3.4: 0.42, 1.5: 0.026, 1.12: 0.004}
# Policies that fail on the same hard conditions disagree in one direction only. Five wins decide.
PAIR_MIXTURE: Mixture = {10_000.0: 0.545, 2.6: 0.44, 1.5: 0.012, 1.15: 0.003}

# Within these limits, a predicted rate that is too high or too low costs few trials.
_MIN_GUIDED_RATIO, _MAX_GUIDED_RATIO = 3.0, 15.0
_MAX_NEWTON_STEPS = 100
_LOG_WEALTH_TOLERANCE = 1e-10
_COUNT_TOLERANCE = 1e-7


def build_guided_mixture(predicted_rate: float, required_rate: float) -> Mixture:
    """Return `RATE_MIXTURE` with nine tenths of its weight moved to a predicted odds ratio.

    Args:
        predicted_rate: The success rate that was predicted before any trial.
        required_rate: The rate to be exceeded.
    """
    mixture = {ratio: weight / 10 for ratio, weight in RATE_MIXTURE.items()}
    ratio = _compute_odds(min(predicted_rate, 0.9999)) / _compute_odds(required_rate)
    ratio = min(max(ratio, _MIN_GUIDED_RATIO), _MAX_GUIDED_RATIO)
    return mixture | {ratio: mixture.get(ratio, 0) + 0.9}


def _compute_odds(rate: float) -> float:
    return rate / (1 - rate)


class LowerConfidenceSequence:
    """Anytime-valid lower confidence bound on the mean of independent scores in [0, 1].

    It tests "the mean is at most m" for every m at once.

    Args:
        alpha: The maximum probability that `lower_bound` ever exceeds the true mean.
        mixture: The weight of each odds ratio in the test martingale.

    Attributes:
        lower_bound: The largest m that has been rejected since the last retraction.
    """

    def __init__(self, alpha: float, mixture: Mixture = RATE_MIXTURE) -> None:
        self.lower_bound = 0.0
        self._score_count, self._score_sum = 0, 0.0
        self._gains = [ratio - 1 for ratio in mixture]
        # ln(alpha * weight * the product of the numerators), so that a sum of 1 rejects.
        self._log_numerators = [math.log(alpha * weight) for weight in mixture.values()]

    def add_score(self, score: float) -> None:
        """Update `lower_bound` with one `score` in [0, 1]."""
        self._score_count += 1
        self._score_sum += score
        self._log_numerators = [
            log_numerator + math.log1p(score * gain)
            for log_numerator, gain in zip(self._log_numerators, self._gains, strict=True)
        ]
        self._raise_bound()

    def retract_if_contradicted(self, mean: float) -> None:
        """Retract the rejection of `mean` if the average score has since fallen below it.

        The bound restarts from the current wealth, so `mean` is rejected again only when the
        wealth of all scores is back at 1 / alpha. A smaller lower bound is always still valid.
        """
        if self.lower_bound >= mean and self._score_sum < mean * self._score_count:
            self.lower_bound = 0.0
            self._raise_bound()

    def rejects_mean(self, mean: float) -> bool:
        """Return whether "the true mean is at most `mean`" has been rejected."""
        return self._score_count > 0 and self.lower_bound >= mean

    def would_reject_mean(self, mean: float, one_count: float, zero_count: float) -> bool:
        """Return whether the wealth against `mean` would reach 1 / alpha after further scores.

        Args:
            mean: The mean under the null hypothesis.
            one_count: The number of further scores of 1. It may be fractional.
            zero_count: The number of further scores of 0.
        """
        log_terms = self.compute_log_wealths(mean, one_count, zero_count)
        return sum(math.exp(min(1.0, log_term)) for log_term in log_terms) >= 1

    def count_ones_to_reject(self, mean: float, max_count: int) -> int | None:
        """Return the fewest further scores of 1 that reject `mean`, or None if over `max_count`."""
        if mean >= 1:
            return None
        steps = [math.log1p(gain) - math.log1p(mean * gain) for gain in self._gains]
        terms = list(zip(self.compute_log_wealths(mean), steps, strict=True))
        # At the first count one odds ratio alone suffices. The log wealth is convex, so Newton's
        # steps from there stay above its root.
        count = min(-log_wealth / step for log_wealth, step in terms)
        for _ in range(_MAX_NEWTON_STEPS):
            wealths = [math.exp(log_wealth + count * step) for log_wealth, step in terms]
            decrement = math.log(sum(wealths)) * sum(wealths) / sum(map(mul, wealths, steps))
            count -= decrement
            if decrement < _COUNT_TOLERANCE:
                break
        return max(1, math.ceil(count - _COUNT_TOLERANCE)) if count <= max_count else None

    def compute_log_wealths(
        self, mean: float, one_count: float = 0, zero_count: float = 0
    ) -> list[float]:
        """Return ln(alpha * weight * wealth) of each odds ratio. A sum of 1 rejects `mean`.

        `one_count` and `zero_count` are further scores, as in `would_reject_mean`.
        """
        count = self._score_count + one_count + zero_count
        return [
            log_numerator + one_count * math.log1p(gain) - count * math.log1p(mean * gain)
            for log_numerator, gain in zip(self._log_numerators, self._gains, strict=True)
        ]

    def _raise_bound(self) -> None:
        # The log wealth is convex and decreasing in m, so Newton's steps never pass its root.
        for _ in range(_MAX_NEWTON_STEPS):
            log_wealth, slope = self._compute_log_wealth(self.lower_bound)
            if log_wealth < _LOG_WEALTH_TOLERANCE:
                break
            self.lower_bound -= log_wealth / slope

    def _compute_log_wealth(self, mean: float) -> tuple[float, float]:
        """Return ln(alpha * wealth) against `mean`, and its derivative with respect to `mean`."""
        log_terms = [
            log_numerator - self._score_count * math.log1p(mean * gain)
            for log_numerator, gain in zip(self._log_numerators, self._gains, strict=True)
        ]
        max_log_term = max(log_terms)
        terms = [math.exp(log_term - max_log_term) for log_term in log_terms]
        slope = sum(
            term * gain / (1 + mean * gain) for term, gain in zip(terms, self._gains, strict=True)
        )
        return max_log_term + math.log(sum(terms)), -self._score_count * slope / sum(terms)
