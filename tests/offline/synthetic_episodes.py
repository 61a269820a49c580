"""Synthetic pick-and-place demonstrations, which share no code with the simulator."""

from dataclasses import replace

import numpy as np

from robogate_ros.recordings.demonstrations.dataset import Dataset, Demonstration

RATE_HZ = 30
ACTION_NAMES = ["x", "y", "z", "gripper"]


def generate_episode(rng, name="0", task="pick", release_s=6, slip_s=np.inf, carry_height=0.15):
    """Generate minimum-jerk moves with random endpoints, duration and noise.

    The gripper closes at 2.2 s, the arm translates from 3.4 to 5 s, and the gripper opens at
    `release_s`. The object leaves the closed gripper at `slip_s`.
    """
    endpoints = np.array([[0.5, -0.2, 0.02], [0.5, 0.2, 0.02]])
    start, goal = endpoints + rng.normal(0, [0.04, 0.04, 0], (2, 3))
    lifts = np.array([0, 0, carry_height]) + rng.normal(0, 0.008, (4, 3))
    waypoints = [
        [0.3, 0, 0.4],
        start + lifts[0],
        start,
        start,
        start + lifts[1],
        goal + lifts[2],
        goal,
        goal,
        goal + lifts[3],
    ]
    times = [0, 1.2, 2, 2.6, 3.4, 5, 5.8, 6.4, 7.2]
    t = np.arange(round(RATE_HZ * rng.uniform(7.3, 8.3))) / RATE_HZ
    tool = np.tile(waypoints[0], (len(t), 1)).astype(float)
    for index in range(len(waypoints) - 1):
        phase = np.clip((t - times[index]) / (times[index + 1] - times[index]), 0, 1)[:, None]
        displacement = np.subtract(waypoints[index + 1], waypoints[index])
        tool += (10 * phase**3 - 15 * phase**4 + 6 * phase**5) * displacement
    tool += rng.normal(0, rng.uniform(2e-4, 3e-4), tool.shape)
    is_closed = (t >= 2.2) & (t < release_s)
    is_grasped = is_closed & (t < slip_s)
    force = rng.normal(0, 0.1, tool.shape) + rng.normal(0, 3, 3)
    force[:, 2] -= rng.uniform(2, 4) * (is_grasped & (t > 2.6))
    release_position = tool[np.flatnonzero(is_grasped)[-1]]
    rest_positions = np.where((t < 2.2)[:, None], start, [*release_position[:2], 0.02])
    fields = {
        "action": np.column_stack([tool, is_closed]),
        "eef_pos": tool,
        "gripper_width": np.select([is_grasped, is_closed], [0.04, 0], 0.08)[:, None],
        "force": force,
        "object_pos": np.where(is_grasped[:, None], tool, rest_positions),
    }
    return Demonstration(name, task, t, fields)


def generate_episodes(count, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [generate_episode(rng, str(index), **options) for index in range(count)]


def build_dataset(episodes):
    """Build a dataset in which each episode is named by its index."""
    renamed = [replace(episode, name=str(index)) for index, episode in enumerate(episodes)]
    return Dataset(renamed, columns={"action": ACTION_NAMES})


def replace_fields(episode, **fields):
    """Return a copy of `episode` with `fields` replaced. None removes a field."""
    merged = episode.fields | fields
    return replace(episode, fields={key: merged[key] for key in merged if merged[key] is not None})


def build_exact_chunks(actions, chunk_length):
    """Return the chunks of a policy that predicts `actions` without error."""
    frames = np.arange(len(actions))[:, None] + np.arange(chunk_length)
    return actions[np.minimum(frames, len(actions) - 1)]
