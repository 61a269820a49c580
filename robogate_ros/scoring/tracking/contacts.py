"""Separates the force on the tool into the held object's load and contact with the environment."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import islice

from robogate_ros.domain.robot.sections import WrenchSensorConfig
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.signals.resampler import STEP_PERIOD_S
from robogate_ros.scoring.signals.tool_state import Point, ToolState
from robogate_ros.scoring.tracking.contact_event import ContactEvent
from robogate_ros.scoring.tracking.force_estimators import (
    CONTACT_SIGNIFICANCE,
    MAX_MASS_SAMPLES,
    MIN_MASS_SAMPLES,
    BiasEstimator,
    JoltDetector,
    MassEstimator,
    NoiseEstimator,
    compute_bias_fraction,
)
from robogate_ros.scoring.tracking.grasp_tare import GraspTare
from robogate_ros.scoring.tracking.grasps import LIFT_DISTANCE, Actuation
from robogate_ros.scoring.tracking.inertia import MAX_LAG_STEPS, InertiaModel

SETTLING_TIME_S = 0.12  # after a grasp starts or ends, or a payload is set
PAYLOAD_TRAVEL = 0.03  # m over which no real contact keeps a constant vertical force
BIAS_SHIFT_TRAVEL = 0.15  # m over which a light force that persists is more likely the sensor's
MAX_ACTUATION_FORCE = 20.0  # N: more than a gripper causes by centring an object
APPROACH_STEPS = 11
# The noise is sampled at each step for this long, and then with this period.
DENSE_NOISE_DURATION_S, NOISE_PERIOD_S = 0.5, 0.11
STALL_SPEED = 0.005  # m/s
MAX_CONTACTS = 50
DEFAULT_SENSOR = WrenchSensorConfig()


@dataclass(frozen=True)
class UnexplainedForces:
    """Forces that were not classified as a collision, but could have been one."""

    weight_step_time: float | None  # s: a lasting weight appeared or disappeared, unannounced
    jolt_times: tuple[float, ...]  # s: see JoltDetector
    max_drift: float  # N that built up slowly enough to be absorbed as bias
    threshold: float  # N: a smaller force is not detected, given the noise
    has_overflowed: bool  # an unexpected contact was discarded, since there were too many


class ContactTracker:
    """Detects contacts in the residual force: measured, minus bias, held mass and inertia.

    Args:
        min_threshold: The smallest force that counts as contact, however low the noise is, N.
        tool_mass: The gripper's mass, kg.
        declared_mass: The object's declared mass in kg, or None.
        sensor: Its noise applies until the noise is measured, and its bias limits the weighing.
        capacity: The maximum length of `events`.

    Attributes:
        threshold: The smallest force that counts as contact at the measured noise, N.
        events: The latest contacts, in order.
        active: The contact in progress, or None.
        is_acceleration_confirmed: Whether the latest wrench agrees with the joints' acceleration.
        inertia: The model of the tool's inertia in the wrench.
        load: The estimator of the held mass.
        payload_times: The announced payload settings that no step has reached yet, s.
    """

    def __init__(
        self,
        min_threshold: float,
        tool_mass: float,
        declared_mass: float | None,
        sensor: WrenchSensorConfig = DEFAULT_SENSOR,
        capacity: int = MAX_CONTACTS,
    ) -> None:
        self.threshold = self._min_threshold = min_threshold
        self.sensor, self.capacity = sensor, capacity
        self.events: deque[ContactEvent] = deque(maxlen=capacity)
        self.active: ContactEvent | None = None
        self.load = MassEstimator(declared_mass)
        self.payload_times: list[float] = []
        self._bias, self._jolts = BiasEstimator(), JoltDetector(min_threshold)
        self._noise, self.inertia = NoiseEstimator(), InertiaModel(tool_mass)
        self._recent_states: deque[ToolState] = deque(maxlen=APPROACH_STEPS)
        self._settling_end_time = self._payload_end_time = -math.inf
        self._weight_step_time: float | None = None
        self._is_weighed_aloft = self._has_overflowed = False
        self._next_noise_time = 0.0
        self.is_acceleration_confirmed = True
        self._friction = 0.0  # N, of the joints during a lift

    @property
    def unexplained_forces(self) -> UnexplainedForces:
        """Those so far. An announced payload setting causes no weight step and no jolt."""
        return UnexplainedForces(
            self._weight_step_time,
            tuple(t for t, _ in self._jolts.jolts),
            self._bias.max_drift,
            self.threshold,
            self._has_overflowed,
        )

    @property
    def noise(self) -> float:
        """The standard deviation in N of one step's force: as measured, or else as declared."""
        return self._noise.deviation or self.sensor.noise[0]

    def apply_tare(self, tare: GraspTare) -> None:
        """Weigh the grasp that starts now against `tare`, unless that may be a contact."""
        self._friction = 0.0
        if tare.vertical_force is None:
            return
        offset = tare.vertical_force - self._bias.bias[2]
        if abs(offset) >= tare.vertical_error and max(abs(offset), tare.friction) < self.threshold:
            self._bias.add_step(0.0, 0.0, offset - tare.friction)
            self._friction = tare.friction

    def reset_load(self, t: float, grasp: Grasp) -> None:
        """Handle the start or the end of `grasp`, which was detected at `t` (s)."""
        contact, end_state = self.active, grasp.end_state
        max_unloading_force = self.threshold + 0.3 * self.load.mass * GRAVITY
        if (
            contact
            and end_state
            and contact.first_state.t > end_state.t - 0.05
            and not contact.peak_force > max_unloading_force
        ):
            self._discard_contact()  # it may only have been the weight leaving the gripper
            # If it began during a descent with the object still held, it is still an interval.
            contact.has_ended = (
                contact.first_state.t <= end_state.t and contact.approach_state.vz < -STALL_SPEED
            )
        if end_state:
            max_jolt_force = self.load.mass * GRAVITY + max_unloading_force
            self._jolts.discard_jolts(end_state.t - SETTLING_TIME_S, max_jolt_force)
        self.load.reset_estimate()
        self._is_weighed_aloft = False
        self._settling_end_time = t + SETTLING_TIME_S
        self.end_contact()

    def update_contacts(
        self, state: ToolState, grasp: Grasp | None, actuation: Actuation, is_expected: bool
    ) -> None:
        """Advance by one step.

        Args:
            state: The step.
            grasp: The grasp that holds an object, or None. Its `mass` is updated.
            actuation: What the gripper's actuator is doing.
            is_expected: Whether contact is part of the task's current stage.
        """
        while self.payload_times and self.payload_times[0] <= state.t + STEP_PERIOD_S:
            self._expect_payload(self.payload_times.pop(0))
        if math.isnan(state.fx):
            return
        t, fx, fy, fz = state.t, state.fx, state.fy, state.fz
        load, contact = self.load, self.active
        bx, by, bz = self._bias.bias
        fx, fy, fz = fx - bx, fy - by, fz - bz
        is_weighing = False
        if grasp and not (self._is_weighed_aloft and load.sample_count >= MAX_MASS_SAMPLES):
            is_weighing = self._weigh_object(state, grasp, (fx, fy, fz))
        # Until it is measured, loud noise passes for a contact, which must not prevent that.
        is_noise_due = t >= self._next_noise_time and not (contact and self._noise.deviation)
        if is_noise_due and self._recent_states:
            self._next_noise_time = t + NOISE_PERIOD_S if t > DENSE_NOISE_DURATION_S else t
            self._noise.add_states(state, self._recent_states[-1])
            self.threshold = max(self._min_threshold, CONTACT_SIGNIFICANCE * self._noise.deviation)
        if mass := load.mass:
            fx, fy, fz = fx - mass * state.gx, fy - mass * state.gy, fz - mass * state.gz

        threshold = 0.6 * self.threshold if contact else self.threshold
        norm = math.hypot(fx, fy, fz)
        is_settling = (
            actuation == "engaging"
            or t < self._settling_end_time
            or (is_weighing and load.sample_count < MIN_MASS_SAMPLES)
        )
        is_after_payload = t < self._payload_end_time + SETTLING_TIME_S
        if not (is_settling or contact or is_expected or is_after_payload):
            self._jolts.add_residual(state, (fx, fy, fz), norm)
        if self.inertia.is_learning and not (grasp or contact) and norm < MAX_ACTUATION_FORCE:
            self.inertia.add_free_residual(state, (fx, fy, fz))
        self.is_acceleration_confirmed = is_settling or norm <= threshold
        if norm > threshold and t >= self._payload_end_time:
            states = state, *islice(reversed(self._recent_states), MAX_LAG_STEPS)
            fx, fy, fz = self.inertia.subtract_inertia((fx, fy, fz), states, mass)
            norm = math.hypot(fx, fy, fz)

        if t < self._payload_end_time:
            self._bias.add_step(0.0, 0.0, fz)
        elif is_settling and self._is_settling_force(state, (fx, fy, fz), grasp is not None):
            self.end_contact()
        elif norm > threshold:
            contact = contact or self._start_contact(state, grasp is not None, is_expected)
            is_carrying = grasp is not None and actuation != "disengaging"
            self._extend_contact(contact, state, (fx, fy, fz), is_carrying)
            if self._is_payload_step(contact, state, fz, grasp is not None):
                self._absorb_payload_step(contact, (fx, fy, fz), grasp is not None)
            elif not is_expected and _is_bias_shift(contact, norm):
                self._bias.add_step(fx, fy, fz)  # The event stays, but masks no later contact.
                self.end_contact()
        else:
            if contact and self.inertia.is_early_inertia(contact, state, mass, self.threshold):
                self._jolts.discard_jolts(contact.approach_state.t)
                self._discard_contact()
            elif contact:
                self.end_contact()
            if not is_weighing:
                self._bias.add_residual(fx, fy, fz)
        self._recent_states.append(state)

    def end_contact(self) -> None:
        """End the active contact, if there is one. A force that persists begins another."""
        if self.active:
            self.active.has_ended, self.active = True, None

    def _weigh_object(self, state: ToolState, grasp: Grasp, force: Point) -> bool:
        """Add `force` to the estimate of `grasp.mass`. Return whether that was incomplete."""
        load = self.load
        if not self._is_weighed_aloft and state.z - grasp.start_state.z > LIFT_DISTANCE:
            self._is_weighed_aloft = True
            if not grasp.is_mass_detected:  # It may have been dragged on its support so far.
                load.reset_estimate()
        if load.sample_count >= MAX_MASS_SAMPLES:
            return False
        if grasp.lift_state and not self.active:
            load.add_sample(self.inertia.restore_force(state, force), state.specific_force)
            grasp.mass = load.mass
            # The samples have half of the bias change on average, and the tare removes at least
            # half of the friction.
            bias_fraction = compute_bias_fraction(grasp.start_state, state)
            bias_error = (self._friction + bias_fraction * self.sensor.typical_bias[0]) / 2
            grasp.min_detectable_mass = load.compute_resolution(self.noise, bias_error)
            if load.sample_count == MAX_MASS_SAMPLES and self._is_weighed_aloft:
                grasp.is_weighed = not self._is_masked(grasp)
        return True

    def _is_masked(self, grasp: Grasp) -> bool:
        """Whether a contact or a payload setting may have cancelled the weight of `grasp`."""
        start_time = grasp.start_state.t - SETTLING_TIME_S
        return self._payload_end_time > start_time or (
            bool(self.events) and self.events[-1].last_state.t > start_time
        )

    def _is_settling_force(self, state: ToolState, force: Point, is_holding: bool) -> bool:
        """Whether a weight that comes or goes, or the centring of an object, explains `force`."""
        horizontal, upward = math.hypot(force[0], force[1]), force[2]
        if state.t < self._settling_end_time and not is_holding:
            max_force = MAX_ACTUATION_FORCE + self.load.max_mass * GRAVITY
            return math.hypot(horizontal, upward) < max_force
        if not is_holding and state.is_travelling:
            return math.hypot(horizontal, upward) < self.threshold
        return horizontal < MAX_ACTUATION_FORCE and upward < 2 * self.threshold

    def _expect_payload(self, t: float) -> None:
        """The controller received a new payload at `t`, so the readings are about to step."""
        self._payload_end_time = t + SETTLING_TIME_S
        self._jolts.discard_jolts(t - SETTLING_TIME_S)

    def _start_contact(self, state: ToolState, is_holding: bool, is_expected: bool) -> ContactEvent:
        states = list(self._recent_states)[:-1] or [state]
        start, end = states[0], states[-1]
        duration = max(end.t - start.t, STEP_PERIOD_S)
        vx, vy, vz = ((b - a) / duration for a, b in zip(start.position, end.position, strict=True))
        self.active = ContactEvent(state, end, state, is_holding, is_expected, (vx, vy, vz))
        if len(self.events) == self.capacity and not self.events[0].is_expected:
            self._has_overflowed = True
        self.events.append(self.active)
        return self.active

    def _extend_contact(
        self, contact: ContactEvent, state: ToolState, force: Point, is_carrying: bool
    ) -> None:
        previous_state = self._recent_states[-1] if self._recent_states else state
        upward, weight = force[2], self.load.mass * GRAVITY
        contact.add_force(state, force, self.load.max_mass * GRAVITY)
        if state.speed < STALL_SPEED and upward > weight + self.threshold:
            contact.stall_duration_s += (state.t - previous_state.t) * state.speed_scaling
        if is_carrying:
            contact.add_descent(state, previous_state, upward, weight, self.threshold)

    def _is_payload_step(
        self, contact: ContactEvent, state: ToolState, upward: float, is_holding: bool
    ) -> bool:
        """Whether `contact` is a constant vertical force that travels with the tool."""
        if contact.step_count <= 10 or contact.is_expected:
            return False
        tolerance, first_state = self.threshold + 0.2 * abs(upward), contact.first_state
        # A gripper that slides down its object also meets a constant force, so descent is excluded.
        rise = max(0.0, state.z - first_state.z)
        return (
            math.hypot(state.x - first_state.x, state.y - first_state.y, rise) > PAYLOAD_TRAVEL
            and (not is_holding or abs(abs(upward) - self.load.mass * GRAVITY) < tolerance)
            and contact.peak_horizontal_force < min(2 * tolerance, abs(upward))
            and abs(upward - contact.settled_vertical_force) < tolerance
        )

    def _absorb_payload_step(self, contact: ContactEvent, force: Point, is_holding: bool) -> None:
        self._bias.add_step(*force)
        self._discard_contact()
        is_announced = abs(contact.first_state.t - self._payload_end_time) <= 3 * SETTLING_TIME_S
        if (is_holding or self.load.max_mass) and not is_announced:
            self._weight_step_time = contact.first_state.t

    def _discard_contact(self) -> None:
        self.events.pop()
        self.active = None


def _is_bias_shift(contact: ContactEvent, force: float) -> bool:
    distance = math.dist(contact.first_state.position, contact.last_state.position)
    return distance > BIAS_SHIFT_TRAVEL and force < MAX_ACTUATION_FORCE
