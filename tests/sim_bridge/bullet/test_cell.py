import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import STREAM_NAMES, Signals
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert

PERTURBED_CONDITIONS = {
    "clutter": 3,
    "obstacles": 2,
    "push": 5,
    "ik_noise": 0.002,
    "speed": 1.7,
    "com_offset": 0.2,
}


def assert_same_truth(first, second):
    assert np.array_equal(first.object_poses.values, second.object_poses.values)
    assert replace(first, object_poses=None) == replace(second, object_poses=None)


def advance_until_finished(cell, durations):
    batches = []
    while not cell.finished:
        batches.append(cell.advance(durations[len(batches) % len(durations)]))
    return Signals.concatenate(batches), cell.finish()


@pytest.mark.parametrize("task", ["pick_place", "insert"])
def test_trial_is_independent_of_earlier_trials(get_cell, task):
    expert, reused_cell = ScriptedExpert(task), get_cell("panda", task)
    with Cell(reused_cell.profile, task) as new_cell:
        first = new_cell.run(PERTURBED_CONDITIONS, 7, expert)
    reused_cell.run({"friction": 0.05, "mass": 2, "shape": "cylinder", "clutter": 9}, 1, expert)
    repeated = reused_cell.run(PERTURBED_CONDITIONS, 7, expert)
    assert_same_truth(first.truth, repeated.truth)
    for name in STREAM_NAMES:
        assert np.array_equal(
            getattr(first.signals, name).values, getattr(repeated.signals, name).values
        )
    other = reused_cell.run(PERTURBED_CONDITIONS, 8, expert).truth.object_poses.values
    assert not np.array_equal(other, first.truth.object_poses.values)


def test_incremental_trial_equals_run(get_cell):
    cell = get_cell("fr3", driver_rates=True)
    whole = cell.run(PERTURBED_CONDITIONS, 2, ScriptedExpert())
    cell.advance(0.333)
    start = cell.time
    cell.begin(PERTURBED_CONDITIONS, 2, ScriptedExpert())
    signals, truth = advance_until_finished(cell, [0.001, 0.0137, 0.2])
    assert_same_truth(whole.truth, truth)
    for name in ("joints", "wrench", "command", "gripper"):
        incremental, expected = getattr(signals, name), getattr(whole.signals, name)
        assert np.allclose(incremental.t - start, expected.t)
        assert np.allclose(incremental.values, expected.values, rtol=0, atol=1e-9)
        assert np.allclose(np.diff(incremental.t), 1 / cell.profile.rates[name])
    assert [event.t - start for event in signals.events] == pytest.approx([truth.done_time])


def test_recording_pairs_actions_with_prior_observations_without_side_effects(run_expert):
    recorded = run_expert(record=True, **PERTURBED_CONDITIONS)
    assert_same_truth(run_expert(**PERTURBED_CONDITIONS).truth, recorded.truth)
    steps = recorded.steps
    assert [step.done for step in steps] == [False] * (len(steps) - 1) + [True]
    before = np.array([step.observation.tool_target for step in steps[1:]])
    assert np.allclose(before, [step.target for step in steps[:-1]])
    for step in steps[::8]:
        assert np.allclose(ScriptedExpert().act(step.observation).targets[0], step.target)


def test_joint_commands_complete_task_and_homing_is_continuous(get_cell, run_expert):
    demonstration = run_expert()
    path, truth = demonstration.signals.command, demonstration.truth
    cell = get_cell()
    cell.begin({}, 0)
    cell.command_joints(path.values[1::5], path.t[1::5])
    cell.advance(truth.grasp_time - 0.2)
    cell.command_gripper(0.0)
    cell.advance(truth.release_time - truth.grasp_time + 0.3)
    assert cell.observe().gripper_width == pytest.approx(0.04, abs=0.001)
    cell.command_gripper(0.085)
    cell.advance(1.0)
    cell.declare_done()
    final_signals, result = advance_until_finished(cell, [0.1])
    assert (result.cause, result.termination) == ("", "right")

    assert not cell.at_home
    joints = Signals.concatenate([final_signals, *(cell.advance(0.1) for _ in range(30))]).joints
    assert cell.at_home and np.allclose(joints.values[-1], cell.profile.home, atol=1e-4)
    assert np.allclose(np.diff(joints.t), 0.01)
    assert np.abs(np.diff(joints.values, axis=0)).max() < 0.02


