"""`robogate suite`: fixed scenarios in the simulator."""

import sys
from pathlib import Path

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.frozen_parts import check_unchanged
from robogate_ros.cli.output import create_progress_bar, format_json, show_busy_indicator
from robogate_ros.cli.page_output import add_page_options, print_page_result
from robogate_ros.cli.simulator_options import add_executor_options, start_executor
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.verdict import EXIT_CODES, Decision
from robogate_ros.report.publication import OutputFile, publish_verdict
from robogate_ros.system.file_types import PAGE, SUITE_RESULT
from sim_bridge.suites.pages import build_suite_page
from sim_bridge.suites.scenarios import STANDARD_SUITE_PATH, Suite
from sim_bridge.suites.suite import SuiteResult, run_suite

_PATH_TYPE = click.Path(path_type=Path)


@click.command()
@click.argument("spec_path", metavar="SPEC", type=_PATH_TYPE)
@click.argument("scenarios", type=_PATH_TYPE, required=False)
@click.option(
    "--baseline", type=_PATH_TYPE, help="Another policy's suite.json on the same scenarios."
)
@click.option(
    "--campaign",
    "campaign_directory",
    type=_PATH_TYPE,
    help="This spec's campaign, for its verdict.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@add_page_options
@add_executor_options
def command(
    spec_path: Path,
    scenarios: Path | None,
    baseline: Path | None,
    campaign_directory: Path | None,
    seed: int,
    out: Path | None,
    workers: int,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Run the spec's policy on SCENARIOS, a YAML file, or else on the standard 68.

    Fixed scenarios never give GO: the exit code is 3 for a safety violation inside the operating
    range, and otherwise that of --campaign's verdict, or 4 without one.
    """
    spec, suite = Spec.load(spec_path), Suite.read_file(scenarios or STANDARD_SUITE_PATH)
    baseline_result = SuiteResult.read_file(baseline) if baseline else None
    verdict, campaigns = None, []
    if campaign_directory:
        with show_busy_indicator("Reading the campaign"):
            campaign = Campaign.read(campaign_directory)
        check_unchanged(campaign.state, spec)
        verdict, campaigns = campaign.verdict(), [campaign]
    with start_executor(spec, workers, scheduler) as executor, create_progress_bar() as bar:
        task = bar.add_task("Scenarios", total=len(suite.scenarios))
        result = run_suite(
            spec,
            suite,
            executor,
            seed=seed,
            baseline=baseline_result,
            campaign_verdict=verdict,
            on_trial=lambda: bar.advance(task),
        )
    page, files = build_suite_page(result), []
    if out:
        files = [
            OutputFile(out / "suite.html", PAGE, page.render_html),
            OutputFile(out / "suite.json", SUITE_RESULT, lambda: format_json(result)),
        ]
    publish_verdict(files, campaigns, lambda: _confirm_decision(result, campaigns))
    print_page_result(result, page, files[0].path if files else None, as_json)
    sys.exit(EXIT_CODES[result.decision])


def _confirm_decision(result: SuiteResult, campaigns: list[Campaign]) -> Decision:
    """Return the decision of `result`, unless that of its campaign has changed since it began."""
    for campaign in campaigns:
        if result.campaign and (actual := campaign.verdict().decision) != result.campaign.decision:
            raise Refused(
                f"the verdict of {campaign.directory} changed from {result.campaign.decision} to "
                f"{actual} while the scenarios ran; run the suite again"
            )
    return result.decision
