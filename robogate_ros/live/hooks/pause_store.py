"""The pause of an unattended cell, which lasts across a restart until a person ends it.

A pause is the file `pause.json`. Any process resumes the cell by renaming it to `resumed.json`,
which thereby records what the person has seen. Neither file affects a verdict.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from robogate_ros.domain.documents import read_text
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.system.atomic_write import write_atomically

PAUSE_FILE_NAME, RESUMED_FILE_NAME = "pause.json", "resumed.json"
MAX_FILE_BYTES = 10_000_000


@dataclass(frozen=True)
class PauseRecord:
    """A pause. The field names are the keys of its file.

    Attributes:
        reason: Its causes, for display.
        violation_keys: Identifies each safety violation so far. None of them pauses again.
        last_trial_id: The last trial that had ended. Consecutive failures count after it.
    """

    reason: str = ""
    violation_keys: tuple[str, ...] = ()
    last_trial_id: int = 0


class PauseStore:
    """The pause files in `directory`, or with None a pause in memory only.

    Attributes:
        active_pause: The current pause, or None.
        resumed_pause: The last pause that a person has ended.
    """

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory
        self.active_pause = _read_record(directory / PAUSE_FILE_NAME) if directory else None
        self.resumed_pause = self._read_resumed_pause()
        self._is_stored = self.active_pause is not None

    def store_pause(self, record: PauseRecord) -> None:
        """Make `record` the current pause. It takes effect even if it cannot be written yet."""
        self.active_pause, self._is_stored = record, False
        if self._directory:
            with suppress(OSError):  # `poll_resume` tries again.
                text = json.dumps(asdict(record))
                write_atomically(self._directory / PAUSE_FILE_NAME, text, durable=True)
                self._is_stored = True

    def end_pause(self) -> None:
        """End the current pause, at a person's request to this process."""
        if self._directory and self._is_stored:
            with suppress(Refused):  # Another process has just done so.
                resume_directory(self._directory)
        self.resumed_pause, self.active_pause = self.active_pause or self.resumed_pause, None

    def poll_resume(self) -> bool:
        """Return whether another process has ended the current pause since the last call."""
        if self.active_pause is None or self._directory is None:
            return False
        if not self._is_stored:
            self.store_pause(self.active_pause)
        elif not (self._directory / PAUSE_FILE_NAME).exists():
            # A directory that was moved or deleted has neither file, and nobody has resumed it.
            if (record := self._read_resumed_pause()) == self.active_pause:
                self.active_pause, self.resumed_pause = None, record
                return True
            self._is_stored = False
        return False

    def _read_resumed_pause(self) -> PauseRecord:
        record = _read_record(self._directory / RESUMED_FILE_NAME) if self._directory else None
        return record or PauseRecord()


def resume_directory(directory: Path) -> str:
    """End the pause of the experiment in `directory`, and return the reason for that pause.

    Raises:
        Refused: It is not paused.
    """
    path = directory / PAUSE_FILE_NAME
    if record := _read_record(path):
        with suppress(FileNotFoundError):
            path.replace(directory / RESUMED_FILE_NAME)
            return record.reason
    raise Refused(
        f"{directory} is not paused: it has no {PAUSE_FILE_NAME}. "
        "Give the --out directory of an agent that is paused"
    )


def _read_record(path: Path) -> PauseRecord | None:
    if not path.exists():
        return None
    try:
        return TypeAdapter(PauseRecord).validate_json(read_text(path, MAX_FILE_BYTES))
    except (BadInput, OSError, ValueError):
        return PauseRecord("the cell was paused, and the file with the reason is damaged")
