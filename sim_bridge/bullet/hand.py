"""The hand in Bullet: a gripper, attached to the arm's reference by the arm's stiffness.

In contact, a position-controlled arm acts as a stiff spring behind an effective mass. Simulating
that, instead of seven motors, gives contact forces that rise as a real arm's do.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.units import GRAVITY
from sim_bridge import poses
from sim_bridge.bullet.client import BulletClient
from sim_bridge.bullet.gripper import EFFECTIVE_INERTIA, EFFECTIVE_MASS, SimulatedGripper

DAMPING_RATIO = 0.7
SENSOR_TIME_CONSTANT_S = 0.005  # of a first-order lag

# The columns of a state row, in base axes. The wrench is the external one on the hand.
TOOL, WRENCH, ACCELERATION = slice(0, 7), slice(7, 13), slice(13, 16)
ANGULAR_VELOCITY, ANGULAR_ACCELERATION = slice(16, 19), slice(19, 22)
WIDTH, WIDTH_RATE, OBJECT = 22, 23, slice(24, 31)
COLUMN_COUNT = 31


@dataclass(frozen=True)
class Stiffness:
    """The Cartesian stiffness between the arm's reference and the hand."""

    linear: float  # N/m
    angular: float  # N m/rad

    @property
    def damping(self) -> tuple[float, float]:
        return (
            2 * DAMPING_RATIO * math.sqrt(self.linear * EFFECTIVE_MASS),
            2 * DAMPING_RATIO * math.sqrt(self.angular * EFFECTIVE_INERTIA),
        )

    def compute_feedforward(
        self, tool_poses: np.ndarray, widths: np.ndarray, time_step: float
    ) -> list[list[float]]:
        """Compute each step's terms of the servo law that are independent of the state.

        The finite differences match Bullet's semi-implicit Euler, so free motion has no error.

        Args:
            tool_poses: (N + 2, 7) in the base frame: two earlier poses, then one for each step.
            widths: (N,) commanded gripper widths in m.
            time_step: Physics step in s.
        """
        velocity = (tool_poses[1:, :3] - tool_poses[:-1, :3]) / time_step
        angular_velocity = (
            poses.compute_relative_rotations(tool_poses[1:, 3:], tool_poses[:-1, 3:]) / time_step
        )
        linear, angular = self.damping
        force = self.linear * tool_poses[1:-1, :3] + linear * velocity[:-1]
        force += EFFECTIVE_MASS / time_step * (velocity[1:] - velocity[:-1])
        force[:, 2] += EFFECTIVE_MASS * GRAVITY
        torque = angular * angular_velocity[:-1] + EFFECTIVE_INERTIA / time_step * (
            angular_velocity[1:] - angular_velocity[:-1]
        )
        return np.concatenate(
            [force, torque, tool_poses[1:-1, 3:], widths[:, None]], axis=1
        ).tolist()


