"""Score each demonstration against the others of its task, without labels or a clean dataset."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.offline.audit_limitations import describe_limitations
from robogate_ros.offline.checks import grasp, path, smoothness
from robogate_ros.offline.checks.result import DEFECT_THRESHOLD
from robogate_ros.offline.checks.task_statistics import is_time_limited
from robogate_ros.offline.correlation import compute_spearman
from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.offline.signals.motion import EpisodeMotion
from robogate_ros.recordings.demonstrations.dataset import Dataset, Demonstration

DEFAULT_SCORER = "default"
MIN_TASK_EPISODES = 8  # needed to estimate a task's typical behaviour
GRASP_CHECKS = (
    grasp.detect_early_releases,
    grasp.detect_empty_grasps,
    grasp.detect_lost_loads,
    grasp.detect_object_falls,
    grasp.detect_extra_grasps,
)
# A dropped object also changes the motion, and a detour is also a path deviation. These checks
# therefore score only episodes without an earlier finding, so that a defect is reported once.
MOTION_CHECKS = (
    path.detect_unfinished_episodes,
    smoothness.detect_tremor_and_noise,
    path.detect_detours,
    path.detect_hesitations,
    path.detect_path_deviations,
)


@dataclass(frozen=True)
class AuditFinding:
    """One defect of an episode, at `t` seconds from its start."""

    defect: str
    t: float
    score: float
    text: str


@dataclass(frozen=True)
class EpisodeAudit:
    """One episode's entry in audit.json.

    Attributes:
        name: The episode's name.
        task: Its task description.
        frames: Its frame count.
        keep: Whether it is in the keep list.
        findings: The defects that the default scorer detected.
        scores: Each scorer's score; higher is worse. Empty if the task is too small to score.
    """

    name: str
    task: str
    frames: int
    keep: bool
    findings: tuple[AuditFinding, ...]
    scores: Mapping[str, float]


@dataclass(frozen=True)
class LengthDependence:
    """Within-task Spearman correlations of a scorer's scores. None where undefined.

    Attributes:
        with_length: The correlation with episode length.
        with_scores_when_cut: The correlation with its scores after truncation to equal length.
    """

    with_length: float | None
    with_scores_when_cut: float | None


@dataclass(frozen=True)
class AuditResult:
    """The content of audit.json.

    Attributes:
        dataset: The dataset's path.
        format: Its file format.
        signals: The result of `SignalLayout.describe_signals`.
        cannot_reveal: The defects that these signals cannot detect.
        scorers: Each scorer's dependence on episode length.
        episodes: The entries, in dataset order.
    """

    dataset: str
    format: str
    signals: Mapping[str, str]
    cannot_reveal: tuple[str, ...]
    scorers: Mapping[str, LengthDependence]
    episodes: tuple[EpisodeAudit, ...]

    @property
    def keep_list(self) -> list[int] | list[str]:
        """The content of keep.json: LeRobot's `episodes` takes indices, and other formats names."""
        names = [episode.name for episode in self.episodes if episode.keep]
        return list(map(int, names)) if "LeRobot" in self.format else names


def audit_dataset(
    dataset: Dataset,
    layout: SignalLayout,
    rng: np.random.Generator,
    keep_fraction: float | None = None,
    single_task: bool = False,
    on_progress: Callable[[int], None] = lambda episode_count: None,
) -> AuditResult:
    """Detect defects, and select the episodes to train on.

    Args:
        dataset: The episodes.
        layout: Their signal layout.
        rng: Seeds the isolation forest baseline.
        keep_fraction: The fraction of each task to keep, lowest scores first. None keeps all
            episodes without a finding.
        single_task: Whether to compare all episodes, ignoring their task descriptions.
        on_progress: Called with the number of episodes scored since the previous call. Each
            episode counts twice: at full length and truncated.

    Raises:
        BadInput: If no task has `MIN_TASK_EPISODES` episodes.
    """
    entries: dict[str, EpisodeAudit] = {}
    correlations: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    unscored_count = time_limited_count = 0
    for episodes in _group_by_task(dataset, single_task):
        if len(episodes) < MIN_TASK_EPISODES:
            for episode in episodes:
                entries[episode.name] = EpisodeAudit(
                    episode.name, episode.task, len(episode), keep=True, findings=(), scores={}
                )
            unscored_count += len(episodes)
            on_progress(2 * len(episodes))
            continue
        scores, findings = score_task(episodes, layout, rng)
        if is_time_limited([EpisodeMotion(episode, layout) for episode in episodes]):
            time_limited_count += len(episodes)
        on_progress(len(episodes))
        keep_mask = _select_episodes(scores[DEFAULT_SCORER], keep_fraction)
        for index, episode in enumerate(episodes):
            entries[episode.name] = EpisodeAudit(
                episode.name,
                episode.task,
                len(episode),
                keep=bool(keep_mask[index]),
                findings=tuple(findings[index]),
                scores={scorer: float(values[index]) for scorer, values in scores.items()},
            )
        for scorer, pair in _measure_length_dependence(episodes, layout, scores, rng).items():
            correlations[scorer].append((len(episodes), *pair))
        on_progress(len(episodes))
    return AuditResult(
        dataset=dataset.source,
        format=dataset.format,
        signals=layout.describe_signals(),
        cannot_reveal=tuple(describe_limitations(layout, unscored_count, time_limited_count)),
        scorers={scorer: _average_over_tasks(rows) for scorer, rows in correlations.items()},
        episodes=tuple(entries[episode.name] for episode in dataset.episodes),
    )


