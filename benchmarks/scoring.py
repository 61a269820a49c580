"""The scorer against the simulator's ground truth, on seeds that it was not tuned to.

A UR5e and an FR3 do both tasks at speeds 1 to 2.5, with each sensor's noise, bias and drift. For
each pair a nominal model is fitted on 20 good trials in an easy range and calibrated on 19 more;
no goal is declared, and the object's true mass, friction and grip force are. Hard trials then
vary mass, friction, grip, shape, offsets, obstacles and misalignment, and one in six has a
flawed policy. Outcomes are the scorer's prediction, whether or not it asked for a label;
"confident" counts those where it did not. The irregular policy works in the easy range: it pauses,
jitters by 1 mm, and in three trials of ten misses and retries.

The load margin is read from the signals before the object is lost. Each jam is compared with a
successful insertion whose signals are truncated where its tool first reaches the same depth. False
alarms are counted on the held-out good trials of 60 nominal models, with two standard errors. An
interval's time is that of its event. Times are CPU time at the drivers' rates.

The real signals are read from the directory given as the argument, or from ROBOGATE_PUBLIC_DATA.
Apple picks (Oregon State University) are scored with the arm assumed to be still. Force windows
(Lopes and Camarinha-Matos, UCI) go through the wrench model and conformal threshold alone,
fitted on 6 normal windows and calibrated on 9, over 200 random splits.
"""

import os
import pickle
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.scoring_real import measure_apple_picks, measure_force_windows
from benchmarks.scoring_trials import SimulatedSample, run_trials
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import STREAM_NAMES, Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES
from robogate_ros.domain.units import BYTES_PER_MB, US_PER_S, format_milliseconds
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from robogate_ros.scoring.anomaly.training import calibrate_nominal_model, fit_nominal_model
from robogate_ros.scoring.anomaly.training_episode import TrainingEpisode
from robogate_ros.scoring.scorer import Scorer
from sim_bridge.policies.flawed import FlawedExpert

SEED = 90_000
# Trials for each arm and task.
EASY_COUNT, HARD_COUNT, LIGHT_COUNT, VERY_LIGHT_COUNT, BLIND_COUNT = 120, 400, 150, 60, 60
IRREGULAR_COUNT = 60
IRREGULAR_JITTER = 0.001  # m
TRAINING_COUNT, CALIBRATION_END = 20, 39
MODELS_PER_SETUP = 15
STREAM_DURATION_S = 3600
ANOMALY_ALARMS = ("surprise", "jam", "ci_mse")
EVENT_KINDS = ("grasp", "lift", "contact", "release")


@dataclass(frozen=True)
class ScoredSample:
    sample: SimulatedSample
    assessment: Assessment

    @property
    def is_predicted_success(self) -> bool:
        return self.assessment.outcome == "success"

    @property
    def is_outcome_correct(self) -> bool:
        return self.is_predicted_success == self.sample.truth.success


class ScoringSetup:
    """One arm and task, with its nominal model."""

    def __init__(self, robot: str, task: str, seed: int) -> None:
        self.robot, self.task, self.seed = robot, task, seed
        conditions = {"mass": {"range": [0.01, 2]}}
        self.spec = Spec.from_dict({"robot": robot, "task": task, "conditions": conditions})
        self.profile, self.model = load_profile(robot), None
        trials = self.run_trials(EASY_COUNT, is_hard=False)
        self.good_trials = [t for t in trials if t.sample.truth.success and t.assessment.lesson]
        self.model = self.fit_model(self.good_trials)

    def fit_model(self, trials: list[ScoredSample]) -> NominalModel:
        episodes = [
            TrainingEpisode.from_json(trial.assessment.lesson) for trial in trials[:CALIBRATION_END]
        ]
        model = fit_nominal_model(episodes[:TRAINING_COUNT], self.spec.monitor)
        return calibrate_nominal_model(model, episodes[TRAINING_COUNT:])

    def build_scorer(self, conditions: dict) -> Scorer:
        return Scorer(self.spec, self.profile, conditions, self.model)

    def run_trials(self, count: int, **options) -> list[ScoredSample]:
        self.seed += 1
        return [
            ScoredSample(sample, self.build_scorer(sample.conditions).finish(sample.signals))
            for sample in run_trials(self.robot, self.task, count, self.seed, **options)
        ]

    def measure_prefix(
        self, sample: SimulatedSample, end_time: float, conditions: dict | None = None
    ) -> dict[str, float]:
        """Return the measures of the signals up to `end_time`."""
        scorer = self.build_scorer(sample.conditions if conditions is None else conditions)
        return scorer.finish(sample.signals.between(0, end_time)).measures


