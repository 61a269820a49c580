from dataclasses import replace

import pytest

from robogate_ros.domain.signals import Stream
from robogate_ros.scoring.anomaly.training import compute_nonconformity
from robogate_ros.scoring.scorer import score_trial
from tests.scoring.nominal_models import build_calibrated_model, simulate_good_episodes
from tests.scoring.signal_edits import CONFIDENT_SUCCESS, get_alarm_names, get_prediction
from tests.scoring.simulated_trial import simulate_trial


@pytest.fixture
def nominal_model():
    return build_calibrated_model("pick_place")


def get_anomaly_alarms(assessment):
    return get_alarm_names(assessment) & {"surprise", "ci_mse", "jam"}


def test_online_alarm_matches_the_calibrated_nonconformity(nominal_model):
    samples, episodes = simulate_good_episodes("pick_place")
    scores = [compute_nonconformity(nominal_model, episode) for episode in episodes]
    model = replace(nominal_model, threshold=sorted(scores)[len(scores) // 2] + 1e-3)
    spec, profile = simulate_trial().build_spec(), simulate_trial().profile
    for sample, score in zip(samples, scores, strict=True):
        assessment = score_trial(spec, profile, sample.conditions, sample.signals, model)
        assert bool(get_anomaly_alarms(assessment)) == (score > model.threshold)
        assert (assessment.measures["anomaly"] > 1) == (score > model.threshold)


def test_ci_mse_ignores_position_and_speed_but_not_a_wrong_command(nominal_model):
    for options in ({"speed": 1.0, "placement": "left"}, {"speed": 2.5, "placement": "far"}):
        assessment = simulate_trial(**options).score(reference=nominal_model)
        assert "ci_mse" not in get_anomaly_alarms(assessment)
    assessment = simulate_trial(flaw="early_release").score(reference=nominal_model)
    assert "ci_mse" in get_anomaly_alarms(assessment)
    assert assessment.measures["tracking_error"] < 0.002


def test_ci_mse_uses_the_measured_path_without_a_command(nominal_model):
    trial = simulate_trial(flaw="early_release")
    assessment = trial.score(replace(trial.signals, command=Stream()), reference=nominal_model)
    assert "ci_mse" in get_anomaly_alarms(assessment)


def test_jam_raises_an_anomaly_alarm_and_seating_does_not():
    model = build_calibrated_model("insert")
    seated, jammed = (
        simulate_trial(task="insert", misalignment=offset, clearance=0.002).score(reference=model)
        for offset in (0.0, 0.008)
    )
    assert get_anomaly_alarms(jammed) and not get_anomaly_alarms(seated)
    assert jammed.measures["jam"] > 3 * seated.measures["jam"]


def test_anomaly_alarms_never_decide_the_outcome(nominal_model):
    assessment = simulate_trial().score(reference=replace(nominal_model, threshold=-20.0))
    assert get_anomaly_alarms(assessment)
    assert (get_prediction(assessment), assessment.breaches) == (CONFIDENT_SUCCESS, ())
