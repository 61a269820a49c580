"""A sparse logistic equation in physical units, with stepwise term selection by BIC."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from robogate_ros.domain.axis import ChoiceAxis
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.inference.logistic import LogisticFit, fit_logistic_regression

_RIDGE = 0.005  # Keeps the coefficients finite under complete separation.
_MAX_TERMS = 12
_MAX_CHOICES = 30
_MAX_ADDITIONS_PER_STEP = 2
_INTERACTION_PENALTY = 2.0  # added to the BIC, since there are many more pairs than conditions


@dataclass(frozen=True, order=True)
class EquationFactor:
    """A condition's value, its natural logarithm, or the indicator of one of its choices.

    Attributes:
        column: Index of the condition.
        is_log: Whether the factor is the logarithm.
        choice_index: Index of the choice, or -1 for a range.
    """

    column: int
    is_log: bool = False
    choice_index: int = -1

    def compute_values(self, matrix: np.ndarray) -> np.ndarray:
        """Return the factor's value at each point of `matrix`."""
        values = matrix[:, self.column]
        if self.choice_index >= 0:
            return (values == self.choice_index).astype(float)
        return np.log(values) if self.is_log else values

    def format_name(self, space: ConditionSpace) -> str:
        """Return the factor as text, with the names in `space`."""
        axis = space.axes[self.column]
        if self.choice_index >= 0:
            return f"[{axis.name} = {axis.decode_column(np.array([self.choice_index]))[0]}]"
        return f"ln({axis.name})" if self.is_log else axis.name


Monomial = tuple[EquationFactor, ...]  # A product of factors. The empty one is the intercept.


@dataclass(frozen=True)
class LogisticEquation:
    """The log odds of success as a weighted sum of monomials."""

    monomials: list[Monomial]
    coefficients: np.ndarray
    standard_errors: np.ndarray

    def compute_log_odds(self, matrix: np.ndarray) -> np.ndarray:
        """Return the equation's value at each point of `matrix`."""
        total = np.zeros(len(matrix))
        for monomial, coefficient in zip(self.monomials, self.coefficients, strict=True):
            factor_values = [factor.compute_values(matrix) for factor in monomial]
            total += coefficient * np.prod(factor_values, axis=0)
        return total


