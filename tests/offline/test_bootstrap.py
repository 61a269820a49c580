import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros.offline.bootstrap import (
    compare_all_pairs,
    compute_percentile_interval,
    compute_resampled_medians,
    draw_resample_weights,
)


@given(seed=st.integers(0, 10**6), episode_count=st.integers(1, 9), frame_count=st.integers(1, 200))
def test_resampled_medians_equal_medians_of_repeated_episodes(seed, episode_count, frame_count):
    rng = np.random.default_rng(seed)
    episode_indices = np.r_[:episode_count, rng.integers(episode_count, size=frame_count)]
    values = rng.random(len(episode_indices)).round(2)
    weights = draw_resample_weights(episode_count, rng)[:20]
    expected = [np.median(values.repeat(row[episode_indices].astype(int))) for row in weights]
    assert compute_resampled_medians(values, episode_indices, weights) == pytest.approx(expected)


@pytest.mark.parametrize("episode_count", [6, 25])
def test_bootstrap_has_nominal_coverage_and_family_wise_error_rate(episode_count):
    rng, run_count = np.random.default_rng(episode_count), 200
    episode_indices = np.arange(episode_count).repeat(10)
    error_factors = np.array([1, 1, 1, 10])
    coverage_count = false_positive_count = true_positive_count = 0
    for _ in range(run_count):
        weights = draw_resample_weights(episode_count, rng)[:400]
        # An episode effect, and an episode-by-checkpoint effect. Every true median is 1.
        log_errors = rng.normal(size=episode_count) + rng.normal(0, 0.5, (4, episode_count))
        frame_noise = rng.normal(0, 0.3, (4, len(episode_indices)))
        errors = np.exp(log_errors[:, episode_indices] + frame_noise)
        estimates = np.median(errors, axis=1)
        resampled = np.array(
            [compute_resampled_medians(row, episode_indices, weights) for row in errors]
        )
        lower, upper = compute_percentile_interval(resampled[0], episode_count, 0.95)
        coverage_count += lower <= 1 <= upper
        false_positive_count += compare_all_pairs(estimates, resampled, episode_count, 0.95).any()
        true_positive_count += compare_all_pairs(
            estimates * error_factors, resampled * error_factors[:, None], episode_count, 0.95
        )[0, 3]
    assert coverage_count / run_count >= 0.92
    assert false_positive_count / run_count <= 0.05
    assert episode_count < 25 or true_positive_count / run_count > 0.6
