"""The simulator applies a spec's goal, tolerance, timeout and task, or refuses them."""

import json

import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from sim_bridge.bench import Bench, Job
from sim_bridge.bullet.spec_validation import validate_bullet_spec
from sim_bridge.expert import ScriptedExpert

BIN = {"x": [0.3, 0.44], "y": [0.2, 0.34], "z": [0.1, 0.2]}
TENDING = {"name": "tending", "stages": ["pick", "load", "retreat"]}
GOAL_CONDITIONS = {"goal_x": {"range": [300, 550], "unit": "mm"}, "goal_y": {"range": [0.1, 0.3]}}


def build_spec(**keys):
    return Spec.from_dict({"conditions": {"mass": {"range": [0.1, 0.5]}}} | keys)


def simulate_trial(spec, conditions=None, policy=None):
    with Bench(spec, policy) as bench:
        return bench.simulate_episode(Job(conditions or {}, 0))


class OffsetExpert(ScriptedExpert):
    """Aims at a goal that is off by `offset` (m)."""

    def __init__(self, offset):
        super().__init__()
        self.offset = offset

    def act(self, observation):
        observation.goal_pose[:3] += self.offset
        return super().act(observation)


def test_goal_follows_conditions_in_their_units():
    spec = build_spec(conditions=GOAL_CONDITIONS, monitor={"goal": ["goal_x", "goal_y", 0.02]})
    assert validate_bullet_spec(spec) == []
    conditions = {"goal_x": 350, "goal_y": 0.27}
    with Bench(spec) as bench:
        result = bench.run(Job(conditions, 0))
        final_position = bench.simulate_episode(Job(conditions, 0)).truth.object_poses.values[-1]
        assert bench.resolve_conditions(conditions).items() >= conditions.items()
        with pytest.raises(BadInput, match="no value for goal_y"):
            bench.resolve_conditions({"goal_x": 350})
    assert final_position[:2] == pytest.approx([0.35, 0.27], abs=0.002)
    assert result.success and result.assessment.outcome == "success"


@pytest.mark.parametrize(
    ("offset", "failure_mode"),
    [
        ([0.05, 0, 0], None),
        ([0.09, 0, 0], "early_release"),
        ([0, 0, 0.12], "early_release"),
        ([0, 0, -0.09], "misalignment"),
    ],
)
def test_release_succeeds_only_inside_region(offset, failure_mode):
    episode = simulate_trial(build_spec(monitor={"goal": BIN}), policy=OffsetExpert(offset))
    assert episode.truth.failure_mode == failure_mode


@pytest.mark.parametrize(("tolerance", "success"), [(0.03, True), (0.01, False)])
def test_ground_truth_applies_goal_tolerance(tolerance, success):
    spec = build_spec(monitor={"goal_tolerance": tolerance})
    assert simulate_trial(spec, policy=OffsetExpert([0.02, 0, 0])).truth.success == success


@pytest.mark.parametrize(("timeout", "speed", "mode"), [(3, 1, "timeout"), (40, 0.15, None)])
def test_declared_timeout_replaces_time_limit(timeout, speed, mode):
    truth = simulate_trial(build_spec(monitor={"timeout": timeout}), {"speed": speed}).truth
    assert truth.failure_mode == mode
    assert truth.duration == pytest.approx(3, abs=0.2) if mode else truth.duration > 15


def test_tending_marks_stages_and_reports_declared_failure_mode():
    episode = simulate_trial(build_spec(task=TENDING))
    marks = {event.text: event.t for event in episode.signals.events if event.kind == "mark_begin"}
    expected = {"pick": 0, "load": episode.truth.grasp_time, "retreat": episode.truth.release_time}
    assert episode.truth.success and marks == pytest.approx(expected, abs=0.05)
    for failure_modes, expected_mode in (([], "jam"), (["not_seated"], "not_seated")):
        spec = build_spec(task=TENDING | {"failure_modes": failure_modes})
        assert simulate_trial(spec, {"misalignment": 0.01}).truth.failure_mode == expected_mode


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"task": {"name": "pick_place", "items": 2}}, "task.items is 2"),
        ({"task": {"name": "wiping", "stages": ["wipe"]}}, "no scene for 'wiping'"),
        ({"task": TENDING | {"stages": ["open", "load"]}}, "never marks open"),
        ({"monitor": {"goal": [0.9, 0, 0.02]}}, "x = 0.9 m"),
        ({"monitor": {"goal": [0.4, 0.2, 0.3]}}, "z = 0.3 m"),
        ({"task": "insert", "monitor": {"goal": BIN | {"z": [0.2, 0.3]}}}, "z = 0.25 m"),
        (
            {"conditions": {"y": {"range": [0, 0.7]}}, "monitor": {"goal": [0.4, "y", 0.02]}},
            "y = 0.7 m",
        ),
    ],
)
def test_spec_that_scene_cannot_honour_is_refused(keys, message):
    with pytest.raises(BadInput, match=message):
        validate_bullet_spec(build_spec(**keys))
    with pytest.raises(BadInput, match=message):
        Bench(build_spec(**keys))


@pytest.mark.parametrize(
    ("profile", "policy", "message"),
    [
        ({"gripper": "none"}, "scripted", "needs a parallel or vacuum gripper"),
        ({"gripper": "robotiq_epick"}, "clone", "needs a parallel gripper"),
        ({"mounting": {"rpy": [3.1416, 0, 0]}}, "scripted", "tilted mounting"),
        ({"linear_axes": [{"name": "rail", "direction": [0, 1, 0]}]}, "scripted", "a rail"),
    ],
)
def test_robot_that_is_not_simulated_is_refused(tmp_path, profile, policy, message):
    (tmp_path / "cell.yaml").write_text(json.dumps({"extends": "ur5e"} | profile))
    with pytest.raises(BadInput, match=message):
        validate_bullet_spec(build_spec(robot=str(tmp_path / "cell.yaml"), policy=policy))
