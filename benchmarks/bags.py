"""The cost of scoring a bag, against only deserializing it.

The bags hold pick-and-place cycles of the simulated FR3 at its driver's rates: joints and wrench
at 1 kHz, the gripper at 15 Hz and, where stated, the controller's state at 1 kHz. rosbags writes
them. The measured time covers opening, decoding, segmenting and scoring; the baseline is rosbags'
`AnyReader` deserializing each message and doing nothing with it. Both are CPU time, the best of
three. Memory is the peak that tracemalloc reports while scoring.
"""

import struct
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags.highlevel import AnyReader

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.bag_scoring import score_bag
from robogate_ros.recordings.bags.bag import open_bag
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert
from tests.recordings.driver_messages import DriverMessageLog

PROFILE = load_profile("fr3")
CONDITIONS = {"mass": 0.4, "friction": 0.8, "size": 0.04, "grip_force": 20}
SPEC = Spec.from_dict(
    {"robot": "fr3", "conditions": {"mass": {"range": [0.1, 1]}}, "limits": {"force": 60}}
)


def simulate_cycle() -> Signals:
    """The cycle starts and ends at rest at home, so that it can be repeated."""
    with Cell(PROFILE, driver_rates=True) as cell:
        chunks = [cell.advance(0.5)]
        cell.begin(CONDITIONS, 0, ScriptedExpert())
        while not cell.finished:
            chunks.append(cell.advance(0.1))
        cell.finish()
        while not cell.at_home:
            chunks.append(cell.advance(0.1))
        return replace(Signals.concatenate([*chunks, cell.advance(0.5)]), events=())


def write_cycles(
    path: Path, cycle: Signals, cycle_count: int, storage: str, has_commands: bool
) -> Path:
    message_log = DriverMessageLog(PROFILE, "ros1" if storage == "ros1" else "jazzy")
    message_log.add_signals(cycle if has_commands else replace(cycle, command=Signals().command))
    cycle_messages, stamp_offset = message_log.messages, 4
    period_ns = round((cycle.joints.t[-1] - cycle.joints.t[0] + 0.001) * 1e9)
    message_log.messages = []
    for offset_ns in range(0, cycle_count * period_ns, period_ns):
        for received_ns, topic, type_name, payload in cycle_messages:
            stamp = struct.pack("<II", *divmod(received_ns + offset_ns, 10**9))
            restamped = payload[:stamp_offset] + stamp + payload[stamp_offset + 8 :]
            message_log.messages.append((received_ns + offset_ns, topic, type_name, restamped))
    return message_log.write_bag(path.with_suffix(".bag") if storage == "ros1" else path, storage)


def count_successes(path: Path) -> int:
    with open_bag(path) as bag:
        trials = score_bag(bag, SPEC, PROFILE, CONDITIONS).trials
        return sum(trial.assessment.outcome == "success" for trial in trials)


def deserialize_bag(path: Path) -> None:
    with AnyReader([path]) as reader:
        for connection, _, payload in reader.messages():
            reader.deserialize(payload, connection.msgtype)


def measure_cpu_seconds(function: Callable[[Path], object], path: Path) -> float:
    durations_s = []
    for _ in range(3):
        start = time.process_time()
        function(path)
        durations_s.append(time.process_time() - start)
    return min(durations_s)


def measure_peak_megabytes(path: Path) -> float:
    tracemalloc.start()
    count_successes(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    cycle, figures = simulate_cycle(), []
    cycle_duration_s = float(cycle.joints.t[-1] - cycle.joints.t[0])
    cases = [
        ("mcap", 1, True),
        ("mcap", 8, True),
        ("mcap", 8, False),
        ("sqlite3", 8, False),
        ("ros1", 8, False),
    ]
    with TemporaryDirectory() as directory:
        for index, (storage, cycle_count, has_commands) in enumerate(cases):
            path = write_cycles(
                Path(directory, f"bag{index}"), cycle, cycle_count, storage, has_commands
            )
            if count_successes(path) != cycle_count:
                raise SystemExit(f"{path.name}: not every cycle was scored a success")
            scoring_s, baseline_s = (
                measure_cpu_seconds(count_successes, path),
                measure_cpu_seconds(deserialize_bag, path),
            )
            name = f"{storage}, {cycle_count * cycle_duration_s:.0f} s"
            name += ", with commands" if has_commands else ""
            measured = f"{scoring_s:.3f} s, {scoring_s / baseline_s:.2f} of the baseline"
            figures.append(
                BenchmarkFigure(
                    name, measured, "at most 1", scoring_s <= baseline_s, f"{baseline_s:.3f} s"
                )
            )
        short_bag_mb = measure_peak_megabytes(Path(directory, "bag2"))
        long_bag_mb = measure_peak_megabytes(
            write_cycles(Path(directory, "long"), cycle, 80, "mcap", has_commands=False)
        )
    name = f"Memory for {80 * cycle_duration_s:.0f} s, against a tenth of that"
    figures.append(
        BenchmarkFigure(
            name,
            f"{long_bag_mb:.1f} MB",
            "flat",
            long_bag_mb < 1.2 * short_bag_mb,
            f"{short_bag_mb:.1f} MB",
        )
    )
    publish_figures("bags", figures)


if __name__ == "__main__":
    main()
