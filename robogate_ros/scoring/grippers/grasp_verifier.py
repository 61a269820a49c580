"""Checks what a parallel gripper's width suggests against the weight on the wrist.

The width alone misleads: empty fingers may meet above zero, a hand that was not homed reads zero
on an object, and a policy may stop the fingers in the air.
"""

from typing import Literal

from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import format_millimetres
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.object_properties import (
    SIZE_TOLERANCES,
    ObjectProperties,
    resolve_setting,
)

# Fractions of the stroke: empty fingers meet below the first, and are open above the second.
MAX_CLOSED_FRACTION, MIN_OPEN_FRACTION = 0.2, 0.9
MIN_ZERO_OFFSET = 0.01  # m by which the opening must fall short to hide an object of unknown size

GraspVerdict = Literal["holding", "missed", "paused"]


class GraspVerifier:
    """Follows the grasps of one trial.

    Args:
        max_width: The width of the fully open gripper, m.
        object_size: The object's declared size in m, or None.
        min_mass: The least that the object can weigh in kg, or 0 if that is unknown.

    Attributes:
        max_opening: The largest width so far in m, which the caller updates.
        has_zero_offset: Whether the fingers read closed while they carried a weight.
    """

    def __init__(self, max_width: float, object_size: float | None, min_mass: float) -> None:
        self._max_width, self._object_size, self._min_mass = max_width, object_size, min_mass
        self.max_opening = 0.0
        self._closure_time: float | None = None  # of the last grasp at a width of zero
        self._has_verified_grasp = self.has_zero_offset = False
        self._review_reason = ""

    @property
    def fault(self) -> str:
        """Why a person must check the grasps, or ""."""
        if self.has_zero_offset:
            return "the fingers read closed while they carried a weight: home the gripper"
        return "" if self._has_verified_grasp else self._review_reason

    def infer_hidden_size(self, t: float) -> float | None:
        """Return the size in m of an object on which the fingers may read closed at `t` (s).

        It is None if they have opened so far that their zero cannot be offset by that much.
        """
        max_offset = self._max_width - self.max_opening
        if max_offset < (0.9 * self._object_size if self._object_size else MIN_ZERO_OFFSET):
            return None
        self._closure_time = t
        return self._object_size or max_offset

    def verify_grasp(self, grasp: Grasp, has_ended: bool) -> GraspVerdict:
        """Return whether the fingers hold an object, met each other, or stopped in the air.

        Args:
            grasp: A grasp that has been weighed, or that ends now.
            has_ended: Whether it ends now.
        """
        is_closed = self._closure_time is not None and (
            abs(grasp.start_state.t - self._closure_time) < 1e-6
        )
        if grasp.has_certain_weight:
            self.has_zero_offset |= is_closed
        elif is_closed:
            if not self._is_weight_absent(grasp):
                self._review_reason = "the fingers never opened fully, so their zero may be offset"
            return "missed"
        elif verdict := self._verify_weightless_grasp(grasp):
            return verdict
        self._has_verified_grasp |= has_ended and grasp.lift_state is not None
        return "holding"

    def _verify_weightless_grasp(self, grasp: Grasp) -> GraspVerdict | None:
        width, is_weight_absent = grasp.object_size, self._is_weight_absent(grasp)
        if self._has_object_size(width):
            return None
        if is_weight_absent and width < MAX_CLOSED_FRACTION * self._max_width:
            return "missed"
        is_too_wide = width > (self._object_size or MIN_OPEN_FRACTION * self._max_width)
        if not (is_weight_absent or (is_too_wide and not grasp.is_mass_detected)):
            return None
        if grasp.lift_state:
            text = format_millimetres(width)
            self._review_reason = f"the fingers stopped at {text}, but the wrench showed no weight"
        return "paused"

    def _has_object_size(self, width: float) -> bool:
        if not (size := self._object_size):
            return False
        relative, absolute = SIZE_TOLERANCES
        return abs(width - size) <= max(relative * size, absolute)

    def _is_weight_absent(self, grasp: Grasp) -> bool:
        """Whether the wrench would have shown the lightest object that the spec allows."""
        max_mass = min(self._min_mass / 2, self._min_mass - grasp.min_detectable_mass)
        return grasp.is_weighed and (grasp.mass or 0.0) < max_mass


def find_min_mass(spec: Spec, declared_object: ObjectProperties) -> float:
    """Return the mass of `declared_object` in kg, or else the least that `spec` allows, or 0."""
    name = spec.object.mass
    if declared_object.mass is not None or not isinstance(name, str):
        return declared_object.mass or 0.0
    match spec.conditions.get(name):
        case RangeCondition(range=values) | ChoiceCondition(choices=values):
            masses = (resolve_setting(name, spec, {name: value}) for value in values)
            return min(mass or 0.0 for mass in masses)
    return 0.0
