"""Forward kinematics of a serial arm, vectorized over configurations, in metres and radians."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from transforms3d.euler import euler2mat


def build_transform(
    xyz: Sequence[float] = (0, 0, 0), rpy: Sequence[float] = (0, 0, 0)
) -> np.ndarray:
    """Return the 4x4 homogeneous transform of a URDF origin.

    Args:
        xyz: The translation in the parent frame, in m.
        rpy: Roll, pitch and yaw about the parent's fixed axes, in rad.
    """
    pose = np.eye(4)
    pose[:3, :3] = euler2mat(*rpy)
    pose[:3, 3] = xyz
    return pose


@dataclass(frozen=True, eq=False)
class KinematicChain:
    """Revolute joints, each of which rotates about the z axis of its own frame.

    The pose of link i in the level frame is `origins[0] Rz(q0) ... origins[i] Rz(qi)`. That is the
    base frame, turned by `mounting` so that its z axis points up. All methods take the joint
    positions `q` in radians as (N, dof), or as (dof,) for a result without the leading axis.
    """

    origins: np.ndarray  # (dof, 4, 4): each joint's frame in the preceding link
    flange: np.ndarray  # (4, 4): the flange in the last link
    tool: np.ndarray  # (4, 4): the tool centre point in the flange
    # (3, 3): the rotation from the base frame to the level frame. `origins[0]` includes it.
    mounting: np.ndarray = field(default_factory=lambda: np.eye(3))

    @property
    def dof(self) -> int:
        """The number of joints."""
        return len(self.origins)

    def tool_poses(self, q: ArrayLike) -> np.ndarray:
        """Return the (N, 4, 4) poses of the tool centre point in the level frame at `q`."""
        q = np.asarray(q, dtype=float)
        for last_link in self._iterate_link_poses(q):  # noqa: B007
            pass
        tool = _compose_transform(last_link, self.flange @ self.tool)
        return _append_homogeneous_row(tool).reshape(*q.shape[:-1], 4, 4)

    def link_poses(self, q: ArrayLike) -> np.ndarray:
        """Return the (N, dof, 4, 4) poses of the links in the level frame at `q`."""
        q = np.asarray(q, dtype=float)
        links = np.stack(list(self._iterate_link_poses(q)), axis=1)
        return _append_homogeneous_row(links).reshape(*q.shape, 4, 4)

    def compute_jacobian(self, q: ArrayLike) -> np.ndarray:
        """Return the (N, 6, dof) geometric Jacobian of the tool centre point at `q`.

        Its rows are the linear and then the angular velocity, along the level frame's axes.
        """
        return self.compute_tool_poses_and_jacobian(q)[1]

    def compute_tool_poses_and_jacobian(self, q: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the tool poses and the Jacobian at `q` from one pass, for inverse kinematics."""
        links = self.link_poses(q)
        tool = links[..., -1, :, :] @ (self.flange @ self.tool)
        axes = links[..., :3, 2]
        levers = tool[..., None, :3, 3] - links[..., :3, 3]
        # axes x levers. For one pose, np.cross would take longer than the rest of this method.
        yzx, zxy = [1, 2, 0], [2, 0, 1]
        linear = axes[..., yzx] * levers[..., zxy] - axes[..., zxy] * levers[..., yzx]
        return tool, np.concatenate([linear, axes], axis=-1).swapaxes(-1, -2)

    def _iterate_link_poses(self, q: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the top three rows of each link's pose, as (N, 3, 4)."""
        if q.shape[-1] != self.dof:
            raise ValueError(f"expected {self.dof} joint positions, got {q.shape[-1]}")
        phasors = np.exp(-1j * q.reshape(-1, self.dof).T)[..., None]
        poses = np.repeat(self.origins[:1, :3], phasors.shape[1], axis=0)
        for joint_index, phasor in enumerate(phasors):
            if joint_index:
                poses = _compose_transform(poses, self.origins[joint_index])
            # Right-multiplying by Rz(q) multiplies the columns (x + iy) by exp(-iq).
            poses.view(complex)[..., 0] *= phasor
            yield poses


def _compose_transform(poses: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Right-multiply (N, 3, 4) `poses` by one 4x4 `transform`, as a single matrix product."""
    return poses.reshape(-1, 4).dot(transform).reshape(-1, 3, 4)


def _append_homogeneous_row(top_rows: np.ndarray) -> np.ndarray:
    poses = np.zeros((*top_rows.shape[:-2], 4, 4))
    poses[..., :3, :] = top_rows
    poses[..., 3, 3] = 1.0
    return poses
