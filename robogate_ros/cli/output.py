"""What every command prints: JSON, progress and the verdict."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from pydantic_core import to_json
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Table
from rich.text import Text

from robogate_ros.cli.escaping_console import EscapingConsole, EscapingProgress
from robogate_ros.domain.verdict import Verdict
from robogate_ros.report.safety_records import describe_violation
from robogate_ros.system.control_characters import escape_control_characters, escape_line

console = EscapingConsole()
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

_STYLES = {"GO": "bold green", "NO_GO": "bold red", "UNDECIDED": "bold yellow"}


def format_json(result: Any) -> str:
    """Format `result`: dataclasses, models, arrays or plain data. NaN becomes null."""
    text = to_json(result, indent=2, inf_nan_mode="null", fallback=lambda array: array.tolist())
    return escape_control_characters(text.decode())


def print_json(result: Any) -> None:
    """Print `result` as JSON on standard output."""
    click.echo(format_json(result))


def create_progress_bar() -> Progress:
    """Create a progress bar on standard error, for use as a context manager."""
    error_console = EscapingConsole(stderr=True)
    return EscapingProgress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=error_console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not error_console.is_terminal,
    )


@contextmanager
def show_busy_indicator(description: str) -> Iterator[None]:
    """Show `description` and the elapsed time, for work of unknown length."""
    with create_progress_bar() as bar:
        bar.add_task(description, total=None)
        yield


@contextmanager
def show_fraction_progress(description: str) -> Iterator[Callable[[float], object]]:
    """Show `description` and a bar. Yields a function of the completed fraction, 0 to 1."""
    with create_progress_bar() as bar:
        task = bar.add_task(f"{description} (%)", total=100)
        yield lambda fraction: bar.update(task, completed=100 * fraction)


def print_headline(verdict: Verdict) -> None:
    """Print the decision and the summary of `verdict`."""
    headline = Text(f"{verdict.decision} ({verdict.evidence})", style=_STYLES[verdict.decision])
    console.print(Text.assemble(headline, "  ", escape_line(verdict.summary)))


def print_violations(verdict: Verdict) -> None:
    """Print each safety violation of `verdict` that happened outside a trial."""
    for violation in verdict.violations:
        style = None if violation.dismissal else _STYLES["NO_GO"]
        console.print(escape_line(describe_violation(violation)), style=style)


def print_verdict(verdict: Verdict) -> None:
    """Print the decision, criteria, trial counts and violations of `verdict`."""
    print_headline(verdict)
    table = Table("Criterion", "Estimate", "Bounds", "Good", "Bad", "Unknown", "Status", box=None)
    for criterion in verdict.criteria:
        lower, upper = (
            criterion.format_value(criterion.lower),
            criterion.format_value(criterion.upper),
        )
        table.add_row(
            escape_line(criterion.requirement),
            criterion.format_value(criterion.estimate),
            "" if criterion.lower is None else f"{lower} to {upper}",
            *map(str, (criterion.good, criterion.bad, criterion.unknown)),
            criterion.status,
        )
    console.print(table)
    counts = ", ".join(
        f"{count} {name.replace('_', ' ')}" for name, count in vars(verdict.counts).items() if count
    )
    console.print(f"Trials: {counts or 'none yet'}.")
    print_violations(verdict)
    if verdict.untested:
        console.print(
            f"Untested, and counted as failing ({verdict.untested_share:.1%} of the operating "
            f"range): {escape_line('; '.join(verdict.untested))}."
        )
