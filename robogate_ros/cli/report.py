"""`robogate report`: a campaign's report as one HTML file."""

from pathlib import Path

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.cli.output import create_progress_bar, json_option, print_json
from robogate_ros.cli.selection_output import write_selection_pages
from robogate_ros.report.campaign_page import write_report


@click.command("report")
@click.argument("directory", type=Path)
@click.option(
    "--out", "output_path", type=Path, help="Write this file instead of DIRECTORY/report.html."
)
@json_option
def command(directory: Path, output_path: Path | None, as_json: bool) -> None:
    """Write the report of the campaign or selection in DIRECTORY as a self-contained HTML file."""
    if output_path and output_path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(
            f"got {output_path}; name a file that ends in .html", param_hint="--out"
        )
    if is_selection_directory(directory):
        path = write_selection_pages(
            Selection.read(directory), output_path or directory / REPORT_FILENAME
        )
    else:
        path = _write_campaign_report(directory, output_path)
    if as_json:
        print_json({"report": str(path)})
    else:
        click.echo(path)


def _write_campaign_report(directory: Path, output_path: Path | None) -> Path:
    with create_progress_bar() as bar:
        task = bar.add_task("Reading the trials", total=3)
        campaign = Campaign.read(directory)
        bar.update(task, advance=1, description="Fitting the risk model")
        campaign.risk_model()
        bar.update(task, advance=1, description="Drawing")
        return write_report(campaign, output_path)
