"""The agent beside a cell that publishes joints, wrench and commands at 1 kHz each, on loopback.

The cell replays a simulated trial on an FR3, one message at a time. CPU is that of both of the
agent's processes over ten trials back to back, with scoring, storing, refitting and recording.
The baseline is an rclpy node that subscribes to the same topics and does nothing. Lost messages
are gaps in the stamps of the trials' recordings. Latency runs from the publishing of one wrench
sample over the force limit to a subscriber's callback for the alarm, during trials and then while
the risk model is refitted to 3,000 trials, which a correction of the first trial forces each time.
The camera case repeats the trials and the alarms while a fourth topic's raw 640x480 images at 30 Hz
are recorded as clips. It needs two idle cores.
"""

import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import psutil
from geometry_msgs.msg import WrenchStamped
from mcap.reader import make_reader
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from benchmarks.agent_camera import CAMERA_RATE_HZ, CAMERA_TOPIC, run_camera
from benchmarks.agent_rig import (
    PROCESS_CONTEXT,
    TOPICS_BY_ROLE,
    ReplayProcess,
    run_agent,
    write_spec,
)
from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.spec import Spec
from robogate_ros.live.dds_domain import enter_simulation_domain
from robogate_ros.recordings.video.codec import read_clip
from robogate_ros.ros.runtime import SENSOR_QOS, open_node, spin_for_duration

TRIAL_COUNT = 10
BASELINE_DURATION_S = 20
SPIKE_COUNT = 200  # in a trial, and again during a refit
STORED_TRIAL_COUNT = 3000
OUTAGE_COUNT = 20


def get_cpu_seconds(processes):
    return np.array([sum(process.cpu_times()[:2]) for process in processes])


def run_idle_subscriber(ready_event):
    types_by_role = {"joints": JointState, "wrench": WrenchStamped, "command": Float64MultiArray}
    with open_node("idle") as node:
        for role, topic in TOPICS_BY_ROLE.items():
            node.create_subscription(types_by_role[role], topic, lambda _: None, SENSOR_QOS)
        spin_for_duration(node, 3)
        ready_event.set()
        node.executor.spin()


def measure_baseline_load():
    ready_event = PROCESS_CONTEXT.Event()
    process = PROCESS_CONTEXT.Process(target=run_idle_subscriber, args=(ready_event,), daemon=True)
    process.start()
    ready_event.wait()
    processes = [psutil.Process(process.pid)]
    initial_cpu_s = get_cpu_seconds(processes)
    time.sleep(BASELINE_DURATION_S)
    load = (get_cpu_seconds(processes) - initial_cpu_s).sum() / BASELINE_DURATION_S
    process.terminate()
    process.join()
    return load


def measure_agent_loads(replay, directory, **sections):
    spec = write_spec(directory, 100, **sections)
    with run_agent(spec, directory / "cpu") as (processes, sequencer):
        for _ in range(2):  # the first trials load the libraries
            sequencer.run_cycle(replay)
        initial_cpu_s, start_time = get_cpu_seconds(processes), time.monotonic()
        for _ in range(TRIAL_COUNT):
            sequencer.run_cycle(replay)
        return (get_cpu_seconds(processes) - initial_cpu_s) / (time.monotonic() - start_time)


def count_messages(directory):
    """Return the number of recorded messages, and the number of lost ones by role."""
    received_count, lost_counts = 0, Counter()
    for path in directory.glob("*.mcap"):
        payloads = defaultdict(list)
        with path.open("rb") as file:
            for _, channel, message in make_reader(file).iter_messages():
                payloads[channel.topic].append(message.data)
        for role in ("joints", "wrench"):
            stamps = np.array(
                [np.frombuffer(payload, "<u4", 2, 4) for payload in payloads[TOPICS_BY_ROLE[role]]]
            )
            sent_count = round(np.ptp(stamps.astype(np.int64) @ [10**9, 1]) / 1e6) + 1
            lost_counts[role] += sent_count - len(stamps)
        # Commands have no stamps, and both ends of a trial may fall inside a millisecond.
        lost_counts["command"] += max(0, sent_count - len(payloads[TOPICS_BY_ROLE["command"]]) - 1)
        received_count += sum(map(len, payloads.values()))
    return received_count, lost_counts


def measure_spike_latency(replay, sequencer):
    replay.inject_spike()
    sequencer.wait_until(lambda: sequencer.alarm_time > replay.spike_time.value > 0, timeout_s=10)
    return sequencer.alarm_time - replay.spike_time.value


