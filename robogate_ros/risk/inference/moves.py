"""Metropolis-Hastings proposals for causes.

Each move leaves the prior invariant, apart from the log prior ratio that it returns. Gaussian
parameters take preconditioned Crank-Nicolson steps (Cotter et al. 2013), and the number of terms
changes by reversible jumps (Green 1995).
"""

import numpy as np

from robogate_ros.risk.inference.causes import (
    ANGLE,
    FIRST_BASIS,
    GAUSSIAN_COLUMNS,
    SECOND_BASIS,
    TERM_COUNT_PRIOR,
    WEIGHTS,
    sample_second_positions,
)


def propose_pcn_step(latent: np.ndarray, min_step: float, rng: np.random.Generator) -> np.ndarray:
    """Return `latent` with a preconditioned Crank-Nicolson step in a random half of its entries.

    Args:
        latent: (chains, parameters) values with a standard normal prior.
        min_step: Each chain's step size is log-uniform between this and 1.
        rng: Random generator.
    """
    step = min_step ** rng.random((len(latent), 1)) * (rng.random(latent.shape) < 0.5)
    contraction = np.sqrt(1 - step**2)
    return contraction * latent + step * rng.standard_normal(latent.shape)


def perturb_parameters(causes: np.ndarray, min_step: float, rng: np.random.Generator) -> None:
    """Perturb each cause's offset, sharpness and term weights.

    Args:
        causes: (chains, parameters), modified in place.
        min_step: Minimum step size.
        rng: Random generator.
    """
    current = causes[:, GAUSSIAN_COLUMNS]
    proposed = propose_pcn_step(current, min_step, rng)
    # The posterior of the sharpness is much wider than the others, so it takes longer steps.
    proposed[:, 1:2] = propose_pcn_step(current[:, 1:2], min(1.0, 4 * min_step), rng)
    causes[:, GAUSSIAN_COLUMNS] = np.where(current != 0, proposed, 0)


def perturb_slopes(causes: np.ndarray, min_step: float, rng: np.random.Generator) -> None:
    """Perturb the slopes and the mixing angle of each cause's linear component.

    Args:
        causes: (chains, parameters), modified in place.
        min_step: Half the minimum step size.
        rng: Random generator.
    """
    causes[:, ANGLE:] = propose_pcn_step(causes[:, ANGLE:], min(1.0, 2 * min_step), rng)


def replace_basis_function(
    causes: np.ndarray, condition_count: int, rng: np.random.Generator
) -> None:
    """Give one term a similar basis function, any other of its condition, or a prior sample.

    Args:
        causes: (chains, parameters), modified in place.
        condition_count: Number of conditions in the basis library.
        rng: Random generator.
    """
    rows = np.arange(len(causes))
    term = sample_true_column(causes[:, WEIGHTS] != 0, rng)
    move_selector, factor_selector, uniform = rng.random((3, len(causes)))
    has_second = causes[rows, SECOND_BASIS.start + term] >= 0
    is_second = has_second & (factor_selector < 0.5)
    column = term + np.where(is_second, SECOND_BASIS.start, FIRST_BASIS.start)
    condition, position = np.divmod(causes[rows, column] * condition_count, 1)
    nearby_position = (position + 0.3 * (uniform - 0.5)) % 1
    position = np.where(move_selector < 0.45, nearby_position, uniform)
    causes[rows, column] = (condition + position) / condition_count
    is_resampled = move_selector > 0.8
    _resample_terms(causes, rows[is_resampled], term[is_resampled], rng)


def add_or_remove_term(causes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add or remove one term of each cause, and return the log prior ratio of each jump.

    Args:
        causes: (chains, parameters), modified in place.
        rng: Random generator.
    """
    rows = np.arange(len(causes))
    is_birth, term, log_ratio = propose_birth_or_death(
        causes[:, WEIGHTS] != 0, TERM_COUNT_PRIOR, rng
    )
    causes[rows, WEIGHTS.start + term] = 0
    _resample_terms(causes, rows[is_birth], term[is_birth], rng)
    return log_ratio


def propose_birth_or_death(
    is_used: np.ndarray, count_prior: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Propose a reversible jump in the number of components of each chain.

    Args:
        is_used: (chains, slots) mask of the slots that hold a component.
        count_prior: Prior probability of each number of components, from 0 to slots + 1.
        rng: Random generator.

    Returns:
        For each chain: whether the jump is a birth, the index of its slot, and the log of its prior
        and proposal ratio.
    """
    count = is_used.sum(axis=1)
    p_birth = np.where(np.arange(len(count_prior)) == 1, 1.0, 0.65)
    is_birth = rng.random(len(is_used)) < p_birth[count]
    next_count = count + np.where(is_birth, 1, -1)
    p_forward = np.where(is_birth, p_birth[count], 1 - p_birth[count])
    p_reverse = np.where(is_birth, 1 - p_birth[next_count], p_birth[next_count])
    ratio = count_prior[next_count] * p_reverse / (count_prior[count] * p_forward)
    log_ratio = np.log(ratio + 1e-300)
    log_ratio[count_prior[next_count] == 0] = -np.inf
    return is_birth, sample_true_column(is_used != is_birth[:, None], rng), log_ratio


def sample_true_column(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the index of one true entry in each row of `mask`, sampled uniformly with `rng`."""
    return (rng.random(mask.shape) + mask).argmax(axis=1)


def _resample_terms(
    causes: np.ndarray, rows: np.ndarray, terms: np.ndarray, rng: np.random.Generator
) -> None:
    causes[rows, WEIGHTS.start + terms] = rng.standard_normal(len(rows))
    causes[rows, FIRST_BASIS.start + terms] = rng.random(len(rows))
    causes[rows, SECOND_BASIS.start + terms] = sample_second_positions((len(rows),), rng)
