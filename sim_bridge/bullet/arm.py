"""The arm's controller: converts actions to a smooth joint reference within the arm's limits."""

import math
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import GRAVITY
from sim_bridge import poses

SMOOTHING_WINDOW_S = 0.05  # Two moving averages of this length, so the reference lags by as much.
IK_BLOCK_SIZE = 16  # targets solved together, starting from the previous solution
IK_TOLERANCE = 2e-3  # m and rad before the last Newton step, which squares the error
IK_ITERATIONS = 12
TABLE_COLLISION_MESSAGE = "a joint of the arm hit the table"
_DAMPING = 1e-5 * np.eye(6)


@dataclass(frozen=True)
class ReferenceTrajectory:
    """The joint reference for N physics steps."""

    joints: np.ndarray  # (N, dof) rad, after each step
    tool_poses: np.ndarray  # (N + 2, 7) in the base frame, starting two steps earlier
    link_poses: np.ndarray  # (N, dof, 4, 4)
    torques: np.ndarray  # (N, dof) N m to move the arm and the empty gripper
    action_end_steps: np.ndarray  # (L,) the step count at which each action ends


def compute_joint_deltas(jacobians: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Solve damped least squares: dq = J' (J J' + 1e-5 I)^-1 e.

    Args:
        jacobians: (N, 6, dof) tool Jacobians in base axes.
        errors: (N, 6) tool displacements in base axes, in m and rad.

    Returns:
        (N, dof) joint displacements in rad.
    """
    transposed = jacobians.swapaxes(-1, -2)
    weights = np.linalg.solve(jacobians @ transposed + _DAMPING, errors[..., None])
    return (transposed @ weights)[..., 0]


def compute_tool_wrenches(jacobians: np.ndarray, joint_torques: np.ndarray) -> np.ndarray:
    """Solve J' w = tau by damped least squares: w = (J J' + 1e-5 I)^-1 J tau.

    Args:
        jacobians: (N, 6, dof) tool Jacobians in base axes.
        joint_torques: (N, dof) external torques in N m.

    Returns:
        (N, 6) force (N) and torque (N m) at the tool point, in base axes.
    """
    gram = jacobians @ jacobians.swapaxes(-1, -2) + _DAMPING
    return np.linalg.solve(gram, jacobians @ joint_torques[..., None])[..., 0]


def compute_pose_errors(target_poses: np.ndarray, actual_poses: np.ndarray) -> np.ndarray:
    """Compute the displacement from `actual_poses` to `target_poses`, both (N, 7).

    Returns:
        (N, 6) translation (m), then rotation (rad), in base axes.
    """
    rotations = poses.compute_relative_rotations(target_poses[:, 3:], actual_poses[:, 3:])
    return np.concatenate([target_poses[:, :3] - actual_poses[:, :3], rotations], axis=1)


class ArmController:
    """Plans the joint reference of the arm in `profile`, sampled each `time_step` (s)."""

    def __init__(self, profile: Profile, time_step: float) -> None:
        self._profile, self._time_step = profile, time_step
        self._lower_limits, self._upper_limits = profile.position_limits.T
        self._link_to_tool = profile.chain.flange @ profile.chain.tool
        window = np.ones(max(1, round(SMOOTHING_WINDOW_S / time_step)))
        self._kernel = np.convolve(window, window) / len(window) ** 2
        # Each link's mass sits halfway to the next joint; the gripper's joins the last link's.
        self._masses = profile.link_masses.copy()
        self._masses[-1] += profile.gripper.mass
        centres = np.append(profile.chain.origins[1:, :, 3], [[0, 0, 0, 1.0]], axis=0)
        centres[:, :3] /= 2
        gripper_centre = profile.chain.flange @ [*profile.gripper.com, 1.0]
        centres[-1, :3] = gripper_centre[:3] * profile.gripper.mass / self._masses[-1]
        self._mass_centres = centres
        self._distal_link_mask = np.triu(np.ones((profile.chain.dof,) * 2))
        heights = profile.chain.link_poses(profile.home)[:, 2, 3]
        self._min_link_heights = np.where(
            heights > profile.link_radius, profile.link_radius, -np.inf
        )
        self.hold_position(profile.home)

    @property
    def joint_target(self) -> np.ndarray:
        """(dof,) the joint positions (rad) that the last action commanded."""
        return self._recent_targets[-1]

    def hold_position(self, joints: np.ndarray) -> None:
        """Stop at `joints` (rad), and discard all earlier actions."""
        self._recent_targets = np.tile(joints, (len(self._kernel) + 1, 1))

    def solve_inverse_kinematics(self, targets: np.ndarray) -> np.ndarray:
        """Solve for the tool poses `targets`, (L, 7) in the base frame.

        Returns:
            (L, dof) joint positions in rad, as close as the reach and the joint limits allow.
        """
        solutions = [self.joint_target[None]]
        for block_start in range(0, len(targets), IK_BLOCK_SIZE):
            block_targets = targets[block_start : block_start + IK_BLOCK_SIZE]
            joints = np.repeat(solutions[-1][-1:], len(block_targets), axis=0)
            for _ in range(IK_ITERATIONS):
                tools, jacobians = self._profile.chain.compute_tool_poses_and_jacobian(joints)
                errors = compute_pose_errors(block_targets, poses.convert_to_poses(tools))
                deltas = compute_joint_deltas(jacobians, errors)
                deltas /= np.maximum(1.0, 2 * np.abs(deltas).max(axis=1, keepdims=True))
                joints = np.minimum(
                    np.maximum(joints + deltas, self._lower_limits), self._upper_limits
                )
                if np.abs(errors).max() < IK_TOLERANCE:
                    break
            solutions.append(joints)
        return np.concatenate(solutions[1:])

    def plan_trajectory(
        self, targets: np.ndarray, period: float, max_duration: float
    ) -> ReferenceTrajectory:
        """Plan a reference through joint targets, slowed where a speed limit requires it.

        Args:
            targets: (L, dof) joint positions in rad. They are clipped to the joint limits.
            period: Nominal time between targets, in s.
            max_duration: Time in s at which the trajectory is truncated.
        """
        knots = np.concatenate(
            [self._recent_targets[-1:], np.clip(targets, self._lower_limits, self._upper_limits)]
        )
        min_durations = (np.abs(knots[1:] - knots[:-1]) / self._profile.speed_limits).max(axis=1)
        end_steps = np.cumsum(np.maximum(min_durations, period)) / self._time_step
        step_count = max(1, math.ceil(end_steps[-1] - 1e-6))
        end_steps *= step_count / end_steps[-1]
        step_count = min(step_count, math.ceil(max_duration / self._time_step))
        knot_positions = np.interp(
            np.arange(1, step_count + 1), [0, *end_steps], np.arange(len(knots))
        )
        knot_indices = np.minimum(knot_positions.astype(int), len(knots) - 2)
        interpolated = knots[knot_indices] + (knot_positions - knot_indices)[:, None] * (
            knots[knot_indices + 1] - knots[knot_indices]
        )

        history = np.concatenate([self._recent_targets, interpolated])
        self._recent_targets = history[-len(self._recent_targets) :]
        joints = np.stack([np.convolve(joint, self._kernel, "valid") for joint in history.T], 1)
        links = self._profile.chain.link_poses(joints)
        return ReferenceTrajectory(
            joints=joints[2:],
            tool_poses=poses.convert_to_poses(links[:, -1] @ self._link_to_tool),
            link_poses=links[2:],
            torques=self._compute_unloaded_torques(links),
            action_end_steps=np.rint(end_steps).astype(int),
        )

    def find_overload(
        self,
        trajectory: ReferenceTrajectory,
        step_index: int,
        wrench: np.ndarray,
        link_torques: np.ndarray | float = 0.0,
    ) -> str:
        """Return the cause of a protective stop, or "" if there is none.

        Args:
            trajectory: The reference that the arm follows.
            step_index: The current step of `trajectory`.
            wrench: (6,) external force (N) and torque (N m) at the tool point, in base axes.
            link_torques: (dof,) N m on the joints, from a contact of a link.
        """
        links = trajectory.link_poses[step_index]
        if (links[:, 2, 3] < self._min_link_heights).any():
            return TABLE_COLLISION_MESSAGE
        levers = trajectory.tool_poses[step_index + 2, :3] - links[:, :3, 3]
        moments = poses.compute_cross_product(levers, wrench[:3]) + wrench[3:]
        external_torques = (links[:, :3, 2] * moments).sum(axis=1) + link_torques
        torques = np.abs(trajectory.torques[step_index] - external_torques)
        limits = self._profile.torque_limits
        index = int((torques / limits).argmax())
        if torques[index] <= limits[index]:
            return ""
        name = self._profile.joint_names[index]
        return f"{name} needs {torques[index]:.1f} Nm, over its limit of {limits[index]:g} Nm"

    def compute_safe_load(self, trajectory: ReferenceTrajectory) -> float:
        """Compute a force (N) under which no joint is overloaded anywhere on `trajectory`.

        The force may come with a torque of 0.1 m times its magnitude. The result is negative if
        a joint reaches the table.
        """
        if (trajectory.link_poses[..., 2, 3] < self._min_link_heights).any():
            return -1.0
        levers = trajectory.tool_poses[2:, None, :3] - trajectory.link_poses[..., :3, 3]
        lever_lengths = np.sqrt(np.einsum("nji,nji->nj", levers, levers)) + 0.1
        return float(
            ((self._profile.torque_limits - np.abs(trajectory.torques)) / lever_lengths).min()
        )

    def _compute_unloaded_torques(self, links: np.ndarray) -> np.ndarray:
        """Newton-Euler for point masses: (N - 2, dof) from the links' poses at N steps."""
        centres = np.einsum("njab,jb->nja", links[:, :, :3], self._mass_centres)
        forces = (centres[2:] - 2 * centres[1:-1] + centres[:-2]) / self._time_step**2
        forces[..., 2] += GRAVITY
        forces *= self._masses[:, None]
        moments = self._distal_link_mask @ poses.compute_cross_product(centres[2:], forces)
        moments -= poses.compute_cross_product(links[2:, :, :3, 3], self._distal_link_mask @ forces)
        return np.einsum("nja,nja->nj", links[2:, :, :3, 2], moments)
