"""`robogate compare`: a paired comparison of two policies."""

import sys
from contextlib import ExitStack
from pathlib import Path

import click
from rich.table import Table

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.comparison import Comparison, ComparisonResult
from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.cli.driver_options import DriverOptions, add_driver_options
from robogate_ros.cli.output import (
    console,
    create_progress_bar,
    json_option,
    print_json,
    show_busy_indicator,
)
from robogate_ros.cli.ros_command import RosCommand
from robogate_ros.cli.simulator_options import start_executor
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.report.comparison_page import write_comparison_report


@click.command("compare", cls=RosCommand)
@click.argument("baseline", type=Path)
@click.argument("candidate", type=Path)
@click.option("--out", type=Path, help="The directory for the trials and report.html.")
@click.option(
    "--margin",
    type=float,
    default=0.0,
    help="Also stop once the candidate is shown no more than this much worse, such as 0.05.",
)
@click.option("--seed", type=int, help="Repeat a comparison. Random unless given.")
@add_driver_options
@json_option
def command(
    baseline: Path,
    candidate: Path,
    out: Path | None,
    margin: float,
    seed: int | None,
    driver_options: DriverOptions,
    as_json: bool,
) -> None:
    """Compare CANDIDATE with BASELINE: two campaign directories to read, or two specs to run.

    Exits with 0 for better or no worse, 3 for worse, a safety violation or a withdrawal, and 4
    for undecided.
    """
    are_directories = baseline.is_dir() and candidate.is_dir()
    if not are_directories and (baseline.is_dir() or candidate.is_dir() or not out):
        raise BadInput("give two campaign directories, or two specs and --out")
    specs = () if are_directories else (Spec.load(baseline), Spec.load(candidate))
    hooks = driver_options.build_hooks(specs, out)
    if not specs or not out:
        with show_busy_indicator("Reading the campaigns"):
            comparison = Comparison(Campaign.read(baseline), Campaign.read(candidate), margin)
    elif hooks:
        with Comparison.open(out, *specs, margin=margin, seed=seed) as comparison:
            driver_options.run_at_cell(comparison, specs, out)
    else:
        with Comparison.open(out, *specs, margin=margin, seed=seed, repeatable=True) as comparison:
            _run_in_simulation(comparison, driver_options.workers, driver_options.scheduler)
    with show_busy_indicator("Finding where they differ"):
        result = comparison.result()
    (print_json if as_json else _print_result)(result)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        report_path = write_comparison_report(comparison, out / REPORT_FILENAME)
        click.echo(f"Report: {report_path}", err=True)
    sys.exit(result.exit_code)


def _run_in_simulation(comparison: Comparison, workers: int, scheduler: str | None) -> None:
    from sim_bridge.runner import run_experiment

    with ExitStack() as stack:
        executors = [
            stack.enter_context(start_executor(campaign.spec, workers, scheduler))
            for campaign in comparison.campaigns
        ]
        bar = stack.enter_context(create_progress_bar())
        task = bar.add_task("Pairs", total=comparison.candidate.spec.gate.max_trials)
        run_experiment(
            comparison, executors, lambda _: bar.update(task, completed=len(comparison.get_pairs()))
        )


def _print_result(result: ComparisonResult) -> None:
    headline = result.finding.upper() + (f", {result.decision}" if result.denial else "")
    console.print(f"{headline} ({result.evidence})  {result.summary}")
    table = Table(box=None)
    for header in ("Where", "Pairs", f"Only {result.baseline}", f"Only {result.candidate}"):
        table.add_column(header)
    totals = (result.pairs, result.only_baseline, result.only_candidate)
    table.add_row("everywhere", *map(str, totals))
    for region in result.regions:
        counts = (region.pairs, region.only_baseline, region.only_candidate)
        table.add_row(region.text, *map(str, counts))
    console.print(table)
