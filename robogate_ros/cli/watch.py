"""`robogate watch`: monitors a deployment against the campaign that certified it."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import yaml

from robogate_ros.cli.monitor_options import launched_option, recordings_option, stop_service_option
from robogate_ros.cli.output import json_option, print_json
from robogate_ros.cli.ros_command import RosCommand
from robogate_ros.domain.cell_sections import ObjectDetectorSection
from robogate_ros.domain.errors import BadInput, require_extra
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import BYTES_PER_GB
from robogate_ros.gate.drift import DEFAULT_MEAN_RUN_LENGTH
from robogate_ros.live.dds_domain import enter_simulation_domain
from robogate_ros.live.simulator_process import run_simulator_process
from robogate_ros.report.report_updater import ReportUpdater
from robogate_ros.ros.watch.watcher import Watcher
from robogate_ros.system.termination import catch_termination_signals


@click.command("watch", cls=RosCommand)
@click.argument("campaign_directory", metavar="DIR", type=Path)
@click.option(
    "--out",
    "output_directory",
    metavar="DIR",
    default="",
    help="The watcher's directory. The default is watch/ in the campaign's.",
)
@click.option(
    "--spec",
    "spec_path",
    metavar="SPEC",
    default="",
    help="The campaign's spec at this cell, if the policy's files or the topics have moved.",
)
@click.option(
    "--sim",
    "is_simulated",
    is_flag=True,
    help="Start the simulator and watch that, for which simulated evidence is enough.",
)
@click.option(
    "--standin",
    "simulator_spec_path",
    metavar="SPEC",
    default="",
    help="With --sim: the simulator runs this spec, to rehearse other conditions.",
)
@click.option(
    "--mean-run",
    type=click.IntRange(100, 10**6),
    default=DEFAULT_MEAN_RUN_LENGTH,
    show_default=True,
    help="Minimum mean number of cycles between false alarms.",
)
@stop_service_option
@recordings_option
@launched_option
@json_option
def command(
    campaign_directory: Path,
    output_directory: str,
    spec_path: str,
    is_simulated: bool,
    simulator_spec_path: str,
    mean_run: int,
    stop_service: str,
    recordings_gb: float,
    launched: bool,
    as_json: bool,
    ros_args: list[str],
) -> None:
    """Watch production against the campaign in DIR, until Ctrl-C.

    Drift raises a warning. GO is withdrawn on evidence against the requirement, outside the
    certified range and at a hard limit, until an operator calls robogate/clear. Exits with 0 if GO
    still holds, 3 if it was withdrawn or the campaign is NO_GO, and 4 if a stop is latched or the
    evidence is insufficient.
    """
    if simulator_spec_path and not is_simulated:
        raise BadInput("--standin is for a rehearsal: add --sim, or leave it out")
    with require_extra("ros"):
        from robogate_ros.ros.recorder.process import open_spool
        from robogate_ros.ros.watch.node import open_watch_service
    with catch_termination_signals(raise_interrupt=True), ExitStack() as stack:
        # Exited last, so that a second Ctrl-C cannot interrupt the shutdown.
        signal_stack = stack.enter_context(ExitStack())
        watcher = Watcher(
            campaign_directory,
            output_directory,
            spec=Spec.load(spec_path) if spec_path else None,
            sim=is_simulated,
            mean_run=mean_run,
            recordings_bytes=int(recordings_gb * BYTES_PER_GB),
        )
        report = stack.enter_context(closing(ReportUpdater(campaign_directory, _print_log_line)))
        # Exited after the watcher, whose last recordings are cut from the spool.
        spool_stack = stack.enter_context(ExitStack())
        stack.enter_context(closing(watcher))
        check_simulator = None
        if is_simulated:
            check_simulator = _start_simulator(stack, watcher, simulator_spec_path, ros_args)

        if recordings_gb or isinstance(watcher.spec.success_detector, ObjectDetectorSection):
            spool = spool_stack.enter_context(open_spool(watcher.spec.recording, ros_args))
            watcher.directory.recorder.spool = spool

        def handle_tick() -> None:
            if watcher.is_state_stored:  # The report is built from the store.
                report.update_report(bool(watcher.state.withdrawn) and not is_simulated)
            if check_simulator:
                check_simulator()

        service = stack.enter_context(open_watch_service(watcher, stop_service, ros_args))
        shutdown_event = signal_stack.enter_context(catch_termination_signals())
        service.run_until(shutdown_event, _print_log_line, handle_tick)
    _print_result(watcher, as_json)
    sys.exit(0 if launched else watcher.verdict.exit_code)


def _start_simulator(
    stack: ExitStack, watcher: Watcher, spec_path: str, ros_args: list[str]
) -> Callable[[], None]:
    """Start the simulator in its own DDS domain. Return a function that raises once it exits."""
    from sim_bridge.bullet.spec_validation import validate_bullet_spec

    spec = Spec.load(spec_path) if spec_path else watcher.spec.replace(evidence="sim")
    if spec.robot != watcher.spec.robot:
        raise BadInput(
            f"--standin has the robot {spec.robot}, but must keep the campaign's robot, "
            f"{watcher.spec.robot}"
        )
    validate_bullet_spec(spec)
    domain_id = stack.enter_context(enter_simulation_domain(spec.policy.kind == "ros"))
    click.echo(f"ROS_DOMAIN_ID={domain_id}", err=True)
    path = Path(stack.enter_context(TemporaryDirectory()), "spec.yaml")
    path.write_text(yaml.safe_dump(spec.to_dict(), sort_keys=False), encoding="utf-8")
    arguments = [path, "--trials", "cycling", "--parent", os.getpid(), *ros_args]
    return stack.enter_context(run_simulator_process(arguments))


def _print_result(watcher: Watcher, as_json: bool) -> None:
    state, verdict = watcher.state, watcher.verdict
    if as_json:
        result = {"decision": verdict.decision, "evidence": verdict.evidence}
        print_json(result | {"summary": verdict.summary} | state.model_dump())
    else:
        click.echo(f"{verdict.decision} ({verdict.evidence})  {verdict.summary}")
        click.echo(f"Cycles: {state.cycles:,}; {state.failures:,} failed, {state.voids:,} void.")


def _print_log_line(text: str) -> None:
    click.echo(f"{datetime.now():%Y-%m-%d %H:%M:%S}  {text}", err=True)
