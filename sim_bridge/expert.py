"""The scripted expert. It is stateless: each action chunk depends on one observation."""

import math
from dataclasses import dataclass

import numpy as np

from sim_bridge import poses
from sim_bridge.bullet.layout import (
    CHAMFER_WIDTH,
    HOLE_DEPTH,
    PEG_GRASP_OFFSET,
    compute_grasp_offset,
)
from sim_bridge.bullet.parameters import FIXTURE_TASKS, PEG_LENGTH
from sim_bridge.policy import ACTION_PERIOD, ActionChunk, Observation

CARRY_HEIGHT = 0.10  # m under the carried object
RETREAT_HEIGHT = 0.05  # m above the grasp, before it reports "done"
MIN_DESCENT = 0.03  # m, onto a goal that is above the carry
GOAL_PROXIMITY = 0.06  # m: with the fingers open, an object this close counts as placed
ARRIVAL_TOLERANCE = 0.0005  # m
ANGULAR_SPEED = 2.0  # rad/s
JAM_FORCE = 15.0  # N along a peg that rests on the rim; twice this in the hole
MAX_PEG_SLIP = 0.006  # m: a peg pushed further up between the fingers is jammed
LATERAL_COMPLIANCE = 2e-4  # m/N
PROBE_DEPTH = 0.007  # m of insertion for each chunk, until the peg is in the hole

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Waypoint:
    """A motion to `goal` (m, base frame) at `travel_height`, which descends on it from above."""

    goal: Point
    travel_height: float
    speed: float  # m/s
    acceleration: float  # m/s^2
    opening: float  # m, during the motion
    final_opening: float
    yaw: float | None = None  # of the object or hole to line up with
    is_final: bool = False


