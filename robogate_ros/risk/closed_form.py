"""ROBOGATE's closed form (arXiv 2603.22126): a logistic equation, solved for 50% success."""

from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.axis import RangeAxis
from robogate_ros.domain.conditions import Region
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.equation import EquationFactor, LogisticEquation, Monomial, select_equation
from robogate_ros.risk.model import RiskModel
from robogate_ros.risk.zones import PredictionSample

_MAX_TRIALS = 25_000
_MIN_TRIALS_PER_OUTCOME = 3
_Z_95 = 1.96
# A few trials clustered on the boundary fit many equations. The full model's predictions over the
# whole range are added as pseudo-observations, whose total weight thousands of trials exceed.
_PSEUDO_OBSERVATION_COUNT = 1024
_MAX_PSEUDO_OBSERVATION_WEIGHT = 200  # in trials


@dataclass(frozen=True)
class EquationTerm:
    """A coefficient with its 95% interval, given the selected terms. The fields are JSON keys."""

    name: str
    coefficient: float
    low: float
    high: float


@dataclass(frozen=True)
class BoundaryEquation:
    """The 50% boundary, solved for one condition. The field names are JSON keys.

    Attributes:
        condition: Name of that condition.
        equation: The solution as text, in the conditions' own units.
        safe_side: "above" or "below": the side on which success is likelier than not.
        validity: A description of `valid`, and of any pole.
        valid: The bounds on the other conditions within which the solution holds.
    """

    condition: str
    equation: str
    safe_side: str
    validity: str
    valid: Region


@dataclass(frozen=True)
class ClosedForm:
    """A logistic approximation of the risk model. The field names are JSON keys.

    Attributes:
        equation: The log odds of success as text.
        terms: Its coefficients.
        agreement: Fraction of the explored range on the same side of 50% as in the full model.
        boundary: Its solution at 50%, if it has one within the range.
    """

    equation: str
    terms: list[EquationTerm]
    agreement: float
    boundary: BoundaryEquation | None


def fit_closed_form(
    model: RiskModel,
    predictions: PredictionSample,
    ranked_names: list[str],
    solve_for: str | None = None,
) -> ClosedForm | None:
    """Fit a sparse logistic equation, and solve it for one condition.

    Args:
        model: The full model, with its trials.
        predictions: Its predictions over the explored range.
        ranked_names: The conditions to try solving for, in order of preference.
        solve_for: The only condition to solve for, in place of `ranked_names`.

    Returns:
        None if one outcome is too rare, or no term is selected.

    Raises:
        BadInput: If there is no boundary along `solve_for`.
    """
    space = model.space
    target_names = [solve_for] if solve_for else ranked_names
    target_columns = [space.names.index(space.get_axis(name).name) for name in target_names]
    equation = _fit_equation(model, predictions)
    if equation is None:
        return None
    range_factors = {
        monomial[0].column: monomial[0]
        for monomial in equation.monomials
        if len(monomial) == 1 and monomial[0].choice_index < 0
    }
    solutions = (
        _solve_boundary(space, equation, range_factors[column], predictions)
        for column in target_columns
        if column in range_factors
    )
    boundary = next(filter(None, solutions), None)
    if solve_for and boundary is None:
        alternatives = ", ".join(
            space.names[column] for column in range_factors if column not in target_columns
        )
        raise BadInput(
            f"the trials show no boundary along {solve_for}; "
            + (f"solve for one of: {alternatives}" if alternatives else "leave the condition out")
        )
    if len(equation.monomials) == 1:
        return None
    is_success_side = equation.compute_log_odds(predictions.points) > 0
    return ClosedForm(
        equation=f"logit(p) = {_format_equation(space, equation)}",
        terms=_build_terms(space, equation),
        agreement=float(np.mean(is_success_side == (predictions.p > 0.5))),
        boundary=boundary,
    )


def _fit_equation(model: RiskModel, predictions: PredictionSample) -> LogisticEquation | None:
    rows = np.random.default_rng(0).permutation(len(model.matrix))[:_MAX_TRIALS]
    if np.bincount(model.successes[rows], minlength=2).min() < _MIN_TRIALS_PER_OUTCOME:
        return None
    pseudo_count = _PSEUDO_OBSERVATION_COUNT
    pseudo_weight = min(2 * len(rows), _MAX_PSEUDO_OBSERVATION_WEIGHT) / pseudo_count
    return select_equation(
        model.space,
        np.vstack([model.matrix[rows], predictions.points[:pseudo_count]]),
        np.append(model.successes[rows], predictions.p[:pseudo_count]),
        np.repeat([1, pseudo_weight], [len(rows), pseudo_count]),
    )


