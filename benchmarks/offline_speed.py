"""CPU time of ranking and auditing. CI-MSE is computed on 50 episodes of 300 frames, with chunks of
25 steps of 8 numbers and 40% of the frames critical. The baselines ensemble with NumPy and call a
DTW library at each critical frame, and must give the same median. The audit is the whole command,
reading and writing included, on 10,000 episodes of about 100 frames with every signal, made by
stretching and perturbing 50 recorded ones.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dtw
import numpy as np
from dtaidistance import dtw_ndim

from benchmarks.demonstrations import (
    PlaybackPolicy,
    build_pose_dataset,
    plan_actions,
    record_episode,
    sample_scenes,
)
from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.units import BYTES_PER_GB, US_PER_S
from robogate_ros.offline import ci_mse
from robogate_ros.offline.chunk_errors import ChunkExecution, ChunkPredictions
from robogate_ros.offline.signals.motion import resample_series
from robogate_ros.recordings.demonstrations.dataset import Demonstration
from robogate_ros.recordings.demonstrations.robomimic import write_robomimic
from sim_bridge.cell import Cell
from sim_bridge.policy import ACTION_PERIOD

EPISODE_COUNT, FRAME_COUNT, CHUNK_LENGTH, DIMENSION = 50, 300, 25, 8
RECORDED_EPISODE_COUNT = 50
AUDIT_EPISODE_COUNT = 10_000

EpisodeArrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # chunks, actions and critical mask
DtwFunction = Callable[[np.ndarray, np.ndarray], float]


def align_with_dtw_python(predicted: np.ndarray, target: np.ndarray) -> float:
    band = {"window_type": "sakoechiba", "window_args": {"window_size": 1}}
    alignment = dtw.dtw(predicted, target, "sqeuclidean", step_pattern="symmetric1", **band)
    return alignment.distance / len(alignment.index1)


def align_with_dtaidistance(predicted: np.ndarray, target: np.ndarray) -> float:
    # dtaidistance's window of 2 is a band of half-width 1.
    path, distance = dtw_ndim.warping_path(
        predicted, target, window=2, use_c=True, include_distance=True
    )
    return distance**2 / len(path)


def compute_baseline_ci_mse(episodes: list[EpisodeArrays], align_chunks: DtwFunction) -> float:
    """Ensemble with NumPy, and call `align_chunks` at each critical frame."""
    errors = []
    for chunks, actions, critical in episodes:
        ensembled, counts = np.zeros(chunks.shape), np.zeros((FRAME_COUNT, CHUNK_LENGTH, 1))
        for age in range(8):
            ensembled[age:, : CHUNK_LENGTH - age] += chunks[: FRAME_COUNT - age, age:]
            counts[age:, : CHUNK_LENGTH - age] += 1
        ensembled /= counts
        errors += [
            align_chunks(ensembled[t, : FRAME_COUNT - t], actions[t : t + CHUNK_LENGTH]) / DIMENSION
            for t in np.flatnonzero(critical)
        ]
    return np.median(errors)


def measure_cpu_time(function: Callable[[], float]) -> tuple[float, float]:
    """Return the result of `function`, and its minimum CPU time over three runs in seconds."""
    durations_s = []
    for _ in range(3):
        start_s = time.process_time()
        result = function()
        durations_s.append(time.process_time() - start_s)
    return result, min(durations_s)


def measure_ci_mse(rng: np.random.Generator) -> Iterator[BenchmarkFigure]:
    actions = rng.normal(size=(EPISODE_COUNT, FRAME_COUNT, DIMENSION)).cumsum(axis=1)
    predicted_frames = np.arange(FRAME_COUNT)[:, None] + np.arange(CHUNK_LENGTH) + 1
    predicted_frames = np.minimum(predicted_frames, FRAME_COUNT - 1)
    chunks = np.ascontiguousarray(rng.normal(actions[:, predicted_frames]))
    critical = np.tile(np.arange(FRAME_COUNT) % 150 >= 90, (EPISODE_COUNT, 1))
    episodes = list(zip(chunks, actions, critical, strict=True))

    def compute_pooled_ci_mse() -> float:
        predictions = ChunkPredictions(
            chunks.reshape(-1, CHUNK_LENGTH, DIMENSION),
            actions.reshape(-1, DIMENSION),
            [FRAME_COUNT] * EPISODE_COUNT,
        )
        return np.median(predictions.compute_critical_errors(critical.ravel(), ChunkExecution())[1])

    def convert_to_us_per_frame(duration_s: float) -> float:
        return duration_s * US_PER_S / critical.sum()

    value, pooled_s = measure_cpu_time(compute_pooled_ci_mse)
    baselines = {"dtw-python": align_with_dtw_python, "dtaidistance in C": align_with_dtaidistance}
    for name, align_chunks in baselines.items():
        baseline_value, baseline_s = measure_cpu_time(
            partial(compute_baseline_ci_mse, episodes, align_chunks)
        )
        np.testing.assert_allclose(value, baseline_value)
        speedup = baseline_s / pooled_s
        yield BenchmarkFigure(
            f"CI-MSE against {name}",
            f"{speedup:.1f} times faster ({convert_to_us_per_frame(pooled_s):.1f} µs a frame)",
            "20 times",
            speedup >= 20,
            f"{convert_to_us_per_frame(baseline_s):.0f} µs",
        )
    _, per_episode_s = measure_cpu_time(lambda: sum(ci_mse(*episode) for episode in episodes))
    yield BenchmarkFigure(
        "`ci_mse`, called on one episode at a time",
        f"{convert_to_us_per_frame(per_episode_s):.1f} µs a frame",
    )


def generate_perturbed_episodes(
    source_episodes: list[Demonstration], rng: np.random.Generator
) -> Iterator[Demonstration]:
    for index in range(AUDIT_EPISODE_COUNT):
        source = source_episodes[index % len(source_episodes)]
        frame_count = round(len(source) * rng.uniform(0.9, 1.1))
        fields = {
            name: rng.normal(resample_series(values, frame_count), 1e-4).astype(np.float32)
            for name, values in source.fields.items()
        }
        yield Demonstration(f"demo_{index}", "", ACTION_PERIOD * np.arange(frame_count), fields)


def measure_audit(rng: np.random.Generator) -> Iterator[BenchmarkFigure]:
    with Cell(load_profile("ur5e")) as cell:
        episodes = [
            record_episode(cell, scene, PlaybackPolicy(plan_actions(cell, scene, rng)))
            for scene in sample_scenes(rng, RECORDED_EPISODE_COUNT)
        ]
    with TemporaryDirectory() as directory:
        path, output_directory = Path(directory, "demos.hdf5"), Path(directory, "out")
        columns = build_pose_dataset(episodes).columns
        write_robomimic(path, generate_perturbed_episodes(episodes, rng), columns, {})
        command = [sys.executable, "-m", "robogate_ros", "audit", path, "--out", output_directory]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"robogate audit ended with wait status {status}, expected 0")
    cpu_s, memory_gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / BYTES_PER_GB
    yield BenchmarkFigure("Audit of 10,000 episodes, CPU", f"{cpu_s:.0f} s", "60 s", cpu_s < 60)
    yield BenchmarkFigure(
        "Audit of 10,000 episodes, memory", f"{memory_gb:.2f} GB", "2 GB", memory_gb < 2
    )


def main() -> None:
    rng = np.random.default_rng(0)
    publish_figures("offline_speed", [*measure_ci_mse(rng), *measure_audit(rng)])


if __name__ == "__main__":
    main()
