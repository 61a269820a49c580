"""One varying condition as a column of floats: its value, or the index of its choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition, WeightedBand
from robogate_ros.domain.conditions import is_finite
from robogate_ros.domain.errors import BadInput, build_unknown_name_error

FloatArray: TypeAlias = NDArray[np.float64]
BoolArray: TypeAlias = NDArray[np.bool_]


def _sample_indices(weights: FloatArray, uniforms: FloatArray) -> NDArray[np.intp]:
    """Map `uniforms` in [0, 1) to indices distributed as `weights`, by inverse CDF."""
    cumulative_weights = np.cumsum(weights)
    return np.searchsorted(cumulative_weights, uniforms * cumulative_weights[-1], side="right")


@dataclass(frozen=True)
class RangeAxis:
    """A numeric condition. Its column holds the values, in the condition's unit."""

    name: str
    condition: RangeCondition

    @cached_property
    def levels(self) -> FloatArray | None:
        """All grid values in ascending order, or None if the condition is continuous."""
        (low, high), grid_step = self.condition.range, self.condition.grid_step
        if grid_step is None:
            return None
        steps: FloatArray = np.arange(int((high - low) / grid_step + 1e-9) + 1, dtype=np.float64)
        return np.round(low + grid_step * steps, 12)

    @property
    def operating_bands(self) -> tuple[WeightedBand, ...]:
        """The mixture components of the operating distribution."""
        return self.condition.weights or (
            WeightedBand(range=self.condition.operating_domain, weight=1),
        )

    def encode_value(self, value: Any) -> float:
        """Return the column entry for `value`.

        Raises:
            BadInput: `value` is not a finite number, or is not positive on a log scale.
        """
        if not is_finite(value):
            raise BadInput(f"{self.name} should be a finite number, got {value!r:.80}")
        if self.condition.scale == "log" and value <= 0:
            raise BadInput(f"{self.name} is on a log scale, so it should be above 0, got {value}")
        return float(value)

    def decode_column(self, column: FloatArray) -> list[Any]:
        """Return the values of `column` as built-in floats, or ints for an integer condition."""
        return (np.rint(column).astype(int) if self.condition.integer else column).tolist()

    def to_unit_interval(self, column: FloatArray) -> FloatArray:
        """Rescale `column` on the condition's scale, so that the explored range is [0, 1]."""
        low, high = self._apply_scale(np.array(self.condition.range))
        return (self._apply_scale(column) - low) / (high - low)

    def from_unit_interval(self, coordinates: FloatArray) -> FloatArray:
        """Map `coordinates` in [0, 1] to the nearest valid values in the explored range."""
        column = self._interpolate_bounds(self.condition.range, coordinates)
        if self.levels is None:
            return column
        if self.condition.scale == "log":
            return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, column)]
        # Bins of equal width: rounding would sample the two end levels half as often as the rest.
        level_count = len(self.levels)
        return self.levels[np.clip((coordinates * level_count).astype(int), 0, level_count - 1)]

    def sample_operating(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Return `count` independent samples of the operating distribution, using `rng`."""
        bands = self.operating_bands
        weights = np.array([band.weight for band in bands])
        band_indices = _sample_indices(weights, rng.random(count))
        column = rng.random(count)
        for index, band in enumerate(bands):
            is_in_band = band_indices == index
            column[is_in_band] = self.sample_interval(band.range, column[is_in_band])
        return column

    def is_in_bounds(self, column: FloatArray, bounds: Any) -> BoolArray:
        """Return the mask of `column` values inside the closed interval `bounds`."""
        return (column >= bounds[0]) & (column <= bounds[1])

    def is_in_support(self, column: FloatArray) -> BoolArray:
        """Return the mask of `column` values inside an operating band whose weight is above 0."""
        is_inside = np.zeros(len(column), dtype=bool)
        for band in self.operating_bands:
            if band.weight:
                is_inside |= self.is_in_bounds(column, band.range)
        return is_inside

    def validate_bounds(self, bounds: list[Any]) -> list[Any]:
        """Return `bounds` as [low, high]. A single number x becomes [x, x].

        Raises:
            BadInput: `bounds` is not one finite number or two in ascending order.
        """
        is_numeric = all(isinstance(bound, int | float) and is_finite(bound) for bound in bounds)
        if not is_numeric or len(bounds) not in (1, 2) or bounds[0] > bounds[-1]:
            raise BadInput(
                f"{self.name} should be one finite number or [low, high], "
                f"such as {list(self.condition.range)}, got {bounds}"
            )
        return [float(bounds[0]), float(bounds[-1])]

    def describe_bounds(self, bounds: list[Any]) -> str:
        """Describe `bounds`, which is [low, high], as in "mass above 0.9 kg"."""
        (low, high), (range_min, range_max) = bounds, self.condition.range
        low_text, high_text = (self._format_value(bound) for bound in bounds)
        if low == high:
            text = low_text
        elif low <= range_min and high < range_max:
            text = f"{'at most' if self.condition.grid_step else 'below'} {high_text}"
        elif high >= range_max and low > range_min:
            text = f"{'at least' if self.condition.grid_step else 'above'} {low_text}"
        else:
            text = f"from {low_text} to {high_text}"
        return f"{self.name} {text} {self.condition.unit}".rstrip()

    def _format_value(self, value: float) -> str:
        """Use three significant digits, or more if the range is narrow relative to `value`."""
        low, high = self.condition.range
        digits = 3 + int(np.log10(max(1.0, abs(value) / (high - low))))
        return f"{float(f'{value:.{digits}g}'):.12g}"

    def sample_interval(self, bounds: Sequence[float], uniforms: FloatArray) -> FloatArray:
        """Map `uniforms` in [0, 1) to valid values in `bounds`, uniformly on the axis's scale."""
        if self.levels is None:
            return self._interpolate_bounds(bounds, uniforms)
        levels = self.levels[self.is_in_bounds(self.levels, bounds)]
        if not len(levels):
            raise BadInput(f"no step of {self.name} lies in {list(bounds)}; widen it")
        weights = 1 / levels if self.condition.scale == "log" else np.ones(len(levels))
        return levels[_sample_indices(weights, uniforms)]

    def _interpolate_bounds(self, bounds: Sequence[float], fractions: FloatArray) -> FloatArray:
        low, high = bounds
        is_log = self.condition.scale == "log"
        column = low * (high / low) ** fractions if is_log else low + (high - low) * fractions
        return np.minimum(np.maximum(column, low), high)

    def _apply_scale(self, column: FloatArray) -> FloatArray:
        return np.log(column) if self.condition.scale == "log" else column


@dataclass(frozen=True)
class ChoiceAxis:
    """A categorical condition. Its column holds indices into `condition.choices`."""

    name: str
    condition: ChoiceCondition

    @cached_property
    def levels(self) -> FloatArray:
        """The index of each choice."""
        return np.arange(len(self.condition.choices), dtype=float)

    @property
    def support(self) -> list[Any]:
        """The operating choices whose weight is above 0."""
        choices, weights = self.condition.operating_domain, self.condition.weights
        return list(compress(choices, weights) if weights else choices)

    def encode_value(self, value: Any) -> float:
        """Return the index of `value` among the choices.

        Raises:
            BadInput: `value` is not a choice.
        """
        try:
            return float(self.condition.choices.index(value))
        except ValueError:
            raise build_unknown_name_error(self.name, value, self.condition.choices) from None

    def decode_column(self, column: FloatArray) -> list[Any]:
        """Return the choice for each index in `column`."""
        return [self.condition.choices[int(index)] for index in column]

    def to_unit_interval(self, column: FloatArray) -> FloatArray:
        """Map each index in `column` to the centre of its equal-width bin of [0, 1]."""
        return (column + 0.5) / len(self.levels)

    def from_unit_interval(self, coordinates: FloatArray) -> FloatArray:
        """Map `coordinates` in [0, 1] to the indices of their equal-width bins."""
        return np.clip(np.floor(coordinates * len(self.levels)), 0, len(self.levels) - 1)

    def sample_operating(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Return `count` independent samples of the operating distribution, using `rng`."""
        indices = np.array([self.encode_value(value) for value in self.condition.operating_domain])
        weights = np.array(self.condition.weights or np.ones(len(indices)))
        return indices[_sample_indices(weights, rng.random(count))]

    def is_in_bounds(self, column: FloatArray, bounds: Any) -> BoolArray:
        """Return the mask of `column` indices whose choice is listed in `bounds`."""
        return np.array([value in bounds for value in self.condition.choices])[column.astype(int)]

    def validate_bounds(self, bounds: list[Any]) -> list[Any]:
        """Return the declared choices that equal the values in `bounds`.

        Raises:
            BadInput: A value is not a choice.
        """
        return self.decode_column(np.array([self.encode_value(value) for value in bounds]))

    def describe_bounds(self, bounds: list[Any]) -> str:
        """Describe the choices in `bounds`, as in "shape box or can"."""
        return f"{self.name} {' or '.join(map(str, bounds))}"


ConditionAxis = RangeAxis | ChoiceAxis