def select_equation(
    space: ConditionSpace, matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> LogisticEquation:
    """Return the equation at a local minimum of the BIC.

    An interaction enters only with both of its main effects, so that the result does not depend on
    the origins of the conditions' scales.

    Args:
        space: The conditions of `matrix`.
        matrix: (rows, conditions) points.
        targets: The outcome or the success probability of each row.
        weights: 1 for a trial. Rows of lower weight are pseudo-observations, which regularize the
            fit and do not reduce its standard errors.
    """
    selector = _StepwiseSelector(space, matrix, targets, weights)
    monomials: list[Monomial] = [()]
    fit, bic = selector.fit_monomials(monomials)
    while neighbours := selector.list_neighbours(monomials, fit):
        candidates = [(*selector.fit_monomials(neighbour), neighbour) for neighbour in neighbours]
        best = min(candidates, key=lambda candidate: candidate[1])
        if best[1] >= bic - 1e-6:
            break
        fit, bic, monomials = best
    return selector.to_physical_units(monomials, fit)


class _StepwiseSelector:
    """Fits sets of monomials in standardized factors."""

    def __init__(
        self, space: ConditionSpace, matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> None:
        self._targets, self._weights = targets, weights
        self._moments: dict[EquationFactor, tuple[float, float]] = {}  # mean, standard deviation
        self._standardized: dict[EquationFactor, np.ndarray] = {}
        for factor in _list_factors(space, matrix):
            values = factor.compute_values(matrix)
            if np.ptp(values) > 0:
                mean, std = self._moments[factor] = values.mean(), values.std()
                self._standardized[factor] = (values - mean) / std

    def fit_monomials(self, monomials: list[Monomial]) -> tuple[LogisticFit, float]:
        """Return the fit of `monomials` and its BIC."""
        design = self._build_design(monomials)
        fit = fit_logistic_regression(design, self._targets, _RIDGE, self._weights)
        penalty = len(monomials) * np.log(self._weights.sum())
        penalty += _INTERACTION_PENALTY * sum(len(monomial) == 2 for monomial in monomials)
        return fit, penalty - 2 * fit.log_likelihood

    def list_neighbours(self, monomials: list[Monomial], fit: LogisticFit) -> list[list[Monomial]]:
        """Return the best additions, the removal of the weakest term, and each change of scale."""
        main_effects = [monomial[0] for monomial in monomials if len(monomial) == 1]
        additions = self._find_best_additions(monomials, main_effects, fit)
        neighbours = [[*monomials, addition] for addition in additions]
        z_scores = np.abs(fit.coefficients) / np.sqrt(np.diag(fit.covariance))
        removable = [
            monomial
            for monomial in monomials[1:]
            if not any({*monomial} < {*other} for other in monomials)
        ]
        if removable:
            weakest = min(removable, key=lambda monomial: z_scores[monomials.index(monomial)])
            neighbours.append([monomial for monomial in monomials if monomial != weakest])
        for old in main_effects:
            if (new := replace(old, is_log=not old.is_log)) in self._standardized:
                neighbours.append(
                    [
                        tuple(new if factor == old else factor for factor in monomial)
                        for monomial in monomials
                    ]
                )
        return neighbours

    def to_physical_units(self, monomials: list[Monomial], fit: LogisticFit) -> LogisticEquation:
        """Expand each product of `(value - mean) / std` in `fit` into `monomials` of raw values."""
        count = len(monomials)
        expansion = np.zeros((count, count))
        for row, divisor in enumerate(monomials):
            for column, monomial in enumerate(monomials):
                if {*divisor} <= {*monomial}:
                    shifts = [
                        -self._moments[factor][0] for factor in monomial if factor not in divisor
                    ]
                    scales = [self._moments[factor][1] for factor in monomial]
                    expansion[row, column] = np.prod(shifts) / np.prod(scales)
        trial_design = self._build_design(monomials)[self._weights == 1]
        p = fit.predict_probability(trial_design)
        variances = p * (1 - p)
        information = (trial_design.T * variances) @ trial_design
        precision = information + _RIDGE * np.eye(count)
        covariance = expansion @ np.linalg.solve(precision, expansion.T)
        standard_errors = np.sqrt(np.diag(covariance))
        coefficients = expansion @ fit.coefficients
        order = sorted(range(count), key=lambda row: (len(monomials[row]), monomials[row]))
        return LogisticEquation(
            [monomials[row] for row in order], coefficients[order], standard_errors[order]
        )

    def _find_best_additions(
        self, monomials: list[Monomial], main_effects: list[EquationFactor], fit: LogisticFit
    ) -> list[Monomial]:
        """Return the terms with the largest score test statistic, which needs no refit."""
        used = {replace(factor, is_log=False) for factor in main_effects}
        candidates: list[Monomial] = [
            (factor,) for factor in self._standardized if replace(factor, is_log=False) not in used
        ]
        candidates += [
            pair
            for pair in combinations(sorted(main_effects), 2)
            if pair[0].column != pair[1].column and pair not in monomials
        ]
        if not candidates or len(monomials) > _MAX_TERMS:
            return []
        design, new_columns = self._build_design(monomials), self._build_design(candidates)
        p = fit.predict_probability(design)
        weighted_columns = new_columns.T * (self._weights * p * (1 - p))
        cross_information = weighted_columns @ design
        explained = (cross_information @ fit.covariance * cross_information).sum(axis=1)
        variance = (weighted_columns * new_columns.T).sum(axis=1) - explained
        score = self._weights * (self._targets - p) @ new_columns
        statistic = score**2 / (variance + _RIDGE)
        best = np.argsort(-statistic, kind="stable")[:_MAX_ADDITIONS_PER_STEP]
        return [candidates[index] for index in best]

    def _build_design(self, monomials: list[Monomial]) -> np.ndarray:
        design = np.ones((len(self._targets), len(monomials)), order="F")
        for column, monomial in enumerate(monomials):
            for factor in monomial:
                design[:, column] *= self._standardized[factor]
        return design


def _list_factors(space: ConditionSpace, matrix: np.ndarray) -> list[EquationFactor]:
    factors = []
    for column, axis in enumerate(space.axes):
        if isinstance(axis, ChoiceAxis):
            counts = np.bincount(matrix[:, column].astype(int))
            frequent = np.argsort(-counts, kind="stable")[:_MAX_CHOICES].tolist()
            factors += [EquationFactor(column, choice_index=index) for index in frequent]
        else:
            factors.append(EquationFactor(column))
            low, high = axis.condition.range
            # Over a narrow range the logarithm is nearly linear, and only harder to read.
            if min(low, matrix[:, column].min()) > 0 and high > 1.5 * low:
                factors.append(EquationFactor(column, is_log=True))
    return factors