def _build_terms(space: ConditionSpace, equation: LogisticEquation) -> list[EquationTerm]:
    names = [_format_monomial(space, monomial) or "constant" for monomial in equation.monomials]
    return [
        EquationTerm(name, value, value - _Z_95 * error, value + _Z_95 * error)
        for name, value, error in zip(
            names, equation.coefficients.tolist(), equation.standard_errors.tolist(), strict=True
        )
    ]


def _solve_boundary(
    space: ConditionSpace,
    equation: LogisticEquation,
    factor: EquationFactor,
    predictions: PredictionSample,
) -> BoundaryEquation | None:
    """The log odds are `intercept + slope * factor`, so the boundary is `-intercept / slope`."""
    axis, search = space.axes[factor.column], predictions.box_search
    assert isinstance(axis, RangeAxis)
    intercept = _collect_terms(equation, factor, has_factor=False)
    slope = _collect_terms(equation, factor, has_factor=True)
    slopes = slope.compute_log_odds(predictions.points)
    sign = 1.0 if np.median(slopes) > 0 else -1.0
    low, high = np.log(axis.condition.range) if factor.is_log else axis.condition.range
    roots = -intercept.compute_log_odds(predictions.points) / slopes
    is_valid = (sign * slopes > 0) & (roots >= low) & (roots <= high)
    box = search.find_best_box(np.where(is_valid, 1.0, -200.0))
    if is_valid[search.is_in_box(box)].mean() < 0.99:
        return None
    used_names = {
        space.names[other.column] for monomial in intercept.monomials for other in monomial
    }
    region = {name: bounds for name, bounds in search.to_region(box).items() if name in used_names}

    if len(slope.monomials) == 1:
        solution = _format_equation(space, intercept, -1 / slope.coefficients[0])
    else:
        numerator = _format_equation(space, intercept, -sign)
        solution = f"({numerator}) / ({_format_equation(space, slope, sign)})"
    if factor.is_log:
        solution = f"exp({solution})"
    validity = "It holds over the explored range, and not beyond it."
    if region:
        validity = (
            f"It holds for {space.describe_region(region)}, within the explored range. "
            f"Elsewhere the boundary may lie outside the range of {axis.name}."
        )
    return BoundaryEquation(
        condition=axis.name,
        equation=f"{axis.name}* = {solution}",
        safe_side="above" if sign > 0 else "below",
        validity=validity + _describe_pole(space, slope),
        valid=region,
    )


def _collect_terms(
    equation: LogisticEquation, factor: EquationFactor, has_factor: bool
) -> LogisticEquation:
    """Return the terms with `factor`, divided by it, or the terms without it."""
    rows = [
        row for row, monomial in enumerate(equation.monomials) if (factor in monomial) == has_factor
    ]
    monomials = [
        tuple(other for other in equation.monomials[row] if other != factor) for row in rows
    ]
    return LogisticEquation(monomials, equation.coefficients[rows], equation.standard_errors[rows])


def _describe_pole(space: ConditionSpace, denominator: LogisticEquation) -> str:
    if len(denominator.monomials) == 1:
        return ""
    factor = denominator.monomials[1][0]
    if len(denominator.monomials) > 2 or factor.choice_index >= 0:
        return " It has no meaning where its denominator is zero or less."
    root = -denominator.coefficients[0] / denominator.coefficients[1]
    pole = float(np.exp(np.clip(root, -700, 700)) if factor.is_log else root)
    pole = float(f"{pole:.3g}")
    return f" It has a pole at {space.describe_region({space.names[factor.column]: [pole, pole]})}."


def _format_monomial(space: ConditionSpace, monomial: Monomial) -> str:
    return " * ".join(factor.format_name(space) for factor in monomial)


def _format_equation(space: ConditionSpace, equation: LogisticEquation, scale: float = 1.0) -> str:
    # A range far from zero gives terms that nearly cancel, and so need more significant digits.
    ranges = [axis.condition.range for axis in space.axes if isinstance(axis, RangeAxis)]
    digits = 4 + int(np.log10(max([1, *(abs(low) / (high - low) for low, high in ranges)])))
    text = ""
    for monomial, value in zip(equation.monomials, scale * equation.coefficients, strict=True):
        coefficient = (
            f" {'-' if value < 0 else '+'} {abs(value):.{digits}g}"
            if text
            else f"{value:.{digits}g}"
        )
        text += f"{coefficient} {_format_monomial(space, monomial)}".rstrip()
    return text
