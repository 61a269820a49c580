import numpy as np
from scipy.spatial.transform import Rotation

from sim_bridge import poses

RNG = np.random.default_rng(0)
HALF_TURNS = np.eye(4)[:3]
FIRST, SECOND = (Rotation.from_quat([*RNG.normal(size=(50, 4)), *HALF_TURNS]) for _ in range(2))


def test_conversions_match_scipy():
    assert np.allclose(poses.convert_to_matrices(FIRST.as_quat()), FIRST.as_matrix())
    agreement = (poses.convert_to_quaternions(FIRST.as_matrix()) * FIRST.as_quat()).sum(axis=1)
    assert np.allclose(np.abs(agreement), 1)


def test_small_relative_rotation_equals_rotation_vector():
    rotation_vectors = 1e-3 * RNG.normal(size=(len(FIRST), 3))
    rotated = (Rotation.from_rotvec(rotation_vectors) * FIRST).as_quat()
    assert np.allclose(
        poses.compute_relative_rotations(-rotated, FIRST.as_quat()), rotation_vectors, atol=1e-8
    )


def test_pose_composition_equals_transform_product():
    parent, child = np.r_[1, 2, 3, FIRST[0].as_quat()], np.r_[4, 5, 6, SECOND[0].as_quat()]
    composed = poses.compose_poses(parent, child)
    assert np.allclose(composed[:3], parent[:3] + FIRST[0].apply(child[:3]))
    assert np.allclose(poses.convert_to_matrices(composed[3:]), (FIRST[0] * SECOND[0]).as_matrix())


def test_cross_product_broadcasts_like_numpy():
    first, second = RNG.normal(size=3), RNG.normal(size=(4, 5, 3))
    assert np.allclose(poses.compute_cross_product(first, second), np.cross(first, second))
