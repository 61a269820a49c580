"""Keeps a directory of recordings within its disk quota."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from robogate_ros.domain.trial import Trial
from robogate_ros.recordings.file_names import RECORDING_FILE_PATTERN
from robogate_ros.system.file_types import CLIP, RECORDING
from robogate_ros.system.owned_files import FileType, delete_own_file, is_own_file


@dataclass(frozen=True)
class _RecordingFile:
    path: str
    file_type: FileType
    modified_ns: int
    byte_count: int


def get_trial_priority(trial: Trial) -> int | None:
    """Return the retention priority of the recording of `trial`. The lowest is deleted first.

    Returns:
        0 for a success, and 1 for any other outcome. None, which is never deleted, for a trial
        that has no outcome yet or has a safety violation, even a suspected or dismissed one.
    """
    is_violation = trial.breaches or trial.has_safety_violation or trial.has_suspected_violation
    if is_violation or trial.outcome is None:
        return None
    return 0 if trial.success else 1


def enforce_quota(
    directory: Path, max_bytes: int, get_priority: Callable[[int], int | None] = lambda _: 0
) -> int:
    """Delete whole recordings, by ascending priority and then oldest first, until the rest fit.

    Args:
        directory: The directory. Files that we did not write are neither counted nor deleted.
        max_bytes: The quota.
        get_priority: Returns the priority of a trial id, or None if it must be kept.

    Returns:
        The bytes by which the recordings that must be kept exceed the quota, or 0.
    """
    return enforce_shared_quota({directory: get_priority}, max_bytes)


def enforce_shared_quota(
    priority_functions: Mapping[Path, Callable[[int], int | None]], max_bytes: int
) -> int:
    """Apply `enforce_quota` with one `max_bytes` to all directories in `priority_functions`."""
    recordings = [
        (name, trial_id, get_priority, files)
        for directory, get_priority in priority_functions.items()
        for (name, trial_id), files in _scan_recordings(directory).items()
    ]
    if sum(_count_bytes(files) for *_, files in recordings) <= max_bytes:
        return 0
    total_bytes, candidates = 0, []
    for name, trial_id, get_priority, files in recordings:
        own_files = list(filter(_is_own_recording_file, files))
        total_bytes += (byte_count := _count_bytes(own_files))
        priority = get_priority(int(trial_id)) if trial_id else 0
        if own_files and priority is not None:
            # One that cannot fit alone goes first, so that it evicts no other.
            modified_ns = max(file.modified_ns for file in own_files)
            candidates.append(((byte_count <= max_bytes, priority, modified_ns, name), own_files))
    for _, files in sorted(candidates, key=lambda candidate: candidate[0]):
        if total_bytes <= max_bytes:
            break
        total_bytes -= _count_bytes(files)
        for file in files:
            delete_own_file(Path(file.path), file.file_type)
    return max(total_bytes - max_bytes, 0)


def _scan_recordings(directory: Path) -> dict[tuple[str, str | None], list[_RecordingFile]]:
    """Return the regular files of each recording, by its name and trial id."""
    recordings: dict[tuple[str, str | None], list[_RecordingFile]] = {}
    for entry in os.scandir(directory):
        match = RECORDING_FILE_PATTERN.fullmatch(entry.name)
        with suppress(FileNotFoundError):
            if match and entry.is_file(follow_symlinks=False):
                status, file_type = entry.stat(), CLIP if match["camera"] else RECORDING
                file = _RecordingFile(entry.path, file_type, status.st_mtime_ns, status.st_size)
                recordings.setdefault((match["name"], match["trial_id"]), []).append(file)
    return recordings


def _count_bytes(files: list[_RecordingFile]) -> int:
    return sum(file.byte_count for file in files)


@lru_cache(maxsize=1 << 16)
def _is_own_recording_file(file: _RecordingFile) -> bool:
    return is_own_file(Path(file.path), file.file_type)
