"""Tracks the files that state a campaign's verdict, so that its writers can invalidate a GO.

The campaign's own report, and that of a selection that holds it, are found by name. Files elsewhere
are listed in the user's cache directory, because a reader never writes into a campaign. The list is
keyed by the inode of the store, so that it follows a renamed campaign and not a copy.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from robogate_ros.campaign.selection_directory import SELECTION_FILE_NAME
from robogate_ros.campaign.store import CELL_STATE_KIND, STORE_FILE_NAME, StoreRecord
from robogate_ros.domain.verdict import Decision
from robogate_ros.system.atomic_write import replace_atomically
from robogate_ros.system.verdict_files import invalidate_go

REPORT_FILENAME = "report.html"
# Records that cannot take GO away. Any other kind is assumed to.
_NEUTRAL_KINDS = frozenset(
    {CELL_STATE_KIND, "latched", "unlatched", "dismissed", "restored", "amended"}
    | {"proposed", "accepted", "called_off", "set_up", "started"}
)


def can_revoke_go(records: Iterable[StoreRecord]) -> bool:
    """Return whether a GO may be wrong once `records` are stored."""
    return any(record.kind not in _NEUTRAL_KINDS for record in records)


def register_go_file(directory: Path, decision: Decision, path: Path, content: str) -> None:
    """List a file that states GO, as far as the cache directory can be written.

    Args:
        directory: The campaign on which that GO depends.
        decision: That campaign's own decision, which a comparison's GO may differ from.
        path: The file, which has been written.
        content: Its text. A file that later has other content is not invalidated.
    """
    with suppress(OSError):
        target = os.fsencode(os.path.realpath(path))
        entry_path = Path(_get_registry_directory(directory), _compute_digest(target).decode())
        entry_path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(entry_path) as temporary_path:
            fields = decision.encode(), _compute_digest(content.encode()), target
            temporary_path.write_bytes(b" ".join(fields))


def has_go_files(directory: Path) -> bool:
    """Return whether any file may state GO on the evidence of the campaign in `directory`."""
    # Each recorded trial calls this, so it avoids the cost of pathlib.
    if os.access(f"{directory}/{REPORT_FILENAME}", os.F_OK) or _is_in_selection(directory):
        return True
    try:
        return os.access(_get_registry_directory(directory), os.F_OK)
    except OSError:
        return False


def invalidate_go_files(directory: Path | None, decision: Decision | None = None) -> None:
    """Invalidate the files that state GO on the evidence of a campaign.

    It raises no `OSError`, since an unwritable file must not keep a record from being stored.

    Args:
        directory: The campaign's directory, or None if it has none.
        decision: Its current decision, if known. Files written under that decision are kept.
    """
    if directory is None or not has_go_files(directory):
        return
    if decision != "GO":
        with suppress(OSError):
            invalidate_go(directory / REPORT_FILENAME)
    # A known decision of this checkpoint says nothing on the GO of another.
    if decision is None and _is_in_selection(directory):
        with suppress(OSError):
            invalidate_go(directory / ".." / REPORT_FILENAME)
    with suppress(OSError):
        for entry_path in Path(_get_registry_directory(directory)).iterdir():
            if entry_path.suffix:  # an entry that is being written
                continue
            with suppress(OSError, ValueError):
                entry_decision, digest, target = entry_path.read_bytes().split(b" ", 2)
                if entry_decision.decode() == decision:
                    continue
                with suppress(OSError):
                    entry_path.unlink()
                path = Path(os.fsdecode(target))
                if path.is_file() and _compute_digest(path.read_bytes()) == digest:
                    invalidate_go(path)


def _is_in_selection(directory: Path) -> bool:
    return os.access(f"{directory}/../{SELECTION_FILE_NAME}", os.F_OK)


def _get_registry_directory(directory: Path) -> str:
    status = os.stat(f"{directory}/{STORE_FILE_NAME}")
    cache_directory = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return f"{cache_directory}/robogate_ros/go_files/{status.st_dev}-{status.st_ino}"


def _compute_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
