import numpy as np
import pytest

from benchmarks.standin import measure_held_load
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.domain.units import GRAVITY
from sim_bridge.policy import ActionChunk


def compute_friction(ratio, mass, grip_force):
    return ratio * mass * GRAVITY / (2 * grip_force)


@pytest.mark.parametrize("arm", BUILTIN_PROFILES)
@pytest.mark.parametrize(("shape", "mass"), [("box", 0.3), ("cylinder", 1.5), ("sphere", 0.7)])
def test_friction_limit_decides_whether_object_is_held(run_expert, arm, shape, mass):
    def run_trial(ratio):
        friction = compute_friction(ratio, mass, 25)
        return run_expert(arm, shape=shape, mass=mass, grip_force=25, friction=friction).truth

    assert run_trial(0.94).failure_mode == "drop"
    assert run_trial(1.5).success


def test_pad_force_equals_grip_force(run_expert):
    contacts = run_expert(grip_force=40, shape="sphere").truth.contacts
    (pad,) = (
        contact
        for contact in contacts
        if (contact.first, contact.second) == ("left finger", "object")
    )
    assert 39 < pad.peak_force < 50


@pytest.mark.parametrize(("arm", "sign"), [("ur5e", 1), ("panda", -1)])
def test_held_weight_uses_driver_frame_and_sign(get_cell, arm, sign):
    load = measure_held_load(get_cell(arm), {"mass": 1.0}, seed=3)
    assert load[2] == pytest.approx(sign * GRAVITY, rel=0.02)  # the tool's z points down
    assert np.abs(load[:2]).max() < 0.2


def test_centre_of_mass_offset_causes_torque_and_slip(get_cell, run_expert):
    load = measure_held_load(
        get_cell(), {"mass": 0.5, "size": 0.06, "com_offset": 0.3, "grip_force": 60}, 0
    )
    assert np.hypot(*load[3:5]) == pytest.approx(0.5 * GRAVITY * 0.018, rel=0.1)
    assert run_expert(mass=1.5, size=0.07).truth.success
    assert run_expert(mass=1.5, size=0.07, com_offset=0.4).truth.failure_mode in ("slip", "drop")


def test_speed_scales_motion_after_grasp_and_can_cause_drop(run_expert):
    marginal = {"mass": 1.0, "friction": compute_friction(1.25, 1.0, 20), "size": 0.02}
    slow, fast = run_expert().truth, run_expert(speed=2).truth
    assert fast.grasp_time == slow.grasp_time
    carry = [truth.contact_time - truth.lift_time for truth in (slow, fast)]
    assert carry[0] / carry[1] == pytest.approx(2, rel=0.15)
    assert run_expert(**marginal).truth.success
    assert run_expert(**marginal, speed=3).truth.failure_mode == "drop"


def test_sensor_noise_and_bias_match_profile(get_cell, build_policy):
    cell = get_cell("ur5e")
    idle_policy = build_policy(
        lambda observation: ActionChunk(observation.tool_target[None], [1.0], done=True, period=1)
    )
    readings = np.array(
        [cell.run({}, seed, idle_policy).signals.wrench.values for seed in range(30)]
    )
    sensor = cell.profile.wrench
    assert readings.std(axis=1)[:, :3].mean() == pytest.approx(sensor.noise[0], rel=0.05)
    assert readings.mean(axis=1)[:, :3].std() == pytest.approx(sensor.typical_bias[0], rel=0.25)


@pytest.mark.parametrize("arm", ["ur5e", "fr3"])
@pytest.mark.parametrize("shape", ["box", "cylinder"])
def test_tight_peg_seats_when_aligned_and_jams_otherwise(run_expert, arm, shape):
    def run_trial(misalignment):
        return run_expert(arm, "insert", shape=shape, clearance=0.0005, misalignment=misalignment)

    assert run_trial(0.0).truth.success
    assert run_trial(0.001).truth.success  # the chamfer guides it in
    jammed = run_trial(0.007).truth
    assert jammed.failure_mode == "jam" and jammed.peak_force > 15


@pytest.mark.parametrize(("mass", "grip_force"), [(0.005, 20), (0.02, 20), (0.05, 235)])
def test_light_object_is_stable_under_high_grip_force(run_expert, mass, grip_force):
    episode = run_expert(mass=mass, grip_force=grip_force, size=0.014)
    assert episode.truth.cause == ""
    width = episode.signals.gripper.between(0, episode.truth.grasp_time - 0.03)
    assert np.abs(np.diff(width.values[:, 0]) / np.diff(width.t)).max() < 0.15 * 1.05


@pytest.mark.parametrize("size", [0.025, 0.05])
def test_unbalanced_cylinder_stays_upright_with_high_friction(run_expert, size):
    truth = run_expert(shape="cylinder", size=size, mass=0.06, com_offset=0.35, friction=1.2).truth
    assert truth.success and np.abs(truth.object_poses.values[:, 3:5]).max() < 0.05


def test_chamfer_guides_peg_from_any_direction(run_expert):
    conditions = {"task": "insert", "clearance": 0.002, "misalignment": 0.0022}
    assert all(run_expert(seed=seed, **conditions).truth.success for seed in range(8))
