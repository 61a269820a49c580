"""Writes files that state a verdict, so that no concurrent writer of a campaign leaves a stale GO.

A writer invalidates the campaign's GO files after each commit, and a publisher checks the verdict
after it has written and registered its files. Whichever is later finds the other's work.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from robogate_ros.campaign.campaign_view import CampaignView
from robogate_ros.campaign.go_files import register_go_file
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.verdict import Decision
from robogate_ros.system.owned_files import FileType, check_replaceable, write_own_file
from robogate_ros.system.verdict_files import invalidate_go

_MAX_ATTEMPTS = 4


class OutputFile(NamedTuple):
    """A file to write: its path, its type, and a function that returns its current text."""

    path: Path
    file_type: FileType
    render_text: Callable[[], str]


def publish_verdict(
    files: Sequence[OutputFile],
    campaigns: Sequence[CampaignView],
    get_decision: Callable[[], Decision],
) -> None:
    """Write `files`, again if the decision changes meanwhile. After an error, none states GO.

    Args:
        files: The files that state the decision.
        campaigns: The campaigns on which it depends. They are refreshed from their stores.
        get_decision: Computes it from `campaigns`.

    Raises:
        BadInput: A file is not ours, or cannot be written.
        Refused: The decision changed during each attempt.
    """

    def refresh_decision() -> Decision:
        for campaign in campaigns:
            campaign.refresh()
        return get_decision()

    try:
        for _ in range(_MAX_ATTEMPTS):
            for file in files:
                check_replaceable(file.path, file.file_type)
            decision = refresh_decision()
            texts = [file.render_text() for file in files]
            if refresh_decision() != decision:
                continue
            for file, text in zip(files, texts, strict=True):
                write_own_file(file.path, text, file.file_type)
                for campaign in campaigns:
                    if decision == "GO" and campaign.directory:
                        own_decision = campaign.verdict().decision
                        register_go_file(campaign.directory, own_decision, file.path, text)
            if refresh_decision() == decision:
                return
            _invalidate_files(files)
        raise Refused(f"the verdict changed {_MAX_ATTEMPTS} times while it was written; try again")
    except OSError as error:
        _invalidate_files(files)
        reason = f"cannot write {error.filename}: {error.strerror}" if error.filename else error
        raise BadInput(str(reason)) from error
    except BaseException:
        _invalidate_files(files)
        raise


def _invalidate_files(files: Sequence[OutputFile]) -> None:
    for file in files:
        with suppress(OSError):  # must not mask the original error
            invalidate_go(file.path)
