"""The wrench of the empty gripper just before a grasp, against which its object is weighed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tracking.inertia import InertiaModel

WINDOW_DURATION_S = 2.0
LEAD_TIME_S = 0.1  # before a grasp, in which the pads may already press
MAX_REST_SPEED, MIN_DESCENT_SPEED = 0.005, 0.02  # m/s
MAX_DISTANCE = 0.06  # m from the grasp, since the bias depends on the pose
MIN_SAMPLES = 5
SIGNIFICANCE = 3.0  # standard errors
MEDIAN_EFFICIENCY = 2 / math.pi  # of normal samples, relative to their mean
MEDIAN_NOISE_DIFFERENCE = 0.954  # of the absolute difference of two standard normal samples
TORQUE_ERROR_QUANTILE, TORQUE_ERROR_HEADROOM = 0.9, 1.5


class TorqueBias(NamedTuple):
    """The torque of an empty gripper in the tool frame, and by how much it varies, in N m."""

    torque: Sequence[float]
    error: float


_UNKNOWN_BIAS = TorqueBias((0.0, 0.0, 0.0), math.inf)


@dataclass(frozen=True)
class GraspTare:
    """A wrench that is estimated from joint torques includes the joints' friction.

    Friction is odd in the velocity, so a lift has the opposite of what the descent had.
    """

    vertical_force: float | None = None  # N at rest, or None if the tool did not descend and rest
    vertical_error: float = 0.0  # N: a smaller difference from `vertical_force` is noise
    friction: float = 0.0  # N that the descent added to it; 0 unless significant
    lift_torque: TorqueBias = _UNKNOWN_BIAS
    carry_torque: TorqueBias = _UNKNOWN_BIAS


def measure_grasp_tare(
    history: StateHistory,
    grasp_state: ToolState,
    min_time: float,
    noise: float,
    inertia: InertiaModel,
) -> GraspTare:
    """Return the tare of a grasp.

    Args:
        history: The latest states.
        grasp_state: The state at which the grasp began.
        min_time: The time in s since which the gripper has been empty.
        noise: The standard deviation of one step's force, N.
        inertia: Corrects the forces of the descent.
    """
    end_time = grasp_state.t - LEAD_TIME_S
    recent_states = history.iter_states_since(max(min_time, end_time - WINDOW_DURATION_S))
    states = [s for s in recent_states if s.t <= end_time and not math.isnan(s.fz)]
    if len(states) < MIN_SAMPLES:
        return GraspTare()
    x, y, z = grasp_state.position
    near = [s for s in states if math.hypot(s.x - x, s.y - y, s.z - z) < MAX_DISTANCE]
    resting = [s for s in near if math.hypot(s.vx, s.vy, s.vz) < MAX_REST_SPEED]
    if len(resting) < MIN_SAMPLES:
        bias = _measure_torque_bias(states[: 2 * MIN_SAMPLES], states)
        return GraspTare(lift_torque=bias, carry_torque=bias)
    vertical_force, bias = median(s.fz for s in resting), _measure_torque_bias(resting, states[::2])
    descending = [s for s in near if s.vz < -MIN_DESCENT_SPEED]
    if len(descending) < MIN_SAMPLES:
        return GraspTare(lift_torque=bias, carry_torque=bias)
    # A filtered or slow wrench has less noise from step to step at rest than it has in motion.
    forces = [inertia.restore_force(state, state.force)[2] for state in descending]
    noise = max(noise, median(abs(b - a) for a, b in pairwise(forces)) / MEDIAN_NOISE_DIFFERENCE)
    rest_error = SIGNIFICANCE * noise / math.sqrt(MEDIAN_EFFICIENCY * len(resting))
    # Friction opposes the descent. A downward difference is the inertia of a heavier tool.
    friction = median(forces) - vertical_force
    if friction <= rest_error * math.sqrt(1 + len(resting) / len(descending)):
        return GraspTare(vertical_force, rest_error, 0.0, bias, bias)
    descent = _measure_torque_bias(descending, descending)
    torque = [2 * a - b for a, b in zip(bias.torque, descent.torque, strict=True)]
    return GraspTare(vertical_force, 0.0, friction, TorqueBias(torque, descent.error), bias)


def _measure_torque_bias(
    reference_states: Sequence[ToolState], states: Sequence[ToolState]
) -> TorqueBias:
    """Return the median torque of `reference_states`, and the deviation of `states` from it."""
    columns = zip(*(state.tool_torque for state in reference_states), strict=True)
    torque = [median(column) for column in columns]
    errors = sorted(math.dist(state.tool_torque, torque) for state in states)
    error = errors[int(TORQUE_ERROR_QUANTILE * len(errors))]
    return TorqueBias(torque, TORQUE_ERROR_HEADROOM * error)
