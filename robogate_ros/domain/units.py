"""Unit symbols, conversion factors and physical constants.

Values are in SI units unless a name says otherwise. Angles are converted with `math.radians` and
`math.degrees`.
"""

from collections.abc import Mapping
from numbers import Real

GRAVITY = 9.81  # m/s^2, along -z of the robot's level frame

CM_PER_M = 100
MILLI_PER_UNIT = 1000
MM_PER_M = G_PER_KG = MS_PER_S = MILLI_PER_UNIT
US_PER_S = 1_000_000
NS_PER_S = 1_000_000_000
NS_PER_US = NS_PER_S // US_PER_S
PERCENT_PER_UNIT = 100
BYTES_PER_MB = 1_000_000
BYTES_PER_GB = 1_000_000_000

QUANTITY_UNITS = {
    "force": "N",
    "torque": "N m",
    "mass": "kg",
    "length": "m",
    "speed": "m/s",
    "time": "s",
}
# Assumed for a condition that declares no `unit`.
DEFAULT_CONDITION_UNITS = {
    "mass": "kg",
    "size": "m",
    "grip_force": "N",
    "object_x": "m",
    "object_y": "m",
}
# The unit that is 1/1000 of each SI unit.
MILLI_UNITS = {"kg": "g", "m": "mm"}
# Kilograms or metres per unit.
SI_FACTORS = {
    "g": 1e-3,
    "oz": 0.028349523125,
    "lb": 0.45359237,
    "mm": 1e-3,
    "cm": 1e-2,
    "in": 0.0254,
}
# The built-in simulator takes kg, m, N, degrees and plain ratios, and converts nothing. It must
# reject these units: a tilt of 0.1 rad would run as 0.1 degrees, and could give a false GO.
NON_SIMULATOR_UNITS = (*SI_FACTORS, "rad", "%", "kN", "lbf")
# Regular expression for the symbols that users append to a number, as in "40 mm".
UNIT_SUFFIX_PATTERN = r"[mck]?[mgN]|%"


def get_si_factor(condition: object) -> float:
    """Return the factor that converts the values of a condition to kilograms or metres.

    Args:
        condition: An entry of `Spec.conditions`, or None.

    Returns:
        The entry of `SI_FACTORS` for the condition's `unit`, or 1.0 if there is none.
    """
    return SI_FACTORS.get(getattr(condition, "unit", ""), 1.0)


def convert_to_si(
    values: Mapping[str, object], conditions: Mapping[str, object]
) -> dict[str, object]:
    """Convert a trial's masses to kilograms and its lengths to metres.

    Args:
        values: The trial's value of each condition, in the unit that the spec declares.
        conditions: `Spec.conditions`.

    Returns:
        A copy of `values`. Only numbers whose unit is in `SI_FACTORS` are changed.
    """
    converted = dict(values)
    for name, value in values.items():
        factor = get_si_factor(conditions.get(name))
        if factor != 1.0 and isinstance(value, Real):
            converted[name] = float(value) * factor
    return converted


def format_millimetres(metres: float, decimals: int = 0) -> str:
    """Format a length of `metres` in millimetres, with `decimals` decimal digits: "12 mm"."""
    return f"{MM_PER_M * metres:.{decimals}f} mm"


def format_grams(kilograms: float) -> str:
    """Format a mass of `kilograms` in whole grams: "50 g"."""
    return f"{G_PER_KG * kilograms:.0f} g"


def format_milliseconds(seconds: float) -> str:
    """Format a duration of `seconds` in whole milliseconds: "42 ms"."""
    return f"{MS_PER_S * seconds:.0f} ms"
