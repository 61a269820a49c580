import numpy as np
import pytest

from robogate_ros.domain.signals import Signals, Stream
from tests.scoring.simulated_trial import assert_prediction_matches_truth, simulate_trial

JAMMING = {"misalignment": 0.008, "clearance": 0.001}


@pytest.mark.parametrize("robot", ["ur5e", "fr3"])
@pytest.mark.parametrize(
    ("expected_mode", "options"),
    [
        (None, {}),
        ("jam", JAMMING),
        ("jam", JAMMING | {"flaw": "blind", "friction": 0.3, "grip_force": 20.0, "mass": 0.3}),
    ],
)
def test_insert_prediction_matches_the_ground_truth(robot, expected_mode, options):
    assert_prediction_matches_truth(simulate_trial(robot, "insert", **options), expected_mode)


def test_only_insert_has_the_jam_margin():
    assert simulate_trial(task="insert", **JAMMING).score().measures["jam"] > 0
    assert "jam" not in simulate_trial().score().measures


def test_stall_below_the_seat_is_a_jam():
    trial = simulate_trial(task="insert")
    t = trial.truth.release_time - 0.06
    last, stamps = trial.signals.between(t - 0.015, t), t + np.arange(1, 40) / 100
    streams = (last.joints, last.wrench, last.command, last.gripper)
    stall = Signals(*(Stream(stamps, stream.values[[-1] * len(stamps)]) for stream in streams))
    signals = Signals.concatenate([trial.signals.between(0, t), stall])
    assert trial.score_with_goal(signals).failure_mode == "timeout"
    higher_goal = np.add(trial.release_position, [0, 0, 0.005]).tolist()
    assert trial.score(signals, monitor={"goal": higher_goal}).failure_mode == "jam"


@pytest.mark.parametrize(("depth_error", "expected_mode"), [(0.004, None), (0.012, "jam")])
def test_release_above_the_seat_needs_a_label(depth_error, expected_mode):
    trial = simulate_trial(task="insert")
    goal = np.add(trial.release_position, [0, 0, -depth_error]).tolist()
    assessment = trial.score(monitor={"goal": goal})
    assert (assessment.failure_mode, assessment.needs_label) == (expected_mode, True)


@pytest.mark.parametrize("is_declared", [True, False], ids=["friction declared", "undeclared"])
def test_peg_that_pivots_in_the_gripper_needs_a_label(is_declared):
    peg = {"friction": 0.152, "mass": 0.492, "size": 0.048, "grip_force": 23.2, "speed": 1.55}
    hole = {"clearance": 0.0009, "misalignment": 0.00446, "placement": "random"}
    trial = simulate_trial("fr3", "insert", "blind", 896636793, **peg, **hole)
    assessment = trial.score_with_goal(conditions=None if is_declared else {})
    assert not trial.truth.success
    assert assessment.needs_label
    assert assessment.failure_mode == ("jam" if is_declared else None)