def measure_latencies(replay, directory):
    spec, rng = write_spec(directory, 100_000), np.random.default_rng(0)
    lhs_spec = Spec.load(spec).replace(explore={"trials": 100_000, "sampler": "lhs"})
    with Campaign.open(directory / "latency", lhs_spec) as campaign:
        for trial in campaign.propose_batch(STORED_TRIAL_COUNT):
            is_success = 40 * trial.conditions["friction"] > 9.81 * trial.conditions["mass"]
            campaign.record(trial.id, success=is_success, measures={"peak_force": 1.0})
    trial_latencies, refit_latencies = [], []
    with run_agent(spec, directory / "latency") as (_, sequencer):
        while len(refit_latencies) < SPIKE_COUNT and len(trial_latencies) < 2 * SPIKE_COUNT:
            sequencer.start_trial()
            time.sleep(rng.uniform(0.15, 0.2))
            trial_latencies.append(measure_spike_latency(replay, sequencer))
            sequencer.correct_trial(1, success=len(trial_latencies) % 2)
            sequencer.abort_trial()
            time.sleep(rng.uniform(0.05, 0.3))
            latency = measure_spike_latency(replay, sequencer)
            # The phase changes when the refit is over and the next proposal is published.
            if sequencer.state["trial.phase"] == "running":
                refit_latencies.append(latency)
    return np.array(trial_latencies) * 1e3, np.array(refit_latencies) * 1e3


def measure_camera_figures(replay, directory):
    directory.mkdir()
    recording, rng, latencies = {"topics": [CAMERA_TOPIC]}, np.random.default_rng(0), []
    with run_camera():
        load = measure_agent_loads(replay, directory, recording=recording).sum()
        spec = write_spec(directory, 100_000, recording=recording)
        with run_agent(spec, directory / "latency") as (_, sequencer):
            while len(latencies) < SPIKE_COUNT:
                sequencer.start_trial()
                time.sleep(rng.uniform(0.15, 0.2))
                latencies.append(measure_spike_latency(replay, sequencer))
                sequencer.abort_trial()
    received_count, lost_counts = count_messages(directory / "cpu" / "recordings")
    clips = [read_clip(path) for path in (directory / "cpu" / "recordings").glob("*.webm")]
    frame_count, duration_s = sum(map(len, clips)), sum(clip[-1].t for clip in clips)
    # A clip's first frame is moved to t = 0, so gaps are counted from its second.
    sent_count = sum(round((clip[-1].t - clip[1].t) * CAMERA_RATE_HZ) + 2 for clip in clips)
    byte_count = sum(len(frame.data) for clip in clips for frame in clip)
    mb_per_minute = 60 * byte_count / duration_s / 1e6
    return [
        build_loss_figure("Messages lost with a camera", received_count, lost_counts),
        build_latency_figure("with a camera", np.array(latencies) * 1e3),
        BenchmarkFigure(
            f"Images in the {len(clips)} clips",
            f"{frame_count:,} of {sent_count:,}, {mb_per_minute:.0f} MB a minute",
        ),
        BenchmarkFigure("CPU with a camera", f"{load:.1%} of a core"),
    ]


def measure_outage_delay_ms(replay, directory):
    spec, delays = write_spec(directory, 0, "hardware"), []
    with Campaign.open(directory / "go", Spec.load(spec)) as campaign:
        while not campaign.finished:
            campaign.record(campaign.propose().id, success=True, measures={"peak_force": 1.0})
    with run_agent(spec, directory / "go") as (_, sequencer):
        for _ in range(OUTAGE_COUNT):
            sequencer.clear_until_go()
            replay.is_silent.value = 1
            sequencer.wait_until(lambda: not sequencer.go)
            delays.append(time.monotonic() - replay.last_send_time.value)
            replay.is_silent.value = 0
    return 1e3 * max(delays)


def build_loss_figure(name, received_count, lost_counts):
    lost_count = lost_counts.total()
    details = "".join(f", {role} {count}" for role, count in lost_counts.items() if count)
    measured = f"{lost_count} of {received_count + lost_count:,}{details}"
    return BenchmarkFigure(name, measured, "0", lost_count == 0)


def build_latency_figure(name, latencies_ms):
    median, p99 = np.percentile(latencies_ms, [50, 99])
    measured = f"{p99:.1f} ms (median {median:.1f}, {len(latencies_ms)} alarms)"
    return BenchmarkFigure(f"Alarm latency {name}, 99th percentile", measured, "20 ms", p99 <= 20)


def main():
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        enter_simulation_domain(),
        ReplayProcess() as replay,
    ):
        directory = Path(temporary_directory)
        campaign_load, monitor_load = measure_agent_loads(replay, directory)
        baseline_load = measure_baseline_load()
        received_count, lost_counts = count_messages(directory / "cpu" / "recordings")
        trial_latencies, refit_latencies = measure_latencies(replay, directory)
        max_delay_ms = measure_outage_delay_ms(replay, directory)
        camera_figures = measure_camera_figures(replay, directory / "camera")
    load = campaign_load + monitor_load
    publish_figures(
        "agent",
        [
            BenchmarkFigure(
                "CPU against an idle subscriber",
                f"{load / baseline_load:.2f} times, "
                f"{load:.1%} of a core ({monitor_load:.1%} monitor)",
                "0.5 times",
                load <= baseline_load / 2,
                f"{baseline_load:.1%} of a core",
            ),
            build_loss_figure("Messages lost", received_count, lost_counts),
            build_latency_figure("in a trial", trial_latencies),
            build_latency_figure("during a refit", refit_latencies),
            BenchmarkFigure(
                f"From the last sample to `go` false, slowest of {OUTAGE_COUNT} silences",
                f"{max_delay_ms:.0f} ms",
                "200 ms",
                max_delay_ms <= 200,
            ),
            *camera_figures,
        ],
    )


if __name__ == "__main__":
    main()
