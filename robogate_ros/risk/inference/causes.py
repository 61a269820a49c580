"""One cause of failure: its parameter vector, its prior and its effect on the success probability.

A cause does not occur in a trial with probability `logistic(g)`. With
`s(x) = sum_t w_t basis_t(x) / |w|`, where a term may be the product of two basis functions, there
are four kinds:

    threshold  g = sharpness * (offset + cos(angle) s + sin(angle) linear(x))
    ellipsoid  g = sharpness * (offset + s), with unimodal bases: failure inside it, or outside
    band       g = sharpness * (|offset + s| - width): failure in a slab, which may be curved
    guided     g = gain * (simulated log odds, one condition rescaled) + offset + sum_t w_t basis_t

`linear(x)` has a slope along every range. It models many effects that are each too weak for a term.

Causes are rows of an array, so that one NumPy call evaluates all particles. Under the prior,
real-valued parameters are standard normal, and the positions of basis functions are uniform.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from robogate_ros.risk.inference.basis import BasisLibrary

MAX_TERMS = 10
THRESHOLD, ELLIPSOID, BAND, GUIDED = range(4)

# Columns of a cause. Model files store this layout.
KIND, OFFSET, SHARPNESS = range(3)
KIND_PARAMETER = 3  # a band's width, an ellipsoid's sign, or the size of a simulator's bias
BIASED_CONDITION = 4  # selects the condition in which the simulator is biased
WEIGHTS = slice(5, 5 + MAX_TERMS)  # 0 marks an unused term. A cause with no term is inactive.
FIRST_BASIS = slice(5 + MAX_TERMS, 5 + 2 * MAX_TERMS)  # position of each term's basis function
SECOND_BASIS = slice(5 + 2 * MAX_TERMS, 5 + 3 * MAX_TERMS)  # of a second one; negative for none
ANGLE = 5 + 3 * MAX_TERMS  # mixes in `linear(x)`, which is absent from 60% of thresholds
SLOPES = slice(ANGLE + 1, None)
GAUSSIAN_COLUMNS = slice(OFFSET, WEIGHTS.stop)

TERM_COUNT_PRIOR = np.array([0, 0.22, 0.3, 0.19, 0.11, 0.07, 0.04, 0.025, 0.02, 0.015, 0.01, 0])
_KIND_PRIOR = np.array([0.68, 0.22, 0.1])
_INTERACTION_PROBABILITY = 0.08
_GUIDED_PROBABILITY = 0.55
# An ellipsoid whose KIND_PARAMETER exceeds this (about 20%) contains the successes.
_INVERTED_ELLIPSOID_THRESHOLD = 0.8
_MAX_LOG_ODDS = 15.0  # Keeps the product of all causes' odds within float32.


@dataclass(frozen=True)
class CausePrior:
    """The prior distribution of one cause.

    Attributes:
        basis: The basis functions that terms select from.
        is_guided: Whether a cause may use a simulation prior's log odds.
        biased_condition_count: Number of conditions in which the simulator may be biased.
        mean_offset: Prior mean of the offset. A higher value makes failures rarer.
    """

    basis: BasisLibrary
    is_guided: bool = False
    biased_condition_count: int = 0
    mean_offset: float = 0.9

    @property
    def parameter_count(self) -> int:
        """Length of a cause's parameter vector."""
        return SLOPES.start + len(self.basis.linear_indices)


def sample_causes(count: int, prior: CausePrior, rng: np.random.Generator) -> np.ndarray:
    """Return (count, parameters) causes, sampled from `prior` with the generator `rng`."""
    causes = np.empty((count, prior.parameter_count))
    causes[:, KIND] = np.searchsorted(np.cumsum(_KIND_PRIOR)[:-1], rng.random(count))
    if prior.is_guided:
        causes[rng.random(count) < _GUIDED_PROBABILITY, KIND] = GUIDED
    causes[:, GAUSSIAN_COLUMNS] = rng.standard_normal((count, 4 + MAX_TERMS))
    causes[:, ANGLE:] = rng.standard_normal((count, prior.parameter_count - ANGLE))
    term_counts = np.searchsorted(np.cumsum(TERM_COUNT_PRIOR), rng.random(count), side="right")
    causes[:, WEIGHTS] *= np.arange(MAX_TERMS) < term_counts[:, None]
    causes[:, FIRST_BASIS] = rng.random((count, MAX_TERMS))
    causes[:, SECOND_BASIS] = sample_second_positions((count, MAX_TERMS), rng)
    return causes


