"""Experimental designs: a Latin hypercube, and ROBOGATE's two-stage sampling (arXiv 2603.22126)."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.exploration.trial_arrays import TrialArrays
from robogate_ros.risk.inference.logistic import (
    LogisticFit,
    add_interactions,
    build_main_effects,
    fit_logistic_regression,
)
from robogate_ros.risk.inference.sampling import sample_latin_hypercube

Candidate = tuple[np.ndarray, str]  # A point, and the reason for proposing it.

_SECOND_STAGE_BLOCK_SIZE = 128
_BAND_HALF_WIDTH = 0.2  # around a success probability of 0.5


class LatinHypercubeSampler:
    """Generates consecutive Latin hypercubes.

    Args:
        space: The conditions to sample.
        seed: Seed of all hypercubes.
        size: Number of points in each hypercube.
    """

    def __init__(self, space: ConditionSpace, seed: int, size: int) -> None:
        self._space, self._seed, self.size = space, seed, max(size, 1)
        self._block_index, self._block = -1, np.empty(0)

    def generate_candidates(self, trials: TrialArrays) -> Iterator[Candidate]:
        """Yield the points that follow the explore trials in `trials`, without end."""
        return map(self.get_candidate, count(trials.explore_count))

    def get_candidate(self, index: int) -> Candidate:
        """Return the point at `index` in the sequence, counted from 0."""
        block_index, row = divmod(index, self.size)
        if block_index != self._block_index:
            rng = np.random.default_rng([self._seed, 2, block_index])
            self._block = sample_latin_hypercube(self._space, self.size, rng)
            self._block_index = block_index
        return self._block[row], f"covers the range: point {row + 1} of {self.size}"


class TwoStageSampler:
    """A Latin hypercube, then points where a logistic fit to it predicts 30 to 70% success.

    Args:
        space: The conditions to sample.
        seed: Seed of both stages.
        trial_budget: Number of explore trials. The first stage takes two thirds.
    """

    def __init__(self, space: ConditionSpace, seed: int, trial_budget: int) -> None:
        self._space, self._seed = space, seed
        self._first_stage = LatinHypercubeSampler(space, seed, round(2 * trial_budget / 3))
        self._training_data = np.empty(0)
        self._fit: LogisticFit | None = None
        self._block_index, self._block, self._block_predictions = -1, np.empty(0), np.empty(0)

    def generate_candidates(self, trials: TrialArrays) -> Iterator[Candidate]:
        """Yield the points that follow the explore trials in `trials`, without end."""
        start, first_stage_size = trials.explore_count, self._first_stage.size
        yield from map(self._first_stage.get_candidate, range(start, first_stage_size))
        fit = self._fit_first_stage(trials)
        for index in count(max(start, first_stage_size)):
            block_index, row = divmod(index, _SECOND_STAGE_BLOCK_SIZE)
            if block_index != self._block_index:
                self._sample_block(fit, block_index)
            p = self._block_predictions[row]
            yield self._block[row], f"near the boundary: the first stage predicts {p:.0%} success"

    def _fit_first_stage(self, trials: TrialArrays) -> LogisticFit:
        rows = np.flatnonzero(trials.is_explore)[: self._first_stage.size]
        rows = rows[trials.has_outcome[rows]]
        training_data = np.column_stack([trials.matrix[rows], trials.is_success[rows]])
        if self._fit is None or not np.array_equal(training_data, self._training_data):
            design = self._build_design(training_data[:, :-1])
            self._fit = fit_logistic_regression(design, trials.is_success[rows], ridge=0.5)
            self._training_data, self._block_index = training_data, -1
        return self._fit

    def _sample_block(self, fit: LogisticFit, block_index: int) -> None:
        rng = np.random.default_rng([self._seed, 3, block_index])
        pool = sample_latin_hypercube(self._space, 32 * _SECOND_STAGE_BLOCK_SIZE, rng)
        p = fit.predict_probability(self._build_design(pool))
        # All points inside the band tie. If they are too few, the nearest outside it follow.
        distances = np.maximum(np.abs(p - 0.5), _BAND_HALF_WIDTH)
        nearest = np.argsort(distances, kind="stable")[:_SECOND_STAGE_BLOCK_SIZE]
        self._block_index = block_index
        self._block, self._block_predictions = pool[nearest], p[nearest]

    def _build_design(self, matrix: np.ndarray) -> np.ndarray:
        return add_interactions(build_main_effects(self._space, matrix))
