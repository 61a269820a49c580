"""Rank checkpoints by Critical Interval MSE, with bootstrap confidence in the order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.offline.action_scale import compute_action_scale
from robogate_ros.offline.bootstrap import (
    RESAMPLE_COUNT,
    compare_all_pairs,
    compute_percentile_interval,
    compute_resampled_medians,
    draw_resample_weights,
)
from robogate_ros.offline.chunk_errors import ChunkExecution, ChunkPredictions, validate_chunks
from robogate_ros.offline.correlation import compute_spearman
from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.recordings.demonstrations.dataset import Dataset

CONFIDENCE = 0.95
Checkpoint = tuple[str, Sequence[np.ndarray]]  # a name, and (T, L, D) chunks for each episode


@dataclass(frozen=True)
class MetricEstimate:
    """A value and its confidence interval, which is None with too few episodes or checkpoints."""

    value: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class CheckpointRank:
    """One checkpoint's entry in rank.json.

    Attributes:
        name: The checkpoint's name.
        rank: Its rank by CI-MSE. 1 is the lowest error.
        possible_ranks: The best and worst rank that the pairwise tests allow.
        ci_mse: Critical Interval MSE.
        mse: Plain MSE over all frames.
        tied_with: The checkpoints whose CI-MSE is not significantly different.
        success_rate: Its rollout success rate, if the user supplied one.
    """

    name: str
    rank: int
    possible_ranks: tuple[int, int]
    ci_mse: MetricEstimate
    mse: MetricEstimate
    tied_with: tuple[str, ...]
    success_rate: float | None


@dataclass(frozen=True)
class CheckpointRanking:
    """The content of rank.json.

    Attributes:
        checkpoints: The entries, lowest CI-MSE first.
        correlations: Each metric's Spearman correlation with rollout success; None if undefined.
        dataset: The dataset's path.
        episodes: The episode count.
        frames: The frame count.
        critical_frames: The critical frame count.
        episodes_without_intervals: The episodes that count only in plain MSE.
        execution: The ensembling, warping band and executed steps.
        signals: The result of `SignalLayout.describe_signals`.
        in_metres: Whether errors are in square metres, or else in action units squared.
        confidence: The level of the intervals and pairwise tests.
    """

    checkpoints: tuple[CheckpointRank, ...]
    correlations: Mapping[str, MetricEstimate | None]
    dataset: str
    episodes: int
    frames: int
    critical_frames: int
    episodes_without_intervals: tuple[str, ...]
    execution: ChunkExecution
    signals: Mapping[str, str]
    in_metres: bool
    confidence: float = CONFIDENCE


@dataclass(frozen=True)
class _CheckpointMetrics:
    ci_mse: MetricEstimate
    mse: MetricEstimate
    resampled_ci_mse: np.ndarray


def rank_checkpoints(
    dataset: Dataset,
    layout: SignalLayout,
    checkpoints: Iterable[Checkpoint],
    critical_masks: Sequence[np.ndarray],
    rng: np.random.Generator,
    execution: ChunkExecution | None = None,
    success_rates: Mapping[str, float] | None = None,
) -> CheckpointRanking:
    """Rank checkpoints on held-out demonstrations.

    Args:
        dataset: The held-out episodes.
        layout: Their signal layout.
        checkpoints: Predictions in the dataset's action representation. They are consumed one at
            a time, so that only one checkpoint's predictions need to be in memory.
        critical_masks: A (T,) Boolean mask of the critical frames of each episode.
        rng: The generator of the bootstrap resamples.
        execution: How a rollout executes chunks. None uses the defaults.
        success_rates: Rollout success rates from 0 to 1, for any subset of the checkpoints.

    Raises:
        BadInput: If predictions do not match the dataset or each other, or a name is invalid.
    """
    execution, success_rates = execution or ChunkExecution(), success_rates or {}
    metres_per_unit = compute_action_scale(dataset, layout)
    scale = 1.0 if metres_per_unit is None else metres_per_unit
    actions = scale * np.concatenate(list(map(layout.compute_absolute_actions, dataset.episodes)))
    episode_lengths = [len(episode) for episode in dataset.episodes]
    critical = np.concatenate(critical_masks)
    metrics: dict[str, _CheckpointMetrics] = {}
    names_by_chunk_length: dict[int, str] = {}
    # Cached, so that the comparison is paired: all checkpoints use the same resamples.
    get_weights = cache(partial(draw_resample_weights, rng=rng))
    for name, episode_chunks in checkpoints:
        if name in metrics:
            raise BadInput(f"two checkpoints are named {name}: give each a unique name")
        chunks = _concatenate_absolute_chunks(dataset, layout, name, episode_chunks)
        chunks *= scale
        names_by_chunk_length[chunks.shape[1]] = name
        if len(names_by_chunk_length) > 1 and execution.executed is None:
            raise _build_chunk_length_error(names_by_chunk_length)
        predictions = ChunkPredictions(chunks, actions, episode_lengths)
        metrics[name] = _compute_metrics(predictions, critical, execution, get_weights)
    if not metrics:
        raise BadInput("there is no checkpoint to rank: expected 1 or more")

    episodes_without_intervals = tuple(
        episode.name
        for episode, mask in zip(dataset.episodes, critical_masks, strict=True)
        if not mask.any()
    )
    sample_size = len(episode_lengths) - len(episodes_without_intervals)
    return CheckpointRanking(
        checkpoints=_assign_ranks(metrics, sample_size, success_rates),
        correlations=_compute_success_correlations(metrics, success_rates, rng),
        dataset=dataset.source,
        episodes=len(episode_lengths),
        frames=len(actions),
        critical_frames=int(critical.sum()),
        episodes_without_intervals=episodes_without_intervals,
        execution=execution,
        signals=layout.describe_signals(),
        in_metres=metres_per_unit is not None,
    )


def _concatenate_absolute_chunks(
    dataset: Dataset, layout: SignalLayout, name: str, episode_chunks: Sequence[np.ndarray]
) -> np.ndarray:
    if len(episode_chunks) != len(dataset.episodes):
        raise BadInput(
            f"{name} predicts {len(episode_chunks)} episodes: expected {len(dataset.episodes)}"
        )
    absolute_chunks: list[np.ndarray] = []
    for episode, chunks in zip(dataset.episodes, episode_chunks, strict=True):
        description = f"{name}, episode {episode.name}: the prediction of field action"
        chunks = validate_chunks(chunks, episode.actions, description)
        if absolute_chunks and chunks.shape[1] != absolute_chunks[0].shape[1]:
            raise BadInput(
                f"{description} has chunks of {chunks.shape[1]} steps: expected "
                f"{absolute_chunks[0].shape[1]}, as in episode {dataset.episodes[0].name}"
            )
        absolute_chunks.append(layout.compute_absolute_chunks(episode, chunks))
    return np.concatenate(absolute_chunks)


def _build_chunk_length_error(names_by_chunk_length: Mapping[int, str]) -> BadInput:
    lengths = [f"{name} predicts {length} steps" for length, name in names_by_chunk_length.items()]
    return BadInput(
        f"{' and '.join(lengths)}: compare the same steps, "
        f"with --executed 0:{min(names_by_chunk_length)}"
    )


def _compute_metrics(
    predictions: ChunkPredictions,
    critical: np.ndarray,
    execution: ChunkExecution,
    get_weights: Callable[[int], np.ndarray],
) -> _CheckpointMetrics:
    frames, errors = predictions.compute_critical_errors(critical, execution)
    episodes, episode_indices = np.unique(predictions.episode_indices[frames], return_inverse=True)
    medians = compute_resampled_medians(errors, episode_indices, get_weights(len(episodes)))
    ci_mse = MetricEstimate(
        float(np.median(errors)), compute_percentile_interval(medians, len(episodes), CONFIDENCE)
    )

    error_sums = np.bincount(predictions.episode_indices, predictions.compute_plain_errors())
    weights = get_weights(len(error_sums))
    means = (weights @ error_sums) / (weights @ np.asarray(predictions.episode_lengths))
    mse = MetricEstimate(
        float(error_sums.sum() / len(critical)),
        compute_percentile_interval(means, len(error_sums), CONFIDENCE),
    )
    return _CheckpointMetrics(ci_mse, mse, medians)


def _assign_ranks(
    metrics: Mapping[str, _CheckpointMetrics], sample_size: int, success_rates: Mapping[str, float]
) -> tuple[CheckpointRank, ...]:
    names = sorted(metrics, key=lambda name: metrics[name].ci_mse.value)
    values = np.array([metrics[name].ci_mse.value for name in names])
    resampled = np.array([metrics[name].resampled_ci_mse for name in names])
    is_lower = compare_all_pairs(values, resampled, sample_size, CONFIDENCE)
    is_tied = ~(is_lower | is_lower.T | np.eye(len(names), dtype=bool))
    return tuple(
        CheckpointRank(
            name,
            rank=1 + int(np.sum(values < values[index])),
            possible_ranks=(
                1 + int(is_lower[:, index].sum()),
                len(names) - int(is_lower[index].sum()),
            ),
            ci_mse=metrics[name].ci_mse,
            mse=metrics[name].mse,
            tied_with=tuple(names[other] for other in np.flatnonzero(is_tied[index])),
            success_rate=success_rates.get(name),
        )
        for index, name in enumerate(names)
    )


def _compute_success_correlations(
    metrics: Mapping[str, _CheckpointMetrics],
    success_rates: Mapping[str, float],
    rng: np.random.Generator,
) -> dict[str, MetricEstimate | None]:
    if not success_rates:
        return {}
    for name in success_rates:
        if name not in metrics:
            raise build_unknown_name_error("checkpoint in the rollout results", name, metrics)
    rates = list(success_rates.values())
    ci_mse_values = [metrics[name].ci_mse.value for name in success_rates]
    mse_values = [metrics[name].mse.value for name in success_rates]
    return {
        "ci_mse": _estimate_rank_correlation(ci_mse_values, rates, rng),
        "mse": _estimate_rank_correlation(mse_values, rates, rng),
    }


def _estimate_rank_correlation(
    errors: Sequence[float], rates: Sequence[float], rng: np.random.Generator
) -> MetricEstimate | None:
    """The interval resamples the checkpoints. Return None if the correlation is undefined."""
    count = len(errors)
    if count < 3 or len(set(errors)) == 1 or len(set(rates)) == 1:
        return None
    pairs = np.array([errors, rates])
    resampled = compute_spearman(*pairs[:, rng.integers(count, size=(RESAMPLE_COUNT, count))])
    interval = compute_percentile_interval(resampled[np.isfinite(resampled)], count, CONFIDENCE)
    return MetricEstimate(float(compute_spearman(*pairs)), interval)
