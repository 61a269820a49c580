import subprocess

import pytest

from tests.report.html_document import ParsedHtml
from tests.report.review.browser import build_browser_command


@pytest.fixture
def open_in_browser(tmp_path):
    """A function that loads a file in Chromium, and returns its DOM and its console messages."""

    def load_file(path):
        command = [
            *build_browser_command(tmp_path / "browser"),
            "--dump-dom",
            "--enable-logging=stderr",
        ]
        process = subprocess.run(
            [*command, path.as_uri()], capture_output=True, text=True, timeout=200, check=True
        )
        console_messages = [line for line in process.stderr.splitlines() if ":CONSOLE" in line]
        return ParsedHtml(process.stdout), console_messages

    return load_file
