"""The live driver on a campaign, without ROS."""

from threading import Event

import pytest

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.identity import IdentityGuard
from robogate_ros.cli.live_progress import open_progress_display
from robogate_ros.domain import ros_names
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.live import driver as driver_module
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.monitoring.config import CellState
from tests.live.driver_rig import (
    SPECS,
    run_trial,
    send_request,
)
from tests.live.scripted_monitor import SPEC, VIOLATION


def test_campaign_publishes_its_verdict_and_enables_go_when_finished(open_driver, transport):
    driver = open_driver(Campaign.open(None, SPECS[0], seed=1))
    monitor = driver.machine.monitor
    while driver.state["trial.phase"] != "finished":
        assert monitor.lease_count == 0
        run_trial(driver)
    driver.run_step()
    values = transport.get_latest_values(ros_names.VERDICT)
    assert (values["decision"], values["policy"]) == ("GO", "act-40k")
    assert monitor.verdicts[-1] == ("GO", True) and monitor.lease_count == 1
    assert transport.get_latest_values(ros_names.PROPOSAL) == {}


def test_event_loop_delays_its_exit_while_the_cell_inhibits_go(open_driver, monkeypatch):
    monkeypatch.setattr(driver_module, "EXIT_DELAY_S", 0.0)
    monkeypatch.setattr(driver_module, "GO_TIMEOUT_S", 1e6)
    driver = open_driver(Campaign.open(None, SPEC, seed=1))
    while driver.state["trial.phase"] != "finished":
        run_trial(driver)
    latch_reasons = ["", *["collision"] * 5]

    def update_cell_state():
        reason = latch_reasons.pop() if latch_reasons else ""
        driver.machine.monitor.cell_state = CellState(input_fault="", latch_reason=reason)

    driver.run_event_loop(Event(), update_cell_state)
    assert not latch_reasons


def test_driver_publishes_what_another_process_stores_in_its_next_step(
    open_driver, transport, tmp_path, monkeypatch
):
    directory = tmp_path / "run"
    monkeypatch.setattr(driver_module, "STORE_RETRY_PERIOD_S", 1e6)
    driver = open_driver(Campaign.open(directory, SPEC, seed=1))
    while driver.state["trial.phase"] != "finished":
        run_trial(driver)
    with Campaign.open_for_review(directory) as writer:
        for write, expected_decision in [
            (lambda: writer.safety.withdraw_go("watch", "payload too heavy"), "NO_GO"),
            (lambda: writer.safety.clear_withdrawal("watch"), "GO"),
            (lambda: writer.safety.record_violation("watch", VIOLATION), "UNDECIDED"),
            (lambda: writer.safety.dismiss_violation(1, "a trolley"), "GO"),
            (lambda: writer.correct(1, False, "seen on the video", "collision"), "NO_GO"),
        ]:
            write()
            driver.run_step()
            assert driver.machine.monitor.verdicts[-1][0] == expected_decision
            summary = transport.get_latest_values(ros_names.VERDICT)["summary"]
            assert summary == Campaign.read(directory).verdict().summary


def test_label_from_another_process_ends_the_wait_for_it(open_driver, tmp_path):
    directory = tmp_path / "run"
    driver = open_driver(Campaign.open(directory, SPEC, seed=1))
    driver.machine.monitor.assessment = Assessment("success", needs_label=True)
    send_request(driver, driver.machine.start_trial)
    send_request(driver, driver.machine.finish_trial)
    with Campaign.open_for_review(directory) as writer:
        writer.record(1, False)
    driver.run_step()
    keys = ("trial.phase", "trial_id", "last.outcome")
    assert [driver.state[key] for key in keys] == ["proposed", 2, "failure"]


def test_only_a_dismissal_with_a_reason_releases_a_violation_in_all_campaigns(open_driver):
    driver = open_driver()
    campaigns = driver.machine.experiment.campaigns
    for campaign in campaigns:
        campaign.safety.record_violation("live", VIOLATION)

    def send_dismissal(**values):
        driver.handle_result({"outcome": "dismiss", **values})
        driver.run_step()
        return driver.state["result.refusal"]

    assert "violation 1 blocks GO" in send_request(driver, driver.machine.clear_latch)[1]
    assert "needs a reason" in send_dismissal(violation_id="1", reason=" ")
    assert "got '2'" in send_dismissal(violation_id="1, 2", reason="a trolley")
    assert "violation_id" in send_dismissal(reason="a trolley")
    assert "trial_id" in send_dismissal(violation_id="1", trial_id="1", reason="a trolley")
    assert driver.state["cell.violations"] == f"1: {VIOLATION.text}"
    assert not send_dismissal(violation_id="1", reason="a trolley")
    assert not driver.state["cell.violations"]
    assert [campaign.verdict().violations[0].dismissal for campaign in campaigns] == [
        "a trolley"
    ] * 2


@pytest.mark.parametrize(
    ("evidence", "is_simulated", "has_warning"),
    [("sim", False, True), ("sim", True, False), ("hardware", False, False)],
)
def test_sim_evidence_at_another_cell_is_reported_before_the_first_trial(
    evidence, is_simulated, has_warning, capsys
):
    machine = TrialStateMachine(Campaign.open(None, SPEC, evidence=evidence))
    driver = LiveDriver(machine, is_simulated=is_simulated)
    driver.publish_state()
    with open_progress_display(driver, is_brief=False) as update_display:
        update_display()
    expected_text = "none of these trials will count for hardware"
    assert (expected_text in driver.state["campaign.warning"]) == has_warning
    assert (expected_text in capsys.readouterr().err) == has_warning


def test_lease_is_renewed_while_an_unchanged_checkpoint_is_hashed(
    open_driver, tmp_path, monkeypatch
):
    weights_path = tmp_path / "act.pt"
    weights_path.write_bytes(b"40k")
    spec = SPEC.replace(policy={"name": "act", "files": [str(weights_path)]})
    driver = open_driver(Campaign.open(None, spec, seed=1))
    while driver.state["trial.phase"] != "finished":
        run_trial(driver)
    has_started, may_finish = Event(), Event()
    check_content = IdentityGuard._check_content

    def check_content_slowly(guard, spec):
        has_started.set()
        assert may_finish.wait(60)
        return check_content(guard, spec)

    monkeypatch.setattr(IdentityGuard, "_check_content", check_content_slowly)
    weights_path.chmod(0o444)
    driver.publish_state()
    previous_count = driver.machine.monitor.lease_count
    driver.run_step()
    assert has_started.wait(60) and driver.machine.monitor.lease_count == previous_count + 1
    may_finish.set()
    assert driver.verdict.decision == "GO"


def test_younger_agent_exits_when_it_discovers_an_older_one(open_driver):
    driver = open_driver()
    start_time_ns = driver.state["campaign.since_ns"]
    driver.check_peer_state({"campaign.since_ns": str(start_time_ns)})
    with pytest.raises(Refused, match="another agent"):
        driver.check_peer_state({"campaign.since_ns": str(start_time_ns - 1)})
