"""The cost of storing a trial, through the Python interface.

Each trial is proposed and recorded, in two transactions, and takes no time itself. The baseline is
the same campaign in memory. On hardware evidence each transaction waits for the disk, so that
figure is the disk's.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign, Spec
from robogate_ros.domain.verdict import EvidenceSource

CASES: list[tuple[EvidenceSource, int]] = [("sim", 50_000), ("hardware", 300)]
SPEC = {"conditions": {"mass": {"range": [0.1, 0.4]}}, "explore": {"trials": 0}}


def measure_trial_time(directory: Path | None, evidence: EvidenceSource, trial_count: int) -> str:
    """Store `trial_count` trials of `evidence` in `directory`, and format the time of one."""
    with Campaign.open(directory, Spec.from_dict(SPEC), seed=0, evidence=evidence) as campaign:
        start_times = time.perf_counter(), time.process_time()
        for _ in range(trial_count):
            campaign.record(campaign.propose("certify").id, True)
        wall_s, cpu_s = time.perf_counter() - start_times[0], time.process_time() - start_times[1]
    return f"{1000 * wall_s / trial_count:.2f} ms ({1000 * cpu_s / trial_count:.2f} ms of CPU)"


def main() -> None:
    figures = []
    for evidence, trial_count in CASES:
        with tempfile.TemporaryDirectory() as directory:
            measured = measure_trial_time(Path(directory, "run"), evidence, trial_count)
        baseline = measure_trial_time(None, evidence, trial_count)
        name = f"A trial on {evidence} evidence, over {trial_count:,} trials"
        figures.append(BenchmarkFigure(name, measured, baseline=baseline))
    publish_figures("store", figures)


if __name__ == "__main__":
    main()
