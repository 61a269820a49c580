"""A look-ahead acquisition function for level set estimation (after Letham et al. 2022).

Particles disagree about the side of the boundary on which each reference point lies. The gain of a
trial is the expected reduction in the posterior variance of that side, averaged over the points.
For one trial with outcome `y` it is exactly `mean cov(side, y)^2 / var(y)`. Pending trials are
accounted for by the best linear update, which does not depend on their outcomes.
"""

import numpy as np

_MIN_SIDE_VARIANCE = 0.005  # Reference points with less are left out, for speed.


class LookaheadAcquisition:
    """The expected variance reduction of candidate trials.

    Args:
        weights: (particles,) normalized weights.
        is_success_side: (particles, reference points), true where success is likelier than not.
    """

    def __init__(self, weights: np.ndarray, is_success_side: np.ndarray) -> None:
        self._weights = weights.astype(np.float32)
        self._sqrt_weights = np.sqrt(self._weights)[:, None]
        p_side = self._weights @ is_success_side
        side_variances = p_side * (1 - p_side)
        uncertain = np.flatnonzero(side_variances > _MIN_SIDE_VARIANCE)
        deviations = self._sqrt_weights * (is_success_side[:, uncertain] - p_side[uncertain])
        self._gram = deviations @ deviations.T / np.float32(is_success_side.shape[1])
        # The covariance in particle space that remains after pending trials. None is the identity.
        self._residual_covariance: np.ndarray | None = None

    def compute_gain(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each candidate's gain, from its (particles, trials) success `probabilities`."""
        residuals, variances = self._compute_residuals(probabilities)
        return np.einsum("ht,ht->t", residuals, self._gram @ residuals) / variances

    def add_pending_trials(self, probabilities: np.ndarray) -> None:
        """Condition on pending trials, given their (particles, trials) success `probabilities`."""
        for index in range(probabilities.shape[1]):
            residual, variance = self._compute_residuals(probabilities[:, index : index + 1])
            if self._residual_covariance is None:
                self._residual_covariance = np.eye(len(residual), dtype=np.float32)
            self._residual_covariance -= residual * (residual.T / variance)

    def _compute_residuals(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the deviations that pending trials leave unexplained, and each `var(y)`."""
        deviations = self._sqrt_weights * (probabilities - self._weights @ probabilities)
        covariance = self._residual_covariance
        residuals = deviations if covariance is None else covariance @ deviations
        bernoulli_variances = self._weights @ (probabilities * (1 - probabilities))
        return residuals, bernoulli_variances + np.einsum("ht,ht->t", deviations, residuals)
