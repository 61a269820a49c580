"""The hazard of a trial, which is its probability of a safety violation, and the budget for it."""

from functools import cached_property

import numpy as np

from robogate_ros.domain.errors import Paused
from robogate_ros.domain.exploration import ExplorationSafetyConfig
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.exploration.online_posterior import OnlinePosterior
from robogate_ros.risk.exploration.trial_arrays import TrialArrays
from robogate_ros.risk.inference.features import FeatureEncoder
from robogate_ros.risk.inference.simulation_prior import ProbabilityFunction
from robogate_ros.risk.inference.surface import fit_surface

# Safe pseudo-observations in the operating range. Production is meant to run there, and a violation
# there gives NO_GO anyway. Without them, one early collision far from it would block every trial.
_PSEUDO_OBSERVATION_COUNT = 12


class HazardModel:
    """Predicts collisions, exceeded limits and protective stops, once one has been observed.

    Args:
        space: The conditions of the trials.
        seed: Seed of the posterior given this campaign's trials.
        sim_trials: The trials of the guiding simulation, which may be empty.
    """

    def __init__(self, space: ConditionSpace, seed: int, sim_trials: TrialArrays) -> None:
        self._space, self._seed, self._sim_trials = space, seed, sim_trials

    def build_predictor(self, trials: TrialArrays) -> ProbabilityFunction | None:
        """Return the greater of the hazards that simulation and this campaign's `trials` predict.

        Returns:
            A function from points to hazards, or None if neither has had a safety violation.
        """
        safety_models: list[ProbabilityFunction] = []
        if self._sim_trials.has_violation.any():
            safety_models.append(self._simulated_safety_model)
        if trials.has_violation.any():
            matrix, is_safe = trials.get_safety_data()
            matrix = np.vstack([self._pseudo_observations, matrix])
            is_safe = np.append(np.ones(_PSEUDO_OBSERVATION_COUNT, bool), is_safe)
            last_violation_index = int(np.flatnonzero(~is_safe)[-1])
            posterior = self._online_posterior.compute_posterior(
                matrix, is_safe, min_trial_count=last_violation_index + 1
            )
            safety_models.append(posterior.predict_mean)
        if not safety_models:
            return None
        return lambda matrix: 1 - np.min([predict(matrix) for predict in safety_models], axis=0)

    @cached_property
    def _pseudo_observations(self) -> np.ndarray:
        return self._space.sample_operating(np.random.default_rng(0), _PSEUDO_OBSERVATION_COUNT)

    @cached_property
    def _simulated_safety_model(self) -> ProbabilityFunction:
        encoder = FeatureEncoder(self._space, is_rare_event=True)
        surface = fit_surface(encoder, *self._sim_trials.get_safety_data())
        return surface.thin_particles().predict_mean

    @cached_property
    def _online_posterior(self) -> OnlinePosterior:
        return OnlinePosterior(FeatureEncoder(self._space, is_rare_event=True), self._seed)


class SafetyBudget:
    """The expected number of safety violations that exploration may still cause.

    An observed violation counts as 1, and a pending trial as its hazard.

    Args:
        config: The limits for one trial and for all.
        predict_hazard: Maps points to hazards.
        trials: The campaign's trials so far.
        trial_budget: Total number of explore trials.
    """

    def __init__(
        self,
        config: ExplorationSafetyConfig,
        predict_hazard: ProbabilityFunction,
        trials: TrialArrays,
        trial_budget: int,
    ) -> None:
        self._config, self.predict_hazard = config, predict_hazard
        is_at_risk = trials.is_explore & trials.is_pending & ~trials.has_violation
        pending_hazard = float(predict_hazard(trials.matrix[is_at_risk]).sum())
        self._violation_count = int((trials.is_explore & trials.has_violation).sum())
        self._remaining_hazard = config.total - self._violation_count - pending_hazard
        self._remaining_trial_count = max(trial_budget - trials.explore_count, 1)

    @property
    def max_hazard(self) -> float:
        """The highest hazard that the next trial may have."""
        return min(self._config.per_trial, self._remaining_hazard)

    def compute_cost(self, matrix: np.ndarray) -> np.ndarray:
        """Return the cost in trials of each point of `matrix`, or infinity over `max_hazard`.

        The cost is the hazard divided by the remaining budget for each remaining trial.
        """
        hazard = self.predict_hazard(matrix)
        budget_per_trial = max(self._remaining_hazard, 1e-9) / self._remaining_trial_count
        return np.where(hazard <= self.max_hazard, hazard / budget_per_trial, np.inf)

    def deduct_trial(self, hazard: float) -> None:
        """Deduct one trial, whose probability of a safety violation is `hazard`."""
        self._remaining_hazard -= hazard
        self._remaining_trial_count = max(self._remaining_trial_count - 1, 1)

    def build_pause_error(self, min_hazard: float) -> Paused:
        """Return the error for when even the safest point, with `min_hazard`, is over the limit."""
        if min_hazard > self._config.per_trial:
            return Paused(
                f"no safe trial to explore: the safest has a {min_hazard:.0%} probability of a "
                f"safety violation, over the limit of {self._config.per_trial:.0%}. "
                "Remove the cause, or raise explore.safety.per_trial"
            )
        return Paused(
            f"the safety budget of {self._config.total:g} explore trials with a safety violation "
            f"is spent ({self._violation_count} so far). "
            "Continue with certify trials, or raise explore.safety.total"
        )
