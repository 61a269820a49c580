"""Violations outside a trial, withdrawals and latched stops, also where a write fails."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from robogate_ros import BadInput, Campaign, Refused
from robogate_ros.campaign import safety_log
from robogate_ros.domain.trial import SafetyViolation
from tests.campaign.campaign_machine import forbid_file_writes

STOP = SafetyViolation("stop", "protective stop")
BLOCKING_WRITES = {
    "violation": (lambda campaign: campaign.safety.record_violation("live", STOP), "UNDECIDED"),
    "withdrawal": (lambda campaign: campaign.safety.withdraw_go("cell 2/a", "drift"), "NO_GO"),
}
FULL_DISK_SCRIPT = """
import json, shutil, subprocess, sys
from robogate_ros import Campaign
from robogate_ros.domain.trial import SafetyViolation
source, disk = sys.argv[1:]
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512k", "tmpfs", disk], check=True)
directory = shutil.copytree(source, f"{disk}/run")
subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler"], capture_output=True)
with Campaign.open_for_review(directory) as campaign:
    campaign.safety.record_violation("live", SafetyViolation("stop", "protective stop"))
    campaign.safety.withdraw_go("watch", "drift")
    campaign.correct(3, False, "the video", "collision")
    try:
        campaign.correct(4, False, "the video")
    except OSError as error:
        print(json.dumps([str(error), campaign.trial(4).outcome]))
shutil.copy(f"{directory}/campaign.db", source)
"""


@pytest.fixture
def directory(tmp_path, make_spec, run_to_completion):
    with Campaign.open(tmp_path / "run", make_spec(), seed=0) as campaign:
        assert run_to_completion(campaign).decision == "GO"
    return campaign.directory


@pytest.fixture
def writer(directory):
    with Campaign.open_for_review(directory) as campaign:
        yield campaign


def read_decision(directory):
    return Campaign.read(directory).verdict().decision


def test_violation_blocks_go_until_it_is_dismissed_with_a_reason(directory, writer):
    snapshot = Campaign.read(directory)
    writer.safety.record_violation("live", STOP)
    writer.safety.record_violation("live", STOP)
    verdict = snapshot.verdict()
    assert (verdict.decision, len(verdict.violations)) == ("UNDECIDED", 1)
    assert "protective stop" in verdict.summary and "robogate dismiss DIR 1" in verdict.summary
    with pytest.raises(Refused, match="needs a reason"):
        writer.safety.dismiss_violation(1, " ")
    with pytest.raises(BadInput, match="there is no violation 2"):
        writer.safety.dismiss_violation(2, "a forklift")
    writer.safety.dismiss_violation(1, "a forklift")
    verdict = snapshot.verdict()
    assert (verdict.decision, verdict.violations[0].dismissal) == ("GO", "a forklift")
    writer.safety.record_violation("live", STOP)
    assert snapshot.verdict().decision == "UNDECIDED"


def test_clearing_a_withdrawal_affects_no_other_cell_and_no_violation(directory, writer):
    safety = writer.safety
    safety.record_violation("a", STOP)
    for cell, reason in (("a", "first"), ("a", "second"), ("b", "third")):
        safety.withdraw_go(cell, reason)
    assert writer.verdict().withdrawn == "first; third"
    safety.clear_withdrawal("a")
    assert (read_decision(directory), writer.verdict().withdrawn) == ("NO_GO", "third")
    safety.clear_withdrawal("b")
    assert read_decision(directory) == "UNDECIDED"


def test_latches_and_cell_state_are_in_the_store_file(directory, writer, tmp_path):
    for cell, reason in (("live", "armed"), ("live", "stale joints"), ("watch", "armed")):
        writer.safety.latch_stop(cell, reason)
    writer.safety.clear_latch("watch")
    for cycle_count in (1, 2):
        writer.safety.save_cell_state("watch", {"cycles": cycle_count})
    shutil.copy(directory / "campaign.db", tmp_path)
    copy = Campaign.read(tmp_path)
    assert copy.safety.read_state().latches == {"live": "stale joints"}
    assert [copy.safety.read_cell_state(cell) for cell in ("watch", "b")] == [{"cycles": 2}, None]
    assert copy.verdict().decision == "GO"


def test_reserve_takes_violations_on_a_full_disk(directory, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("mounting a small file system needs a mount namespace")
    (disk := tmp_path / "disk").mkdir()
    command = [*unshare, sys.executable, "-c", FULL_DISK_SCRIPT, directory, disk]
    error, outcome = json.loads(subprocess.check_output(command))
    assert "disk is full" in error and outcome == "success"
    verdict = (stored := Campaign.read(directory)).verdict()
    assert [violation.text for violation in verdict.violations] == ["protective stop"]
    assert stored.safety.read_state().withdrawals == {"watch": "drift"}
    assert verdict.summary.startswith("Trial 3 broke a hard limit")


@pytest.mark.parametrize("name", BLOCKING_WRITES)
def test_unwritable_record_blocks_go_after_its_writer_has_ended(directory, tmp_path, name):
    write_record, decision = BLOCKING_WRITES[name]
    with (
        forbid_file_writes(),
        Campaign.open_for_review(directory) as campaign,
        pytest.raises(OSError, match=r"campaign\.db"),
    ):
        write_record(campaign)
    assert read_decision(directory) == decision
    with Campaign.open_for_review(directory) as campaign:
        campaign.correct(1, False, "the video")
        campaign.correct(1, True, "the other video")
    shutil.copy(directory / "campaign.db", tmp_path)
    assert read_decision(tmp_path) == decision
    assert not list(directory.glob("unwritten-*"))
    if name == "withdrawal":
        assert list(campaign.safety.read_state().withdrawals) == ["cell 2/a"]


@pytest.mark.parametrize("name", BLOCKING_WRITES)
def test_record_blocks_go_while_another_writer_holds_the_lock(directory, writer, monkeypatch, name):
    write_record, decision = BLOCKING_WRITES[name]
    monkeypatch.setattr(safety_log, "SAFETY_TIMEOUT_S", 0)
    with closing(sqlite3.connect(directory / "campaign.db")) as connection:
        connection.execute("BEGIN IMMEDIATE")
        with pytest.raises(OSError, match="locked"):
            write_record(writer)
        verdict = Campaign.read(directory).verdict()
    assert verdict.decision == decision
    writer.close()
    assert not list(directory.glob("unwritten-*"))
    assert Campaign.read(directory).verdict() == verdict


def test_violation_reaches_a_renamed_directory_and_the_copy_at_its_path(directory, writer):
    renamed = directory.rename(directory.with_name("renamed"))
    shutil.copytree(renamed, directory)
    with pytest.raises(OSError, match="moved"):
        writer.correct(2, False, "the video", "collision")
    for path in (renamed, directory):
        verdict = Campaign.read(path).verdict()
        assert verdict.decision == "UNDECIDED" and "a collision in trial 2" in verdict.summary


def test_marker_does_not_block_another_campaign(directory, writer, make_spec, run_to_completion):
    directory.rename(directory.with_name("renamed"))
    with Campaign.open(directory, make_spec(), seed=1) as other_campaign:
        with pytest.raises(OSError, match="moved"):
            writer.safety.record_violation("live", STOP)
        assert run_to_completion(other_campaign).decision == "GO"
