"""The ranking's handling of action representations and units."""

import numpy as np
import pytest

from robogate_ros.offline.ranking import rank_checkpoints
from robogate_ros.offline.signals.layout_inference import infer_layout
from robogate_ros.recordings.demonstrations.dataset import Dataset, Demonstration
from tests.offline.synthetic_episodes import (
    build_dataset,
    build_exact_chunks,
    generate_episodes,
    replace_fields,
)


def rank_on_all_frames(dataset, checkpoints):
    masks = [np.ones(len(episode), bool) for episode in dataset.episodes]
    rng = np.random.default_rng(0)
    return rank_checkpoints(dataset, infer_layout(dataset), checkpoints.items(), masks, rng)


def build_action_dataset(actions, column_names):
    episode = Demonstration("0", "", np.arange(float(len(actions))), {"action": actions})
    return Dataset([episode], columns={"action": column_names})


def convert_to_delta_actions(episode):
    deltas = np.diff(episode.actions[:, :3], axis=0, append=episode.actions[-1:, :3])
    return replace_fields(episode, action=np.column_stack([deltas, episode.actions[:, 3]]))


def test_ranking_detects_and_integrates_delta_actions():
    dataset = build_dataset(list(map(convert_to_delta_actions, generate_episodes(2))))
    bias = np.array([0.01, 0, 0, 0])
    chunks = [build_exact_chunks(episode.actions, 2) + bias for episode in dataset.episodes]
    ranking = rank_on_all_frames(dataset, {"biased": chunks})
    assert ranking.signals["actions"] == "delta"
    assert ranking.checkpoints[0].mse.value == pytest.approx((0.01**2 + 0.02**2) / 2 / 4, rel=0.01)


@pytest.mark.parametrize(
    ("column_names", "action", "equivalent"),
    [
        (["qx", "qy", "qz", "qw"], [0.6, 0, 0, 0.8], [-0.6, 0, 0, -0.8]),
        (["x", "roll"], [1, 3.1], [1, 3.1 - 2 * np.pi]),
    ],
)
def test_ranking_gives_zero_error_to_equivalent_rotation(column_names, action, equivalent):
    actions = np.array([action, equivalent, action, action, equivalent], float)
    dataset = build_action_dataset(actions, column_names)
    ranking = rank_on_all_frames(dataset, {"a": [np.tile(equivalent, (5, 3, 1))]})
    assert ranking.checkpoints[0].mse.value == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize("stroke", [0.08, 1, 100])
@pytest.mark.parametrize(
    ("rotation_names", "encode_rotation"),
    [
        (["qx", "qy", "qz", "qw"], lambda angle: [np.cos(angle / 2), np.sin(angle / 2), 0, 0]),
        (["roll", "pitch", "yaw"], lambda angle: [3, 0, angle]),
        (["ee.wx", "ee.wy", "ee.wz"], lambda angle: [0, 0, angle]),
    ],
)
def test_ranking_scales_any_rotation_and_gripper_encoding_to_metres(
    rotation_names, encode_rotation, stroke
):
    def build_action(x=0.5, angle=0.0, opening=1.0):
        return [x, 0, 0.1, *encode_rotation(angle), opening * stroke]

    actions = np.array([build_action()] * 9 + [build_action(opening=0)] * 3)
    dataset = build_action_dataset(actions, ["x", "y", "z", *rotation_names, "gripper_width"])
    predictions = {
        "position": build_action(x=0.502),
        "rotation": build_action(angle=0.02),
        "gripper": build_action(opening=0.95),
    }
    ranking = rank_on_all_frames(
        dataset, {name: [np.tile(action, (12, 1, 1))] for name, action in predictions.items()}
    )
    errors_m = {
        checkpoint.name: (checkpoint.ci_mse.value * actions.shape[1]) ** 0.5
        for checkpoint in ranking.checkpoints
    }
    assert ranking.in_metres
    expected = {"rotation": 0.001, "position": 0.002, "gripper": 0.0041}
    assert errors_m == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize(
    ("column_names", "magnitude"),
    [("xyz", 500), ("abc", 1), ("xyzw", 1)],
    ids=["mm", "joints", "unknown"],
)
def test_ranking_does_not_scale_actions_other_than_poses_in_metres(column_names, magnitude):
    actions = np.tile(magnitude * np.linspace(0, 1, 9)[:, None], len(column_names) + 1)
    dataset = build_action_dataset(actions, [*column_names, "gripper"])
    ranking = rank_on_all_frames(dataset, {"a": [actions[:, None] + 2]})
    assert not ranking.in_metres and ranking.checkpoints[0].ci_mse.value == pytest.approx(4)
