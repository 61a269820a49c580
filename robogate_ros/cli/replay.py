"""`robogate replay`: runs a stored trial again, from its conditions and seed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.cli.output import console, json_option, print_json, show_busy_indicator
from robogate_ros.cli.simulator_options import show_policy_startup
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.trial import Trial
from robogate_ros.report.kit.formatting import format_outcome, format_value
from sim_bridge.bench import Bench
from sim_bridge.episode import GroundTruth
from sim_bridge.runner import build_job

EVENT_NAMES = ("grasp", "lift", "contact", "loss", "release", "goal", "done")


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("trial_id", metavar="TRIAL", type=int)
@click.option("--window", is_flag=True, help="Show it in real time, in PyBullet's window.")
@json_option
def command(directory: Path, trial_id: int, window: bool, as_json: bool) -> None:
    """Run trial number TRIAL of a campaign again in the simulator. Nothing is stored.

    This runs the policy that the campaign names, which may be Python code.
    """
    if window and as_json:
        raise BadInput("the window writes to standard output too: give --window or --json")
    with show_busy_indicator("Reading the trials"):
        campaign = Campaign.read(directory)
    spec, trial = campaign.spec, campaign.trial(trial_id)
    campaign.check_policy()
    with show_policy_startup(spec):
        job, bench = build_job(campaign, trial), Bench(spec, gui=window)
    with bench:
        episode = bench.simulate_episode(job)
        assessment = bench.score_episode(job, episode)
    replay = _summarize_replay(trial, episode.truth, assessment)
    if as_json:
        print_json(replay)
    else:
        _print_replay(replay, trial, campaign.evidence)


def _summarize_replay(trial: Trial, truth: GroundTruth, assessment: Assessment) -> dict[str, Any]:
    """Return the document that `--json` prints."""
    outcome = "success" if truth.success else "failure"
    event_times = {name: getattr(truth, f"{name}_time") for name in EVENT_NAMES}
    return {
        "trial": trial.id,
        "conditions": trial.actual_conditions,
        "seed": trial.seed,
        "outcome": outcome,
        "failure_mode": truth.failure_mode,
        "cause": truth.cause,
        "same_as_stored": (outcome, truth.failure_mode) == (trial.outcome, trial.failure_mode),
        "moments": {name: t for name, t in event_times.items() if t is not None},
        "contacts": truth.contacts,
        "final_object_pose": truth.object_poses.values[-1],
        "monitor": replace(assessment, trace={}, lesson=""),
    }


def _print_replay(replay: dict[str, Any], trial: Trial, evidence: str) -> None:
    values = (f"{name} {format_value(value)}" for name, value in replay["conditions"].items())
    console.print(f"Trial {trial.id} ({trial.purpose}, seed {trial.seed}): {', '.join(values)}")
    for name, t in sorted(replay["moments"].items(), key=lambda event: event[1]):
        console.print(f"{t:7.2f} s  {name}")
    cause = f": {replay['cause']}" if replay["cause"] else ""
    console.print(f"Outcome: {format_outcome(replay['outcome'], replay['failure_mode'])}{cause}.")
    assessment = replay["monitor"]
    console.print(f"Scorer: {format_outcome(assessment.outcome, assessment.failure_mode)}.")
    stored = format_outcome(trial.outcome, trial.failure_mode) if trial.outcome else "no outcome"
    comparison = "the same" if replay["same_as_stored"] else "NOT the same"
    console.print(f"Stored ({evidence}): {stored}, {comparison}.")
