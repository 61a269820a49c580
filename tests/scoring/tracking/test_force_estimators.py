import math
from itertools import pairwise

import numpy as np
import pytest

from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.tracking.force_estimators import (
    MASS_SIGNIFICANCE,
    MAX_MASS_SAMPLES,
    BiasEstimator,
    MassEstimator,
    NoiseEstimator,
)
from tests.scoring.simulated_trial import make_state


@pytest.mark.parametrize("deviation", [0.1, 2.0])
def test_noise_estimate_ignores_steps_and_ramps_of_the_load(deviation):
    forces = np.random.default_rng(0).normal(0, deviation, (600, 3))
    forces[:, 2] += deviation * (100 * (np.arange(600) // 200) + np.arange(600) / 10)
    states = [make_state(0, fx=fx, fy=fy, fz=fz) for fx, fy, fz in forces.tolist()]
    estimator = NoiseEstimator()
    for previous_state, state in pairwise(states):
        estimator.add_states(state, previous_state)
    assert estimator.deviation == pytest.approx(deviation, rel=0.12)


def test_mass_resolution_is_a_multiple_of_the_simulated_standard_error():
    rng, errors = np.random.default_rng(0), []
    for _ in range(300):
        bias, load = BiasEstimator(), MassEstimator(None)
        for force in rng.normal(0, 0.3, 60).tolist():
            bias.add_residual(0, 0, force - bias.bias[2])
        for force in rng.normal(-GRAVITY, 0.3, MAX_MASS_SAMPLES).tolist():
            load.add_sample((0, 0, force - bias.bias[2]), (0, 0, -GRAVITY))
        errors.append(load.mass - 1)
    standard_error = math.sqrt(np.mean(np.square(errors)))
    resolution = load.compute_resolution(noise=0.3, bias_change=0)
    assert resolution == pytest.approx(MASS_SIGNIFICANCE * standard_error, rel=0.1)
