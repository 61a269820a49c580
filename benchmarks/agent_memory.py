"""The agent's memory over an hour of three topics at 1 kHz, with trials back to back.

The hour is replayed as fast as the agent consumes it. Each figure is the largest resident size of
the two processes together, in the second ten minutes and in the last ten.
"""

import tempfile
from pathlib import Path

from benchmarks.agent_rig import ReplayProcess, run_agent, write_spec
from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.live.dds_domain import enter_simulation_domain

INTERVAL_MS = 600_000
INTERVAL_COUNT = 6
MAX_GROWTH_FACTOR = 1.1


def main():
    peak_bytes = [0] * INTERVAL_COUNT
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        enter_simulation_domain(),
        ReplayProcess(is_fast=True) as replay,
    ):
        spec, output_directory = (
            write_spec(Path(temporary_directory), 10_000),
            Path(temporary_directory, "run"),
        )
        with run_agent(spec, output_directory, "--recordings-gb", "0.05") as (processes, sequencer):
            while (interval := replay.elapsed_ms.value // INTERVAL_MS) < INTERVAL_COUNT:
                sequencer.run_cycle(replay)
                resident_bytes = sum(process.memory_info().rss for process in processes)
                peak_bytes[interval] = max(peak_bytes[interval], resident_bytes)
            trial_count = sequencer.state["trial_id"]
    early_mb, late_mb = peak_bytes[1] / 1e6, peak_bytes[-1] / 1e6
    figure = BenchmarkFigure(
        f"Memory after an hour ({trial_count} trials)",
        f"{late_mb:.0f} MB",
        f"{MAX_GROWTH_FACTOR} times",
        late_mb <= MAX_GROWTH_FACTOR * early_mb,
        f"{early_mb:.0f} MB after 20 minutes",
    )
    publish_figures("agent_memory", [figure])


if __name__ == "__main__":
    main()
