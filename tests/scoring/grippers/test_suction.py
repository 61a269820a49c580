"""The load margin of suction cups, against a linear program over point contacts on their lips."""

import numpy as np
import pytest
from scipy.optimize import linprog

from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.grippers.model import MAX_LOAD_MARGIN
from robogate_ros.scoring.grippers.suction import SuctionCupModel

ONE_CUP = SuctionCupModel(suction_force=40.0, radius=0.015, friction=0.6)
THREE_CUPS = SuctionCupModel(90.0, 0.01, 0.5, ((0.05, 0.0), (-0.02, 0.04), (0.0, -0.01)))


def solve_load_margin(cups, load):
    """Maximize the load's factor, with each contact force inside its friction cone."""
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])
    centres = np.pad(cups.cup_positions, ((0, 0), (0, 1)))
    points = (centres[:, None] + cups.radius * circle).reshape(-1, 1, 3)
    cone_edges = np.broadcast_to(cups.friction * circle + [0, 0, 1], (len(points), 36, 3))
    contact_wrenches = np.concatenate([cone_edges, np.cross(points, cone_edges)], axis=-1)
    suction = np.array([0, 0, -cups.suction_force])
    suction_wrench = np.concatenate([suction, np.cross(centres.mean(axis=0), suction)])
    columns = np.vstack([load, contact_wrenches.reshape(-1, 6)]).T
    return linprog(-np.eye(columns.shape[1])[0], A_eq=columns, b_eq=-suction_wrench).x[0]


@pytest.mark.parametrize(
    ("cups", "load"),
    [
        (ONE_CUP, [0, 0, 10, 0, 0, 0]),
        (ONE_CUP, [3, -4, 0, 0, 0, 0]),
        (ONE_CUP, [3, -4, 8, 0, 0, 0]),
        (ONE_CUP, [6, 0, -5, 0, 0, 0]),
        (ONE_CUP, [0, 0, 5, 0, 0, 0.05]),
        (ONE_CUP, [0, 0, 5, 0.1, -0.2, 0]),
        (THREE_CUPS, [0, 0, 20, 0, 0, 0]),
        (THREE_CUPS, [0, 0, 10, 0.5, 0.2, 0]),
        (THREE_CUPS, [0, 0, 10, -0.5, 0.7, 0]),
    ],
)
def test_margin_equals_the_linear_program(cups, load):
    expected = solve_load_margin(cups, load)
    assert cups.compute_load_margin(np.array(load)) == pytest.approx(expected, rel=0.01)


def test_margin_equals_the_linear_program_for_any_force_on_an_object_below_the_cup():
    rng = np.random.default_rng(0)
    forces = rng.normal([0, 0, 5], 3, (10, 3))
    centres = rng.uniform(0, [0, 0, 0.06], (10, 3))
    loads = np.hstack([forces, np.cross(centres, forces)])
    expected = [solve_load_margin(ONE_CUP, load) for load in loads]
    assert ONE_CUP.compute_load_margin(loads) == pytest.approx(expected, rel=0.01)


def test_margin_equals_the_linear_program_under_shear_peel_and_torsion_together():
    loads = np.random.default_rng(0).normal([0, 0, 4, 0, 0, 0], [3, 3, 1, 0.1, 0.1, 0.04], (15, 6))
    expected = [solve_load_margin(ONE_CUP, load) for load in loads]
    assert ONE_CUP.compute_load_margin(loads) == pytest.approx(expected, rel=0.01)


def test_unknown_load_has_an_unknown_margin():
    loads = np.array([[np.nan, 0, 10, 0, 0, 0], [0, 0, 10, 0, 0, 0]])
    assert ONE_CUP.compute_load_margin(loads) == pytest.approx([np.nan, 4], nan_ok=True)


def test_margin_equals_the_sizing_formulas_of_a_horizontal_and_a_vertical_cup():
    mass, acceleration = 0.8, 4.0
    hanging = np.array([mass * acceleration, 0, mass * GRAVITY, 0, 0, 0])
    sideways = np.array([mass * (GRAVITY + acceleration), 0, 0, 0, 0, 0])
    required_forces = [
        mass * (GRAVITY + acceleration / ONE_CUP.friction),
        mass * (GRAVITY + acceleration) / ONE_CUP.friction,
    ]
    margins = ONE_CUP.compute_load_margin(np.stack([hanging, sideways]))
    assert ONE_CUP.suction_force / margins == pytest.approx(required_forces)


def test_load_that_presses_the_object_on_the_cup_has_the_maximum_margin():
    loads = np.array([[0, 0, -50, 0, 0, 0], [0, 0, 0, 0, 0, 0]])
    assert ONE_CUP.compute_load_margin(loads).tolist() == [MAX_LOAD_MARGIN] * 2
