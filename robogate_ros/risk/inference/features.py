"""The features on which particles are evaluated."""

import numpy as np

from robogate_ros.domain.condition_spec import RangeCondition
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.inference.basis import BasisLibrary
from robogate_ros.risk.inference.causes import CausePrior
from robogate_ros.risk.inference.simulation_prior import SimulationPrior

_RARE_EVENT_MEAN_OFFSET = 1.6


class FeatureEncoder:
    """Maps points to the values of their basis functions, and defines the prior over those.

    Args:
        space: The conditions of the points.
        simulation_prior: If given, its features follow the basis functions.
        is_rare_event: Whether failures are rare a priori, as safety violations are.
    """

    def __init__(
        self,
        space: ConditionSpace,
        simulation_prior: SimulationPrior | None = None,
        is_rare_event: bool = False,
    ) -> None:
        self.space, self.simulation_prior = space, simulation_prior
        # If no condition varies, one constant column reduces the model to a success rate.
        conditions = [axis.condition for axis in space.axes] or [RangeCondition(range=(0, 1))]
        self.cause_prior = CausePrior(
            BasisLibrary(conditions),
            is_guided=simulation_prior is not None,
            biased_condition_count=len(simulation_prior.biased_columns) if simulation_prior else 0,
            mean_offset=_RARE_EVENT_MEAN_OFFSET if is_rare_event else CausePrior.mean_offset,
        )

    def normalize_points(self, matrix: np.ndarray) -> np.ndarray:
        """Return the points of `matrix` in the unit cube, with at least one column."""
        if not self.space.axes:
            return np.full((len(matrix), 1), 0.5)
        return self.space.to_unit_cube(matrix)

    def encode_points(self, matrix: np.ndarray) -> np.ndarray:
        """Return (features, points) float32 features of the points in `matrix`."""
        features = self.cause_prior.basis.evaluate_functions(self.normalize_points(matrix))
        if self.simulation_prior is None:
            return features
        simulated = self.simulation_prior.compute_features(matrix)
        return np.vstack([features, simulated], dtype=np.float32)