TrialsBySetup = dict[ScoringSetup, list[ScoredSample]]


def measure_outcomes(name: str, trials: list[ScoredSample]) -> list[BenchmarkFigure]:
    accuracy = np.mean([trial.is_outcome_correct for trial in trials])
    failures = [trial for trial in trials if not trial.sample.truth.success]
    mode_accuracy = np.mean(
        [trial.assessment.failure_mode == trial.sample.truth.failure_mode for trial in failures]
    )
    false_successes = [trial for trial in failures if trial.is_predicted_success]
    false_count = len(false_successes)
    confident_count = sum(not trial.assessment.needs_label for trial in false_successes)
    label_rate = np.mean([trial.assessment.needs_label for trial in trials])
    return [
        BenchmarkFigure(
            f"{name}: outcome agrees ({len(trials):,} trials, {len(failures)} failures)",
            f"{accuracy:.1%}",
            "98%",
            accuracy >= 0.98,
        ),
        BenchmarkFigure(
            f"{name}: failure mode agrees, of failures",
            f"{mode_accuracy:.1%}",
            "90%",
            mode_accuracy >= 0.9,
        ),
        BenchmarkFigure(
            f"{name}: false successes",
            f"{false_count / len(trials):.2%} ({false_count}, {confident_count} of them confident)",
            "0.4%",
            false_count <= 0.004 * len(trials),
        ),
        BenchmarkFigure(f"{name}: label asked for", f"{label_rate:.0%}"),
    ]


def measure_irregular_policy(setups: list[ScoringSetup]) -> BenchmarkFigure:
    trials = []
    for setup in setups:
        policy = FlawedExpert(setup.task, jitter=IRREGULAR_JITTER)
        trials += setup.run_trials(IRREGULAR_COUNT, is_hard=False, policy=policy)
    wrong = [trial for trial in trials if not trial.is_outcome_correct]
    violation_count = sum(t.sample.truth.success and bool(t.assessment.breaches) for t in trials)
    return BenchmarkFigure(
        f"Irregular policy: outcome agrees ({len(trials)} trials)",
        f"{1 - len(wrong) / len(trials):.1%}; "
        f"{sum(not trial.assessment.needs_label for trial in wrong)} wrong and confident, "
        f"{violation_count} false safety violations, "
        f"{np.mean([trial.assessment.needs_label for trial in trials]):.0%} labels",
    )


def measure_accuracy_by_setup(trials_by_setup: TrialsBySetup) -> BenchmarkFigure:
    accuracies = [
        f"{setup.robot} {setup.task} {np.mean([trial.is_outcome_correct for trial in trials]):.1%}"
        for setup, trials in trials_by_setup.items()
    ]
    return BenchmarkFigure("0.2 to 2 kg: outcome agrees, by arm and task", ", ".join(accuracies))


def measure_mass_detection(trials: list[ScoredSample]) -> BenchmarkFigure:
    """By 20 g bin: the fraction of true successes whose mass was estimated within a third."""
    bins = defaultdict(list)
    for trial in trials:
        mass = trial.sample.conditions["mass"]
        if trial.sample.truth.success:
            error = abs(trial.assessment.measures.get("mass", 0) - mass)
            bins[int(mass * 50) * 20].append(error < mass / 3)
    rates = [f"{low}-{low + 20} g {np.mean(bins[low]):.0%}" for low in sorted(bins) if low < 120]
    return BenchmarkFigure("Mass estimated within a third, by mass", ", ".join(rates))


def measure_terminations(trials: list[ScoredSample]) -> BenchmarkFigure:
    accuracy = np.mean([t.assessment.termination == t.sample.truth.termination for t in trials])
    return BenchmarkFigure("Termination agrees", f"{accuracy:.1%}")


def measure_violations(trials: list[ScoredSample]) -> list[BenchmarkFigure]:
    true_modes = [trial.sample.truth.failure_mode for trial in trials if trial.assessment.breaches]
    false_count = sum(mode not in SAFETY_FAILURE_MODES for mode in true_modes)
    collisions = [trial for trial in trials if trial.sample.truth.failure_mode == "collision"]
    recall = np.mean([bool(trial.assessment.breaches) for trial in collisions])
    return [
        BenchmarkFigure("Collisions that raise a hard alarm", f"{recall:.0%} of {len(collisions)}"),
        BenchmarkFigure(
            "Safety violations with no true collision or stop",
            f"{false_count} in {len(trials):,} trials",
        ),
    ]


