"""The options common to `live` and `watch`."""

import click

stop_service_option = click.option(
    "--stop-service", metavar="NAME", default="", help="A Trigger to call when a stop latches."
)
# `ros2 launch` ends its nodes with a signal, and reports any exit code but 0 as a crash.
launched_option = click.option(
    "--launched", is_flag=True, hidden=True, help="Exit with 0 at Ctrl-C, whatever the verdict."
)
recordings_option = click.option(
    "--recordings-gb",
    type=click.FloatRange(0, 1e6),
    default=2.0,
    show_default=True,
    help="Disk space for recordings; 0 records nothing. A campaign deletes successes first, and "
    "never a violation or an unlabelled trial. A watcher deletes the oldest first.",
)
