"""Space-filling samples of the explored range, restricted to feasible points."""

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.space import ConditionSpace

_MAX_REJECTED_SAMPLES = 400_000


def sample_latin_hypercube(
    space: ConditionSpace, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a (count, conditions) matrix with one row in each stratum of every condition.

    The objects of a catalogue are equally frequent. Rows in forbidden regions are resampled.

    Args:
        space: The conditions to sample.
        count: Number of rows, and of equal strata.
        rng: Random generator.

    Raises:
        BadInput: If forbidden regions cover almost the whole explored range.
    """
    accepted_batches: list[np.ndarray] = []
    accepted_count = sampled_count = 0
    while not accepted_batches or accepted_count < count:
        size = max(count, sampled_count)
        sorted_strata = np.tile(np.arange(size), (len(space.axes), 1))
        strata = rng.permuted(sorted_strata, axis=1).T
        unit_points = (strata + rng.random(strata.shape)) / max(size, 1)
        matrix = space.from_unit_cube(unit_points)
        if catalogue := space.catalogue:
            entries = (unit_points[:, catalogue.columns[0]] * len(catalogue.values)).astype(int)
            matrix[:, catalogue.columns] = catalogue.values[entries]
        accepted_batches.append(matrix[space.is_allowed(matrix)])
        accepted_count += len(accepted_batches[-1])
        sampled_count += size
        if not accepted_count and sampled_count > _MAX_REJECTED_SAMPLES:
            raise BadInput(
                f"nearly all of the explored range is forbidden: 0 of {sampled_count:,} samples "
                f"are allowed, expected {count:,}. Narrow each `range`, or the `forbidden` regions"
            )
    return np.concatenate(accepted_batches)[:count]


def sample_evaluation_points(space: ConditionSpace, count: int = 4096) -> np.ndarray:
    """Return a Latin hypercube with a fixed seed, for integrals over the explored range.

    Args:
        space: The conditions to sample.
        count: Number of rows.
    """
    return sample_latin_hypercube(space, count, np.random.default_rng(0))


def mutate_points(
    space: ConditionSpace, matrix: np.ndarray, mutation_rate: float, rng: np.random.Generator
) -> np.ndarray:
    """Return one mutation of each point, without those that fall in a forbidden region.

    A mutated condition takes a Gaussian step, a uniform value or an end of its range.

    Args:
        space: The conditions of `matrix`.
        matrix: (points, conditions) points to mutate.
        mutation_rate: Probability that each condition is mutated.
        rng: Random generator.
    """
    unit_points = space.to_unit_cube(matrix)
    selector, uniform = rng.random((2, *unit_points.shape))
    stepped = np.clip(unit_points + rng.normal(0, 0.1, unit_points.shape), 0, 1)
    mutated = np.where(selector < 0.4, stepped, np.where(selector < 0.6, uniform, uniform < 0.5))
    is_mutated = rng.random(unit_points.shape) < mutation_rate
    if space.catalogue:
        is_mutated[:, space.catalogue.columns] = is_mutated[:, space.catalogue.columns[:1]]
    mutations = np.where(is_mutated, space.from_unit_cube(mutated), matrix)
    return mutations[space.is_allowed(mutations)]
