"""One verdict through every interface, wherever the watcher keeps its directory."""

import json
import shutil
import time
from contextlib import closing

import pytest

from robogate_ros import BadInput, Campaign, Refused, Spec
from robogate_ros.campaign.deployment import verdict_poller
from robogate_ros.campaign.safety_log import SafetyLog
from robogate_ros.campaign.safety_state import LIVE_CELL
from robogate_ros.domain.signals import Event, Signals
from robogate_ros.monitoring import deployment_monitor
from robogate_ros.ros.watch.watcher import Watcher
from tests.monitoring.replayed_cell import wait_for_go

SPEC = Spec.from_dict({"conditions": {"a": 1}, "explore": {"trials": 0}, "evidence": "hardware"})
STOP_SIGNALS = Signals(events=(Event(1.0, "stop", "protective stop"),))
RELEASE_0_1_0_STATE = {"withdrawn": "too heavy", "cycles": 9, "failures": 0, "voids": 0}
RELEASE_0_1_0_STATE |= {"withdrawals": 1, "progress": {"success_rate": 0.0}, "warnings": {}}


@pytest.fixture
def campaign_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(verdict_poller, "POLL_PERIOD_S", 0.0)
    with Campaign.open(tmp_path / "run", SPEC) as campaign:
        for trial in campaign.propose_batch(44):
            campaign.record(trial.id, True)
    return campaign.directory


def read_decision(directory):
    return Campaign.read(directory).verdict().decision


def dismiss_violations(directory):
    with Campaign.open_for_review(directory) as campaign:
        for violation in campaign.safety.read_state().undismissed_violations:
            campaign.safety.dismiss_violation(violation.id, "someone leaned on the arm")


def wait_until_permitted(watcher):
    deadline = time.monotonic() + 60
    while watcher.denial_reason and time.monotonic() < deadline:
        watcher.feed(Signals())
        time.sleep(0.005)
    watcher.feed(Signals())


@pytest.mark.parametrize("output_name", [None, "elsewhere"])
def test_withdrawal_is_no_go_in_python_and_in_status_until_cleared(
    robogate, campaign_directory, tmp_path, output_name
):
    open_campaign = Campaign.read(campaign_directory)
    with closing(Watcher(campaign_directory, output_name and tmp_path / output_name)) as watcher:
        watcher.feed(STOP_SIGNALS)
    verdict = open_campaign.verdict()
    assert verdict.decision == "NO_GO" and "protective stop" in verdict.withdrawn
    assert robogate("status", campaign_directory).exit_code == 3
    assert read_decision(shutil.copytree(campaign_directory, tmp_path / "copy")) == "NO_GO"
    watcher_directory = output_name and (tmp_path / output_name).rename(tmp_path / "moved")
    with closing(Watcher(campaign_directory, watcher_directory)) as watcher:
        watcher.feed(Signals())
        assert "robogate dismiss" in watcher.clear()
        assert robogate("status", campaign_directory).exit_code == 4
        dismiss_violations(campaign_directory)
        wait_until_permitted(watcher)
        assert not watcher.go
        watcher.clear()
        watcher.feed(Signals())
        assert watcher.go and watcher.verdict == open_campaign.verdict()
    assert robogate("status", campaign_directory).exit_code == 0


def test_withdrawal_stops_another_cell_which_cannot_clear_it(campaign_directory, tmp_path):
    with (
        closing(Watcher(campaign_directory, tmp_path / "a")) as first,
        closing(Watcher(campaign_directory)) as second,
    ):
        assert wait_for_go(second, True)
        first.feed(STOP_SIGNALS)
        assert wait_for_go(second, False) and "protective stop" in second.inhibit_reason
        with pytest.raises(Refused, match="first clear the watcher that withdrew"):
            second.clear()
        assert second.verdict.decision == read_decision(campaign_directory) == "NO_GO"
        dismiss_violations(campaign_directory)
        first.feed(Signals())
        first.clear()
        wait_until_permitted(second)
        assert read_decision(campaign_directory) == "GO" and not second.go
        assert "protective stop" in second.clear() and wait_for_go(second, True)


def test_two_cells_that_both_withdrew_can_be_cleared(campaign_directory, tmp_path):
    with closing(Watcher(campaign_directory, tmp_path / "a")) as first:
        first.feed(STOP_SIGNALS)
    with closing(Watcher(campaign_directory)) as second:
        second.feed(STOP_SIGNALS)
    dismiss_violations(campaign_directory)
    with (
        closing(Watcher(campaign_directory, tmp_path / "a")) as first,
        closing(Watcher(campaign_directory)) as second,
    ):
        for watcher in (first, second):
            watcher.feed(Signals())
            watcher.clear()
            watcher.feed(Signals())
        wait_until_permitted(first)
        assert read_decision(campaign_directory) == "GO" and not first.go
        first.clear()
        assert wait_for_go(first, True)


