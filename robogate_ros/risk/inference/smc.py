"""A deterministic, incremental sequential Monte Carlo (SMC) sampler of the posterior."""

from dataclasses import dataclass

import numpy as np

from robogate_ros.risk.inference.features import FeatureEncoder
from robogate_ros.risk.inference.particles import ParticleSet

_MIN_PARTICLES = 24
_CACHED_STAGE_COUNT = 12


@dataclass(frozen=True)
class SmcConfig:
    """The computational budget of an SMC sampler.

    Attributes:
        max_particles: Number of particles while there are few trials.
        max_sweeps: Number of MCMC sweeps after each resampling.
        stage_growth: A stage adds at most this fraction of the trials before it.
        max_evaluations: Bound on particles times trials, so that all stages cost about the same.
    """

    max_particles: int
    max_sweeps: int
    stage_growth: float
    max_evaluations: int

    def get_particle_count(self, trial_count: int) -> int:
        """Return the number of particles for a posterior given `trial_count` trials."""
        affordable_count = self.max_evaluations // max(trial_count, 1)
        return int(np.clip(affordable_count, _MIN_PARTICLES, self.max_particles))


@dataclass(frozen=True)
class ParticlePosterior:
    """Particles with normalized importance weights."""

    encoder: FeatureEncoder
    particles: ParticleSet
    weights: np.ndarray

    def predict_samples(self, matrix: np.ndarray) -> np.ndarray:
        """Return (particles, points) success probabilities at the points of `matrix`."""
        return self.particles.predict_success(self.encoder.encode_points(matrix))

    def predict_mean(self, matrix: np.ndarray) -> np.ndarray:
        """Return the posterior mean success probability at each point of `matrix`."""
        return np.einsum("h,hp->p", self.weights, self.predict_samples(matrix))


class SmcSampler:
    """Incorporates trials in stages, which are cached so that only new trials cost time.

    The end of a stage and its random numbers depend only on the seed and the trials up to that
    end. Earlier calls therefore change the running time and never the result.

    Args:
        encoder: The features and the prior.
        seed: Seed of all random numbers.
        config: The computational budget.
    """

    def __init__(self, encoder: FeatureEncoder, seed: int, config: SmcConfig) -> None:
        self._encoder, self._seed, self._config = encoder, seed, config
        self._cached_trials = np.empty((0, len(encoder.space.axes) + 1))
        prior_particles = ParticleSet.sample_prior(
            encoder.cause_prior, 4 * config.max_particles, self._create_rng(0)
        )
        self._stages = [(0, prior_particles)]  # trial count, and the posterior given those trials

    def compute_posterior(
        self, matrix: np.ndarray, successes: np.ndarray, equal_weights: bool = False
    ) -> ParticlePosterior:
        """Return the posterior given all trials.

        Args:
            matrix: (trials, conditions) points, in a stable order.
            successes: Their outcomes.
            equal_weights: Whether to resample after the last trial, in a stage that is not cached.
        """
        self._invalidate_changed_stages(np.column_stack([matrix, successes]))
        while True:
            trial_count, particles = self._stages[-1]
            max_length = max(1, int(trial_count * self._config.stage_growth))
            new_trials = slice(trial_count, trial_count + max_length)
            weights = particles.compute_sequential_weights(
                self._encoder.encode_points(matrix[new_trials]), successes[new_trials]
            )
            lengths = np.arange(weights.shape[1])
            # The effective sample size is under a third of the particle count.
            is_degenerate = (weights**2).sum(axis=0) * len(particles) > 3
            ends_early = is_degenerate & (lengths > max_length // 4)
            stage_ends = np.flatnonzero((lengths == max_length) | ends_early)
            if not len(stage_ends):
                break
            length = stage_ends[0]
            self._cache_stage(
                trial_count + length, self._run_stage(matrix, successes, weights, length)
            )
        if equal_weights and lengths[-1]:
            particles = self._run_stage(matrix, successes, weights, lengths[-1])
            uniform_weights = np.full(len(particles), 1 / len(particles))
            return ParticlePosterior(self._encoder, particles, uniform_weights)
        return ParticlePosterior(self._encoder, particles, weights[:, -1])

    def _run_stage(
        self, matrix: np.ndarray, successes: np.ndarray, weights: np.ndarray, length: int
    ) -> ParticleSet:
        trial_count, particles = self._stages[-1]
        end = trial_count + length
        return particles.resample_and_move(
            self._encoder.encode_points(matrix[:end]),
            successes[:end],
            weights[:, length],
            self._config.get_particle_count(end),
            # With few trials the posterior is close to the prior, and the chains mix at once.
            min(self._config.max_sweeps, 1 + end // 8),
            self._create_rng(end),
        )

    def _cache_stage(self, trial_count: int, particles: ParticleSet) -> None:
        self._stages.append((trial_count, particles))
        # Trials that finish out of order invalidate only the last few stages.
        del self._stages[1:-_CACHED_STAGE_COUNT]

    def _invalidate_changed_stages(self, trials: np.ndarray) -> None:
        overlap = min(len(trials), len(self._cached_trials))
        changed = np.flatnonzero((trials[:overlap] != self._cached_trials[:overlap]).any(axis=1))
        prefix_length = changed[0] if len(changed) else overlap
        self._stages = [stage for stage in self._stages if stage[0] <= prefix_length]
        self._cached_trials = trials

    def _create_rng(self, trial_count: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, 1, trial_count])
