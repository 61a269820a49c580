"""`robogate score`: scores a bag's trials or cycles, or rescores a campaign's recordings."""

from collections import Counter
from dataclasses import fields
from pathlib import Path

import click
from rich.table import Table

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.reference import reference_for
from robogate_ros.campaign.store import STORE_FILE_NAME
from robogate_ros.cli.cell_options import add_cell_options, parse_assignments, select_profile
from robogate_ros.cli.findings import build_findings_table, summarize_findings
from robogate_ros.cli.output import console, json_option, print_json, show_fraction_progress
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES
from robogate_ros.monitoring.bag_scoring import (
    BagScores,
    SegmentationMode,
    build_bag_conditions,
    score_bag,
)
from robogate_ros.monitoring.rescoring import RescoringResult, rescore_campaign
from robogate_ros.monitoring.unscored_intervals import UnscoredInterval
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.file_names import is_trial_recording
from robogate_ros.recordings.preflight.bag_checks import adapt_profile
from robogate_ros.recordings.preflight.findings import PreflightFinding

_HEADINGS_BY_MEASURE = {"cycle_time": "Time s", "peak_force": "Peak N", "load_margin": "Margin"}
_UNSCORED_DESCRIPTIONS = {
    "gap": "with no joint states, in which cycles may be missing",
    "motion": "in which the arm moved outside a cycle, checked against the limits only",
    "rest": "at rest, checked against the limits only",
}
_VIOLATION_DESCRIPTIONS = {  # by whether the violation is inferred
    False: "broke a hard limit, whatever the outcome",
    True: "had an inferred collision, which a person would have to confirm",
}
_DEFAULT_SPEC = {"conditions": {"unknown": {"range": [0, 1]}}}


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--spec",
    "spec_path",
    type=click.Path(path_type=Path),
    help="The spec to score by, or a campaign's directory for its spec and its nominal model.",
)
@add_cell_options
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=NUMBER",
    help="A condition that the bag ran under, as in mass=0.3.",
)
@click.option(
    "--cut",
    "mode",
    type=click.Choice(["auto", "whole", "cycles"]),
    default="auto",
    show_default=True,
    help="Score a bag as one trial, or cycle by cycle.",
)
@json_option
def command(
    path: Path,
    spec_path: Path | None,
    robot: str | None,
    topics: dict[str, str],
    assignments: tuple[str, ...],
    mode: SegmentationMode,
    as_json: bool,
) -> None:
    """Score the bag at PATH, or score a campaign's recordings again. Nothing is changed."""
    spec_campaign = Campaign.read(spec_path) if spec_path and spec_path.is_dir() else None
    spec = spec_campaign.spec if spec_campaign else Spec.load(spec_path) if spec_path else None
    if (path / STORE_FILE_NAME).is_file():
        if assignments or mode == "cycles":
            raise BadInput("--set and --cut are for bags; a campaign knows its trials' conditions")
        campaign = Campaign.read(path)
        spec = spec or campaign.spec
        profile = select_profile(spec, robot, topics)
        reference = reference_for(spec_campaign or campaign)
        with show_fraction_progress("Scoring") as show_progress:
            result = rescore_campaign(campaign, spec, profile, reference, show_progress)
        _print_rescoring_result(result, as_json)
        return
    values = {name: click.FLOAT(text) for name, text in parse_assignments(assignments).items()}
    with show_fraction_progress("Scoring") as show_progress, open_bag(path) as bag:
        profile = select_profile(spec, robot, topics, bag)
        findings: list[PreflightFinding] = []
        if not is_trial_recording(path):  # The agent's recording is scored as it was live.
            profile, findings = adapt_profile(bag, profile)
        spec = spec or Spec.from_dict(_DEFAULT_SPEC)
        scores = score_bag(
            bag,
            spec,
            profile,
            build_bag_conditions(spec, values),
            reference=reference_for(spec_campaign) if spec_campaign else None,
            mode="whole" if mode == "auto" and is_trial_recording(path) else mode,
            on_progress=show_progress,
        )
    scores.findings[:0] = findings
    _print_bag_scores(scores, profile.name, bag.data_losses, as_json)


def _print_bag_scores(
    scores: BagScores, robot_name: str, data_losses: list[str], as_json: bool
) -> None:
    if as_json:
        print_json(
            {
                "robot": robot_name,
                "losses": data_losses,
                "trials": [
                    {**vars(trial), "assessment": _export_assessment(trial.assessment)}
                    for trial in scores.trials
                ],
                "between_cycles": scores.idle_alarms,
                "left_out_until": scores.unscored_until,
                "unscored": scores.unscored_intervals,
                "unscored_seconds": _sum_durations(scores.unscored_intervals),
                **summarize_findings(scores.findings),
            }
        )
        return
    rows = [([f"{trial.start:.2f}"], trial.assessment) for trial in scores.trials]
    _print_assessments(["From s"], rows)
    _print_unscored_intervals(scores)
    for alarm in scores.idle_alarms:
        console.print(f"Between cycles, at {alarm.t:.2f} s: {alarm.text}.")
    if not rows:
        console.print("No cycle was found; try --cut whole.")
    _print_findings(scores.findings)
    console.print(f"Scored as a {robot_name}.")


