"""The load margin of what a grasp carries, without the forces of the object's support."""

import math

import numpy as np

from robogate_ros.domain.robot.sections import WrenchSensorConfig
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.grippers.model import MAX_LOAD_MARGIN, GripperModel
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tracking.force_estimators import compute_bias_fraction
from robogate_ros.scoring.tracking.grasp_tare import MAX_DISTANCE, GraspTare

TORQUE_UPDATE_STEPS = 3
MIN_EXCESS_MASS_RATIO = 1.25  # to the declared mass, from which the measured mass is used


class CarriedLoadEstimator:
    """Models the held object as a rigid body under the tool's acceleration.

    Its mass is the declared one, since a sliding grasp transmits only its friction limit. It is
    the measured one if none is declared, or if that is clearly larger. Its weight's torque is the
    mean that is measured while it hangs free, where it exceeds the sensor's error.

    Args:
        gripper: The source of the load margins.
        sensor: Its torque noise and bias are the minimum error.
        declared_mass: The object's declared mass in kg, or None.

    Attributes:
        margin: The latest margin of the held object, or NaN if it is unknown.
    """

    def __init__(
        self, gripper: GripperModel, sensor: WrenchSensorConfig, declared_mass: float | None
    ) -> None:
        self._gripper, self._sensor, self._declared_mass = gripper, sensor, declared_mass or 0.0
        self.reset_estimate(GraspTare())

    def reset_estimate(self, tare: GraspTare) -> None:
        """Start again for a new grasp, whose empty gripper had the wrench `tare`."""
        self._tare, self.margin = tare, math.nan
        self._torques: list[tuple[float, ...]] = []  # N m in the tool frame, not yet evaluated
        self._torque_factor = 1.0  # by which the torque reduces the margin
        self._min_unit_margin, self._min_certain_mass = math.inf, 0.0
        self._measured_mass: float | None = None
        self._mass = self._declared_mass  # kg, of the model

    def update_margin(self, state: ToolState, grasp: Grasp, is_in_contact: bool) -> None:
        """Update `margin` with one step.

        Args:
            state: The step.
            grasp: The grasp that holds the object. Its `min_load_margin` is updated.
            is_in_contact: Whether the object or the gripper touches something.
        """
        if math.isnan(state.unit_load_margin):
            return
        if grasp.mass != self._measured_mass:
            self._measured_mass, self._mass = grasp.mass, self._select_mass(grasp)
        mass = self._mass
        # An object that pivots on one edge as it is lifted still hangs from the gripper.
        is_hanging = not is_in_contact or (grasp.carry_state is None and state.fz < 0)
        if grasp.lift_state and is_hanging and math.isfinite(state.pivot_torque):
            self._torques.append(state.tool_torque)
            if mass and len(self._torques) >= TORQUE_UPDATE_STEPS:
                self._torque_factor = self._compute_torque_factor(state, grasp, mass)
            elif len(self._torques) > TORQUE_UPDATE_STEPS:
                del self._torques[0]
        unit_margin = state.unit_load_margin * self._torque_factor
        # From the grasp's start: a fast lift has its peak load before it is detected.
        if unit_margin < self._min_unit_margin and not (is_in_contact and grasp.carry_state):
            self._min_unit_margin = unit_margin
        if mass:
            grasp.min_load_margin = min(self._min_unit_margin / mass, MAX_LOAD_MARGIN)
            self.margin = min(unit_margin / mass, MAX_LOAD_MARGIN)

    def _select_mass(self, grasp: Grasp) -> float:
        """An estimate falls as the object slips out, so the largest certain value is kept."""
        measured_mass = (grasp.mass or 0.0) if grasp.is_mass_detected else 0.0
        if (certain_mass := measured_mass - grasp.min_detectable_mass) > self._min_certain_mass:
            self._min_certain_mass = certain_mass
        if self._min_certain_mass > MIN_EXCESS_MASS_RATIO * self._declared_mass:
            return max(measured_mass, self._min_certain_mass)
        return self._declared_mass

    def _compute_torque_factor(self, state: ToolState, grasp: Grasp, mass: float) -> float:
        """Consume the torques, and return the margin with them over that of a centred object."""
        torques, self._torques = self._torques, []
        distance = math.dist(state.position, grasp.start_state.position)
        is_lifting = distance < MAX_DISTANCE and state.vz > math.hypot(state.vx, state.vy)
        tare = self._tare.lift_torque if is_lifting else self._tare.carry_torque
        torque = [
            sum(values) / len(values) - bias
            for values, bias in zip(zip(*torques, strict=True), tare.torque, strict=True)
        ]
        error = max(tare.error, 2 * self._sensor.noise[1])
        if max(map(abs, torque)) <= error:
            return 1.0
        error += self._sensor.typical_bias[1] * compute_bias_fraction(grasp.start_state, state)
        force = mass * (np.array(state.axes) @ state.specific_force)
        centred_torque = np.cross(self._gripper.object_centre, force)
        # Firm thresholding: a deviation counts from the error on, and in full from twice the error.
        deviation = torque - centred_torque
        certain_torque = centred_torque + deviation * np.clip(np.abs(deviation) / error - 1, 0, 1)
        loads = np.array([[*force, *certain_torque], [*force, *centred_torque]])
        margins = self._gripper.compute_load_margin(loads)
        return 1.0 if margins is None else min(1.0, float(margins[0] / margins[1]))
