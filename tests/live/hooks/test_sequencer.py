"""The order of the hooks, their input, and what their failures do to a trial."""

import json
from datetime import datetime
from itertools import groupby
from threading import Event

import pytest

from robogate_ros.domain import ros_names
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.live import driver
from robogate_ros.live.hooks import policy_run
from robogate_ros.monitoring.config import CellState
from robogate_ros.monitoring.events import TrialEnded, TrialStarted
from tests.live.driver_rig import IDENTIFYING_WORDS, send_request, send_result
from tests.live.hooks.scripted_cell import BLOCK
from tests.live.scripted_monitor import COLLISION

POLICIES = ("act-40k", "act-80k")


def test_hooks_run_a_campaign_to_its_verdict_with_no_request(cell, monkeypatch):
    monkeypatch.setattr(driver, "EXIT_DELAY_S", 0.0)
    cell.start_agent(gate={"success_rate": 0.5, "confidence": 0.7})
    cell.driver.run_event_loop(Event(), lambda: None)
    cell.close()
    trial_ids = cell.experiment.trial_ids
    steps = [f"{step} {i}" for i in trial_ids for step in ("setup", "run", "reset")]
    assert cell.list_steps() == ["load 1", *steps]
    assert cell.experiment.verdict().decision == "GO"
    (notification,) = cell.read_calls("notify")
    assert (notification["event"], notification["decision"]) == ("finished", "GO")
    assert cell.read_calls("reset_cell")[0]["outcome"] == "success"
    assert "run_policy, trial 1: succeeded" in (cell.output_directory / "hooks.log").read_text()


def test_conditions_arrive_as_json_and_variables_and_are_never_evaluated(cell):
    text = "$(touch evaluated); `touch evaluated` 'a' \"b\""
    conditions = {"mass": {"range": [0.1, 1.0]}, "part name": text, "is_wet": True}
    variables = "CONDITION_MASS", "CONDITION_PART_NAME", "CONDITION_IS_WET", "SEED", "CONDITIONS"
    arguments = " ".join(f'"$ROBOGATE_{name}"' for name in variables)
    cell.set_script("setup_trial", f"printf '%s\\n' {arguments} > variables")
    cell.start_agent(["setup_trial"], conditions=conditions)
    cell.run_until_state("trial.phase", "proposed")
    trial = cell.experiment.trial(1)
    *values, conditions_text = (cell.directory / "variables").read_text().splitlines()
    assert values == [repr(trial.conditions["mass"]), text, "true", str(trial.seed)]
    assert json.loads(conditions_text) == cell.read_calls()[0]["conditions"] == trial.conditions
    assert not (cell.directory / "evaluated").exists()


def test_failed_setup_offers_the_same_trial_again_after_a_reset(cell):
    cell.set_script("setup_trial", "rm setup_trial.sh; echo no part >&2; exit 1")
    cell.start_agent()
    cell.run_until_state("last.trial_id", 1)
    assert cell.list_steps()[:5] == ["load 1", "setup 1", "reset 1", "setup 1", "run 1"]
    first_call, second_call = cell.read_calls("setup_trial")[:2]
    assert first_call == second_call and cell.experiment.trial(1).success
    assert "hooks.setup_trial failed with exit code 1: no part" in repr(cell.transport.messages)


def test_setup_reports_achieved_values_before_the_policy_runs(cell):
    cell.set_script("setup_trial", """echo weighing; echo '{"achieved": {"mass": 0.5}}'""")
    cell.start_agent()
    cell.run_until_state("last.trial_id", 1)
    assert cell.experiment.trial(1).achieved == {"mass": 0.5}
    assert cell.read_calls("run_policy")[0]["conditions"]["mass"] == 0.5


@pytest.mark.parametrize(
    ("script", "timeout_s", "expected_note", "prediction"),
    [
        (
            "echo out of memory >&2; exit 1",
            600,
            "failed with exit code 1: out of memory",
            "success",
        ),
        ("""echo '{"pause": "x", "outcome": "void"}'; exit 75""", 600, "exit code 75", "void"),
        ("sleep 600", 0.05, "did not exit within its timeout of 0.05 s", "void"),
    ],
)
def test_failed_policy_is_a_failure_whatever_the_monitor_says(
    cell, script, timeout_s, expected_note, prediction
):
    cell.set_script("run_policy", script)
    cell.start_agent(hooks={"run_policy": {"command": "./hook.sh", "timeout": timeout_s}})
    cell.monitor.assessment = Assessment(prediction)
    cell.run_until_state("last.trial_id", 1)
    trial = cell.experiment.trial(1)
    assert (trial.outcome, trial.failure_mode, trial.source) == ("failure", "policy_error", "hook")
    assert expected_note in trial.note


