"""Safety records that are not in the log yet. They count as if they were, until a write adds them.

They are in the side files of format 1, or in a marker file: the last resort of a writer whose
violation or withdrawal the store would not take. An empty marker needs no free block, and its
name says what it stands for.
"""

import os
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic_core import from_json

from robogate_ros.campaign import format_1_files
from robogate_ros.campaign.go_files import invalidate_go_files
from robogate_ros.campaign.record_encoding import encode_json
from robogate_ros.campaign.safety_state import SafetyState
from robogate_ros.campaign.store import CampaignStore, StoreRecord
from robogate_ros.campaign.store_file import FORMAT_VERSION

_MARKER_PREFIX = "unwritten-"
_SUBJECT_PATTERN = re.compile(r"-(violated|withdrawn)-(\d+)-(.*)\.json$")  # kind, trial id, cell
_MAX_SUBJECT_LENGTH = 200  # A file name has at most 255 bytes.


class SideRecords:
    """The side records of one open store.

    Args:
        store: The store beside which the files are.

    Attributes:
        campaign_id: Identifies the campaign in the name of a marker, so that another campaign in
            the same directory ignores it.
    """

    def __init__(self, store: CampaignStore) -> None:
        self._store = store
        self.campaign_id = ""
        self._marker_records: dict[str, StoreRecord] = {}  # by key, which is the file's name

    @property
    def has_markers(self) -> bool:
        """Whether a marker has been written or read, and its record is not known to be stored."""
        return bool(self._marker_records)

    def read_records(self) -> list[StoreRecord]:
        """Return the side records, among which some may already be in the log.

        Call it before reading the log: a file is deleted only after its record is committed.
        """
        directory, records = self._store.directory, []
        if directory and self.campaign_id:
            try:
                names = os.listdir(directory)
            except (FileNotFoundError, NotADirectoryError):
                names = []
            is_migrated = self._store.format_version == FORMAT_VERSION
            records = format_1_files.read_withdrawal_records(directory, names, is_migrated)
            if not is_migrated:
                records += format_1_files.read_latch_records(directory)
            prefix = f"{_MARKER_PREFIX}{self.campaign_id}-"
            for name in sorted(name for name in names if name.startswith(prefix)):
                self._read_marker(directory / name)
        return [*records, *self._marker_records.values()]

    def write_marker(self, record: StoreRecord) -> None:
        """Keep `record` in memory and, as far as the disk allows, in a marker file."""
        cell = quote(record.data["cell"], safe="", errors="backslashreplace")
        token = f"{time.time_ns():x}{secrets.token_hex(2)}"
        # A name that had to omit the cell reads as a violation, which any person can dismiss.
        subject = f"{record.kind}-{record.data.get('trial', 0)}-{cell}"
        subject = subject if len(subject) <= _MAX_SUBJECT_LENGTH else "violated-0-"
        key = f"{_MARKER_PREFIX}{self.campaign_id}-{token}-{subject}.json"
        record = self._marker_records[key] = replace(record, data=record.data | {"key": key})
        content = encode_json({"kind": record.kind, "data": record.data}).encode()
        # The two differ if the directory was renamed, and a copy may have taken its place.
        if self._store.directory_descriptor is not None:
            _write_file(key, content, self._store.directory_descriptor)
            invalidate_go_files(Path(f"/proc/self/fd/{self._store.directory_descriptor}"))
        if self._store.directory:
            with suppress(OSError):
                descriptor = os.open(self._store.directory, os.O_RDONLY)
                _write_file(key, content, descriptor)
                os.close(descriptor)
            invalidate_go_files(self._store.directory)

    def delete_imported(self, records: Sequence[StoreRecord], safety: SafetyState) -> None:
        """Delete the files of those of the side `records` that the committed `safety` has."""
        for key in {record.data["key"] for record in records} & safety.imported_keys:
            # Any other file may be a person's. It stays, and its key keeps it from counting again.
            is_own = self._marker_records.pop(key, None) or format_1_files.is_watcher_file(key)
            if is_own and self._store.directory:
                with suppress(OSError):
                    (self._store.directory / key).unlink()

    def _read_marker(self, path: Path) -> None:
        key = path.name
        try:
            content = from_json(path.read_bytes())
            record = StoreRecord(content["kind"], None, content["data"] | {"key": key})
            safety = SafetyState().apply_records([record])
            if safety.violations or safety.withdrawals:
                self._marker_records[key] = record
        except (OSError, ValueError, LookupError, TypeError):
            pass  # It is empty or cut short, and blocks GO all the same.
        if key not in self._marker_records:
            with suppress(FileNotFoundError):
                self._marker_records[key] = _parse_marker_name(key, path.lstat().st_mtime)


def _parse_marker_name(name: str, modification_time: float) -> StoreRecord:
    """Return the record of a marker that has no content, from its `name`."""
    match = _SUBJECT_PATTERN.search(name)
    kind, trial_id, cell = match.groups() if match else ("violated", "0", "")
    data = {"key": name, "cell": unquote(cell)}
    if kind == "withdrawn":
        return StoreRecord(kind, None, data | {"reason": "its reason could not be stored"})
    location = f" in trial {trial_id}" if int(trial_id) else ""
    text = f"a violation{location} whose details could not be stored"
    fields = {"kind": "stop", "text": text, "at": modification_time, "trial": int(trial_id)}
    return StoreRecord(kind, None, data | fields)


def _write_file(name: str, content: bytes, directory_descriptor: int) -> None:
    """Not atomic, since on a full disk the empty file must stay."""
    with suppress(OSError):
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(name, flags, 0o644, dir_fd=directory_descriptor), "wb", 0) as file:
            file.write(content)
            os.fsync(file.fileno())
    with suppress(OSError):
        os.fsync(directory_descriptor)
