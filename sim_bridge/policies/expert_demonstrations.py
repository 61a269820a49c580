"""Records the scripted expert's demonstrations, on which the default clone is trained."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from sim_bridge.bullet.spec_validation import require_fingers
from sim_bridge.cell import Cell
from sim_bridge.episode import DemonstrationStep
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policies.clone import ClonedPolicy
from sim_bridge.policies.clone_training import train_clone
from sim_bridge.policy import ActionChunk, Observation, Policy

DEFAULT_DEMONSTRATION_COUNT = 80
ATTEMPTS_PER_DEMONSTRATION = 10
NOISE_FRACTION = 0.05  # standard deviation along each axis, relative to a chunk's displacement
NOISE_FLOOR = 0.0002  # m, added to that standard deviation


class PerturbedExpert:
    """Adds noise to the expert's chunks, so that the demonstrations include recoveries."""

    def __init__(self, expert: Policy) -> None:
        self._expert = expert

    def reset(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def act(self, observation: Observation) -> ActionChunk:
        chunk = self._expert.act(observation)
        distance = np.linalg.norm(chunk.targets[-1, :3] - observation.tool_target[:3])
        is_moving = distance > 1e-4
        noise = self._rng.normal(size=3) * (NOISE_FRACTION * distance + NOISE_FLOOR) * is_moving
        step_count = len(chunk.targets)
        chunk.targets[:, :3] += np.arange(1, step_count + 1)[:, None] / step_count * noise
        return chunk


def record_demonstrations(
    spec: Spec, count: int, seed: int = 0
) -> Iterator[tuple[DemonstrationStep, ...]]:
    """Yield successful episodes of the expert, with easy objects across the table.

    Args:
        spec: Names the robot and the task. Its conditions are not used, so that a clone is never
            tuned to its own test distribution.
        count: Number of episodes.
        seed: Seed of the scenes and of the noise.

    Raises:
        BadInput: The robot has no fingers, or the expert succeeds too rarely on it.
    """
    rng = np.random.default_rng(seed)
    expert = PerturbedExpert(ScriptedExpert(spec.task, horizon=4))
    success_count, max_attempts = 0, ATTEMPTS_PER_DEMONSTRATION * count
    profile = load_profile(spec.robot)
    require_fingers(profile)
    with Cell(profile, spec.task) as cell:
        for _ in range(max_attempts):
            episode = cell.run(
                sample_demonstration_conditions(rng), int(rng.integers(2**31)), expert, record=True
            )
            if episode.truth.success:
                yield episode.steps
                success_count += 1
                if success_count == count:
                    return
    raise BadInput(
        f"the expert succeeded in {success_count} of {max_attempts} attempts on {spec.robot}, "
        f"but {count} demonstrations are needed; check the arm's profile"
    )


def clone_expert(spec: Spec) -> ClonedPolicy:
    """Train a clone with the default settings, on the robot and task of `spec`."""
    return train_clone(list(record_demonstrations(spec, DEFAULT_DEMONSTRATION_COUNT)))


def sample_demonstration_conditions(rng: np.random.Generator) -> dict[str, Any]:
    """Sample an easy object anywhere on the table, with `rng`."""
    return {
        "placement": f"center_{rng.integers(-90, 90)}",
        "object_x": rng.uniform(-0.1, 0.12),
        "object_y": rng.uniform(-0.09, 0.09),
        "size": rng.uniform(0.02, 0.065),
        "shape": rng.choice(["box", "cylinder"]).item(),
    }
