"""`robogate plan`."""

import math
from dataclasses import asdict
from pathlib import Path

import click
from rich.table import Table

from robogate_ros.campaign.initialization import check_budget, create_manifest
from robogate_ros.campaign.state import build_gate
from robogate_ros.cli.output import console, json_option, print_json, show_busy_indicator
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.gate.forecast import (
    compute_forecasts,
    compute_hours,
    estimate_trial_time_s,
    list_default_rates,
)

_MAX_FORECAST_TRIALS = 10_000


@click.command("plan")
@click.argument("spec_path", metavar="SPEC", type=Path)
@click.option(
    "--rate",
    "rates",
    type=click.FloatRange(0, 1),
    multiple=True,
    help="A true success rate to forecast. May be repeated.",
)
@click.option(
    "--trial-time",
    "trial_time_s",
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="SECONDS",
    help="From one trial's start to the next, with set-up and reset. Estimated unless given.",
)
@json_option
def command(
    spec_path: Path, rates: tuple[float, ...], trial_time_s: float | None, as_json: bool
) -> None:
    """Check SPEC, and say how many trials and hours at a cell it will take to decide."""
    if trial_time_s is not None and math.isnan(trial_time_s):
        raise BadInput("--trial-time should be a number of seconds, got nan")
    with show_busy_indicator("Reading the spec"):
        spec = Spec.load(spec_path)
    manifest = create_manifest(spec, seed=0)
    check_budget(spec, manifest)
    gate = build_gate(spec, manifest)
    min_budget, budget = gate.compute_min_budget(), min(spec.gate.max_trials, _MAX_FORECAST_TRIALS)
    true_rates = rates or list_default_rates(spec.gate.success_rate)
    forecasts = compute_forecasts(gate.tests[0], budget, true_rates)
    basis = "" if trial_time_s else " That is an estimate: give your cell's with --trial-time."
    trial_time_s = trial_time_s or estimate_trial_time_s(spec)
    explore_count = spec.explore.trials + len(manifest.reruns)
    hours = [compute_hours(explore_count + f.mean_trials, trial_time_s) for f in forecasts]
    max_hours = compute_hours(explore_count + spec.gate.max_trials, trial_time_s)
    if as_json:
        rows = [asdict(f) | {"mean_hours": h} for f, h in zip(forecasts, hours, strict=True)]
        times = {
            "trial_seconds": trial_time_s,
            "explore_trials": explore_count,
            "max_hours": max_hours,
        }
        print_json({"smallest_budget": min_budget, "budget": budget, **times, "forecasts": rows})
        return
    console.print(f"GO takes at least {min_budget:.0f} certify trials. Within {budget} trials:")
    table = Table(
        "True success rate", "Mean trials", "GO", "NO_GO", "UNDECIDED", "Mean hours", box=None
    )
    for forecast, mean_hours in zip(forecasts, hours, strict=True):
        probabilities = (f"{p:.1%}" for p in (forecast.go, forecast.no_go, forecast.undecided))
        cells = (f"{forecast.true_rate:.1%}", f"{forecast.mean_trials:.0f}", *probabilities)
        table.add_row(*cells, f"{mean_hours:.1f}")
    console.print(table)
    console.print(
        f"The whole budget takes {max_hours:.1f} hours. Hours include {explore_count} explore "
        f"trials, at {trial_time_s:g} s a trial.{basis}"
    )
    if len(gate.tests) > 1:
        console.print("The table is for the success rate alone; other criteria can add trials.")
