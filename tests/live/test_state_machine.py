"""The trial loop on a campaign, with a scripted monitor in place of the monitor process."""

import pytest

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.scheduler import TrialScheduler
from robogate_ros.campaign.store import CampaignStore
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import BadInput, Paused, Refused
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SIMULATOR_SOURCE
from robogate_ros.live.results import ResultMessage, parse_result
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.live.status import validate_condition_names
from robogate_ros.monitoring.client import MonitorRestarted
from robogate_ros.monitoring.config import MonitorConfig
from robogate_ros.monitoring.events import LimitViolated, TrialEnded, TrialStarted
from tests.live.scripted_monitor import SPEC, VIOLATION, ScriptedMonitor


def open_machine(directory=None, spec=SPEC, auto_segment=False):
    campaign = Campaign.open(directory, spec, seed=1)
    machine = TrialStateMachine(campaign, ScriptedMonitor(), auto_segment)
    machine.propose_next_trial()
    return machine


def send_result(machine, **values):
    machine.submit_result(parse_result(machine.spec, {key: str(values[key]) for key in values}))
    machine.propose_next_trial()


def run_successes_until_finished(machine):
    while machine.phase != "finished":
        machine.start_trial()
        machine.label_trial(True)
        machine.propose_next_trial()


@pytest.fixture
def machine():
    return open_machine()


@pytest.fixture
def fill_disk(monkeypatch):
    def raise_storage_error(*_):
        raise OSError("database or disk is full")

    return lambda: monkeypatch.setattr(CampaignStore, "append_records", raise_storage_error)


def test_requests_are_refused_in_the_wrong_phase(machine):
    for request in (machine.finish_trial, lambda: machine.label_trial(True)):
        with pytest.raises(Refused, match="no trial is running"):
            request()
    with pytest.raises(Refused, match="not running"):
        send_result(machine, trial_id=1, outcome="success")
    machine.start_trial()
    for request in (machine.start_trial, machine.skip_trial):
        with pytest.raises(Refused):
            request()
    assert machine.phase == "running" and machine.monitor.running_trial_id == 1


def test_void_counts_only_after_the_start(machine):
    first_trial = machine.current_trial
    machine.void_trial()
    machine.propose_next_trial()
    assert machine.current_trial == first_trial and machine.experiment.verdict().counts.void == 0
    machine.start_trial()
    machine.void_trial()
    machine.propose_next_trial()
    assert machine.current_trial.id == 2 and machine.experiment.verdict().success.unknown == 1


def test_skip_counts_until_unskipped(machine):
    machine.skip_trial()
    machine.propose_next_trial()
    assert machine.experiment.verdict().counts.skipped == 1
    for _ in range(2):
        send_result(machine, trial_id=1, outcome="unskip", reason="wrong key")
    counts = machine.experiment.verdict().counts
    assert (machine.current_trial.id, counts.skipped, counts.relabelled) == (1, 0, 1)


def test_consecutive_skips_are_undone_one_by_one(machine):
    for trial_id in (1, 2, 3):
        send_result(machine, trial_id=trial_id, outcome="skip")
    undone_ids = []
    while machine.last_trial:
        undone_ids.append(machine.last_trial.id)
        send_result(machine, trial_id=undone_ids[-1], outcome="unskip", reason="wrong key")
    assert undone_ids == [3, 2, 1] and machine.current_trial.id == 1
    assert machine.experiment.verdict().counts.skipped == 0


@pytest.mark.parametrize(
    "end_trial",
    [
        TrialStateMachine.finish_trial,
        lambda machine: machine.label_trial(True),
        lambda machine: send_result(machine, trial_id=1, outcome="success"),
        lambda machine: machine.submit_result(ResultMessage(1, "success", source=SIMULATOR_SOURCE)),
    ],
)
def test_success_is_held_and_monitored_until_the_arm_stops(machine, end_trial):
    monitor = machine.monitor
    machine.start_trial()
    monitor.is_moving = True
    with pytest.raises(Refused, match="still moving"):
        end_trial(machine)
    monitor.events = [LimitViolated(1, VIOLATION)]
    machine.process_monitor_events()
    assert monitor.running_trial_id == 1 and "still moving" in machine.notice
    monitor.is_moving = False
    assert machine.process_monitor_events() and not machine.notice
    assert (machine.last_trial.outcome, machine.last_trial.breaches) == ("success", (VIOLATION,))
    assert machine.experiment.verdict().decision == "NO_GO"


