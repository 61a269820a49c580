"""A user's text cannot control the terminal."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest
from rich.panel import Panel
from rich.text import Text

from robogate_ros import Campaign
from robogate_ros.cli.escaping_console import EscapingConsole
from robogate_ros.cli.escaping_stream import EscapingStream
from robogate_ros.cli.output import show_busy_indicator
from robogate_ros.domain.trial import SafetyViolation
from tests.cli.certified_campaign import certify_campaign

CONTROLS = "\x1b\x07\x08\x7f\x9b\u202e\u2066"
TEXT = f"größe{CONTROLS}2J"
ESCAPED_TEXT = r"größe\u001b\u0007\u0008\u007f\u009b\u202e\u20662J"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = certify_campaign(tmp_path_factory.mktemp("escapes") / "run", policy=TEXT)
    with Campaign.open_for_review(directory) as campaign:
        campaign.correct(1, None, TEXT)
        campaign.safety.record_violation(TEXT, SafetyViolation("stop", "stop\nGO (hardware)"))
    return directory


@pytest.mark.parametrize("arguments", [["status"], ["export"], ["status", TEXT]])
def test_results_and_errors_are_escaped(robogate, directory, arguments):
    output = robogate(arguments[0], directory, *arguments[1:]).output
    assert ESCAPED_TEXT in output
    assert not set(CONTROLS) & set(output)
    assert "\nGO (hardware)" not in output


def test_json_and_junit_stay_valid(robogate, directory):
    output = robogate("status", directory, "--json", "--junit", directory / "gate.xml").stdout
    assert (json.loads(output)["policy"], set(CONTROLS) & set(output)) == (TEXT, set())
    case = ElementTree.parse(directory / "gate.xml").find("testsuite/testcase")
    assert case.get("classname") == ESCAPED_TEXT


def test_console_keeps_its_own_styles_and_escapes_text(monkeypatch, tmp_path):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    console = EscapingConsole()
    with (tmp_path / "terminal").open("w", encoding="utf-8") as file:
        console.file = EscapingStream(file)
        console.print(Panel(Text(TEXT, "bold"), title=Text(TEXT)), TEXT)
    output = (tmp_path / "terminal").read_text(encoding="utf-8")
    assert "\x1b[1m" in output
    assert not set(CONTROLS) & set(re.sub("\x1b\\[[01]m", "", output))


def test_message_beside_a_progress_bar_is_escaped(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stdout", sys.stdout)  # restores it after the test
    with show_busy_indicator("Reading"):
        print("\x1b[8mconcealed", file=sys.stderr)
    output = capsys.readouterr().err
    assert (r"\u001b[8mconcealed" in output, "\x1b[8m" in output) == (True, False)
