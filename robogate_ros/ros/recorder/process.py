"""Starts the recorder process, and restarts it if it dies."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from threading import Event, Thread

from robogate_ros.domain.errors import require_extra
from robogate_ros.domain.recording import RecordingSection
from robogate_ros.recordings.video.spool import Spool, SpoolWriter
from robogate_ros.ros.recorder.node import run_recorder
from robogate_ros.system.worker import WorkerDied, WorkerProcess

START_TIMEOUT_S = 60.0
SHUTDOWN_TIMEOUT_S = 2.0
LIVENESS_PERIOD_S = 0.5


@contextmanager
def open_spool(
    section: RecordingSection | None, ros_args: Sequence[str] = ()
) -> Iterator[Spool | None]:
    """Record the topics of `section` into a temporary spool until the block ends.

    Args:
        section: The spec's `recording`. If it names no topic, no process starts.
        ros_args: The ROS command-line arguments, whose namespace and remappings apply to them.

    Yields:
        The spool, or None if there is no topic.

    Raises:
        BadInput: PyAV is not installed, or a topic's name is invalid.
        ChildProcessError: The process could not start.
    """
    if section is None or not section.topics:
        yield None
        return
    with require_extra("video"):
        import_module("av")
    with tempfile.TemporaryDirectory(prefix="robogate-", ignore_cleanup_errors=True) as directory:
        spool = Spool(Path(directory, "spool.sqlite"))
        SpoolWriter(spool).close()
        with closing(_RecorderSupervisor(spool, section.topics, tuple(ros_args))):
            yield spool


class _RecorderSupervisor:
    def __init__(self, *arguments: object) -> None:
        self._arguments, self._shutdown_event = arguments, Event()
        self._worker = self._start_worker()
        try:
            self._worker.call_method("resolve_topics", timeout_s=START_TIMEOUT_S)
        except BaseException as error:
            self._worker.close()
            if isinstance(error, WorkerDied):
                raise ChildProcessError(f"the recorder could not start: {error}") from None
            raise
        self._thread = Thread(target=self._restart_on_exit, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._shutdown_event.set()
        self._thread.join()
        self._worker.close()

    def _start_worker(self) -> WorkerProcess:
        return WorkerProcess(run_recorder, *self._arguments, shutdown_timeout_s=SHUTDOWN_TIMEOUT_S)

    def _restart_on_exit(self) -> None:
        while not self._shutdown_event.wait(LIVENESS_PERIOD_S):
            try:
                self._worker.poll_notifications()
            except WorkerDied:
                self._worker = self._start_worker()
