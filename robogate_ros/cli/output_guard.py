"""Protects the files of the commands that give a verdict, before a command starts and if it fails.

It runs before the arguments are validated, so that not even a mistyped option leaves a stale GO.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.go_files import REPORT_FILENAME, has_go_files, invalidate_go_files
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.campaign.store import STORE_FILE_NAME
from robogate_ros.domain.errors import BadInput
from robogate_ros.system.file_types import JUNIT, PAGE, RECORDING, SUITE_RESULT
from robogate_ros.system.owned_files import FileType, check_replaceable
from robogate_ros.system.verdict_files import invalidate_go

# By command, the files that it writes anew: its parameter, the name under that path, and the type.
_RESULT_FILES: dict[str, Sequence[tuple[str, str, FileType]]] = {
    "status": [("junit_path", "", JUNIT)],
    "report": [("output_path", "", PAGE)],
    "compare": [("out", REPORT_FILENAME, PAGE)],
    "select": [("out", REPORT_FILENAME, PAGE)],
    "suite": [("out", "suite.html", PAGE), ("out", "suite.json", SUITE_RESULT)],
}
# By command, the parameter that names the campaign whose report it writes.
_CAMPAIGN_PARAMETERS = {"run": "out", "live": "out", "report": "directory", "status": "directory"}


@contextmanager
def guard_outputs(name: str, parameters: Mapping[str, Any]) -> Iterator[None]:
    """Refuse a foreign file at an output path, and leave no stale GO if the block fails.

    Args:
        name: The command that the block runs.
        parameters: Its parameters. One that is missing or invalid is not a `Path`.

    Raises:
        OSError: An output path is taken by a user's file, or its GO cannot be invalidated.
    """
    files = [
        (path / file_name, file_type)
        for parameter, file_name, file_type in _RESULT_FILES.get(name, ())
        if isinstance(path := parameters.get(parameter), Path)
    ]
    for path, _ in files:
        invalidate_go(path)
    directory = parameters.get(_CAMPAIGN_PARAMETERS.get(name, ""))
    directory = directory if isinstance(directory, Path) else None
    if directory and name != "status" and not files:
        files = _list_campaign_outputs(directory, bool(parameters.get("recordings_gb")))
    for path, file_type in files:
        if file_type is not JUNIT:  # It may be a stream, and `status` checks it.
            check_replaceable(path, file_type)
    try:
        yield
    except (click.UsageError, BadInput, OSError):
        if name == "select" and isinstance(parameters.get("out"), Path):
            directory = parameters["out"]
        if directory and is_selection_directory(directory):
            _recheck_selection(directory)
        elif directory and has_go_files(directory):
            _recheck_campaign(directory)
        raise


def _list_campaign_outputs(directory: Path, is_recording: bool) -> list[tuple[Path, FileType]]:
    files = [(directory / REPORT_FILENAME, PAGE)]
    # A campaign that has begun is not refused for this: it would lose only that recording.
    if is_recording and not (directory / STORE_FILE_NAME).exists():
        pattern = f"recordings/trial-{'[0-9]' * 6}.mcap"
        files += [(path, RECORDING) for path in directory.glob(pattern)]
    return files


def _recheck_campaign(directory: Path) -> None:
    """The error's cause, such as changed weights or a damaged store, may have taken GO away."""
    decision = None
    with suppress(BadInput, OSError):
        decision = Campaign.read(directory).verdict().decision
    invalidate_go_files(directory, decision)


def _recheck_selection(directory: Path) -> None:
    from robogate_ros.campaign.selection.selection import Selection  # slow to import
    from robogate_ros.campaign.selection.stale_files import invalidate_selection_files

    result = None
    with suppress(BadInput, OSError):
        result = Selection.read(directory).result()
    invalidate_selection_files(directory, result)