def test_invalid_joint_command_fails_trial(get_cell):
    cell = get_cell()
    cell.begin({}, 0)
    cell.command_joints([0.0] * 5)
    assert "wrong shape" in advance_until_finished(cell, [0.1])[1].cause
    with pytest.raises(Refused):
        cell.finish()
    cell.begin({}, 0)
    cell.command_joints([cell.profile.home] * 2, [1.0, 0.5])
    assert "out of order" in advance_until_finished(cell, [0.1])[1].cause


def test_scene_has_object_between_fingers(get_cell):
    cell = get_cell()
    cell.begin({"com_offset": 0.3, "obstacles": 2}, 0, ScriptedExpert())
    cell.advance(2.1)
    scene = cell.scene()
    cell.finish()
    positions = {item.name: item.pose[:3] for item in scene}
    assert [item.name for item in scene].count("obstacle") == 2
    assert positions["object"][2] > 0.06
    middle = (positions["left finger"] + positions["right finger"]) / 2
    assert np.allclose(positions["object"], middle, atol=0.001)


def test_cameras_render_object_without_changing_physics(get_cell, build_policy, run_expert):
    images, expert = [], ScriptedExpert()

    def compute_action(observation):
        images.append(observation.images)
        return expert.act(observation)

    episode = get_cell().run(
        {}, 0, build_policy(compute_action, {"front": (60, 80), "wrist": (32, 32)})
    )
    assert_same_truth(episode.truth, run_expert().truth)
    assert images[0]["front"].shape == (60, 80, 3) and images[0]["front"].dtype == np.uint8
    for image in (images[0]["front"], images[3]["wrist"]):
        red, green, _ = image.astype(int).transpose(2, 0, 1)
        assert (red > 3 * green).any()


def test_gui_without_display_is_refused(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    with pytest.raises(BadInput, match="DISPLAY"):
        Cell(load_profile("ur5e"), gui=True)


def test_bullet_client_prints_nothing():
    code = "from sim_bridge.bullet.client import BulletClient\n"
    code += "client = BulletClient(); client.reset_world(0.005); client.close(); print(1)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("1\n", "")


def test_second_close_does_not_disconnect_next_cell():
    first = Cell(load_profile("ur5e"))
    first.close()
    with Cell(first.profile) as second:
        first.close()
        assert second.run({}, 0, ScriptedExpert()).truth.success


@pytest.mark.parametrize("keep_bias", [True, False])
def test_wrench_bias_is_continuous_across_begin_only_if_kept(get_cell, keep_bias):
    cell = get_cell()
    idle_force = cell.advance(5.0).wrench.values[-100:, :3].mean(axis=0)
    cell.begin({}, 5, keep_bias=keep_bias)
    trial_force = cell.advance(1.0).wrench.values[:, :3].mean(axis=0)
    cell.finish()
    assert (np.linalg.norm(trial_force - idle_force) < 0.5) == keep_bias


def test_scene_shows_object_before_and_after_trial_until_cleared(get_cell):
    def find_object_poses():
        return [item.pose for item in cell.scene() if item.name == "object"]

    cell, conditions = get_cell(), {"placement": "random"}
    cell.preview_scene(conditions, 3)
    (previewed_pose,) = find_object_poses()
    poses = cell.run(conditions, 3, ScriptedExpert()).truth.object_poses.values
    assert previewed_pose == pytest.approx(poses[0])
    assert find_object_poses()[0] == pytest.approx(poses[-1], abs=1e-4)
    cell.clear_scene()
    assert not find_object_poses()
