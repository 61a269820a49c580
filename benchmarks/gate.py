"""Certify trials to a decision, and error rates, for 92% at 95% confidence in at most 300 trials.

Each row simulates 1,000 campaigns through `Campaign`, read after every trial, and each row of false
GO 4,000; ± is the standard error. Beside each mean, in brackets, is its exact value by recursion
over the counts, which decides whether the target is met. The baseline is Wald's limit: the exact
mean of a likelihood-ratio test that knows the true rate. A fixed plan with 90% power at 98% takes
112 trials. The false-verdict rows use a policy at 91.9% (or 92.1% for NO_GO) that fails on its
hardest conditions. One operator skips half of those trials, one voids half of the failures, and 16
workers finish their successes first. None of that changes what counts towards GO, so those four
rows all estimate the exact false GO, and one can exceed 5% by chance. Step times are CPU time for a
proposal, its record and the verdict, in memory, with eight conditions.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign, Spec
from robogate_ros.gate.forecast import compute_forecasts

CAMPAIGN_COUNT, REQUIRED_RATE, BUDGET = 1000, 0.92, 300
MAX_MEAN_TRIALS_BY_RATE = {0.5: 8, 0.7: 20, 0.8: 54, 0.97: 145, 0.98: 95, 0.99: 64, 1.0: 44}
CAMPAIGN_LENGTHS, TIMED_STEP_COUNT = (300, 100_000), 300
SPEC = Spec.from_dict({"conditions": {"hardness": {"range": [0, 1]}}, "explore": {"trials": 0}})
rng = np.random.default_rng(2027)

# Ends one trial of a campaign, for a policy with the given true success rate.
StepFunction = Callable[[Campaign, float], None]


def run_honest_step(campaign: Campaign, rate: float) -> None:
    trial = campaign.propose()
    campaign.record(trial.id, trial.conditions["hardness"] < rate)


def run_skipping_step(campaign: Campaign, rate: float) -> None:
    trial = campaign.propose()
    if trial.conditions["hardness"] >= rate and rng.random() < 0.5:
        campaign.skip(trial.id, "looks hard")
    else:
        campaign.record(trial.id, trial.conditions["hardness"] < rate)


def run_voiding_step(campaign: Campaign, rate: float) -> None:
    trial = campaign.propose()
    campaign.start(trial.id)
    if trial.conditions["hardness"] >= rate and rng.random() < 0.5:
        campaign.void(trial.id, "a fault of the cell")
    else:
        campaign.record(trial.id, trial.conditions["hardness"] < rate)


def run_out_of_order_step(campaign: Campaign, rate: float) -> None:
    campaign.propose_batch(16 - len(campaign.pending))
    trial = min(campaign.pending, key=lambda t: (t.conditions["hardness"] >= rate, t.id))
    campaign.record(trial.id, trial.conditions["hardness"] < rate)


STEP_FUNCTIONS = {
    "honest": run_honest_step,
    "skipping": run_skipping_step,
    "voiding": run_voiding_step,
    "out of order": run_out_of_order_step,
}


def simulate_campaigns(
    run_step: StepFunction, rate: float, campaign_count: int
) -> tuple[float, list[str]]:
    """Return the mean number of trials, and each campaign's first decision."""
    trial_count, decisions = 0, []
    for seed in rng.integers(2**31, size=campaign_count):
        campaign = Campaign.open(None, SPEC, seed=seed)
        while not campaign.finished:
            run_step(campaign, rate)
        trial_count += len(campaign.trials)
        decisions.append(campaign.verdict().decision)
    return trial_count / campaign_count, decisions


def compute_wald_limit(rate: float) -> float:
    if rate == 1:
        return math.ceil(math.log(0.05) / math.log(REQUIRED_RATE))
    undecided, mean_trials = np.ones(1), 0.0  # the probability of each failure count
    for trial_count in range(1, BUDGET + 1):
        mean_trials += undecided.sum()
        undecided = np.convolve(undecided, [rate, 1 - rate])
        failure_counts = np.arange(trial_count + 1)
        log_ratio = (trial_count - failure_counts) * math.log(rate / REQUIRED_RATE)
        log_ratio += failure_counts * math.log((1 - rate) / 0.08)
        undecided[log_ratio >= math.log(20)] = 0
    return mean_trials


def measure_step_times() -> list[BenchmarkFigure]:
    conditions = {f"x{index}": {"range": [0, 1]} for index in range(8)}
    campaign, figures = Campaign.open(None, SPEC.replace(conditions=conditions)), []
    for length in CAMPAIGN_LENGTHS:
        untimed_count = length - TIMED_STEP_COUNT - len(campaign.trials)
        for trial in campaign.propose_batch(untimed_count, "certify"):
            campaign.record(trial.id, trial.id % 25 > 1)
        campaign.verdict()
        start_time = time.process_time()
        for _ in range(TIMED_STEP_COUNT):
            trial = campaign.propose("certify")
            campaign.record(trial.id, trial.id % 25 > 1)
            campaign.verdict()
        step_ms = (time.process_time() - start_time) / TIMED_STEP_COUNT * 1e3
        name = f"A step at {length:,} trials"
        figures.append(BenchmarkFigure(name, f"{step_ms:.2f} ms", "1 ms", step_ms < 1))
    return figures


def measure_error_rates() -> list[BenchmarkFigure]:
    figures = []
    for step_name, run_step in STEP_FUNCTIONS.items():
        for false_decision, rate, count in (
            ("GO", 0.919, 4 * CAMPAIGN_COUNT),
            ("NO_GO", 0.921, CAMPAIGN_COUNT),
        ):
            error_rate = simulate_campaigns(run_step, rate, count)[1].count(false_decision) / count
            measured = f"{error_rate:.1%} ± {math.sqrt(error_rate * (1 - error_rate) / count):.1%}"
            name = f"False {false_decision}, {step_name}"
            figures.append(BenchmarkFigure(name, measured, "5%", error_rate <= 0.05))
    return figures


def main() -> None:
    figures, test = [], Campaign.open(None, SPEC).state.gate.tests[0]
    for exact in compute_forecasts(test, BUDGET, list(MAX_MEAN_TRIALS_BY_RATE)):
        rate, target = exact.true_rate, MAX_MEAN_TRIALS_BY_RATE[exact.true_rate]
        mean_trials, decisions = simulate_campaigns(run_honest_step, rate, CAMPAIGN_COUNT)
        figures.append(
            BenchmarkFigure(
                f"Mean trials at {rate:.0%}",
                f"{mean_trials:.1f} ({exact.mean_trials:.1f})",
                str(target),
                exact.mean_trials <= target,
                f"{compute_wald_limit(rate):.1f}",
            )
        )
        if rate == 0.97:
            measured = f"{decisions.count('GO') / CAMPAIGN_COUNT:.1%} ({exact.go:.1%})"
            figures.append(BenchmarkFigure("GO at 97%", measured, "88%", exact.go >= 0.88))
    false_go = compute_forecasts(test, BUDGET, [0.919])[0].go
    figures.append(BenchmarkFigure("False GO, exact", f"{false_go:.2%}", "5%", false_go <= 0.05))
    publish_figures("gate", figures + measure_error_rates() + measure_step_times())


if __name__ == "__main__":
    main()
