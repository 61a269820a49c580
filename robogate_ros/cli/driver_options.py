"""How the commands with several policies run their trials: in the simulator, or at a cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from robogate_ros.campaign.blind_experiment import BlindExperiment
from robogate_ros.cli.agent_options import until_option
from robogate_ros.cli.monitor_options import recordings_option, stop_service_option
from robogate_ros.cli.simulator_options import add_executor_options
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.live.hooks.config import HookConfig, build_hook_config

_switch_option = click.option(
    "--switch",
    metavar="COMMAND",
    help="For a real cell: a command that loads the policy whose name is appended to it. "
    "`hooks.load_policy` in the specs does the same.",
)
_agent_option = click.option(
    "--agent",
    "use_agent",
    is_flag=True,
    help="At a cell: run the ROS 2 agent, for the console, scoring and recordings. "
    "Implied by --stop-service, and by specs that need the cell's signals.",
)


@dataclass(frozen=True)
class DriverOptions:
    """The values of the options that `add_driver_options` adds, and the arguments for ROS."""

    workers: int
    scheduler: str | None
    switch: str | None
    use_agent: bool
    end_time: datetime | None
    stop_service: str
    recordings_gb: float
    ros_args: Sequence[str]

    def build_hooks(
        self, specs: Sequence[Spec], output_directory: Path | None
    ) -> HookConfig | None:
        """Return the hooks that run `specs` at a cell into `output_directory`, or None to simulate.

        Raises:
            BadInput: An option applies to the other driver, or nothing loads a hardware policy.
        """
        if self.switch or any(map(self._has_cell_hooks, specs)):
            if self.workers != 1 or self.scheduler:
                raise BadInput(
                    "--workers and --scheduler apply to the simulator, not to --switch or hooks"
                )
            return (
                build_hook_config(specs, output_directory, self.switch or None) if specs else None
            )
        if self._is_agent_requested or self.end_time:
            raise BadInput(
                "--agent, --until and --stop-service apply to a cell: add --switch COMMAND, or "
                "`hooks` to the specs"
            )
        if any(spec.evidence == "hardware" for spec in specs):
            raise BadInput(
                "on hardware, give --switch COMMAND or `hooks.load_policy` to load each policy "
                "unseen"
            )
        return None

    def run_at_cell(
        self, experiment: BlindExperiment, specs: Sequence[Spec], output_directory: Path
    ) -> None:
        """Run `experiment` at a cell, as `run_operated_experiment` does, unless it has ended.

        `specs` and `output_directory` are those for which `build_hooks` has returned hooks.
        """
        from robogate_ros.cli import operated_experiment  # slow to import

        # A resumed experiment keeps its stored order, which the hooks must follow.
        names = [campaign.spec.policy.name for campaign in experiment.campaigns]
        specs = sorted(specs, key=lambda spec: names.index(spec.policy.name))
        hooks, agent_options = self.build_hooks(specs, output_directory), None
        assert hooks is not None
        if self._is_agent_requested or any(map(operated_experiment.needs_agent, specs)):
            agent_options = operated_experiment.AgentOptions(
                output_directory, self.recordings_gb, self.stop_service, self.ros_args
            )
        experiment.counts_from_reveal = False  # The live driver starts each trial.
        if not experiment.finished or experiment.is_waiting_for_review:
            operated_experiment.run_operated_experiment(
                experiment, hooks, agent_options, self.end_time
            )

    @property
    def _is_agent_requested(self) -> bool:
        return self.use_agent or bool(self.stop_service)

    def _has_cell_hooks(self, spec: Spec) -> bool:
        """Return whether hooks run `spec`. The simulator runs a policy that it can load."""
        is_simulated = spec.evidence == "sim" and spec.policy.kind not in (None, "ros")
        return spec.hooks is not None and (self._is_agent_requested or not is_simulated)


def add_driver_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of both drivers to the `RosCommand` `command`, as `driver_options`."""

    @add_executor_options
    @_switch_option
    @_agent_option
    @until_option
    @stop_service_option
    @recordings_option
    @wraps(command)
    def call_command(**parameters: Any) -> Any:
        values = {field.name: parameters.pop(field.name) for field in fields(DriverOptions)}
        return command(driver_options=DriverOptions(**values), **parameters)

    return call_command
