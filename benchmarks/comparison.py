"""Mean pairs until the better policy is called better at 95% confidence, over 1,000 comparisons.

Ours go through `Comparison`. The baseline is `BernoulliNsmTest` of the `nscore` package on the same
outcomes. That package states no licence, so the project does not depend on it: `make bench`
installs it for this table alone. Independent outcomes are drawn one by one. Shared outcomes come
from one draw, so the better policy succeeds whenever the worse one does. Both tests stop at 1,000
pairs. The sign ± gives the standard error of the difference. The false "better" is over two equal
policies and 300 pairs.
"""

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Comparison, Spec

COMPARISON_COUNT, MAX_PAIRS = 1000, 1000
SPEC = Spec.from_dict({"conditions": {"x": {"range": [0, 1]}}, "gate": {"max_trials": MAX_PAIRS}})


def run_comparison(outcomes: np.ndarray, spec: Spec = SPEC) -> tuple[int, bool]:
    """Return the number of pairs, and whether the finding was "better"."""
    comparison = Comparison.open(None, spec, spec)
    while not comparison.finished:
        trial = comparison.propose()
        campaign, trial_id = comparison.reveal(trial.id)
        comparison.record(trial.id, outcomes[trial_id - 1, int(campaign is comparison.candidate)])
    result = comparison.result(regions=False)
    return result.pairs, result.finding == "better"


def run_nscore(outcomes: np.ndarray) -> int:
    from nscore.nsm import BernoulliNsmTest
    from statistical_comparison_core import Decision, Hypothesis

    test = BernoulliNsmTest(Hypothesis.P0LessThanP1, 0.05, np.arange(2))
    for count, pair in enumerate(outcomes.astype(int).tolist(), 1):
        if test.step(*pair).decision != Decision.FailToDecide:
            return count
    return MAX_PAIRS


def main() -> None:
    rng, figures = np.random.default_rng(2027), []
    for rates in ((0.70, 0.85), (0.90, 0.97)):
        for kind, draw_count, target in (("independent", 2, 1.0), ("shared", 1, 0.6)):
            outcome_tables = rng.random((COMPARISON_COUNT, MAX_PAIRS, draw_count)) < rates
            # A wrong finding is charged the whole budget, so that it cannot lower the mean.
            results = map(run_comparison, outcome_tables)
            counts = np.array([count if is_better else MAX_PAIRS for count, is_better in results])
            baseline_counts = np.array([run_nscore(table) for table in outcome_tables])
            ratio = counts.mean() / baseline_counts.mean()
            standard_error = np.std(counts - baseline_counts) / COMPARISON_COUNT**0.5
            name = f"Pairs, {rates[0]:.0%} against {rates[1]:.0%}, {kind}"
            measured = f"{counts.mean():.0f} ± {standard_error:.0f} ({ratio:.2f}x)"
            baseline = f"{baseline_counts.mean():.0f}"
            figures.append(BenchmarkFigure(name, measured, f"{target}x", ratio <= target, baseline))
    short_spec = SPEC.replace(gate={"max_trials": 300})
    equal_tables = rng.random((COMPARISON_COUNT, 300, 2)) < 0.85
    false_claim_rate = np.mean([run_comparison(table, short_spec)[1] for table in equal_tables])
    figures.append(
        BenchmarkFigure('False "better"', f"{false_claim_rate:.1%}", "5%", false_claim_rate <= 0.05)
    )
    publish_figures("comparison", figures)


if __name__ == "__main__":
    main()
