"""Conversion between a gripper column, in any unit and direction, and a width in metres."""

import re
from dataclasses import dataclass

import numpy as np

DEFAULT_OPEN_WIDTH_M = 0.085  # the assumed stroke of a column that is not in metres
HIGH_IS_OPEN_PATTERN = r"width|gripper\.pos"


@dataclass(frozen=True)
class GripperScale:
    """A linear map from column values to finger separation.

    Attributes:
        closed_value: The column value when the fingers touch.
        open_value: The column value when the gripper is fully open.
        open_width: The finger separation at `open_value`, in metres.
    """

    closed_value: float
    open_value: float
    open_width: float

    @property
    def is_in_metres(self) -> bool:
        """Whether the column already is a width in metres."""
        return (self.closed_value, self.open_value) == (0, self.open_width)

    @property
    def metres_per_unit(self) -> float:
        """The slope of the map; negative if low values are open."""
        return self.open_width / (self.open_value - self.closed_value)

    def convert_to_widths(self, values: np.ndarray) -> np.ndarray:
        """Convert column `values` to widths in metres."""
        return (values - self.closed_value) * self.metres_per_unit

    def convert_from_widths(self, widths: np.ndarray) -> np.ndarray:
        """Convert `widths` in metres to column values."""
        return self.closed_value + widths / self.metres_per_unit


def infer_gripper_scale(
    label: str, episode_values: list[np.ndarray], high_is_open: bool | None
) -> GripperScale:
    """Infer a gripper column's scale from its range.

    Args:
        label: The lower-case "field/column" name.
        episode_values: The column's (T,) values in each episode.
        high_is_open: Whether high values are open. If None, they are if `label` matches
            `HIGH_IS_OPEN_PATTERN` or if most episodes start in the upper half of the range.
    """
    values = np.concatenate(episode_values)
    low, high = (float(bound) for bound in np.quantile(values, [0.005, 0.995]))
    if high_is_open is None:
        start_value = np.median([series[0] for series in episode_values])
        high_is_open = bool(
            re.search(HIGH_IS_OPEN_PATTERN, label) or start_value >= (low + high) / 2
        )
    if high_is_open and low > -0.005 and 0.045 < high < 0.2:  # a plausible range in metres
        return GripperScale(0.0, high, high)
    closed_value, open_value = (min(low, 0.0), high) if high_is_open else (high, low)
    if closed_value == open_value:
        closed_value = open_value - 1
    return GripperScale(closed_value, open_value, DEFAULT_OPEN_WIDTH_M)
