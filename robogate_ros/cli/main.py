"""The `robogate` command. A subcommand's module is imported only when it runs."""

import gc
import os
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from typing import Any

import click

from robogate_ros.cli.escaping_stream import escape_standard_streams
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.version import __version__

COMMANDS = {
    "init": "Write a commented spec for your arm.",
    "plan": "Say what a spec's gate will cost, before any trial.",
    "run": "Run a campaign on the simulator, without ROS.",
    "live": "Run the ROS 2 agent, beside a real cell or the simulator.",
    "operate": "Open the operator's console for a live campaign.",
    "resume": "Let a paused unattended cell continue.",
    "doctor": "Check a cell or a recording before any trial.",
    "watch": "Monitor a deployment against the campaign that certified it.",
    "status": "Print a campaign's verdict.",
    "review": "Serve a local page on which to view, label and correct trials.",
    "label": "Label or correct a trial.",
    "dismiss": "Dismiss a safety violation outside a trial, with a reason.",
    "report": "Write a campaign's report.html.",
    "export": "Print a campaign's trials as CSV.",
    "compare": "Compare two policies on the same conditions.",
    "select": "Certify one of several checkpoints.",
    "score": "Score a bag, or re-score a campaign's recordings.",
    "fit": "Fit a risk model to a table of trials.",
    "suite": "Run fixed scenarios on the simulator.",
    "sweep": "Measure success against speed on the simulator.",
    "replay": "Run a stored trial again from its seed.",
    "standin": "Run the simulator as a ROS 2 driver.",
    "clone": "Train a behaviour clone of the scripted expert.",
    "demos": "Record demonstrations on the simulator.",
    "rank": "Rank checkpoints offline by Critical Interval MSE.",
    "audit": "Find defective demonstrations.",
}
_GUARDED_COMMANDS = ("run", "live", "status", "report", "compare", "select", "suite")
_GUARD_KEY = "robogate.guard"
_HELP_OPTIONS = ["-h", "--help"]


@cache
def _load_command(name: str) -> click.Command:
    # Imports create many objects and no garbage. Collection would add a quarter to `status`.
    gc.disable()
    try:
        return import_module(f"robogate_ros.cli.{name}").command
    finally:
        gc.freeze()
        gc.enable()


class _InputError(click.ClickException):
    exit_code = 2


class _LazyGroup(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        escape_standard_streams()
        return super().main(*args, **kwargs)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        is_run = not ctx.resilient_parsing and not set(arguments) & set(_HELP_OPTIONS)
        if name in _GUARDED_COMMANDS and command and is_run:
            from robogate_ros.cli.output_guard import guard_outputs  # slow to import

            unvalidated_context = command.make_context(
                name, [*arguments], resilient_parsing=True, ignore_unknown_options=True
            )
            ctx.meta[_GUARD_KEY].enter_context(guard_outputs(name, unvalidated_context.params))
        return name, command, arguments

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise build_unknown_name_error("command", cmd_name, COMMANDS)
        return _load_command(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with ExitStack() as ctx.meta[_GUARD_KEY]:
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager or `head` closes the pipe.
        except (BadInput, OSError) as error:
            raise _InputError(str(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": _HELP_OPTIONS})
@click.version_option(__version__, prog_name="robogate")
def main() -> None:
    """Decide whether a manipulation policy may ship, in as few trials as possible.

    Commands that give a verdict exit with 0 for GO, 3 for NO_GO and 4 for UNDECIDED.
    Bad input is 2.
    """
    # Our matrices are small, so BLAS threads would only take CPU from the cell's driver.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
