"""A simulator's predictions as features of a hardware model, for sim-to-real transfer."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from robogate_ros.domain.axis import RangeAxis
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.inference.sampling import sample_evaluation_points

ProbabilityFunction = Callable[[np.ndarray], np.ndarray]  # (points, conditions) to (points,)

_MAX_BIASED_CONDITIONS = 4
_MIN_RELATIVE_SENSITIVITY = 0.1  # of the most sensitive condition's
_BIAS_FACTOR = 1.3
# As a fraction of the range, which _BIAS_FACTOR could exceed where the range is far from zero.
_MAX_BIAS = 0.45


class SimulationPrior:
    """Simulated log odds of success, and their sensitivity to a bias in one condition.

    A simulator often has the right functional form and one wrong quantity, such as friction.

    Args:
        space: The conditions of the points to predict.
        predict_success: The simulator's success probability.
        approximate_success: A cheaper approximation of it, used for the sensitivities.

    Attributes:
        biased_columns: The columns of the most sensitive range conditions, which may be biased.
    """

    def __init__(
        self,
        space: ConditionSpace,
        predict_success: ProbabilityFunction,
        approximate_success: ProbabilityFunction,
    ) -> None:
        self._space = space
        self.predict_success = predict_success
        self._approximate_success = approximate_success
        points = sample_evaluation_points(space, 256)
        p = approximate_success(points)
        sensitivities = {
            column: np.abs(approximate_success(self._rescale_column(points, column, 1)) - p).mean()
            for column, axis in enumerate(space.axes)
            if isinstance(axis, RangeAxis)
        }
        ranked = sorted(sensitivities, key=lambda column: -sensitivities[column])
        self.biased_columns = [
            column
            for column in ranked[:_MAX_BIASED_CONDITIONS]
            if sensitivities[column] >= _MIN_RELATIVE_SENSITIVITY * sensitivities[ranked[0]]
        ]

    def compute_features(self, matrix: np.ndarray) -> np.ndarray:
        """Return (2 * len(biased_columns) + 1, points) features of the points in `matrix`.

        The rows are the change in log odds with each biased column scaled down and up, followed by
        the log odds.
        """
        rescaled = [
            self._rescale_column(matrix, column, sign)
            for column in self.biased_columns
            for sign in (-1, 1)
        ]
        log_odds = logit(self._approximate_success(np.vstack([*rescaled, matrix])))
        log_odds = log_odds.reshape(len(rescaled) + 1, len(matrix))
        return np.vstack([log_odds[:-1] - log_odds[-1], logit(self.predict_success(matrix))])

    def _rescale_column(self, matrix: np.ndarray, column: int, sign: int) -> np.ndarray:
        axis, rescaled = self._space.axes[column], matrix.copy()
        assert isinstance(axis, RangeAxis)
        low, high = axis.condition.range
        factor = min(_BIAS_FACTOR, 1 + _MAX_BIAS * (high - low) / max(abs(low), abs(high)))
        rescaled[:, column] *= factor**sign
        return rescaled
