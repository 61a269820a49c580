"""Cached nominal models, fitted on the simulator's good episodes."""

from functools import cache

from benchmarks.scoring_trials import run_trials
from robogate_ros.scoring.anomaly.training import calibrate_nominal_model, fit_nominal_model
from robogate_ros.scoring.anomaly.training_episode import TrainingEpisode
from robogate_ros.scoring.scorer import score_trial
from tests.scoring.simulated_trial import simulate_trial


@cache
def simulate_good_episodes(task):
    """Return successful samples, and their training episodes."""
    trial = simulate_trial(task=task)
    spec, profile = trial.build_spec(), trial.profile
    samples = [s for s in run_trials("ur5e", task, 45, 0, is_hard=False) if s.truth.success]
    assessments = [score_trial(spec, profile, s.conditions, s.signals) for s in samples]
    return samples, [TrainingEpisode.from_json(assessment.lesson) for assessment in assessments]


@cache
def build_calibrated_model(task):
    _, episodes = simulate_good_episodes(task)
    model = fit_nominal_model(episodes[:20], simulate_trial(task=task).build_spec().monitor)
    return calibrate_nominal_model(model, episodes[20:])
