"""Reads the safety state that format 1 keeps beside the store, as records of format 2.

Each record's `key` starts with its file's path in the campaign's directory.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from robogate_ros.campaign.safety_state import LIVE_CELL, WATCH_CELL
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.json_documents import parse_json

_WITHDRAWALS_DIRECTORY = "withdrawals"
_WATCH_STATE_PATH = "watch/state.json"
_LATCH_PATH_BY_CELL = {LIVE_CELL: "stop.txt", WATCH_CELL: "watch/stop.txt"}
_WITHDRAWAL_KEY_PATTERN = re.compile(r"withdrawals/[0-9a-f]{8}\.txt")  # as a watcher names it
_LOST_REASON = "its reason was lost"
# A latch file does not say whether its cause was a violation or an input fault.
_VIOLATION_PATTERNS = {
    "limit": "over the limit",
    "collision": "collision|collided",
    "stop": "protective.stop|reflex|the arm stopped",
}


def read_withdrawal_records(
    directory: Path, entry_names: list[str], is_migrated: bool
) -> list[StoreRecord]:
    """Return the withdrawals in files. A watcher of format 1 can add one after the migration.

    Args:
        directory: The campaign's directory.
        entry_names: The names of the entries of `directory`.
        is_migrated: Whether the store has a later format. Only a watcher's files count then.

    Raises:
        BadInput: The default watcher's state file is damaged, and may have held a withdrawal.
    """
    records = []
    state = None
    try:
        state = read_watch_state(directory) if WATCH_CELL in entry_names else None
    except BadInput:
        if not is_migrated:  # Otherwise the log has what it held.
            raise
    if state and state.get("withdrawn"):
        key = f"{_WATCH_STATE_PATH}#{state.get('withdrawals')}"
        records.append(_build_record("withdrawn", key, WATCH_CELL, str(state["withdrawn"])))
    withdrawals_directory = directory / _WITHDRAWALS_DIRECTORY
    if _WITHDRAWALS_DIRECTORY in entry_names and withdrawals_directory.is_dir():
        # Not `glob`, which would hide an unreadable directory and so give GO.
        for name in sorted(os.listdir(withdrawals_directory)):
            key = f"{_WITHDRAWALS_DIRECTORY}/{name}"
            is_withdrawal = is_watcher_file(key) if is_migrated else name.endswith(".txt")
            if is_withdrawal and (reason := _read_reason(directory / key)):
                records.append(_build_record("withdrawn", key, key, f"{reason} ({key})"))
    return records


def read_latch_records(directory: Path) -> list[StoreRecord]:
    """Return the latched stops in `directory`, and the live agent's as a violation if it is one."""
    records = []
    for cell, key in _LATCH_PATH_BY_CELL.items():
        if not (reason := _read_reason(directory / key)):
            continue
        records.append(_build_record("latched", key, cell, reason))
        kinds = [
            kind for kind, text in _VIOLATION_PATTERNS.items() if re.search(text, reason, re.I)
        ]
        if kinds and cell == LIVE_CELL:  # A watcher's violation is in its withdrawal.
            with suppress(FileNotFoundError):  # Another process has migrated the store.
                data = {"key": f"{key}#violation", "cell": cell, "kind": kinds[0], "text": reason}
                time_field = {"at": (directory / key).stat().st_mtime}
                records.append(StoreRecord("violated", None, data | time_field))
    return records


def read_watch_state(directory: Path) -> dict[str, Any] | None:
    """Return the default watcher's state file in the campaign's `directory`, if there is one.

    Raises:
        BadInput: The file is damaged.
    """
    path = directory / _WATCH_STATE_PATH
    try:
        state = parse_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        state = None
    if not isinstance(state, dict) or "withdrawn" not in state:
        raise BadInput(
            f"{path} is damaged, and may have held a withdrawal: check the cell, then delete it"
        )
    return state


def is_watcher_file(key: str) -> bool:
    """Return whether the record `key` is a path that only a watcher would have written."""
    return bool(_WITHDRAWAL_KEY_PATTERN.fullmatch(key))


def _read_reason(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace") or _LOST_REASON
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _build_record(kind: str, key: str, cell: str, reason: str) -> StoreRecord:
    return StoreRecord(kind, None, {"key": key, "cell": cell, "reason": reason})
