"""No command replaces a file that robogate did not write."""

import os
from xml.etree import ElementTree

import pytest

from robogate_ros.system.file_types import JUNIT
from robogate_ros.system.owned_files import is_own_file
from tests.cli.certified_campaign import certify_campaign

USER_TEXT = '<!doctype html><title>GO: mine</title>{"decision": "GO"}'


@pytest.fixture(autouse=True)
def enter_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cell.yaml").write_text("conditions: {mass: {range: [0.1, 0.4]}}")
    (tmp_path / "trials.csv").write_text("mass,success\n0.1,1\n0.4,0\n")


@pytest.mark.parametrize("is_link", [False, True])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run cell.yaml --out out", "report.html"),
        ("live cell.yaml --out out", "report.html"),
        ("live cell.yaml --out out", "recordings/trial-000001.mcap"),
        ("compare cell.yaml cell.yaml --out out", "report.html"),
        ("report out", "report.html"),
        ("report run --out out/mine.html", "mine.html"),
        ("status run --junit out/gate.xml", "gate.xml"),
        ("suite cell.yaml --out out", "suite.html"),
        ("suite cell.yaml --out out", "suite.json"),
        ("sweep cell.yaml --out out", "sweep.html"),
        ("sweep cell.yaml --out out", "sweep.json"),
        ("fit trials.csv --out out", "fit.html"),
        ("fit trials.csv --out out", "fit.json"),
        ("fit trials.csv --out out", "model.json"),
    ],
)
def test_command_is_refused_before_it_starts(robogate, tmp_path, command, name, is_link):
    path = tmp_path / "out" / name
    path.parent.mkdir(parents=True)
    if is_link:
        path.symlink_to(tmp_path / "notes.txt")
    path.write_text(USER_TEXT)
    paths = set(tmp_path.rglob("*"))
    result = robogate(*command.split())
    assert (result.exit_code, f"out/{name} exists, and is not a" in result.stderr) == (2, True)
    assert (path.read_text(), set(tmp_path.rglob("*"))) == (USER_TEXT, paths)


@pytest.mark.parametrize("command", ["init link", "clone cell.yaml --out link"])
def test_new_file_is_not_written_through_a_dangling_link(robogate, tmp_path, command):
    (tmp_path / "link").symlink_to("target")
    assert robogate(*command.split()).exit_code == 2
    assert not (tmp_path / "target").exists()


def test_label_leaves_a_report_of_the_user(robogate, tmp_path):
    (certify_campaign(tmp_path / "run") / "report.html").write_text(USER_TEXT)
    result = robogate("label", "run", 1, "failure", "--mode", "collision", "--reason", "video")
    assert (result.exit_code, result.stdout.split()[0]) == (0, "NO_GO")
    assert (tmp_path / "run/report.html").read_text() == USER_TEXT


def test_junit_replaces_an_empty_file_but_not_the_store_or_a_merged_file(robogate, tmp_path):
    certify_campaign(tmp_path / "run")
    assert robogate("status", "run", "--junit", "run/campaign.db").exit_code == 2
    (path := tmp_path / "gate.xml").touch()
    (tmp_path / "link.xml").symlink_to(path)
    assert robogate("status", "run", "--junit", "link.xml").exit_code == 0
    assert (is_own_file(path, JUNIT), (tmp_path / "link.xml").is_symlink()) == (True, True)
    merged = path.read_text().replace("</testsuites>", '<testsuite name="unit" /></testsuites>')
    path.write_text(merged)
    assert robogate("status", "run", "--junit", path).exit_code == 2
    assert path.read_text() == merged


def test_junit_is_written_to_a_descriptor_without_truncating_its_file(robogate, tmp_path, capfd):
    certify_campaign(tmp_path / "run")
    os.write(1, b"earlier output\n")
    assert robogate("status", "run", "--junit", "/dev/stdout").exit_code == 0
    first_line, _, xml = capfd.readouterr().out.partition("\n")
    assert (first_line, ElementTree.fromstring(xml)[0].get("failures")) == ("earlier output", "0")
    assert robogate("status", "run", "--junit", "/dev/null").exit_code == 0
