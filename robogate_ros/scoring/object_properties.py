"""The properties that the spec and a trial's conditions declare for the object."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import convert_to_si, format_grams, format_millimetres

# A measurement contradicts a declared value if it is outside both tolerances: relative, absolute.
MASS_TOLERANCES = (0.4, 0.05)  # kg
SIZE_TOLERANCES = (0.25, 0.005)  # m


@dataclass(frozen=True)
class ObjectProperties:
    """The spec's `object` for one trial, in SI units. None means not declared."""

    mass: float | None = None  # kg
    size: float | None = None  # m
    friction: float | None = None  # coefficient between gripper and object
    grip_force: float | None = None  # N

    def describe_mismatch(self, mass: float, size: float, mass_resolution: float = 0.0) -> str:
        """Describe how a held object differs from the declared one, or return "".

        A mismatch suggests two objects, or one that had toppled.

        Args:
            mass: The measured mass, kg.
            size: The measured size in m, or NaN if the gripper cannot measure it.
            mass_resolution: The error that `mass` may have, kg.
        """
        mass_tolerances = MASS_TOLERANCES[0], max(MASS_TOLERANCES[1], mass_resolution)
        for name, format_value, declared, measured, (relative, absolute) in (
            ("mass", format_grams, self.mass, mass, mass_tolerances),
            ("size", format_millimetres, self.size, size, SIZE_TOLERANCES),
        ):
            if declared and abs(measured - declared) > max(relative * declared, absolute):
                return (
                    f"the object's {name} seemed {format_value(measured)}, "
                    f"not the declared {format_value(declared)}"
                )
        return ""


def resolve_object_properties(spec: Spec, conditions: Mapping[str, object]) -> ObjectProperties:
    """Return the object's properties in one trial.

    Args:
        spec: Its `object` has, for each property, a value or the name of a condition.
        conditions: The trial's conditions, in the units of `spec`. One that is absent, negative
            or not a finite number leaves its property undeclared.
    """
    section = spec.object
    settings = (section.mass, section.size, section.friction, section.grip_force)
    values = (resolve_setting(setting, spec, conditions) for setting in settings)
    return ObjectProperties(*(None if value is None or value < 0 else value for value in values))


def resolve_setting(
    setting: float | str, spec: Spec, conditions: Mapping[str, object]
) -> float | None:
    """Return a setting's value in one trial in SI units, or None if it is no finite number.

    Args:
        setting: A value in SI units, or the name of a condition.
        spec: Gives the unit of each condition.
        conditions: The trial's conditions, in those units.
    """
    is_name = isinstance(setting, str)
    value = convert_to_si(conditions, spec.conditions).get(str(setting)) if is_name else setting
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None
