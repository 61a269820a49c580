"""The posterior over success probability surfaces, represented by particles.

In each particle, a trial succeeds if none of a few independent causes of failure occurs:

    p(x) = floor + (ceiling - floor) * product over causes of logistic(g(x))

The floor and the ceiling are set by two lapse rates. Trials are incorporated by sequential Monte
Carlo (Chopin 2002): reweight the particles by the new outcomes, resample, then rejuvenate with
Metropolis-Hastings moves.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from robogate_ros.risk.inference import moves
from robogate_ros.risk.inference.causes import (
    WEIGHTS,
    CausePrior,
    compute_inverse_survival,
    sample_causes,
)

MAX_CAUSES = 5
_MEDIAN_LAPSE_LOG_ODDS = np.array([-4.5, -4.7])  # of a random failure, and of a random success
_CAUSE_COUNT_PRIOR = np.array([0, 0.36, 0.33, 0.18, 0.09, 0.04, 0])


@dataclass(frozen=True)
class ParticleSet:
    """Equally weighted particles.

    The `features` of its methods are (features, points), from `FeatureEncoder.encode_points`.

    Attributes:
        prior: The prior of each cause.
        causes: (particles, MAX_CAUSES, prior.parameter_count). An inactive cause is all zeros.
        lapse_latents: (particles, 2) standard normal variables that set the ceiling and the floor.
    """

    prior: CausePrior
    causes: np.ndarray
    lapse_latents: np.ndarray

    @classmethod
    def sample_prior(cls, prior: CausePrior, count: int, rng: np.random.Generator) -> "ParticleSet":
        """Return `count` particles whose causes follow `prior`, from the generator `rng`."""
        causes = sample_causes(count * MAX_CAUSES, prior, rng)
        causes = causes.reshape(count, MAX_CAUSES, prior.parameter_count)
        cause_counts = rng.choice(len(_CAUSE_COUNT_PRIOR), count, p=_CAUSE_COUNT_PRIOR)
        causes[np.arange(MAX_CAUSES) >= cause_counts[:, None]] = 0
        return cls(prior, causes, rng.standard_normal((count, 2)))

    def __len__(self) -> int:
        return len(self.causes)

    def select_particles(self, indices: np.ndarray) -> "ParticleSet":
        """Return a copy of the particles at `indices`."""
        return ParticleSet(self.prior, self.causes[indices], self.lapse_latents[indices])

    def predict_success(self, features: np.ndarray) -> np.ndarray:
        """Return (particles, points) success probabilities at the points of `features`."""
        product = np.ones((len(self), features.shape[1]), np.float32)
        active_by_slot = _find_active_causes(self.causes).T
        if features.shape[1]:
            active_causes = self.causes.swapaxes(0, 1)[active_by_slot]
            factors = compute_inverse_survival(active_causes, self.prior, features)
            factors_by_slot = np.split(factors, active_by_slot.sum(axis=1).cumsum())
            for is_active, factor in zip(active_by_slot, factors_by_slot, strict=False):
                product[is_active] *= factor
        return _apply_lapse_rates(product, self.lapse_latents)

    def compute_log_likelihood(self, features: np.ndarray, successes: np.ndarray) -> np.ndarray:
        """Return each particle's log likelihood of the outcomes `successes` at `features`."""
        return _sum_log_likelihood(self.predict_success(features), successes)

    def compute_sequential_weights(self, features: np.ndarray, successes: np.ndarray) -> np.ndarray:
        """Return (particles, trials + 1) importance weights after 0, 1, ... all further trials.

        Args:
            features: The encoded points of trials that the particles are not yet conditioned on.
            successes: Their outcomes.
        """
        p = self.predict_success(features).astype(float)
        log_likelihoods = np.log(np.where(successes, p, 1 - p))
        increments = np.pad(log_likelihoods, ((0, 0), (1, 0)))
        return softmax(np.cumsum(increments, axis=1), axis=0)

    def resample_and_move(
        self,
        features: np.ndarray,
        successes: np.ndarray,
        weights: np.ndarray,
        particle_count: int,
        sweep_count: int,
        rng: np.random.Generator,
    ) -> "ParticleSet":
        """Return the posterior given all trials, by systematic resampling and MCMC sweeps.

        Args:
            features: The encoded points of all trials, old and new.
            successes: Their outcomes.
            weights: (particles,) importance weights that account for the new trials.
            particle_count: Number of particles to return.
            sweep_count: Number of sweeps over all kinds of move.
            rng: Random generator.
        """
        quantiles = (rng.random() + np.arange(particle_count)) / particle_count
        ranks = np.searchsorted(np.cumsum(weights), quantiles)
        ancestors = np.minimum(ranks, len(self) - 1)
        chains = _MarkovChains(
            self.select_particles(ancestors), np.ascontiguousarray(features), successes, rng
        )
        for _ in range(sweep_count):
            chains.run_sweep()
        return chains.particles


