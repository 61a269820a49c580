"""The posterior given a growing list of trials, at a bounded cost for each update."""

import numpy as np

from robogate_ros.risk.inference.features import FeatureEncoder
from robogate_ros.risk.inference.smc import ParticlePosterior, SmcConfig, SmcSampler
from robogate_ros.risk.inference.surface import FAST_FIT, SuccessSurface, fit_surface

Posterior = ParticlePosterior | SuccessSurface

# Up to this count, every trial updates the posterior. Beyond it, one trial changes little, and
# boosting begins to help.
_MAX_INCREMENTAL_TRIALS = 500
_INCREMENTAL_SMC = SmcConfig(
    max_particles=256, max_sweeps=8, stage_growth=0.04, max_evaluations=52_000
)
_REFIT_GROWTH_FACTOR = 1.15


class OnlinePosterior:
    """Updates incrementally while trials are few, then refits at geometric intervals.

    Args:
        encoder: The features and the prior.
        seed: Seed of the incremental sampler.
    """

    def __init__(self, encoder: FeatureEncoder, seed: int) -> None:
        self._encoder = encoder
        self._sampler = SmcSampler(encoder, seed, _INCREMENTAL_SMC)
        self._cached_fit: tuple[np.ndarray, SuccessSurface] | None = None

    def compute_posterior(
        self, matrix: np.ndarray, successes: np.ndarray, min_trial_count: int = 0
    ) -> Posterior:
        """Return the posterior given all trials or, for a long list, given a prefix of them.

        Args:
            matrix: (trials, conditions) points, in a stable order.
            successes: Their outcomes.
            min_trial_count: Minimum length of the prefix.
        """
        if len(matrix) <= _MAX_INCREMENTAL_TRIALS:
            return self._sampler.compute_posterior(matrix, successes)
        count = _MAX_INCREMENTAL_TRIALS
        while int(count * _REFIT_GROWTH_FACTOR) <= len(matrix):
            count = int(count * _REFIT_GROWTH_FACTOR)
        count = max(count, min_trial_count)
        trials = np.column_stack([matrix[:count], successes[:count]])
        if self._cached_fit is None or not np.array_equal(trials, self._cached_fit[0]):
            surface = fit_surface(self._encoder, matrix[:count], successes[:count], FAST_FIT)
            self._cached_fit = trials, surface
        return self._cached_fit[1]
