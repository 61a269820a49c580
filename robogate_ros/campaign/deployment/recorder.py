"""Records a deployment's alarms and failed cycles, in bounded memory and disk space."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from robogate_ros.recordings.archive import save_recording
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.video.spool import Spool
from robogate_ros.recordings.video.window import RecordingWindow

PRE_ALARM_DURATION_S = 20.0  # covers a whole cycle whose alarm is raised at its end
POST_ALARM_DURATION_S = 2.0
MAX_QUEUED_CYCLES = 4  # that wait for the disk; further ones are not recorded


@dataclass(frozen=True)
class _RecordingRequest:
    name: str
    save_time: float
    is_stop: bool


class AlarmRecorder:
    """Keeps the recent messages in a ring buffer, and saves them after an alarm.

    Files are written on a thread, so that the disk does not delay the heartbeat.

    Args:
        directory: The parent of the `stops` and `warnings` directories.
        max_bytes: The disk space for both. Each gets half, so that a warning never evicts a stop.
            0 records nothing.

    Attributes:
        write_error: Why the last recording was not saved, or "".
        spool: The source of clips and of the spec's further topics, or None. The caller sets it.
    """

    def __init__(self, directory: Path, max_bytes: int) -> None:
        self._directory, self._max_bytes_per_kind = directory, max_bytes // 2
        self._buffer: deque[tuple[float, Sequence[RawBatch]]] = deque()
        self._request: _RecordingRequest | None = None
        self._write_executor = ThreadPoolExecutor(1)
        self._write_future: Future[None] | None = None
        self._cycle_futures: list[Future[None]] = []
        self.write_error = ""
        self.spool: Spool | None = None

    def add_batches(self, batches: Sequence[RawBatch], now: float) -> None:
        """Buffer `batches`, received at `now` (monotonic seconds), and save any due recording."""
        if batches and self._max_bytes_per_kind:
            self._buffer.append((now, batches))
        oldest_time = now - PRE_ALARM_DURATION_S - POST_ALARM_DURATION_S
        while self._buffer and self._buffer[0][0] < oldest_time:
            self._buffer.popleft()
        if self._request and now >= self._request.save_time and not self._is_writing():
            self._submit_write(self._request)

    def request_recording(self, alarm_name: str, is_stop: bool, now: float) -> None:
        """Schedule a recording. Alarms within POST_ALARM_DURATION_S are saved in the same one.

        Args:
            alarm_name: Used in the file name. A stop's name takes precedence over a warning's.
            is_stop: Whether the alarm is hard.
            now: The monotonic time, in seconds.
        """
        if not self._max_bytes_per_kind:
            return
        if self._request is None or (is_stop and not self._request.is_stop):
            save_time = now + POST_ALARM_DURATION_S
            self._request = _RecordingRequest(_format_name(alarm_name), save_time, is_stop)

    def save_cycle(
        self, cycle_number: int, batches: Sequence[RawBatch], window: RecordingWindow | None
    ) -> None:
        """Save the `batches` of the cycle `cycle_number`, and its `window` of the spool."""
        self._cycle_futures = [future for future in self._cycle_futures if not future.done()]
        if batches and self._max_bytes_per_kind and len(self._cycle_futures) < MAX_QUEUED_CYCLES:
            request = _RecordingRequest(_format_name(f"cycle_{cycle_number}"), 0.0, False)
            future = self._write_executor.submit(self._write_recording, request, batches, window)
            self._cycle_futures.append(future)

    def close(self) -> None:
        """Save any scheduled recording now, and wait until it is written."""
        if self._request:
            self._submit_write(self._request)
        self._write_executor.shutdown()

    def _is_writing(self) -> bool:
        return self._write_future is not None and not self._write_future.done()

    def _submit_write(self, request: _RecordingRequest) -> None:
        batches = [batch for _, tick_batches in self._buffer for batch in tick_batches]
        self._request = None
        self._write_future = self._write_executor.submit(self._write_recording, request, batches)

    def _write_recording(
        self,
        request: _RecordingRequest,
        batches: Sequence[RawBatch],
        window: RecordingWindow | None = None,
    ) -> None:
        directory = self._directory / ("stops" if request.is_stop else "warnings")
        size_error = (
            f"{request.name} is larger than its limit of {self._max_bytes_per_kind:,} bytes: "
            "raise --recordings-gb"
        )
        try:
            is_saved = save_recording(
                directory, request.name, batches, self._max_bytes_per_kind, self.spool, window
            )
            self.write_error = "" if is_saved else size_error
        except OSError as error:
            self.write_error = f"{request.name} could not be saved: {error}"


def _format_name(cause: str) -> str:
    timestamp = datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%S.%fZ")
    return f"{timestamp}-{''.join(char if char.isalnum() else '_' for char in cause)}"
