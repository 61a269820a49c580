"""Human-like simulated demonstrations, with and without injected defects.

The scripted expert plans each episode. The plan is time-scaled, correlated noise and any defect
are added, and the result is replayed in the simulator, so every signal follows from the physics.
A plan is (T, 8): tool position (m), quaternion, and gripper width (m).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from robogate_ros.offline.signals.motion import resample_series
from robogate_ros.recordings.demonstrations.dataset import ACTION_FIELD, Dataset, Demonstration
from sim_bridge.cell import Cell
from sim_bridge.datasets import POSE_COLUMNS, convert_to_demonstration
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policy import ACTION_PERIOD, ActionChunk, Observation, Policy

GRIPPER_COLUMN = 7


@dataclass(frozen=True)
class DemonstrationScene:
    conditions: dict[str, Any]
    seed: int


@dataclass(frozen=True)
class PlaybackPolicy:
    """Returns a whole plan as one chunk."""

    actions: np.ndarray

    def reset(self, seed: int) -> None:
        """Do nothing: the policy is stateless."""

    def act(self, observation: Observation) -> ActionChunk:
        return ActionChunk(
            self.actions[:, :GRIPPER_COLUMN], self.actions[:, GRIPPER_COLUMN], done=True
        )


def sample_scenes(rng: Generator, count: int) -> list[DemonstrationScene]:
    return [
        DemonstrationScene(
            {
                "placement": "random",
                "size": rng.uniform(0.03, 0.06),
                "mass": rng.uniform(0.1, 0.4),
                "friction": rng.uniform(0.6, 1.2),
            },
            int(rng.integers(2**31)),
        )
        for _ in range(count)
    ]


def measure_success_rate(cell: Cell, policy: Policy, scenes: list[DemonstrationScene]) -> float:
    successes = [cell.run(scene.conditions, scene.seed, policy).truth.success for scene in scenes]
    return float(np.mean(successes))


def build_pose_dataset(episodes: list[Demonstration]) -> Dataset:
    """Build a dataset of absolute pose actions, with each episode named by its index."""
    renamed = [replace(episode, name=str(index)) for index, episode in enumerate(episodes)]
    columns = {ACTION_FIELD: [*POSE_COLUMNS, "gripper_width"]}
    return Dataset(renamed, columns=columns, delta_actions=False)


def record_episode(cell: Cell, scene: DemonstrationScene, policy: Policy) -> Demonstration:
    steps = cell.run(scene.conditions, scene.seed, policy, record=True).steps
    return convert_to_demonstration(steps, str(scene.seed), "pick_place")


def plan_actions(cell: Cell, scene: DemonstrationScene, rng: Generator) -> np.ndarray:
    """Return the expert's actions, 0 to 35% slower, with 0.25 to 0.5 mm of correlated noise."""
    expert_actions = record_episode(cell, scene, ScriptedExpert()).actions.astype(float)
    actions = resample_series(expert_actions, round(len(expert_actions) * rng.uniform(1, 1.35)))
    open_width = expert_actions[0, GRIPPER_COLUMN]
    actions[:, GRIPPER_COLUMN] = np.where(
        actions[:, GRIPPER_COLUMN] > open_width / 2, open_width, 0
    )
    return inject_noise(actions, rng.uniform(0.25e-3, 0.5e-3), rng)


def inject_noise(actions: np.ndarray, sigma_m: float, rng: Generator) -> np.ndarray:
    offsets = lfilter([0.6 * sigma_m], [1, -0.8], rng.normal(size=(len(actions), 3)), axis=0)
    return _add_position_offsets(actions, offsets)


def inject_tremor(actions: np.ndarray, amplitude_m: float, rng: Generator) -> np.ndarray:
    cycles = rng.uniform(4, 8) * ACTION_PERIOD * np.arange(len(actions)) + rng.random()
    offsets = amplitude_m * np.outer(np.sin(2 * np.pi * cycles), _sample_direction(rng))
    return _add_position_offsets(actions, offsets)


def truncate_actions(actions: np.ndarray, fraction: float, rng: Generator) -> np.ndarray:
    return actions[: round(fraction * len(actions))]


def inject_detour(actions: np.ndarray, distance_m: float, rng: Generator) -> np.ndarray:
    """Insert a 1 s out-and-back excursion into the approach or the carry."""
    close_step, _ = _find_carry_interval(actions)
    if rng.random() < 0.5:
        step = round(close_step * rng.uniform(0.2, 0.5))
    else:
        step = _find_carry_step(actions, rng.uniform(0.1, 0.9))
    offsets = distance_m * np.outer(np.hanning(round(1 / ACTION_PERIOD)), _sample_direction(rng))
    excursion = _add_position_offsets(actions[[step] * len(offsets)], offsets)
    return np.insert(actions, step, excursion, axis=0)


def inject_early_release(actions: np.ndarray, fraction: float, rng: Generator) -> np.ndarray:
    """Open the gripper after `fraction` of the carry distance, without changing the arm's path."""
    release_step = _find_carry_step(actions, fraction + rng.uniform(-0.05, 0.05))
    modified = actions.copy()
    modified[release_step:, GRIPPER_COLUMN] = actions[0, GRIPPER_COLUMN]
    return modified


def inject_low_carry(actions: np.ndarray, fraction: float, rng: Generator) -> np.ndarray:
    """Carry the object at `fraction` of its planned height."""
    close_step, open_step = _find_carry_interval(actions)
    carry, grasp_height = slice(close_step, open_step), actions[close_step, 2]
    modified = actions.copy()
    modified[carry, 2] = grasp_height + fraction * (actions[carry, 2] - grasp_height)
    return modified


DefectInjector = Callable[[np.ndarray, float, Generator], np.ndarray]
# Each defect's injector and its three strengths, the weakest first.
DEFECTS: dict[str, tuple[DefectInjector, tuple[float, float, float]]] = {
    "noise": (inject_noise, (0.001, 0.002, 0.004)),
    "tremor": (inject_tremor, (0.0005, 0.001, 0.002)),
    "truncation": (truncate_actions, (0.8, 0.65, 0.5)),
    "detour": (inject_detour, (0.02, 0.04, 0.08)),
    "early_release": (inject_early_release, (0.75, 0.5, 0.25)),
    "low_carry": (inject_low_carry, (0.7, 0.45, 0.2)),
}


def _add_position_offsets(actions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return actions + np.pad(offsets, ((0, 0), (0, 5)))


def _sample_direction(rng: Generator) -> np.ndarray:
    """Return a unit vector that is uniform on the upper hemisphere."""
    x, y, z = rng.normal(size=3)
    return np.array([x, y, abs(z)]) / np.linalg.norm([x, y, z])


def _find_carry_interval(actions: np.ndarray) -> tuple[int, int]:
    closed_steps = np.flatnonzero(actions[:, GRIPPER_COLUMN] == 0)
    return closed_steps[0], closed_steps[-1] + 1


def _find_carry_step(actions: np.ndarray, fraction: float) -> int:
    """Return the step at which the object has covered `fraction` of its horizontal distance."""
    close_step, open_step = _find_carry_interval(actions)
    distances = np.linalg.norm(actions[close_step:open_step, :2] - actions[close_step, :2], axis=1)
    return close_step + int(np.argmax(distances >= fraction * distances[-1]))
