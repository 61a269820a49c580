import pytest

from robogate_ros.domain.signals import Event
from robogate_ros.domain.units import GRAVITY
from tests.scoring.signal_edits import add_events, get_alarm_names, index_by_kind
from tests.scoring.simulated_trial import simulate_trial


@pytest.mark.parametrize("delay", [-0.1, 0.1, 0.6])
@pytest.mark.parametrize("is_announced", [True, False])
def test_payload_setting_during_a_trial_is_no_drop_and_no_collision(delay, is_announced):
    trial = simulate_trial(mass=2.0)
    t = trial.truth.lift_time + delay
    signals = trial.add_force(t, 99, [0, 0, 2.0 * GRAVITY])
    signals = add_events(signals, Event(t, "payload")) if is_announced else signals
    assessment = trial.score_with_goal(signals)
    assert (assessment.outcome, assessment.breaches) == ("success", ())
    assert not {"drop", "collision"} & get_alarm_names(assessment)
    assert is_announced or assessment.needs_label


def test_announced_payload_masks_no_later_force():
    trial = simulate_trial()
    t, event = trial.truth.lift_time + 0.5, Event(trial.truth.grasp_time, "payload")
    assert not trial.score_with_goal(add_events(trial.signals, event)).needs_label
    weight_step = trial.add_force(t, 99, [0, 0, 4.9])
    jolt = trial.add_force(t + 0.2, t + 0.24, [0, 0, 7])
    for signals in (weight_step, jolt):
        assert trial.score_with_goal(add_events(signals, event)).needs_label


def test_soft_set_down_at_the_release_is_a_contact_and_a_release_in_the_air_is_not():
    conditions = {"mass": 0.5813, "friction": 0.2887, "size": 0.02173, "grip_force": 24.23}
    trial = simulate_trial(
        seed=1135743213, shape="cylinder", speed=2.449, placement="random", **conditions
    )
    assert trial.truth.release_time - trial.truth.contact_time < 0.05
    contact = index_by_kind(trial.score().intervals)["contact"]
    assert contact.event == pytest.approx(trial.truth.contact_time, abs=0.05)
    assert "contact" not in index_by_kind(simulate_trial(flaw="early_release").score().intervals)