def test_new_directory_or_rehearsal_does_not_bypass_a_withdrawal(campaign_directory, tmp_path):
    with closing(Watcher(campaign_directory, tmp_path / "cell")) as watcher:
        watcher.feed(STOP_SIGNALS)
    for output_name in (tmp_path / "cell", campaign_directory / "watch"):
        with pytest.raises(Refused, match="real cell's"):
            Watcher(campaign_directory, output_name, sim=True)
    shutil.rmtree(tmp_path / "cell")
    with closing(Watcher(campaign_directory, tmp_path / "cell")) as watcher:
        watcher.feed(Signals())
        assert not watcher.go and "at the cell cell-" in watcher.inhibit_reason


def test_rehearsal_does_not_withdraw_from_the_campaign(campaign_directory, tmp_path):
    with closing(Watcher(campaign_directory, tmp_path / "practice", sim=True)) as watcher:
        watcher.feed(STOP_SIGNALS)
        assert (watcher.verdict.decision, read_decision(campaign_directory)) == ("NO_GO", "GO")


def test_state_file_of_release_0_1_0_keeps_its_withdrawal(campaign_directory, tmp_path):
    (tmp_path / "state.json").write_text(json.dumps(RELEASE_0_1_0_STATE))
    with closing(Watcher(campaign_directory, tmp_path)) as watcher:
        assert read_decision(campaign_directory) == "NO_GO" and watcher.state.cycles == 9
        assert watcher.clear() == "too heavy" and read_decision(campaign_directory) == "GO"


def test_withdrawal_file_of_release_0_2_0_moves_to_its_cell(campaign_directory, tmp_path):
    (tmp_path / "state.json").write_text(json.dumps(RELEASE_0_1_0_STATE | {"notice": "0a1b.txt"}))
    with pytest.raises(Refused, match="withdrawal of another campaign"):
        Watcher(campaign_directory, tmp_path)
    assert read_decision(campaign_directory) == "GO"
    with Campaign.open_for_review(campaign_directory) as campaign:
        campaign.safety.withdraw_go("withdrawals/0a1b.txt", "too heavy")
    with closing(Watcher(campaign_directory, tmp_path)) as watcher:
        assert read_decision(campaign_directory) == "NO_GO"
        assert watcher.clear() == "too heavy" and read_decision(campaign_directory) == "GO"


@pytest.mark.parametrize("text", ["", '{"withdrawn": "too he', '{"withdrawm": "x"}'])
def test_damaged_state_file_is_refused(campaign_directory, tmp_path, text):
    (tmp_path / "state.json").write_text(text)
    with pytest.raises(BadInput, match="may have held a withdrawal"):
        Watcher(campaign_directory, tmp_path)


def test_reused_directory_brings_no_withdrawal_to_the_next_campaign(campaign_directory, tmp_path):
    next_directory = shutil.copytree(campaign_directory, tmp_path / "next")
    with closing(Watcher(campaign_directory, tmp_path / "cell")) as watcher:
        watcher.feed(STOP_SIGNALS)
    with closing(Watcher(next_directory, tmp_path / "cell")) as watcher:
        assert wait_for_go(watcher, True)
    assert read_decision(campaign_directory) == "NO_GO"


def test_stop_that_live_latched_holds_the_watcher_until_cleared(campaign_directory):
    with Campaign.open_for_review(campaign_directory) as campaign:
        campaign.safety.latch_stop(LIVE_CELL, "wrench stale")
        with closing(Watcher(campaign_directory)) as watcher:
            watcher.feed(Signals())
            assert not watcher.go and "wrench stale" in watcher.clear()
            assert wait_for_go(watcher, True)
        assert not campaign.safety.read_state().latches


def test_withdrawal_write_is_retried_after_a_failure(campaign_directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(deployment_monitor, "STORE_RETRY_PERIOD_S", 0.0)
    with closing(Watcher(campaign_directory)) as watcher:
        with monkeypatch.context() as full_disk:
            full_disk.setattr(SafetyLog, "withdraw_go", raise_disk_full)
            watcher.feed(STOP_SIGNALS)
            assert "no space" in watcher.write_error
        watcher.feed(Signals())
        verdict = Campaign.read(campaign_directory).verdict()
        assert verdict.decision == "NO_GO" and not watcher.write_error
        assert [violation.kind for violation in verdict.violations] == ["stop"]
