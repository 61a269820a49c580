"""Rewrites a campaign's report.html in the background, after a withdrawal of GO or a label."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.system.file_types import PAGE
from robogate_ros.system.owned_files import is_own_file


class ReportUpdater:
    """Writes the report in a subprocess, because that takes seconds and `go` must not lapse.

    Args:
        directory: The campaign's directory. A report is rewritten only if one of ours is there.
        show_warning: Receives a message when the report could not be written.
    """

    def __init__(self, directory: Path, show_warning: Callable[[str], None]) -> None:
        self._directory, self._show_warning = directory, show_warning
        self._is_withdrawn = self._is_rewrite_due = False
        self._process: subprocess.Popen[bytes] | None = None

    def update_report(self, is_withdrawn: bool) -> None:
        """Request a rewrite if `is_withdrawn` has changed, and call `poll_process`."""
        if is_withdrawn != self._is_withdrawn:
            self._is_withdrawn = is_withdrawn
            self.request_rewrite()
        self.poll_process()

    def request_rewrite(self) -> None:
        """Have `poll_process` or `close` rewrite the report."""
        self._is_rewrite_due = True

    def poll_process(self) -> None:
        """Start a requested rewrite. Never blocks.

        Only one subprocess runs at a time, so that an older report cannot replace a newer one.
        """
        if self._process and (exit_code := self._process.poll()) is not None:
            self._process = None
            if exit_code:
                self._show_warning(
                    f"warning: {REPORT_FILENAME} is out of date: robogate report {self._directory}"
                )
        if self._process or not self._is_rewrite_due:
            return
        self._is_rewrite_due = False
        if is_own_file(self._directory / REPORT_FILENAME, PAGE):
            self._process = subprocess.Popen(
                [sys.executable, "-m", "robogate_ros", "report", self._directory.resolve()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # It must survive Ctrl-C, and the watcher being killed.
            )

    def close(self) -> None:
        """Wait until the report shows the latest state."""
        self.poll_process()
        while self._process:
            self._process.wait()
            self.poll_process()
