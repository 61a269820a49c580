"""Other surfaces, with the conditions called `a` to `h`: an ellipsoid of success (island), a moving
band of failure (resonance), eight weak effects (crowd), seven nonlinear ones and a sharp threshold
(throng), a sinusoidal boundary (wave), and one with a choice and an integer (mixed). The error is
as in `boundary`, over 5 seeds. Two-stage sampling gets the best in hindsight of four logistic
forms.

In the simulator the scripted expert picks on a UR5e and inserts on an FR3, each under six
conditions. Outcomes are random, so each of 600 points is run until one outcome leads by three, at
most 15 times, and that outcome is its side of the boundary. Where success is near 50% that side is
itself uncertain, which adds to every method's error. "Single trials" counts mispredicted outcomes
instead, including the irreducible noise.

Crowd and picking were studied while the model was designed. The others were not used for tuning.
"""

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.surfaces import (
    GRASP_CONDITIONS,
    HELD_OUT_SURFACES,
    TrialRunner,
    build_explore_spec,
    compute_logistic_errors,
    measure_adaptive_errors,
    measure_two_stage_error,
    run_explore_campaign,
)
from robogate_ros import RiskModel, Spec
from robogate_ros.risk.inference.sampling import sample_evaluation_points
from robogate_ros.risk.inference.simulation_prior import ProbabilityFunction
from sim_bridge.bench import Bench, Job

SEEDS = range(5)
ADAPTIVE_TRIAL_COUNTS = (100, 200)
TWO_STAGE_TRIAL_COUNTS = (200, 1000)
TEST_POINT_COUNT = 600
REQUIRED_LEAD, MAX_REPEATS = 3, 15
PICK_SPEC = {
    "conditions": {name: entry for name, entry in GRASP_CONDITIONS.items() if "idle" not in name}
}
INSERT_SPEC = {
    "robot": "fr3",
    "task": "insert",
    "conditions": {
        "friction": {"range": [0.15, 1.2], "scale": "log"},
        "mass": {"range": [0.1, 1.5], "scale": "log"},
        "clearance": {"range": [0.0005, 0.004], "scale": "log"},
        "misalignment": {"range": [0, 0.006]},
        "tilt": {"range": [0, 8]},
        "speed": {"range": [1, 2.5]},
    },
}


def build_figure(name: str, errors: list[float]) -> BenchmarkFigure:
    """`errors` are those at ADAPTIVE_TRIAL_COUNTS, then those at TWO_STAGE_TRIAL_COUNTS."""
    adaptive_100, adaptive_200, two_stage_200, two_stage_1000 = errors
    return BenchmarkFigure(
        f"Error after 100 and 200 trials: {name}",
        f"{adaptive_100:.3f}, {adaptive_200:.3f}",
        "200 trials match 1,000",
        adaptive_200 <= two_stage_1000,
        f"two-stage, 200 and 1,000 trials: {two_stage_200:.3f}, {two_stage_1000:.3f}",
    )


def label_test_points(
    spec: Spec, points: np.ndarray, run_trials: TrialRunner
) -> tuple[np.ndarray, np.ndarray]:
    """Return the majority outcome and the first outcome at each point."""
    rows, rng = spec.space.to_rows(points), np.random.default_rng(0)
    first_outcomes = np.array(run_trials(spec, rows, rng))
    leads = 2 * first_outcomes - 1
    for _ in range(MAX_REPEATS - 1):
        undecided = np.flatnonzero(np.abs(leads) < REQUIRED_LEAD)
        outcomes = run_trials(spec, [rows[index] for index in undecided], rng)
        leads[undecided] += 2 * np.array(outcomes, int) - 1
    return leads > 0, first_outcomes


def measure_simulator_figures(task_name: str, spec_keys: dict) -> list[BenchmarkFigure]:
    spec = build_explore_spec(spec_keys, ADAPTIVE_TRIAL_COUNTS[-1], "adaptive")
    two_stage_specs = [
        build_explore_spec(spec_keys, count, "two_stage") for count in TWO_STAGE_TRIAL_COUNTS
    ]
    points = sample_evaluation_points(spec.space, TEST_POINT_COUNT)
    with Bench(spec) as bench:

        def run_trials(_: Spec, rows: list[dict], rng: np.random.Generator) -> list[bool]:
            jobs = (Job(row, int(rng.integers(2**31))) for row in rows)
            return [bench.simulate_episode(job).truth.success for job in jobs]

        majority_outcomes, first_outcomes = label_test_points(spec, points, run_trials)
        adaptive_runs, *two_stage_runs = (
            [run_explore_campaign(run_spec, seed, run_trials)[0] for seed in SEEDS]
            for run_spec in (spec, *two_stage_specs)
        )
    models_by_count = [
        [RiskModel.from_trials(spec, trials[:count]) for trials in adaptive_runs]
        for count in ADAPTIVE_TRIAL_COUNTS
    ]

    def compute_errors(labels: np.ndarray) -> list[float]:
        def compute_error(predict: ProbabilityFunction) -> float:
            return float(np.mean((predict(points) > 0.5) != labels))

        errors = [
            np.mean([compute_error(model.p_success) for model in models])
            for models in models_by_count
        ]
        for runs in two_stage_runs:
            form_errors = [compute_logistic_errors(spec, trials, compute_error) for trials in runs]
            errors.append(np.mean(form_errors, axis=0).min())
        return errors

    return [
        build_figure(task_name, compute_errors(majority_outcomes)),
        build_figure(f"{task_name}, single trials", compute_errors(first_outcomes)),
    ]


def main() -> None:
    errors = {}
    for surface in HELD_OUT_SURFACES:
        runs = [measure_adaptive_errors(surface, ADAPTIVE_TRIAL_COUNTS, seed) for seed in SEEDS]
        two_stage_errors = [
            measure_two_stage_error(surface, count, SEEDS) for count in TWO_STAGE_TRIAL_COUNTS
        ]
        errors[surface.name] = [*np.mean(runs, axis=0)[:-1], *two_stage_errors]
    errors["mean of the six"] = np.mean(list(errors.values()), axis=0).tolist()
    figures = [build_figure(name, surface_errors) for name, surface_errors in errors.items()]
    for task_name, spec_keys in (("picking", PICK_SPEC), ("inserting", INSERT_SPEC)):
        figures += measure_simulator_figures(task_name, spec_keys)
    publish_figures("boundary_held_out", figures)


if __name__ == "__main__":
    main()
