"""The options common to the commands that run an experiment at a cell."""

import click

from robogate_ros.live.end_time import parse_end_time

until_option = click.option(
    "--until",
    "end_time",
    metavar="HH:MM",
    callback=lambda context, option, text: parse_end_time(text) if text else None,
    help="Start no trial after this local time, and exit once the cell is idle.",
)
