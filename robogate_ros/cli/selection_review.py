"""Adds a person's record to a selection, without showing its operator which checkpoint ran."""

from collections.abc import Callable
from pathlib import Path

from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.cli.output import console, print_json, show_busy_indicator
from robogate_ros.cli.selection_output import print_selection_result, write_selection_pages
from robogate_ros.system.verdict_files import read_page_headline

_BLIND_SUMMARY = "The record is stored. The checkpoints stay hidden until the selection ends."


def apply_selection_review(
    directory: Path, store_record: Callable[[Selection], object], as_json: bool
) -> None:
    """Change a selection, which may be running, and print its result if it has ended.

    Args:
        directory: The selection's directory. Its page is rewritten only if one of ours is there.
        store_record: Makes the change.
        as_json: Whether to print JSON instead of text.
    """
    with show_busy_indicator("Reading the selection"):
        selection = Selection.open_for_review(directory)
    with selection:
        store_record(selection)
    if read_page_headline(directory / REPORT_FILENAME):
        write_selection_pages(selection, directory / REPORT_FILENAME)
    if selection.finished and not selection.is_waiting_for_review:
        print_selection_result(selection.result(), as_json)
    elif as_json:
        print_json({"decision": "UNDECIDED", "summary": _BLIND_SUMMARY})
    else:
        console.print(_BLIND_SUMMARY)


def update_parent_page(campaign_directory: Path) -> None:
    """Rewrite the page of the selection that holds `campaign_directory`, if there is one."""
    directory = campaign_directory.resolve().parent
    if is_selection_directory(directory) and read_page_headline(directory / REPORT_FILENAME):
        write_selection_pages(Selection.read(directory), directory / REPORT_FILENAME)
