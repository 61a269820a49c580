"""Invalidates the files that state a GO which a selection no longer has."""

from contextlib import suppress
from pathlib import Path

from robogate_ros.campaign.go_files import REPORT_FILENAME, invalidate_go_files
from robogate_ros.campaign.selection.result import SelectionResult
from robogate_ros.campaign.selection_directory import list_campaign_directories
from robogate_ros.domain.errors import BadInput
from robogate_ros.system.verdict_files import invalidate_go


def invalidate_selection_files(directory: Path, result: SelectionResult | None) -> None:
    """Invalidate the GO files of the selection in `directory` that `result` contradicts.

    With None for `result`, the selection cannot be read, and all are invalidated.
    """
    checkpoints = result.checkpoints if result else ()
    decisions = {Path(c.directory or ""): c.verdict.decision for c in checkpoints}
    with suppress(BadInput, OSError):
        for path in list_campaign_directories(directory):
            invalidate_go_files(path, decisions.get(path))
    if not result or result.decision != "GO":
        with suppress(OSError):
            invalidate_go(directory / REPORT_FILENAME)