def test_failed_policy_is_loaded_again_and_answers_no_collision(cell):
    cell.set_script("run_policy", "exit 1")
    cell.start_agent()
    cell.run_until(lambda: "load 2" in cell.list_steps())
    cell.monitor.assessment = Assessment("failure", "collision", breaches=(COLLISION,))
    cell.run_until_state("trial.phase", "needs_label")
    assert cell.experiment.trial(2).has_inferred_collision


def test_failure_is_stored_if_the_agent_stops_while_the_arm_still_moves(cell):
    cell.set_script("run_policy", "exit 1")
    cell.start_agent(["run_policy"])
    cell.monitor.is_moving = True
    cell.run_until(lambda: cell.read_calls() and not cell.driver.state["trial.hook"])
    assert cell.monitor.running_trial_id == 1
    cell.start_agent(["reset_cell"])
    assert cell.experiment.trial(1).outcome == "failure"


def test_arm_that_never_stops_fails_the_trial_and_is_not_reset(cell, monkeypatch):
    monkeypatch.setattr(policy_run, "REST_TIMEOUT_S", 0.0)
    cell.start_agent()
    cell.monitor.is_moving = True
    assert "still moving" in cell.run_until_paused()
    assert cell.experiment.trial(1).outcome == "failure" and cell.list_steps()[-1] == "run 1"


@pytest.mark.parametrize(("exit_code", "expected_outcome"), [(0, "success"), (1, "failure")])
def test_end_of_the_cycle_waits_for_the_policys_exit_code(cell, exit_code, expected_outcome):
    cell.set_script("run_policy", f"{BLOCK}; exit {exit_code}")
    cell.start_agent(has_cycle=True)
    cell.run_until_state("trial.phase", "running")
    assert cell.monitor.next_trial_id is None
    cell.monitor.events = [TrialEnded(1, Assessment("success"))]
    cell.run_until_state("trial.policy_finished", True)
    cell.release_hook()
    cell.run_until_state("last.outcome", expected_outcome)


def test_policy_hook_may_exit_before_its_cycle_ends(cell):
    cell.start_agent(has_cycle=True)
    log_path = cell.output_directory / "hooks.log"
    cell.run_until(lambda: log_path.exists() and "run_policy" in log_path.read_text())
    assert cell.driver.state["trial.phase"] == "running"
    cell.monitor.events = [TrialEnded(1, Assessment("failure", "drop"))]
    cell.run_until_state("last.failure_mode", "drop")


def test_cycle_that_never_ends_is_a_failure(cell):
    cell.start_agent(hooks={"run_policy": {"command": "true", "timeout": 0.2}}, has_cycle=True)
    cell.run_until_state("last.failure_mode", "policy_error")
    assert "timeout of 0.2 s" in cell.experiment.trial(1).note


def test_cycle_counts_only_once_its_trial_is_set_up(cell):
    cell.set_script("setup_trial", BLOCK)
    cell.start_agent(["setup_trial", "reset_cell"], has_cycle=True)
    cell.run_until_state("trial.hook", "setup_trial")
    assert cell.monitor.next_trial_id is None
    assert cell.transport.get_latest_values(ros_names.PROPOSAL) == {}
    assert not send_request(cell.driver, cell.driver.machine.start_trial)[0]
    cell.release_hook()
    cell.run_until(lambda: cell.monitor.next_trial_id == 1)
    cell.monitor.events = [TrialStarted(1), TrialEnded(1, Assessment("success"))]
    cell.run_until(lambda: cell.monitor.next_trial_id == 2)
    assert cell.list_steps() == ["setup 1", "reset 1", "setup 2"]


def test_label_terminates_the_policy_before_the_cell_is_reset(cell):
    cell.set_script(
        "run_policy", f"trap 'sleep 0.05; touch ended; exit' TERM; touch ready; {BLOCK}"
    )
    cell.set_script("reset_cell", "test -e ended && touch was_ended")
    cell.start_agent()
    cell.run_until((cell.directory / "ready").exists)
    assert not send_result(cell.driver, 1, "failure", failure_mode="jam")
    cell.run_until(lambda: "run 2" in cell.list_steps())
    assert cell.list_steps().count("reset 1") == 1 and (cell.directory / "was_ended").exists()
    assert cell.experiment.trial(1).failure_mode == "jam"


