"""Runs the user's own success detector in a worker process, whose failures are abstentions."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from robogate_ros.domain.cell_sections import ObjectDetectorSection
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES
from robogate_ros.monitoring.events import TrialEnded
from robogate_ros.scoring.detectors.detector import DetectedOutcome, Episode
from robogate_ros.system.object_loader import load_object
from robogate_ros.system.worker import WorkerChannel, WorkerDied, WorkerProcess, serve_object

LOAD_TIMEOUT_S = 50.0  # below the timeout of a request to the monitor process
MAX_QUEUED_EPISODES = 3
MAX_EPISODE_SAMPLES = 1_000_000  # of the joints: 1,000 s at 1 kHz
MAX_REASON_LENGTH = 300
_NICENESS = 5  # so that the detector does not take the monitor's processor

# A picklable function that returns an episode's images. It is called in the worker process.
ImageLoader = Callable[[], Mapping[str, Any]]


class ObjectResolver:
    """The `OutcomeResolver` of a Python detector. A thread makes all calls to its process.

    Args:
        section: The spec's `success_detector`.
        task: Gives the failure modes that the detector may report.
        get_image_loader: Returns the loader of a finished trial's images.
    """

    def __init__(
        self,
        section: ObjectDetectorSection,
        task: TaskDefinition,
        get_image_loader: Callable[[TrialEnded], ImageLoader],
    ) -> None:
        self._section, self._task, self._get_image_loader = section, task, get_image_loader
        self._conditions: Conditions | None = None
        self._chunks: list[Signals] = []
        self._sample_count = 0
        self._futures: list[Future[DetectedOutcome]] = []
        self._worker: WorkerProcess | None = None
        self._is_closed = False
        self._executor = ThreadPoolExecutor(1)
        self._first_load = self._executor.submit(self._ensure_worker)

    def wait_until_ready(self) -> None:
        """Wait until the detector is loaded. Raises `BadInput` if that fails."""
        self._first_load.result()

    def start_episode(self, conditions: Conditions | None) -> None:
        """Start a cycle with these `conditions`, or with None one that is not scored."""
        self._conditions, self._chunks, self._sample_count = conditions, [], 0

    def add_signals(self, signals: Signals) -> None:
        """Keep `signals` if they belong to a scored cycle."""
        if self._conditions is not None and self._sample_count <= MAX_EPISODE_SAMPLES:
            self._chunks.append(signals)
            self._sample_count += len(signals.joints)

    def finish_episode(self, event: TrialEnded) -> Future[DetectedOutcome]:
        """End the cycle that `event` describes, and return its pending result."""
        self._futures = [future for future in self._futures if not future.done()]
        future: Future[DetectedOutcome] = Future()
        if self._sample_count > MAX_EPISODE_SAMPLES:
            reason = f"was not run: the episode has over {MAX_EPISODE_SAMPLES:,} joint samples"
            future.set_result(self._build_abstention(reason))
        elif len(self._futures) >= MAX_QUEUED_EPISODES:
            future.set_result(self._build_abstention(f"is {MAX_QUEUED_EPISODES} cycles behind"))
        else:
            episode = Episode(Signals(), event.end_time - event.start_time, self._conditions or {})
            arguments = episode, self._chunks, event.start_time, self._get_image_loader(event)
            future = self._executor.submit(self._call_detector, *arguments)
            self._futures.append(future)
        self.start_episode(None)
        return future

    def flush_episodes(self) -> None:
        """Do nothing: this detector needs no signals from after a cycle."""

    def close(self) -> None:
        """Kill the worker process, and end the thread."""
        self._is_closed = True
        if worker := self._worker:
            worker.kill()
        self._executor.shutdown()
        self._discard_worker()

    def _ensure_worker(self) -> WorkerProcess:
        if self._worker is None:
            self._worker = WorkerProcess(_serve_detector, self._section, self._task)
            try:
                if self._is_closed:
                    self._worker.kill()
                self._worker.call_method("check_loaded", timeout_s=LOAD_TIMEOUT_S)
            except (BadInput, WorkerDied) as error:
                self._discard_worker()
                raise BadInput(
                    f"success_detector: cannot load {self._section.object}: {error}"
                ) from None
        return self._worker

    def _discard_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _call_detector(
        self, episode: Episode, chunks: list[Signals], start_time: float, load_images: ImageLoader
    ) -> DetectedOutcome:
        episode = replace(episode, signals=Signals.concatenate(chunks).shift_times(-start_time))
        try:
            return self._ensure_worker().call_method(
                "detect_outcome", episode, load_images, timeout_s=self._section.timeout
            )
        except WorkerDied as error:
            self._discard_worker()
            return self._build_abstention(f"failed: {error}")
        except (BadInput, OSError) as error:
            return self._build_abstention(f"failed: {error}")

    def _build_abstention(self, reason: str) -> DetectedOutcome:
        return DetectedOutcome(None, f"{self._section.object} {reason}"[:MAX_REASON_LENGTH])


def _serve_detector(
    channel: WorkerChannel, section: ObjectDetectorSection, task: TaskDefinition
) -> None:
    os.nice(_NICENESS)
    serve_object(channel, _DetectorHost, section, task)


class _DetectorHost:
    """Holds the detector in the worker. Only built-in values leave it, never a user's object."""

    def __init__(self, section: ObjectDetectorSection, task: TaskDefinition) -> None:
        self._name, self._task = section.object, task
        try:
            detector = load_object(section.object, Path(section.directory))
            self._detector = detector() if isinstance(detector, type) else detector
        except Exception as error:
            raise BadInput(f"{type(error).__name__}: {error}") from None
        if not callable(getattr(self._detector, "detect_outcome", None)):
            raise BadInput("it has no method detect_outcome(episode); see docs/cell-signals.md")

    def check_loaded(self) -> None:
        """Return at once. If the constructor has raised, the call raises that error instead."""

    def detect_outcome(self, episode: Episode, load_images: ImageLoader) -> DetectedOutcome:
        try:
            episode = replace(episode, images=load_images())
            return self._validate_result(self._detector.detect_outcome(episode))
        except Exception as error:
            raise BadInput(f"{type(error).__name__}: {error}") from None

    def _validate_result(self, result: object) -> DetectedOutcome:
        detected = result if isinstance(result, DetectedOutcome) else None
        success = detected.success if detected else result
        if success is not None and not isinstance(success, bool | np.bool_):
            raise TypeError(f"expected True, False, None or a DetectedOutcome, got {success!r:.60}")
        failure_mode = str(detected.failure_mode) if detected and detected.failure_mode else None
        if failure_mode:
            self._task.validate_failure_mode(failure_mode)
            if success or success is None or failure_mode in SAFETY_FAILURE_MODES:
                raise ValueError(
                    f"expected no failure mode with success={success}, and none of "
                    f"{', '.join(SAFETY_FAILURE_MODES)}, got {failure_mode!r}"
                )
        reason = str(detected.reason) if detected and detected.reason else ""
        return DetectedOutcome(
            None if success is None else bool(success),
            reason[:MAX_REASON_LENGTH] or f"{self._name} returned {success}",
            failure_mode,
        )
