"""A chart's axis: its scale and its ticks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robogate_ros.report.kit.formatting import format_exact_percent

_MAX_TICK_INTERVALS = 6
_MAX_CATEGORY_TICKS = 8


@dataclass(frozen=True)
class ChartAxis:
    """A linear, logarithmic or categorical axis.

    Attributes:
        label: Its title.
        low: The value at its start.
        high: The value at its end.
        log: Whether the scale is logarithmic.
        percent: Whether a tick at 0.5 reads "50%".
        integer: Whether ticks are at whole numbers only.
        categories: Tick labels for the values 0, 1, ..., in place of numbers.
    """

    label: str
    low: float
    high: float
    log: bool = False
    percent: bool = False
    integer: bool = False
    categories: Sequence[str] = ()

    @classmethod
    def from_values(cls, label: str, values: ArrayLike, *, percent: bool = False) -> ChartAxis:
        """Return a linear axis with `label` and `percent` over the finite `values`, padded 5%."""
        numbers = np.asarray(values, dtype=float)
        finite = numbers[np.isfinite(numbers)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        padding = 0.05 * (high - low) or 0.05 * abs(high) or 1.0
        return cls(label, low - padding, high + padding, percent=percent)

    def normalize_values(self, values: ArrayLike) -> NDArray[np.float64]:
        """Return the position of `values` along the axis, clipped to [0, 1]. NaN stays NaN."""
        clipped = np.clip(np.asarray(values, dtype=float), self.low, self.high)
        if self.high == self.low:
            return clipped * 0 + 0.5
        if self.log:
            return np.log(clipped / self.low) / math.log(self.high / self.low)
        return (clipped - self.low) / (self.high - self.low)

    def compute_ticks(self) -> list[tuple[float, str]]:
        """Return the value and the label of each tick."""
        if self.categories:
            stride = math.ceil(len(self.categories) / _MAX_CATEGORY_TICKS)
            return [(float(index), name) for index, name in enumerate(self.categories)][::stride]
        values = self._compute_log_ticks() if self.log else []
        if len(values) < 3:
            values = self._compute_linear_ticks()
        return [(value, self._format_tick(value)) for value in values]

    def _format_tick(self, value: float) -> str:
        if self.percent:
            return format_exact_percent(value)
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e6 and value % 1 == 0 else f"{value:g}"

    def _compute_linear_ticks(self) -> list[float]:
        if self.high == self.low:
            return [self.low]
        min_step = (self.high - self.low) / _MAX_TICK_INTERVALS
        decade = 10.0 ** math.floor(math.log10(min_step))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= min_step)
        step = max(step, 1.0) if self.integer else step
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [index * step for index in range(first, last + 1)]

    def _compute_log_ticks(self) -> list[float]:
        max_count = _MAX_TICK_INTERVALS + 1
        exponents = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for mantissas in ((1, 2, 5), (1,)):
            values = [mantissa * 10.0**exponent for exponent in exponents for mantissa in mantissas]
            values = [value for value in values if self.low <= value <= self.high]
            if len(values) <= max_count:
                break
        return values[:: math.ceil(len(values) / max_count) or 1]
