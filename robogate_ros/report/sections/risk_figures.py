"""Plots of a risk model: a contour map over two conditions, and a curve against one."""

from itertools import pairwise, product
from typing import Any, cast

import numpy as np
from contourpy import ContourGenerator, contour_generator

from robogate_ros.domain.axis import ChoiceAxis, ConditionAxis, FloatArray
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import Figure
from robogate_ros.report.kit.chart import Chart, MarkStyle
from robogate_ros.report.kit.formatting import format_exact_percent
from robogate_ros.risk.failure_map import compute_failure_map
from robogate_ros.risk.model import CREDIBLE_QUANTILES, RiskModel

_MAX_PLOTTED_TRIALS = 600  # More would hide the map.
_CURVE_POINT_COUNT = 25
_CURVE_BACKGROUND_COUNT = 64


def build_map_figure(model: RiskModel, x: str, y: str) -> Figure:
    """Return the success probability of `model` over the conditions named `x` and `y`."""
    space = model.space
    x_axis, y_axis = space.get_axis(x), space.get_axis(y)
    chart = Chart(build_chart_axis(x_axis), build_chart_axis(y_axis), height=350)
    _add_contours(chart, model, x_axis, y_axis)
    if x_axis.condition.operating or y_axis.condition.operating:
        x_intervals = _get_operating_intervals(space, x_axis)
        for bounds in product(x_intervals, _get_operating_intervals(space, y_axis)):
            chart.add_rectangle(*bounds, "box", "operating range")
    indices, sampling_note = _subsample_trials(np.arange(len(model.successes)))
    x_values, y_values = (_get_jittered_values(model, name)[indices] for name in (x, y))
    successes = model.successes[indices]
    chart.add_points(x_values[successes], y_values[successes], "main", "success")
    chart.add_points(x_values[~successes], y_values[~successes], "bad", "failure")
    averaging = ", averaged over all explored values of the rest" if len(space.names) > 2 else ""
    caption = (
        f"Shading is the predicted success rate{averaging}. Hatching marks where the trials cannot "
        f"yet tell the side of the boundary.{sampling_note}"
    )
    return Figure(f"Success over {x} and {y}", [chart], caption)


def build_curve_figure(model: RiskModel, name: str) -> Figure:
    """Return the success probability of `model` against the condition called `name`.

    The other conditions are averaged over the operating distribution.
    """
    space, axis = model.space, model.space.get_axis(name)
    values, p, low, high = _compute_partial_dependence(model, axis)
    chart = Chart(build_chart_axis(axis), ChartAxis("success rate", -0.04, 1.04, percent=True), 220)
    for interval in _get_operating_intervals(space, axis) if axis.condition.operating else ():
        chart.add_rectangle(interval, (chart.y.low, chart.y.high), "faint", "operating range")
    if isinstance(axis, ChoiceAxis):
        chart.add_error_bars(values, low, high, "second")
        chart.add_points(values, p, "second", "predicted")
    else:
        chart.add_band(values, low, high, "main", "90% interval")
        chart.add_line(values, p, "main", "predicted")
    chart.add_horizontal_line(model.spec.gate.success_rate, "limit", "required")
    other_bounds = {other: bounds for other, bounds in space.operating.items() if other != name}
    is_relevant = space.is_in_region(model.matrix, other_bounds)
    indices, sampling_note = _subsample_trials(np.flatnonzero(is_relevant))
    x_values, successes = _get_jittered_values(model, name)[indices], model.successes[indices]
    chart.add_points(x_values[successes], np.full(successes.sum(), 1.02), "main", "success")
    chart.add_points(x_values[~successes], np.full((~successes).sum(), -0.02), "bad", "failure")
    scope = ", with the other conditions in their operating range" if len(space.names) > 1 else ""
    caption = f"Prediction and trials{scope}.{sampling_note}"
    return Figure(f"Success against {name}", [chart], caption)