def measure_event_times(kind: str, trials: list[ScoredSample]) -> BenchmarkFigure:
    errors = []
    for trial in trials:
        truth = trial.sample.truth
        if truth.success and (true_time := getattr(truth, f"{kind}_time")) is not None:
            min_time = truth.lift_time if kind == "contact" else -1
            intervals = trial.assessment.intervals
            times = [i.event for i in intervals if i.kind == kind and i.event > min_time]
            errors.append(abs(times[0] - true_time) if times else np.inf)
    errors = np.array(errors)
    finite_errors, on_time_rate = errors[np.isfinite(errors)], np.mean(errors <= 0.1001)
    return BenchmarkFigure(
        f"Time of {kind}, in successes: median and 95th percentile error",
        f"{format_milliseconds(np.median(finite_errors))}, "
        f"{format_milliseconds(np.quantile(finite_errors, 0.95))}; "
        f"{on_time_rate:.1%} within 100 ms, "
        f"{1 - len(finite_errors) / len(errors):.1%} not detected",
        "95% within 100 ms",
        on_time_rate >= 0.95,
    )


def measure_drop_prediction(trials_by_setup: TrialsBySetup, declare_mass: bool) -> BenchmarkFigure:
    is_dropped, margins = [], []
    for setup, trials in trials_by_setup.items():
        for sample in (trial.sample for trial in trials):
            truth = sample.truth
            if truth.success or truth.failure_mode == "drop":
                end_time = truth.release_time if truth.success else truth.loss_time
                conditions = sample.conditions.copy()
                if not declare_mass:
                    del conditions["mass"]
                measures = setup.measure_prefix(sample, end_time, conditions)
                margins.append(measures.get("load_margin", np.inf))  # unknown: no warning
                is_dropped.append(not truth.success)
    auroc = roc_auc_score(is_dropped, -np.minimum(margins, 1e3))
    case = "declared" if declare_mass else "not declared"
    name = f"Load margin predicts a drop, mass {case}: AUROC ({sum(is_dropped)} drops)"
    return BenchmarkFigure(name, f"{auroc:.3f}", *(("0.95", auroc >= 0.95) if declare_mass else ()))


def measure_jam_detection(trials_by_setup: TrialsBySetup) -> BenchmarkFigure:
    jam_scores, success_scores = [], []
    for setup, trials in trials_by_setup.items():
        jams = [trial for trial in trials if trial.sample.truth.failure_mode == "jam"]
        successes = [trial.sample for trial in trials if trial.sample.truth.success]
        for jam, success in zip(jams, successes, strict=False):
            _, jam_heights = _extract_descent(setup, jam.sample)
            t, heights = _extract_descent(setup, success)
            end_time = t[np.argmax(heights <= max(jam_heights.min(), heights.min()))]
            jam_scores.append(jam.assessment.measures.get("jam", 0.0))
            success_scores.append(setup.measure_prefix(success, end_time + 0.03).get("jam", 0.0))
    labels = [1] * len(jam_scores) + [0] * len(success_scores)
    auroc = roc_auc_score(labels, jam_scores + success_scores)
    name = f"Jam against seating at equal progress: AUROC ({len(jam_scores)} pairs)"
    return BenchmarkFigure(name, f"{auroc:.3f}", "0.97", auroc >= 0.97)


def _extract_descent(setup: ScoringSetup, sample: SimulatedSample) -> tuple[np.ndarray, np.ndarray]:
    """Return the stamps and the tool's heights, from its highest point to the release."""
    truth = sample.truth
    joints = sample.signals.joints.between(truth.lift_time or 0, truth.release_time or np.inf)
    heights = setup.profile.chain.tool_poses(joints.values)[:, 2, 3]
    return joints.t[heights.argmax() :], heights[heights.argmax() :]


def measure_false_alarms(setups: list[ScoringSetup]) -> BenchmarkFigure:
    rng, rates = np.random.default_rng(0), []
    for setup in setups:
        for _ in range(MODELS_PER_SETUP):
            trials = [setup.good_trials[index] for index in rng.permutation(len(setup.good_trials))]
            model, has_alarm = setup.fit_model(trials), []
            for trial in trials[CALIBRATION_END:]:
                scorer = Scorer(setup.spec, setup.profile, trial.sample.conditions, model)
                alarms = scorer.finish(trial.sample.signals).alarms
                has_alarm.append(any(alarm.name in ANOMALY_ALARMS for alarm in alarms))
            rates.append(np.mean(has_alarm))
    mean_rate, standard_error = np.mean(rates), np.std(rates) / np.sqrt(len(rates))
    return BenchmarkFigure(
        "False alarms an episode: mean, and 90th percentile over nominal models",
        f"{mean_rate:.1%} ± {2 * standard_error:.1%}, {np.quantile(rates, 0.9):.0%}",
        "mean 5%, within the error",
        mean_rate - 2 * standard_error <= 0.05,
    )


