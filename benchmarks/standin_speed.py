"""The simulator's speed, with the settings that pass its physics checks.

The plain loop is pybullet_data's Panda with a cube, the world rebuilt for each trial,
240 Hz, 50 solver iterations, inverse kinematics and a read of joints and contacts at every step,
a 3.9 s cycle and no scoring. `robogate run` is a whole process on a Panda, with start-up, scoring,
storage and the report included, over 1,000 trials that nearly all run their full length.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.plain_loop import run_plain_trial
from benchmarks.standin import run_trials
from robogate_ros.domain.robot import load_profile
from sim_bridge.bullet.client import BulletClient
from sim_bridge.cell import Cell

RUN_TRIAL_COUNT = 1000
RUN_SPEC = {
    "policy": "scripted",
    "robot": "panda",
    "conditions": {
        "friction": {"range": [0.6, 1.2]},
        "mass": {"range": [0.05, 1.0]},
        "size": {"range": [0.02, 0.06]},
        "ik_noise": {"range": [0, 0.003]},
    },
    "explore": {"trials": RUN_TRIAL_COUNT, "sampler": "lhs"},
    "gate": {"max_trials": 0},
}


def measure_run_seconds() -> float:
    """CPU seconds of one `robogate run`."""
    with tempfile.TemporaryDirectory() as directory:
        spec = Path(directory, "spec.yaml")
        spec.write_text(yaml.safe_dump(RUN_SPEC))
        command = [sys.executable, "-m", "robogate_ros", "run", str(spec), "--seed", "0"]
        command += ["--out", f"{directory}/out"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        result = subprocess.run(command, capture_output=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode not in (3, 4):  # with no certify trials there can be no GO
        raise SystemExit(result.stderr)
    return sum(after[:2]) - sum(before[:2])


def measure_throughput() -> Iterator[BenchmarkFigure]:
    client = BulletClient()
    if not run_plain_trial(client):  # which also loads the meshes, outside the timing
        raise SystemExit("the plain loop did not move its cube")
    start_time = time.process_time()
    for _ in range(40):
        run_plain_trial(client)
    baseline_rate = 40 / (time.process_time() - start_time)
    client.close()
    with Cell(load_profile("panda")) as cell:
        start_time = time.process_time()
        run_trials(cell, [{}] * 100)
        cell_rate = 100 / (time.process_time() - start_time)
    command_rate = RUN_TRIAL_COUNT / measure_run_seconds()
    yield BenchmarkFigure(
        "The cell alone, trials a CPU second",
        f"{cell_rate:.1f} ({cell_rate / baseline_rate:.1f}x)",
        baseline=f"{baseline_rate:.1f}",
    )
    yield BenchmarkFigure(
        "`robogate run`, trials a CPU second",
        f"{command_rate:.1f} ({command_rate / baseline_rate:.1f}x)",
        "2x",
        command_rate >= 2 * baseline_rate,
        f"{baseline_rate:.1f}",
    )


def main() -> None:
    publish_figures("standin_speed", list(measure_throughput()))


if __name__ == "__main__":
    main()