def _add_contours(
    chart: Chart, model: RiskModel, x_axis: ConditionAxis, y_axis: ConditionAxis
) -> None:
    """Add the filled success probability, the hatched uncertain region and the 50% contour."""
    failure_map = compute_failure_map(model, x_axis.name, y_axis.name)
    x_values, columns = _compute_grid_coordinates(x_axis, failure_map.x)
    y_values, rows = _compute_grid_coordinates(y_axis, failure_map.y)

    def create_generator(field: FloatArray) -> ContourGenerator:
        z = field[np.ix_(rows, columns)]
        return contour_generator(
            x_values, y_values, z, line_type="Separate", fill_type="OuterOffset"
        )

    p_contours, required_rate = create_generator(failure_map.p), model.spec.gate.success_rate
    levels = [0.0, 0.25, 0.5, 0.75, required_rate if required_rate > 0.75 else 0.9, 1.0]
    for index, (low, high) in enumerate(pairwise(levels)):
        label = f"{format_exact_percent(low).removesuffix('%')}-{format_exact_percent(high)}"
        outlines = _compute_outlines(p_contours, low if index else -1.0, high)
        chart.add_area(outlines, cast(MarkStyle, f"level{index}"), label)
    # Positive where the credible interval contains 0.5, or the model extrapolates.
    overlap = np.minimum(0.5 - failure_map.low, failure_map.high - 0.5)
    uncertainty = create_generator(np.where(failure_map.is_extrapolated, 1.0, overlap))
    chart.add_area(_compute_outlines(uncertainty, 0.0, 2.0), "hatched", "uncertain")
    for line in cast(list[FloatArray], p_contours.lines(0.5)):
        chart.add_line(line[:, 0], line[:, 1], "boundary", "50% boundary")


def _compute_outlines(contours: ContourGenerator, low: float, high: float) -> list[FloatArray]:
    polygons, offsets = cast(tuple[list, list], contours.filled(low, high))
    return [
        ring
        for polygon, ring_offsets in zip(polygons, offsets, strict=True)
        for ring in np.split(polygon, ring_offsets[1:-1])
    ]


def _compute_partial_dependence(model: RiskModel, axis: ConditionAxis) -> tuple[FloatArray, ...]:
    """Return values along `axis`, and the mean and the credible bounds of success at each."""
    values = np.unique(axis.from_unit_interval(np.linspace(0, 1, _CURVE_POINT_COUNT)))
    background = model.space.sample_operating(np.random.default_rng(0), _CURVE_BACKGROUND_COUNT)
    matrix = np.tile(background, (len(values), 1))
    matrix[:, model.space.names.index(axis.name)] = np.repeat(values, _CURVE_BACKGROUND_COUNT)
    samples = model.surface.predict_samples(matrix)
    curves = samples.reshape(-1, len(values), _CURVE_BACKGROUND_COUNT).mean(axis=2)
    return values, curves.mean(axis=0), *np.quantile(curves, CREDIBLE_QUANTILES, axis=0)


def build_chart_axis(axis: ConditionAxis) -> ChartAxis:
    """Return the chart axis over the whole range of the condition `axis`."""
    label = f"{axis.name} ({axis.condition.unit})" if axis.condition.unit else axis.name
    if isinstance(axis, ChoiceAxis):
        categories = [str(choice) for choice in axis.condition.choices]
        return ChartAxis(label, -0.5, len(categories) - 0.5, categories=categories)
    is_log = axis.condition.scale == "log"
    return ChartAxis(label, *axis.condition.range, log=is_log, integer=axis.condition.integer)


def _compute_grid_coordinates(
    axis: ConditionAxis, values: list[Any]
) -> tuple[FloatArray, list[int]]:
    """Return the chart coordinates of the grid lines, and the index in `values` of each.

    A choice has a grid line at both of its edges, so that it is drawn as a constant block.
    """
    if not isinstance(axis, ChoiceAxis):
        return np.asarray(values, dtype=float), list(range(len(values)))
    edges = np.add.outer([axis.encode_value(value) for value in values], [-0.499, 0.499])
    return edges.ravel(), [index // 2 for index in range(edges.size)]


def _get_operating_intervals(
    space: ConditionSpace, axis: ConditionAxis
) -> list[tuple[float, float]]:
    """Return the operating range in chart coordinates. Adjacent choices form one interval."""
    if not isinstance(axis, ChoiceAxis):
        return [axis.condition.operating_domain]
    operating_levels = [axis.encode_value(value) for value in space.operating[axis.name]]
    is_operating = np.isin(axis.levels, operating_levels)
    edges = np.flatnonzero(np.diff(np.r_[False, is_operating, False])) - 0.5
    return list(zip(edges[::2], edges[1::2], strict=True))


def _get_jittered_values(model: RiskModel, name: str) -> FloatArray:
    """Return each trial's value of a condition, with jitter if it is a choice."""
    column = model.space.names.index(name)
    values = model.matrix[:, column]
    if isinstance(model.space.axes[column], ChoiceAxis):
        return values + np.random.default_rng(column).uniform(-0.35, 0.35, len(values))
    return values


def _subsample_trials(indices: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the indices of the trials to plot, and a sentence for the caption if not all are."""
    if len(indices) <= _MAX_PLOTTED_TRIALS:
        return indices, ""
    sample = np.random.default_rng(0).choice(indices, _MAX_PLOTTED_TRIALS, replace=False)
    return sample, f" A random {_MAX_PLOTTED_TRIALS} of {len(indices):,} trials are drawn."
