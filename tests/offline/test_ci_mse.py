"""Critical Interval MSE against a brute-force implementation of its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.time_warping import compute_dtw_error
from robogate_ros.offline import ci_mse
from robogate_ros.offline.chunk_errors import ChunkExecution, ChunkPredictions
from tests.offline.synthetic_episodes import build_exact_chunks


def enumerate_warping_paths(i, j, window):
    """List all monotonic paths from (0, 0) to (i, j) within the band `window`."""
    if min(i, j) < 0 or abs(i - j) > window:
        return []
    if i == j == 0:
        return [[(0, 0)]]
    predecessors = [(i - 1, j - 1), (i - 1, j), (i, j - 1)]
    return [
        [*path, (i, j)] for cell in predecessors for path in enumerate_warping_paths(*cell, window)
    ]


def compute_brute_force_dtw(predicted, target, window):
    paths = enumerate_warping_paths(len(predicted) - 1, len(target) - 1, window)
    costs = [[np.sum((predicted[i] - target[j]) ** 2) for i, j in path] for path in paths]
    return np.mean(min(costs, key=sum)) / len(predicted[0])


def compute_expected_errors(chunks, actions, critical, ensemble, window, first, stop):
    frame_count, chunk_length, _ = chunks.shape
    errors = []
    for t in np.flatnonzero(critical):
        steps = [h for h in range(first, stop) if t + h < frame_count]
        ensembled = [
            np.mean(
                [chunks[t - m, h + m] for m in range(min(ensemble, chunk_length - h, t + 1))], 0
            )
            for h in steps
        ]
        if steps:
            errors.append(compute_brute_force_dtw(ensembled, actions[t + np.array(steps)], window))
    return errors


@given(
    seed=st.integers(0, 10**6),
    episode_lengths=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    chunk_length=st.integers(1, 5),
    ensemble=st.integers(1, 9),
    window=st.integers(0, 3),
)
def test_critical_errors_match_brute_force(seed, episode_lengths, chunk_length, ensemble, window):
    rng = np.random.default_rng(seed)
    first = int(rng.integers(min(chunk_length, episode_lengths[0])))
    stop = int(rng.integers(first, chunk_length)) + 1
    chunks = [rng.normal(size=(length, chunk_length, 3)) for length in episode_lengths]
    actions = [rng.normal(size=(length, 3)) for length in episode_lengths]
    critical = [np.r_[True, rng.random(length - 1) < 0.6] for length in episode_lengths]
    expected = [
        compute_expected_errors(*episode, ensemble, window, first, stop)
        for episode in zip(chunks, actions, critical, strict=True)
    ]

    predictions = ChunkPredictions(np.concatenate(chunks), np.concatenate(actions), episode_lengths)
    execution = ChunkExecution(ensemble, window, (first, stop))
    _, errors = predictions.compute_critical_errors(np.concatenate(critical), execution)

    assert errors == pytest.approx(np.concatenate(expected))
    median_error = ci_mse(chunks[0], actions[0], critical[0], ensemble, window, (first, stop))
    assert median_error == pytest.approx(np.median(expected[0]))


def test_ci_mse_uses_published_defaults_and_does_not_mutate_chunks():
    rng = np.random.default_rng(0)
    chunks, actions = rng.normal(size=(12, 9, 2)), rng.normal(size=(12, 2))
    critical, original_chunks = np.arange(12) > 6, chunks.copy()
    expected = np.median(compute_expected_errors(chunks, actions, critical, 8, 1, 0, 9))
    assert ci_mse(chunks, actions, critical) == pytest.approx(expected)
    assert np.array_equal(chunks, original_chunks)


def test_ci_mse_of_constant_offset_is_its_square():
    actions = np.zeros((3000, 4))
    chunks = build_exact_chunks(actions, 16) + 0.1
    assert ci_mse(chunks, actions, np.ones(3000, bool)) == pytest.approx(0.01)


def test_dtw_error_ignores_one_step_lag_except_at_endpoints():
    ramp = np.arange(10.0)[:, None]
    assert compute_dtw_error(ramp + 1, ramp, 0) == pytest.approx(1)
    assert compute_dtw_error(ramp + 1, ramp, 1) == pytest.approx(2 / 11)


def test_errors_outside_critical_frames_count_only_in_plain_mse():
    actions = np.random.default_rng(1).normal(size=(60, 2))
    chunks = build_exact_chunks(actions, 4)
    chunks[:20] += 3
    assert ci_mse(chunks, actions, np.arange(60) >= 30) == pytest.approx(0, abs=1e-20)
    assert ChunkPredictions(chunks, actions, [60]).compute_plain_errors().mean() == pytest.approx(3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"chunks": np.zeros((4, 3, 2))}, r"chunks has shape \(4, 3, 2\): expected \(5,"),
        ({"chunks": np.full((5, 3, 2), np.nan)}, "chunks is nan at frame 0"),
        ({"actions": np.full((5, 2), np.inf)}, "actions is inf at frame 0"),
        ({"critical": np.zeros(5, bool)}, "no frame is critical"),
        ({"critical": np.arange(5)}, "one true or false"),
        ({"ensemble": 0}, "ensemble is 0"),
        ({"window": -1}, "window is -1"),
        ({"executed": (2, 8)}, "do not fit chunks of 3"),
    ],
)
def test_ci_mse_error_names_invalid_argument(overrides, message):
    valid_arguments = {
        "chunks": np.zeros((5, 3, 2)),
        "actions": np.zeros((5, 2)),
        "critical": np.ones(5, bool),
    }
    with pytest.raises(BadInput, match=message):
        ci_mse(**valid_arguments | overrides)
