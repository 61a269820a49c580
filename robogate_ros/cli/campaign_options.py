"""The arguments of the commands that start or resume a campaign."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

retry_reason_option = click.option(
    "--retry-reason",
    metavar="TEXT",
    default="",
    help="Why this hardware campaign repeats one beside it. Every verdict shows it.",
)
guide_other_policy_option = click.option(
    "--guide-other-policy", is_flag=True, help="Accept a --guide that simulated another policy."
)


def add_campaign_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate `command` with the parameters `spec_path`, `out` and `seed`."""
    add_spec = click.argument("spec_path", metavar="SPEC", type=click.Path(path_type=Path))
    directory_type = click.Path(file_okay=False, path_type=Path)
    add_out = click.option(
        "--out", required=True, type=directory_type, help="The campaign's directory."
    )
    add_seed = click.option(
        "--seed", type=click.IntRange(0), help="Repeats a run. Random unless given."
    )
    return add_spec(add_out(add_seed(command)))
