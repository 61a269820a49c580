"""Trials to certify one of several checkpoints at 92% with 95% confidence, in at most 700 trials.

Each figure is the mean number of trials over 2,000 selections through `Selection`, with its
standard error and how often a checkpoint was certified. The checkpoints come in a random order, at
these true rates. Spread: 70, 80, 85, 90, 93 and 99%. Close: 88, 90, 91, 93, 95 and 98%. Twelve: 50,
60, 70, 75, 80, 85, 88, 90, 92, 95, 97 and 99%. The baseline runs 20 trials of each checkpoint, and
then a new gate of up to 300 for each in order of those results. It spends the whole error rate at
every try, so its own is not 5%. A guide has 400 simulated trials at the true log odds, less 0.5,
plus normal noise with a standard deviation of 0.7. Shuffled guides belong to the wrong checkpoints.
False GO is over 500 selections of six checkpoints at 91.9%; its exact bound gives each of them 700
trials. A step is the CPU time of `finished`, `propose`, `reveal`, `start` and `record`, in memory.
"""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
from scipy.special import expit, logit

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign, Selection, Spec
from robogate_ros.gate.criteria import build_criteria, to_grade
from robogate_ros.gate.forecast import compute_forecasts
from robogate_ros.gate.rate_test import RateTest

SELECTION_COUNT = 2000
BUDGET, GUIDE_TRIALS = 700, 400
SCREENING_TRIALS, BASELINE_GATE_TRIALS = 20, 300
# The true rates, and the ceilings on the mean trials without a prior and with a guide.
CHECKPOINT_SETS = {
    "spread": ((0.70, 0.80, 0.85, 0.90, 0.93, 0.99), 130, 78),
    "close": ((0.88, 0.90, 0.91, 0.93, 0.95, 0.98), 230, 165),
    "twelve": ((0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.88, 0.9, 0.92, 0.95, 0.97, 0.99), 185, 95),
}
MAX_SHUFFLED_RATIO = 1.2
NULL_RATES = (0.919,) * 6
SPEC = Spec.from_dict(
    {"conditions": {"x": {"range": [0, 1]}}, "explore": {"trials": 0}, "gate": {"max_trials": 700}}
)


@cache
def build_specs(count: int) -> list[Spec]:
    return [SPEC.replace(policy=f"checkpoint_{index}") for index in range(count)]


@cache
def build_guide(success_count: int) -> Campaign:
    guide = Campaign.open(None, SPEC, seed=0)
    for trial in guide.propose_batch(GUIDE_TRIALS):
        guide.record(trial.id, trial.id <= success_count)
    return guide


def open_selection(
    rates: Sequence[float], method: str, rng: np.random.Generator, switch_cost: float = 0
) -> Selection:
    simulated_rates = expit(logit(rates) - 0.5 + rng.normal(0, 0.7, len(rates)))
    success_counts = rng.binomial(GUIDE_TRIALS, simulated_rates)
    shuffled_counts = rng.permutation(success_counts)
    counts = {"guided": success_counts, "shuffled": shuffled_counts}.get(method)
    guides = None if counts is None else list(map(build_guide, counts.tolist()))
    seed = int(rng.integers(2**31))
    specs = build_specs(len(rates))
    return Selection.open(None, specs, seed=seed, sim=guides, switch_cost=switch_cost)


def run_selection(selection: Selection, rates: Sequence[float]) -> None:
    rates_by_campaign = dict(zip(selection.campaigns, rates, strict=True))
    while not selection.finished:
        trial = selection.propose()
        campaign, _ = selection.reveal(trial.id)
        selection.record(trial.id, trial.conditions["x"] < rates_by_campaign[campaign])


def run_baseline(rates: np.ndarray, rng: np.random.Generator) -> tuple[int, bool]:
    trial_count = SCREENING_TRIALS * len(rates)
    for rate in rates[np.argsort(-rng.binomial(SCREENING_TRIALS, rates), kind="stable")]:
        test = RateTest(build_criteria(SPEC)[0], 0.05, 0.05)
        for is_success in rng.random(min(BASELINE_GATE_TRIALS, BUDGET - trial_count)) < rate:
            test.add_grade(to_grade(bool(is_success)))
            trial_count += 1
            if test.status != "undecided":
                break
        if test.status == "pass":
            return trial_count, True
    return trial_count, False


