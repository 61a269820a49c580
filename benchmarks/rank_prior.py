"""Simulates selections with and without the output of `robogate rank` as their prior."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import sem

from benchmarks.figures import BenchmarkFigure
from benchmarks.selection import SPEC, run_selection
from robogate_ros import Selection
from robogate_ros.cli.output import format_json
from robogate_ros.offline.ranking import CheckpointRanking

BUDGET = 300


def simulate_selection_pair(ranking: CheckpointRanking, rng: np.random.Generator) -> np.ndarray:
    """Select among the checkpoints of `ranking`, whose success rates are taken as true.

    Returns:
        (2, 2): without and with the prior, the trial count and whether a checkpoint was certified.
        Each checkpoint has the same sequence of outcomes in both selections.
    """
    checkpoints = [ranking.checkpoints[i] for i in rng.permutation(len(ranking.checkpoints))]
    specs = [SPEC.replace(policy=checkpoint.name) for checkpoint in checkpoints]
    seed, rows = int(rng.integers(2**31)), []
    with TemporaryDirectory() as directory:
        ranking_path = Path(directory) / "rank.json"
        ranking_path.write_text(format_json(ranking))
        for prior in (None, ranking_path):
            with Selection.open(None, specs, budget=BUDGET, seed=seed, ranking=prior) as selection:
                run_selection(selection, [checkpoint.success_rate for checkpoint in checkpoints])
                result = selection.result()
            rows.append((result.trials, result.selected_policy is not None))
    return np.array(rows)


def build_prior_figures(pairs: np.ndarray) -> list[BenchmarkFigure]:
    """Summarize `pairs`, the results of `simulate_selection_pair` as (seeds, selections, 2, 2)."""
    savings = pairs[..., 0, 0] - pairs[..., 1, 0]
    saving, standard_error = savings.mean(), sem(savings, axis=None)
    baseline, with_prior = (
        f"{counts.mean():.1f} ± {sem(counts):.1f}, {is_certified.mean():.1%} certify"
        for counts, is_certified in pairs.reshape(-1, 2, 2).transpose(1, 2, 0)
    )
    savings_by_seed = ", ".join(f"{value:.0f}" for value in savings.mean(axis=1))
    return [
        BenchmarkFigure(
            "Trials of a selection, with the ranking as its prior",
            with_prior,
            baseline=f"no prior {baseline}",
        ),
        BenchmarkFigure(
            "Trials saved",
            f"{saving:.1f} ± {standard_error:.1f} ({saving / pairs[..., 0, 0].mean():.0%}); "
            f"by seed {savings_by_seed}",
            "over 2 standard errors",
            saving > 2 * standard_error,
        ),
    ]
