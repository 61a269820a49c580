"""The ROBOGATE paper's scale: 50,000 trials, 12,500 on each of four arms, through `robogate run`.

The paper's eight conditions over its ranges, its two-stage sampler, the scripted expert at 20 N a
finger, and two workers. Every trial is scored and stored. CPU time and resident memory are read
from the processes once a second. A worker's memory is its peak in the second, the fifth and the
last tenth of a run. The AUC is the risk model's, fitted to the first 10,000 trials of an arm and
tested on the rest, which the second stage drew near the boundary; and on the first stage alone, by
halves. The boundary is the friction at which half of the picks succeed, for a 4 cm box with every
other condition nominal; a static grasp needs `mass g / 40`. It takes about 25 CPU minutes, and if
interrupted resumes from `runs/scale`.
"""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import yaml
from sklearn.metrics import roc_auc_score

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.units import BYTES_PER_MB, GRAVITY
from robogate_ros.risk.model import RiskModel

ARMS = ("panda", "ur3e", "ur5e", "ur10e")
TRIAL_COUNT = 12_500
CONDITIONS = {
    "friction": {"range": [0.05, 1.2], "scale": "log"},
    "mass": {"range": [0.05, 2.0], "scale": "log"},
    "com_offset": {"range": [0.0, 0.4]},
    "size": {"range": [0.02, 0.12]},
    "ik_noise": {"range": [0.0, 0.04]},
    "obstacles": {"range": [0, 5], "integer": True},
    "shape": {"choices": ["box", "cylinder", "sphere"]},
    "placement": {"choices": ["center_0", "center_45", "left_0", "right_45", "edge_0", "edge_90"]},
    "grip_force": 20,
}
NOMINAL_CONDITIONS = {
    "com_offset": 0.0,
    "size": 0.04,
    "ik_noise": 0.0,
    "obstacles": 0,
    "shape": "box",
    "placement": "center_0",
    "grip_force": 20,
}
MASSES = (0.5, 1.0, 2.0)


def run_arm(arm: str, directory: Path) -> None:
    """Run or resume one arm, appending a line of usage to `usage.jsonl` every second."""
    directory.mkdir(parents=True, exist_ok=True)
    spec = {
        "policy": "scripted",
        "robot": arm,
        "conditions": CONDITIONS,
        "explore": {"trials": TRIAL_COUNT, "sampler": "two_stage"},
        "gate": {"max_trials": 0},
    }
    (directory / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    command = [sys.executable, "-m", "robogate_ros", "run", str(directory / "spec.yaml")]
    process = psutil.Popen([*command, "--out", str(directory), "--seed", "0", "--workers", "2"])
    cpu_by_pid: dict[int, float] = {}
    with (directory / "usage.jsonl").open("a", buffering=1) as log:
        while process.poll() is None:
            start_time, start_cpu = time.monotonic(), sum(cpu_by_pid.values())
            time.sleep(1)
            with suppress(psutil.NoSuchProcess):
                processes = [process, *process.children(recursive=True)]
                cpu_by_pid |= {member.pid: sum(member.cpu_times()[:2]) for member in processes}
                main_mb, *worker_mb = (
                    member.memory_info().rss / BYTES_PER_MB for member in processes
                )
                cpu, wall = sum(cpu_by_pid.values()) - start_cpu, time.monotonic() - start_time
                print(json.dumps([wall, cpu, main_mb, max(worker_mb, default=0)]), file=log)
    if process.returncode not in (3, 4):  # with no certify trials there can be no GO
        raise subprocess.CalledProcessError(process.returncode, command)
    (directory / "finished").touch()


def summarize_usage(directories: list[Path]) -> Iterator[BenchmarkFigure]:
    logs = [
        np.array(
            [json.loads(line) for line in (directory / "usage.jsonl").read_text().splitlines()]
        )
        for directory in directories
    ]
    wall, cpu = (sum(log[:, column].sum() for log in logs) for column in (0, 1))
    count = TRIAL_COUNT * len(directories)
    yield BenchmarkFigure(
        f"Time for {count:,} trials",
        f"{cpu / 60:.0f} CPU minutes ({count / cpu:.0f} trials a CPU second), "
        f"{wall / 60:.0f} minutes of wall-clock time",
    )
    tenths = [np.array_split(log[log[:, 3] > 0, 3], 10) for log in logs]
    early, middle, late = (
        max(segments[index].max() for segments in tenths) for index in (1, 4, -1)
    )
    yield BenchmarkFigure(
        "A worker's memory: early, halfway and late",
        f"{early:.0f}, {middle:.0f} and {late:.0f} MB",
        "under 1 GB, and within 5% over the second half",
        late < min(1.05 * middle, 1000),
    )
    yield BenchmarkFigure(
        "The main process's peak memory", f"{max(log[:, 2].max() for log in logs):.0f} MB"
    )


def summarize_boundary(arm: str, directory: Path) -> Iterator[BenchmarkFigure]:
    campaign = Campaign.read(directory)
    trials = [trial for trial in campaign.trials if trial.success is not None]
    rows, successes = (
        [trial.actual_conditions for trial in trials],
        np.array([trial.success for trial in trials]),
    )

    def compute_auc(training: slice, held_out: slice) -> float:
        model = RiskModel.fit(campaign.spec, rows[training], successes[training])
        return roc_auc_score(successes[held_out], model.p_success(rows[held_out]))

    first_stage_count, training_count = 2 * TRIAL_COUNT // 3, 4 * TRIAL_COUNT // 5
    modes = Counter(trial.failure_mode for trial in trials if not trial.success).most_common(3)
    yield BenchmarkFigure(
        f"{arm}: {len(trials):,} trials, success and main failures",
        f"{successes.mean():.0%}; "
        + ", ".join(f"{mode} {count / len(trials):.0%}" for mode, count in modes),
    )
    overall_auc = compute_auc(slice(0, first_stage_count, 2), slice(1, first_stage_count, 2))
    yield BenchmarkFigure(
        f"{arm}: AUC over the whole range, and near the boundary",
        f"{overall_auc:.3f}, {compute_auc(slice(training_count), slice(training_count, None)):.3f}",
    )
    model, frictions = campaign.risk_model(), np.geomspace(0.05, 1.2, 400)
    probabilities = [
        model.p_success(
            [NOMINAL_CONDITIONS | {"mass": mass, "friction": friction} for friction in frictions]
        )
        for mass in MASSES
    ]
    yield BenchmarkFigure(
        f"{arm}: minimum friction at {', '.join(map(str, MASSES))} kg",
        ", ".join(
            f"{frictions[(p > 0.5).argmax()]:.3f}" if p.max() > 0.5 else "none"
            for p in probabilities
        ),
        baseline=", ".join(f"{mass * GRAVITY / 40:.3f}" for mass in MASSES),
    )


def main() -> None:
    root = Path("runs/scale")
    for arm in ARMS:
        if not (root / arm / "finished").exists():
            run_arm(arm, root / arm)
    boundary_figures = [figure for arm in ARMS for figure in summarize_boundary(arm, root / arm)]
    publish_figures("scale", [*summarize_usage([root / arm for arm in ARMS]), *boundary_figures])
    shutil.rmtree(root)  # or the next run would repeat these figures


if __name__ == "__main__":
    main()
