"""The force that the tool's inertia can explain, given that the wrench and the joints disagree.

A filtered wrench lags the joints, a late joint state makes it lead, and uneven stamps add jitter
to their acceleration. A wrench that is estimated from a dynamic model may lack the inertia.
"""

import math
from collections.abc import Iterable

from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.signals.estimator import RETARE_DURATION_S
from robogate_ros.scoring.signals.tool_state import Point, ToolState
from robogate_ros.scoring.tracking.contact_event import ContactEvent

MAX_LAG_STEPS, MAX_LEAD_STEPS = 4, 2
RANGE_TOLERANCE = 0.15  # of the range of the recent inertial forces
# The fraction of the tool's inertia that the wrench lacks: under the first it has all, and over
# the second none.
MAX_MASS_ERROR, MIN_ABSENT_FRACTION = 0.25, 0.6
MIN_SQUARED_ACCELERATION, MIN_SQUARED_ACCELERATION_SUM = 1.0, 20.0  # (m/s^2)^2


class InertiaModel:
    """All forces are residuals in N in the base frame, with the nominal inertia removed.

    Args:
        tool_mass: The gripper's mass, kg.

    Attributes:
        is_learning: Whether `add_free_residual` needs further samples.
    """

    def __init__(self, tool_mass: float) -> None:
        self._tool_mass = tool_mass
        self._product_sum = self._square_sum = 0.0
        self.is_learning = True

    def add_free_residual(self, state: ToolState, residual: Point) -> None:
        """Add the `residual` of the empty tool at `state`, outside any contact.

        If the driver has removed the inertia already, it is the tool's mass times its
        acceleration. The least-squares slope of the one on the other tests that.
        """
        if state.t < RETARE_DURATION_S:  # The tare absorbs this residual, whatever its cause.
            return
        ax, ay, az = -state.gx, -state.gy, -GRAVITY - state.gz
        if (square := ax * ax + ay * ay + az * az) > MIN_SQUARED_ACCELERATION:
            self._product_sum += residual[0] * ax + residual[1] * ay + residual[2] * az
            self._square_sum += square
            self.is_learning = self._square_sum < 10 * MIN_SQUARED_ACCELERATION_SUM

    def restore_force(self, state: ToolState, force: Point) -> Point:
        """Return `force` at `state`, corrected if the inertia has proved absent from the wrench."""
        min_product_sum = MIN_ABSENT_FRACTION * self._tool_mass * self._square_sum
        if self._square_sum <= MIN_SQUARED_ACCELERATION_SUM or self._product_sum <= min_product_sum:
            return force
        (fx, fy, fz), mass = force, self._tool_mass
        return fx + mass * state.gx, fy + mass * state.gy, fz + mass * (state.gz + GRAVITY)

    def subtract_inertia(
        self, force: Point, states: Iterable[ToolState], held_mass: float
    ) -> list[float]:
        """Return the component of `force` that no recent acceleration explains.

        Args:
            force: The residual at the first of `states`.
            states: That step, and up to MAX_LAG_STEPS before it.
            held_mass: The mass of the held object, kg.
        """
        moving_mass, residual = held_mass + self._tool_mass, []
        absent_mass = 0.0 if self._is_inertia_present else self._tool_mass
        columns = zip(*[(state.gx, state.gy, state.gz) for state in states], strict=True)
        for component, values, gravity in zip(force, columns, (0.0, 0.0, -GRAVITY), strict=True):
            absent_inertia = absent_mass * (gravity - values[0])
            low = min(moving_mass * (min(values) - values[0]), absent_inertia)
            high = max(moving_mass * (max(values) - values[0]), absent_inertia)
            tolerance = RANGE_TOLERANCE * (high - low)
            residual.append(component - min(max(component, low - tolerance), high + tolerance))
        return residual

    def is_early_inertia(
        self, contact: ContactEvent, state: ToolState, held_mass: float, tolerance: float
    ) -> bool:
        """Return whether a contact was the inertia of the acceleration that followed it.

        An impact does not pass: the deceleration that follows it has the opposite sign.

        Args:
            contact: The contact, which has just ended.
            state: The step after it.
            held_mass: The mass of the held object, kg.
            tolerance: The force in N that may remain on each axis.
        """
        if contact.step_count > MAX_LEAD_STEPS:
            return False
        changes = zip(state.specific_force, contact.first_state.specific_force, strict=True)
        inertia = [(held_mass + self._tool_mass) * (later - earlier) for later, earlier in changes]
        return math.hypot(*inertia) > contact.peak_norm / 2 and all(
            min(0.0, limit) - tolerance < force < max(0.0, limit) + tolerance
            for force, limit in zip(contact.first_force, inertia, strict=True)
        )

    @property
    def _is_inertia_present(self) -> bool:
        """False until enough acceleration has shown that the wrench contains it."""
        return (
            self._square_sum > MIN_SQUARED_ACCELERATION_SUM
            and self._product_sum < MAX_MASS_ERROR * self._tool_mass * self._square_sum
        )
