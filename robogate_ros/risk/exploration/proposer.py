"""Proposes explore trials, as a pure function of the spec, the seed and the trials so far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.risk.exploration.adaptive import AdaptiveSampler, ProjectionFunction
from robogate_ros.risk.exploration.designs import Candidate, LatinHypercubeSampler, TwoStageSampler
from robogate_ros.risk.exploration.online_posterior import OnlinePosterior
from robogate_ros.risk.exploration.safe_region import RegionGeometry, SafeRegion
from robogate_ros.risk.exploration.safety import HazardModel, SafetyBudget
from robogate_ros.risk.exploration.trial_arrays import (
    TrialArrayCache,
    TrialArrays,
    UnmeasuredLimitFinder,
)
from robogate_ros.risk.inference.blas_threads import limit_blas_threads
from robogate_ros.risk.inference.convergence import estimate_misclassified_fraction, has_converged
from robogate_ros.risk.inference.features import FeatureEncoder
from robogate_ros.risk.inference.sampling import sample_evaluation_points, sample_latin_hypercube
from robogate_ros.risk.inference.simulation_prior import SimulationPrior
from robogate_ros.risk.inference.surface import fit_unguided_surface

_EVALUATION_POINT_COUNT = 768
_REPLACEMENT_POOL_SIZE = 2048
_PROJECTED_REASON = "in place of a design point that is too far from the trials that were safe"


@dataclass(frozen=True)
class TrialProposal:
    """The conditions of a trial to run, and the reason that is shown to the operator."""

    conditions: Conditions
    reason: str


class ExplorationProposer:
    """Proposes explore trials with the spec's sampler, within its safe region and budget.

    Args:
        spec: The conditions and the `explore` settings.
        seed: The campaign's seed.
        is_hardware: Whether trials run on hardware, where the safe region and budget apply.
        sim_trials: The trials of a guiding simulation.
        find_unmeasured_limits: A trial for which it returns any does not extend the safe region.
    """

    def __init__(
        self,
        spec: Spec,
        seed: int,
        is_hardware: bool,
        sim_trials: Sequence[Trial] = (),
        find_unmeasured_limits: UnmeasuredLimitFinder | None = None,
    ) -> None:
        self._space, self._config = spec.space, spec.explore
        self._seed, self._is_hardware = seed, is_hardware
        self._array_cache = TrialArrayCache(spec.space, find_unmeasured_limits)
        self._sim_trials = TrialArrayCache(spec.space).convert_trials(sim_trials)
        self._hazard_model = HazardModel(spec.space, seed, self._sim_trials)
        self._design: LatinHypercubeSampler | TwoStageSampler | None = None
        if spec.explore.sampler != "adaptive":
            design_type = (
                LatinHypercubeSampler if spec.explore.sampler == "lhs" else TwoStageSampler
            )
            self._design = design_type(spec.space, seed, spec.explore.trials)

    @limit_blas_threads()
    def propose_trials(self, trials: Sequence[Trial], count: int = 1) -> list[TrialProposal]:
        """Return the next explore trials.

        Args:
            trials: All of the campaign's trials in the order proposed, including pending ones.
            count: Number of proposals. Fewer are returned if the safety budget runs out.

        Raises:
            Paused: If the safety budget allows no trial.
        """
        arrays = self._array_cache.convert_trials(trials)
        rng = np.random.default_rng([self._seed, 4, len(arrays.matrix)])
        budget = self._build_safety_budget(arrays)
        region = self._build_safe_region(arrays)
        project_points = partial(region.project_points, rng=rng) if region else np.asarray
        candidates = self._generate_candidates(arrays, budget, project_points, rng)
        if budget:
            candidates = self._enforce_safety_budget(candidates, budget, project_points, rng)
        if region:
            candidates = _describe_outward_steps(candidates, region)
        selected = list(islice(candidates, count))
        points = np.array([point for point, _ in selected])
        rows = self._space.to_rows(points.reshape(len(selected), len(self._space.axes)))
        is_converged = not self._design and self._has_converged(arrays)
        suffix = "; the boundary has settled" if is_converged else ""
        return [
            TrialProposal(row, reason + suffix)
            for row, (_, reason) in zip(rows, selected, strict=True)
        ]

    @limit_blas_threads()
    def predict_hazard(self, trials: Sequence[Trial], conditions: Conditions) -> float:
        """Return the probability of a safety violation, or 0 if none has been observed.

        Args:
            trials: All of the campaign's trials in the order proposed, including pending ones.
            conditions: The conditions of the trial to predict.
        """
        predict = self._hazard_model.build_predictor(self._array_cache.convert_trials(trials))
        return float(predict(self._space.to_matrix([conditions]))[0]) if predict else 0.0

    def is_in_safe_region(self, trials: Sequence[Trial], conditions: Conditions) -> bool:
        """Return whether an explore trial may run under `conditions`, which it may in simulation.

        Args:
            trials: All of the campaign's trials in the order proposed, including pending ones.
            conditions: The conditions of the trial to check.
        """
        region = self._build_safe_region(self._array_cache.convert_trials(trials))
        return not region or bool(region.is_permitted(self._space.to_matrix([conditions]))[0])

    def _build_safe_region(self, trials: TrialArrays) -> SafeRegion | None:
        return SafeRegion(self._region_geometry, trials) if self._is_hardware else None

    def _build_safety_budget(self, trials: TrialArrays) -> SafetyBudget | None:
        if self._is_hardware and (predict_hazard := self._hazard_model.build_predictor(trials)):
            return SafetyBudget(self._config.safety, predict_hazard, trials, self._config.trials)
        return None

    def _generate_candidates(
        self,
        trials: TrialArrays,
        budget: SafetyBudget | None,
        project_points: ProjectionFunction,
        rng: np.random.Generator,
    ) -> Iterator[Candidate]:
        if self._design:
            return _project_candidates(self._design.generate_candidates(trials), project_points)
        posterior = self._online_posterior.compute_posterior(*trials.get_outcome_data())
        compute_cost = budget.compute_cost if budget else lambda matrix: np.zeros(len(matrix))
        sampler = AdaptiveSampler(
            self._space, posterior, self._simulation_prior, compute_cost, project_points, rng
        )
        return sampler.generate_candidates(trials)

    def _enforce_safety_budget(
        self,
        candidates: Iterator[Candidate],
        budget: SafetyBudget,
        project_points: ProjectionFunction,
        rng: np.random.Generator,
    ) -> Iterator[Candidate]:
        """Replace each candidate over the hazard limit by a random point within it."""
        for index, (point, reason) in enumerate(candidates):
            hazard = float(budget.predict_hazard(point[None])[0])
            if hazard > budget.max_hazard:
                pool = sample_latin_hypercube(self._space, _REPLACEMENT_POOL_SIZE, rng)
                pool = project_points(pool)
                hazards = budget.predict_hazard(pool)
                if hazards.min() > budget.max_hazard:
                    # A narrow operating range may hold no point of the pool.
                    pool = np.vstack([pool, self._space.sample_operating(rng, len(pool))])
                    hazards = budget.predict_hazard(pool)
                safe_indices = np.flatnonzero(hazards <= budget.max_hazard)
                if not len(safe_indices):
                    if index:
                        return
                    raise budget.build_pause_error(float(hazards.min()))
                point, hazard = pool[safe_indices[0]], float(hazards[safe_indices[0]])
                reason = "drawn at random in place of a trial that is too dangerous"
            budget.deduct_trial(hazard)
            yield point, f"{reason}; chance of harm {hazard:.1%}"

    def _has_converged(self, trials: TrialArrays) -> bool:
        posterior = self._online_posterior.compute_posterior(*trials.get_outcome_data())
        misclassified_fraction = estimate_misclassified_fraction(
            posterior.predict_samples(self._evaluation_points), posterior.weights
        )
        outcome_count = int(trials.has_outcome.sum())
        return has_converged(misclassified_fraction, outcome_count, self._config.tolerance)

    @cached_property
    def _region_geometry(self) -> RegionGeometry:
        return RegionGeometry(self._space)

    @cached_property
    def _simulation_prior(self) -> SimulationPrior | None:
        if not self._sim_trials.has_outcome.any():
            return None
        surface = fit_unguided_surface(self._space, *self._sim_trials.get_outcome_data())
        return surface.to_simulation_prior(self._space)

    @cached_property
    def _online_posterior(self) -> OnlinePosterior:
        return OnlinePosterior(FeatureEncoder(self._space, self._simulation_prior), self._seed)

    @cached_property
    def _evaluation_points(self) -> np.ndarray:
        return sample_evaluation_points(self._space, _EVALUATION_POINT_COUNT)


def _project_candidates(
    candidates: Iterator[Candidate], project_points: ProjectionFunction
) -> Iterator[Candidate]:
    for point, reason in candidates:
        projected = project_points(point[None])[0]
        yield projected, reason if np.array_equal(projected, point) else _PROJECTED_REASON


def _describe_outward_steps(
    candidates: Iterator[Candidate], region: SafeRegion
) -> Iterator[Candidate]:
    for point, reason in candidates:
        step = region.describe_step(point)
        yield point, f"{step}; {reason}" if step else reason
