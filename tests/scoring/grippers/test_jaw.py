import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from robogate_ros.scoring.closure import Contacts, compute_primitive_wrenches, epsilon
from robogate_ros.scoring.grippers.jaw import MEAN_RADIUS, ParallelJawModel

CENTRE = np.zeros(3)
JAW = ParallelJawModel(friction=0.6, grip_force=25.0, half_pad=0.01)


@settings(max_examples=25)
@given(st.floats(0.02, 2.0), st.floats(0.005, 0.085), st.floats(0.004, 0.02))
def test_closed_form_epsilon_matches_the_convex_hull(friction, width, half_pad):
    jaw = ParallelJawModel(friction, 20.0, half_pad)
    expected = epsilon(jaw.compute_contacts(width), CENTRE)
    assert jaw.compute_epsilon(width) == pytest.approx(expected, rel=0.01)


def solve_load_factor(wrenches, normal_constraints, normal_forces, load):
    """Maximize the multiple of `load` that `wrenches` balance with the given normal forces."""
    matrix = np.block(
        [[wrenches.T, load[:, None]], [normal_constraints, np.zeros((len(normal_forces), 1))]]
    )
    cost = np.r_[np.zeros(len(wrenches)), -1]
    return linprog(cost, A_eq=matrix, b_eq=np.r_[np.zeros(6), normal_forces]).x[-1]


def test_load_margin_matches_a_linear_program_over_soft_fingers():
    directions = np.random.default_rng(0).normal(size=(1500, 3))
    directions *= JAW.friction / np.linalg.norm(directions, axis=1, keepdims=True)
    shear_x, shear_z, torsion = directions.T * np.array([[1], [1], [MEAN_RADIUS * JAW.half_pad]])
    zero = np.zeros(len(directions))
    wrenches = np.vstack([np.c_[shear_x, zero + s, shear_z, zero, torsion, zero] for s in (-1, 1)])
    total_normal_force = np.ones((1, len(wrenches)))
    for load in np.random.default_rng(1).normal(size=(12, 6)) * [5, 8, 5, 0, 0.07, 0]:
        expected = solve_load_factor(wrenches, total_normal_force, [2 * JAW.grip_force], load)
        assert JAW.compute_load_margin(load) == pytest.approx(expected, rel=0.015)


def test_load_margin_approximates_a_linear_program_over_uniform_pressure():
    grid = (np.arange(8) - 3.5) / 4 * JAW.half_pad
    points = np.array([[x, y, z] for y in (-0.02, 0.02) for x in grid for z in grid])
    pads = Contacts(points, -points * [0, 1, 0], JAW.friction)
    wrenches = compute_primitive_wrenches(pads, CENTRE, edges=24)
    pressures = np.kron(np.eye(len(points)), np.ones(24)) * np.abs(wrenches[:, 1])
    normal_forces = np.full(len(points), 2 * JAW.grip_force / len(points))
    pure_loads = np.diag([9.0, 0, 9, 0, 0.1, 0])[[0, 2, 4]]
    mixed_loads = np.random.default_rng(2).normal(size=(8, 6)) * [5, 0, 5, 0, 0.04, 0]
    for loads, tolerance in ((pure_loads, 0.015), (mixed_loads, 0.09)):
        for load in loads:
            expected = solve_load_factor(wrenches, pressures, normal_forces, load)
            assert JAW.compute_load_margin(load) == pytest.approx(expected, rel=tolerance)
