"""Synthetic surfaces with a known success probability, and explore campaigns on them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit, ndtr
from scipy.stats import qmc
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)

from robogate_ros import RiskModel, Spec
from robogate_ros.domain.axis import ChoiceAxis
from robogate_ros.domain.trial import Trial
from robogate_ros.risk.exploration.proposer import ExplorationProposer
from robogate_ros.risk.inference.simulation_prior import ProbabilityFunction

GRASP_CONDITIONS = {
    "friction": {"range": [0.05, 1.2], "scale": "log"},
    "mass": {"range": [0.05, 2.0], "scale": "log"},
    "com_offset": {"range": [0, 0.4]},
    "size": {"range": [0.02, 0.07]},
    "ik_noise": {"range": [0, 0.02]},
    "speed": {"range": [1, 2.5]},
    "idle_1": {"range": [0, 1]},
    "idle_2": {"range": [0, 1]},
}

# Maps a spec, rows of conditions and a random generator to the outcome of each row.
TrialRunner = Callable[[Spec, list[dict], np.random.Generator], Sequence[bool] | np.ndarray]


@dataclass(frozen=True)
class BenchmarkSurface:
    """A success probability, whose `formula` takes one array for each of `conditions`."""

    name: str
    formula: Callable[..., np.ndarray]
    conditions: Mapping[str, Any] = field(default_factory=lambda: GRASP_CONDITIONS)

    def build_spec(self, trial_count: int, sampler: str = "adaptive") -> Spec:
        return build_explore_spec({"conditions": self.conditions}, trial_count, sampler)

    def compute_probability(self, matrix: np.ndarray) -> np.ndarray:
        return self.formula(*matrix.T)

    @cached_property
    def test_points(self) -> np.ndarray:
        unit_points = qmc.Sobol(len(self.conditions), seed=0).random(4096)
        return self.build_spec(0).space.from_unit_cube(unit_points)

    def compute_error(self, predict: ProbabilityFunction) -> float:
        """Return the fraction of the range that `predict` puts on the wrong side of 50%."""
        points = self.test_points
        return float(np.mean((predict(points) > 0.5) != (self.compute_probability(points) > 0.5)))

    def run_trials(self, spec: Spec, rows: list[dict], rng: np.random.Generator) -> np.ndarray:
        return rng.random(len(rows)) < self.compute_probability(spec.space.to_matrix(rows))


def build_explore_spec(keys: Mapping[str, Any], trial_count: int, sampler: str) -> Spec:
    return Spec.from_dict({**keys, "explore": {"trials": trial_count, "sampler": sampler}})


def run_explore_campaign(
    spec: Spec,
    seed: int,
    run_trials: TrialRunner,
    sim_trials: Sequence[Trial] = (),
    batch_size: int = 1,
) -> tuple[list[Trial], float]:
    """Return the trials of one campaign, and the mean CPU time of a proposal in seconds."""
    proposer = ExplorationProposer(spec, seed, is_hardware=False, sim_trials=sim_trials)
    rng = np.random.default_rng([seed, 99])
    trials: list[Trial] = []
    cpu_time_s = 0.0
    while (remaining_count := spec.explore.trials - len(trials)) > 0:
        start_time = time.process_time()
        proposals = proposer.propose_trials(trials, min(batch_size, remaining_count))
        cpu_time_s += time.process_time() - start_time
        rows = [proposal.conditions for proposal in proposals]
        for row, success in zip(rows, run_trials(spec, rows, rng), strict=True):
            outcome = "success" if success else "failure"
            trials.append(
                Trial(len(trials) + 1, "explore", row, 0, state="finished", outcome=outcome)
            )
    return trials, cpu_time_s / len(trials)


def compute_logistic_errors(
    spec: Spec, trials: list[Trial], compute_error: Callable[[ProbabilityFunction], float]
) -> list[float]:
    """Return the errors of four fits: with and without interactions, on scaled and raw values."""
    space = spec.space
    matrix = space.to_matrix([trial.conditions for trial in trials])
    successes = [trial.success for trial in trials]
    # Equivalent to an L2 penalty of 0.1, whose parameter differs between scikit-learn releases.
    weights = np.full(len(trials), 10)
    errors = []
    for transform, degree in product((space.to_unit_cube, np.asarray), (1, 2)):
        pipeline = make_pipeline(
            FunctionTransformer(transform),
            make_column_transformer(
                (OneHotEncoder(sparse_output=False), get_choice_columns(spec)),
                remainder=StandardScaler(),
            ),
            PolynomialFeatures(degree, interaction_only=True, include_bias=False),
            LogisticRegression(max_iter=1000),
        ).fit(matrix, successes, logisticregression__sample_weight=weights)
        errors.append(compute_error(lambda points, fit=pipeline: fit.predict_proba(points)[:, 1]))
    return errors


def get_choice_columns(spec: Spec) -> list[int]:
    return [column for column, axis in enumerate(spec.space.axes) if isinstance(axis, ChoiceAxis)]


def measure_two_stage_error(surface: BenchmarkSurface, trial_count: int, seeds: range) -> float:
    """Return the mean error of the logistic form that is best in hindsight."""
    spec, errors = surface.build_spec(trial_count, "two_stage"), []
    for seed in seeds:
        trials, _ = run_explore_campaign(
            spec, seed, surface.run_trials, batch_size=1 + trial_count // 100
        )
        errors.append(compute_logistic_errors(spec, trials, surface.compute_error))
    return np.mean(errors, axis=0).min()


def measure_adaptive_errors(
    surface: BenchmarkSurface,
    trial_counts: Sequence[int],
    seed: int,
    sim_trials: Sequence[Trial] = (),
) -> list[float]:
    """Return the model's error after each of `trial_counts`, then a proposal's CPU time (s)."""
    spec = surface.build_spec(trial_counts[-1])
    trials, cpu_time_s = run_explore_campaign(spec, seed, surface.run_trials, sim_trials)
    models = (RiskModel.from_trials(spec, trials[:count], sim_trials) for count in trial_counts)
    return [*(surface.compute_error(model.p_success) for model in models), cpu_time_s]


def evaluate_paper(friction, mass, *_):
    """The logistic equation of the ROBOGATE paper."""
    return expit(-1.469 + 3.691 * friction - 0.419 * mass - 1.4 * friction * mass)


def evaluate_grasp(friction, mass, com_offset, size, ik_noise, speed, *_):
    """Friction against the inertial load, and Gaussian position noise against the clearance."""
    load = mass * (9.81 + 1.5 * speed**2) * (1 + com_offset)
    p_aligned = 2 * ndtr((0.08 - size) / (1.2 * np.maximum(ik_noise, 1e-12))) - 1
    return 0.99 * expit(6 * np.log(40 * friction / load)) * p_aligned


def evaluate_pocket(friction, mass, com_offset, size, ik_noise, speed, *_):
    """A limit on kinetic energy, and an elliptical failure region in one corner."""
    distance = np.hypot((size - 0.02) / 0.02, (com_offset - 0.4) / 0.16)
    return 0.98 * expit(5.88 - 3.5 * np.log(mass * speed**2)) * expit(14 * (distance - 1))


MAIN_SURFACES = [
    BenchmarkSurface("paper", evaluate_paper),
    BenchmarkSurface("grasp", evaluate_grasp),
    BenchmarkSurface("pocket", evaluate_pocket),
]


# The model was not tuned to the surfaces below, though "crowd" motivated its linear component.
def evaluate_island(a, b, c, *_):
    """Success only inside a rotated ellipsoid."""
    major, minor = (a - 0.55 + b - 0.45) / 0.75, (a - 0.55 - b + 0.45) / 0.45
    return 0.97 * expit(8 * (1 - np.sqrt(major**2 + minor**2 + ((c - 0.3) / 0.8) ** 2)))


def evaluate_resonance(a, b, c, d, *_):
    """A failure band in one range, which moves with one condition and widens with another."""
    return 0.02 + 0.95 * expit(3 * (((a - 0.3 - 0.35 * c) / (0.08 + 0.17 * d)) ** 2 - 1))


def evaluate_crowd(*columns):
    """A weak linear effect of every condition."""
    slopes = (5, -4, 4, 3, -3, 2, -2, 1.5)
    return expit(0.8 + sum(slope * (x - 0.5) for slope, x in zip(slopes, columns, strict=True)))


def evaluate_throng(a, b, c, d, e, f, g, h):
    """Seven weak nonlinear effects, and a sharp threshold on the eighth condition."""
    total = 2.2 - 3 * a**2 + 3 * np.sqrt(b) - 2.5 * c - 2 * d * (0.5 + e) + 1.5 * f - 2.5 * g**3
    return 0.98 * expit(1.5 * (total - 1.2)) * expit(25 * (0.9 - h))


def evaluate_wave(a, b, c, *_):
    """A sinusoidal boundary."""
    return expit(14 * (b - 0.4 - 0.18 * np.sin(7 * a) + 0.2 * (c - 0.5)))


def evaluate_mixed(a, b, c, d, *_):
    """A threshold that depends on a choice, and a second cause in an integer and a range."""
    threshold = np.array([9.0, 4.0, 14.0, 1.8])[c.astype(int)]
    return 0.96 * expit(4 * np.log(threshold / a)) * (1 - 0.9 * expit(1.5 * (b * (0.4 + d) - 5)))


_UNIT_CONDITIONS = {name: {"range": [0, 1]} for name in "abcdefgh"}
_MIXED_CONDITIONS = _UNIT_CONDITIONS | {
    "a": {"range": [0.5, 20], "scale": "log"},
    "b": {"range": [0, 6], "integer": True},
    "c": {"choices": ["p", "q", "r", "s"]},
}
HELD_OUT_SURFACES = [
    BenchmarkSurface("island", evaluate_island, _UNIT_CONDITIONS),
    BenchmarkSurface("resonance", evaluate_resonance, _UNIT_CONDITIONS),
    BenchmarkSurface("crowd", evaluate_crowd, _UNIT_CONDITIONS),
    BenchmarkSurface("throng", evaluate_throng, _UNIT_CONDITIONS),
    BenchmarkSurface("wave", evaluate_wave, _UNIT_CONDITIONS),
    BenchmarkSurface("mixed", evaluate_mixed, _MIXED_CONDITIONS),
]
