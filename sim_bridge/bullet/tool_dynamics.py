"""What the motion of the tool and the arm adds to the wrench that a driver publishes."""

import numpy as np

from robogate_ros.domain.robot import Profile
from sim_bridge import poses
from sim_bridge.bullet.arm import compute_tool_wrenches

# The Coulomb friction that a joint-torque estimate leaves in, as a fraction of the torque limit.
# The size is an assumption: on a Franka arm it gives up to about 1 N at the tool.
RESIDUAL_FRICTION_FRACTION = 0.0005
FRICTION_SATURATION_SPEED = 0.05  # rad/s


class ToolInertia:
    """The gripper of `profile` as a rigid body, with the inertia tensor of its palm's box."""

    def __init__(self, profile: Profile) -> None:
        gripper = profile.gripper
        self._mass = gripper.mass
        self._centre = np.linalg.solve(profile.chain.tool, [*gripper.com, 1])[:3]
        squared_sides = np.square(gripper.palm)
        self._principal_moments = gripper.mass * (squared_sides.sum() - squared_sides) / 12

    def compute_inertial_wrench(
        self,
        acceleration: np.ndarray,
        angular_velocity: np.ndarray,
        angular_acceleration: np.ndarray,
    ) -> np.ndarray:
        """Apply the Newton-Euler equations. All vectors are (N, 3), along the tool's axes.

        With the centre of mass at c, f = -m (a + alpha x c + omega x (omega x c)), and the torque
        is c x f - I alpha - omega x I omega.

        Args:
            acceleration: a, of the tool point, in m/s^2.
            angular_velocity: omega, in rad/s.
            angular_acceleration: alpha, in rad/s^2.

        Returns:
            (N, 6) force in N, and torque in N m about the tool point.
        """
        cross, centre = poses.compute_cross_product, self._centre
        force = -self._mass * (
            acceleration
            + cross(angular_acceleration, centre)
            + cross(angular_velocity, cross(angular_velocity, centre))
        )
        torque = cross(centre, force) - self._principal_moments * angular_acceleration
        torque -= cross(angular_velocity, self._principal_moments * angular_velocity)
        return np.concatenate([force, torque], axis=1)


def is_estimated_from_joint_torques(profile: Profile) -> bool:
    """Return whether the arm of `profile` estimates its wrench, having no sensor at the wrist."""
    return profile.family == "franka"


def compute_estimation_error(
    profile: Profile, joints: np.ndarray, velocities: np.ndarray, link_torques: np.ndarray
) -> np.ndarray:
    """Compute the wrench that a joint-torque estimate attributes to the tool, but acts elsewhere.

    Args:
        profile: The arm.
        joints: (N, dof) positions in rad.
        velocities: (N, dof) in rad/s, which set the direction of the joints' friction.
        link_torques: (N, dof) N m on the joints, from contacts of the links.

    Returns:
        (N, 6) force in N and torque in N m about the tool point, in base axes.
    """
    friction = RESIDUAL_FRICTION_FRACTION * profile.torque_limits
    torques = link_torques - friction * np.tanh(velocities / FRICTION_SATURATION_SPEED)
    return compute_tool_wrenches(profile.chain.compute_jacobian(joints), torques)
