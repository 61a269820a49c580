"""The cost of reading a cell's own signals, and of waiting for its success detector.

**Decoding.** 20 s of `ur_msgs/IOStates` at 500 Hz, with noise on an analogue input so that no two
messages are equal, in batches of 45 ms. The baseline is rosbags deserializing each message and
doing nothing with it. **Monitoring.** 100 cycles of 5 s at 50 Hz, in chunks of 45 ms, against the
same cycles with no detector. Both are CPU time, the best of three. **Blocked detector.** The 99.9th
percentile of the wall time for one chunk, while a Python detector never returns.
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.raw import merge_batches
from tests.monitoring import plc_cell
from tests.monitoring.idle_arm import split_into_chunks
from tests.recordings.signal_messages import IO_STATES, SignalMessageLog, build_io_fields

DURATION_MS, POLL_PERIOD_MS = 20_000, 45
CYCLE_COUNT = 100
MAX_MONITORING_RATIO = 1.2
MAX_CHUNK_TIME_S = 0.02  # the limit of an alarm's latency
BLOCKED_DETECTOR = "class Blocked:\n def detect_outcome(self, episode):\n  while True: pass\n"


def measure_cpu_time(run: Callable[[], object]) -> float:
    durations = []
    for _ in range(3):
        start_time = time.process_time()
        run()
        durations.append(time.process_time() - start_time)
    return min(durations)


def measure_decoding() -> BenchmarkFigure:
    log, rng = SignalMessageLog(plc_cell.PROFILE), np.random.default_rng(0)
    for time_ms in range(0, DURATION_MS, 2):
        fields = build_io_fields(3 * (time_ms // 2000 % 2), voltage=rng.normal())
        pins = fields["digital_in_states"]
        log.add_joint_state(time_ms)
        log.add_message(time_ms, "/io", IO_STATES, digital_out_states=pins, **fields)
    batches = log.build_batches()
    payloads = [batch.payloads[0] for batch in batches if batch.topic == "/io"]
    polls = [
        merge_batches(batches[index : index + POLL_PERIOD_MS])
        for index in range(0, len(batches), POLL_PERIOD_MS)
    ]

    def decode_polls(signals: dict[str, BooleanSignal]) -> None:
        assembler = SignalAssembler(log.profile)
        assembler.set_boolean_signals(signals)
        for poll in polls:
            assembler.assemble_signals(poll)

    signal = BooleanSignal(topic="/io", field="digital_in_states[3].state")
    cpu_s = measure_cpu_time(lambda: decode_polls({"busy": signal}))
    cpu_s -= measure_cpu_time(lambda: decode_polls({}))
    baseline_s = measure_cpu_time(
        lambda: all(log.typestore.deserialize_cdr(payload, IO_STATES) for payload in payloads)
    )
    return BenchmarkFigure(
        "Decoding one pin at 500 Hz",
        f"{1e6 * cpu_s / len(payloads):.1f} µs each, {1e3 * cpu_s / DURATION_MS:.1%} of a core",
        "at most the baseline",
        cpu_s <= baseline_s,
        f"{1e6 * baseline_s / len(payloads):.1f} µs",
    )


def measure_chunk_times(spec: Spec, chunks: list[Signals]) -> list[float]:
    durations = []
    with plc_cell.open_monitor(spec) as monitor:
        monitor.wait_for_detector()
        monitor.enable_real_time(time.monotonic)
        for chunk in chunks:
            start_time = time.perf_counter()
            monitor.process_signals(chunk)
            durations.append(time.perf_counter() - start_time)
    return durations


def measure_monitoring() -> list[BenchmarkFigure]:
    seated = plc_cell.build_seated_levels([True] * CYCLE_COUNT)
    signals = plc_cell.build_cell_signals(CYCLE_COUNT, seated)
    chunks = split_into_chunks(signals, POLL_PERIOD_MS / 1e3)
    plain_spec = plc_cell.build_spec(success_detector=None)
    cpu_s, baseline_s = (
        measure_cpu_time(lambda spec=spec: measure_chunk_times(spec, chunks))
        for spec in (plc_cell.build_spec(), plain_spec)
    )
    with TemporaryDirectory() as directory:
        path = Path(directory, "detector.py")
        path.write_text(BLOCKED_DETECTOR)
        blocked_s, plain_s = (
            np.percentile(measure_chunk_times(spec, chunks), 99.9)
            for spec in (plc_cell.build_spec({"object": f"{path}:Blocked"}), plain_spec)
        )
    return [
        BenchmarkFigure(
            "Monitoring with a topic detector",
            f"{cpu_s:.2f} s, {cpu_s / baseline_s:.2f} of the baseline",
            f"at most {MAX_MONITORING_RATIO}",
            cpu_s <= MAX_MONITORING_RATIO * baseline_s,
            f"{baseline_s:.2f} s",
        ),
        BenchmarkFigure(
            "One chunk beside a blocked detector",
            f"{1e3 * blocked_s:.1f} ms",
            f"under {1e3 * MAX_CHUNK_TIME_S:.0f} ms",
            blocked_s < MAX_CHUNK_TIME_S,
            f"{1e3 * plain_s:.1f} ms",
        ),
    ]


if __name__ == "__main__":
    publish_figures("cell_signals", [measure_decoding(), *measure_monitoring()])
