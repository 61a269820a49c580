"""Error rates and cost when every label is given afterwards, for 92% at 95% in at most 300 trials.

Each campaign runs on the scorer's provisional outcomes until it is finished. A person then labels
every waiting trial in one sitting, and the campaign continues if those labels leave it undecided.
The baseline is the same sequence of true outcomes, labelled after each trial. The accurate scorer
is wrong in 1% of trials, the exact one in none, and the blind one calls every trial a success.
Error rates are over 600 campaigns and costs over 200; ± is the standard error. The baseline's
exact false GO is in the `gate` table, and a sample of this size can exceed 5% by chance.
"""

import math
from dataclasses import dataclass

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign, Spec
from robogate_ros.domain.assessment import Assessment

ERROR_CAMPAIGN_COUNT, COST_CAMPAIGN_COUNT = 600, 200
SCORER_ERROR_RATES = {"accurate": 0.01, "exact": 0.0, "blind": 0.0}
SPEC = Spec.from_dict(
    {"conditions": {"x": {"range": [0, 1]}}, "explore": {"trials": 0}, "evidence": "hardware"}
)
PREDICTIONS = {
    True: Assessment("success", needs_label=True),
    False: Assessment("failure", "drop", needs_label=True),
}
rng = np.random.default_rng(2027)


@dataclass(frozen=True)
class CampaignResult:
    decision: str
    trial_count: int
    sitting_count: int = 0


def run_with_immediate_labels(outcomes: list[bool]) -> CampaignResult:
    campaign = Campaign.open(None, SPEC, seed=0)
    while not campaign.finished:
        trial = campaign.propose()
        campaign.record(trial.id, outcomes[trial.id - 1])
    return CampaignResult(campaign.verdict().decision, len(campaign.trials))


def run_with_late_labels(outcomes: list[bool], predictions: list[bool]) -> CampaignResult:
    campaign, sitting_count = Campaign.open(None, SPEC, seed=0), 0
    while not campaign.finished:
        while not campaign.finished:
            trial = campaign.propose()
            campaign.record(trial.id, assessment=PREDICTIONS[predictions[trial.id - 1]])
        for trial_id in campaign.list_review_ids():
            campaign.record(trial_id, outcomes[trial_id - 1])
        sitting_count += 1
    return CampaignResult(campaign.verdict().decision, len(campaign.trials), sitting_count)


def simulate_campaigns(
    rate: float, scorer: str, count: int
) -> tuple[list[CampaignResult], list[CampaignResult]]:
    """Return the results with late labels, and those with immediate labels."""
    late_results, immediate_results = [], []
    thresholds = [[rate], [SCORER_ERROR_RATES[scorer]]]
    for _ in range(count):
        outcomes, errors = rng.random((2, SPEC.gate.max_trials)) < thresholds
        predictions = (outcomes ^ errors) | (scorer == "blind")
        late_results.append(run_with_late_labels(outcomes.tolist(), predictions.tolist()))
        immediate_results.append(run_with_immediate_labels(outcomes.tolist()))
    return late_results, immediate_results


def measure_error_rate(decision: str, rate: float, scorer: str) -> BenchmarkFigure:
    late_rate, immediate_rate = (
        np.mean([result.decision == decision for result in results])
        for results in simulate_campaigns(rate, scorer, ERROR_CAMPAIGN_COUNT)
    )
    standard_error = math.sqrt(late_rate * (1 - late_rate) / ERROR_CAMPAIGN_COUNT)
    return BenchmarkFigure(
        f"False {decision} at {rate:.1%}, {scorer} scorer",
        f"{late_rate:.1%} ± {standard_error:.1%}",
        "5%, and the baseline",
        late_rate <= min(0.05, immediate_rate),
        f"{immediate_rate:.1%}",
    )


def measure_cost(rate: float, scorer: str) -> BenchmarkFigure:
    late_results, immediate_results = simulate_campaigns(rate, scorer, COST_CAMPAIGN_COUNT)
    late_count, immediate_count = (
        np.mean([result.trial_count for result in results])
        for results in (late_results, immediate_results)
    )
    single_fraction = np.mean([result.sitting_count == 1 for result in late_results])
    return BenchmarkFigure(
        f"Mean trials at {rate:.0%}, {scorer} scorer",
        f"{late_count:.1f}; one sitting in {single_fraction:.0%}",
        baseline=f"{immediate_count:.1f}",
    )


def main() -> None:
    figures = [
        measure_error_rate("GO", 0.919, "accurate"),
        measure_error_rate("GO", 0.919, "blind"),
        measure_error_rate("NO_GO", 0.921, "accurate"),
        *(measure_cost(rate, scorer) for rate in (0.7, 0.99) for scorer in ("exact", "accurate")),
    ]
    publish_figures("label_later", figures)


if __name__ == "__main__":
    main()
