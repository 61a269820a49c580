"""`robogate run` on one worker and on two, as whole commands: start-up, scoring, storage, the
final fit and the report are included. The campaign is config/pick_place.yaml with 3,000 trials of
a Latin hypercube before certification. Both runs must store the same trials. It needs two idle
cores.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign
from robogate_ros.domain.documents import read_yaml

SPEC_PATH = Path(__file__).parents[1] / "config/pick_place.yaml"
TRIAL_COUNT = 3000
TARGET_SPEEDUP = 1.8


def time_run(spec_path: Path, output_directory: Path, workers: int) -> tuple[float, float]:
    """Return the command's wall-clock seconds, and the CPU seconds of all its processes."""
    command = [
        sys.executable,
        "-m",
        "robogate_ros",
        "run",
        spec_path,
        "--out",
        output_directory,
        "--seed",
        0,
    ]
    start_time, start_cpu_time = time.perf_counter(), _get_children_cpu_time()
    process = subprocess.run(
        [*map(str, command), f"--workers={workers}"], stdout=subprocess.DEVNULL
    )
    if process.returncode not in (0, 3, 4):
        raise SystemExit(process.returncode)
    return time.perf_counter() - start_time, _get_children_cpu_time() - start_cpu_time


def _get_children_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    with TemporaryDirectory() as directory:
        spec_path = Path(directory, "spec.yaml")
        serial_directory, parallel_directory = (
            Path(directory, "serial"),
            Path(directory, "parallel"),
        )
        explore = {"trials": TRIAL_COUNT, "sampler": "lhs"}
        spec_path.write_text(yaml.safe_dump(read_yaml(SPEC_PATH) | {"explore": explore}))
        serial_wall_s, serial_cpu_s = time_run(spec_path, serial_directory, 1)
        parallel_wall_s, parallel_cpu_s = time_run(spec_path, parallel_directory, 2)
        serial_trials = Campaign.read(serial_directory).trials
        parallel_trials = Campaign.read(parallel_directory).trials
    count, speedup = len(serial_trials), serial_wall_s / parallel_wall_s
    equal_count = sum(
        first == second for first, second in zip(serial_trials, parallel_trials, strict=True)
    )
    publish_figures(
        "workers",
        [
            BenchmarkFigure(
                "Trials a second on two workers",
                f"{count / parallel_wall_s:.1f} ({speedup:.2f} times)",
                f"{TARGET_SPEEDUP} times",
                speedup >= TARGET_SPEEDUP,
                f"{count / serial_wall_s:.1f} on one",
            ),
            BenchmarkFigure(
                "CPU a trial on two workers",
                f"{1000 * parallel_cpu_s / count:.1f} ms",
                baseline=f"{1000 * serial_cpu_s / count:.1f} ms on one",
            ),
            BenchmarkFigure(
                "Trials stored identically",
                f"{equal_count:,} of {count:,}",
                "all",
                equal_count == count,
            ),
        ],
    )


if __name__ == "__main__":
    main()
