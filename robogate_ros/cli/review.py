"""`robogate review`: a local page on which to view, label and correct trials."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event, Thread

import click

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.report.report_updater import ReportUpdater
from robogate_ros.report.review.experiment_source import ExperimentSource, open_experiment
from robogate_ros.report.review.server import ReviewServer
from robogate_ros.system.termination import catch_termination_signals
from robogate_ros.system.verdict_files import read_page_headline

_POLL_PERIOD_S = 0.5


@click.command("review")
@click.argument("directory", type=Path)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    help="The port on 127.0.0.1. By default, any free one.",
)
def command(directory: Path, port: int) -> None:
    """Print the URL of a page on which to view, label and correct the trials in DIRECTORY.

    DIRECTORY holds a campaign, or a comparison or selection, whose policies stay hidden. An agent
    may run. The page is served until Ctrl-C.
    """
    show_note = partial(click.echo, err=True)
    with (
        catch_termination_signals() as shutdown_event,
        open_experiment(directory) as experiment,
        ReviewServer(source := ExperimentSource(experiment), port) as server,
    ):
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        click.echo(server.url)
        show_note("Open this URL in a browser on this computer. Ctrl-C ends the review.")
        try:
            if isinstance(experiment, Campaign):
                _update_report_until_shutdown(experiment, source, server, shutdown_event, show_note)
            else:
                shutdown_event.wait()
        finally:
            server.shutdown()
            server.source_lock.acquire()  # A label that is being stored finishes, and none follows.
    show_note(f"Labels stored: {source.label_count}.")
    if source.label_count and not isinstance(experiment, Campaign):
        command_text = "report" if is_selection_directory(directory) else "compare"
        show_note(f"Run `robogate {command_text}` again for the result and its report.")


def _update_report_until_shutdown(
    campaign: Campaign,
    source: ExperimentSource,
    server: ReviewServer,
    shutdown_event: Event,
    show_warning: Callable[[str], None],
) -> None:
    """Rewrite an existing report whenever labels change its decision, and at shutdown."""
    assert campaign.directory is not None
    label_count = 0
    with closing(ReportUpdater(campaign.directory, show_warning)) as updater:
        while not shutdown_event.wait(_POLL_PERIOD_S):
            if source.label_count != label_count:
                with server.source_lock:
                    label_count, decision = source.label_count, campaign.verdict().decision
                headline = read_page_headline(campaign.directory / REPORT_FILENAME)
                if headline.partition(" (")[0].replace(" ", "_") != decision:
                    updater.request_rewrite()
            updater.poll_process()
        if source.label_count:
            updater.request_rewrite()
