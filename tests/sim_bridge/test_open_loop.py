"""Open-loop policy queries."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.standin_suction import build_cup_profile
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.offline.signals.layout_inference import infer_layout
from robogate_ros.recordings.demonstrations.dataset import Dataset, Demonstration
from sim_bridge.cell import Cell
from sim_bridge.datasets import convert_to_demonstration, get_action_names
from sim_bridge.expert import ScriptedExpert
from sim_bridge.open_loop import OpenLoopPredictor
from sim_bridge.policy import ActionChunk


class ConstantVelocityPolicy:
    """Rotates every joint at 1 rad/s, and commands the observed gripper width."""

    def reset(self, seed):
        pass

    def act(self, observation):
        targets = observation.joints + 0.05 * np.arange(1, 9)[:, None]
        return ActionChunk(targets, np.full(8, observation.gripper_width), "joints", period=0.05)


def test_predictor_returns_chunks_in_dataset_rate_and_gripper_units():
    profile, t = load_profile("ur5e"), np.arange(6) / 10
    closure_percent = np.array([0, 0, 100, 100, 40, 0])
    state = np.column_stack([profile.home + t[:, None], closure_percent])
    names = [*profile.joint_names, "gripper"]
    episode = Demonstration("0", "", t, {"action": state, "state": state})
    dataset = Dataset([episode], columns={"action": names, "state": names}, delta_actions=False)
    layout, policy = infer_layout(dataset), ConstantVelocityPolicy()

    chunks = OpenLoopPredictor(dataset, layout, profile).predict_chunks(policy, episode, "policy")

    assert chunks.shape == (6, 4, 7)
    assert chunks[0, :, :6] == pytest.approx(state[1:5, :6])
    assert chunks[:, 0, 6] == pytest.approx(closure_percent)
    with pytest.raises(BadInput, match="needs the 7 joints"):
        OpenLoopPredictor(dataset, layout, load_profile("fr3")).predict_chunks(
            policy, episode, "policy"
        )
    with pytest.raises(BadInput, match="actions are steps"):
        OpenLoopPredictor(dataset, replace(layout, has_delta_actions=True), profile)


def test_expert_repeats_its_recorded_actions_with_suction_cup():
    profile, expert = build_cup_profile(), ScriptedExpert()
    with Cell(profile) as cell:
        episode = convert_to_demonstration(cell.run({}, 0, expert, True).steps, "0", "pick_place")
    dataset = Dataset([episode], columns=get_action_names(episode, profile), delta_actions=False)
    predictor = OpenLoopPredictor(dataset, infer_layout(dataset), profile)
    chunks = predictor.predict_chunks(expert, episode, "expert")
    assert chunks[::8, 0] == pytest.approx(episode.actions[::8], abs=1e-4)
