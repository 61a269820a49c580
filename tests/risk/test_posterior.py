"""The inference and the acquisition function against independent calculations."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from robogate_ros.risk.exploration.acquisition import LookaheadAcquisition
from robogate_ros.risk.inference.causes import (
    BAND,
    ELLIPSOID,
    GUIDED,
    KIND,
    SECOND_BASIS,
    SHARPNESS,
    WEIGHTS,
)
from robogate_ros.risk.inference.features import FeatureEncoder
from robogate_ros.risk.inference.logistic import fit_logistic_regression
from robogate_ros.risk.inference.particles import ParticleSet
from robogate_ros.risk.inference.sampling import sample_evaluation_points
from robogate_ros.risk.inference.simulation_prior import SimulationPrior
from tests.risk.grasp_problem import build_spec, compute_success_probability


def compute_statistics(particles, features):
    """Return (particles, statistics) summaries whose posterior means are compared."""
    causes = particles.causes
    is_used = causes[:, :, WEIGHTS] != 0
    term_counts = is_used.sum(axis=2)
    return np.column_stack(
        [
            (term_counts > 0).sum(axis=1),
            term_counts.sum(axis=1),
            (is_used & (causes[:, :, SECOND_BASIS] >= 0)).sum(axis=(1, 2)),
            *((causes[:, :, KIND] == kind).sum(axis=1) for kind in (ELLIPSOID, BAND, GUIDED)),
            causes[:, :, SHARPNESS].sum(axis=1),
            particles.lapse_latents,
            particles.predict_success(features),
        ]
    )


@pytest.mark.parametrize("is_guided", [False, True])
def test_mcmc_moves_converge_to_the_importance_sampling_posterior(is_guided):
    space, rng = build_spec().space, np.random.default_rng(0)
    prior = SimulationPrior(space, compute_success_probability, compute_success_probability)
    encoder = FeatureEncoder(space, prior if is_guided else None)
    features = encoder.encode_points(sample_evaluation_points(space, 6))
    successes = np.array([True, False, True, True, False, False])
    reference = ParticleSet.sample_prior(encoder.cause_prior, 40_000, rng)
    weights = reference.compute_sequential_weights(features, successes)[:, -1]
    statistics = compute_statistics(reference, features)
    expected_mean = weights @ statistics
    std = np.sqrt(weights @ (statistics - expected_mean) ** 2)

    # Resampling with equal weights preserves the prior, so only the moves use the outcomes.
    initial = ParticleSet.sample_prior(encoder.cause_prior, 1500, rng)
    moved = initial.resample_and_move(features, successes, np.full(1500, 1 / 1500), 1500, 60, rng)

    def compute_error(particles):
        return np.abs(compute_statistics(particles, features).mean(axis=0) - expected_mean)

    assert (compute_error(moved) <= 0.13 * std).all()
    assert (compute_error(initial) > 0.3 * std).any()


def test_acquisition_gain_is_the_expected_variance_reduction_under_bayes_rule():
    rng = np.random.default_rng(0)
    weights, is_success_side = rng.dirichlet(np.ones(30)), rng.random((30, 50)) < 0.5
    probabilities = rng.random((30, 4)).astype(np.float32)

    def compute_weighted_variance(joint_weights):
        p_side = joint_weights @ is_success_side / joint_weights.sum()
        return joint_weights.sum() * np.mean(p_side * (1 - p_side))

    expected = [
        compute_weighted_variance(weights)
        - compute_weighted_variance(weights * p)
        - compute_weighted_variance(weights * (1 - p))
        for p in probabilities.T
    ]
    gain = LookaheadAcquisition(weights, is_success_side).compute_gain(probabilities)
    assert gain == pytest.approx(expected, rel=1e-3)


def test_acquisition_gain_is_zero_for_a_duplicate_of_a_noiseless_pending_trial():
    probabilities = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32).clip(1e-4, 1 - 1e-4)
    acquisition = LookaheadAcquisition(np.full(4, 0.25), probabilities > 0.5)
    acquisition.add_pending_trials(probabilities[:, :1])
    assert acquisition.compute_gain(probabilities) == pytest.approx([0, 0.125], abs=1e-3)


def test_logistic_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    design, weights = rng.normal(size=(200, 4)), rng.random(200)
    successes = design @ [3, -2, 0, 1] + rng.logistic(size=200) > 0
    # Doubling the weights halves scikit-learn's default penalty of 1.
    reference = LogisticRegression(fit_intercept=False, tol=1e-9)
    expected = reference.fit(design, successes, 2 * weights).coef_[0]
    fit = fit_logistic_regression(design, successes, 0.5, weights)
    assert fit.coefficients == pytest.approx(expected, abs=1e-3)
