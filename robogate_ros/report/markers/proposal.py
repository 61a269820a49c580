"""A translucent preview of the proposed object, and the predicted risk over the table."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from robogate_ros.domain.axis import ChoiceAxis
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.spec import Spec
from robogate_ros.report.kit.formatting import format_conditions, format_percent
from robogate_ros.report.markers.scene import MARKER_TYPES
from robogate_ros.report.markers.shapes import (
    BLUE,
    GREEN,
    LABEL_HEIGHT_M,
    RED,
    WHITE,
    MarkerShape,
    MarkerType,
    build_text,
    build_text_column,
    to_vector,
)
from robogate_ros.risk.model import RiskModel

TablePosition = tuple[float, float]  # x and y in the base frame (m).
# Returns the object's position under the given conditions, or None if they do not determine it.
PositionFunction = Callable[[Conditions], TablePosition | None]

_POSITION_CONDITIONS = ("x", "y", "placement", "object_x", "object_y")
_GRID_LEVEL_COUNT = 5
_MAX_TILE_COUNT = 50
_MAX_LISTED_CONDITIONS = 8
_DEFAULT_POSITION = (0.45, -0.3)
_DEFAULT_OBJECT_SIZE_M = 0.04
_MAX_TILE_HEIGHT_M = 0.02  # At a failure probability of 1.
_PREVIEW_COLOUR = (*BLUE[:3], 0.45)


def get_declared_position(conditions: Conditions) -> TablePosition | None:
    """Return the values named `x` and `y` in `conditions`, which place the object at a cell."""
    x, y = conditions.get("x"), conditions.get("y")
    return (x, y) if isinstance(x, int | float) and isinstance(y, int | float) else None


def build_proposal_shapes(
    spec: Spec,
    conditions: Conditions,
    model: RiskModel | None,
    locate_object: PositionFunction = get_declared_position,
) -> list[MarkerShape]:
    """Build the object's preview, its caption and the risk tiles, in that order.

    Args:
        spec: The campaign's spec.
        conditions: The proposed trial's conditions.
        model: Predicts the risk. With None, no risk is shown.
        locate_object: Gives the object's position on the table.
    """
    position = locate_object(conditions)
    x, y = position or _DEFAULT_POSITION
    declared_size = spec.object.size
    size = conditions.get(declared_size) if isinstance(declared_size, str) else declared_size
    size = float(size) if isinstance(size, int | float) and 0 < size < 1 else _DEFAULT_OBJECT_SIZE_M
    preview = MarkerShape(
        "proposal",
        MARKER_TYPES.get(conditions.get("shape", ""), MarkerType.CUBE),
        (1.1 * size,) * 3,  # Larger than the object, so that it stays visible around one.
        _PREVIEW_COLOUR,
        to_vector((x, y, size / 2)),
    )
    title = f"proposed {spec.space.item_name(conditions) or 'trial'}"
    title += "" if position else " (place not declared)"
    if model is not None:
        title += f", risk {format_percent(1 - float(model.p_success([conditions])[0]))}"
    entries = format_conditions(spec.space, conditions).split(", ")[:_MAX_LISTED_CONDITIONS]
    lines = [(title, BLUE)]
    lines += [(", ".join(entries[index : index + 2]), WHITE) for index in range(0, len(entries), 2)]
    caption = build_text_column("proposal", lines, (x + 0.14, y - 0.18, 0.3), LABEL_HEIGHT_M)
    if model is None or not position:
        return [preview, *caption]
    risks = _predict_risk_by_position(spec, conditions, model, locate_object)
    return [preview, *caption, *_build_risk_tiles(risks)]


def _predict_risk_by_position(
    spec: Spec, conditions: Conditions, model: RiskModel, locate_object: PositionFunction
) -> dict[TablePosition, float]:
    """Predict the failure probability on a grid of positions, with other conditions fixed."""
    grid = {}
    for axis in spec.space.axes:
        if axis.name in _POSITION_CONDITIONS:
            levels = (
                axis.levels
                if isinstance(axis, ChoiceAxis)
                else axis.from_unit_interval(np.linspace(0, 1, _GRID_LEVEL_COUNT))
            )
            grid[axis.name] = axis.decode_column(np.unique(np.asarray(levels)))
    rows = [
        {**conditions, **dict(zip(grid, values, strict=True))} for values in product(*grid.values())
    ]
    rows = rows[:: math.ceil(len(rows) / _MAX_TILE_COUNT)]
    risks: dict[TablePosition, float] = {}
    for row, success_probability in zip(rows, model.p_success(rows).tolist(), strict=True):
        if position := locate_object(row):
            risks[position] = max(risks.get(position, 0.0), 1 - success_probability)
    return risks


def _build_risk_tiles(risks: dict[TablePosition, float]) -> list[MarkerShape]:
    """Build one tile for each position. A higher risk gives a taller and redder tile."""
    positions = np.array(list(risks))
    distances = np.abs(positions[:, None] - positions).max(axis=2)
    width = 0.9 * float(distances[distances > 0].min(initial=0.08))
    shapes = []
    for (x, y), risk in risks.items():
        height = 0.001 + _MAX_TILE_HEIGHT_M * risk
        red, green, blue = to_vector(risk * np.array(RED[:3]) + (1 - risk) * np.array(GREEN[:3]))
        size, centre = (width, width, height), to_vector((x, y, height / 2))
        shapes.append(MarkerShape("risk", MarkerType.CUBE, size, (red, green, blue, 0.8), centre))
    if len(risks) > 1:
        min_risk, max_risk = min(risks.values()), max(risks.values())
        text = f"risk {format_percent(min_risk)} to {format_percent(max_risk)}"
        text_position = (positions[:, 0].max() + 0.1, positions[:, 1].mean(), 0.03)
        shapes.append(build_text("risk", text, text_position, LABEL_HEIGHT_M, WHITE))
    return shapes
