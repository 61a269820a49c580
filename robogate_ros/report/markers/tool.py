"""The tool's path, the force on it, and the grasp's friction cones."""

from collections import deque
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from robogate_ros.report.markers.shapes import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    LABEL_HEIGHT_M,
    RED,
    VIOLET,
    WHITE,
    Colour,
    MarkerShape,
    MarkerType,
    Vector,
    build_lines,
    build_text,
    to_vector,
)
from robogate_ros.report.markers.task import build_goal_shapes, build_stage_shapes, get_stage_colour
from robogate_ros.scoring.closure import Contacts, compute_cone_edges
from robogate_ros.scoring.snapshot import ScorerSnapshot

_MAX_TRAIL_POINTS = 300
_TRAIL_SPACING_M = 0.008
_INTERVAL_COLOURS = {"": GREY, "grasp": VIOLET, "carry": BLUE, "release": VIOLET}
_LOW_LOAD_MARGIN = 1.5
_CONE_LENGTH_M = 0.045
_MIN_DRAWN_FORCE_N = 0.5
_MIN_ARROW_LENGTH_M = 0.045  # Long enough to extend beyond a held object.
_ARROW_METRES_PER_SQRT_NEWTON = 0.015


class _TrailPoint(NamedTuple):
    position: Vector
    style: tuple[str, bool]  # The critical interval's name or "", and whether an alarm is active.


