"""The scorer against the ground truth of a simulator that shares no code with the stand-in.

The episodes are in `mujoco_cell`, under the directory given as the argument or in
ROBOGATE_PUBLIC_DATA: a UR5e and a Panda with full arm dynamics, and eight styles of
pick-and-place policy. The scorer was developed with these episodes in view, and has no nominal
model here. Each is scored with its style's spec and its true mass, size, friction and grip force:
whole, and segmented into cycles. It is also scored with no spec, where every success needs a
label.

A safety violation is false if nothing collided and no finger struck the object with 40 N, or if
it is a limit that the true force stayed under. The true load margin is the least while the object
was in the air. The last rows perturb the signals, and score them whole.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.events import TrialContext, TrialEnded
from robogate_ros.monitoring.segmenters.factory import create_cycle_segmenter
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from robogate_ros.scoring.grippers.model import MAX_LOAD_MARGIN
from robogate_ros.scoring.scorer import score_trial

STREAM_NAMES_BY_KEY = {"q": "joints", "cmd": "command", "wrench": "wrench", "grip": "gripper"}
OBJECT_PROPERTIES = ("mass", "size", "friction", "grip_force")
MIN_STRIKE_FORCE = 40.0  # N
MARGIN_TOLERANCE = 0.25
BURST_SPACING_S = 0.045

load_cached_profile = cache(load_profile)


@dataclass(frozen=True)
class CellEpisode:
    truth: dict
    spec: Spec
    signals: Signals

    @property
    def conditions(self) -> dict[str, float]:
        goal_x, goal_y, _ = self.truth["goal"]
        values = {name: self.truth[name] for name in OBJECT_PROPERTIES}
        return values | {"goal_x": goal_x, "goal_y": goal_y}


@dataclass(frozen=True)
class EpisodeGrade:
    is_success: bool  # by the ground truth
    is_predicted_success: bool
    needs_label: bool
    has_false_violation: bool
    is_margin_accurate: bool

    @property
    def is_confidently_wrong(self) -> bool:
        return self.is_success != self.is_predicted_success and not self.needs_label


def load_episodes(path: Path) -> Iterator[CellEpisode]:
    """Yield the episodes in one style's .npz file at `path`, with the spec beside it."""
    spec = Spec.load(path.with_suffix(".yaml"))
    with np.load(path) as arrays:
        for truth in json.loads(str(arrays["meta"])):
            streams = {}
            for key, rate in truth["rates"].items():
                values = arrays[f"{truth['name']}.{key}"].astype(float)
                if key == "grip":
                    gripper = load_cached_profile(truth["robot"]).gripper
                    values = gripper.compute_width(values)[:, None]
                streams[STREAM_NAMES_BY_KEY[key]] = Stream(np.arange(len(values)) / rate, values)
            yield CellEpisode(truth, spec, Signals(**streams))


def score_whole(episode: CellEpisode) -> list[Assessment]:
    profile = load_cached_profile(episode.truth["robot"])
    return [score_trial(episode.spec, profile, episode.conditions, episode.signals)]


def score_cycles(episode: CellEpisode) -> list[Assessment]:
    spec, profile = episode.spec, load_cached_profile(episode.truth["robot"])
    segmenter, context = create_cycle_segmenter(spec, profile), TrialContext(0, episode.conditions)
    monitor = StreamMonitor(spec, profile, segmenter, default_trial=context)
    events = monitor.process_signals(episode.signals) + monitor.finish_stream()
    return [event.assessment for event in events if isinstance(event, TrialEnded)]


def score_without_spec(episode: CellEpisode) -> list[Assessment]:
    spec = Spec.from_dict({"conditions": {"unknown": {"range": [0, 1]}}})
    return [score_trial(spec, load_cached_profile(episode.truth["robot"]), {}, episode.signals)]


def grade_episode(episode: CellEpisode, assessments: Sequence[Assessment]) -> EpisodeGrade:
    """An episode in several cycles is a success only if each is. With none it needs a label."""
    truth = episode.truth
    kinds = {violation.kind for assessment in assessments for violation in assessment.breaches}
    has_collided = truth["collided"] or truth["strike_N"] >= MIN_STRIKE_FORCE
    has_exceeded_limit = truth["peak_N"] > (episode.spec.limits.force or np.inf)
    margin = assessments[0].measures.get("load_margin", 0.0) if len(assessments) == 1 else 0.0
    return EpisodeGrade(
        truth["success"],
        {assessment.outcome for assessment in assessments} == {"success"},
        not assessments or any(assessment.needs_label for assessment in assessments),
        ("collision" in kinds and not has_collided)
        or ("limit" in kinds and not has_exceeded_limit),
        abs(margin / min(truth["margin"], MAX_LOAD_MARGIN) - 1) < MARGIN_TOLERANCE,
    )


