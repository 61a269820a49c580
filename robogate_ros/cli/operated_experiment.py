"""Runs a blind experiment on the live driver, with prompts on this terminal."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import click

from robogate_ros.campaign.experiment import Experiment
from robogate_ros.domain.errors import require_extra
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import BYTES_PER_GB
from robogate_ros.domain.verdict import EXIT_CODES
from robogate_ros.live.console.terminal import KEY_REPEAT_INTERVAL_S, LineReader
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.hooks.config import HookConfig
from robogate_ros.live.prompts import OperatorDeclined, OperatorPrompts
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.monitoring.config import MonitorConfig
from robogate_ros.system.termination import catch_termination_signals


@dataclass(frozen=True)
class AgentOptions:
    """The command-line options of the ROS 2 agent."""

    directory: Path
    recordings_gb: float
    stop_service: str
    ros_args: Sequence[str]


def needs_agent(spec: Spec) -> bool:
    """Return whether `spec` depends on the cell's signals, which no operator can replace."""
    has_policy_hook = spec.hooks is not None and spec.hooks.run_policy is not None
    has_signals = spec.cycle or spec.success_detector or spec.recording
    return bool(spec.limits.is_declared or has_signals or has_policy_hook)


def run_operated_experiment(
    experiment: Experiment,
    hooks: HookConfig,
    agent_options: AgentOptions | None,
    end_time: datetime | None = None,
) -> None:
    """Run `experiment` until it is finished.

    Args:
        experiment: The open experiment.
        hooks: They select the policy of each trial, and may run the whole cell.
        agent_options: With None, ROS is not used, and the prompts are the only interface.
        end_time: When to stop if it has not finished.

    Raises:
        SystemExit: `end_time` has passed. The exit code is that of UNDECIDED.
        click.Abort: The operator declined a trial, or the input ended and there is no agent.
        KeyboardInterrupt: A termination signal arrived. No result may be shown, because the
            operator must stay blind when the experiment resumes.
    """
    with catch_termination_signals(raise_interrupt=True), ExitStack() as stack:
        # It is unwound last, so that a second Ctrl-C cannot interrupt the shutdown.
        signal_stack = stack.enter_context(ExitStack())
        driver = stack.enter_context(_open_driver(experiment, hooks, agent_options))
        stop_requested = signal_stack.enter_context(catch_termination_signals())
        write_text = partial(click.echo, nl=False, err=True)
        repeat_interval_s = KEY_REPEAT_INTERVAL_S if sys.stdin.isatty() else 0.0
        prompts = OperatorPrompts(driver, LineReader().read_line, write_text, repeat_interval_s)
        try:
            driver.run_event_loop(stop_requested, prompts.poll_input, end_time=end_time)
        except OperatorDeclined:
            raise click.Abort from None
        except EOFError:
            if agent_options is None:
                raise click.Abort from None
            click.echo("\nThe input has ended. Use `robogate operate`, or Ctrl-C.", err=True)
            driver.run_event_loop(stop_requested, prompts.report_changes, end_time=end_time)
        if driver.machine.phase == "finished":
            return
        if stop_requested.is_set():
            raise KeyboardInterrupt
    click.echo("\nThe end time has passed. The same command resumes the experiment.", err=True)
    sys.exit(EXIT_CODES["UNDECIDED"])


def _open_driver(
    experiment: Experiment, hooks: HookConfig, options: AgentOptions | None
) -> AbstractContextManager[LiveDriver]:
    if options is None:
        return LiveDriver(TrialStateMachine(experiment), hooks=hooks)
    with require_extra("ros"):
        from robogate_ros.ros.agent.startup import open_agent
    spec = experiment.campaigns[-1].spec
    config = MonitorConfig(
        spec,
        load_profile(spec.robot, spec.topics),
        options.directory,
        is_recording=options.recordings_gb > 0,
        stop_service=options.stop_service,
        ros_args=tuple(options.ros_args),
    )
    max_recording_bytes = int(options.recordings_gb * BYTES_PER_GB)
    return open_agent(config, lambda: nullcontext(experiment), max_recording_bytes, hooks=hooks)