def test_failure_replaces_a_held_success_at_once(machine):
    machine.start_trial()
    machine.monitor.is_moving = True
    with pytest.raises(Refused, match="held"):
        machine.label_trial(True)
    assert machine.label_trial(False).startswith("trial 1: failure")
    machine.propose_next_trial()
    machine.start_trial()
    machine.monitor.is_moving = False
    machine.process_monitor_events()
    assert [trial.outcome for trial in machine.experiment.trials] == ["failure", None]


def test_success_of_an_arm_that_never_moved_is_reported_as_unknown(machine):
    machine.monitor.assessment = Assessment("failure", "timeout", has_moved=False)
    machine.start_trial()
    message = machine.label_trial(True)
    assert "counts as unknown" in message and "move" in message
    assert machine.experiment.verdict().success.good == 0
    assert machine.submit_result(ResultMessage(1, "success")) == message


@pytest.mark.parametrize(
    "assessment", [Assessment("success", needs_label=True), Assessment("void")]
)
def test_uncertain_trial_awaits_its_label_across_a_restart(assessment, tmp_path):
    directory = tmp_path / "run"
    machine = open_machine(directory)
    machine.monitor.assessment = assessment
    machine.start_trial()
    assert "waits for a label" in machine.finish_trial()
    machine.experiment.close()
    machine = open_machine(directory)
    assert (machine.phase, machine.current_trial.id, machine.review_ids) == ("proposed", 2, [1])
    machine.label_trial(False)
    trial = machine.last_trial
    assert (trial.outcome, trial.monitor_outcome) == ("failure", assessment.outcome)
    machine.experiment.close()


def test_result_is_idempotent_and_correction_needs_a_reason(machine):
    label = {"trial_id": 1, "outcome": "failure", "failure_mode": "drop", "mass": 0.5}
    machine.start_trial()
    send_result(machine, **label)
    machine.start_trial()
    expected_trials = list(machine.experiment.trials)
    send_result(machine, **label)
    with pytest.raises(Refused, match="reason"):
        send_result(machine, trial_id=1, outcome="success")
    assert list(machine.experiment.trials) == expected_trials
    assert expected_trials[0].actual_conditions["mass"] == 0.5
    send_result(machine, trial_id=1, outcome="success", reason="it was in the tray")
    assert machine.experiment.verdict().counts.relabelled == 1 and machine.phase == "running"


def test_result_corrects_the_termination_from_the_scorer(machine):
    machine.monitor.assessment = Assessment("success", termination="right")
    machine.start_trial()
    machine.finish_trial()
    send_result(machine, trial_id=1, outcome="success", termination="early")
    assert machine.get_trial(1).termination == "early"
    with pytest.raises(Refused, match="cannot be skipped"):
        send_result(machine, trial_id=1, outcome="skip", reason="meant for the next")


def test_void_result_keeps_achieved_values_that_put_a_violation_in_the_operating_range():
    conditions = {"mass": {"range": [0.1, 9.0], "operating": [0.1, 0.2]}}
    machine = open_machine(spec=SPEC.replace(conditions=conditions, explore={"trials": 40}))
    while machine.current_trial.conditions["mass"] <= 0.2:  # Exploration starts inside the range.
        machine.start_trial()
        send_result(machine, trial_id=machine.current_trial.id, outcome="success")
    machine.monitor.assessment = Assessment("success", breaches=(VIOLATION,))
    machine.start_trial()
    send_result(machine, trial_id=machine.current_trial.id, outcome="void", mass=0.15)
    assert machine.experiment.verdict().decision == "NO_GO"


def test_monitor_config_refuses_limits_without_a_wrench_topic():
    spec = SPEC.replace(limits={"force": 60}, topics={"wrench": None})
    with pytest.raises(BadInput, match="without a wrench"):
        MonitorConfig(spec, load_profile(spec.robot, spec.topics), None)


def test_delayed_duplicate_does_not_undo_a_correction(machine):
    label = {"trial_id": 1, "outcome": "success", "reason": "the camera saw it"}
    machine.start_trial()
    send_result(machine, **label)
    send_result(machine, trial_id=1, outcome="failure", reason="it lay beside the tray")
    with pytest.raises(Refused, match="repeats"):
        send_result(machine, **label)
    assert machine.get_trial(1).outcome == "failure"


def test_corrections_reopen_and_finish_a_campaign(machine):
    run_successes_until_finished(machine)
    send_result(machine, trial_id=1, outcome="failure", reason="on the video it drops")
    assert machine.phase == "proposed"
    send_result(machine, trial_id=1, outcome="success", reason="that was another video")
    assert (machine.phase, machine.experiment.verdict().decision) == ("finished", "GO")