def sample_second_positions(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return an array of `shape` with prior samples of SECOND_BASIS, from the generator `rng`."""
    positions = rng.random(shape) / _INTERACTION_PROBABILITY
    return np.where(positions < 1, positions, -1.0)


def compute_inverse_survival(
    causes: np.ndarray, prior: CausePrior, features: np.ndarray
) -> np.ndarray:
    """Return (causes, points) values of `1 / logistic(g)`, in float32.

    Args:
        causes: (causes, parameters) parameter vectors.
        prior: The prior that defines their meaning.
        features: (features, points), from `FeatureEncoder.encode_points`.
    """
    kind, latent_offset = causes[:, KIND], causes[:, OFFSET]
    kind_parameter = causes[:, KIND_PARAMETER]
    is_threshold, is_ellipsoid = kind == THRESHOLD, kind == ELLIPSOID
    is_band, is_guided = kind == BAND, kind == GUIDED
    latent_weights = causes[:, WEIGHTS]
    is_used = latent_weights != 0
    # Heavy tails: most terms are small, and a few dominate.
    weights = latent_weights * np.sqrt(np.abs(latent_weights))
    sign = np.where(kind_parameter[is_ellipsoid] < _INVERTED_ELLIPSOID_THRESHOLD, 1, -1)[:, None]
    weights[is_ellipsoid] = (
        sign * is_used[is_ellipsoid] * np.exp(0.5 * latent_weights[is_ellipsoid])
    )
    sharpness = np.where(is_threshold, 3.0, 6.0) * np.exp(0.9 * causes[:, SHARPNESS])
    linear_indices = prior.basis.linear_indices
    range_count = len(linear_indices)
    has_linear_component = is_threshold & (range_count > 0)
    latent_angle = 1.2 * (causes[:, ANGLE] - 0.3)
    angle = np.clip(latent_angle, 0, 1.5) * has_linear_component
    norm = np.sqrt(np.einsum("ij,ij->i", weights, weights) + 1e-30)
    weights *= (sharpness * np.cos(angle) / norm)[:, None]
    slope_scale = sharpness * np.sin(angle) / np.sqrt(max(range_count, 1))
    slopes = causes[:, SLOPES] * slope_scale[:, None]
    offset_deviation = latent_offset * (0.8 + 0.07 * latent_offset**2)
    offset = sharpness * (np.where(is_band, 0, prior.mean_offset) + offset_deviation)
    if prior.is_guided:
        weights[is_guided] = 0.08 * (latent_weights * latent_weights**2)[is_guided]
        offset[is_guided] = (latent_offset * (0.15 + 0.15 * latent_offset**2))[is_guided]

    log_odds = _sum_terms(causes, is_used, weights, prior.basis, features)
    log_odds += slopes.astype(np.float32) @ features[linear_indices]
    if prior.is_guided:
        log_odds[is_guided] += _compute_simulated_log_odds(
            causes[is_guided], prior.biased_condition_count, features
        )
    # In place from here on: -g, then 1 + exp(-g).
    result = np.subtract(-offset.astype(np.float32)[:, None], log_odds, out=log_odds)
    band_width = 0.3 * sharpness[is_band] * np.exp(0.6 * kind_parameter[is_band])
    result[is_band] = band_width.astype(np.float32)[:, None] - np.abs(result[is_band])
    np.clip(result, -_MAX_LOG_ODDS, _MAX_LOG_ODDS, out=result)
    np.exp(result, out=result)
    result += 1
    return result


def _sum_terms(
    causes: np.ndarray,
    is_used: np.ndarray,
    weights: np.ndarray,
    basis: BasisLibrary,
    features: np.ndarray,
) -> np.ndarray:
    """Return (causes, points) weighted sums of the used terms, as one sparse matrix product."""
    is_ellipsoid = (causes[:, KIND] == ELLIPSOID)[:, None]
    first_positions = causes[:, FIRST_BASIS] + is_ellipsoid  # [1, 2) selects unimodal functions.
    has_second = (causes[:, SECOND_BASIS] >= 0) & ~is_ellipsoid
    rows, is_product = basis.find_indices(first_positions[is_used]), has_second[is_used]
    second_rows = basis.find_indices(causes[:, SECOND_BASIS][is_used & has_second])
    products = features[rows[is_product]] * features[second_rows]
    rows[is_product] = len(features) + np.arange(len(products))
    terms = np.concatenate([features, products])
    row_starts = np.zeros(len(causes) + 1, np.int32)
    np.cumsum(is_used.sum(axis=1), out=row_starts[1:])
    entries = (weights[is_used].astype(np.float32), rows.astype(np.int32), row_starts)
    return csr_array(entries, shape=(len(causes), len(terms))) @ terms


def _compute_simulated_log_odds(
    causes: np.ndarray, condition_count: int, features: np.ndarray
) -> np.ndarray:
    """Return the simulator's log odds with the gain and the bias of each cause.

    The last rows of `features` are those of `SimulationPrior.compute_features`.
    """
    log_odds = features[-1]
    if condition_count:
        position = ndtr(causes[:, BIASED_CONDITION]) * condition_count
        condition = np.minimum(position, condition_count - 1).astype(int)
        deltas = features[2 * (condition - condition_count) - 1 + (causes[:, KIND_PARAMETER] > 0)]
        bias = np.abs(causes[:, KIND_PARAMETER, None]).astype(np.float32)
        log_odds = log_odds + bias * deltas
    gain = np.exp(0.25 * causes[:, SHARPNESS, None])
    return gain.astype(np.float32) * log_odds