class _MarkovChains:
    """One Metropolis-Hastings chain for each particle. It modifies `particles` in place."""

    def __init__(
        self,
        particles: ParticleSet,
        features: np.ndarray,
        successes: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.particles = particles
        self._features, self._successes, self._rng = features, successes, rng
        self._chain_indices = np.arange(len(particles))
        self._min_step = min(0.3, 0.6 / np.sqrt(len(successes)))
        self._is_active = _find_active_causes(particles.causes)
        self._factors = np.ones((*self._is_active.shape, len(successes)), np.float32)
        self._factors[self._is_active] = self._compute_factors(particles.causes[self._is_active])
        self._product = self._factors.prod(axis=1)
        self._log_likelihood = self._compute_log_likelihood(self._product, particles.lapse_latents)

    def run_sweep(self) -> None:
        """Apply each kind of move to every chain."""
        for _ in range(2):
            for perturb in (moves.perturb_parameters, moves.perturb_slopes):
                slots, causes = self._sample_active_causes()
                perturb(causes, self._min_step, self._rng)
                self._update_causes(slots, causes)
            slots, causes = self._sample_active_causes()
            self._update_causes(slots, causes, moves.add_or_remove_term(causes, self._rng))
        slots, causes = self._sample_active_causes()
        moves.replace_basis_function(causes, self.particles.prior.basis.condition_count, self._rng)
        self._update_causes(slots, causes)
        self._add_or_remove_cause()
        self._update_lapse_rates()

    def _sample_active_causes(self) -> tuple[np.ndarray, np.ndarray]:
        slots = moves.sample_true_column(self._is_active, self._rng)
        return slots, self.particles.causes[self._chain_indices, slots]

    def _add_or_remove_cause(self) -> None:
        is_birth, slots, log_ratio = moves.propose_birth_or_death(
            self._is_active, _CAUSE_COUNT_PRIOR, self._rng
        )
        causes = sample_causes(len(slots), self.particles.prior, self._rng)
        causes[~is_birth] = 0
        self._update_causes(slots, causes, log_ratio, is_removed=~is_birth)
        self._is_active = _find_active_causes(self.particles.causes)

    def _update_causes(
        self,
        slots: np.ndarray,
        proposed_causes: np.ndarray,
        log_ratio: np.ndarray | float = 0.0,
        is_removed: np.ndarray | None = None,
    ) -> None:
        factor = self._compute_factors(proposed_causes)
        if is_removed is not None:
            factor[is_removed] = 1
        product = self._factors[self._chain_indices, slots]
        np.divide(self._product, product, out=product)
        product *= factor
        log_likelihood = self._compute_log_likelihood(product, self.particles.lapse_latents)
        accepted = self._accept_proposals(log_likelihood, log_ratio)
        self.particles.causes[accepted, slots[accepted]] = proposed_causes[accepted]
        self._factors[accepted, slots[accepted]] = factor[accepted]
        self._product[accepted] = product[accepted]

    def _update_lapse_rates(self) -> None:
        latents = moves.propose_pcn_step(
            self.particles.lapse_latents, min(1.0, 6 * self._min_step), self._rng
        )
        accepted = self._accept_proposals(self._compute_log_likelihood(self._product, latents), 0.0)
        self.particles.lapse_latents[accepted] = latents[accepted]

    def _accept_proposals(
        self, log_likelihood: np.ndarray, log_ratio: np.ndarray | float
    ) -> np.ndarray:
        """Return the indices of the chains that pass the Metropolis-Hastings test."""
        log_uniform = -self._rng.exponential(size=len(log_likelihood))
        log_acceptance = log_likelihood - self._log_likelihood + log_ratio
        accepted = np.flatnonzero(log_acceptance > log_uniform)
        self._log_likelihood[accepted] = log_likelihood[accepted]
        return accepted

    def _compute_factors(self, causes: np.ndarray) -> np.ndarray:
        return compute_inverse_survival(causes, self.particles.prior, self._features)

    def _compute_log_likelihood(self, product: np.ndarray, lapse_latents: np.ndarray) -> np.ndarray:
        return _sum_log_likelihood(_apply_lapse_rates(product, lapse_latents), self._successes)


def _find_active_causes(causes: np.ndarray) -> np.ndarray:
    return (causes[:, :, WEIGHTS] != 0).any(axis=2)


def _apply_lapse_rates(inverse_survival: np.ndarray, lapse_latents: np.ndarray) -> np.ndarray:
    # Both rates are near 1% a priori, with a long tail: a policy may fail a third of easy trials.
    scale = 1.6 + 0.3 * np.maximum(lapse_latents, 0)
    deviation = lapse_latents * scale
    lapse_rates = 1e-4 + 0.99 * expit(_MEDIAN_LAPSE_LOG_ODDS + deviation)
    ceiling = 1 - lapse_rates[:, :1]
    floor = ceiling * lapse_rates[:, 1:]
    p = (ceiling - floor).astype(np.float32) / inverse_survival
    p += floor.astype(np.float32)
    return p


def _sum_log_likelihood(p: np.ndarray, successes: np.ndarray) -> np.ndarray:
    """Return the Bernoulli log likelihood of each row of `p`, which is overwritten."""
    p -= (~successes).astype(np.float32)
    np.abs(p, out=p)
    return np.einsum("ij->i", np.log(p, out=p))
