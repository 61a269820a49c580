"""What the commands print and write for a selection."""

from pathlib import Path

from rich.table import Table

from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.campaign.selection.result import SelectionResult
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.cli.output import (
    console,
    print_headline,
    print_json,
    print_violations,
    show_busy_indicator,
)
from robogate_ros.system.control_characters import escape_line


def print_selection_result(result: SelectionResult, as_json: bool) -> None:
    """Print `result`: as JSON if `as_json`, and otherwise its summary and each checkpoint."""
    if as_json:
        print_json(result)
        return
    print_headline(verdict := result.build_verdict())
    table = Table("Checkpoint", "Successes", "Bounds", "Status", box=None)
    table.columns[0].overflow = "fold"
    for checkpoint in result.list_by_evidence():
        success = checkpoint.verdict.success
        bounds = " to ".join(map(success.format_value, (success.lower, success.upper)))
        table.add_row(
            escape_line(checkpoint.policy),
            f"{success.good} of {success.trials}",
            bounds if success.trials else "",
            checkpoint.status_text,
        )
    console.print(table)
    console.print(f"Trials: {result.trials} of {result.budget}. Switches: {result.switches}.")
    print_violations(verdict)
    if result.selected_directory:
        console.print(f"Campaign: {escape_line(result.selected_directory)}", soft_wrap=True)


def write_selection_pages(selection: Selection, path: Path) -> Path:
    """Write the page of `selection` to `path`, and its certified checkpoint's own report."""
    from robogate_ros.report.campaign_page import write_report  # slow to import
    from robogate_ros.report.selection_page import write_selection_report

    with show_busy_indicator("Writing the report"):
        write_selection_report(selection, path)
        if name := selection.result().selected_policy:
            campaign = selection.get_campaign(name)
            if campaign.directory and campaign.directory.parent / REPORT_FILENAME == path:
                write_report(campaign)
    return path
