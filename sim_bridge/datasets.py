"""Conversion between the simulator's recorded steps and the episodes of a dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.recordings.demonstrations.dataset import ACTION_FIELD, Demonstration
from sim_bridge.episode import DemonstrationStep
from sim_bridge.policy import Observation

POSE_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw")
OBSERVATION_FIELDS = tuple(
    field.name for field in fields(Observation) if field.name not in ("t", "images", "grasp_signal")
)
_SCALAR_FIELDS = tuple(field.name for field in fields(Observation) if field.type is float)


def convert_to_demonstration(
    steps: Sequence[DemonstrationStep], name: str, task: str
) -> Demonstration:
    """Build an episode whose fields have the names of the `Observation` attributes.

    Args:
        steps: One for each frame. An action is the step's target, then its gripper width.
        name: Name of the episode.
        task: Name of the task.
    """
    observations = [step.observation for step in steps]
    columns = {
        key: [getattr(observation, key) for observation in observations]
        for key in OBSERVATION_FIELDS
    }
    columns[ACTION_FIELD] = [np.append(step.target, step.gripper) for step in steps]
    arrays = {
        key: np.array(rows, np.float32).reshape(len(steps), -1) for key, rows in columns.items()
    }
    for camera in observations[0].images:
        arrays[f"{camera}_image"] = np.array([step.observation.images[camera] for step in steps])
    times = np.array([observation.t for observation in observations])
    return Demonstration(name, task, times, arrays)


def get_action_names(episode: Demonstration, profile: Profile) -> dict[str, list[str]]:
    """Return the action column names of `episode`: a tool pose, or the joints of `profile`."""
    targets = episode.actions[:, :-1]
    # A Franka's joints are seven numbers too, but only a pose ends in a unit quaternion.
    is_pose = targets.shape[1] == 7 and np.allclose(np.linalg.norm(targets[:, 3:], axis=1), 1)
    return {ACTION_FIELD: [*(POSE_COLUMNS if is_pose else profile.joint_names), "gripper_width"]}


def convert_to_steps(episode: Demonstration) -> tuple[DemonstrationStep, ...]:
    """Return the steps of `episode`, which the simulator recorded. The last is marked done."""
    for key in OBSERVATION_FIELDS:
        if key not in episode.fields:
            raise BadInput(f"episode {episode.name} has no field {key}: use `robogate demos`")
    actions, last_index = episode.actions.astype(float), len(episode) - 1
    return tuple(
        DemonstrationStep(
            observation, actions[index, :-1], float(actions[index, -1]), index == last_index
        )
        for index, observation in enumerate(iterate_observations(episode.t, episode.fields))
    )


def iterate_observations(t: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Iterator[Observation]:
    """Yield the observation of each frame, without images.

    Args:
        t: (T,) frame times in s. The observations count from the first.
        arrays: A (T, width) array for each name in `OBSERVATION_FIELDS`.
    """
    columns: dict[str, Any] = {
        key: arrays[key].ravel().tolist() if key in _SCALAR_FIELDS else arrays[key].astype(float)
        for key in OBSERVATION_FIELDS
    }
    for index, elapsed_s in enumerate((t - t[0]).tolist()):
        yield Observation(elapsed_s, **{key: values[index] for key, values in columns.items()})
