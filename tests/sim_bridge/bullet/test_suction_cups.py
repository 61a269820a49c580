"""The simulated cups against the scorer's closed form, which they do not use."""

from itertools import pairwise

import numpy as np
import pytest

from benchmarks.standin_suction import build_cup_profile, measure_breaking_margin
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.scorer import score_trial
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policies.flawed import FlawedExpert
from sim_bridge.policy import ActionChunk

SUCTION_FORCE = 60_000 * np.pi * 0.012**2  # N
TWO_CUPS = {"cup_positions": [[-0.015, 0], [0.015, 0]]}


@pytest.fixture(scope="module")
def cell():
    with Cell(build_cup_profile()) as cell:
        yield cell


@pytest.mark.parametrize(
    ("load", "gripper", "tolerance"),
    [
        pytest.param([0, 0, 50, 0, 0, 0], {}, 0.03, id="pull-off"),
        pytest.param([30, 40, 0, 0, 0, 0], {"friction": 0.4}, 0.03, id="shear"),
        pytest.param([30, 0, 40, 0, 0, 0], {"friction": 0.9}, 0.03, id="shear with pull"),
        pytest.param([0, 0, 0, 0, 0, 1], {}, 0.1, id="torsion"),
        pytest.param([0, 0, 20, 0.4, 0.3, 0], {"pressure": 40_000}, 0.1, id="peel"),
        pytest.param([0, 0, 0, 0, 2, 0], TWO_CUPS, 0.1, id="peel along two cups"),
    ],
)
def test_grasp_breaks_where_closed_form_margin_is_one(load, gripper, tolerance):
    margin = measure_breaking_margin(build_cup_profile(**gripper), np.array(load, float))
    assert margin == pytest.approx(1, abs=tolerance)


@pytest.mark.parametrize(
    ("conditions", "failure_mode"),
    [
        ({"mass": 1.02 * SUCTION_FORCE / GRAVITY}, "drop"),
        ({"mass": 0.7 * SUCTION_FORCE / GRAVITY, "shape": "cylinder"}, None),
        ({"mass": 0.7 * SUCTION_FORCE / GRAVITY, "com_offset": 0.2}, "drop"),
        ({"mass": 0.5, "grip_force": 4.5}, "drop"),
        ({"size": 0.018}, "miss"),
    ],
)
def test_pick_follows_weight_lever_suction_and_seal(cell, conditions, failure_mode):
    assert cell.run(conditions, 0, ScriptedExpert()).truth.failure_mode == failure_mode


def test_scorer_reads_grasp_signal_and_load_margin(cell):
    conditions = {"mass": 1.0, "size": 0.05}
    episode = cell.run(conditions, 0, ScriptedExpert())
    signal, truth = episode.signals.gripper, episode.truth
    assert set(signal.values.ravel()) == {0.0, 1.0}
    held_times = signal.t[signal.values[:, 0] == 1]
    assert held_times[[0, -1]] == pytest.approx([truth.grasp_time, truth.release_time], abs=0.04)
    spec = Spec.from_dict({"conditions": {"mass": {"range": [0.1, 2]}, "size": 0.05}})
    assessment = score_trial(spec, cell.profile, conditions, episode.signals)
    assert assessment.outcome == "success"
    assert 0.6 < assessment.measures["load_margin"] / (SUCTION_FORCE / GRAVITY) < 1


def test_jittery_press_on_object_is_no_collision(cell):
    policy = FlawedExpert(jitter=0.0015, pause_rate=0, miss_probability=0)
    truths = [cell.run({}, seed, policy).truth for seed in range(3)]
    assert max(truth.peak_force for truth in truths) > 45
    assert all(truth.failure_mode != "collision" for truth in truths)


def test_flawed_policy_retries_with_cup(cell):
    assert cell.run({}, 0, FlawedExpert(miss_probability=1, pause_rate=0)).truth.success


@pytest.mark.parametrize(
    ("conditions", "message"),
    [({"shape": "sphere"}, "suction cup"), ({"grip_force": 50}, "at most 45.8")],
)
def test_condition_beyond_cup_is_refused(cell, conditions, message):
    with pytest.raises(BadInput, match=message):
        cell.begin(conditions, 0)


def test_cup_without_pressure_is_refused():
    with pytest.raises(BadInput, match=r"gripper\.pressure"):
        Cell(build_cup_profile(pressure=None))


def test_tool_without_gripper_pushes_object_and_publishes_no_gripper(build_policy):
    def push_object(observation):
        offsets = [[0, -0.06, 0.1], [0, -0.06, -0.015], [0, 0.02, -0.015]]
        corners = [observation.tool_target[:3], *observation.object_pose[:3] + offsets]
        positions = np.vstack([np.linspace(*pair, 20) for pair in pairwise(corners)])
        targets = np.hstack([positions, np.tile(observation.tool_target[3:], (len(positions), 1))])
        return ActionChunk(targets, np.zeros(len(targets)), done=True)

    profile = load_profile("ur5e", gripper={"kind": "none", "tool": {"xyz": [0, 0, 0.15]}})
    with Cell(profile) as cell:
        episode = cell.run({}, 0, build_policy(push_object))
    positions = episode.truth.object_poses.values[:, :3]
    assert positions[-1] - positions[0] == pytest.approx([0, 0.05, 0], abs=0.01)
    assert episode.truth.grasp_time is None and not len(episode.signals.gripper)
