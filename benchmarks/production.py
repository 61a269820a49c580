"""The simulator as a cycling cell, without ROS: one continuous stream for a watcher."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from robogate_ros import Campaign, Spec
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals
from sim_bridge.cell import Cell
from sim_bridge.episode import GroundTruth
from sim_bridge.executors import open_executor
from sim_bridge.expert import ScriptedExpert
from sim_bridge.runner import run_campaign

CHUNK_DURATION_S = 0.5


def certify_policy(spec: Spec, directory: Path, seed: int) -> Path:
    """Run the campaign of `spec` with `seed` on the simulator, and return its `directory`."""
    with (
        open_executor(spec) as executor,
        Campaign.open(directory, spec, seed=seed, repeatable=True) as campaign,
    ):
        run_campaign(campaign, executor, on_trial=lambda trial: None)
    return directory


class ProductionSimulator:
    """Runs the scripted expert on the robot and the task of `spec`."""

    def __init__(self, spec: Spec) -> None:
        self._cell = Cell(load_profile(spec.robot), spec.task)
        self._policy = ScriptedExpert(spec.task)
        self.ground_truth: GroundTruth | None = None  # of the last cycle

    def run_cycle(self, conditions: Mapping[str, Any], seed: int) -> Iterator[Signals]:
        """Yield a rest at home, the task under `conditions` and `seed`, and the return home."""
        cell = self._cell
        yield cell.advance(CHUNK_DURATION_S)
        cell.begin(conditions, seed, self._policy)
        while not cell.finished:
            yield cell.advance(CHUNK_DURATION_S)
        self.ground_truth = cell.finish()
        while not cell.at_home:
            yield cell.advance(CHUNK_DURATION_S)

    def close(self) -> None:
        self._cell.close()
