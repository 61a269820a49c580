from dataclasses import replace

import numpy as np
import pytest

from sim_bridge.expert import ScriptedExpert
from sim_bridge.policy import ActionChunk, PolicyFault

EXPERT = ScriptedExpert()


@pytest.fixture
def evaluate_policy(get_cell, build_policy):
    return lambda compute_action, **conditions: (
        get_cell().run(conditions, 0, build_policy(compute_action)).truth
    )


def hold_pose(observation, gripper, **options):
    return ActionChunk(observation.tool_target[None], [gripper], **options)


def test_successful_trial_has_ordered_events(run_expert):
    episode = run_expert()
    truth = episode.truth
    times = [truth.grasp_time, truth.lift_time, truth.contact_time, truth.release_time]
    times += [truth.goal_time, truth.done_time, truth.duration]
    assert times == sorted(times) and truth.loss_time is None
    assert (truth.success, truth.termination) == (True, "right")
    assert [(event.kind, event.t) for event in episode.signals.events] == [
        ("done", truth.done_time)
    ]
    assert truth.object_poses.values[:, 2].max() > 0.1


def test_object_wider_than_gripper_is_miss(run_expert):
    truth = run_expert(size=0.1).truth
    assert (truth.failure_mode, truth.grasp_time) == ("miss", None)


def test_opening_during_transport_is_early_release(evaluate_policy):
    def compute_action(observation):
        is_lifted = observation.object_pose[2] > 0.08
        return (
            hold_pose(observation, 0.085, done=True, period=1.0)
            if is_lifted
            else EXPERT.act(observation)
        )

    assert evaluate_policy(compute_action).failure_mode == "early_release"


def test_placement_outside_goal_is_misalignment(evaluate_policy):
    goal_offset = np.array([0.05, 0, 0, 0, 0, 0, 0])
    truth = evaluate_policy(
        lambda observation: EXPERT.act(
            replace(observation, goal_pose=observation.goal_pose + goal_offset)
        )
    )
    assert (truth.failure_mode, truth.termination) == ("misalignment", "early")


def test_table_contact_is_collision_and_stop(get_cell, build_policy):
    def compute_action(observation):
        return ActionChunk((observation.tool_target - [0, 0, 0.01, 0, 0, 0, 0])[None], [0.085])

    episode = get_cell().run({}, 0, build_policy(compute_action))
    assert episode.truth.failure_mode == "collision" and "table" in episode.truth.cause
    assert [event.kind for event in episode.signals.events] == ["stop"]


def test_impact_between_contact_samples_is_collision(run_expert):
    conditions = {"friction": 0.18084, "mass": 0.229257, "size": 0.0242814, "speed": 2.432638}
    conditions |= {"grip_force": 25.52842, "placement": "random", "obstacles": 4}
    truth = run_expert("fr3", seed=644325808, **conditions).truth
    assert not any(
        contact.second == "obstacle" and contact.peak_force > 5 for contact in truth.contacts
    )
    assert truth.peak_force > 100
    assert truth.failure_mode == "collision" and "finger hit the obstacle" in truth.cause


def test_idle_policy_is_timeout_or_false_done(evaluate_policy):
    idle = evaluate_policy(lambda observation: hold_pose(observation, 0.085, period=4.0))
    assert (idle.failure_mode, idle.termination, idle.duration) == ("timeout", "never", 15.0)
    assert (
        evaluate_policy(lambda observation: hold_pose(observation, 0.085, done=True)).failure_mode
        == "false_done"
    )


@pytest.mark.parametrize(("done_time", "termination"), [(9.0, "late"), (99.0, "never")])
def test_termination_is_classified_independently_of_success(
    evaluate_policy, done_time, termination
):
    truth = evaluate_policy(
        lambda observation: replace(EXPERT.act(observation), done=observation.t > done_time)
    )
    assert (truth.success, truth.termination) == (True, termination)
    assert truth.goal_time < done_time


def raise_error(error):
    raise error


@pytest.mark.parametrize(
    ("compute_action", "cause"),
    [
        (lambda observation: raise_error(KeyError("state")), "KeyError('state')"),
        (lambda observation: raise_error(PolicyFault("no reply in 2 s")), "no reply in 2 s"),
        (lambda observation: None, "NoneType"),
        (lambda observation: ActionChunk(np.full((2, 7), np.nan), [0, 0]), "NaN"),
        (lambda observation: ActionChunk(np.zeros((2, 7)), [0, 0], "joints"), "(L, 6)"),
        (lambda observation: ActionChunk(np.ones((2, 7)), [0]), "gripper is (1,)"),
        (lambda observation: ActionChunk(np.zeros((1, 7)), [0]), "zero quaternion"),
        (lambda observation: ActionChunk([["up"] * 7], [0]), "not numeric"),
        (lambda observation: hold_pose(observation, 0.0, period=0.0), "period"),
    ],
)
def test_policy_fault_fails_trial_with_cause(evaluate_policy, run_expert, compute_action, cause):
    truth = evaluate_policy(compute_action)
    assert truth.failure_mode == "policy_error" and cause in truth.cause
    assert run_expert().truth.success


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("magnitude", [5.0, 1e300])
@pytest.mark.parametrize("space", ["tool", "joints"])
def test_unreachable_target_fails_with_finite_signals(get_cell, build_policy, magnitude, space):
    chunk = ActionChunk(np.full((3, 7), magnitude), [magnitude] * 3, space, done=True)
    episode = get_cell("panda").run({"ik_noise": 0.001}, 0, build_policy(lambda observation: chunk))
    assert not episode.truth.success
    assert np.isfinite(episode.signals.joints.values).all()
    assert np.isfinite(episode.signals.wrench.values).all()


def test_elbow_on_table_is_collision(get_cell, evaluate_policy):
    home = get_cell().profile.home
    final_joints = [0, 0.5, -1.9, *home[3:]]
    folded = np.linspace(home, [0, home[1], -1.9, *home[3:]], 80)
    path = np.vstack([folded, np.linspace(folded[-1], final_joints, 80)])
    truth = evaluate_policy(
        lambda observation: ActionChunk(path, [0.085] * 160, "joints", done=True)
    )
    assert truth.failure_mode == "collision" and "joint of the arm" in truth.cause
