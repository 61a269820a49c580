import pytest

from robogate_ros.domain.signals import Signals
from tests.scoring.signal_edits import index_by_kind, map_stamps
from tests.scoring.simulated_trial import simulate_trial


@pytest.mark.parametrize("robot", ["ur5e", "fr3"])
@pytest.mark.parametrize("task", ["pick_place", "insert"])
def test_event_times_are_within_100_ms_of_the_ground_truth(robot, task):
    trial = simulate_trial(robot, task, speed=2.0)
    intervals, truth = index_by_kind(trial.score().intervals), trial.truth
    event_times = [intervals[kind].event for kind in ("grasp", "lift", "contact", "release")]
    expected = [truth.grasp_time, truth.lift_time, truth.contact_time, truth.release_time]
    assert event_times == pytest.approx(expected, abs=0.1)


def test_each_object_of_a_trial_gets_its_own_intervals():
    trial = simulate_trial()
    offset = trial.signals.joints.t[-1] + 0.01
    signals = Signals.concatenate([trial.signals, map_stamps(trial.signals, lambda t: t + offset)])
    first, second = [i.event for i in trial.score(signals).intervals if i.kind == "release"]
    assert second - first == pytest.approx(offset, abs=0.03)
