"""The fitted success probability: the particle posterior, corrected by boosted trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import expit, logit

from robogate_ros.domain.condition_spec import ChoiceCondition
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.inference.boosting import BIN_COUNT, ObliviousTreeEnsemble, fit_boosted_trees
from robogate_ros.risk.inference.features import FeatureEncoder
from robogate_ros.risk.inference.particles import ParticleSet
from robogate_ros.risk.inference.simulation_prior import ProbabilityFunction, SimulationPrior
from robogate_ros.risk.inference.smc import SmcConfig, SmcSampler

_CHUNK_SIZE = 1024
_MIN_TRIALS_FOR_BOOSTING = 300
_MAX_POOLED_PARTICLES = 256
_LOG_LIKELIHOOD_TOLERANCE = 4.0  # nats by which converged SMC runs differ


@dataclass(frozen=True)
class SurfaceFitConfig:
    """The computational budget of a fit.

    Attributes:
        smc: The budget of each SMC run.
        run_count: Number of independent SMC runs, which are pooled.
        max_smc_trials: SMC uses a random subset of at most this many trials. Boosting uses all.
        fold_count: Number of boosted ensembles, at most 4. Each holds out a quarter of the trials.
        max_trees: Maximum number of trees in each ensemble.
    """

    smc: SmcConfig
    run_count: int
    max_smc_trials: int
    fold_count: int
    max_trees: int


FULL_FIT = SurfaceFitConfig(
    SmcConfig(max_particles=176, max_sweeps=9, stage_growth=0.25, max_evaluations=36_000),
    run_count=3,
    max_smc_trials=4000,
    fold_count=4,
    max_trees=300,
)
FAST_FIT = SurfaceFitConfig(
    SmcConfig(max_particles=96, max_sweeps=6, stage_growth=0.3, max_evaluations=20_000),
    run_count=1,
    max_smc_trials=1500,
    fold_count=2,
    max_trees=60,
)


@dataclass(frozen=True)
class SuccessSurface:
    """The posterior of the success probability over the condition space.

    Attributes:
        encoder: The features and the prior.
        particles: Equally weighted posterior samples.
        corrections: One ensemble for each fold, or none where boosting does not help.
    """

    encoder: FeatureEncoder
    particles: ParticleSet
    corrections: tuple[ObliviousTreeEnsemble, ...] = ()

    @property
    def weights(self) -> np.ndarray:
        """The uniform weight of each row of `predict_samples`."""
        return np.full(len(self.particles), 1 / len(self.particles))

    def predict_mean(self, matrix: np.ndarray) -> np.ndarray:
        """Return the posterior mean success probability at each point of `matrix`."""
        chunks = self._predict_chunks(matrix)
        p = np.concatenate([samples.mean(axis=0, dtype=float) for samples in chunks])
        if not self.corrections:
            return p
        return _add_log_odds(p, self._predict_corrections(matrix, p).mean(axis=0))

    def predict_samples(self, matrix: np.ndarray) -> np.ndarray:
        """Return (particles, points) success probabilities at the points of `matrix`.

        Their variance includes the disagreement between the folds' corrections.
        """
        samples = np.concatenate(list(self._predict_chunks(matrix)), axis=1)
        if not self.corrections:
            return samples
        corrections = self._predict_corrections(matrix, samples.mean(axis=0, dtype=float))
        # The folds' training sets overlap, so they vary less than independent fits would.
        corrections += 2 * (corrections - corrections.mean(axis=0))
        return _add_log_odds(samples, corrections[np.arange(len(samples)) % len(corrections)])

    def thin_particles(self, max_particles: int = 64) -> "SuccessSurface":
        """Return a cheaper approximation with at most `max_particles` particles."""
        indices = np.arange(0, len(self.particles), 1 + len(self.particles) // max_particles)
        return replace(self, particles=self.particles.select_particles(indices))

    def to_simulation_prior(self, space: ConditionSpace) -> SimulationPrior:
        """Return this surface as a prior over `space`, whose order or ranges may differ."""
        source_space = self.encoder.space

        def adapt_inputs(predict: ProbabilityFunction) -> ProbabilityFunction:
            if source_space.axes == space.axes:
                return predict
            return lambda matrix: predict(source_space.to_matrix(space.to_rows(matrix)))

        approximation = replace(self.thin_particles(16), corrections=())
        return SimulationPrior(
            space,
            adapt_inputs(self.thin_particles().predict_mean),
            adapt_inputs(approximation.predict_mean),
        )

    def _predict_chunks(self, matrix: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, max(len(matrix), 1), _CHUNK_SIZE):
            features = self.encoder.encode_points(matrix[start : start + _CHUNK_SIZE])
            yield self.particles.predict_success(features)

    def _predict_corrections(self, matrix: np.ndarray, p: np.ndarray) -> np.ndarray:
        bins = _compute_bins(self.encoder, matrix, logit(p))
        return np.array([ensemble.predict_correction(bins) for ensemble in self.corrections])


def fit_surface(
    encoder: FeatureEncoder,
    matrix: np.ndarray,
    successes: np.ndarray,
    config: SurfaceFitConfig = FULL_FIT,
) -> SuccessSurface:
    """Fit the success probability to trials. The result is deterministic.

    Args:
        encoder: The features and the prior.
        matrix: (trials, conditions) points.
        successes: Their outcomes.
        config: The computational budget.
    """
    rng = np.random.default_rng(0)
    subset = rng.permutation(len(matrix))[: config.max_smc_trials]
    runs = []
    for run_index in range(config.run_count):
        # An adaptive campaign's own order suits SMC, but a table may be sorted. Both are used.
        order = subset if run_index % 2 else np.sort(subset)
        sampler = SmcSampler(encoder, run_index, config.smc)
        posterior = sampler.compute_posterior(matrix[order], successes[order], equal_weights=True)
        runs.append(posterior.particles)
    particles = _pool_runs(runs, encoder.encode_points(matrix[subset]), successes[subset], rng)
    surface = SuccessSurface(encoder, particles)
    if len(matrix) < _MIN_TRIALS_FOR_BOOSTING:
        return surface

    log_odds = logit(surface.predict_mean(matrix))
    bins = _compute_bins(encoder, matrix, log_odds)
    is_categorical = np.zeros(len(bins), bool)
    is_categorical[: len(encoder.space.axes)] = [
        isinstance(axis.condition, ChoiceCondition) for axis in encoder.space.axes
    ]
    folds = rng.permutation(len(matrix)) % 4
    validation_masks = [folds == index for index in range(config.fold_count)]
    corrections = fit_boosted_trees(
        bins, is_categorical, log_odds, successes, validation_masks, config.max_trees, rng
    )
    return replace(surface, corrections=corrections)


def fit_unguided_surface(
    space: ConditionSpace, matrix: np.ndarray, successes: np.ndarray
) -> SuccessSurface:
    """Fit a surface without a simulation prior.

    The last two results are cached, because a campaign fits the same simulated trials repeatedly.

    Args:
        space: The conditions of `matrix`.
        matrix: (trials, conditions) float64 points.
        successes: Their Boolean outcomes.
    """
    return _fit_from_bytes(space, matrix.tobytes(), successes.tobytes())


@lru_cache(maxsize=2)
def _fit_from_bytes(space: ConditionSpace, matrix: bytes, successes: bytes) -> SuccessSurface:
    shape = len(successes), len(space.axes)
    return fit_surface(
        FeatureEncoder(space), np.frombuffer(matrix).reshape(shape), np.frombuffer(successes, bool)
    )


def _pool_runs(
    runs: list[ParticleSet], features: np.ndarray, successes: np.ndarray, rng: np.random.Generator
) -> ParticleSet:
    """Mix the runs equally, but downweight one that is stuck in a much less likely mode."""
    log_likelihoods = np.array(
        [run.compute_log_likelihood(features, successes).mean() for run in runs]
    )
    deficits = log_likelihoods - log_likelihoods.max()
    slack = deficits + _LOG_LIKELIHOOD_TOLERANCE + 0.002 * len(successes)
    weights = np.exp(np.minimum(0, slack) / 2)
    count_per_run = min(len(runs[0]), _MAX_POOLED_PARTICLES / weights.sum())
    subsets = [
        run.select_particles(rng.permutation(len(run))[: round(weight * count_per_run)])
        for run, weight in zip(runs, weights, strict=True)
    ]
    return ParticleSet(
        runs[0].prior,
        np.concatenate([subset.causes for subset in subsets]),
        np.concatenate([subset.lapse_latents for subset in subsets]),
    )


def _compute_bins(encoder: FeatureEncoder, matrix: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Return (columns, points) bins. With `log_odds` as a column, trees can split obliquely."""
    unit_values = np.vstack([encoder.normalize_points(matrix).T, 0.5 + log_odds / 12])
    return np.clip(unit_values * BIN_COUNT, 0, BIN_COUNT - 1).astype(np.uint8, order="C")


def _add_log_odds(p: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    shifted_log_odds = logit(p) + log_odds
    return np.clip(expit(shifted_log_odds), 1e-5, 1 - 1e-5)
