"""Logistic regression with the covariance that confidence intervals and term selection need."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit

from robogate_ros.domain.condition_spec import ChoiceCondition
from robogate_ros.domain.space import ConditionSpace

_MAX_INTERACTING_COLUMNS = 20  # With more columns, pairwise terms outnumber the trials.
_MAX_NEWTON_STEPS = 50


@dataclass(frozen=True)
class LogisticFit:
    """A maximum a posteriori estimate, with the covariance of its Laplace approximation."""

    coefficients: np.ndarray
    covariance: np.ndarray
    log_likelihood: float  # without the ridge penalty

    def predict_probability(self, design: np.ndarray) -> np.ndarray:
        """Return the probability of the positive class for each row of the matrix `design`."""
        return expit(design @ self.coefficients)


def fit_logistic_regression(
    design: np.ndarray, targets: np.ndarray, ridge: float, weights: np.ndarray | float = 1.0
) -> LogisticFit:
    """Fit an L2-regularized logistic regression by Newton's method with step halving.

    Args:
        design: (rows, features) design matrix.
        targets: (rows,) Boolean labels, or probabilities.
        ridge: Prior precision of each coefficient.
        weights: Number of trials that each row represents.
    """

    def compute_loss(coefficients: np.ndarray) -> float:
        log_odds = design @ coefficients
        row_losses = np.logaddexp(0, log_odds) - targets * log_odds
        log_loss = (weights * row_losses).sum()
        return float(log_loss + ridge / 2 * coefficients @ coefficients)

    coefficients = np.zeros(design.shape[1])
    loss = compute_loss(coefficients)
    for _ in range(_MAX_NEWTON_STEPS):
        p = expit(design @ coefficients)
        variances = weights * p * (1 - p)
        information = (design.T * variances) @ design
        hessian = information + ridge * np.eye(len(coefficients))
        residuals = weights * (targets - p)
        gradient = design.T @ residuals - ridge * coefficients
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-6:
            break
        while (next_loss := compute_loss(coefficients + step)) > loss:
            step /= 2
        coefficients, loss = coefficients + step, next_loss
    penalty = ridge / 2 * float(coefficients @ coefficients)
    return LogisticFit(coefficients, np.linalg.inv(hessian), penalty - loss)


def build_main_effects(space: ConditionSpace, matrix: np.ndarray) -> np.ndarray:
    """Return a design matrix: an intercept, each range scaled to [-1, 1], each choice one-hot.

    Args:
        space: The conditions of `matrix`. A range is scaled on its own scale, linear or log.
        matrix: (points, conditions) points to encode.
    """
    columns = [np.ones((len(matrix), 1))]
    for axis, values in zip(space.axes, matrix.T, strict=True):
        if isinstance(axis.condition, ChoiceCondition):
            columns.append(values[:, None] == axis.levels)
        else:
            columns.append(2 * axis.to_unit_interval(values)[:, None] - 1)
    return np.hstack(columns)


def add_interactions(design: np.ndarray) -> np.ndarray:
    """Append the product of each pair of columns to `design`, from `build_main_effects`."""
    if design.shape[1] > _MAX_INTERACTING_COLUMNS:
        return design
    column_pairs = list(combinations(range(1, design.shape[1]), 2))
    pairs = np.array(column_pairs, int).reshape(-1, 2)
    return np.hstack([design, design[:, pairs[:, 0]] * design[:, pairs[:, 1]]])
