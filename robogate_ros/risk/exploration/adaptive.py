"""Cost-aware active learning: each trial maximizes the gain about the boundary for its cost."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
from scipy.special import logit

from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.exploration.acquisition import LookaheadAcquisition
from robogate_ros.risk.exploration.designs import Candidate
from robogate_ros.risk.exploration.online_posterior import Posterior
from robogate_ros.risk.exploration.trial_arrays import TrialArrays
from robogate_ros.risk.inference.convergence import BOUNDARY_PROBABILITY
from robogate_ros.risk.inference.sampling import mutate_points, sample_latin_hypercube
from robogate_ros.risk.inference.simulation_prior import SimulationPrior
from robogate_ros.risk.inference.surface import SuccessSurface

# Maps points to their cost in addition to one trial, in trials. Infinite where they may not be run.
CostFunction = Callable[[np.ndarray], np.ndarray]
# Maps points to as many points that may be run, and leaves those that may be run unchanged.
ProjectionFunction = Callable[[np.ndarray], np.ndarray]

_POOL_SIZE = 768
_CANDIDATES_PER_POOL = 32
_PARENT_COUNT, _CHILDREN_PER_PARENT = 8, 24
_MUTATION_RATES = (0.6, 0.3)  # one for each generation
_MAX_PENDING_TRIALS = 400
# The best trials under a model reveal little of its misspecification, so some are random.
_SPOT_CHECK_PERIOD = 4
_SPOT_CHECK_POOL_SIZE = 64
_SPOT_CHECK_REASON = "a spot check for failures the model overlooks"


class AdaptiveSampler:
    """Generates the points of one batch.

    Args:
        space: The conditions to sample, with the cost of changing each.
        posterior: The posterior given the trials so far.
        simulation_prior: If given, each reason also states its prediction.
        compute_extra_cost: The cost of each point, apart from changes of the conditions.
        project_points: Moves candidates into the region that may be explored.
        rng: Random generator.
    """

    def __init__(
        self,
        space: ConditionSpace,
        posterior: Posterior,
        simulation_prior: SimulationPrior | None,
        compute_extra_cost: CostFunction,
        project_points: ProjectionFunction,
        rng: np.random.Generator,
    ) -> None:
        self._space, self._posterior, self._simulation_prior = space, posterior, simulation_prior
        self._compute_extra_cost, self._rng = compute_extra_cost, rng
        self._project_points = project_points
        self._switching_costs = np.array([axis.condition.cost for axis in space.axes])
        self._previous_point: np.ndarray | None = None

    def generate_candidates(self, trials: TrialArrays) -> Iterator[Candidate]:
        """Yield the points to run after `trials`, without end."""
        if len(trials.matrix) and self._switching_costs.any():
            # An achieved value may be off the grid, absent from the catalogue or out of range.
            achieved = trials.matrix[-1]
            feasible = self._space.from_unit_cube(self._space.to_unit_cube(achieved[None]))[0]
            is_feasible = np.isclose(feasible, achieved, 1e-9, 0)
            self._previous_point = np.where(is_feasible, achieved, feasible)
        if isinstance(self._posterior, SuccessSurface):
            return self._sample_near_boundary()
        # Skipped and void trials count as pending, which steers away from infeasible points.
        pending_points = trials.matrix[~trials.has_outcome][-_MAX_PENDING_TRIALS:]
        return self._sample_by_lookahead(pending_points, trials.explore_count)

    def _sample_by_lookahead(
        self, pending_points: np.ndarray, explore_count: int
    ) -> Iterator[Candidate]:
        for index in count():
            if index % _CANDIDATES_PER_POOL == 0:
                # The gain is about the whole range, wherever the candidates are confined to.
                reference_points = sample_latin_hypercube(self._space, _POOL_SIZE, self._rng)
                pool_samples = reference_samples = self._posterior.predict_samples(reference_points)
                pool = self._project_points(reference_points)
                if not np.array_equal(pool, reference_points):
                    pool_samples = self._posterior.predict_samples(pool)
            if index == 0:
                acquisition = LookaheadAcquisition(
                    self._posterior.weights, reference_samples > BOUNDARY_PROBABILITY
                )
                acquisition.add_pending_trials(self._posterior.predict_samples(pending_points))
            if (explore_count + index) % _SPOT_CHECK_PERIOD == 0:
                point, samples = self._sample_spot_check()
                yield self._accept_point(point, samples, _SPOT_CHECK_REASON)
            else:
                point, samples = self._maximize_utility(acquisition, pool, pool_samples)
                yield self._accept_point(point, samples)
            acquisition.add_pending_trials(samples[:, None])

    def _maximize_utility(
        self, acquisition: LookaheadAcquisition, points: np.ndarray, samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the best point of an evolutionary search from `points`, and its samples."""
        utility = self._compute_utility(acquisition.compute_gain(samples), points)
        for mutation_rate in _MUTATION_RATES:
            elite = np.argsort(-utility, kind="stable")[:_PARENT_COUNT]
            parents = np.repeat(points[elite], _CHILDREN_PER_PARENT, axis=0)
            children = mutate_points(self._space, parents, mutation_rate, self._rng)
            children = self._project_points(self._add_low_cost_variants(children))
            child_samples = self._posterior.predict_samples(children)
            child_utility = self._compute_utility(acquisition.compute_gain(child_samples), children)
            points = np.vstack([points[elite], children])
            samples = np.hstack([samples[:, elite], child_samples])
            utility = np.append(utility[elite], child_utility)
        return points[utility.argmax()], samples[:, utility.argmax()]

    def _sample_spot_check(self) -> tuple[np.ndarray, np.ndarray]:
        """Sample a point, favouring predicted successes: a missed failure is the worse error."""
        pool, samples = self._sample_pool(_SPOT_CHECK_POOL_SIZE)
        keys = self._sample_selection_keys(0.25 + self._posterior.weights @ samples)
        index = self._compute_utility(keys, pool).argmax()
        return pool[index], samples[:, index]

    def _sample_near_boundary(self) -> Iterator[Candidate]:
        """Sample along the boundary: with many trials, the model's bias exceeds its variance."""
        while True:
            pool, samples = self._sample_pool(_POOL_SIZE)
            log_odds = logit(samples) - logit(BOUNDARY_PROBABILITY)
            variance = 1 + 4 * log_odds.var(axis=0)
            log_proximity = -0.5 * log_odds.mean(axis=0) ** 2 / variance
            proximity = np.exp(log_proximity)
            keys = self._sample_selection_keys(proximity + 0.02)
            for _ in range(_CANDIDATES_PER_POOL):
                index = int(self._compute_utility(keys, pool).argmax())
                keys[index] = 0
                yield self._accept_point(pool[index], samples[:, index])

    def _sample_pool(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        pool = self._add_low_cost_variants(sample_latin_hypercube(self._space, size, self._rng))
        pool = self._project_points(pool)
        return pool, self._posterior.predict_samples(pool)

    def _sample_selection_keys(self, weights: np.ndarray) -> np.ndarray:
        """Return keys whose descending order is a weighted sample without replacement."""
        return weights / self._rng.exponential(size=len(weights))

    def _compute_utility(self, gain: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        cost = 1 + self._compute_extra_cost(matrix)
        if self._previous_point is not None:
            cost += (matrix != self._previous_point) @ self._switching_costs
        return (np.maximum(gain, 0) + 1e-12) / cost

    def _add_low_cost_variants(self, matrix: np.ndarray) -> np.ndarray:
        """Append copies of the points that keep costly conditions at their previous values."""
        costs = self._switching_costs
        if self._previous_point is None or not costs.any():
            return matrix
        is_unchanged = self._rng.random((len(matrix), 1)) * costs.max() < costs
        if catalogue := self._space.catalogue:
            is_unchanged[:, catalogue.columns] = is_unchanged[:, catalogue.columns].any(
                axis=1, keepdims=True
            )
        variants = np.where(is_unchanged, self._previous_point, matrix)
        return np.vstack([matrix, variants[self._space.is_allowed(variants)]])

    def _accept_point(self, point: np.ndarray, samples: np.ndarray, purpose: str = "") -> Candidate:
        """Make `point` the previous point, and return it with its reason."""
        weights, costs = self._posterior.weights, self._switching_costs
        p_success = float(weights @ samples)
        p_success_side = float(weights @ (samples > BOUNDARY_PROBABILITY))
        purpose = purpose or _describe_purpose(p_success, p_success_side)
        reason = f"{purpose}: predicted success {p_success:.0%}"
        if self._simulation_prior:
            p_simulated = self._simulation_prior.predict_success(point[None])[0]
            reason += f", against {p_simulated:.0%} in simulation"
        if self._previous_point is not None and costs.any():
            reason += "" if (point != self._previous_point) @ costs else "; keeps the set-up"
        self._previous_point = point
        return point, reason


def _describe_purpose(p_success: float, p_success_side: float) -> str:
    """`p_success_side` is the posterior probability that the point is on the side of success."""
    if 0.1 < p_success_side < 0.9:
        return "could lie on either side of the boundary"
    if 0.2 < p_success < 0.8:
        return "shows how steep the boundary is"
    return f"tests a region that looks {'safe' if p_success > BOUNDARY_PROBABILITY else 'unsafe'}"
