"""The scorer on two public sets of real wrench signals. Neither has joints or a gripper."""

from pathlib import Path

import numpy as np

from benchmarks.figures import BenchmarkFigure
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.anomaly.conformal import (
    compute_conformal_threshold,
    compute_min_calibration_count,
)
from robogate_ros.scoring.anomaly.force_model import (
    FREE,
    LAG_STEPS,
    WrenchModel,
    build_record,
    fit_wrench_model,
    prepend_lag_rows,
)
from robogate_ros.scoring.scorer import score_trial
from robogate_ros.scoring.signals.tool_state import DEFAULT_STATE, FORCE

FALSE_ALARM_RATE = 0.1  # a file's 20 or so normal windows cannot support 0.05
TRAINING_WINDOW_COUNT = 6
SPLIT_COUNT = 200


def measure_apple_picks(data_directory: Path) -> list[BenchmarkFigure]:
    spec, profile = Spec.from_dict({"conditions": {"a": {"range": [0, 1]}}}), load_profile("ur5e")
    figures = []
    for label in ("success", "failed"):
        assessments = []
        directory = data_directory / "ur5e_apple_picks/wrench" / label
        for path in sorted(directory.glob("*_pick_wrench.csv")):
            table = np.loadtxt(path, delimiter=",")
            t, wrench = table[:, 0], table[:, 1:]
            signals = Signals(Stream(t, np.tile(profile.home, (len(t), 1))), Stream(t, wrench))
            assessments.append(score_trial(spec, profile, {}, signals))
        pulls = [
            max(contacts, key=lambda contact: contact.scores["force"])
            for assessment in assessments
            if (contacts := [i for i in assessment.intervals if i.kind == "contact"])
        ]
        peaks = sorted(assessment.measures["peak_force"] for assessment in assessments)
        figures.append(
            BenchmarkFigure(
                f"Real UR5e apple picks, {label}",
                f"contact detected in {len(pulls)} of {len(assessments)}, lasting "
                f"{np.median([pull.end - pull.start for pull in pulls]):.1f} s (median); peaks "
                f"{', '.join(f'{peak:.0f}' for peak in peaks)} N; "
                f"{sum(a.outcome == 'void' for a in assessments)} void, "
                f"{sum(bool(a.breaches) for a in assessments)} safety violations, "
                f"{sum(a.needs_label for a in assessments)} need a label",
            )
        )
    return figures


def measure_force_windows(data_directory: Path) -> list[BenchmarkFigure]:
    figures = []
    calibration_end = TRAINING_WINDOW_COUNT + compute_min_calibration_count(FALSE_ALARM_RATE)
    for name in ("lp1", "lp2"):
        windows = _read_windows(data_directory / "force_windows" / f"{name}.data")
        normal = [forces for label, forces in windows if label == "normal"]
        faulty = [forces for label, forces in windows if label != "normal"]
        rng, detections, false_alarms = np.random.default_rng(0), [], []
        for _ in range(SPLIT_COUNT):
            shuffled = [normal[index] for index in rng.permutation(len(normal))]
            training = shuffled[:TRAINING_WINDOW_COUNT]
            calibration = shuffled[TRAINING_WINDOW_COUNT:calibration_end]
            held_out = shuffled[calibration_end:]
            tare = np.median(np.concatenate(training), axis=0)
            model = fit_wrench_model([_build_window_record(f - tare) for f in training], 0.0)
            scores = _compute_peaks(model, calibration, tare)
            threshold = compute_conformal_threshold(scores, FALSE_ALARM_RATE)
            detections += [peak > threshold for peak in _compute_peaks(model, faulty, tare)]
            false_alarms += [peak > threshold for peak in _compute_peaks(model, held_out, tare)]
        figures.append(
            BenchmarkFigure(
                f"Real force windows, {name} ({len(faulty)} faults, {len(normal)} normal)",
                f"{np.mean(detections):.1%} detected, {np.mean(false_alarms):.1%} false alarms",
                baseline=f"stated rate {FALSE_ALARM_RATE:.0%}",
            )
        )
    return figures


def _read_windows(path: Path) -> list[tuple[str, np.ndarray]]:
    """Return each window's label and its forces (15, 3)."""
    rows = np.array(path.read_text().split()).reshape(-1, 1 + 15 * 6)
    return [(row[0], row[1:].astype(float).reshape(15, 6)[:, :3]) for row in rows]


def _build_window_record(forces: np.ndarray) -> np.ndarray:
    """Return the record of a motionless tool, with zero force before the window."""
    state = DEFAULT_STATE._replace(cx=0, cy=0, cz=0)
    table = np.tile(state, (LAG_STEPS + len(forces), 1)).astype(float)
    table[:, FORCE] = np.pad(forces, ((LAG_STEPS, 0), (0, 0)))
    return build_record(table, [(0.0, FREE, 0.0)] * len(table))


def _compute_peaks(model: WrenchModel, windows: list[np.ndarray], tare: np.ndarray) -> list[float]:
    records = [_build_window_record(forces - tare) for forces in windows]
    return [model.compute_residuals(prepend_lag_rows(record))[0].max() for record in records]
