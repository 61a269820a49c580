"""The seven published scorers (arXiv 2606.05588), for comparison. None affects the keep list.

Higher scores are worse. The learned scorers are fitted on the episodes that they score, because
users have no dataset that is known to be free of defects.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

from robogate_ros.offline.signals.motion import EpisodeMotion, resample_series

NEIGHBOUR_COUNT = 5
TRAJECTORY_POINT_COUNT = 32


def compute_baseline_scores(
    motions: Sequence[EpisodeMotion], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Score one task's episodes with each baseline.

    Args:
        motions: N episodes, more than `NEIGHBOUR_COUNT`.
        rng: Seeds the isolation forest.

    Returns:
        (N,) scores under each scorer's name.
    """
    action_features = np.array([_summarize_series(motion.episode.actions) for motion in motions])
    dimension = motions[0].episode.actions.shape[1]
    scores = {
        "smoothness": np.array([_score_smoothness(motion) for motion in motions]),
        # As published: a higher standard deviation counts as higher quality.
        "entropy": -action_features[:, dimension : 2 * dimension].mean(axis=1),
        "length": np.array([len(motion.episode) for motion in motions], float),
        "isolation_forest": _score_isolation(action_features, rng),
    }
    scores["ensemble"] = np.mean(list(map(rankdata, scores.values())), axis=0) / len(motions)

    state_features, trajectories = [], []
    for motion in motions:
        states = motion.stack_states()
        state_features.append(_summarize_series(states))
        trajectories.append(resample_series(states, TRAJECTORY_POINT_COUNT).astype(np.float32))
    scores["neighbours"] = _score_neighbour_distance(np.hstack([action_features, state_features]))
    scores["alignment"] = _score_cosine_distance(np.array(trajectories))
    return scores


def compute_spectral_arc_length(
    speeds: np.ndarray, period_s: float, cutoff_hz: float = 10.0, threshold: float = 0.05
) -> float:
    """Compute the arc length of a speed profile's normalized magnitude spectrum.

    This follows Balasubramanian et al. 2015 without their minus sign: less smooth is larger.

    Args:
        speeds: (T,) speeds, in any unit.
        period_s: The sampling period in seconds.
        cutoff_hz: The maximum frequency to include.
        threshold: The arc ends at the last frequency with at least this normalized magnitude.
    """
    if not speeds.any():
        return 0.0
    fft_size = 16 << (len(speeds) - 1).bit_length()
    coefficients = np.fft.rfft(speeds, fft_size)
    spectrum = np.abs(coefficients)[: int(cutoff_hz * period_s * fft_size) + 1]
    spectrum /= spectrum.max()
    last_bin = int(np.flatnonzero(spectrum >= threshold)[-1])
    magnitude_steps = np.diff(spectrum[: max(last_bin, 1) + 1])
    frequency_step = 1 / max(len(magnitude_steps), 1)
    return float(np.hypot(frequency_step, magnitude_steps).sum())


def _score_smoothness(motion: EpisodeMotion) -> float:
    speeds = np.linalg.norm(np.diff(motion.arm_commands, axis=0), axis=1)
    return compute_spectral_arc_length(speeds, motion.frame_period_s)


def _summarize_series(series: np.ndarray) -> np.ndarray:
    """Concatenate the columns' means, standard deviations, minima, maxima and RMS differences."""
    squared_steps = np.square(series[1:] - series[:-1])
    rms_steps = np.sqrt(squared_steps.sum(axis=0) / len(series))
    return np.concatenate([series.mean(0), series.std(0), series.min(0), series.max(0), rms_steps])


def _score_isolation(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # With 100 trees for every task, a dataset of many small tasks would take minutes.
    tree_count = 100 if len(features) >= 50 else len(features)
    forest = IsolationForest(n_estimators=tree_count, random_state=int(rng.integers(2**31)))
    return -forest.fit(features).score_samples(features)


def _score_neighbour_distance(features: np.ndarray) -> np.ndarray:
    standardized = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    index = NearestNeighbors(n_neighbors=NEIGHBOUR_COUNT, algorithm="brute").fit(standardized)
    return index.kneighbors()[0].mean(axis=1)


def _score_cosine_distance(trajectories: np.ndarray) -> np.ndarray:
    """Standardize `trajectories` in place, and return each one's cosine distance to the mean."""
    trajectories -= trajectories.mean(axis=(0, 1))
    trajectories /= trajectories.std(axis=(0, 1)) + 1e-6
    vectors = trajectories.reshape(len(trajectories), -1)
    mean = vectors.mean(axis=0)
    norm_products = np.linalg.norm(vectors, axis=1) * np.linalg.norm(mean)
    return 1 - vectors @ mean / (norm_products + 1e-12)
