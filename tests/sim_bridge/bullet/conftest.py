from functools import cache

import pytest

from robogate_ros.domain.robot import load_profile
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert


@pytest.fixture(scope="session")
def get_cell():
    """`get_cell("ur5e", "insert")`: one cell of each kind, reused by every test."""
    cells = []

    @cache
    def create_cell(arm="ur5e", task="pick_place", **options):
        cells.append(Cell(load_profile(arm), task, **options))
        return cells[-1]

    yield create_cell
    for cell in cells:
        cell.close()


@pytest.fixture(scope="session")
def run_expert(get_cell):
    """The expert's episode under the conditions given by keyword."""

    def run_episode(arm="ur5e", task="pick_place", seed=0, record=False, **conditions):
        return get_cell(arm, task).run(conditions, seed, ScriptedExpert(task), record)

    return run_episode


class FunctionPolicy:
    """A policy from a function of the observation."""

    def __init__(self, act, cameras=None):
        self.act, self.cameras = act, cameras

    def reset(self, seed):
        pass


@pytest.fixture(scope="session")
def build_policy():
    return FunctionPolicy
