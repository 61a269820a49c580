"""A watcher's directory: a cycle log and recordings, each of bounded size."""

from datetime import datetime, timezone
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic_core import to_json

from robogate_ros.campaign.deployment.recorder import AlarmRecorder
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.system.owned_files import FileType, check_output_directory

LOG_FILE, ROTATED_LOG_FILE = "cycles.jsonl", "cycles.1.jsonl"
MAX_LOG_BYTES = 10_000_000  # for each of the two files: about 25,000 cycles
_LOG_PREFIX = b'{"at":"'


def _is_cycle_log(path: Path) -> bool:
    with path.open("rb") as file:
        first_line = file.readline(100)
    return first_line.startswith(_LOG_PREFIX) and b'","cycle":' in first_line


_LOG_TYPE = FileType("cycle log", _is_cycle_log)


class WatchDirectory:
    """Locks the directory. A failed write is reported in `write_error`, and is not raised.

    Args:
        path: The directory, which is created if necessary.
        max_recording_bytes: The disk space for the recordings around alarms.

    Raises:
        Refused: Another watcher has locked the directory.
        ForeignFileError: The name of a log is taken by another file.
    """

    def __init__(self, path: Path, max_recording_bytes: int) -> None:
        check_output_directory(path, dict.fromkeys((LOG_FILE, ROTATED_LOG_FILE), _LOG_TYPE))
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._file_lock = FileLock(path / "watch.lock")
        try:
            self._file_lock.acquire(timeout=0)
        except Timeout:
            raise Refused(
                f"another watcher is using {path}; give each cell its own --out"
            ) from None
        self.recorder = AlarmRecorder(path, max_recording_bytes)
        self._log_error = ""

    @property
    def write_error(self) -> str:
        """Why the last write of the log or a recording failed, or ""."""
        return self._log_error or self.recorder.write_error

    def append_log_entry(self, cycle_count: int, cycle: Assessment | None, event: str) -> None:
        """Log a `cycle`, an `event` or both, with the `cycle_count` so far."""
        entry: dict[str, object] = {"at": datetime.now(timezone.utc), "cycle": cycle_count}
        if cycle:
            entry |= {
                "outcome": cycle.outcome,
                "failure_mode": cycle.failure_mode,
                "cause": cycle.void_reason or cycle.cause,
                "doubt": cycle.doubt,
                "alarms": [alarm.text for alarm in cycle.alarms],
                "measures": {name: float(f"{value:.4g}") for name, value in cycle.measures.items()},
            }
        if event:
            entry["event"] = event
        try:
            self._append_log_line(to_json(entry))
            self._log_error = ""
        except OSError as error:
            self._log_error = f"the cycle log could not be saved: {error}"

    def close(self) -> None:
        """Save what is pending, and release the lock."""
        self.recorder.close()
        self._file_lock.release()

    def _append_log_line(self, line: bytes) -> None:
        log_path = self.path / LOG_FILE
        with log_path.open("ab") as file:
            file.write(line + b"\n")
            is_full = file.tell() > MAX_LOG_BYTES
        if is_full:
            log_path.replace(self.path / ROTATED_LOG_FILE)
