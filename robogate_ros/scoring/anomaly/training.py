"""Fits a nominal model on good episodes, and calibrates its alarms on others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robogate_ros.domain.scoring_sections import MonitorSection
from robogate_ros.scoring.anomaly.conformal import compute_conformal_threshold
from robogate_ros.scoring.anomaly.force_model import (
    GOAL_REGIMES,
    IMPULSE_COLUMN,
    WrenchModel,
    fit_wrench_model,
    list_regimes,
    prepend_lag_rows,
)
from robogate_ros.scoring.anomaly.nominal_model import LogScoreStatistics, NominalModel
from robogate_ros.scoring.anomaly.paths import (
    PATH_INTERVAL_KINDS,
    compute_path_error,
    get_path_score_name,
)
from robogate_ros.scoring.anomaly.training_episode import TrainingEpisode
from robogate_ros.scoring.goal import Goal, NominalRelease, fit_goal, fit_nominal_release
from robogate_ros.scoring.tracking.contact_thresholds import fit_nominal_forces

MIN_TRAINING_EPISODES = 5
MIN_LOG_SPREAD, MIN_GOAL_LOG_SPREAD = 0.25, 0.75
MIN_PATH_ERROR = 1e-6  # m^2: a millimetre is no anomaly, however exactly a script repeats


def fit_nominal_model(episodes: Sequence[TrainingEpisode], monitor: MonitorSection) -> NominalModel:
    """Return a model that scores, but raises no alarm until it is calibrated.

    Args:
        episodes: Good episodes.
        monitor: Its goal, goal tolerance and false-alarm rate apply.
    """
    own_stages = episodes[-1].own_stages
    episodes = [episode for episode in episodes if episode.own_stages == own_stages]
    goal, nominal_release, goal_height = _fit_releases(episodes, monitor)
    wrench_model = fit_wrench_model(
        [episode.record for episode in episodes],
        goal_height if own_stages is None else None,
        own_stages or (),
    )
    scores: dict[str, list[float]] = defaultdict(list)
    for episode in episodes:
        for name, peak in _compute_force_peaks(wrench_model, episode).items():
            scores[name].append(max(peak, 1.0))
    paths_by_kind = {}
    for kind in own_stages or PATH_INTERVAL_KINDS:
        paths = np.array([episode.paths[kind] for episode in episodes if kind in episode.paths])
        if len(paths) > 1:
            paths_by_kind[kind] = paths
            scores[get_path_score_name(kind)] = [  # leave-one-out
                max(compute_path_error(path, np.delete(paths, index, axis=0)), MIN_PATH_ERROR)
                for index, path in enumerate(paths)
            ]
    statistics = {
        name: _compute_statistics(name, values)
        for name, values in scores.items()
        if len(values) > 1
    }
    return NominalModel(
        paths_by_kind,
        wrench_model,
        goal,
        statistics,
        threshold=None,
        false_alarm_rate=monitor.false_alarm_rate,
        episodes=(len(episodes), 0),
        nominal_release=nominal_release,
        contact_forces=fit_nominal_forces([episode.contact_forces for episode in episodes]),
    )


def calibrate_nominal_model(
    model: NominalModel, episodes: Sequence[TrainingEpisode]
) -> NominalModel:
    """Return `model` with a threshold from good `episodes` on which it was not fitted."""
    scores = [compute_nonconformity(model, episode) for episode in episodes]
    threshold = compute_conformal_threshold(scores, model.false_alarm_rate)
    return replace(model, threshold=threshold, episodes=(model.episodes[0], len(episodes)))


def compute_nonconformity(model: NominalModel, episode: TrainingEpisode) -> float:
    """Return the largest standardized score. `episode` alarms iff it exceeds `model.threshold`."""
    scores = _compute_force_peaks(model.wrench, episode)
    for kind in episode.paths.keys() & model.paths.keys():
        error = compute_path_error(episode.paths[kind], model.paths[kind])
        scores[get_path_score_name(kind)] = error
    standardized_scores = [
        model.usual[name].standardize_score(score)
        for name, score in scores.items()
        if name in model.usual
    ]
    return max([0.0, *standardized_scores])


def _fit_releases(
    episodes: Sequence[TrainingEpisode], monitor: MonitorSection
) -> tuple[Goal | None, NominalRelease, float | None]:
    """Return the goal, the nominal release and its height (m), if most `episodes` have one."""
    released = [episode for episode in episodes if episode.release is not None]
    if 2 * len(released) <= len(episodes):
        return None, NominalRelease(), None
    positions = np.array([episode.release for episode in released])
    rows = [(e.grasp_height, e.release_speed, e.release_tilt) for e in released]
    grasp_heights, speeds, tilts = np.array(rows).T
    goal = fit_goal(positions, grasp_heights, monitor.goal_tolerance)
    return goal, fit_nominal_release(speeds, tilts), float(np.median(positions[:, 2]))


def _compute_statistics(name: str, scores: list[float]) -> LogScoreStatistics:
    # A good episode may graze the goal where none of a few others did. That must not raise the
    # threshold, which all scores have in common.
    min_spread = MIN_GOAL_LOG_SPREAD if name in GOAL_REGIMES else MIN_LOG_SPREAD
    log_scores = np.log(scores)
    return LogScoreStatistics(float(log_scores.mean()), max(float(log_scores.std()), min_spread))


def _compute_force_peaks(model: WrenchModel, episode: TrainingEpisode) -> dict[str, float]:
    residuals, regimes = model.compute_residuals(prepend_lag_rows(episode.record))
    names = list_regimes(model.stages)
    peaks = {
        names[regime]: float(residuals[regimes == regime].max()) for regime in np.unique(regimes)
    }
    return peaks | {"jam": float(episode.record[:, IMPULSE_COLUMN].max())}