def measure_targets(name: str, grades: Sequence[EpisodeGrade]) -> list[BenchmarkFigure]:
    successes = [grade for grade in grades if grade.is_success]
    false_failure_count = sum(grade.is_confidently_wrong for grade in successes)
    false_success_count = sum(grade.is_confidently_wrong for grade in grades) - false_failure_count
    violation_count = sum(grade.has_false_violation for grade in grades)
    agreement = np.mean([grade.is_success == grade.is_predicted_success for grade in grades])
    label_rate = np.mean([grade.needs_label for grade in grades])
    margin_rate = np.mean([grade.is_margin_accurate for grade in successes])
    rows = [
        (f"outcome agrees ({len(grades)} episodes)", f"{agreement:.1%}", "", None),
        ("false successes with no label asked", false_success_count, "0", not false_success_count),
        ("false failures with no label asked", false_failure_count, "1", false_failure_count <= 1),
        ("false safety violations", violation_count, "0", not violation_count),
        ("label asked for", f"{label_rate:.0%}", "20%", label_rate <= 0.2),
        (
            f"load margin within 25% ({len(successes)} successes)",
            f"{margin_rate:.0%}",
            "85%",
            margin_rate >= 0.85,
        ),
    ]
    return [BenchmarkFigure(f"{name}: {text}", str(value), *rest) for text, value, *rest in rows]


def measure_perturbation(
    name: str, episodes: Sequence[CellEpisode], perturb: Callable[[Signals], Signals]
) -> BenchmarkFigure:
    perturbed = (replace(episode, signals=perturb(episode.signals)) for episode in episodes)
    grades = [grade_episode(episode, score_whole(episode)) for episode in perturbed]
    return BenchmarkFigure(
        name,
        f"{sum(grade.is_confidently_wrong for grade in grades)} wrong with no label asked, "
        f"{sum(grade.has_false_violation for grade in grades)} false violations, "
        f"{np.mean([grade.needs_label for grade in grades]):.0%} labels, margin within 25% in "
        f"{np.mean([grade.is_margin_accurate for grade in grades if grade.is_success]):.0%}",
    )


def add_force_noise(signals: Signals) -> Signals:
    t, values = signals.wrench.t, signals.wrench.values
    noise = np.random.default_rng(len(t)).normal(size=values.shape) * np.repeat([1.0, 0.03], 3)
    return replace(signals, wrench=Stream(t, values + noise))


def delay_wrench(signals: Signals) -> Signals:
    return replace(signals, wrench=Stream(signals.wrench.t + 0.04, signals.wrench.values))


def stamp_in_bursts(signals: Signals) -> Signals:
    """Stamp the joints and the wrench as they arrive, at the end of each burst period."""
    streams = {}
    for name in ("joints", "wrench"):
        stream = getattr(signals, name)
        indices, offsets = np.divmod(stream.t, BURST_SPACING_S)
        streams[name] = Stream((indices + 1) * BURST_SPACING_S + offsets / 100, stream.values)
    return replace(signals, **streams)


def main() -> None:
    directory = next(iter(sys.argv[1:]), os.environ.get("ROBOGATE_PUBLIC_DATA", ""))
    paths = sorted(Path(directory, "mujoco_cell").glob("*.npz"))
    if not paths:
        print("Skipped: ROBOGATE_PUBLIC_DATA does not name a directory with mujoco_cell/*.npz.")
        return
    episodes = [episode for path in paths for episode in load_episodes(path)]
    figures = []
    for name, score in (("Whole", score_whole), ("In cycles", score_cycles)):
        figures += measure_targets(name, [grade_episode(e, score(e)) for e in episodes])
    grades = [grade_episode(episode, score_without_spec(episode)) for episode in episodes]
    wrong_count = sum(grade.is_confidently_wrong for grade in grades)
    violation_count = sum(grade.has_false_violation for grade in grades)
    figures += [
        BenchmarkFigure(
            "No spec: wrong with no label asked", str(wrong_count), "1", wrong_count <= 1
        ),
        BenchmarkFigure(
            "No spec: false safety violations", str(violation_count), "0", not violation_count
        ),
        measure_perturbation("1 N of noise added to the wrench", episodes, add_force_noise),
        measure_perturbation("The wrench 40 ms late", episodes, delay_wrench),
        measure_perturbation("Stamps in bursts 45 ms apart", episodes, stamp_in_bursts),
    ]
    publish_figures("scoring_mujoco", figures)


if __name__ == "__main__":
    main()
