"""`robogate doctor`: the preflight check of a live cell or a recording."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from robogate_ros.cli.cell_options import add_cell_options, select_profile
from robogate_ros.cli.findings import build_findings_table, summarize_findings
from robogate_ros.cli.output import (
    console,
    json_option,
    print_json,
    show_busy_indicator,
    show_fraction_progress,
)
from robogate_ros.cli.ros_command import RosCommand
from robogate_ros.cli.weigh import run_weighing
from robogate_ros.domain.cell_sections import ObjectDetectorSection
from robogate_ros.domain.errors import BadInput, require_extra
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.live.preflight import PreflightListener, list_signal_topics
from robogate_ros.live.weighing import is_weighing_blocked, select_output_profile
from robogate_ros.monitoring.detection.object_resolver import ObjectResolver
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.preflight.bag_checks import adapt_profile, check_bag
from robogate_ros.recordings.preflight.calibration import MIN_CALIBRATION_MASS_KG
from robogate_ros.recordings.preflight.findings import PreflightFinding

_FAULT_EXIT_CODE = 3


@click.command("doctor", cls=RosCommand)
@click.argument("spec_path", metavar="[SPEC]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--bag", "bag_path", type=click.Path(path_type=Path), help="Check this recording, without ROS."
)
@add_cell_options
@click.option(
    "--seconds",
    "duration_s",
    type=click.FloatRange(0.5, 60),
    default=2.0,
    show_default=True,
    help="How long to sample a live cell, and each pose while weighing.",
)
@click.option(
    "--weigh",
    "mass_kg",
    metavar="KG",
    type=click.FloatRange(MIN_CALIBRATION_MASS_KG, 100),
    help="Then find the wrench's sign, bias and payload with this known mass.",
)
@click.option(
    "--write",
    "write_path",
    type=click.Path(path_type=Path),
    help="The profile that --weigh writes.",
)
@json_option
def command(
    spec_path: Path | None,
    bag_path: Path | None,
    robot: str | None,
    topics: dict[str, str],
    duration_s: float,
    mass_kg: float | None,
    write_path: Path | None,
    as_json: bool,
    ros_args: list[str],
) -> None:
    """Check a cell or a recording before any trial. Exits with 3 if it finds a fault."""
    spec = Spec.load(spec_path) if spec_path else None
    if (bag_path and mass_kg) or (write_path and not mass_kg):
        raise BadInput("--write goes with --weigh, and --weigh needs a live cell, not --bag")
    if bag_path:
        with show_fraction_progress("Reading") as update_progress, open_bag(bag_path) as bag:
            profile, findings = adapt_profile(bag, select_profile(spec, robot, topics, bag))
            findings += check_bag(bag, profile, update_progress, spec)
        _report_findings(profile, findings + _check_detector(spec), as_json)
        return

    with require_extra("ros"):
        from robogate_ros.ros.graph import NodeGraphReader
        from robogate_ros.ros.intake import MessageIntake
        from robogate_ros.ros.monitor.signal_intake import SignalIntake
        from robogate_ros.ros.runtime import DISCOVERY_TIMEOUT_S, open_node

    profile = select_profile(spec, robot, topics)
    robot = robot or (spec.robot if spec else profile.name)
    output_path = select_output_profile(write_path, robot, spec_path) if mass_kg else None
    with open_node("robogate_doctor", ros_args) as node:
        with show_busy_indicator("Listening to the cell"):
            intake = MessageIntake(node, profile)
            signal_intake = SignalIntake(node, list_signal_topics(profile, spec))
            listener = PreflightListener(
                profile,
                NodeGraphReader(node),
                lambda: signal_intake.drain_batches() + intake.drain_batches(),
                spec,
            )
            listener.wait_for_discovery(DISCOVERY_TIMEOUT_S)
            findings = listener.collect_findings(duration_s)
        if mass_kg and output_path and not is_weighing_blocked(findings):
            collect_signals = partial(listener.collect_signals, duration_s)
            profile = listener.read_described_profile()
            run_weighing(collect_signals, profile, mass_kg, robot, output_path, as_json)
        else:
            _report_findings(profile, findings + _check_detector(spec), as_json)


def _check_detector(spec: Spec | None) -> list[PreflightFinding]:
    """Check that the Python detector of `spec` loads, if it has one."""
    if not spec or not isinstance(section := spec.success_detector, ObjectDetectorSection):
        return []
    try:
        with closing(ObjectResolver(section, spec.task_definition, lambda _: dict)) as resolver:
            resolver.wait_until_ready()
    except BadInput as error:
        fix = "correct success_detector.object, or the detector's source"
        return [PreflightFinding("fault", "detector", str(error), fix)]
    return [PreflightFinding("ok", "detector", f"{section.object} loads")]


def _report_findings(profile: Profile, findings: Sequence[PreflightFinding], as_json: bool) -> None:
    summary = summarize_findings(findings)
    if as_json:
        print_json({"robot": profile.name, **summary})
    else:
        console.print(build_findings_table(findings))
        counts = f"Faults: {summary['faults']}. Warnings: {summary['warnings']}."
        console.print(f"Checked as a {profile.name}. {counts}")
    if summary["faults"]:
        raise click.exceptions.Exit(_FAULT_EXIT_CODE)