class ScriptedExpert:
    """Grasps the object from above, then places it on the goal or inserts it into the hole.

    It ignores obstacles and never retries: with an empty hand or a jammed peg it reports "done".
    It uses a suction cup if the observation has a grasp signal, and fingers otherwise.

    Args:
        task: "pick_place", "insert" or "tending".
        horizon: Actions in each chunk.
        opening: Width of the open gripper, in m.
    """

    def __init__(self, task: str = "pick_place", horizon: int = 8, opening: float = 0.085) -> None:
        self._is_insertion, self._horizon, self.opening = task in FIXTURE_TASKS, horizon, opening

    def reset(self, seed: int) -> None:
        """Do nothing with `seed`: the expert has no state."""

    def act(self, observation: Observation) -> ActionChunk:
        """Return the tool-space action chunk for `observation`."""
        waypoint = self._select_waypoint(observation)
        position = observation.tool_target[:3].tolist()
        velocity = observation.tool_velocity.tolist()
        positions, openings, has_arrived = [], [], False
        for _ in range(self._horizon):
            # Evaluated before the step, so that the arm, which lags, has arrived as well.
            has_arrived = math.dist(position, waypoint.goal) < ARRIVAL_TOLERANCE
            position, velocity = _integrate_action(position, velocity, waypoint)
            positions.append(position)
            openings.append(waypoint.final_opening if has_arrived else waypoint.opening)
        orientations = _interpolate_orientation(
            observation.tool_target[3:], waypoint.yaw, self._horizon
        )
        targets = np.concatenate([positions, orientations], axis=1)
        return ActionChunk(targets, np.array(openings), done=has_arrived and waypoint.is_final)

    def is_holding(self, observation: Observation) -> bool:
        """Return whether the gripper is closed on the object in `observation`."""
        if observation.grasp_signal is not None:
            return observation.grasp_signal
        return observation.gripper_target < observation.object_size / 2 < observation.gripper_width

    def _select_waypoint(self, observation: Observation) -> Waypoint:
        x, y, z = current_position = tuple(observation.tool_target[:3].tolist())
        size, max_opening = observation.object_size, self.opening
        half_height = (PEG_LENGTH if self._is_insertion else size) / 2
        has_cup = observation.grasp_signal is not None
        above_centre = compute_grasp_offset(2 * half_height, self._is_insertion, has_cup)
        are_fingers_moving = abs(observation.gripper_velocity) > 0.01

        if has_cup and not observation.gripper_target:
            if are_fingers_moving:  # the vacuum is still changing
                return Waypoint(current_position, 0.0, 0.4, 2.0, 0.0, 0.0)
            if observation.grasp_signal:
                return self._select_transport_waypoint(observation, half_height)
            retreat_z = max(z, 2 * half_height + RETREAT_HEIGHT)
            return Waypoint((x, y, retreat_z), 0.0, 0.4, 2.0, 0.0, 0.0, is_final=True)
        if not has_cup and observation.gripper_target < size / 2:
            if observation.gripper_width < size / 2:
                return Waypoint((x, y, max(z, 0.08)), 0.0, 0.4, 2.0, 0.0, 0.0, is_final=True)
            is_settling = (
                observation.gripper_width > size + 0.002
                or math.hypot(*observation.tool_velocity) < 0.05
            )
            if are_fingers_moving and is_settling:
                return Waypoint(current_position, 0.0, 0.4, 2.0, 0.0, 0.0)
            return self._select_transport_waypoint(observation, half_height)

        to_goal = observation.goal_pose[:2] - observation.tool_target[:2]
        if (
            max(math.hypot(*to_goal), math.dist(observation.object_pose[:2], (x, y)))
            < GOAL_PROXIMITY
        ):
            if are_fingers_moving and (has_cup or observation.gripper_width < size + 0.004):
                return Waypoint(current_position, 0.0, 0.4, 2.0, max_opening, max_opening)
            retreat_z = observation.goal_pose[2] + above_centre + RETREAT_HEIGHT
            return Waypoint(
                (x, y, max(z, retreat_z)), 0.0, 0.4, 2.0, max_opening, max_opening, is_final=True
            )

        if not has_cup and size > observation.gripper_width - 0.001 and not are_fingers_moving:
            return Waypoint(current_position, 0.0, 0.4, 2.0, 0.0, 0.0)  # too wide to grasp
        px, py, pz = observation.object_pose[:3].tolist()
        travel_height = pz + half_height + CARRY_HEIGHT
        return Waypoint(
            (px, py, pz + above_centre),
            travel_height,
            0.6,
            3.0,
            max_opening,
            0.0,
            _compute_yaw(observation.object_pose),
        )

    def _select_transport_waypoint(self, observation: Observation, half_height: float) -> Waypoint:
        grasp_offset = observation.object_pose[:3] - observation.tool_pose[:3]
        x, y, z = (observation.goal_pose[:3] - grasp_offset).tolist()
        travel_height = max(half_height - float(grasp_offset[2]) + CARRY_HEIGHT, z + MIN_DESCENT)
        current_position = tuple(observation.tool_target[:3].tolist())
        height_to_goal = float(observation.object_pose[2] - observation.goal_pose[2])
        is_above_goal = math.dist(current_position[:2], (x, y)) < GOAL_PROXIMITY
        release_waypoint = Waypoint(current_position, 0.0, 0.05, 1.5, self.opening, self.opening)
        if not self._is_insertion:
            is_supported = height_to_goal < 0.0003 or (
                observation.wrench[2] > 2.0 and height_to_goal < half_height
            )
            return (
                release_waypoint
                if is_above_goal and is_supported
                else Waypoint((x, y, z - 0.0004), travel_height, 0.5, 1.5, 0, 0)
            )

        if height_to_goal > HOLE_DEPTH + 0.004 or not is_above_goal:
            approach_point = (x, y, z + HOLE_DEPTH + 0.002)
            return Waypoint(
                approach_point,
                travel_height,
                0.5,
                1.5,
                0.0,
                0.0,
                _compute_yaw(observation.goal_pose),
            )
        if height_to_goal < 0.0015 and (
            observation.wrench[2] > 2.0 or current_position[2] < z - 0.0015
        ):
            return release_waypoint
        lateral_force, axial_force = observation.wrench[:2], observation.wrench[2]
        has_slipped = grasp_offset[2] > MAX_PEG_SLIP - PEG_GRASP_OFFSET
        is_on_rim = height_to_goal > HOLE_DEPTH - CHAMFER_WIDTH / 2
        if has_slipped or axial_force > (JAM_FORCE if is_on_rim else 2 * JAM_FORCE):
            return Waypoint(current_position, 0.0, 0.05, 1.5, 0.0, 0.0, is_final=True)
        has_entered = height_to_goal < HOLE_DEPTH - CHAMFER_WIDTH - 0.001
        probe_depth = (
            PROBE_DEPTH / 5
            if axial_force > JAM_FORCE
            else 2 * PROBE_DEPTH
            if has_entered
            else PROBE_DEPTH
        )
        x, y = (observation.tool_target[:2] + LATERAL_COMPLIANCE * lateral_force).tolist()
        return Waypoint(
            (x, y, max(z - 0.002, current_position[2] - probe_depth)), 0.0, 0.05, 1.5, 0.0, 0.0
        )


