import numpy as np
import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policies.flawed import FlawedExpert

NO_FLAWS = {"pause_rate": 0, "jitter": 0, "miss_probability": 0, "retries": 0}


@pytest.fixture(scope="module")
def cell():
    with Cell(load_profile("ur5e")) as cell:
        yield cell


def run_flawed(cell, seed=0, **flaws):
    return cell.run({}, seed, FlawedExpert(**NO_FLAWS | flaws), record=True)


def test_policy_without_flaws_equals_expert(cell):
    expected = cell.run({}, 0, ScriptedExpert()).signals.joints.values
    assert np.array_equal(run_flawed(cell).signals.joints.values, expected)


def test_missed_grasp_fails_unless_it_is_retried(cell):
    assert run_flawed(cell, miss_probability=1).truth.failure_mode == "miss"
    episode = run_flawed(cell, miss_probability=1, retries=1)
    is_closed = np.array([step.gripper == 0 for step in episode.steps])
    assert (np.diff(is_closed.astype(int)) == 1).sum() == 2
    assert (episode.truth.cause, episode.truth.termination) == ("", "right")


def test_pauses_hold_target_and_lengthen_trial(cell):
    episode = run_flawed(cell, pause_rate=2, pause_duration=0.5)
    targets = np.array([step.target for step in episode.steps])
    held_count = (np.abs(np.diff(targets, axis=0)).max(axis=1) < 1e-12).sum()
    assert episode.truth.success and held_count > 20
    assert episode.truth.duration > run_flawed(cell).truth.duration + 1


def test_jitter_has_declared_deviation_and_does_not_accumulate(cell):
    steps = run_flawed(cell, jitter=0.002, pause_rate=10, pause_duration=30, seed=0).steps
    paused_positions = np.array([step.target[:3] for step in steps[8:208]])
    assert paused_positions.std(axis=0) == pytest.approx([0.002] * 3, rel=0.25)


def test_flaws_depend_only_on_seed(cell):
    policy = FlawedExpert()
    first, other, repeated = (cell.run({}, seed, policy).signals.command for seed in (3, 4, 3))
    assert np.array_equal(first.values, repeated.values)
    assert not np.array_equal(first.values[:50], other.values[:50])


@pytest.mark.parametrize("flaws", [{"jiter": 0.001}, {"jitter": -1}, {"retries": 1.5}])
def test_invalid_flaw_is_refused(flaws):
    with pytest.raises(BadInput, match=next(iter(flaws))):
        FlawedExpert(**flaws)