@pytest.mark.parametrize("has_monitor_died", [False, True])
def test_void_keeps_a_violation(machine, has_monitor_died):
    machine.start_trial()
    machine.monitor.assessment = Assessment("success", breaches=(VIOLATION,))
    if has_monitor_died:
        machine.monitor.events = [LimitViolated(1, VIOLATION), MonitorRestarted()]
        machine.monitor.context = None
    machine.void_trial()
    assert machine.experiment.verdict().decision == "NO_GO"


def test_storage_error_loses_neither_assessment_nor_violation(machine, fill_disk, monkeypatch):
    machine.start_trial()
    fill_disk()
    machine.monitor.events = [LimitViolated(1, VIOLATION)]
    machine.process_monitor_events()
    with pytest.raises(OSError, match="Free some space"):
        machine.label_trial(True)
    assert machine.monitor.latch_reason and machine.phase == "needs_label"
    monkeypatch.undo()
    machine.label_trial(True)
    trial = machine.last_trial
    assert (trial.monitor_outcome, trial.breaches) == ("success", (VIOLATION,))
    assert not machine.notice


def test_storage_error_rolls_back_a_start(machine, fill_disk):
    fill_disk()
    with pytest.raises(OSError):
        machine.start_trial()
    assert machine.phase == "proposed" and machine.monitor.running_trial_id is None


def test_hazardous_trial_pauses_until_accepted_or_skipped(monkeypatch):
    monkeypatch.setattr(TrialScheduler, "predict_hazard", lambda self, trial: 0.9)
    machine = open_machine()
    assert machine.phase == "paused" and "90%" in machine.notice
    with pytest.raises(Refused, match="90%"):
        machine.start_trial()
    machine.skip_trial()
    machine.propose_next_trial()
    assert (machine.phase, machine.current_trial.id) == ("paused", 2)
    machine.accept_trial()
    assert machine.start_trial() == "trial 2 started"


def test_accept_ends_exploration_when_no_safe_trial_is_left(monkeypatch):
    def raise_paused(self, count):
        raise Paused("the safety budget is spent")

    monkeypatch.setattr(TrialScheduler, "_build_explore_trials", raise_paused)
    machine = open_machine(spec=SPEC.replace(explore={"trials": 10}))
    assert (machine.phase, machine.current_trial) == ("paused", None)
    machine.accept_trial()
    machine.propose_next_trial()
    run_successes_until_finished(machine)
    assert machine.experiment.verdict().decision == "GO"


def test_segmented_cycle_is_recorded_and_a_result_overrides_the_scorer():
    machine = open_machine(auto_segment=True)
    monitor = machine.monitor
    assert monitor.next_trial_id == 1
    monitor.events = [TrialStarted(1), TrialEnded(1, Assessment("success"))]
    machine.process_monitor_events()
    assert (machine.last_trial.outcome, machine.last_trial.source) == ("success", "monitor")
    assert monitor.next_trial_id is None
    send_result(machine, trial_id=1, outcome="failure")
    counts = machine.experiment.verdict().counts
    assert (counts.relabelled, counts.disagreements, monitor.next_trial_id) == (1, 1, 2)


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"trial_id": ""}, "trial_id"),
        ({"trial_id": "1.5"}, "trial_id"),
        ({"trial_id": 7}, "no trial 7"),
        ({"outcome": "sucess"}, "did you mean 'success'"),
        ({"failure_mode": "drop"}, "a success cannot"),
        ({"outcome": "failure", "failure_mode": "dropped"}, "did you mean 'drop'"),
        ({"outcome": "void", "failure_mode": "collision"}, "only a failure"),
        ({"termination": "soon"}, "termination"),
        ({"masss": 0.3}, "did you mean 'mass'"),
        ({"mass": "0,3"}, "decimal point"),
        ({"mass": "nan"}, "mass"),
        ({"mass": "300"}, "probably a typo"),
        ({"shape": "ball"}, "box"),
    ],
)
def test_invalid_result_is_refused_and_the_trial_keeps_running(machine, values, expected_message):
    machine.start_trial()
    with pytest.raises(BadInput, match=expected_message):
        send_result(machine, **{"trial_id": 1, "outcome": "success"} | values)
    assert machine.phase == "running" and machine.monitor.running_trial_id == 1


def test_condition_name_may_not_be_a_reserved_key():
    with pytest.raises(BadInput, match="rename"):
        validate_condition_names(Spec.from_dict({"conditions": {"trial.seed": {"range": [0, 1]}}}))