def _integrate_action(position: list, velocity: list, waypoint: Waypoint) -> tuple[list, list]:
    """Integrate one action towards the waypoint's velocity field, within its acceleration."""
    x, y, z = position
    delta_x, delta_y = waypoint.goal[0] - x, waypoint.goal[1] - y
    horizontal_distance = math.hypot(delta_x, delta_y)
    # Keep the travel height until near the goal, and mostly reach it before moving across.
    target_z = waypoint.goal[2] + max(0.0, waypoint.travel_height - waypoint.goal[2]) * min(
        1.0, horizontal_distance / 0.025
    )
    delta_z = target_z - z
    horizontal_gain = min(1.0, max(0.0, 1.6 - delta_z / 0.04))
    horizontal_rate = (
        horizontal_gain
        * _compute_approach_speed(horizontal_distance, waypoint)
        / max(horizontal_distance, 1e-9)
    )
    target_velocity = (
        horizontal_rate * delta_x,
        horizontal_rate * delta_y,
        math.copysign(_compute_approach_speed(abs(delta_z), waypoint), delta_z),
    )
    change = [new - old for new, old in zip(target_velocity, velocity, strict=True)]
    fraction = min(1.0, waypoint.acceleration * ACTION_PERIOD / max(math.hypot(*change), 1e-9))
    velocity = [old + fraction * step for old, step in zip(velocity, change, strict=True)]
    return [
        coordinate + ACTION_PERIOD * rate
        for coordinate, rate in zip(position, velocity, strict=True)
    ], velocity


def _compute_approach_speed(distance: float, waypoint: Waypoint) -> float:
    """The speed from which steps of 70% of the acceleration stop within `distance`."""
    speed_decrement = 0.7 * waypoint.acceleration * ACTION_PERIOD
    braking_speed = (
        math.sqrt(speed_decrement**2 / 4 + 2 * speed_decrement * distance / ACTION_PERIOD)
        - speed_decrement / 2
    )
    return min(waypoint.speed, braking_speed, distance / ACTION_PERIOD)


def _compute_yaw(pose: np.ndarray) -> float:
    x, y, z, w = pose[3:].tolist()
    return math.atan2(2 * (x * y + z * w), 1 - 2 * (y * y + z * z))


def _interpolate_orientation(start: np.ndarray, yaw: float | None, action_count: int) -> np.ndarray:
    """(action_count, 4): from `start` to pointing down at the nearer of `yaw` and `yaw` + pi."""
    current_yaw = 2 * math.atan2(start[1], start[0])
    # Biased, so that rounding cannot change the direction of a quarter turn.
    delta_yaw = (
        0.0
        if yaw is None
        else (yaw - current_yaw + math.pi / 2 + 0.01) % math.pi - math.pi / 2 - 0.01
    )
    end = poses.build_axis_quaternion(2, current_yaw + delta_yaw)[[3, 2, 0, 1]]
    angle = 2 * math.acos(min(1.0, float(start @ end)))
    fractions = np.minimum(
        1.0, np.arange(1, action_count + 1) * ANGULAR_SPEED * ACTION_PERIOD / max(angle, 1e-9)
    )
    interpolated = start + fractions[:, None] * (end - start)
    return interpolated / np.linalg.norm(interpolated, axis=1, keepdims=True)
