"""The error is the fraction of 4,096 Sobol points that the model puts on the wrong side of 50%
success. Figures are means over three surfaces of eight conditions (`benchmarks/surfaces.py`) and
20 seeds, with the standard error, then each surface in brackets: paper, grasp, pocket. Two-stage
sampling gets, for each surface and size, the best in hindsight of four logistic forms. AEPsych's
figure was measured separately (0.8.0, GlobalMI, 5 seeds), since its licence bars depending on it.

A simulation prior is an adaptive campaign of 2,000 trials on a changed surface, used for 5 seeds.
A prior that is 30% off has one influential condition multiplied by 1.3, and two such conditions are
tried on each surface. A wrong prior is either the next surface, or success and failure exchanged.
"""

from dataclasses import replace

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.surfaces import (
    GRASP_CONDITIONS,
    MAIN_SURFACES,
    BenchmarkSurface,
    measure_adaptive_errors,
    measure_two_stage_error,
    run_explore_campaign,
)

SEEDS = range(20)
SEEDS_PER_PRIOR = 5
SIM_TRIAL_COUNT = 2000
AEPSYCH_ERROR_AT_200 = 0.054
BIASED_CONDITIONS = [("friction", "mass"), ("friction", "mass"), ("mass", "size")]  # by surface


def format_errors(errors: np.ndarray) -> str:
    """Format the mean of (surfaces, seeds) `errors`, its standard error and each surface's mean."""
    standard_error = np.sqrt(errors.var(axis=1, ddof=1).sum() / errors.shape[1]) / len(errors)
    surface_means = ", ".join(f"{error:.3f}" for error in errors.mean(axis=1))
    return f"{errors.mean():.4f} ± {standard_error:.4f} ({surface_means})"


def scale_condition(surface: BenchmarkSurface, name: str) -> BenchmarkSurface:
    factors = np.where(np.array(list(GRASP_CONDITIONS)) == name, 1.3, 1)
    return replace(
        surface,
        formula=lambda *columns: surface.compute_probability(np.transpose(columns) * factors),
    )


def invert_outcomes(surface: BenchmarkSurface) -> BenchmarkSurface:
    return replace(surface, formula=lambda *columns: 1 - surface.formula(*columns))


def measure_guided_errors(
    surface: BenchmarkSurface, simulators: list[BenchmarkSurface], trial_counts: tuple[int, ...]
) -> np.ndarray:
    """Return (trial counts, runs) errors on `surface`, with each simulator as the prior."""
    runs = []
    for simulator in simulators:
        sim_spec = simulator.build_spec(SIM_TRIAL_COUNT)
        sim_trials, _ = run_explore_campaign(sim_spec, 1000, simulator.run_trials, batch_size=50)
        for seed in range(len(runs), len(runs) + SEEDS_PER_PRIOR):
            runs.append(measure_adaptive_errors(surface, trial_counts, seed, sim_trials)[:-1])
    return np.transpose(runs)


def measure_prior_figures(
    errors_at_100: np.ndarray, errors_at_200: np.ndarray
) -> list[BenchmarkFigure]:
    """Compare guided campaigns with the unguided errors after 100 and 200 trials."""
    biased_errors, wrong_errors = [], []
    next_surfaces = MAIN_SURFACES[1:] + MAIN_SURFACES[:1]
    for surface, names, other in zip(MAIN_SURFACES, BIASED_CONDITIONS, next_surfaces, strict=True):
        biased_simulators = [scale_condition(surface, name) for name in names]
        biased_errors.append(measure_guided_errors(surface, biased_simulators, (50, 100)))
        wrong_simulators = [other, invert_outcomes(surface)]
        wrong_errors.append(measure_guided_errors(surface, wrong_simulators, (125,)))
    biased, wrong = np.array(biased_errors), np.array(wrong_errors)
    return [
        BenchmarkFigure(
            f"Error with {name}",
            format_errors(errors),
            "at most the baseline",
            errors.mean() <= baseline_errors.mean(),
            f"no prior, {baseline_trial_count} trials: {baseline_errors.mean():.4f}",
        )
        for name, errors, baseline_errors, baseline_trial_count in (
            ("a prior that is 30% off, 50 trials", biased[:, 0], errors_at_100, 100),
            ("a prior that is 30% off, 100 trials", biased[:, 1], errors_at_200, 200),
            ("a wrong prior, 125 trials", wrong[:, 0], errors_at_100, 100),
        )
    ]


def main() -> None:
    runs = [
        [measure_adaptive_errors(surface, (100, 200), seed) for seed in SEEDS]
        for surface in MAIN_SURFACES
    ]
    errors_at_100, errors_at_200, cpu_times_s = np.moveaxis(runs, 2, 0)
    figures = [
        BenchmarkFigure(
            "Error after 100 trials",
            format_errors(errors_at_100),
            "at most the baseline",
            errors_at_100.mean() <= AEPSYCH_ERROR_AT_200,
            f"AEPsych, 200 trials: {AEPSYCH_ERROR_AT_200}",
        )
    ]
    for trial_count in (200, 1000, 2000):
        errors = [measure_two_stage_error(surface, trial_count, SEEDS) for surface in MAIN_SURFACES]
        surface_errors = ", ".join(f"{error:.3f}" for error in errors)
        figures.append(
            BenchmarkFigure(
                "Error after 200 trials",
                format_errors(errors_at_200),
                "at most the baseline",
                errors_at_200.mean() <= np.mean(errors),
                f"two-stage, {trial_count:,} trials: {np.mean(errors):.4f} ({surface_errors})",
            )
        )
    cpu_time_ms = 1000 * cpu_times_s.mean()
    name = "CPU of a proposal with its refit, up to 200 trials"
    figures.append(BenchmarkFigure(name, f"{cpu_time_ms:.0f} ms", "50 ms", cpu_time_ms <= 50))
    publish_figures("boundary", figures)  # Partial results, since the priors double the run time.
    publish_figures("boundary", figures + measure_prior_figures(errors_at_100, errors_at_200))


if __name__ == "__main__":
    main()
