"""The basis functions of one condition's effect, and their prior probabilities.

Physical limits are mostly monotone, and often linear in a quantity or in its logarithm.
Exponentials, quadratics, Gaussians and sigmoids have less prior weight, so they need more evidence.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition

# Maps (functions, 1) parameters and (functions, points) values in [0, 1] to function values.
BasisFamily = Callable[[np.ndarray, np.ndarray], np.ndarray]
BasisFunction = tuple[BasisFamily, float, float]  # family, parameter, prior weight

_QUANTILES_PER_CONDITION = 1000  # Resolution of the inverse CDF of the prior.
_MAX_EXTRAPOLATION = 0.25  # Functions are constant beyond this fraction outside the range.


class BasisLibrary:
    """All basis functions of all conditions, each with mean 0 and variance 1 over its range.

    Args:
        conditions: The conditions that vary, in column order.

    Attributes:
        condition_count: Length of `conditions`.
        linear_indices: Index of the linear basis function of each range condition.
    """

    def __init__(self, conditions: Sequence[RangeCondition | ChoiceCondition]) -> None:
        self.condition_count = len(conditions)
        self._function_count = 0
        members: dict[BasisFamily, list[tuple[int, int, float]]] = {}
        prior_lookups, unimodal_lookups = [], []
        quantiles = (np.arange(_QUANTILES_PER_CONDITION) + 0.5) / _QUANTILES_PER_CONDITION
        for column, condition in enumerate(conditions):
            functions = list(
                _generate_choice_basis(condition)
                if isinstance(condition, ChoiceCondition)
                else _generate_range_basis(condition)
            )
            first_index = self._function_count
            cdf = np.cumsum([weight for *_, weight in functions])
            prior_lookups.append(first_index + np.searchsorted(cdf, quantiles * cdf[-1]))
            quadratics = [
                index
                for index, (family, *_) in enumerate(functions)
                if family is _evaluate_quadratic
            ]
            unimodal = np.array(quadratics or range(len(functions)))
            unimodal_lookups.append(first_index + unimodal[(quantiles * len(unimodal)).astype(int)])
            for family, parameter, _ in functions:
                members.setdefault(family, []).append((self._function_count, column, parameter))
                self._function_count += 1
        self._inverse_cdf = np.concatenate(prior_lookups + unimodal_lookups)
        self._families = []
        for family, entries in members.items():
            rows, columns, parameters = map(np.array, zip(*entries, strict=True))
            self._families.append((family, rows, columns, parameters.astype(np.float32)[:, None]))
        self.linear_indices = np.array([row for row, *_ in members.get(_evaluate_linear, [])], int)
        values = self._evaluate_unscaled(np.repeat(quantiles[:, None], len(conditions), axis=1))
        std = values.std(axis=1, keepdims=True)
        self._mean = values.mean(axis=1, keepdims=True)
        self._scale = 1 / np.where(std > 0, std, np.float32(1))

    def find_indices(self, positions: np.ndarray) -> np.ndarray:
        """Return the index of the basis function at each position, by inverse transform sampling.

        Args:
            positions: Uniform values in [0, 1) select functions according to the prior. Each
                condition has an equal interval, in which similar functions are adjacent. Values in
                [1, 2) select only unimodal functions, whose minimum is at one value or choice.
        """
        quantile_indices = positions * (self.condition_count * _QUANTILES_PER_CONDITION)
        return self._inverse_cdf.take(quantile_indices.astype(np.intp), mode="clip")

    def evaluate_functions(self, unit_points: np.ndarray) -> np.ndarray:
        """Return (functions, points) standardized values at `unit_points`, in the unit cube."""
        values = self._evaluate_unscaled(unit_points)
        values -= self._mean
        values *= self._scale
        return values

    def _evaluate_unscaled(self, unit_points: np.ndarray) -> np.ndarray:
        clipped = np.clip(unit_points.T, -_MAX_EXTRAPOLATION, 1 + _MAX_EXTRAPOLATION)
        inputs = clipped.astype(np.float32, order="C")
        values = np.empty((self._function_count, len(unit_points)), np.float32)
        for family, rows, columns, parameters in self._families:
            values[rows] = family(parameters, inputs[columns])
        return values


def _generate_choice_basis(condition: ChoiceCondition) -> Iterator[BasisFunction]:
    """Yield a one-versus-rest indicator for each choice."""
    choice_count = len(condition.choices)

    def is_other_choice(level: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.floor(x * choice_count) != level

    yield from ((is_other_choice, level, 1.0) for level in range(choice_count))


def _generate_range_basis(condition: RangeCondition) -> Iterator[BasisFunction]:
    # Sorted by curvature, so that a small step in position selects a similar function.
    monotone: list[tuple[float, BasisFunction]] = [(0.0, (_evaluate_linear, 0.0, 0.32))]
    for rate, weight in ((1.2, 0.04), (2.5, 0.035), (4.0, 0.025), (7.0, 0.015)):
        monotone += [
            (curvature, (_evaluate_exponential, curvature, weight)) for curvature in (rate, -rate)
        ]
    low, high = condition.range
    if low > 0 and 1.01 < high / low < 1e6:
        log_ratio = float(np.log(high / low))
        if condition.scale == "log":
            # This exponential is linear in the physical value.
            monotone.append((log_ratio, (_evaluate_exponential, log_ratio, 0.25)))
        else:
            monotone.append((-log_ratio, (_evaluate_logarithm, high / low, 0.12)))
    yield from (function for _, function in sorted(monotone, key=lambda entry: entry[0]))
    yield from ((_evaluate_quadratic, centre, 0.006) for centre in np.linspace(0.05, 0.95, 19))
    yield from ((_evaluate_gaussian, centre, 0.005) for centre in np.linspace(0.1, 0.9, 9))
    yield from ((_evaluate_sigmoid, centre, 0.005) for centre in np.linspace(0.1, 0.9, 11))


def _evaluate_linear(_: np.ndarray, x: np.ndarray) -> np.ndarray:
    return x


def _evaluate_exponential(rate: np.ndarray, x: np.ndarray) -> np.ndarray:
    exponent = rate * (x - (rate > 0))
    return np.exp(exponent) / rate


def _evaluate_logarithm(ratio: np.ndarray, x: np.ndarray) -> np.ndarray:
    relative_value = 1 + (ratio - 1) * x
    return np.log(np.maximum(relative_value, 0.5))


def _evaluate_quadratic(centre: np.ndarray, x: np.ndarray) -> np.ndarray:
    return (x - centre) ** 2


def _evaluate_gaussian(centre: np.ndarray, x: np.ndarray) -> np.ndarray:
    z = (x - centre) / 0.12
    return -np.exp(-0.5 * z**2)


def _evaluate_sigmoid(centre: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.tanh((x - centre) / 0.06)