class SimulatedHand:
    """Steps the world, and logs the state of the hand and the object."""

    def __init__(
        self,
        bullet: BulletClient,
        gripper: SimulatedGripper,
        stiffness: Stiffness,
        pose: np.ndarray,
        object_body: int,
    ) -> None:
        """Start `gripper` at rest at `pose`. OBJECT logs `object_body`'s centre of mass."""
        self._bullet, self.gripper, self._stiffness = bullet, gripper, stiffness
        self._object_body = object_body
        position, orientation = bullet.getBasePositionAndOrientation(object_body)
        at_rest = [0.0] * (WIDTH - TOOL.stop)
        self.state_row = (
            *pose.tolist(),
            *at_rest,
            gripper.commanded_width,
            0.0,
            *position,
            *orientation,
        )
        self._velocity = (0.0, 0.0, 0.0)

    def run_steps(
        self,
        feedforward: Sequence[list[float]],
        log: list[float],
        after_step: Callable[[tuple], bool],
    ) -> None:
        """Step the physics. This loop dominates a trial's cost, so it uses floats and local names.

        Args:
            feedforward: One row of `Stiffness.compute_feedforward` for each step.
            log: Extended by each step's state row.
            after_step: Called with each state row. True stops the loop.
        """
        bullet, body, object_body = self._bullet, self.gripper.body, self._object_body
        apply_force, apply_torque, step_simulation = (
            bullet.applyExternalForce,
            bullet.applyExternalTorque,
            bullet.stepSimulation,
        )
        get_pose, get_velocity = bullet.getBasePositionAndOrientation, bullet.getBaseVelocity
        apply_command, read_width = self.gripper.apply_command, self.gripper.read_width
        world_frame = bullet.WORLD_FRAME
        spring, angular_spring = self._stiffness.linear, 2 * self._stiffness.angular
        damper, angular_damper = self._stiffness.damping
        rate, weight = 1 / bullet.time_step, EFFECTIVE_MASS * GRAVITY
        blend = bullet.time_step / (SENSOR_TIME_CONSTANT_S + bullet.time_step)
        x, y, z, qx, qy, qz, qw, fx, fy, fz, tx, ty, tz, ax, ay, az = self.state_row[:16]
        wx, wy, wz, bx, by, bz = self.state_row[16:22]
        vx, vy, vz = self._velocity
        for ux, uy, uz, cx, cy, cz, rx, ry, rz, rw, commanded_width in feedforward:
            apply_command(commanded_width, object_body)
            ux -= spring * x + damper * vx
            uy -= spring * y + damper * vy
            uz -= spring * z + damper * vz
            gain = angular_spring if rx * qx + ry * qy + rz * qz + rw * qw > 0 else -angular_spring
            cx += gain * (rx * qw - rw * qx - ry * qz + rz * qy) - angular_damper * wx
            cy += gain * (ry * qw - rw * qy - rz * qx + rx * qz) - angular_damper * wy
            cz += gain * (rz * qw - rw * qz - rx * qy + ry * qx) - angular_damper * wz
            apply_force(body, -1, (ux, uy, uz), (x, y, z), world_frame)
            apply_torque(body, -1, (cx, cy, cz), world_frame)
            step_simulation()
            (x, y, z), (qx, qy, qz, qw) = get_pose(body)
            (nx, ny, nz), (ox, oy, oz) = get_velocity(body)
            width, width_rate = read_width()
            # The acceleration that the servo does not explain is due to the external wrench.
            dx, dy, dz = (nx - vx) * rate, (ny - vy) * rate, (nz - vz) * rate
            fx += blend * (EFFECTIVE_MASS * dx - ux - fx)
            fy += blend * (EFFECTIVE_MASS * dy - uy - fy)
            fz += blend * (EFFECTIVE_MASS * dz - uz + weight - fz)
            tx += blend * (EFFECTIVE_INERTIA * (ox - wx) * rate - cx - tx)
            ty += blend * (EFFECTIVE_INERTIA * (oy - wy) * rate - cy - ty)
            tz += blend * (EFFECTIVE_INERTIA * (oz - wz) * rate - cz - tz)
            ax += blend * (dx - ax)
            ay += blend * (dy - ay)
            az += blend * (dz - az)
            bx += blend * ((ox - wx) * rate - bx)
            by += blend * ((oy - wy) * rate - by)
            bz += blend * ((oz - wz) * rate - bz)
            vx, vy, vz, wx, wy, wz = nx, ny, nz, ox, oy, oz
            object_position, object_orientation = get_pose(object_body)
            self.state_row = row = (
                (x, y, z, qx, qy, qz, qw, fx, fy, fz, tx, ty, tz, ax, ay, az)
                + (wx, wy, wz, bx, by, bz, width, width_rate)
                + (object_position + object_orientation)
            )
            log += row
            if after_step(row):
                break
        self._velocity = (vx, vy, vz)
