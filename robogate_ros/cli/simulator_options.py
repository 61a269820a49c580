"""Options and start-up code common to the commands that run simulated trials."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click

from robogate_ros.cli.output import show_busy_indicator

if TYPE_CHECKING:
    from robogate_ros.domain.spec import Spec
    from sim_bridge.executors.executor import Executor

MAX_WORKERS = 256


def add_executor_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options `--workers` and `--scheduler` to `command`."""
    workers_option = click.option(
        "--workers",
        type=click.IntRange(1, MAX_WORKERS),
        default=1,
        help="Local processes that run trials. The result does not depend on it.",
    )
    scheduler_option = click.option(
        "--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster."
    )
    return workers_option(scheduler_option(command))


def show_policy_startup(spec: "Spec") -> AbstractContextManager[None]:
    """Return a busy indicator for the time in which the policy of `spec` loads or trains."""
    needs_training = spec.policy.kind == "clone" and not spec.policy.weights
    return show_busy_indicator("Training the clone" if needs_training else "Starting the policy")


@contextmanager
def start_executor(spec: "Spec", workers: int, scheduler: str | None) -> Iterator["Executor"]:
    """Open an executor with a busy indicator, and print the conditions that have no effect.

    `spec`, `workers` and `scheduler` are as in `open_executor`.
    """
    from sim_bridge.executors import open_executor

    with ExitStack() as stack:
        with show_policy_startup(spec):
            executor = stack.enter_context(open_executor(spec, workers, scheduler))
        if ignored_names := ", ".join(executor.validate_spec(spec)):
            click.echo(f"These have no effect in the simulator: {ignored_names}.", err=True)
        yield executor
