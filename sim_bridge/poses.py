"""Batched quaternions `[x, y, z, w]`, rotation matrices and poses (position in m, quaternion).

A call of SciPy's `Rotation` costs more than a physics step, and these run for each action chunk.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from transforms3d.quaternions import qmult

IDENTITY_QUATERNION = (0.0, 0.0, 0.0, 1.0)


def _build_product_table() -> np.ndarray:
    """T with `(a * b)[k] = sum a[i] b[j] T[i, j, k]`."""
    basis = np.roll(np.eye(4), 1, axis=1)  # transforms3d puts w first
    return np.array([[np.roll(qmult(a, b), -1) for b in basis] for a in basis])


_PRODUCT = _build_product_table()
_CONJUGATE = np.array([-1.0, -1.0, -1.0, 1.0])
# q v q* is linear in the outer product of q with itself, and so is the rotation matrix.
_OUTER_TO_MATRIX = np.einsum(
    "icm,mjr,j->ijrc", _PRODUCT[:, :3], _PRODUCT[:, :, :3], _CONJUGATE
).reshape(16, 9)
_OUTER_TO_RELATIVE = (_PRODUCT * _CONJUGATE[None, :, None]).reshape(16, 4)


def _compute_outer_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[..., :, None] * second[..., None, :]).reshape(-1, 16)


def convert_to_matrices(quaternions: np.ndarray) -> np.ndarray:
    """Convert unit `quaternions` (..., 4) to rotation matrices (..., 3, 3)."""
    flat_matrices = _compute_outer_products(quaternions, quaternions) @ _OUTER_TO_MATRIX
    return flat_matrices.reshape(*quaternions.shape[:-1], 3, 3)


_SYMMETRIC = _OUTER_TO_MATRIX + _OUTER_TO_MATRIX.reshape(4, 4, 9).swapaxes(0, 1).reshape(16, 9)


def convert_to_quaternions(rotations: np.ndarray) -> np.ndarray:
    """Convert `rotations` (N, 3, 3) to (N, 4), largest component positive (Shepperd's method)."""
    outer = (rotations.reshape(-1, 9) @ _SYMMETRIC.T / 2).reshape(-1, 4, 4) + np.eye(4)  # 4 q q'
    rows = np.arange(len(outer))
    largest_indices = outer.diagonal(axis1=1, axis2=2).argmax(axis=1)
    return (
        outer[rows, largest_indices]
        / (2 * np.sqrt(outer[rows, largest_indices, largest_indices]))[:, None]
    )


def compute_relative_rotations(end: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Compute the rotations from the quaternions `start` to `end`, both (N, 4).

    Returns:
        (N, 3) `2 sin(angle / 2) axis` in base axes: the rotation vector, for small angles.
    """
    relative = _compute_outer_products(end, start) @ _OUTER_TO_RELATIVE
    return relative[:, :3] * np.copysign(2.0, relative[:, 3:])


def multiply_quaternions(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Compute the rotation `second` followed by `first`."""
    return (
        _compute_outer_products(np.asarray(first), np.asarray(second)) @ _PRODUCT.reshape(16, 4)
    )[0]


def build_axis_quaternion(axis: int, angle: float) -> np.ndarray:
    """Build the rotation by `angle` (rad) about `axis`: 0 for x, 1 for y, 2 for z."""
    quaternion = np.array([0.0, 0.0, 0.0, math.cos(angle / 2)])
    quaternion[axis] = math.sin(angle / 2)
    return quaternion


def convert_to_poses(transforms: np.ndarray) -> np.ndarray:
    """Convert homogeneous `transforms` (N, 4, 4) to poses (N, 7)."""
    return np.concatenate(
        [transforms[:, :3, 3], convert_to_quaternions(transforms[:, :3, :3])], axis=1
    )


def compose_poses(parent: np.ndarray, child: ArrayLike) -> np.ndarray:
    """Transform the pose `child` (7,) from the frame `parent` to the base frame."""
    child = np.asarray(child, dtype=float)
    position = parent[:3] + convert_to_matrices(parent[3:]) @ child[:3]
    return np.concatenate([position, multiply_quaternions(parent[3:], child[3:])])


def compute_cross_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute `np.cross(first, second)` along the last axis, with less overhead."""
    pairs = first[..., :, None] * second[..., None, :]
    return (pairs.reshape(-1, 9) @ _LEVI_CIVITA).reshape(pairs.shape[:-1])


_LEVI_CIVITA = _PRODUCT[:3, :3, :3].reshape(9, 3).copy()
