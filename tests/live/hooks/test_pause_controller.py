"""What pauses an unattended cell, who is told, and what resumes it."""

from dataclasses import replace

import pytest

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.live.hooks import notifier, sequencer
from robogate_ros.live.hooks.pause_rules import describe_consecutive_failures
from robogate_ros.live.hooks.pause_store import PauseRecord, PauseStore, resume_directory
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.monitoring.config import CellState
from robogate_ros.monitoring.events import LimitViolated
from tests.live.driver_rig import send_request
from tests.live.hooks.scripted_cell import BLOCK
from tests.live.scripted_monitor import COLLISION, SPEC, VIOLATION

LONG_GATE = {"success_rate": 0.2, "confidence": 0.99, "max_trials": 100}


def test_pause_at_a_hooks_request_lasts_across_a_restart_until_it_is_resumed(cell, robogate):
    cell.set_script("setup_trial", """rm setup_trial.sh; echo '{"pause": "the bin is empty"}'""")
    cell.start_agent()
    assert cell.run_until_paused() == "hooks.setup_trial asks for a pause: the bin is empty"
    cell.start_agent()
    cell.run_until(lambda: len(cell.read_calls("notify")) == 2)
    assert cell.driver.state["trial.phase"] == "paused"
    assert not send_request(cell.driver, cell.driver.machine.start_trial)[0]
    assert cell.list_steps() == ["load 1", "setup 1"]
    assert "the bin is empty" in robogate("resume", cell.output_directory).output
    cell.run_until_state("last.outcome", "success")
    assert cell.list_steps()[2:6] == ["reset 1", "load 1", "setup 1", "run 1"]
    assert robogate("resume", cell.output_directory).exit_code == 2


@pytest.mark.parametrize(
    ("name", "script", "expected_text"),
    [
        ("load_policy", "exit 1", "hooks.load_policy failed"),
        ("setup_trial", "exit 1", "hooks.setup_trial failed"),
        ("setup_trial", """echo '{"achieved": {"mass": 300}}'""", "probably a typo"),
        ("setup_trial", """echo '{"achieved": [1]}'""", "should be an object"),
        ("reset_cell", "exit 1", "hooks.reset_cell failed"),
    ],
)
def test_hook_that_keeps_failing_pauses_and_costs_no_trial(cell, name, script, expected_text):
    cell.set_script(name, script)
    cell.start_agent()
    assert expected_text in cell.run_until_paused()
    assert len(cell.read_calls(name)) == sequencer.MAX_ATTEMPTS
    ended_trials = [trial for trial in cell.experiment.trials if trial.state != "proposed"]
    assert [trial.success for trial in ended_trials] == [True] * (name == "reset_cell")


def test_consecutive_failures_pause_and_count_anew_after_a_resume(cell):
    cell.start_agent(
        ["run_policy", "notify"], hooks={"max_consecutive_failures": 2}, gate=LONG_GATE
    )
    cell.monitor.assessment = Assessment("failure", "drop")
    assert cell.run_until_paused().endswith("from trial 1 to trial 2")
    assert send_request(cell.driver, cell.driver.resume_cell)[0]
    assert cell.run_until_paused().endswith("from trial 3 to trial 4")


@pytest.mark.parametrize(
    ("assessment", "keys", "is_paused"),
    [
        (Assessment("void", void_reason="joints stale"), {}, True),
        (Assessment("success", needs_label=True), {"success_detector": {"topic": "/plc"}}, True),
        (Assessment("failure", needs_label=True, has_moved=False), {}, True),
        (Assessment("failure", "drop", needs_label=True), {}, False),
        (Assessment("success", needs_label=True), {}, False),
    ],
)
def test_missing_result_counts_as_a_failure_and_a_missing_label_does_not(
    assessment, keys, is_paused
):
    campaign = Campaign.open(None, SPEC.replace(gate=LONG_GATE, **keys), seed=1)
    for _ in range(2):
        campaign.record(campaign.propose().id, assessment=assessment)
    assert bool(describe_consecutive_failures(TrialStateMachine(campaign), 0, 2)) == is_paused


def test_explore_failure_outside_the_operating_range_counts_a_third():
    conditions = {"mass": {"range": [0.1, 9.0], "operating": [0.1, 0.11]}}
    spec = SPEC.replace(
        conditions=conditions, evidence="sim", explore={"trials": 9, "sampler": "lhs"}
    )
    campaign = Campaign.open(None, spec, seed=1)
    machine, results = TrialStateMachine(campaign), []
    for _ in range(6):
        campaign.record(campaign.propose().id, False, achieved={"mass": 5.0})
        results.append(bool(describe_consecutive_failures(machine, 0, 2)))
    assert results == [False] * 5 + [True]


