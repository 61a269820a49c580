"""The simulator cycles continuously, with sensor noise, and its stream goes through the watcher:
segmenter, scorer and detectors. Two cells: a UR5e with a large load margin, and a Panda certified
for loads up to half of what its weakest grasp holds. Each is certified 10 times, with other seeds.

Healthy: one continuous run of 2,000 cycles a cell. Its scored cycles are then resampled at random,
2,000 a run, for 10 runs against each of the 10 campaigns; these use one pool, so they cannot show
a fault rarer than 1 cycle in 2,000. They are run again with drops injected at 3% of cycles.
Creep: the payload grows 2% a cycle. Wear: friction shrinks 2% a cycle, and delays count from the
first true failure. Each has 4 runs a cell.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count, islice, tee
from pathlib import Path

import numpy as np
import psutil

from benchmarks.figures import BenchmarkFigure, publish_figures
from benchmarks.production import ProductionSimulator, certify_policy
from robogate_ros import Campaign, Spec
from robogate_ros.campaign.deployment.certificate import Certificate
from robogate_ros.campaign.deployment.rules import Deployment
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.signals import STREAM_NAMES, Signals, Stream
from robogate_ros.ros.watch.watcher import Watcher

CYCLE_COUNT, CAMPAIGN_COUNT, RESAMPLE_COUNT, FAULTY_RUN_COUNT = 2000, 10, 10, 4
CELLS = {"ur5e": ([0.6, 1.2], [0.05, 0.4]), "panda": ([0.5, 1.0], [0.3, 1.0])}


@dataclass(frozen=True)
class WatchedCycle:
    is_failure: bool  # the ground truth
    assessment: Assessment | None
    go: bool
    warnings: frozenset[str]
    cpu_s: float  # the watcher's


def build_spec(robot: str) -> Spec:
    friction, mass = CELLS[robot]
    conditions = {
        "friction": {"range": friction, "scale": "log"},
        "mass": {"range": mass, "scale": "log"},
        "com_offset": {"range": [0, 0.2]},
        "size": {"range": [0.03, 0.05]},
        "speed": {"range": [1, 1.5]},
        "shape": {"choices": ["box", "cylinder"]},
        "grip_force": 20,
    }
    settings = {"explore": {"trials": 0}, "limits": {"force": 60}}
    return Spec.from_dict({"robot": robot, "conditions": conditions} | settings)


def run_deployment(
    directory: Path, rng: np.random.Generator, **factors: float
) -> Iterator[WatchedCycle]:
    """Yield cycles endlessly. Each condition in `factors` is multiplied by it in every cycle."""
    with (
        tempfile.TemporaryDirectory() as output_directory,
        closing(Watcher(directory, output_directory, sim=True)) as watcher,
        closing(ProductionSimulator(watcher.spec)) as simulator,
    ):
        space = watcher.spec.space
        for cycle_index in count():
            (row,) = space.to_rows(space.sample_operating(rng, 1))
            row |= {name: row[name] * factor**cycle_index for name, factor in factors.items()}
            cpu_s = 0.0
            for signals in simulator.run_cycle(row, int(rng.integers(2**31))):
                cpu_s -= time.process_time()
                watcher.feed(signals)
                cpu_s += time.process_time()
            is_failure, warnings = (
                not simulator.ground_truth.success,
                frozenset(watcher.state.warnings),
            )
            yield WatchedCycle(is_failure, watcher.last_cycle, watcher.go, warnings, cpu_s)


def find_first_cycles(
    cycles: Iterator[WatchedCycle], *predicates: Callable[[WatchedCycle], bool]
) -> list[int]:
    """Return the index of the first cycle that satisfies each predicate."""
    first_indices: dict[int, int] = {}
    for cycle_index, cycle in enumerate(islice(cycles, 400)):
        for index, predicate in enumerate(predicates):
            if predicate(cycle):
                first_indices.setdefault(index, cycle_index)
        if len(first_indices) == len(predicates):
            return [first_indices[index] for index in range(len(predicates))]
    raise RuntimeError("the fault was not detected within 400 cycles")


def retains_go(
    certificate: Certificate, pool: list, drop_rate: float, rng: np.random.Generator
) -> bool:
    deployment = Deployment(certificate)
    for index in rng.integers(len(pool), size=CYCLE_COUNT):
        deployment.record(
            Assessment("failure", "drop") if rng.random() < drop_rate else pool[index]
        )
    return not deployment.state.withdrawn


def measure_healthy_runs(
    robot: str, directories: list[Path], rng: np.random.Generator
) -> list[BenchmarkFigure]:
    cycles = list(islice(run_deployment(directories[0], rng), CYCLE_COUNT))
    failure_count = sum(cycle.is_failure for cycle in cycles)
    scored_failure_count = sum(cycle.assessment.outcome != "success" for cycle in cycles)
    previous_warnings = [frozenset(), *(cycle.warnings for cycle in cycles)]
    warning_count = sum(
        len(cycle.warnings - old) for cycle, old in zip(cycles, previous_warnings, strict=False)
    )
    figures = [
        BenchmarkFigure(
            f"{robot}: the continuous healthy run",
            f"GO {'kept' if cycles[-1].go else 'lost'}; {failure_count} true failures, "
            f"{scored_failure_count} by the scorer, {warning_count} drift warnings",
            "GO kept",
            cycles[-1].go,
        ),
        BenchmarkFigure(
            f"{robot}: the watcher's CPU a cycle, with signals at 100 Hz",
            f"{1e3 * np.mean([cycle.cpu_s for cycle in cycles]):.0f} ms",
        ),
    ]
    certificates = [
        Certificate.of(Campaign.read(directory)) for directory in directories
    ] * RESAMPLE_COUNT
    pool = [cycle.assessment for cycle in cycles]
    for drop_rate, name in ((0.0, "healthy runs"), (0.03, "runs with 3% of drops")):
        go_count = sum(
            retains_go(certificate, pool, drop_rate, rng) for certificate in certificates
        )
        measured = f"{go_count} of {len(certificates)}"
        is_met = go_count >= 0.95 * len(certificates)
        figures.append(
            BenchmarkFigure(f"{robot}: {name} that keep GO", measured, "at least 95%", is_met)
        )
    return figures


def measure_faulty_runs(
    robot: str, directories: list[Path], rng: np.random.Generator
) -> list[BenchmarkFigure]:
    def is_withdrawn(cycle: WatchedCycle) -> bool:
        return not cycle.go

    def has_failed(cycle: WatchedCycle) -> bool:
        return cycle.is_failure

    def has_warning(cycle: WatchedCycle) -> bool:
        return bool(cycle.warnings) or not cycle.go

    lead_times, warnings, withdrawals, losses = [], [], [], []
    for directory in directories[:FAULTY_RUN_COUNT]:
        withdrawal_index, failure_index = find_first_cycles(
            run_deployment(directory, rng, mass=1.02), is_withdrawn, has_failed
        )
        lead_times.append(failure_index - withdrawal_index)
        wear_cycles, wear_cycles_copy = tee(run_deployment(directory, rng, friction=0.98))
        withdrawal_index, failure_index, warning_index = find_first_cycles(
            wear_cycles, is_withdrawn, has_failed, has_warning
        )
        losses.append(
            sum(cycle.is_failure for cycle in islice(wear_cycles_copy, withdrawal_index + 1))
        )
        warnings.append(warning_index - failure_index)
        withdrawals.append(withdrawal_index - failure_index)
    return [
        BenchmarkFigure(
            f"{robot}: creep, cycles from withdrawal to the first failure",
            format_range(lead_times),
            "above 0 in every run",
            min(lead_times) > 0,
        ),
        BenchmarkFigure(f"{robot}: wear, cycles to a warning", format_range(warnings)),
        BenchmarkFigure(f"{robot}: wear, cycles to withdrawal", format_range(withdrawals)),
        BenchmarkFigure(f"{robot}: wear, true failures until then", format_range(losses)),
    ]


def measure_memory(directory: Path) -> BenchmarkFigure:
    """Replay one recorded cycle repeatedly, with increasing timestamps."""
    with (
        tempfile.TemporaryDirectory() as output_directory,
        closing(Watcher(directory, output_directory, sim=True)) as watcher,
        closing(ProductionSimulator(watcher.spec)) as simulator,
    ):
        chunks = list(simulator.run_cycle({"mass": 0.35, "friction": 0.8}, 0))
        period = chunks[-1].joints.t[-1] - chunks[0].joints.t[0] + 0.01
        resident_mb = []
        for cycle_index in range(CYCLE_COUNT):
            for signals in chunks:
                watcher.feed(shift_signals(signals, cycle_index * period))
            resident_mb.append(psutil.Process().memory_info().rss / 1e6)
        assert watcher.state.cycles >= CYCLE_COUNT - 1
    growth_mb = resident_mb[-1] - resident_mb[CYCLE_COUNT // 10]
    return BenchmarkFigure(
        "Memory gained from cycle 200 to 2,000", f"{growth_mb:.2f} MB", "flat", growth_mb < 1
    )


def shift_signals(signals: Signals, offset_s: float) -> Signals:
    streams = {name: getattr(signals, name) for name in STREAM_NAMES}
    return Signals(
        **{name: Stream(stream.t + offset_s, stream.values) for name, stream in streams.items()},
        events=tuple(replace(event, t=event.t + offset_s) for event in signals.events),
    )


def format_range(values: list[int]) -> str:
    return f"{np.mean(values):.0f} ({min(values)} to {max(values)})"


def main() -> None:
    rng, figures = np.random.default_rng(0), []
    for robot in CELLS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directories = [
                certify_policy(build_spec(robot), Path(temporary_directory, str(seed)), seed)
                for seed in range(CAMPAIGN_COUNT)
            ]
            assert all(
                Campaign.read(directory).verdict().decision == "GO" for directory in directories
            )
            # Measured first, or it would only reuse memory that the other runs have freed.
            figures += [] if figures else [measure_memory(directories[0])]
            figures += measure_healthy_runs(robot, directories, rng) + measure_faulty_runs(
                robot, directories, rng
            )
    publish_figures("deployment", figures)


if __name__ == "__main__":
    main()
