"""Does the offline ranking predict rollout success? For each of three seeds, 24 clones are trained
on scripted demonstrations of the UR5e pick-and-place: 5, 15 or 45 demonstrations; 300, 1,000, 3,000
or 9,000 steps; 16 or 64 units a layer. That grid was fixed before any metric was computed. Each
clone is scored on 30 held-out demonstrations, with intervals from the live detector, and rolled out
on the same 20 scenes. The clone plays the first 4 steps of each chunk without ensembling, and
CI-MSE is told so. Correlations are Spearman's: the mean over the seeds, and its range. The 95%
interval resamples each seed's clones. Both metrics are in metres, as `robogate rank` gives them;
that scaling was chosen on other seeds.

For the prior, 30 random sets of six clones are drawn for each seed, and each set is ranked. A
`Selection` then runs with and without that rank.json, for 92% success with 95% confidence in at
most 300 trials. Outcomes are drawn at the clones' measured rates, and a set may have no clone that
meets the requirement. ± is the standard error over the 90 sets, for these clones.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from benchmarks.demonstrations import build_pose_dataset, measure_success_rate, sample_scenes
from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.rank_prior import build_prior_figures, simulate_selection_pair
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.offline.bootstrap import RESAMPLE_COUNT
from robogate_ros.offline.chunk_errors import ChunkExecution
from robogate_ros.offline.correlation import compute_spearman
from robogate_ros.offline.critical_frames import detect_critical_frames
from robogate_ros.offline.ranking import CheckpointRanking, rank_checkpoints
from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.offline.signals.layout_inference import infer_layout
from robogate_ros.recordings.demonstrations.dataset import Dataset
from sim_bridge.cell import Cell
from sim_bridge.datasets import convert_to_demonstration
from sim_bridge.episode import DemonstrationStep
from sim_bridge.policies.clone_training import train_clone
from sim_bridge.policies.expert_demonstrations import record_demonstrations
from sim_bridge.policies.managed import ManagedPolicy

SEEDS = range(3)
# Demonstrations, training steps, and units per layer.
TRAINING_GRID = list(product((5, 15, 45), (300, 1000, 3000, 9000), (16, 64)))
HELD_OUT_COUNT = 30
ROLLOUT_COUNT = 20
ROLLOUT_EXECUTION = ChunkExecution(ensemble=1, executed=(0, 4))
SUBSET_COUNT, SUBSET_SIZE = 30, 6  # the selections of each seed, and the clones of each

# Returns successful episodes, given a spec, their count and a seed.
DemonstrationRecorder = Callable[[Spec, int, int], Iterable[Sequence[DemonstrationStep]]]


@dataclass(frozen=True)
class EvaluatedClones:
    """Each clone's predictions on the held-out episodes, and its rollout success rate."""

    dataset: Dataset
    layout: SignalLayout
    critical_masks: list[np.ndarray]
    chunks: dict[str, list[np.ndarray]]
    success_rates: dict[str, float]

    def compute_ranking(
        self, execution: ChunkExecution, in_metres: bool = True
    ) -> CheckpointRanking:
        # Actions without column names are not scaled to metres.
        dataset = self.dataset if in_metres else replace(self.dataset, columns={})
        checkpoints, rng = self.chunks.items(), np.random.default_rng(0)
        rates = {name: self.success_rates[name] for name in self.chunks}
        return rank_checkpoints(
            dataset, self.layout, checkpoints, self.critical_masks, rng, execution, rates
        )

    def sample_subset(self, rng: np.random.Generator) -> "EvaluatedClones":
        names = rng.choice(list(self.chunks), SUBSET_SIZE, replace=False).tolist()
        return replace(self, chunks={name: self.chunks[name] for name in names})


def train_and_evaluate_clones(record_episodes: DemonstrationRecorder, seed: int) -> EvaluatedClones:
    spec = Spec.from_dict({"robot": "ur5e", "conditions": {"mass": {"range": [0.1, 0.4]}}})
    episodes = list(record_episodes(spec, HELD_OUT_COUNT + TRAINING_GRID[-1][0], seed))
    held_out, training = episodes[:HELD_OUT_COUNT], episodes[HELD_OUT_COUNT:]
    observations = [[step.observation for step in steps] for steps in held_out]
    scenes = sample_scenes(np.random.default_rng(seed), ROLLOUT_COUNT)
    chunks, success_rates = {}, {}
    with Cell(load_profile(spec.robot)) as cell:
        for index, (episode_count, step_count, unit_count) in enumerate(TRAINING_GRID):
            name = f"d{episode_count}-s{step_count}-h{unit_count}"
            clone = train_clone(
                training[:episode_count],
                hidden=unit_count,
                steps=step_count,
                seed=100 * seed + index,
            )
            chunks[name] = [clone.predict_chunks(frames)[0] for frames in observations]
            policy = ManagedPolicy(clone, clone.execute)
            success_rates[name] = measure_success_rate(cell, policy, scenes)
    dataset = build_pose_dataset([convert_to_demonstration(steps, "", "") for steps in held_out])
    layout = infer_layout(dataset)
    critical_masks = detect_critical_frames(dataset, layout)
    return EvaluatedClones(dataset, layout, critical_masks, chunks, success_rates)


