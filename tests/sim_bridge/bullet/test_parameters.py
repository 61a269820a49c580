import math

import numpy as np
import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from sim_bridge.bullet.parameters import SceneParameters, get_supported_conditions

NON_NOMINAL_VALUES = {
    "friction": 0.03,
    "mass": 1.0,
    "com_offset": 0.3,
    "size": 0.06,
    "ik_noise": 0.003,
    "obstacles": 5,
    "shape": "cylinder",
    "placement": "left_45",
    "speed": 2,
    "grip_force": 0.5,
    "approach_noise": 0.003,
    "clutter": 4,
    "push": 10,
    "object_x": 0.02,
    "object_y": 0.02,
}


def test_supported_conditions_are_all_covered():
    assert set(get_supported_conditions("pick_place")) == set(NON_NOMINAL_VALUES)
    extra = set(get_supported_conditions("insert")) - set(NON_NOMINAL_VALUES)
    assert extra == {"clearance", "misalignment", "tilt"}


@pytest.mark.parametrize("name", sorted(set(NON_NOMINAL_VALUES) - {"obstacles", "clutter"}))
def test_condition_changes_wrench_or_joints(run_expert, name):
    def record_trace(**conditions):
        signals = run_expert(**conditions).signals
        return np.hstack([100 * signals.joints.values, signals.wrench.values])[:260]

    assert np.abs(record_trace(**{name: NON_NOMINAL_VALUES[name]}) - record_trace()).max() > 0.02


@pytest.mark.parametrize(
    ("condition_name", "body_name"), [("obstacles", "obstacle"), ("clutter", "clutter")]
)
def test_obstacles_and_clutter_cause_some_collisions(run_expert, condition_name, body_name):
    truths = [run_expert(seed=seed, **{condition_name: 8}).truth for seed in range(12)]
    collisions = [truth for truth in truths if truth.failure_mode == "collision"]
    assert 0 < len(collisions) < len(truths)
    assert all(body_name in truth.cause or "protective" in truth.cause for truth in collisions)


def test_strong_push_causes_drop(run_expert):
    modes = [run_expert(seed=seed, push=60).truth.failure_mode for seed in range(4)]
    assert modes.count("drop") >= 2


def test_clearance_and_tilt_decide_marginal_insertion(run_expert):
    assert run_expert(task="insert", misalignment=0.005, clearance=0.012).truth.success
    assert not run_expert(task="insert", misalignment=0.005, clearance=0.0005).truth.success
    assert not run_expert(task="insert", tilt=18, clearance=0.0005).truth.success


@pytest.mark.parametrize("arm", BUILTIN_PROFILES)
def test_expert_succeeds_at_each_placement(run_expert, arm):
    for placement in ("left_45", "right_90", "near", "far_135", "edge", "random"):
        truth = run_expert(arm, placement=placement, size=0.03).truth
        assert (placement, truth.cause, truth.termination) == (placement, "", "right")


@pytest.mark.parametrize("shape", ["box", "cylinder", "sphere"])
def test_unbalanced_object_is_stable_at_table_edge(run_expert, shape):
    assert run_expert(placement="edge", com_offset=0.4, shape=shape).truth.success


def test_object_beyond_edge_falls_and_ends_trial(run_expert):
    truth = run_expert(placement="edge", object_x=0.05).truth
    assert "off the table" in truth.cause and truth.duration < 1


def test_unsupported_conditions_are_ignored():
    assert (
        SceneParameters.from_conditions("pick_place", {"lighting": "dim", "tilt": 1e9})
        == SceneParameters()
    )


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"shape": "cube"}, "box, cylinder, sphere"),
        ({"placement": "centre"}, "did you mean 'center'"),
        ({"placement": "left_abc"}, "left_45"),
        ({"mass": 0}, "mass between"),
        ({"friction": math.nan}, "friction between"),
        ({"size": "big"}, "size between"),
        ({"obstacles": 1.5}, "integer: true"),
        ({"grip_force": 100}, "at most 70 N"),
    ],
)
def test_invalid_value_error_names_condition(conditions, message):
    with pytest.raises(BadInput, match=message):
        SceneParameters.from_conditions("pick_place", conditions, load_profile("panda"))
