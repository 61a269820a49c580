"""`robogate report` as a whole process, from start-up to the written file, including the fit of the
risk model. The campaigns have eight conditions and a smooth failure surface. Every trial carries a
full assessment, taken from 60 simulated trials. Times are CPU seconds, the minimum of three runs
(one run at 50,000). The baseline is `robogate status`, which only reads the same campaign.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign, Spec
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.units import BYTES_PER_MB
from robogate_ros.domain.verdict import EXIT_CODES
from sim_bridge.bench import Bench, Job

CONDITIONS = {
    "friction": {"range": [0.05, 1.2], "scale": "log", "operating": [0.6, 1.2]},
    "mass": {"range": [0.05, 2.0], "scale": "log", "operating": [0.05, 0.4], "unit": "kg"},
    "com_offset": {"range": [0, 0.4]},
    "size": {"range": [0.025, 0.06]},
    "ik_noise": {"range": [0, 0.004]},
    "speed": {"range": [1, 2.5]},
    "obstacles": {"range": [0, 3], "integer": True},
    "shape": {"choices": ["box", "cylinder"]},
    "grip_force": 20,
}
ASSESSMENT_COUNT = 60
CASES = ((300, 3, 3), (50_000, 15, 1))  # trial count, target CPU time (s), repeat count

AssessmentPool = dict[bool, list[Assessment]]  # by success


def simulate_assessments(rng: np.random.Generator) -> AssessmentPool:
    spec = Spec.from_dict({"conditions": CONDITIONS})
    rows = spec.space.to_rows(spec.space.from_unit_cube(rng.random((ASSESSMENT_COUNT, 8))))
    pool: AssessmentPool = {True: [], False: []}
    with Bench(spec) as bench:
        for seed, row in enumerate(rows):
            assessment = bench.run(Job(row, seed)).assessment
            if not assessment.breaches:
                pool[assessment.outcome == "success"].append(replace(assessment, lesson=""))
    return pool


def compute_success_probability(conditions: Conditions) -> float:
    acceleration = 9.81 + 1.5 * conditions["speed"] ** 2
    load = conditions["mass"] * acceleration * (1 + conditions["com_offset"])
    return 0.99 * expit(6 * np.log(40 * conditions["friction"] / load))


def create_campaign(
    directory: Path, trial_count: int, pool: AssessmentPool, rng: np.random.Generator
) -> None:
    explore_count = trial_count * 2 // 3
    spec = Spec.from_dict(
        {
            "conditions": CONDITIONS,
            "explore": {"trials": explore_count, "sampler": "lhs"},
            "gate": {"max_trials": trial_count},
        }
    )
    with Campaign.open(directory, spec, seed=0, repeatable=True) as campaign:
        for purpose, target_count in (("explore", explore_count), ("certify", trial_count)):
            while (remaining_count := target_count - len(campaign.trials)) > 0:
                for trial in campaign.propose_batch(remaining_count, purpose):
                    success = bool(rng.random() < compute_success_probability(trial.conditions))
                    assessment = pool[success][trial.id % len(pool[success])]
                    campaign.record(
                        trial.id, success, assessment.failure_mode, assessment=assessment
                    )


def measure_cpu_time(command: str, directory: Path) -> float:
    """Return the CPU time in seconds of `robogate COMMAND DIRECTORY`."""
    arguments = [sys.executable, "-m", "robogate_ros", command, str(directory)]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in EXIT_CODES.values()
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    rng = np.random.default_rng(0)
    pool, figures = simulate_assessments(rng), []
    for trial_count, target_s, repeat_count in CASES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(temporary_directory)
            create_campaign(directory, trial_count, pool, rng)
            report_s, status_s = (
                min(measure_cpu_time(command, directory) for _ in range(repeat_count))
                for command in ("report", "status")
            )
            size_mb = (directory / "report.html").stat().st_size / BYTES_PER_MB
        figures += [
            BenchmarkFigure(
                f"Report of {trial_count:,} trials",
                f"{report_s:.1f} s ({report_s / status_s:.1f} times the baseline)",
                f"under {target_s} s",
                report_s < target_s,
                f"{status_s:.1f} s",
            ),
            BenchmarkFigure(
                f"Its size at {trial_count:,} trials",
                f"{size_mb:.2f} MB",
                "under 5 MB",
                size_mb < 5,
            ),
        ]
    publish_figures("report", figures)


if __name__ == "__main__":
    main()
