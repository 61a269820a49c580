"""`robogate export`."""

import sys
from pathlib import Path

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.cli.output import json_option, print_json, show_busy_indicator
from robogate_ros.report.exports import build_trial_rows, write_csv_rows
from robogate_ros.report.selection_exports import build_selection_rows


@click.command("export")
@click.argument("directory", type=Path)
@json_option
def command(directory: Path, as_json: bool) -> None:
    """Print every ended trial of the campaign or selection in DIRECTORY as CSV."""
    with show_busy_indicator("Reading the trials"):
        if is_selection_directory(directory):
            header, rows = build_selection_rows(Selection.read(directory))
        else:
            header, rows = build_trial_rows(Campaign.read(directory))
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        write_csv_rows([header, *rows], sys.stdout)