def _print_unscored_intervals(scores: BagScores) -> None:
    if not (intervals := scores.unscored_intervals):
        return
    unscored_s = _sum_durations(intervals)
    total_s = unscored_s + sum(trial.end - trial.start for trial in scores.trials)
    console.print(f"Not scored: {unscored_s:.1f} s of {total_s:.1f} s.")
    for reason, description in _UNSCORED_DESCRIPTIONS.items():
        if selected := [interval for interval in intervals if interval.reason == reason]:
            spans = ", ".join(
                f"{interval.start:.1f} to {interval.end:.1f}" for interval in selected
            )
            console.print(f"  {_sum_durations(selected):.1f} s {description}: {spans} s.")


def _sum_durations(intervals: list[UnscoredInterval]) -> float:
    return sum((interval.end - interval.start for interval in intervals), 0.0)


def _print_findings(findings: list[PreflightFinding]) -> None:
    if findings:
        console.print("Set-up, as `robogate doctor` checks it:")
        console.print(build_findings_table(findings))


def _print_rescoring_result(result: RescoringResult, as_json: bool) -> None:
    pairs = [(rescored.trial, rescored.assessment) for rescored in result.trials]
    if as_json:
        trials = [
            {
                "id": trial.id,
                "outcome": trial.outcome,
                "monitor_outcome": trial.monitor_outcome,
                "assessment": _export_assessment(assessment),
            }
            for trial, assessment in pairs
        ]
        print_json(
            {
                "trials": trials,
                "changed": result.changed_trial_ids,
                "unrecorded": result.unrecorded_count,
                "losses": result.data_losses,
                **summarize_findings(result.findings),
            }
        )
        return
    rows = [
        ([str(trial.id), trial.outcome or "", trial.monitor_outcome or ""], assessment)
        for trial, assessment in pairs
    ]
    _print_assessments(["Trial", "Recorded", "Scorer then"], rows)
    for data_loss in result.data_losses:
        console.print(f"Warning: {data_loss}.")
    _print_findings(result.findings)
    console.print(
        f"The scorer's outcome changed on {len(result.changed_trial_ids)} of {len(rows)} trials; "
        f"{result.unrecorded_count} have no recording. The campaign and its verdict are unchanged."
    )


def _get_outcome(assessment: Assessment) -> str:
    """Without the answer of a declared success detector, the scorer's call is no outcome."""
    is_overridden = assessment.outcome == "void" or assessment.failure_mode in SAFETY_FAILURE_MODES
    is_unknown = assessment.detector_outcome == "unknown" and not is_overridden
    return "unknown" if is_unknown else assessment.outcome


def _export_assessment(assessment: Assessment) -> dict[str, object]:
    values = {field.name: getattr(assessment, field.name) for field in fields(assessment)}
    if _get_outcome(assessment) != "unknown":
        return values
    provisional = {
        "scorer_outcome": assessment.outcome,
        "scorer_failure_mode": assessment.failure_mode,
    }
    return values | provisional | {"outcome": "unknown", "failure_mode": None}


def _print_assessments(headings: list[str], rows: list[tuple[list[str], Assessment]]) -> None:
    """Print a table whose `rows` each have their cells under `headings`, and then the totals."""
    table = Table(*headings, "Outcome", *_HEADINGS_BY_MEASURE.values(), "Why", box=None)
    for cells, assessment in rows:
        if (outcome := _get_outcome(assessment)) == "failure":
            outcome = assessment.failure_mode or outcome
        measures = [assessment.measures.get(name) for name in _HEADINGS_BY_MEASURE]
        reasons = [assessment.void_reason or assessment.cause, assessment.doubt]
        reasons += [violation.text for violation in assessment.breaches]
        table.add_row(
            *cells,
            outcome + "?" * assessment.needs_label,
            *("" if value is None else f"{value:.2f}" for value in measures),
            "; ".join(dict.fromkeys(filter(None, reasons))),
        )
    console.print(table)
    counts = Counter(_get_outcome(assessment) for _, assessment in rows)
    label_count = sum(assessment.needs_label for _, assessment in rows)
    summary = ", ".join(f"{counts[name]} {name}" for name in ("success", "failure", "void"))
    summary += f", {counts['unknown']} unknown" if counts["unknown"] else ""
    console.print(f"{summary}; {label_count} marked ? need a label.")
    for is_inferred, description in _VIOLATION_DESCRIPTIONS.items():
        violation_count = sum(
            any(violation.is_inferred == is_inferred for violation in assessment.breaches)
            for _, assessment in rows
        )
        if violation_count:
            console.print(f"{violation_count} {description}.")
