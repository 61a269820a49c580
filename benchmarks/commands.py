"""Whole commands, from starting Python to its exit, at a typical size and at ten times that.

Times are CPU seconds: the minimum of three runs where one takes under a second, or else one run.
The campaigns hold certify trials with six conditions, each with a scorer's assessment and eight
measures. The tables have eight conditions, and `fit` cross-validates in five folds. The bags are
those of `bags`, without commands. The baseline starts Python and imports NumPy and pydantic (for
`--help`, click). For commands that run the simulator it adds the bare physics of as many trials,
timed on twenty. `run` from the start is in `workers` and `scale`, and `report` has its own table.
"""

import csv
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from scipy.special import expit

from benchmarks import bags
from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign, Spec
from robogate_ros.domain.assessment import Assessment
from sim_bridge.bench import Bench, Job

SIX_CONDITIONS = {f"x{index}": {"range": [0, 1]} for index in range(6)}
GRASP_CONDITIONS = {"mass": {"range": [0.1, 1.0]}, "friction": {"range": [0.3, 1.2]}}
PYTHON_LOOP = """
import sys, tempfile
from robogate_ros import Campaign, Spec
with tempfile.TemporaryDirectory() as out, Campaign.open(out, Spec.load(sys.argv[1])) as campaign:
    for _ in range(int(sys.argv[2])):
        trial = campaign.propose("certify")
        campaign.record(trial.id, trial.id % 13 > 0)
        campaign.verdict()
"""


@dataclass(frozen=True)
class CommandCase:
    name: str
    arguments: list[object]  # of robogate, or of Python after "-c"
    target: float | None = None  # s
    simulated_trial_count: int = 0


def measure_cpu_seconds(*arguments: object) -> float:
    def get_child_cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times: list[float] = []
    while len(times) < 3 and min(times, default=0) < 1:
        start = get_child_cpu_seconds()
        process = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True)
        if process.returncode not in (0, 3, 4):
            raise SystemExit(process.stderr.decode())
        times.append(get_child_cpu_seconds() - start)
    return min(times)


def write_json(path: Path, **keys: object) -> Path:
    path.write_text(json.dumps(keys))  # JSON is YAML too
    return path


