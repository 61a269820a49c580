"""Does the audit find defects, with no labels and no clean set? Each of five seeds has its own arm
and 50 pick-and-place demonstrations, which vary in place, object, tempo (35%) and steadiness. One
defect is written into 20 of them before they are played through the physics, at each of three
strengths: noise of 1, 2, 4 mm; tremor of 0.5, 1, 2 mm; truncation to 80, 65, 50%; a detour of 2,
4, 8 cm; release after 75, 50, 25% of the way. Defects and strengths were fixed first, and the
auditor was tuned on other seeds. No check was designed for, or tuned on, the low carry (70, 45,
20% of the usual height). AUROC is the mean over seeds and strengths, then each strength's, weakest
first. The baseline is the best of the seven published scorers in that row, chosen in hindsight.

Cutting every episode to the shortest removes late defects altogether, so the cut rows come twice:
over all episodes, and without those whose defect starts less than 0.5 s before the cut. Truncated
episodes are stretched to one length instead. A release at 75% often ends the episode early, which
shortens the cut and lets the joints alone show something.

For training, each seed and strength of release has its own clones and 40 scenes of its own, so
each rate is over 15 clones and 600 rollouts. Every filter keeps 30 episodes. Success won back is
measured against all 50 episodes without defects, so even a perfect filter pays for training on
fewer. Its standard error is over the five seeds. The baseline filters run only at 50%.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import sem
from sklearn.metrics import roc_auc_score

from benchmarks.demonstrations import (
    DEFECTS,
    PlaybackPolicy,
    build_pose_dataset,
    measure_success_rate,
    plan_actions,
    record_episode,
    sample_scenes,
)
from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.offline.audit import DEFAULT_SCORER, score_task
from robogate_ros.offline.checks.result import DEFECT_THRESHOLD
from robogate_ros.offline.signals.layout_inference import infer_layout
from robogate_ros.offline.signals.motion import resample_series
from robogate_ros.recordings.demonstrations.dataset import ACTION_FIELD, Dataset, Demonstration
from sim_bridge.cell import Cell
from sim_bridge.datasets import convert_to_steps
from sim_bridge.policies.clone_training import train_clone
from sim_bridge.policies.managed import ManagedPolicy
from sim_bridge.policy import ACTION_PERIOD

EPISODE_COUNT = 50
DEFECTIVE_COUNT = 20
ROLLOUT_COUNT = 40
NORMALIZED_LENGTH = 100  # frames
IS_DEFECTIVE = np.arange(EPISODE_COUNT) < DEFECTIVE_COUNT
POSE_NOISE_M = 0.03  # as published
TARGET_AUROC = 0.97
SUBTLE_DEFECTS = ("noise", "tremor", "truncation", "detour")
# A variant is a transformation of the episodes before scoring; "" is none.
TRUNCATED_VARIANT = "cut, all episodes"
EARLY_DEFECT_VARIANT = "cut, defect before the cut"
RESAMPLED_VARIANT = "stretched to one length"
SIGNAL_VARIANTS = {
    "robot signals, wrench and object pose (3 cm noise)": (
        "gripper_width",
        "wrench",
        "object_pose",
    ),
    "robot signals and wrench": ("gripper_width", "wrench"),
    "joints and gripper": ("gripper_width",),
    "joints and wrench, no gripper": ("wrench",),
    "joints and object pose (3 cm noise), no gripper": ("object_pose",),
    "joints alone": (),
}
TRAINING_SET_LABELS = {
    "clean": "50 clean",
    "unfiltered": "all 50",
    DEFAULT_SCORER: "the 30 kept",
}

ScoresByScorer = dict[str, np.ndarray]


@dataclass(frozen=True)
class ContaminatedSet:
    defect: str
    strength_index: int
    episodes: list[Demonstration]  # the defective ones first
    onset_frames: list[int]  # where each defect starts


class AuditMeasurements:
    """Accumulates the results of all seeds."""

    def __init__(self) -> None:
        # By defect and variant: the strength index and each scorer's AUROC, for each run.
        self._aurocs: dict[tuple[str, str], list[tuple[int, dict[str, float]]]] = defaultdict(list)
        self.flagged_fractions: dict[str, list[float]] = defaultdict(list)
        self.success_rates: dict[str, list[float]] = defaultdict(list)
        self.late_release_fractions: list[float] = []

    def add_aurocs(
        self,
        contaminated: ContaminatedSet,
        variant: str,
        scores: ScoresByScorer,
        selection: slice | np.ndarray = slice(None),
    ) -> None:
        labels = IS_DEFECTIVE[selection]
        if labels.any():
            aurocs = {name: roc_auc_score(labels, scores[name][selection]) for name in scores}
            self._aurocs[contaminated.defect, variant].append((contaminated.strength_index, aurocs))

    def add_flagged_fraction(self, group: str, default_scores: np.ndarray) -> None:
        self.flagged_fractions[group].append(np.mean(default_scores >= DEFECT_THRESHOLD))

    def build_auroc_figure(
        self, name: str, defects: Sequence[str], variant: str = "", has_target: bool = True
    ) -> BenchmarkFigure:
        runs = [run for defect in defects for run in self._aurocs[defect, variant]]
        means = {scorer: np.mean([aurocs[scorer] for _, aurocs in runs]) for scorer in runs[0][1]}
        default_auroc = means.pop(DEFAULT_SCORER)
        best_baseline = max(means, key=means.__getitem__)
        by_strength = [
            np.mean([aurocs[DEFAULT_SCORER] for index, aurocs in runs if index == strength_index])
            for strength_index in range(3)
        ]
        return BenchmarkFigure(
            f"AUROC, {name}" + (f": {variant}" if variant else ""),
            f"{default_auroc:.3f} ({', '.join(f'{value:.3f}' for value in by_strength)})",
            f"{TARGET_AUROC}" if has_target else "",
            default_auroc >= TARGET_AUROC if has_target else None,
            f"{means[best_baseline]:.3f} ({best_baseline.replace('_', ' ')})",
        )


def record_sets(
    cell: Cell, rng: np.random.Generator
) -> tuple[list[Demonstration], list[ContaminatedSet]]:
    """Record the clean episodes, and a contaminated set for each defect and strength."""
    scenes = sample_scenes(rng, EPISODE_COUNT)
    clean_plans = [plan_actions(cell, scene, rng) for scene in scenes]

    def record_plans(plans: list[np.ndarray]) -> list[Demonstration]:
        pairs = zip(scenes, plans, strict=False)
        return [record_episode(cell, scene, PlaybackPolicy(plan)) for scene, plan in pairs]

    clean_episodes, contaminated_sets = record_plans(clean_plans), []
    for defect, (inject_defect, strengths) in DEFECTS.items():
        for strength_index, strength in enumerate(strengths):
            plans = [inject_defect(plan, strength, rng) for plan in clean_plans[:DEFECTIVE_COUNT]]
            onset_frames = list(map(_find_first_difference, clean_plans, plans))
            episodes = record_plans(plans) + clean_episodes[DEFECTIVE_COUNT:]
            contaminated_sets.append(
                ContaminatedSet(defect, strength_index, episodes, onset_frames)
            )
    return clean_episodes, contaminated_sets


def _find_first_difference(first: np.ndarray, second: np.ndarray) -> int:
    is_different = (first[: len(second)] != second[: len(first)]).any(axis=1)
    return int(np.argmax(np.append(is_different, True)))


def score_dataset(dataset: Dataset, profile: Profile) -> ScoresByScorer:
    layout = infer_layout(dataset, profile=profile)
    return score_task(dataset.episodes, layout, np.random.default_rng(0))[0]


def normalize_length(episode: Demonstration) -> Demonstration:
    fields = {
        name: resample_series(values, NORMALIZED_LENGTH) for name, values in episode.fields.items()
    }
    return replace(episode, t=ACTION_PERIOD * np.arange(NORMALIZED_LENGTH), fields=fields)


def select_signals(
    episode: Demonstration, field_names: Sequence[str], rng: np.random.Generator
) -> Demonstration:
    """Keep the joints and `field_names`. Actions are the next joints, and any selected gripper."""
    fields = {name: episode.fields[name] for name in ("joints", *field_names)}
    if "object_pose" in field_names:
        fields["object_pose"] = rng.normal(fields["object_pose"][:, :3], POSE_NOISE_M)
    gripper_actions = [episode.actions[:, -1:]] if "gripper_width" in field_names else []
    next_joints = np.vstack([fields["joints"][1:], fields["joints"][-1:]])
    actions = np.hstack([next_joints, *gripper_actions])
    return replace(episode, fields=fields | {ACTION_FIELD: actions})


def measure_detection(
    contaminated: ContaminatedSet,
    profile: Profile,
    measurements: AuditMeasurements,
    rng: np.random.Generator,
) -> ScoresByScorer:
    """Measure every variant of a set, and return the scores of its unmodified episodes."""
    episodes, onset_frames = contaminated.episodes, np.array(contaminated.onset_frames)
    scores = score_dataset(build_pose_dataset(episodes), profile)
    measurements.add_aurocs(contaminated, "", scores)
    measurements.add_flagged_fraction(contaminated.defect, scores[DEFAULT_SCORER][IS_DEFECTIVE])
    measurements.add_flagged_fraction("defect-free", scores[DEFAULT_SCORER][~IS_DEFECTIVE])

    min_length = min(map(len, episodes))
    if contaminated.defect == "truncation":
        equal_length_episodes = list(map(normalize_length, episodes))
        has_early_onset = np.ones(EPISODE_COUNT, bool)
    else:
        equal_length_episodes = [episode.truncate_to(min_length) for episode in episodes]
        padded_onsets = np.pad(onset_frames, (0, EPISODE_COUNT - DEFECTIVE_COUNT))
        has_early_onset = padded_onsets <= min_length - 0.5 / ACTION_PERIOD
    truncated_scores = score_dataset(build_pose_dataset(equal_length_episodes), profile)
    measurements.add_aurocs(contaminated, TRUNCATED_VARIANT, truncated_scores)
    measurements.add_aurocs(contaminated, EARLY_DEFECT_VARIANT, truncated_scores, has_early_onset)

    if contaminated.defect != "early_release":
        return scores
    measurements.late_release_fractions.append(np.mean(onset_frames >= min_length))
    dataset = build_pose_dataset(list(map(normalize_length, episodes)))
    measurements.add_aurocs(contaminated, RESAMPLED_VARIANT, score_dataset(dataset, profile))
    for variant, field_names in SIGNAL_VARIANTS.items():
        reduced_episodes = [select_signals(episode, field_names, rng) for episode in episodes]
        dataset = Dataset(reduced_episodes, delta_actions=False)
        measurements.add_aurocs(contaminated, variant, score_dataset(dataset, profile))
    return scores


def generate_training_sets(
    clean_episodes: list[Demonstration],
    contaminated: ContaminatedSet,
    scores: ScoresByScorer,
    rng: np.random.Generator,
) -> Iterator[tuple[str, list[Demonstration]]]:
    yield "clean", clean_episodes
    yield "unfiltered", contaminated.episodes
    orders = {DEFAULT_SCORER: scores[DEFAULT_SCORER].argsort()}
    if contaminated.strength_index == 1:
        orders |= {
            "neighbours": scores["neighbours"].argsort(),
            "random": rng.permutation(EPISODE_COUNT),
        }
    for name, order in orders.items():
        indices = sorted(order[: EPISODE_COUNT - DEFECTIVE_COUNT])
        yield name, [contaminated.episodes[index] for index in indices]


def run_seed(seed: int, profile: Profile, measurements: AuditMeasurements) -> None:
    rng = np.random.default_rng(seed)
    with Cell(profile) as cell:
        clean_episodes, contaminated_sets = record_sets(cell, rng)
        clean_scores = score_dataset(build_pose_dataset(clean_episodes), profile)
        measurements.add_flagged_fraction("clean set", clean_scores[DEFAULT_SCORER])
        for contaminated in contaminated_sets:
            scores = measure_detection(contaminated, profile, measurements, rng)
            if contaminated.defect != "early_release":
                continue
            scenes, training_seed = sample_scenes(rng, ROLLOUT_COUNT), int(rng.integers(2**31))
            for name, episodes in generate_training_sets(clean_episodes, contaminated, scores, rng):
                episode_steps = list(map(convert_to_steps, episodes))
                clone = train_clone(episode_steps, hidden=64, steps=8000, seed=training_seed)
                policy = ManagedPolicy(clone, clone.execute)
                measurements.success_rates[name].append(measure_success_rate(cell, policy, scenes))


def build_detection_figures(measurements: AuditMeasurements) -> Iterator[BenchmarkFigure]:
    build_figure = measurements.build_auroc_figure
    for variant in ("", TRUNCATED_VARIANT, EARLY_DEFECT_VARIANT):
        yield build_figure("the four subtle defects", SUBTLE_DEFECTS, variant)
        yield build_figure("early release", ["early_release"], variant)
    late_fraction = np.mean(measurements.late_release_fractions)
    yield BenchmarkFigure(
        "Releases that come after the cut",
        f"{late_fraction:.1%}, so a scorer that finds all others can expect "
        f"{1 - late_fraction / 2:.3f}",
    )
    yield build_figure("early release", ["early_release"], RESAMPLED_VARIANT, has_target=False)
    for defect in SUBTLE_DEFECTS:
        yield build_figure(defect, [defect], has_target=False)
    yield build_figure("low carry (not designed for)", ["low_carry"], has_target=False)
    for variant in SIGNAL_VARIANTS:
        yield build_figure("early release", ["early_release"], variant, has_target=False)

    rates = {
        group: f"{np.mean(fractions):.1%}"
        for group, fractions in measurements.flagged_fractions.items()
    }
    yield BenchmarkFigure(
        "Defective episodes dropped by default",
        ", ".join(f"{defect.replace('_', ' ')} {rates[defect]}" for defect in DEFECTS),
    )
    yield BenchmarkFigure(
        "Sound episodes dropped by default",
        f"{rates['defect-free']}; in sets with no defect {rates['clean set']}",
    )


def build_training_figures(success_rates: dict[str, list[float]]) -> Iterator[BenchmarkFigure]:
    # (seeds, strengths) for each training set.
    rates = {
        name: np.reshape(success_rates[name], (len(BUILTIN_PROFILES), -1))
        for name in TRAINING_SET_LABELS
    }
    for name, label in TRAINING_SET_LABELS.items():
        by_strength = ", ".join(f"{rate:.1%}" for rate in rates[name].mean(axis=0))
        yield BenchmarkFigure(
            f"Success, trained on {label}", f"{rates[name].mean():.1%} ({by_strength})"
        )
    losses, gains = (
        (rates[name] - rates["unfiltered"]).mean(axis=1) for name in ("clean", DEFAULT_SCORER)
    )
    recovery = gains.mean() / losses.mean()
    standard_error = sem((gains - recovery * losses) / losses.mean())  # delta method for a ratio
    unfiltered_rate, clean_rate = (rates[name][:, 1].mean() for name in ("unfiltered", "clean"))
    baseline_recoveries = {
        name: (np.mean(success_rates[name]) - unfiltered_rate) / (clean_rate - unfiltered_rate)
        for name in ("neighbours", "random")
    }
    yield BenchmarkFigure(
        "Lost success won back",
        f"{recovery:.0%} ± {standard_error:.0%}",
        "67%",
        losses.mean() > 0 and recovery >= 2 / 3,
        ", ".join(f"{value:.0%} ({name})" for name, value in baseline_recoveries.items()),
    )


def main() -> None:
    measurements = AuditMeasurements()
    for seed, robot in enumerate(BUILTIN_PROFILES):
        run_seed(seed, load_profile(robot), measurements)
    training_figures = build_training_figures(measurements.success_rates)
    publish_figures("audit", [*build_detection_figures(measurements), *training_figures])


if __name__ == "__main__":
    main()
