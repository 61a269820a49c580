"""Online estimators of the forces on the tool that are not contact. All are in the base frame."""

import math

from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.signals.tool_state import Point, ToolState

BIAS_FILTER_GAIN = 0.06  # the fraction of the residual that the bias absorbs in one step
NOISE_FILTER_GAIN = 0.05
MAX_JOLTS = 20
JOLT_RATIO = 8.0  # to the running mean of the residual force
MIN_MASS_SAMPLES, MAX_MASS_SAMPLES = 3, 15
MASS_SIGNIFICANCE = 3.0  # standard errors
CONTACT_SIGNIFICANCE = 6.0  # standard deviations: white noise exceeds it in 1 of 10^7 steps
# A sensor's bias changes by its typical value over this travel (m), or over one radian.
BIAS_TRAVEL = 0.5
MAX_QUIET_JERK = 0.5  # m/s^2 in one step: with more, the force differs by more than its noise
MIN_NOISE_SAMPLES, MAX_NOISE_SAMPLES = 5, 100
# The mean norm of the difference of two samples of 3D white noise with unit variance.
_MEAN_NOISE_DIFFERENCE = 4 / math.sqrt(math.pi)


class NoiseEstimator:
    """The force's white noise, from differences of successive steps, which a load does not change.

    Attributes:
        deviation: The standard deviation of one axis in one step in N, or 0 until it is known.
    """

    def __init__(self) -> None:
        self.deviation = self._mean = 0.0
        self._sample_count = 0

    def add_states(self, state: ToolState, previous_state: ToolState) -> None:
        """Add the difference between the forces at `state` and at `previous_state`."""
        if not math.dist(state.specific_force, previous_state.specific_force) < MAX_QUIET_JERK:
            return
        sample = math.dist(state.force, previous_state.force) / _MEAN_NOISE_DIFFERENCE
        if not sample:  # the tare, or a repeated reading
            return
        if self._sample_count < MAX_NOISE_SAMPLES:
            self._sample_count += 1
        if self._sample_count > MIN_NOISE_SAMPLES:
            sample = min(sample, 3 * self._mean)  # an edge of a contact
            self.deviation = self._mean
        self._mean += (sample - self._mean) / self._sample_count


class MassEstimator:
    """Least squares of the measured force on the specific force, at the start of each lift.

    Args:
        declared_mass: The object's declared mass in kg, or None.

    Attributes:
        mass: The estimate for the held object, kg.
        max_mass: The largest mass, estimated or declared, of any grasp so far, kg.
        sample_count: The number of samples in `mass`.
    """

    def __init__(self, declared_mass: float | None) -> None:
        self._declared_mass = declared_mass or 0.0
        self.mass = self.max_mass = 0.0
        self.sample_count = 0
        self._product_sum = self._square_sum = 0.0

    def reset_estimate(self) -> None:
        """Start again, since the gripper has grasped or released an object."""
        self.mass = self._product_sum = self._square_sum = 0.0
        self.sample_count = 0
        self.max_mass = max(self.max_mass, self._declared_mass)

    def add_sample(self, force: Point, specific_force: Point) -> None:
        """Update `mass` with one step's `force` (N) and `specific_force` (N/kg)."""
        (fx, fy, fz), (gx, gy, gz) = force, specific_force
        self._product_sum += fx * gx + fy * gy + fz * gz
        self._square_sum += gx * gx + gy * gy + gz * gz
        self.sample_count += 1
        self.mass = max(0.0, self._product_sum / (self._square_sum + 1e-9))
        if self.sample_count >= MIN_MASS_SAMPLES:
            self.max_mass = max(self.max_mass, self.mass)

    def compute_resolution(self, noise: float, bias_change: float) -> float:
        """Return the smallest estimate in kg that shows an object. It needs a sample.

        The error is that of the samples' mean and of the bias. An exponential filter with the gain
        k has k / (2 - k) of its input's variance.

        Args:
            noise: The standard deviation of one step's force, N.
            bias_change: By how much the bias may have changed since the grasp, N.
        """
        variance_ratio = 1 / self.sample_count + BIAS_FILTER_GAIN / (2 - BIAS_FILTER_GAIN)
        return (MASS_SIGNIFICANCE * noise * math.sqrt(variance_ratio) + bias_change) / GRAVITY


class BiasEstimator:
    """A low-pass filter of the residual force outside contact.

    Attributes:
        bias: The estimate, N.
        max_drift: The largest norm in N of what the filter has absorbed, steps excluded.
    """

    def __init__(self) -> None:
        self.bias = self._drift = (0.0, 0.0, 0.0)
        self.max_drift = 0.0

    def add_residual(self, fx: float, fy: float, fz: float) -> None:
        """Absorb a fraction of the residual force `fx`, `fy`, `fz` (N)."""
        fx, fy, fz = BIAS_FILTER_GAIN * fx, BIAS_FILTER_GAIN * fy, BIAS_FILTER_GAIN * fz
        (bx, by, bz), (dx, dy, dz) = self.bias, self._drift
        self.bias = (bx + fx, by + fy, bz + fz)
        self._drift = drift = (dx + fx, dy + fy, dz + fz)
        if (norm := math.hypot(*drift)) > self.max_drift:
            self.max_drift = norm

    def add_step(self, fx: float, fy: float, fz: float) -> None:
        """Absorb all of the force `fx`, `fy`, `fz` (N), as after a payload setting."""
        bx, by, bz = self.bias
        self.bias = (bx + fx, by + fy, bz + fz)


class JoltDetector:
    """Detects residual forces that are outliers against the running noise level.

    An impact shakes the tool, and the inertia of that shaking can mask the impact as a contact.

    Args:
        contact_threshold: The smallest force that counts as contact, N.

    Attributes:
        jolts: The time (s) and the force (N) of the first MAX_JOLTS jolts.
    """

    def __init__(self, contact_threshold: float) -> None:
        self._min_force, self._noise_level = 2 * contact_threshold, contact_threshold
        self.jolts: list[tuple[float, float]] = []

    def add_residual(self, state: ToolState, residual: Point, norm: float) -> None:
        """Test the `residual` force (N) at `state`, whose length is `norm`."""
        if norm > self._min_force and norm > JOLT_RATIO * self._noise_level and state.is_travelling:
            power = residual[0] * state.vx + residual[1] * state.vy + residual[2] * state.vz
            if power < 0 and len(self.jolts) < MAX_JOLTS:  # An obstacle opposes the motion.
                self.jolts.append((state.t, norm))
        self._noise_level += NOISE_FILTER_GAIN * (norm - self._noise_level)

    def discard_jolts(self, min_time: float, max_force: float = math.inf) -> None:
        """Forget the jolts after `min_time` (s) that had at most `max_force` (N)."""
        self.jolts = [(t, force) for t, force in self.jolts if t <= min_time or force > max_force]


def compute_bias_fraction(initial_state: ToolState, state: ToolState) -> float:
    """Return the fraction of its typical value by which the bias differs at two states.

    Args:
        initial_state: The state at which the bias was measured.
        state: A later state.
    """
    rotation = math.dist(initial_state[-6:], state[-6:])  # of the y and z axes: about the angle
    return min(1.0, math.dist(initial_state[1:4], state[1:4]) / BIAS_TRAVEL + rotation)
