"""`robogate status`."""

import sys
from pathlib import Path

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.go_files import invalidate_go_files
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.cli.output import (
    console,
    json_option,
    print_json,
    print_verdict,
    show_busy_indicator,
)
from robogate_ros.domain.verdict import EvidenceSource
from robogate_ros.report.junit import check_junit_path, write_junit
from robogate_ros.report.safety_records import describe_withdrawals
from robogate_ros.system.control_characters import escape_line


@click.command("status")
@click.argument("directory", type=Path)
@click.option(
    "--require",
    "required_evidence",
    type=click.Choice(["hardware"]),
    help="Treat simulated evidence as UNDECIDED.",
)
@click.option(
    "--junit", "junit_path", type=Path, help="Also write the verdict to this file as JUnit XML."
)
@json_option
def command(
    directory: Path,
    required_evidence: EvidenceSource | None,
    junit_path: Path | None,
    as_json: bool,
) -> None:
    """Print the verdict of the campaign or the selection in DIRECTORY, recomputed from its store.

    A GO that `robogate watch` has withdrawn reads as NO_GO until it is cleared.
    Exits with 0 for GO, 3 for NO_GO and 4 for UNDECIDED.
    """
    if junit_path:
        check_junit_path(junit_path)
    if is_selection_directory(directory):
        sys.exit(_show_selection_status(directory, required_evidence, junit_path, as_json))
    with show_busy_indicator("Reading the campaign"):
        campaign = Campaign.read(directory)
        # Changed policy files take GO away without a record, so no writer has done this.
        invalidate_go_files(directory, campaign.verdict().decision)
    if junit_path:
        verdict = write_junit(campaign, junit_path, required_evidence)
    else:
        verdict = campaign.verdict(required_evidence=required_evidence)
    if as_json:
        print_json(verdict)
    else:
        print_verdict(verdict)
        for line in describe_withdrawals(campaign.safety.read_state().withdrawals):
            console.print(escape_line(line))
        console.print(
            f"Policy {escape_line(verdict.policy)} ({verdict.policy_hash:.12}), "
            f"spec {verdict.spec_hash:.12}, seed {verdict.seed}, robogate {verdict.version}."
        )
    sys.exit(verdict.exit_code)


def _show_selection_status(
    directory: Path,
    required_evidence: EvidenceSource | None,
    junit_path: Path | None,
    as_json: bool,
) -> int:
    from robogate_ros.campaign.selection.selection import Selection  # slow to import
    from robogate_ros.campaign.selection.stale_files import invalidate_selection_files
    from robogate_ros.cli.selection_output import print_selection_result
    from robogate_ros.report.selection_exports import write_selection_junit

    with show_busy_indicator("Reading the selection"):
        selection = Selection.read(directory)
        invalidate_selection_files(directory, selection.result())
    if junit_path:
        result = write_selection_junit(selection, junit_path, required_evidence)
    else:
        result = selection.result(required_evidence=required_evidence)
    print_selection_result(result, as_json)
    return result.exit_code
