"""Marker primitives. Lengths are in metres, and poses are in the arm's base frame."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

Colour = tuple[float, float, float, float]  # Red, green, blue and opacity, each from 0 to 1.
Vector = tuple[float, ...]

GREEN: Colour = (0.2, 0.82, 0.55, 1.0)
AMBER: Colour = (1.0, 0.75, 0.2, 1.0)
RED: Colour = (1.0, 0.36, 0.3, 1.0)
BLUE: Colour = (0.35, 0.68, 1.0, 1.0)
VIOLET: Colour = (0.8, 0.55, 1.0, 1.0)
WHITE: Colour = (0.95, 0.96, 0.98, 1.0)
GREY: Colour = (0.58, 0.62, 0.68, 1.0)

IDENTITY_QUATERNION: Vector = (0.0, 0.0, 0.0, 1.0)
LABEL_HEIGHT_M = 0.022
LINE_SPACING = 1.25  # In text heights.


class MarkerType(IntEnum):
    """The `type` constants of visualization_msgs/Marker."""

    ARROW = 0
    CUBE = 1
    SPHERE = 2
    CYLINDER = 3
    LINE_STRIP = 4
    LINE_LIST = 5
    TEXT = 9


@dataclass(frozen=True)
class MarkerShape:
    """One marker. RViz can hide each `namespace`; `orientation` is a quaternion (x, y, z, w)."""

    namespace: str
    marker_type: MarkerType
    size: Vector
    colour: Colour
    position: Vector = (0.0, 0.0, 0.0)
    orientation: Vector = IDENTITY_QUATERNION
    points: tuple[Vector, ...] = ()
    text: str = ""


def to_vector(values: ArrayLike) -> Vector:
    """Convert `values` to Python floats, because ROS messages reject NumPy scalars."""
    return tuple(np.asarray(values, dtype=float).tolist())


def build_text(
    namespace: str, text: str, position: ArrayLike, height: float, colour: Colour
) -> MarkerShape:
    """Build a text marker that faces the viewer.

    Args:
        namespace: The marker's namespace.
        text: The text. It is reduced to ASCII, because RViz's font has no other glyphs.
        position: The centre of the text (m).
        height: The height of a capital letter (m).
        colour: The text colour.
    """
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().strip()
    size = (0.6 * height, 0.0, height)  # RViz reads x as the width of a space.
    return MarkerShape(
        namespace, MarkerType.TEXT, size, colour, to_vector(position), text=ascii_text or "?"
    )


def build_text_column(
    namespace: str, lines: Iterable[tuple[str, Colour]], top: Vector, height: float
) -> list[MarkerShape]:
    """Build one text marker for each line, from the top down.

    Args:
        namespace: The markers' namespace.
        lines: The text and colour of each line.
        top: The centre of the first line (m).
        height: The height of a capital letter (m).
    """
    x, y, z = top
    return [
        build_text(namespace, text, (x, y, z - LINE_SPACING * height * index), height, colour)
        for index, (text, colour) in enumerate(lines)
    ]


def build_lines(
    namespace: str, marker_type: MarkerType, points: ArrayLike, width: float, colour: Colour
) -> MarkerShape:
    """Build a marker made of line segments.

    Args:
        namespace: The marker's namespace.
        marker_type: `LINE_STRIP` joins consecutive points, and `LINE_LIST` joins pairs.
        points: The vertices, with shape (n, 3) (m).
        width: The line width (m).
        colour: The line colour.
    """
    vertices = tuple(map(tuple, np.asarray(points, dtype=float).tolist()))
    return MarkerShape(namespace, marker_type, (width, 0.0, 0.0), colour, points=vertices)


def build_cylinder(
    namespace: str, start: ArrayLike, end: ArrayLike, diameter: float, colour: Colour
) -> MarkerShape:
    """Build a cylinder between two points.

    Args:
        namespace: The marker's namespace.
        start: The centre of one face (m).
        end: The centre of the other face (m). It must differ from `start`.
        diameter: The cylinder's diameter (m).
        colour: The cylinder's colour.
    """
    axis = np.subtract(end, start)
    length = float(np.linalg.norm(axis))
    # The shortest rotation from +z to the axis. It is singular at -z, so the axis points upwards.
    x, y, z = axis / length * (1 if axis[2] >= 0 else -1)
    quaternion = np.array([-y, x, 0.0, 1 + z])
    return MarkerShape(
        namespace,
        MarkerType.CYLINDER,
        (diameter, diameter, length),
        colour,
        position=to_vector(np.add(start, end) / 2),
        orientation=to_vector(quaternion / np.linalg.norm(quaternion)),
    )
