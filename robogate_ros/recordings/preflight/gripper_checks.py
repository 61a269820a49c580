"""Preflight checks of a parallel gripper's width: its range, its homing and its closed position."""

from collections.abc import Iterator

import numpy as np

from robogate_ros.domain.units import GRAVITY, MM_PER_M, format_grams, format_millimetres
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.statistics import PreflightStatistics

# Fractions of the gripper's maximum width.
WIDTH_TOLERANCE = 0.1
CLOSED_FRACTION = 0.04
NARROW_FRACTION = 0.2
OPEN_FRACTION = 0.75
MIN_CARRY_DISTANCE_RAD = 0.2  # on any joint, with the gripper at its smallest width
MIN_WEIGHT_NOISE_RATIO = 4.0

_CALIBRATION_FIX = "set gripper.open_position, closed_position and max_width in your profile"


def check_gripper_width(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    """Yield findings on the widths in `statistics`, if they are those of a parallel gripper."""
    gripper, widths = statistics.profile.gripper, statistics.streams["gripper"]
    if gripper.kind != "parallel" or not widths.count:
        return
    low, high, max_width = widths.min_values.item(), widths.max_values.item(), gripper.max_width
    text = (
        f"the gripper's width reads {low * MM_PER_M:.0f} to {format_millimetres(high)}, "
        f"not 0 to {format_millimetres(max_width)}"
    )
    if low < -WIDTH_TOLERANCE * max_width or high > (1 + WIDTH_TOLERANCE) * max_width:
        yield PreflightFinding("fault", "values", text, _CALIBRATION_FIX)
        return
    if high - low < WIDTH_TOLERANCE * max_width:  # It has not moved, so may be holding something.
        return
    is_closed = low < CLOSED_FRACTION * max_width
    weight = _estimate_carried_weight(statistics, low, high)
    min_weight = MIN_WEIGHT_NOISE_RATIO * statistics.profile.wrench.noise[0]
    homing_fix = f"home the gripper; if it is homed, {_CALIBRATION_FIX}"
    if is_closed and high < OPEN_FRACTION * max_width:
        yield PreflightFinding("warning", "gripper", f"{text}: it may not be homed", homing_fix)
    elif is_closed and weight > 2 * min_weight:
        text = f"the gripper reads closed while the wrist carries {format_grams(weight / GRAVITY)}"
        yield PreflightFinding("warning", "gripper", text, homing_fix)
    elif not is_closed and low < NARROW_FRACTION * max_width and abs(weight) < min_weight:
        text = (
            f"the gripper stops at {format_millimetres(low)} with no weight on the wrist: "
            "its empty fingers may meet there"
        )
        position = gripper.compute_joint_positions(low).mean() if gripper.joint_names else low
        fix = f"if it held nothing, set `gripper.closed_position: {position:.3g}` in your profile"
        yield PreflightFinding("warning", "gripper", text, fix)


def _estimate_carried_weight(statistics: PreflightStatistics, low: float, high: float) -> float:
    """Return the weight in N at the width `low`, less that at `high`. NaN without such a carry."""
    loads = statistics.compute_loads()
    tolerance = CLOSED_FRACTION * statistics.profile.gripper.max_width
    is_narrow, is_wide = loads.widths < low + tolerance, loads.widths > high - tolerance
    if not (is_narrow.any() and is_wide.any()):
        return np.nan
    if np.ptp(loads.joints[is_narrow], axis=0).max() < MIN_CARRY_DISTANCE_RAD:
        return np.nan
    return float(np.median(loads.weights[is_narrow]) - np.median(loads.weights[is_wide]))
