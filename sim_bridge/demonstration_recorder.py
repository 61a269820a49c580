"""Record a spec's policy in the PyBullet simulator as a robomimic-style HDF5 dataset."""

import os
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.demonstrations.dataset import Demonstration
from robogate_ros.recordings.demonstrations.formats import HDF5_SUFFIXES
from robogate_ros.system.atomic_write import replace_atomically
from sim_bridge.bullet.spec_validation import validate_bullet_spec
from sim_bridge.cell import Cell
from sim_bridge.datasets import convert_to_demonstration, get_action_names
from sim_bridge.policies import create_policy
from sim_bridge.policies.server_adapter import CAMERA_NAMES

MAX_CONSECUTIVE_FAILURES = 30


def record_dataset(
    spec: Spec,
    path: Path,
    episode_count: int,
    *,
    seed: int | None = None,
    keep_failures: bool = False,
    image_size: int | None = None,
    on_episode: Callable[[], None] = lambda: None,
) -> int:
    """Record episodes at random conditions from the operating range.

    Args:
        spec: The robot, task, policy and conditions.
        path: A new .hdf5 or .h5 file. It is created only if the recording completes.
        episode_count: The number of episodes to write, 1 or more.
        seed: Seeds the conditions and the episodes. None draws a random seed.
        keep_failures: Whether failed episodes are written too.
        image_size: If set, both cameras are recorded at this height and width, in pixels.
        on_episode: Called after each episode is written.

    Returns:
        The seed that was used.

    Raises:
        BadInput: If `path` or `spec` is invalid, h5py is not installed, or the policy fails
            `MAX_CONSECUTIVE_FAILURES` times in a row.
    """
    # Imported lazily, so that `robogate demos --help` does not need h5py.
    from robogate_ros.recordings.demonstrations.robomimic import write_robomimic

    _validate_output_path(path)
    validate_bullet_spec(spec)
    if seed is None:
        seed = int(np.random.default_rng().integers(2**31))
    settings = {
        "robot": spec.robot,
        "policy": spec.policy.name,
        "seed": seed,
        "control_delta": False,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    episodes = _simulate_episodes(spec, episode_count, seed, keep_failures, image_size, on_episode)
    with replace_atomically(path) as temporary_path, closing(episodes):
        first_episode = next(episodes)
        columns = get_action_names(first_episode, load_profile(spec.robot))
        write_robomimic(temporary_path, chain([first_episode], episodes), columns, settings)
        _validate_output_path(path)  # Another program may have created it meanwhile.
    return seed


def _validate_output_path(path: Path) -> None:
    if path.suffix not in HDF5_SUFFIXES or os.path.lexists(path):
        raise BadInput(f"--out {path}: expected a .hdf5 file that does not exist yet")


def _simulate_episodes(
    spec: Spec,
    episode_count: int,
    seed: int,
    keep_failures: bool,
    image_size: int | None,
    on_episode: Callable[[], None],
) -> Generator[Demonstration, None, None]:
    rng = np.random.default_rng(seed)
    with (
        Cell(load_profile(spec.robot), spec.task, spec=spec) as cell,
        create_policy(spec) as policy,
    ):
        if image_size:
            default_cameras = dict.fromkeys(CAMERA_NAMES, (image_size, image_size))
            policy.cameras = {**default_cameras, **policy.cameras}
        for index in range(episode_count):
            for _ in range(MAX_CONSECUTIVE_FAILURES):
                (conditions,) = spec.space.to_rows(spec.space.sample_operating(rng, 1))
                policy.ensure_ready()
                episode = cell.run(conditions, int(rng.integers(2**31)), policy, record=True)
                if episode.steps and (episode.truth.success or keep_failures):
                    break
            else:
                raise BadInput(
                    f"{spec.policy.name} failed {MAX_CONSECUTIVE_FAILURES} times in a row "
                    f"({episode.truth.cause}): narrow the operating range, or use --keep-failures"
                )
            yield convert_to_demonstration(episode.steps, f"demo_{index}", spec.task)
            on_episode()
