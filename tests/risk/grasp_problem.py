"""A synthetic grasping problem with a known success probability, and trials sampled from it."""

import numpy as np
from scipy.special import expit

from robogate_ros import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.risk.inference.sampling import sample_latin_hypercube

CONDITIONS = {
    "friction": {"range": [0.05, 1.2], "scale": "log"},
    "mass": {"range": [0.05, 2.0], "scale": "log", "unit": "kg"},
    "obstacles": {"range": [0, 5], "integer": True},
    "shape": {"choices": ["box", "cylinder", "ball"]},
    "grip_force": 20,
}


def build_spec(**keys):
    return Spec.from_dict({"conditions": CONDITIONS, **keys})


def compute_hold_probability(matrix, strength=3.0):
    """Return the probability that friction holds the load."""
    return expit(5 * np.log(strength * matrix[:, 0] / matrix[:, 1]))


def compute_success_probability(matrix):
    """Return the probability of no slip and no miss. 70% of balls are missed."""
    return 0.99 * compute_hold_probability(matrix) * np.where(matrix[:, 3] == 2, 0.3, 1)


def build_trials(spec, matrix, successes, first_id=1, failure_mode=None):
    rows = spec.space.to_rows(matrix)
    return [
        Trial(
            trial_id,
            "explore",
            conditions,
            0,
            state="finished",
            outcome="success" if success else "failure",
            failure_mode=None if success else failure_mode,
        )
        for trial_id, (conditions, success) in enumerate(
            zip(rows, successes, strict=True), first_id
        )
    ]


def sample_trials(spec, count, probability=compute_success_probability, seed=0, failure_mode=None):
    """Return finished trials on a Latin hypercube."""
    rng = np.random.default_rng(seed)
    matrix = sample_latin_hypercube(spec.space, count, rng)
    successes = rng.random(count) < probability(matrix)
    return build_trials(spec, matrix, successes, failure_mode=failure_mode)


def run_exploration(
    spec, proposer, count, probability=compute_success_probability, batch_size=1, failure_mode=None
):
    """Return finished trials at the conditions that `proposer` chooses."""
    rng, trials = np.random.default_rng(1), []
    while len(trials) < count:
        matrix = get_condition_matrix(spec, proposer.propose_trials(trials, batch_size))
        successes = rng.random(len(matrix)) < probability(matrix)
        trials += build_trials(spec, matrix, successes, len(trials) + 1, failure_mode)
    return trials


def get_condition_matrix(spec, trials):
    """Return the proposed conditions of trials or proposals."""
    return spec.space.to_matrix([trial.conditions for trial in trials])


def build_pending_trials(proposals, first_id):
    return [
        Trial(trial_id, "explore", proposal.conditions, 0)
        for trial_id, proposal in enumerate(proposals, first_id)
    ]