def tabulate_ranking(ranking: CheckpointRanking) -> np.ndarray:
    """Return (3, clones): CI-MSE, plain MSE and the success rate."""
    return np.transpose(
        [(entry.ci_mse.value, entry.mse.value, entry.success_rate) for entry in ranking.checkpoints]
    )


def get_correlations(rankings: list[CheckpointRanking], metric: str) -> list[float]:
    return [ranking.correlations[metric].value for ranking in rankings]


def format_correlations(rankings: list[CheckpointRanking], metric: str) -> str:
    values = get_correlations(rankings, metric)
    return f"{np.mean(values):.3f} ({min(values):.2f} to {max(values):.2f})"


def format_top_success_rate(rankings: list[CheckpointRanking], metric: str) -> str:
    """Format the mean success rate of the checkpoint with the lowest `metric`."""
    top_checkpoints = [
        min(ranking.checkpoints, key=lambda checkpoint: getattr(checkpoint, metric).value)
        for ranking in rankings
    ]
    return f"{np.mean([checkpoint.success_rate for checkpoint in top_checkpoints]):.1%}"


def build_gain_figure(rankings: list[CheckpointRanking]) -> BenchmarkFigure:
    """Compare the two correlations with success, by a paired bootstrap within each seed."""
    gains = np.subtract(get_correlations(rankings, "mse"), get_correlations(rankings, "ci_mse"))
    rng, resampled_gains = np.random.default_rng(0), []
    for table in map(tabulate_ranking, rankings):
        clone_count = table.shape[1]
        ci_mse, mse, rates = table[:, rng.integers(clone_count, size=(RESAMPLE_COUNT, clone_count))]
        resampled_gains.append(compute_spearman(mse, rates) - compute_spearman(ci_mse, rates))
    lower, upper = np.nanpercentile(np.mean(resampled_gains, axis=0), [2.5, 97.5])
    return BenchmarkFigure(
        "Stronger than plain MSE by",
        f"{gains.mean():.3f} (95% interval {lower:.2f} to {upper:.2f}); "
        f"in {np.sum(gains > 0)} of {len(gains)} seeds",
        "interval above 0",
        lower > 0,
    )


def measure_figures(record_episodes: DemonstrationRecorder) -> list[BenchmarkFigure]:
    rankings, default_rankings, unscaled_rankings, selection_pairs = [], [], [], []
    for seed in SEEDS:
        clones = train_and_evaluate_clones(record_episodes, seed)
        rankings.append(clones.compute_ranking(ROLLOUT_EXECUTION))
        default_rankings.append(clones.compute_ranking(ChunkExecution()))
        unscaled_rankings.append(clones.compute_ranking(ROLLOUT_EXECUTION, in_metres=False))
        rng = np.random.default_rng([seed, 2])
        subsets = [clones.sample_subset(rng) for _ in range(SUBSET_COUNT)]
        subset_rankings = [subset.compute_ranking(ROLLOUT_EXECUTION) for subset in subsets]
        selection_pairs.append([simulate_selection_pair(r, rng) for r in subset_rankings])

    ci_mse, mse, rates = np.stack(list(map(tabulate_ranking, rankings)), axis=1)
    return [
        BenchmarkFigure(
            "CI-MSE against success",
            format_correlations(rankings, "ci_mse"),
            "-0.87",
            np.mean(get_correlations(rankings, "ci_mse")) <= -0.87,
            f"plain MSE {format_correlations(rankings, 'mse')}",
        ),
        build_gain_figure(rankings),
        BenchmarkFigure(
            "CI-MSE with its defaults (8 chunks ensembled, all steps)",
            format_correlations(default_rankings, "ci_mse"),
        ),
        BenchmarkFigure(
            "CI-MSE with the quaternion left unscaled",
            format_correlations(unscaled_rankings, "ci_mse"),
            baseline=f"plain MSE {format_correlations(unscaled_rankings, 'mse')}",
        ),
        BenchmarkFigure("CI-MSE against plain MSE", f"{compute_spearman(ci_mse, mse).mean():.2f}"),
        BenchmarkFigure(
            "CI-MSE of the median clone",
            f"{np.median(ci_mse):.1e} m²",
            baseline=f"plain MSE {np.median(mse):.1e} m²",
        ),
        BenchmarkFigure(
            "Success of the checkpoint ranked first",
            format_top_success_rate(rankings, "ci_mse"),
            baseline=f"plain MSE {format_top_success_rate(rankings, 'mse')}; "
            f"any one {rates.mean():.1%}",
        ),
        *build_prior_figures(np.array(selection_pairs)),
    ]


if __name__ == "__main__":
    publish_figures("rank", measure_figures(record_demonstrations))