def write_table(path: Path, columns: dict[str, np.ndarray]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def create_campaign(directory: Path, trial_count: int, rate: float = 0.97) -> Path:
    rng = np.random.default_rng(round(100 * rate))
    with Campaign.open(
        directory, Spec.from_dict({"conditions": SIX_CONDITIONS}), seed=0
    ) as campaign:
        for trial in campaign.propose_batch(trial_count, "certify"):
            measures = {f"m{index}": value for index, value in enumerate(rng.random(8).tolist())}
            assessment = Assessment("success", measures=measures)
            campaign.record(trial.id, rng.random() < rate, assessment=assessment)
    return directory


def build_reader_cases(directory: Path, scale: int) -> Iterator[CommandCase]:
    rng, object_count, trial_count, row_count = (
        np.random.default_rng(scale),
        500 * scale,
        400 * scale,
        1000 * scale,
    )
    write_table(
        directory / "objects.csv",
        {name: rng.random(object_count).round(4) for name in list(SIX_CONDITIONS)[:4]},
    )
    spec = write_json(directory / "six.yaml", conditions=SIX_CONDITIONS, catalogue="objects.csv")
    yield CommandCase(f"`plan`, {object_count:,} objects", ["plan", spec])
    yield CommandCase(
        f"Python: propose, record and verdict, {trial_count:,} trials",
        ["-c", PYTHON_LOOP, spec, trial_count],
    )
    new, old = (
        create_campaign(directory / "new", trial_count),
        create_campaign(directory / "old", trial_count, 0.9),
    )
    yield CommandCase(f"`status`, {trial_count:,} trials", ["status", new], target=1.0)
    yield CommandCase(f"`export`, {trial_count:,} trials", ["export", new])
    yield CommandCase(
        f"`label`, {trial_count:,} trials", ["label", new, 7, "void", "--reason", "a test"]
    )
    yield CommandCase(
        f"`compare`, {trial_count:,} stored pairs", ["compare", old, new, "--out", directory / "vs"]
    )
    values = rng.random((8, row_count)).round(5)
    success = rng.random(row_count) < expit(8 * (0.4 + values[1] * values[2] - values[0]))
    path = write_table(
        directory / "t.csv", {**dict(zip("abcdefgh", values, strict=True)), "ok": success}
    )
    yield CommandCase(f"`fit`, {row_count:,} rows", ["fit", path, "--out", directory / "fit"])


def build_bag_cases(directory: Path, scale: int) -> Iterator[CommandCase]:
    cycle, cycle_count = bags.one_cycle(), 4 * scale
    bag = bags.write(directory / "bag", cycle, cycle_count, "mcap", commands=False)
    size = f"{cycle_count * np.ptp(cycle.joints.t):.0f} s at 1 kHz"
    yield CommandCase(f"`score`, {size}", ["score", bag])
    yield CommandCase(f"`doctor --bag`, {size}", ["doctor", "--bag", bag])


def build_simulator_cases(directory: Path, scale: int) -> Iterator[CommandCase]:
    rng, scenario_count, trials_per_speed = np.random.default_rng(scale), 30 * scale, 2 * scale
    (directory / "twin.py").write_text("from sim_bridge.expert import ScriptedExpert")
    spec = write_json(directory / "grasp.yaml", conditions=GRASP_CONDITIONS)
    twin = write_json(
        directory / "twin.yaml", conditions=GRASP_CONDITIONS, policy="twin.py:ScriptedExpert"
    )
    masses = rng.uniform(0.1, 1, scenario_count)
    scenarios = [{"name": f"{mass} kg", "conditions": {"mass": mass}} for mass in masses.tolist()]
    suite = write_json(directory / "suite.yaml", scenarios=scenarios)
    yield CommandCase(
        f"`suite`, {scenario_count} scenarios", ["suite", spec, suite], None, scenario_count
    )
    arguments = ["sweep", twin, "--trials", trials_per_speed]
    yield CommandCase(
        f"`sweep`, {14 * trials_per_speed} trials", arguments, None, 14 * trials_per_speed
    )


def build_single_cases(directory: Path) -> Iterator[CommandCase]:
    spec = write_json(directory / "run.yaml", conditions=GRASP_CONDITIONS, explore={"trials": 30})
    run = ["run", spec, "--out", directory / "run", "--seed", 0]
    measure_cpu_seconds("-m", "robogate_ros", *run)
    yield CommandCase("`run` of a finished campaign", run)
    yield CommandCase("`replay`", ["replay", directory / "run", 20], simulated_trial_count=1)
    yield CommandCase(
        "`status`, 50,000 trials", ["status", create_campaign(directory / "large", 50_000)]
    )
    yield CommandCase("`export`, 50,000 trials", ["export", directory / "large"])


def measure_trial_seconds() -> float:
    with Bench(Spec.from_dict({"conditions": GRASP_CONDITIONS})) as bench:
        start = time.process_time()
        for seed in range(20):
            bench.simulate_episode(Job({"mass": 0.1 + 0.045 * seed}, seed))
        return (time.process_time() - start) / 20


def build_cases(root: Path) -> Iterator[CommandCase]:
    yield from build_single_cases(root)
    for build_scaled_cases in (build_reader_cases, build_bag_cases, build_simulator_cases):
        sizes = (build_scaled_cases(Path(mkdtemp(dir=root)), scale) for scale in (1, 10))
        for pair in zip(*sizes, strict=True):
            yield from pair


def measure_case(case: CommandCase, baseline: float) -> BenchmarkFigure:
    python = [] if case.arguments[0] == "-c" else ["-m", "robogate_ros"]
    seconds, target = measure_cpu_seconds(*python, *case.arguments), case.target
    measured = f"{seconds:.2f} s ({seconds / baseline:.1f}x)"
    met = None if target is None else seconds <= target
    return BenchmarkFigure(
        case.name, measured, f"{target:g} s" if target else "", met, f"{baseline:.2f} s"
    )


def main() -> None:
    import_seconds = measure_cpu_seconds("-c", "import numpy; from pydantic import BaseModel")
    trial = measure_trial_seconds()
    figures = [
        measure_case(
            CommandCase("`--help`", ["--help"], 0.3), measure_cpu_seconds("-c", "import click")
        )
    ]
    with TemporaryDirectory() as directory:
        for case in build_cases(Path(directory)):
            figures.append(measure_case(case, import_seconds + case.simulated_trial_count * trial))
    publish_figures("commands", figures)


if __name__ == "__main__":
    main()
