"""The task's goal, and its stages with the current one highlighted."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from robogate_ros.report.markers.shapes import (
    BLUE,
    GREY,
    LABEL_HEIGHT_M,
    VIOLET,
    Colour,
    MarkerShape,
    MarkerType,
    build_lines,
    build_text,
    build_text_column,
)
from robogate_ros.scoring.goal import Goal

# Red is reserved for alarms. Adjacent stages differ.
STAGE_COLOURS: tuple[Colour, ...] = (VIOLET, BLUE, (0.3, 0.9, 0.9, 1.0), (1.0, 0.6, 0.8, 1.0))

_GOAL_COLOUR: Colour = (0.95, 0.92, 0.6, 1.0)
_STAGE_LIST_POSITION = (0.0, 0.33, 0.43)  # m: below the health of the inputs
_MAX_LISTED_STAGES = 8
_CIRCLE_SEGMENT_COUNT = 32
_LINE_WIDTH_M = 0.003


def get_stage_colour(stages: Sequence[str], stage: str) -> Colour:
    """Return the colour of `stage`, which is one of `stages`."""
    return STAGE_COLOURS[stages.index(stage) % len(STAGE_COLOURS)]


def build_goal_shapes(goal: Goal | None) -> list[MarkerShape]:
    """Build the edges of a `goal` region, or the circle of a point's tolerance, with a label."""
    if goal is None:
        return []
    if goal.half_size:
        signs = np.array(list(product((-1, 1), repeat=3)))
        edges = [pair for pair in combinations(signs, 2) if (pair[0] != pair[1]).sum() == 1]
        offsets = (np.reshape(edges, (-1, 3)) * goal.half_size) @ np.transpose(goal.rotation)
        marker_type, text = MarkerType.LINE_LIST, "goal region"
    else:
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_SEGMENT_COUNT + 1)
        offsets = goal.tolerance * np.c_[np.cos(angles), np.sin(angles), np.zeros_like(angles)]
        marker_type, text = MarkerType.LINE_STRIP, "goal" if goal.is_declared else "learned goal"
    points = goal.position + offsets
    label_position = (points[:, 0].max() + 0.05, goal.position[1], points[:, 2].min())
    return [
        build_lines("goal", marker_type, points, _LINE_WIDTH_M, _GOAL_COLOUR),
        build_text("goal", text, label_position, LABEL_HEIGHT_M, _GOAL_COLOUR),
    ]


def build_stage_shapes(stages: Sequence[str], current_stage: str) -> list[MarkerShape]:
    """Build the numbered list of `stages`. A long one is cut to those around `current_stage`."""
    current_index = stages.index(current_stage) if current_stage in stages else 0
    start = max(0, min(current_index - _MAX_LISTED_STAGES // 2, len(stages) - _MAX_LISTED_STAGES))
    lines = [
        (f"> {number}. {stage} <", get_stage_colour(stages, stage))
        if stage == current_stage
        else (f"{number}. {stage}", GREY)
        for number, stage in enumerate(stages[start : start + _MAX_LISTED_STAGES], start + 1)
    ]
    return build_text_column("stages", lines, _STAGE_LIST_POSITION, LABEL_HEIGHT_M)