class ToolTrail:
    """The tool's path in one trial. Critical intervals are thick and labelled; alarms are red."""

    def __init__(self) -> None:
        self._points: deque[_TrailPoint] = deque(maxlen=_MAX_TRAIL_POINTS)
        self._snapshot: ScorerSnapshot | None = None

    def clear_points(self) -> None:
        """Discard the path, at the start of a trial."""
        self._points.clear()
        self._snapshot = None

    def add_sample(self, snapshot: ScorerSnapshot | None) -> None:
        """Extend the path with `snapshot`. None, outside a trial, hides the markers."""
        self._snapshot = snapshot
        if snapshot is None:
            return
        is_slipping = snapshot.load_margin is not None and snapshot.load_margin < 1
        has_alarm = is_slipping or (snapshot.anomaly or 0) > 1
        point = _TrailPoint(to_vector(snapshot.pose[:3, 3]), (snapshot.interval, has_alarm))
        if not self._points or point.style != self._points[-1].style or self._has_moved(point):
            self._points.append(point)

    def build_shapes(self, tool_pose: np.ndarray | None = None) -> list[MarkerShape]:
        """Build the path, force, grasp, goal and stage markers.

        Args:
            tool_pose: The latest 4x4 tool pose in the base frame. The scorer's pose is slightly
                older, so markers drawn there would lag behind the gripper.
        """
        snapshot = self._snapshot
        if snapshot is None:
            return []
        if tool_pose is not None:
            snapshot = _move_snapshot(snapshot, tool_pose)
        return [
            *self._build_path_shapes(snapshot.stages),
            *_build_force_shapes(snapshot),
            *_build_grasp_shapes(snapshot),
            *build_goal_shapes(snapshot.goal),
            *build_stage_shapes(snapshot.stages, snapshot.stage),
        ]

    def _has_moved(self, point: _TrailPoint) -> bool:
        displacement = np.subtract(point.position, self._points[-1].position)
        return bool(np.linalg.norm(displacement) > _TRAIL_SPACING_M)

    def _build_path_shapes(self, stages: tuple[str, ...]) -> list[MarkerShape]:
        shapes: list[MarkerShape] = []
        vertices: list[Vector] = []
        labels: dict[str, tuple[Vector, Colour]] = {}
        for (interval, has_alarm), points in groupby(self._points, key=lambda point: point.style):
            # Each segment starts at the last vertex of the previous one.
            vertices = [*vertices[-1:], *(point.position for point in points)]
            colour = RED if has_alarm else _get_interval_colour(interval, stages)
            label = "ALARM" if has_alarm else interval
            if len(vertices) > 1:
                width = 0.007 if label else 0.002
                shapes.append(build_lines("trail", MarkerType.LINE_STRIP, vertices, width, colour))
            if label:
                labels.setdefault(label, (vertices[len(vertices) // 2], colour))
        return shapes + _build_path_labels(labels)


def _get_interval_colour(interval: str, stages: tuple[str, ...]) -> Colour:
    if interval in stages:
        return get_stage_colour(stages, interval)
    return _INTERVAL_COLOURS.get(interval, WHITE)


def _build_path_labels(labels: dict[str, tuple[Vector, Colour]]) -> list[MarkerShape]:
    """Place each label beside its anchor point, raised until it overlaps no earlier label."""
    shapes: list[MarkerShape] = []
    for text, (anchor, colour) in labels.items():
        position = np.add(anchor, (0.04, -0.04, 0.015))
        while any(
            np.linalg.norm(position - shape.position) < 1.2 * LABEL_HEIGHT_M for shape in shapes
        ):
            position[2] += LABEL_HEIGHT_M / 2
        shapes.append(build_text("trail", text, position, LABEL_HEIGHT_M, colour))
    return shapes


def _move_snapshot(snapshot: ScorerSnapshot, tool_pose: np.ndarray) -> ScorerSnapshot:
    """Move the snapshot's pose and contacts rigidly to `tool_pose`."""
    contacts = snapshot.contacts
    if contacts is not None:
        rotation = tool_pose[:3, :3] @ snapshot.pose[:3, :3].T
        points = (contacts.points - snapshot.pose[:3, 3]) @ rotation.T + tool_pose[:3, 3]
        contacts = Contacts(points, contacts.normals @ rotation.T, contacts.friction)
    return replace(snapshot, pose=tool_pose, contacts=contacts)


def _build_force_shapes(snapshot: ScorerSnapshot) -> list[MarkerShape]:
    """Draw the environment's force on the tool, without the gripper's own weight."""
    wrench = snapshot.wrench
    force_n = 0.0 if wrench is None else float(np.linalg.norm(wrench[:3]))
    if wrench is None or not force_n >= _MIN_DRAWN_FORCE_N:  # The negation also rejects NaN.
        return []
    origin = snapshot.pose[:3, 3]
    length = _MIN_ARROW_LENGTH_M + _ARROW_METRES_PER_SQRT_NEWTON * np.sqrt(force_n)
    endpoints = (to_vector(origin), to_vector(origin + wrench[:3] * length / force_n))
    text = f"{force_n:.1f} N, {np.linalg.norm(wrench[3:]):.2f} Nm"
    return [
        MarkerShape("wrench", MarkerType.ARROW, (0.007, 0.018, 0.02), WHITE, points=endpoints),
        build_text("wrench", text, np.add(origin, (-0.04, 0.17, 0.05)), LABEL_HEIGHT_M, WHITE),
    ]


def _build_grasp_shapes(snapshot: ScorerSnapshot) -> list[MarkerShape]:
    if not snapshot.is_holding:
        return []
    margin = snapshot.load_margin
    if margin is None:
        colour, text = GREY, "margin unknown"
    elif margin < 1:
        colour, text = RED, f"margin {margin:.2f}: SLIPS"
    elif margin < _LOW_LOAD_MARGIN:
        colour, text = AMBER, f"margin {margin:.1f}: thin"
    else:
        colour, text = GREEN, f"margin {margin:.1f}: holds"
    position = np.add(snapshot.pose[:3, 3], (-0.04, 0.17, 0.08))
    label = build_text("grasp", text, position, LABEL_HEIGHT_M, colour)
    if snapshot.contacts is None:
        return [label]
    return [label, _build_friction_cones(snapshot.contacts, colour)]


def _build_friction_cones(contacts: Contacts, colour: Colour) -> MarkerShape:
    """Draw one wireframe cone for each pad. It opens outwards, or the object would hide it."""
    is_on_first_pad = contacts.normals @ contacts.normals[0] > 0
    pad_masks = [mask for mask in (is_on_first_pad, ~is_on_first_pad) if mask.any()]
    apexes = np.array([contacts.points[mask].mean(axis=0) for mask in pad_masks])
    normals = np.array([contacts.normals[mask][0] for mask in pad_masks])
    edges = compute_cone_edges(Contacts(apexes, normals, contacts.friction))
    rims = apexes[:, None] - _CONE_LENGTH_M * edges
    # Two segments for each rim point: from the apex, and to the adjacent rim point.
    vertices = [np.broadcast_to(apexes[:, None], rims.shape), rims, rims, np.roll(rims, 1, axis=1)]
    points = np.stack(vertices, axis=2).reshape(-1, 3)
    return build_lines("grasp", MarkerType.LINE_LIST, points, 0.0015, colour)
