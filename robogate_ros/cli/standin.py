"""`robogate standin`: the simulator as a ROS 2 driver."""

import os
from contextlib import nullcontext
from pathlib import Path

import click
import numpy as np

from robogate_ros.cli.ros_command import RosCommand
from robogate_ros.domain.errors import BadInput, require_extra
from robogate_ros.domain.spec import Spec
from robogate_ros.live.dds_domain import enter_simulation_domain
from robogate_ros.system.termination import catch_termination_signals
from sim_bridge.control_socket import open_control_server


@click.command("standin", cls=RosCommand)
@click.argument("spec_path", metavar="SPEC", type=click.Path(path_type=Path))
@click.option(
    "--pace",
    type=click.Choice(["real", "fast"]),
    default="real",
    show_default=True,
    help="Real time, or as fast as the agent consumes the messages.",
)
@click.option(
    "--trials",
    "trial_mode",
    type=click.Choice(["sequenced", "manual", "cycling", "external"]),
    default="sequenced",
    show_default=True,
    help="Start and label each proposal; run what an operator starts; cycle as in production; "
    "or obey --control-socket, and without it cycle.",
)
@click.option(
    "--control-socket",
    type=click.Path(path_type=Path),
    help="With --trials external: a Unix socket on which hooks set up, run and reset the cell.",
)
@click.option(
    "--camera-size",
    type=(click.IntRange(16, 2048),) * 2,
    default=(320, 240),
    show_default=True,
    metavar="WIDTH HEIGHT",
    help="Of the frames on the image topics in the spec's recording.topics.",
)
@click.option(
    "--camera-rate",
    type=click.IntRange(1, 100),
    default=10,
    show_default=True,
    help="Frames per second of simulated time.",
)
@click.option("--seed", type=click.IntRange(min=0), help="For the conditions of free cycles.")
@click.option(
    "--parent", "parent_pid", type=int, hidden=True, help="Be quiet, and exit with this process."
)
def command(
    spec_path: Path,
    pace: str,
    trial_mode: str,
    control_socket: Path | None,
    camera_size: tuple[int, int],
    camera_rate: int,
    seed: int | None,
    parent_pid: int | None,
    ros_args: list[str],
) -> None:
    """Run the simulator as a ROS 2 driver, with the topics, rates and signs of SPEC's robot."""
    if control_socket and trial_mode != "external":
        raise BadInput(f"--control-socket needs --trials external, got --trials {trial_mode}")
    spec = Spec.load(spec_path)
    with require_extra("ros"):
        from sim_bridge.node.camera import CameraConfig
        from sim_bridge.node.simulated_driver import open_simulated_driver
    with (
        catch_termination_signals() as stop_requested,
        enter_simulation_domain(spec.policy.kind == "ros") as domain_id,
    ):

        def should_stop() -> bool:
            return stop_requested.is_set() or parent_pid not in (None, os.getppid())

        camera = CameraConfig(*camera_size, camera_rate)
        # The socket is opened first, so that a hook's request waits for the node to start.
        with (
            open_control_server(control_socket) if control_socket else nullcontext() as server,
            open_simulated_driver(spec, pace == "fast", should_stop, ros_args, camera) as driver,
        ):
            if parent_pid is None:
                click.echo(f"The simulator is running with ROS_DOMAIN_ID={domain_id}.")
            cycles = driver.run_cycles(np.random.default_rng(seed))
            trials_by_mode = {
                "sequenced": driver.run_sequenced_trials(),
                "manual": driver.run_manual_trials(),
                "cycling": cycles,
                "external": driver.run_commanded_trials(server) if server else cycles,
            }
            for trial_id, truth in trials_by_mode[trial_mode]:
                outcome = "success" if truth.success else f"failure ({truth.failure_mode})"
                if parent_pid is None:
                    click.echo(f"Trial {trial_id}: {outcome}")
                elif trial_mode == "manual":  # The operator cannot see the outcome otherwise.
                    click.echo(f"In the simulator, trial {trial_id} was a {outcome}. Now label it.")
