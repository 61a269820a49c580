"""`robogate live`: the ROS 2 agent, beside a real cell or the simulator's node."""

import os
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.cli.agent_options import until_option
from robogate_ros.cli.campaign_options import (
    add_campaign_options,
    guide_other_policy_option,
    retry_reason_option,
)
from robogate_ros.cli.campaign_result import report_campaign_result
from robogate_ros.cli.live_progress import open_progress_display
from robogate_ros.cli.monitor_options import launched_option, recordings_option, stop_service_option
from robogate_ros.cli.output import json_option
from robogate_ros.cli.ros_command import RosCommand
from robogate_ros.domain.errors import BadInput, require_extra
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import BYTES_PER_GB
from robogate_ros.live.dds_domain import enter_simulation_domain
from robogate_ros.live.hooks.config import build_hook_config
from robogate_ros.live.simulator_process import run_simulator_process
from robogate_ros.monitoring.config import MonitorConfig
from robogate_ros.report.campaign_page import write_report
from robogate_ros.report.markers.proposal import PositionFunction, get_declared_position
from robogate_ros.system.termination import catch_termination_signals

SIMULATOR_SOCKET_VARIABLE = "ROBOGATE_STANDIN_SOCKET"


@click.command("live", cls=RosCommand)
@add_campaign_options
@click.option("--sim", is_flag=True, help="Also start the simulator, and exit when finished.")
@click.option("--guide", metavar="DIR", default="", help="A simulated campaign to use as a prior.")
@guide_other_policy_option
@retry_reason_option
@click.option(
    "--trials",
    "trial_mode",
    type=click.Choice(["sequenced", "manual", "cycling"]),
    default="sequenced",
    show_default=True,
    help="cycling segments trials from the signals. With --sim, manual leaves them to an operator.",
)
@click.option(
    "--pace",
    type=click.Choice(["real", "fast"]),
    help="With --sim: real time, or as fast as the agent follows (the default when sequenced).",
)
@until_option
@stop_service_option
@recordings_option
@launched_option
@json_option
def command(
    spec_path: Path,
    out: Path,
    sim: bool,
    seed: int | None,
    guide: str,
    guide_other_policy: bool,
    retry_reason: str,
    trial_mode: str,
    pace: str | None,
    end_time: datetime | None,
    stop_service: str,
    recordings_gb: float,
    launched: bool,
    as_json: bool,
    ros_args: list[str],
) -> None:
    """Run the ROS 2 agent: it proposes trials, scores them and publishes the verdict.

    Beside a real cell it runs until Ctrl-C or --until. Only the spec's hooks move the arm. Run
    again, it resumes. Exits with 0 for GO, 3 for NO_GO and 4 for UNDECIDED.
    """
    spec = Spec.load(spec_path)
    if pace and not sim:
        raise BadInput(f"--pace {pace} applies to the simulator: add --sim, or leave it out")
    hooks = build_hook_config([spec], out)
    with require_extra("ros"):
        from robogate_ros.ros.agent.startup import open_agent
    config = MonitorConfig(
        spec,
        load_profile(spec.robot, spec.topics),
        out,
        is_simulated=sim,
        auto_segment=trial_mode == "cycling",
        is_recording=recordings_gb > 0,
        stop_service=stop_service,
        ros_args=tuple(ros_args),
    )
    is_repeatable = sim and spec.policy.kind != "ros"
    open_campaign = partial(
        Campaign.open,
        out,
        spec,
        seed=seed,
        sim=guide or None,
        repeatable=is_repeatable,
        retry_reason=retry_reason,
        guide_other_policy=guide_other_policy,
    )
    with catch_termination_signals(raise_interrupt=True), ExitStack() as stack:
        start_simulator = None
        locate_object: PositionFunction = get_declared_position
        ignored_conditions: list[str] = []
        if sim:
            locate_object, ignored_conditions = _prepare_simulation(config)
            domain_id = stack.enter_context(enter_simulation_domain(spec.policy.kind == "ros"))
            click.echo(f"ROS_DOMAIN_ID={domain_id}", err=True)
            pace = pace or ("fast" if trial_mode == "sequenced" else "real")
            arguments = [spec_path, "--pace", pace, "--parent", os.getpid()]
            has_policy_hook = spec.hooks is not None and spec.hooks.run_policy is not None
            arguments += ["--trials", "external" if has_policy_hook or spec.cycle else trial_mode]
            if hooks and has_policy_hook:
                socket_path = Path(stack.enter_context(TemporaryDirectory()), "standin.sock")
                arguments += ["--control-socket", socket_path]
                hooks = replace(hooks, variables={SIMULATOR_SOCKET_VARIABLE: str(socket_path)})
            start_simulator = partial(run_simulator_process, [*arguments, *ros_args])
        # It is unwound after the agent, so that a second Ctrl-C cannot interrupt the shutdown.
        signal_stack = stack.enter_context(ExitStack())
        driver = stack.enter_context(
            open_agent(
                config,
                open_campaign,
                int(recordings_gb * BYTES_PER_GB),
                start_simulator=start_simulator,
                locate_object=locate_object,
                hooks=hooks,
            )
        )
        (campaign,) = driver.machine.experiment.campaigns
        campaign.note_no_effect(ignored_conditions)
        stop_requested = signal_stack.enter_context(catch_termination_signals())
        with open_progress_display(driver, is_brief=pace == "fast") as update_display:
            on_finished = None if sim else partial(_write_interim_report, campaign)
            driver.run_event_loop(stop_requested, update_display, on_finished, end_time)
    verdict = report_campaign_result(campaign, as_json)
    sys.exit(0 if launched and (stop_requested.is_set() or end_time) else verdict.exit_code)


def _write_interim_report(campaign: Campaign) -> None:
    with suppress(BadInput, OSError):  # It is written again when the agent exits.
        write_report(campaign)


def _prepare_simulation(config: MonitorConfig) -> tuple[PositionFunction, list[str]]:
    """Validate the spec, and return the simulator's object placement and ignored conditions."""
    from sim_bridge.bullet.object_position import compute_object_position
    from sim_bridge.bullet.spec_validation import validate_bullet_spec

    if ignored_conditions := validate_bullet_spec(config.spec):
        click.echo(
            f"These have no effect in the simulator: {', '.join(ignored_conditions)}.", err=True
        )
    return partial(compute_object_position, config.profile, config.spec.task), ignored_conditions
