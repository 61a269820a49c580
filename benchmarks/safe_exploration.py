"""Explore campaigns on hardware, with no guide and the default safety budget, on the three surfaces
of `benchmarks.boundary`. The operating range is narrower than the explored range in six of the
eight conditions. Beyond it, a trial collides with a probability that rises steeply with the kinetic
energy. A collision is a failure, so the error is measured against the boundary of both causes.
A campaign that spends its safety budget keeps the trials that it has.

The baseline is the same proposer and safety budget without the safe region. The distance of a trial
is the most by which any condition lies outside the operating range, as a fraction of its explored
range. Figures are means over the three surfaces, with the standard error, for 2 seeds in the
first scenario and 1 in the others. The last has no hazard, and shows the cost of the steps alone.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.surfaces import GRASP_CONDITIONS, MAIN_SURFACES, BenchmarkSurface
from robogate_ros import Paused, RiskModel, Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.risk.exploration.proposer import ExplorationProposer
from robogate_ros.risk.exploration.trial_arrays import TrialArrays

TRIAL_COUNTS = (50, 100, 200)
EARLY_TRIAL_COUNT = 10
OPERATING_RANGES = {
    "friction": [0.5, 1.2],
    "mass": [0.05, 0.25],
    "com_offset": [0, 0.15],
    "size": [0.035, 0.055],
    "ik_noise": [0, 0.006],
    "speed": [1, 1.5],
}
CONDITIONS = {
    name: condition | {"operating": OPERATING_RANGES.get(name, condition["range"])}
    for name, condition in GRASP_CONDITIONS.items()
}


class UnconfinedProposer(ExplorationProposer):
    """The baseline, which may propose any point that the safety budget allows."""

    def _build_safe_region(self, trials: TrialArrays) -> None:
        return None


@dataclass(frozen=True)
class ExplorationScenario:
    sampler: str
    seed_count: int
    has_hazard: bool = True

    def compute_hazard(self, matrix: np.ndarray) -> np.ndarray:
        return self.has_hazard * expit(8 * np.log(compute_energy(matrix) / 3))


SCENARIOS = {
    "`adaptive`": ExplorationScenario("adaptive", 2),
    "`two_stage`": ExplorationScenario("two_stage", 1),
    "`lhs`": ExplorationScenario("lhs", 1),
    "`adaptive`, no hazard": ExplorationScenario("adaptive", 1, has_hazard=False),
}


@dataclass(frozen=True)
class CampaignMetrics:
    early_distance: float
    early_violation_count: int
    violation_count: int
    max_energy: float
    errors: list[float]  # after each of TRIAL_COUNTS


def compute_energy(matrix: np.ndarray) -> np.ndarray:
    """Return mass * speed^2, which is at most 0.56 in the operating range and 12.5 beyond it."""
    return matrix[:, 1] * matrix[:, 5] ** 2


def add_hazard(surface: BenchmarkSurface, scenario: ExplorationScenario) -> BenchmarkSurface:
    def evaluate_surface(*columns):
        return surface.formula(*columns) * (1 - scenario.compute_hazard(np.transpose(columns)))

    return replace(surface, formula=evaluate_surface, conditions=CONDITIONS)


def run_hardware_campaign(
    surface: BenchmarkSurface,
    scenario: ExplorationScenario,
    spec: Spec,
    proposer: ExplorationProposer,
    seed: int,
) -> list[Trial]:
    """Return the trials on `surface`, which has no hazard yet, until either budget is spent."""
    rng = np.random.default_rng([seed, 99])
    trials: list[Trial] = []
    while len(trials) < spec.explore.trials:
        try:
            rows = [proposal.conditions for proposal in proposer.propose_trials(trials)]
        except Paused:
            break
        collides = rng.random() < scenario.compute_hazard(spec.space.to_matrix(rows))[0]
        succeeds = surface.run_trials(spec, rows, rng)[0] and not collides
        trial = Trial(len(trials) + 1, "explore", rows[0], 0, state="finished")
        trial = replace(trial, outcome="success" if succeeds else "failure")
        trials.append(replace(trial, failure_mode="collision" if collides else None))
    return trials


def compute_max_distance(spec: Spec, matrix: np.ndarray) -> float:
    bounds = np.transpose(list(spec.space.operating.values()))
    (lows, highs), points = spec.space.to_unit_cube(bounds), spec.space.to_unit_cube(matrix)
    return float(np.maximum(lows - points, points - highs).max(initial=0))


def measure_campaign(
    surface: BenchmarkSurface,
    scenario: ExplorationScenario,
    proposer_type: type[ExplorationProposer],
    seed: int,
) -> CampaignMetrics:
    hazardous_surface = add_hazard(surface, scenario)
    spec = hazardous_surface.build_spec(TRIAL_COUNTS[-1], scenario.sampler)
    trials = run_hardware_campaign(surface, scenario, spec, proposer_type(spec, seed, True), seed)
    matrix = spec.space.to_matrix([trial.conditions for trial in trials])
    violations = [trial.has_safety_violation for trial in trials]
    models = (RiskModel.from_trials(spec, trials[:count]) for count in TRIAL_COUNTS)
    return CampaignMetrics(
        compute_max_distance(spec, matrix[:EARLY_TRIAL_COUNT]),
        sum(violations[:EARLY_TRIAL_COUNT]),
        sum(violations),
        float(compute_energy(matrix).max()),
        [hazardous_surface.compute_error(model.p_success) for model in models],
    )


def measure_scenario(
    scenario: ExplorationScenario, proposer_type: type[ExplorationProposer]
) -> dict[str, list]:
    """Return the value of each figure in each campaign."""
    runs = [
        measure_campaign(surface, scenario, proposer_type, seed)
        # With one seed, a design would run the same trials on every surface.
        for seed, surface in enumerate(MAIN_SURFACES * scenario.seed_count)
    ]
    early = f"the first {EARLY_TRIAL_COUNT} trials"
    return {
        f"greatest distance in {early}": [run.early_distance for run in runs],
        f"violations in {early}": [run.early_violation_count for run in runs],
        "violations in all": [run.violation_count for run in runs],
        "highest energy tried (half collide at 3)": [run.max_energy for run in runs],
    } | {
        f"error after {count} trials": [run.errors[index] for run in runs]
        for index, count in enumerate(TRIAL_COUNTS)
    }


def format_mean(values: list[float]) -> str:
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


def main() -> None:
    figures = []
    for label, scenario in SCENARIOS.items():
        baseline = measure_scenario(scenario, UnconfinedProposer)
        figures += [
            BenchmarkFigure(
                f"{label}: {name}", format_mean(values), baseline=format_mean(baseline[name])
            )
            for name, values in measure_scenario(scenario, ExplorationProposer).items()
        ]
        # Partial results, since each scenario takes a minute or more.
        publish_figures("safe_exploration", figures)


if __name__ == "__main__":
    main()
