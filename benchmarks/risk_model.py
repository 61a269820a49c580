"""Log loss on public trial tables, beside scikit-learn on the same split: logistic regression on
standardised values, and gradient boosting of depth 4 at rate 0.05. The simulated UR5e table is
tested on its last 2,000 rows, which were also looked at during development. The real apple picks
are tested in five folds, grouped by base pose.
`ROBOGATE_PUBLIC_DATA` names the directory of these tables. Times are CPU times on the grasp
surface. A cold proposal comes from a new proposer, which must read every trial and fit its model.
"""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.surfaces import MAIN_SURFACES, get_choice_columns, run_explore_campaign
from robogate_ros import RiskModel
from robogate_ros.recordings.trial_table import TrialTable, read_trials
from robogate_ros.risk.exploration.proposer import ExplorationProposer
from robogate_ros.risk.findings import summarise
from robogate_ros.risk.inference.sampling import sample_evaluation_points
from robogate_ros.risk.validation import Split

TIMED_TRIAL_COUNTS = (10, 200, 2000, 100_000)


def compare_log_loss(
    name: str, table: TrialTable, splits: list[Split], baseline_names: tuple[str, ...]
) -> BenchmarkFigure:
    matrix, successes = table.matrix, table.successes
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    preprocessor = make_column_transformer(
        (encoder, get_choice_columns(table.spec)), remainder=StandardScaler()
    )
    estimators = {
        "logistic": LogisticRegression(max_iter=1000),
        "boosting": HistGradientBoostingClassifier(max_depth=4, learning_rate=0.05, random_state=0),
    }
    predictions: list[float] = []
    baseline_predictions: dict[str, list[float]] = {key: [] for key in baseline_names}
    for train, test in splits:
        model = RiskModel.fit(table.spec, matrix[train], successes[train])
        predictions.extend(model.p_success(matrix[test]))
        for key, p in baseline_predictions.items():
            pipeline = make_pipeline(preprocessor, estimators[key])
            pipeline.fit(matrix[train], successes[train])
            p.extend(pipeline.predict_proba(matrix[test])[:, 1])
    labels = np.concatenate([successes[test] for _, test in splits])
    loss = log_loss(labels, predictions)
    baseline_losses = {key: log_loss(labels, p) for key, p in baseline_predictions.items()}
    return BenchmarkFigure(
        f"Log loss, {name}",
        f"{loss:.4f} (AUC {roc_auc_score(labels, predictions):.3f})",
        "at most the best baseline",
        loss <= min(baseline_losses.values()),
        ", ".join(f"{key} {value:.4f}" for key, value in baseline_losses.items()),
    )


def measure_public_tables(directory: Path) -> Iterator[BenchmarkFigure]:
    table = read_trials(directory / "robogate_ur5e/ur5e_failure_dictionary.json")
    for count in (200, 8000):
        splits = [(np.arange(count), np.arange(8000, 10_000))]
        name = f"UR5e table, {count:,} trials"
        yield compare_log_loss(name, table, splits, ("logistic", "boosting"))
    splits = list(KFold(5).split(table.matrix))
    name = "UR5e table, 8,000 trials, each fifth held out"
    yield compare_log_loss(name, table, splits, ("boosting",))
    table = read_trials(directory / "ur5e_apple_picks/trials.csv", group="base_pose")
    splits = list(GroupKFold(5).split(table.matrix, groups=list(map(int, table.groups))))
    yield compare_log_loss("apple picks", table, splits, ("logistic",))


def time_call(function: Callable, *arguments: object) -> tuple[Any, float]:
    """Return the result of a call, and its CPU time in seconds."""
    start_time = time.process_time()
    return function(*arguments), time.process_time() - start_time


def measure_scaling() -> Iterator[BenchmarkFigure]:
    surface = MAIN_SURFACES[1]
    spec = surface.build_spec(TIMED_TRIAL_COUNTS[-1], "lhs")
    trials, proposal_s = run_explore_campaign(spec, 0, surface.run_trials, batch_size=1000)
    yield BenchmarkFigure("A hypercube proposal, in batches of 1,000", f"{1e6 * proposal_s:.0f} µs")
    points = sample_evaluation_points(spec.space, 20_000)
    for count in TIMED_TRIAL_COUNTS:
        model, fit_s = time_call(RiskModel.from_trials, spec, trials[:count])
        times_s = fit_s, time_call(model.p_success, points)[1], time_call(summarise, model)[1]
        yield BenchmarkFigure(
            f"{count:,} random trials: fit, 20,000 predictions, findings",
            ", ".join(f"{time_s:.2f} s" for time_s in times_s)
            + f"; error {surface.compute_error(model.p_success):.3f}",
        )
    proposer = ExplorationProposer(surface.build_spec(20_000), 0, is_hardware=False)
    cold_s, warm_s = (
        time_call(proposer.propose_trials, trials[:count], 1)[1] for count in (10_000, 10_001)
    )
    measured = f"{cold_s:.2f} s cold, then {1000 * warm_s:.0f} ms"
    yield BenchmarkFigure("An adaptive proposal at 10,000 trials", measured, "1 s", cold_s <= 1)


def main() -> None:
    with threadpool_limits(1):
        figures = list(measure_scaling())
        if directory := os.environ.get("ROBOGATE_PUBLIC_DATA"):
            figures = [*measure_public_tables(Path(directory)), *figures]
        else:
            figures.append(
                BenchmarkFigure("Log loss on public tables", "not run: the data is absent")
            )
    publish_figures("risk_model", figures)


if __name__ == "__main__":
    main()
