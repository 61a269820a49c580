from tests.scoring.simulated_trial import simulate_trial


def test_weak_grasp_warning_precedes_the_lift():
    trial = simulate_trial(friction=0.1, mass=1.0)
    alarms = trial.build_scorer().feed(trial.signals.between(0, trial.truth.grasp_time))
    assert [(alarm.name, alarm.hard) for alarm in alarms] == [("weak_grasp", False)]
    assert trial.score().measures["load_margin"] < 1
    assert not simulate_trial().score().alarms