def test_restart_voids_the_interrupted_trial_and_resets_the_cell_first(cell):
    cell.set_script("run_policy", BLOCK)
    cell.start_agent()
    cell.run_until(lambda: "run 1" in cell.list_steps())
    cell.start_agent()
    cell.run_until(lambda: "run 2" in cell.list_steps())
    assert cell.list_steps()[3:] == ["reset 1", "load 2", "setup 2", "run 2"]
    assert cell.experiment.trial(1).outcome == "void"


def test_policy_that_changes_while_it_runs_ends_the_agent_and_is_not_run_again(cell):
    (cell.directory / "act.pt").write_text("40k")
    cell.set_script("run_policy", "echo 80k > act.pt")
    cell.start_agent(policies=[{"name": "act", "files": [str(cell.directory / "act.pt")]}])
    with pytest.raises(Refused, match="policy"):
        cell.run_until(lambda: len(cell.read_calls("run_policy")) > 1)
    assert not cell.experiment.trial(1).success


def test_end_time_lets_the_running_trial_finish_and_resets_the_cell(cell):
    cell.set_script("run_policy", BLOCK)
    cell.start_agent()
    cell.run_until_state("trial.phase", "running")
    cell.driver.run_event_loop(Event(), cell.release_hook, lambda: None, datetime.now())
    cell.close()
    assert cell.list_steps() == ["load 1", "setup 1", "run 1", "reset 1"]
    assert cell.experiment.trial(1).success and cell.read_calls("notify")[0]["event"] == "ended"
    assert not (cell.output_directory / "pause.json").exists()


def test_trial_waits_for_the_cell_to_be_ready(cell):
    cell.start_agent()
    cell.monitor.cell_state = CellState(input_fault="wrench stale")
    cell.run_until_state("trial.phase", "proposed")
    assert cell.list_steps() == ["load 1", "setup 1"]
    cell.monitor.cell_state = CellState(input_fault="")
    cell.run_until_state("last.outcome", "success")


def test_comparison_loads_before_every_trial_and_never_interrupts_a_load(cell):
    cell.set_script("load_policy", f'{BLOCK}; echo "$1" >> loaded')
    cell.start_agent(["load_policy"], POLICIES)
    cell.run_until_state("trial.phase", "loading")
    assert "is loading" in send_request(cell.driver, cell.driver.machine.start_trial)[1]
    assert not send_result(cell.driver, 1, "skip")
    cell.release_hook()
    for trial_id in (2, 3):
        cell.run_until_state("trial.phase", "proposed")
        assert not send_result(cell.driver, trial_id, "skip")
    expected = [cell.experiment.reveal(trial_id)[0].spec.policy.name for trial_id in (1, 2, 3)]
    assert (cell.directory / "loaded").read_text().split()[:3] == expected


def test_selection_loads_a_policy_only_when_it_changes(cell):
    cell.start_agent(["load_policy", "run_policy"], (*POLICIES, "act-120k"))
    for outcome, trial_id in (("success", 2), ("failure", 5)):
        cell.monitor.assessment = Assessment(outcome)
        cell.run_until(lambda trial_id=trial_id: f"run {trial_id}" in cell.list_steps())
    run_names, loaded_names = (
        [call["policy"] for call in cell.read_calls(name) if call["trial_id"] <= 5]
        for name in ("run_policy", "load_policy")
    )
    assert loaded_names == [name for name, _ in groupby(run_names)]
    assert 1 < len(loaded_names) < len(run_names)


def test_comparison_stays_blind_when_its_hooks_fail(cell):
    cell.set_script("run_policy", """echo "{\\"pause\\": \\"$ROBOGATE_POLICY\\"}"; exit 1""")
    cell.start_agent(policies=POLICIES)
    cell.run_until_paused()
    cell.set_script("load_policy", 'echo "cannot load $1" >&2; exit 1')
    send_request(cell.driver, cell.driver.resume_cell)
    assert "hooks.load_policy failed" in cell.run_until_paused()
    calls = [cell.read_calls(name) for name in ("setup_trial", "reset_cell", "notify")]
    log_text = (cell.output_directory / "hooks.log").read_text()
    visible_text = repr([cell.transport.messages, calls, log_text])
    assert not any(word in visible_text for word in IDENTIFYING_WORDS)
    assert "cannot load act-" in (cell.output_directory / "policy_hooks.log").read_text()