def score_task(
    episodes: Sequence[Demonstration], layout: SignalLayout, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], list[list[AuditFinding]]]:
    """Run all scorers. The default scorer's score is the maximum over its checks.

    Args:
        episodes: N episodes of one task.
        layout: Their signal layout.
        rng: Seeds the isolation forest baseline.

    Returns:
        (N,) scores under each scorer's name, and the default scorer's findings for each episode.
    """
    # scikit-learn is slow to import, so the progress bar is shown first.
    from robogate_ros.offline.baselines import compute_baseline_scores

    motions = [EpisodeMotion(episode, layout) for episode in episodes]
    max_scores = np.zeros(len(motions))
    findings: list[list[AuditFinding]] = [[] for _ in motions]
    for check in (*GRASP_CHECKS, *MOTION_CHECKS):
        is_scored = (max_scores < DEFECT_THRESHOLD) | (check in GRASP_CHECKS)
        # If too few episodes remain, all of them are used to estimate the typical behaviour.
        indices = np.flatnonzero(is_scored | (is_scored.sum() < MIN_TASK_EPISODES))
        for result in check([motions[index] for index in indices]):
            scores = result.scores * is_scored[indices]
            max_scores[indices] = np.maximum(max_scores[indices], scores)
            for row in np.flatnonzero(scores >= DEFECT_THRESHOLD).tolist():
                findings[indices[row]].append(
                    AuditFinding(
                        result.defect,
                        t=float(result.times[row]),
                        score=float(scores[row]),
                        text=result.describe_defect(row),
                    )
                )
    return {DEFAULT_SCORER: max_scores, **compute_baseline_scores(motions, rng)}, findings


def _group_by_task(dataset: Dataset, single_task: bool) -> list[list[Demonstration]]:
    groups: dict[str, list[Demonstration]] = defaultdict(list)
    for episode in dataset.episodes:
        groups["" if single_task else episode.task].append(episode)
    max_size = max(map(len, groups.values()))
    if max_size < MIN_TASK_EPISODES:
        raise BadInput(
            f"an audit compares {MIN_TASK_EPISODES} or more episodes of one task, but the largest "
            f"task has {max_size}: record more, or use --one-task if tasks differ only in wording"
        )
    return list(groups.values())


def _select_episodes(scores: np.ndarray, keep_fraction: float | None) -> np.ndarray:
    if keep_fraction is None:
        return scores < DEFECT_THRESHOLD
    keep_count = math.ceil(round(keep_fraction * len(scores), 6))
    return scores.argsort(kind="stable").argsort() < keep_count


def _measure_length_dependence(
    episodes: Sequence[Demonstration],
    layout: SignalLayout,
    scores: Mapping[str, np.ndarray],
    rng: np.random.Generator,
) -> dict[str, tuple[float, float]]:
    """Return the two correlations of `LengthDependence` for each scorer; NaN where undefined.

    Episodes shorter than half the median length are excluded from the truncation.
    """
    lengths = np.array([len(episode) for episode in episodes])
    median_length = float(np.median(lengths))
    indices = np.flatnonzero(lengths >= median_length / 2)
    with_truncated = dict.fromkeys(scores, math.nan)
    if len(indices) >= MIN_TASK_EPISODES:
        min_length = int(lengths[indices].min())
        truncated = [episodes[index].truncate_to(min_length) for index in indices.tolist()]
        for scorer, values in score_task(truncated, layout, rng)[0].items():
            with_truncated[scorer] = float(compute_spearman(scores[scorer][indices], values))
    return {
        scorer: (float(compute_spearman(values, lengths)), with_truncated[scorer])
        for scorer, values in scores.items()
    }


def _average_over_tasks(rows: Sequence[tuple[int, float, float]]) -> LengthDependence:
    """Average rows of (episode count, correlation, correlation), weighted by the episode count."""
    episode_counts, with_length, with_truncated = np.array(rows).T

    def compute_mean(values: np.ndarray) -> float | None:
        is_defined = np.isfinite(values)
        if not is_defined.any():
            return None
        return float(np.average(values[is_defined], weights=episode_counts[is_defined]))

    return LengthDependence(compute_mean(with_length), compute_mean(with_truncated))
