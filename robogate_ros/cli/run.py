"""`robogate run`: a campaign in the simulator, without ROS."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.store import STORE_FILE_NAME
from robogate_ros.cli.campaign_options import add_campaign_options
from robogate_ros.cli.campaign_result import report_campaign_result
from robogate_ros.cli.output import create_progress_bar, json_option, show_busy_indicator
from robogate_ros.cli.simulator_options import add_executor_options, start_executor
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from sim_bridge.executors.executor import Executor
from sim_bridge.runner import run_campaign


@click.command()
@add_campaign_options
@add_executor_options
@json_option
def command(
    spec_path: Path, out: Path, seed: int | None, workers: int, scheduler: str | None, as_json: bool
) -> None:
    """Run a campaign in the simulator, without ROS. Run it again to resume.

    Exits with 0 for GO, 3 for NO_GO and 4 for UNDECIDED.
    """
    spec = Spec.load(spec_path)
    open_campaign = partial(Campaign.open, out, spec, seed=seed, repeatable=True)
    with ExitStack() as stack:
        # A new campaign is created only once its policy responds, so that it cannot freeze a
        # mistyped address.
        with show_busy_indicator("Reading the trials"):
            campaign = (
                stack.enter_context(open_campaign()) if (out / STORE_FILE_NAME).exists() else None
            )
        if campaign is None or not campaign.finished:
            with start_executor(spec, workers, scheduler) as executor:
                campaign = campaign or stack.enter_context(open_campaign())
                _run_with_progress(campaign, executor)
        verdict = report_campaign_result(campaign, as_json)
    sys.exit(verdict.exit_code)


def _run_with_progress(campaign: Campaign, executor: Executor) -> None:
    counts = campaign.verdict().counts
    budgets = {
        "explore": counts.explore + counts.pending + campaign.remaining_explore_count,
        "certify": campaign.spec.gate.max_trials,
    }
    with create_progress_bar() as bar:
        tasks = {
            purpose: bar.add_task(
                description, total=budgets[purpose], completed=getattr(counts, purpose)
            )
            for purpose, description in (
                ("explore", "Exploring"),
                ("certify", "Certifying, at most"),
            )
            if budgets[purpose]
        }

        def advance_progress(trial: Trial) -> None:
            if trial.purpose in tasks:
                bar.advance(tasks[trial.purpose])

        run_campaign(campaign, executor, advance_progress)
