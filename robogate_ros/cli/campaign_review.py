"""What the commands that add a person's record to a campaign share."""

from collections.abc import Callable
from pathlib import Path

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.cli.output import print_json, print_verdict, show_busy_indicator
from robogate_ros.cli.selection_review import apply_selection_review, update_parent_page
from robogate_ros.domain.errors import BadInput
from robogate_ros.system.verdict_files import read_page_headline


def apply_review(
    directory: Path, store_record: Callable[[Experiment], None], as_json: bool
) -> None:
    """Change a campaign, which may be running, update its report and print its verdict.

    Args:
        directory: That of a campaign or a selection. Only an existing report is rewritten.
        store_record: Makes the change.
        as_json: Whether to print JSON instead of text.

    Raises:
        BadInput: The change is refused, or it is stored and the report cannot be written.
    """
    if is_selection_directory(directory):
        apply_selection_review(directory, store_record, as_json)
        return
    with show_busy_indicator("Reading the campaign"):
        campaign = Campaign.open_for_review(directory)
    with campaign:
        previous_violations = campaign.verdict().violations
        store_record(campaign)
    verdict = campaign.verdict()
    (print_json if as_json else print_verdict)(verdict)
    if headline := read_page_headline(directory / REPORT_FILENAME):
        is_current = headline.replace(" ", "_") == verdict.decision != "GO"
        if not is_current or verdict.violations != previous_violations:
            _rewrite_report(campaign)
    update_parent_page(directory)


def _rewrite_report(campaign: Campaign) -> None:
    from robogate_ros.report.campaign_page import write_report  # slow to import

    try:
        with show_busy_indicator("Rewriting the report"):
            write_report(campaign)
    except BadInput as error:
        raise BadInput(
            f"the record is stored, but the report is out of date ({error}); "
            f"run `robogate report {campaign.directory}`"
        ) from None