def measure_speed(setup: ScoringSetup) -> list[BenchmarkFigure]:
    setup.spec = setup.spec.replace(limits={"force": 100})
    samples = [trial.sample for trial in setup.run_trials(10, is_hard=False, driver_rates=True)]
    start = time.process_time()
    assessments = [setup.build_scorer(s.conditions).finish(s.signals) for s in samples]
    speedup = sum(sample.truth.duration for sample in samples) / (time.process_time() - start)

    streaming_time = batch_count = max_difference = 0.0
    for sample, expected in zip(samples, assessments, strict=True):
        boundaries = np.arange(round(100 * sample.truth.duration) + 2) / 100
        batches = [sample.signals.between(*window) for window in pairwise(boundaries)]
        scorer, start = setup.build_scorer(sample.conditions), time.process_time()
        for batch in batches:
            scorer.feed(batch)
        streaming_time += time.process_time() - start
        batch_count += len(batches)
        measures = scorer.finish().measures
        differences = [abs(measures[name] - value) for name, value in expected.measures.items()]
        max_difference = max(max_difference, *differences)
    return [
        BenchmarkFigure(
            "Offline at 1 kHz, against real time", f"{speedup:,.0f} times", "200", speedup >= 200
        ),
        BenchmarkFigure(
            "Largest difference between live and offline measures",
            f"{max_difference:.0e}",
            "1e-6",
            max_difference < 1e-6,
        ),
        BenchmarkFigure(
            "Live at 1 kHz: a 10 ms batch", f"{US_PER_S * streaming_time / batch_count:.0f} µs"
        ),
        measure_memory(setup, samples[0]),
    ]


def measure_memory(setup: ScoringSetup, sample: SimulatedSample) -> BenchmarkFigure:
    """Feed one trial's signals repeatedly to one scorer, whose pickle contains all its state."""
    scorer, period, sizes_mb = setup.build_scorer(sample.conditions), sample.truth.duration, []
    streams = {name: getattr(sample.signals, name) for name in STREAM_NAMES}
    last_index = int(STREAM_DURATION_S / period)
    for index in range(last_index + 1):
        shifted = {name: replace(s, t=s.t + index * period) for name, s in streams.items()}
        scorer.feed(Signals(**shifted))
        if index in (last_index // 6, last_index):
            sizes_mb.append(len(pickle.dumps(scorer)) / BYTES_PER_MB)
    early_size, final_size = sizes_mb
    return BenchmarkFigure(
        "State after 10 and 60 minutes at 1 kHz",
        f"{early_size:.2f} MB, {final_size:.2f} MB",
        "flat",
        final_size < 1.05 * early_size,
    )


def main() -> None:
    pairs = [(robot, task) for robot in ("ur5e", "fr3") for task in ("pick_place", "insert")]
    setups = [ScoringSetup(*pair, SEED + 100 * index) for index, pair in enumerate(pairs)]
    hard_by_setup = {setup: setup.run_trials(HARD_COUNT) for setup in setups}
    hard_trials = [trial for trials in hard_by_setup.values() for trial in trials]
    light_trials, very_light_trials, insertions_by_setup = [], [], {}
    for setup in setups:
        light_trials += setup.run_trials(LIGHT_COUNT, mass_range=(0.05, 0.2))
        very_light_trials += setup.run_trials(
            VERY_LIGHT_COUNT, is_hard=False, mass_range=(0.02, 0.12)
        )
        if setup.task == "insert":
            blind_trials = setup.run_trials(BLIND_COUNT, flaw="blind")
            insertions_by_setup[setup] = blind_trials + hard_by_setup[setup]
    figures = [
        *measure_outcomes("0.2 to 2 kg", hard_trials),
        measure_accuracy_by_setup(hard_by_setup),
        *measure_outcomes("50 to 200 g", light_trials),
        measure_mass_detection(very_light_trials),
        measure_terminations(hard_trials + light_trials),
        *measure_violations(hard_trials + light_trials),
        *(measure_event_times(kind, hard_trials) for kind in EVENT_KINDS),
        *(measure_drop_prediction(hard_by_setup, declare_mass) for declare_mass in (True, False)),
        measure_jam_detection(insertions_by_setup),
        measure_false_alarms(setups),
        measure_irregular_policy(setups),
        *measure_speed(setups[2]),
    ]
    if directory := next(iter(sys.argv[1:]), os.environ.get("ROBOGATE_PUBLIC_DATA")):
        figures += measure_apple_picks(Path(directory)) + measure_force_windows(Path(directory))
    publish_figures("scoring", figures)


if __name__ == "__main__":
    main()