def simulate_selection(task: tuple[Sequence[float], str, int]) -> tuple[int, bool, int]:
    """Return the trials, whether a checkpoint was certified, and the switches."""
    true_rates, method, seed = task
    rng = np.random.default_rng([2027, seed])
    rates = rng.permutation(true_rates)
    if method == "baseline":
        return *run_baseline(rates, rng), 0
    selection = open_selection(rates, method, rng, switch_cost=20 * (method == "costly"))
    run_selection(selection, rates.tolist())
    result = selection.result()
    return result.trials, result.selected_policy is not None, result.switches


def simulate_selections(rates: Sequence[float], method: str, count: int) -> np.ndarray:
    """Return an array (3, count) of the results of `simulate_selection`."""
    with ProcessPoolExecutor() as pool:
        tasks = [(rates, method, seed) for seed in range(count)]
        return np.array(list(pool.map(simulate_selection, tasks, chunksize=25))).T


def format_cost(results: np.ndarray) -> str:
    trial_counts, is_certified, _ = results
    standard_error = trial_counts.std() / math.sqrt(len(trial_counts))
    return f"{trial_counts.mean():.1f} ± {standard_error:.1f}, {is_certified.mean():.1%}"


def measure_costs(name: str) -> list[BenchmarkFigure]:
    rates, ceiling, guided_ceiling = CHECKPOINT_SETS[name]
    baseline, plain, guided, shuffled = (
        simulate_selections(rates, method, SELECTION_COUNT)
        for method in ("baseline", "no prior", "guided", "shuffled")
    )
    rows = [
        ("no prior", plain, ceiling),
        ("guided", guided, guided_ceiling),
        ("shuffled guides", shuffled, round(MAX_SHUFFLED_RATIO * plain[0].mean())),
    ]
    figures = [
        BenchmarkFigure(
            f"{name.capitalize()}, {method}",
            format_cost(results),
            str(target),
            results[0].mean() <= target and results[1].mean() >= baseline[1].mean(),
            format_cost(baseline),
        )
        for method, results, target in rows
    ]
    if name == "close":
        costly = simulate_selections(rates, "costly", SELECTION_COUNT // 4)
        measured, free = (
            f"{r[2].mean():.1f} switches, {r[0].mean():.0f} trials" for r in (costly, plain)
        )
        figures.append(BenchmarkFigure("Close, a switch costs 20 trials", measured, baseline=free))
    return figures


def measure_false_go(method: str) -> BenchmarkFigure:
    count = SELECTION_COUNT // 4
    rate = simulate_selections(NULL_RATES, method, count)[1].mean()
    selection = open_selection(NULL_RATES, method, np.random.default_rng(0))
    tests = [campaign.state.gate.tests[0] for campaign in selection.campaigns]
    bound = 1 - math.prod(1 - compute_forecasts(t, BUDGET, NULL_RATES[:1])[0].go for t in tests)
    measured = f"{rate:.1%} ± {math.sqrt(rate * (1 - rate) / count):.1%} (at most {bound:.2%})"
    return BenchmarkFigure(f"False GO, {method}", measured, "5%", max(rate, bound) <= 0.05)


def measure_step_time(checkpoint_count: int) -> BenchmarkFigure:
    selection = Selection.open(None, build_specs(checkpoint_count), budget=5000, seed=0)
    start_time, step_count = time.process_time(), 0
    while step_count < 2000 and not selection.finished:
        trial, step_count = selection.propose(), step_count + 1
        selection.reveal(trial.id)
        selection.start(trial.id)
        selection.record(trial.id, trial.conditions["x"] < 0.9)
    step_ms = (time.process_time() - start_time) / step_count * 1e3
    name = f"A step with {checkpoint_count} checkpoints"
    return BenchmarkFigure(name, f"{step_ms:.2f} ms", "1 ms", step_ms < 1)


def main() -> None:
    figures = [figure for name in CHECKPOINT_SETS for figure in measure_costs(name)]
    figures += [*map(measure_false_go, ("no prior", "guided")), *map(measure_step_time, (6, 50))]
    publish_figures("selection", figures)


if __name__ == "__main__":
    main()
