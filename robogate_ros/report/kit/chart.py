"""Charts as inline SVG. A style is a CSS class with its own dash or symbol as well as a colour."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robogate_ros.report.kit.axis import ChartAxis

_WIDTH_PX = 440
_LEFT_MARGIN_PX, _RIGHT_MARGIN_PX, _TOP_MARGIN_PX = 56, 16, 10
_MIN_Y_TICK_SPACING_PX = 18

# level0 to level4 are the colour scale of a map, from failure (dark) to success (light).
MarkStyle = Literal[
    "main", "second", "third", "good", "bad", "limit", "boundary", "faint", "box", "hatched",
    "level0", "level1", "level2", "level3", "level4",
]  # fmt: skip
MarkKind = Literal["line", "area", "points"]
TextAnchor = Literal["start", "middle", "end"]

# SVG paths relative to the point. A dot is a round line cap, which keeps the file small.
_SYMBOL_PATHS = {
    "bad": "m-3-3l6 6m0-6l-6 6",
    "second": "m-3-3h6v6h-6z",
    "third": "m0-4l4 7h-8z",
}
_DOT_PATH = "h.01"


@dataclass(frozen=True)
class ChartMark:
    """One SVG path, in pixels. It appears in the legend if it has a label."""

    kind: MarkKind
    style: MarkStyle
    path: str
    label: str

    @property
    def legend_path(self) -> str:
        """The SVG path of its legend symbol."""
        point = "M11 6" + _SYMBOL_PATHS.get(self.style, _DOT_PATH)
        return {"line": "M0 6h22", "area": "M1 1h20v10h-20z", "points": point}[self.kind]


@dataclass(frozen=True)
class ChartAnnotation:
    """Text at a position in pixels."""

    x: float
    y: float
    text: str
    anchor: TextAnchor


class Chart:
    """A plot whose marks are added from back to front. Each `add_` method returns the chart.

    Coordinates are in the units of the axes. A value beyond an axis is clipped to its end, and NaN
    leaves a gap. `style` is a mark's CSS class, and `label` is its legend entry, if any.

    Args:
        x: The horizontal axis.
        y: The vertical axis.
        height: Height in pixels.
    """

    def __init__(self, x: ChartAxis, y: ChartAxis, height: int = 260) -> None:
        self.x, self.y = x, y
        self.width, self.height = _WIDTH_PX, height
        self.left, self.right = _LEFT_MARGIN_PX, _WIDTH_PX - _RIGHT_MARGIN_PX
        self.top, self.bottom = _TOP_MARGIN_PX, height - (42 if x.label else 22)
        self.marks: list[ChartMark] = []
        self.annotations: list[ChartAnnotation] = []

    def add_line(
        self, x: ArrayLike, y: ArrayLike, style: MarkStyle = "main", label: str = ""
    ) -> Chart:
        """Add a polyline through `x` and `y`, with `style` and `label`."""
        return self._add_mark("line", style, self._build_path(x, y), label)

    def add_points(
        self, x: ArrayLike, y: ArrayLike, style: MarkStyle = "main", label: str = ""
    ) -> Chart:
        """Add a symbol at each `x` and `y`, with `label`.

        The `style` "bad" gives crosses, "second" squares, "third" triangles, and any other dots.
        """
        symbol = _SYMBOL_PATHS.get(style, _DOT_PATH)
        pixels = self._to_pixels(x, y)
        is_finite = np.isfinite(pixels).all(axis=1)
        distinct_pixels = np.unique(pixels[is_finite], axis=0)
        path = "".join(f"M{x_px:g} {y_px:g}{symbol}" for x_px, y_px in distinct_pixels)
        return self._add_mark("points", style, path, label)

    def add_band(
        self,
        x: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        style: MarkStyle = "main",
        label: str = "",
    ) -> Chart:
        """Fill between the curves `low` and `high` over `x`, with `style` and `label`."""
        outline = np.column_stack([np.r_[x, np.flip(x)], np.r_[low, np.flip(high)]])
        return self.add_area([outline[np.isfinite(outline).all(axis=1)]], style, label)

    def add_area(self, outlines: Iterable[ArrayLike], style: MarkStyle, label: str = "") -> Chart:
        """Fill closed (N, 2) `outlines`, with `style` and `label`. A nested outline is a hole."""
        paths = (self._build_path(*np.asarray(outline, dtype=float).T) for outline in outlines)
        return self._add_mark("area", style, "".join(f"{path}z" for path in paths if path), label)

    def add_rectangle(
        self,
        x: tuple[float, float],
        y: tuple[float, float],
        style: MarkStyle = "box",
        label: str = "",
    ) -> Chart:
        """Add the rectangle over the intervals `x` and `y`, with `style` and `label`."""
        corners = [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]
        return self.add_area([corners], style, label)

    def add_error_bars(
        self, x: ArrayLike, low: ArrayLike, high: ArrayLike, style: MarkStyle = "main"
    ) -> Chart:
        """Add a vertical line from `low` to `high` at each `x`, with `style`."""
        gaps = np.full(np.shape(x), np.nan)
        return self.add_line(np.repeat(x, 3), np.column_stack([low, high, gaps]).ravel(), style)

    def add_horizontal_line(self, y: float, style: MarkStyle = "limit", label: str = "") -> Chart:
        """Add a line across the plot at `y`, with `style` and `label`."""
        return self.add_line([self.x.low, self.x.high], [y, y], style, label)

    def add_vertical_line(self, x: float, style: MarkStyle = "limit", label: str = "") -> Chart:
        """Add a line across the plot at `x`, with `style` and `label`."""
        return self.add_line([x, x], [self.y.low, self.y.high], style, label)

    def add_annotation(self, x: float, y: float, text: str) -> Chart:
        """Add `text` above the point at `x` and `y`, anchored so that it stays inside the plot."""
        x_px, y_px = self._to_pixels([x], [y])[0]
        anchor: TextAnchor = (
            "start" if x_px < self.left + 30 else "end" if x_px > self.right - 30 else "middle"
        )
        self.annotations.append(ChartAnnotation(x_px, max(y_px - 5, self.top + 12), text, anchor))
        return self

    def compute_x_ticks(self) -> list[tuple[float, str]]:
        """Return the position in pixels and the label of each tick of the horizontal axis."""
        return [
            (self._to_pixels([value], [self.y.low])[0, 0], label)
            for value, label in self.x.compute_ticks()
        ]

    def compute_y_ticks(self) -> list[tuple[float, str]]:
        """Return the position in pixels and the label of each vertical tick that fits."""
        ticks = [
            (self._to_pixels([self.x.low], [value])[0, 1], label)
            for value, label in self.y.compute_ticks()
        ]
        is_crowded = _MIN_Y_TICK_SPACING_PX * len(ticks) > self.bottom - self.top
        return ticks[::2] if is_crowded else ticks

    def _add_mark(self, kind: MarkKind, style: MarkStyle, path: str, label: str) -> Chart:
        if path:
            self.marks.append(ChartMark(kind, style, path, label))
        return self

    def _to_pixels(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        x_px = self.left + self.x.normalize_values(x) * (self.right - self.left)
        y_px = self.bottom - self.y.normalize_values(y) * (self.bottom - self.top)
        return np.column_stack([x_px, y_px]).round(1)

    def _build_path(self, x: ArrayLike, y: ArrayLike) -> str:
        """Return an SVG polyline without repeated pixels, and with a new subpath after each NaN."""
        pixels = self._to_pixels(x, y)
        is_finite = np.isfinite(pixels).all(axis=1)
        starts_subpath = is_finite & ~np.r_[False, is_finite][:-1]
        has_moved = np.r_[True, (np.diff(pixels, axis=0) != 0).any(axis=1)][: len(pixels)]
        is_drawn = is_finite & has_moved
        vertices = zip(pixels[is_drawn].tolist(), starts_subpath[is_drawn], strict=True)
        return "".join(
            f"{'M' if is_start else 'L'}{x_px:g} {y_px:g}" for (x_px, y_px), is_start in vertices
        )