def test_stop_terminates_the_policy_and_the_cell_is_not_reset(cell):
    cell.set_script("run_policy", BLOCK)
    cell.start_agent()
    cell.run_until(lambda: "run 1" in cell.list_steps())
    cell.monitor.assessment = Assessment("failure", "stop")
    cell.monitor.events = [LimitViolated(1, VIOLATION)]
    cell.monitor.cell_state = CellState(input_fault="", latch_reason=VIOLATION.text)
    cell.run_until(lambda: len(cell.read_calls("notify")) == 2)
    pause, finish = cell.read_calls("notify")
    assert VIOLATION.text in pause["message"] and finish["decision"] == "NO_GO"
    assert cell.list_steps()[-1] == "run 1" and cell.experiment.trial(1).failure_mode == "stop"


def test_dismissed_collision_still_needs_a_resume_and_a_reset_after_a_restart(cell):
    cell.start_agent()
    cell.monitor.assessment = Assessment("failure", "collision", breaches=(COLLISION,))
    cell.run_until(lambda: len(cell.read_calls("notify")) == 2)
    assert [call["event"] for call in cell.read_calls("notify")] == ["paused", "review"]
    cell.start_agent()
    with Campaign.open_for_review(cell.output_directory) as writer:
        writer.dismiss_collision(1, "the cable")
    cell.run_until_state("trial.phase", "paused")
    assert cell.list_steps()[-1] == "run 1"
    send_request(cell.driver, cell.driver.resume_cell)
    cell.run_until_state("last.trial_id", 2)
    assert cell.list_steps()[2:4] == ["run 1", "reset 1"]


def test_notification_of_a_suspected_collision_gives_its_cause(cell):
    cell.start_agent()
    cause = "the tool struck something with 40 N"
    cell.monitor.assessment = Assessment("failure", "collision", needs_label=True, cause=cause)
    assert cell.run_until_paused().endswith(cause)


def test_violation_that_a_killed_agent_did_not_see_pauses_the_next_one(cell):
    cell.start_agent()
    cell.experiment.safety.record_violation("live", VIOLATION)
    cell.start_agent()
    assert VIOLATION.text in cell.run_until_paused() and cell.list_steps() == []
    cell.close()
    resume_directory(cell.output_directory)
    cell.start_agent()
    cell.run_until_state("last.outcome", "success")


def test_emergency_stop_terminates_the_setup_and_its_release_resumes_nothing(cell):
    cell.set_script("setup_trial", BLOCK)
    cell.start_agent()
    cell.run_until(lambda: "setup 1" in cell.list_steps())
    stopped_state = CellState(input_fault="emergency stop", is_emergency_stopped=True)
    cell.monitor.cell_state = stopped_state
    assert "emergency stop" in cell.run_until_paused()
    assert not send_request(cell.driver, cell.driver.resume_cell)[0]
    cell.monitor.cell_state = CellState(input_fault="", latch_reason="emergency stop")
    cell.release_hook()
    cell.run_until_paused()
    assert send_request(cell.driver, cell.driver.resume_cell)[0]
    cell.run_until_state("last.outcome", "success")


def test_cell_that_stays_unready_pauses(cell, monkeypatch):
    monkeypatch.setattr(sequencer, "READY_TIMEOUT_S", 0.0)
    cell.start_agent()
    cell.monitor.cell_state = replace(cell.monitor.cell_state, input_fault="joints stale")
    assert cell.run_until_paused().endswith("joints stale")


def test_failed_notification_is_repeated_and_shown(cell, monkeypatch):
    monkeypatch.setattr(notifier, "REDELIVERY_DELAY_S", 0.0)
    cell.set_script("load_policy", """echo '{"pause": true}'""")
    cell.set_script("notify", "echo no network; exit 1")
    cell.start_agent()
    cell.run_until(lambda: len(cell.read_calls("notify")) == notifier.MAX_DELIVERY_ATTEMPTS)
    assert (
        "hooks.notify failed with exit code 1: no network" in cell.driver.state["campaign.notice"]
    )
    cell.close()
    assert len(cell.read_calls("notify")) == notifier.MAX_DELIVERY_ATTEMPTS


def test_error_that_ends_the_agent_is_notified(cell):
    cell.start_agent(["notify"])
    with pytest.raises(Refused), cell.driver:
        raise Refused("the policy has changed")
    (call,) = cell.read_calls("notify")
    assert (call["event"], call["message"]) == (
        "error",
        "the agent has exited: the policy has changed",
    )


def test_deleted_or_damaged_pause_file_resumes_nothing(tmp_path):
    store = PauseStore(tmp_path)
    store.store_pause(PauseRecord("a jam"))
    (tmp_path / "pause.json").unlink()
    assert not store.poll_resume() and not store.poll_resume()
    assert PauseStore(tmp_path).active_pause == PauseRecord("a jam")
    (tmp_path / "pause.json").write_text('{"last_trial_id": []}')
    store = PauseStore(tmp_path)
    assert "damaged" in store.active_pause.reason
    resume_directory(tmp_path)
    assert store.poll_resume() and store.active_pause is None
