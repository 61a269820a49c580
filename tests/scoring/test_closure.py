import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robogate_ros.scoring.closure import (
    Contacts,
    compute_cone_edges,
    compute_inscribed_radius,
    compute_primitive_wrenches,
    epsilon,
)
from robogate_ros.scoring.grippers.jaw import ParallelJawModel

CENTRE = np.zeros(3)


def test_inscribed_radius_of_a_cross_polytope_and_a_box():
    assert compute_inscribed_radius(np.vstack([np.eye(6), -np.eye(6)])) == pytest.approx(6**-0.5)
    box = np.array([[x, y, z] for x in (-1, 3) for y in (-2, 2) for z in (-2, 2)], float)
    assert compute_inscribed_radius(box) == pytest.approx(1.0)
    assert compute_inscribed_radius(box + np.array([1, 0, 0])) == 0  # the origin is on a facet
    assert compute_inscribed_radius(box + np.array([2, 0, 0])) == 0


def test_cone_edges_are_unit_forces_at_the_friction_angle():
    normals = Rotation.random(5, random_state=0).apply([0, 0, 1])
    edges = compute_cone_edges(Contacts(np.zeros((5, 3)), normals, 0.4))
    assert np.linalg.norm(edges, axis=2) == pytest.approx(1)
    assert np.einsum("kej,kj->ke", edges, normals) == pytest.approx(math.cos(math.atan(0.4)))


def test_epsilon_is_zero_for_two_point_contacts_and_for_frictionless_pads():
    points = np.array([[0, -0.02, 0], [0, 0.02, 0]])
    assert epsilon(Contacts(points, -points / 0.02, 1.0), CENTRE) == 0
    assert epsilon(ParallelJawModel(0.0, 20, 0.01).compute_contacts(0.04), CENTRE) == 0


def test_epsilon_is_zero_for_contacts_on_one_side():
    pads = ParallelJawModel(0.6, 25.0, 0.01).compute_contacts(0.04)
    assert epsilon(Contacts(pads.points, np.tile([0.0, 1, 0], (8, 1)), 0.6), CENTRE) == 0


def test_epsilon_is_the_minimum_of_the_support_function():
    points = Rotation.random(6, random_state=2).apply([0, 0, 1.0])
    contacts = Contacts(points, -points, 0.8)
    wrenches, value = compute_primitive_wrenches(contacts, CENTRE), epsilon(contacts, CENTRE)
    directions = np.random.default_rng(1).normal(size=(100_000, 6))
    supports = (directions @ wrenches.T).max(axis=1) / np.linalg.norm(directions, axis=1)
    assert 0 < value <= supports.min() < 1.6 * value
