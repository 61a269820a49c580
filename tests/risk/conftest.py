import numpy as np
import pytest

from robogate_ros import RiskModel
from robogate_ros.risk.inference.sampling import sample_latin_hypercube
from tests.risk.grasp_problem import build_spec, compute_hold_probability


@pytest.fixture(scope="session")
def fitted_model():
    """A model of 1,500 trials of the grasping problem, with the mode of each failure."""
    spec, rng = build_spec(), np.random.default_rng(3)
    matrix = sample_latin_hypercube(spec.space, 1500, rng)
    is_miss = (matrix[:, 3] == 2) & (rng.random(1500) < 0.7)
    is_drop = rng.random(1500) > 0.99 * compute_hold_probability(matrix)
    failure_modes = [
        "miss" if miss else "drop" if drop else None
        for miss, drop in zip(is_miss, is_drop, strict=True)
    ]
    return RiskModel.fit(spec, matrix, ~is_miss & ~is_drop, failure_modes)
