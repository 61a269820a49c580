"""Per-frame errors of predicted action chunks: Critical Interval MSE and plain MSE.

Critical Interval MSE follows arXiv 2606.29898. `chunks[t, h]` is the action that a policy predicts
at frame t for frame t + h. Errors are in action units squared.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.time_warping import compute_alignment_means, compute_band_costs
from robogate_ros.recordings.demonstrations.dataset import require_finite

# Frames per batch: enough to amortize NumPy's call overhead, few enough to fit in the CPU cache.
COST_BATCH_SIZE = 256
ALIGNMENT_BATCH_SIZE = 2048


@dataclass(frozen=True)
class ChunkExecution:
    """How a rollout executes action chunks. The field names are keys of rank.json.

    Attributes:
        ensemble: The number of overlapping chunks that are averaged, including the newest.
        window: The half-width of the dynamic time warping band, in steps.
        executed: The chunk steps [first, stop) that are executed. None is all steps.
    """

    ensemble: int = 8
    window: int = 1
    executed: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.ensemble < 1:
            raise BadInput(f"ensemble is {self.ensemble}: expected 1 (no ensembling) or more")
        if self.window < 0:
            raise BadInput(f"window is {self.window}: expected 0 (no warping) or more")

    def resolve_executed_steps(self, chunk_length: int) -> tuple[int, int]:
        """Return (first, stop) for chunks of `chunk_length` steps, or raise `BadInput`."""
        first, stop = self.executed or (0, chunk_length)
        if not 0 <= first < stop <= chunk_length:
            raise BadInput(
                f"executed steps {first}:{stop} do not fit chunks of {chunk_length} steps: "
                f"expected FIRST:STOP with 0 <= FIRST < STOP <= {chunk_length}"
            )
        return first, stop


@dataclass(frozen=True)
class ChunkPredictions:
    """The predictions and demonstrated actions of concatenated episodes, N frames in total.

    Attributes:
        chunks: (N, L, D) absolute predictions.
        actions: (N, D) absolute demonstrated actions.
        episode_lengths: The frame count of each episode.
    """

    chunks: np.ndarray
    actions: np.ndarray
    episode_lengths: Sequence[int]

    @cached_property
    def episode_indices(self) -> np.ndarray:
        """(N,) episode index of each frame."""
        return np.repeat(np.arange(len(self.episode_lengths)), self.episode_lengths)

    @cached_property
    def _remaining_frames(self) -> np.ndarray:
        """(N,) frames to the episode's end, including the frame itself."""
        return np.cumsum(self.episode_lengths)[self.episode_indices] - np.arange(len(self.actions))

    @cached_property
    def _elapsed_frames(self) -> np.ndarray:
        """(N,) index of each frame within its episode."""
        return np.asarray(self.episode_lengths)[self.episode_indices] - self._remaining_frames

    @cached_property
    def _target_chunks(self) -> np.ndarray:
        """(N, L, D) view of the next L actions. Callers mask the steps past an episode's end."""
        chunk_length = self.chunks.shape[1]
        padded = np.pad(self.actions, ((0, chunk_length - 1), (0, 0)))
        return sliding_window_view(padded, chunk_length, axis=0).transpose(0, 2, 1)

    def compute_critical_errors(
        self, critical: np.ndarray, execution: ChunkExecution
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the time-warped error of the ensembled chunk at each critical frame.

        Args:
            critical: (N,) Boolean mask of the critical frames.
            execution: The ensembling, warping band and executed steps.

        Returns:
            The indices of the critical frames that have an executed step before their episode
            ends, and the error at each.

        Raises:
            BadInput: If there is no such frame.
        """
        first, stop = execution.resolve_executed_steps(self.chunks.shape[1])
        frames = np.flatnonzero(critical & (self._remaining_frames > first))
        if not len(frames):
            raise BadInput(
                f"no frame is critical and has executed step {first} before its episode ends: "
                "mark more frames as critical, or execute earlier steps"
            )
        errors = []
        for batch in _split_batches(frames, ALIGNMENT_BATCH_SIZE):
            costs = [
                compute_band_costs(
                    self._average_chunks(cost_batch, first, stop, execution.ensemble),
                    self._target_chunks[cost_batch, first:stop].swapaxes(0, 1),
                    execution.window,
                )
                for cost_batch in _split_batches(batch, COST_BATCH_SIZE)
            ]
            last_steps = np.minimum(self._remaining_frames[batch], stop) - first - 1
            mean_costs = compute_alignment_means(np.dstack(costs))
            errors.append(mean_costs[last_steps, np.arange(len(batch))])
        return frames, np.concatenate(errors)

    def compute_plain_errors(self) -> np.ndarray:
        """Return each frame's mean squared error over its raw chunk, up to the episode's end."""
        _, chunk_length, dimension = self.chunks.shape
        errors = []
        for batch in _split_batches(np.arange(len(self.actions)), COST_BATCH_SIZE):
            residuals = self.chunks[batch] - self._target_chunks[batch]
            is_in_episode = np.arange(chunk_length) < self._remaining_frames[batch, None]
            squared_errors = np.einsum("tld,tld->tl", residuals, residuals)
            errors.append(squared_errors.mean(axis=1, where=is_in_episode))
        return np.concatenate(errors) / dimension

    def _average_chunks(
        self, frames: np.ndarray, first: int, stop: int, ensemble: int
    ) -> np.ndarray:
        """Return the temporal ensemble b as (h, t, D), for t in `frames` and first <= h < stop.

        b[t, h] is the mean of chunks[t - m, h + m] over m < min(ensemble, L - h, t + 1), where t
        counts from the episode's start.
        """
        chunk_length = self.chunks.shape[1]
        ages = np.arange(min(ensemble, chunk_length - first))
        # Gather all contributing frames once, so that each age m is a shift of the same array.
        aged_frames = np.maximum(frames[:, None] - ages, 0)
        source_frames = np.unique(aged_frames)
        chunks = self.chunks[source_frames, first : stop + ages[-1]]
        chunks = chunks.swapaxes(0, 1).astype(float, order="C")
        sums, elapsed = chunks[: stop - first].copy(), self._elapsed_frames[source_frames]
        for age in ages[1 : len(source_frames)].tolist():
            chunks[:, np.flatnonzero(elapsed[age:] < age)] = 0  # belongs to an earlier episode
            older_chunks = chunks[age : stop - first + age, :-age]
            sums[: len(older_chunks), age:] += older_chunks
        max_counts = np.minimum(ensemble, chunk_length - np.arange(first, stop))
        sums = sums.take(source_frames.searchsorted(frames), axis=1)
        sums /= np.minimum.outer(max_counts, self._elapsed_frames[frames] + 1)[..., None]
        return sums


def validate_chunks(chunks: ArrayLike, actions: np.ndarray, description: str) -> np.ndarray:
    """Return one episode's predictions as a validated array.

    Args:
        chunks: Expected to be (T, L, D) finite numbers.
        actions: The episode's (T, D) actions.
        description: Names the predictions at the start of the error message.

    Raises:
        BadInput: If the dtype, the shape or a value is invalid.
    """
    array = np.asarray(chunks)
    if array.dtype.kind not in "fiu":
        raise BadInput(f"{description} holds {array.dtype}: expected numbers")
    if array.ndim != 3 or array.shape[::2] != actions.shape or not array.size:
        frame_count, dimension = actions.shape
        raise BadInput(
            f"{description} has shape {array.shape}: expected ({frame_count}, chunk length, "
            f"{dimension}), one chunk for each frame of the actions"
        )
    require_finite(array, description)
    return array


def _split_batches(frames: np.ndarray, max_size: int) -> list[np.ndarray]:
    return np.array_split(frames, math.ceil(len(frames) / max_size))
