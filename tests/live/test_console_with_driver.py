"""The console on a live driver in the same process: labels given later, and its questions."""

from dataclasses import replace

import pytest
from rich.console import Console

from robogate_ros import Campaign
from robogate_ros.domain import ros_names
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.trial import SIMULATOR_SOURCE
from robogate_ros.live.console.loop import OperatorConsole
from robogate_ros.live.console.snapshot import AgentSnapshot
from robogate_ros.live.results import ConfirmationRequired
from robogate_ros.monitoring.events import TrialEnded, TrialStarted
from robogate_ros.ros.messages import build_status, read_status_values
from tests.live.driver_rig import send_request, send_result
from tests.live.scripted_monitor import COLLISION, SPEC

UNCERTAIN_SUCCESS = Assessment("success", needs_label=True, doubt="no goal is known")
INFERRED_COLLISION = Assessment("failure", "collision", needs_label=True, breaches=(COLLISION,))
TASK = {"name": "tending", "stages": ["open", "place", "close"], "failure_modes": ["not_seated"]}


class DirectConnection:
    def __init__(self, driver, transport):
        self._driver, self._transport = driver, transport

    def poll_snapshot(self, timeout_s):
        self._driver.run_step()
        topics = (self._driver.state, self._transport.get_latest_values(ros_names.VERDICT))
        state, verdict = (read_status_values(build_status("", "", values)) for values in topics)
        return AgentSnapshot(state, verdict, is_connected=True)

    def send_request(self, request):
        driver = self._driver
        if request.service:
            method = getattr(driver.machine, request.service.rpartition("/")[2])
            return send_request(driver, method)[1]
        driver.handle_result(request.result)
        driver.run_step()
        if refusal := driver.state["result.refusal"]:
            error_type = (
                ConfirmationRequired if driver.state["result.needs_confirmation"] else Refused
            )
            raise error_type(refusal)
        return request.confirmation


@pytest.fixture
def press_keys(transport):
    """`press_keys(driver, "sy")`: the last screen of a new console that is given these keys."""

    def run_console(driver, keys, is_scripted=False):
        screens, pending_keys = [], list(keys)

        def read_keys():
            if not pending_keys:
                raise EOFError
            return pending_keys.pop(0)

        connection = DirectConnection(driver, transport)
        operator_console = OperatorConsole(connection, screens.append, lambda: -len(pending_keys))
        operator_console.run_event_loop(read_keys, is_scripted)
        console = Console(width=120, record=True)
        console.print(screens[-1])
        return console.export_text()

    return run_console


@pytest.fixture
def open_campaign_driver(open_driver, tmp_path):
    return lambda **keys: open_driver(Campaign.open(tmp_path / "run", SPEC.replace(**keys), seed=1))


def run_uncertain_trials(driver):
    driver.machine.monitor.assessment = UNCERTAIN_SUCCESS
    while driver.state["trial.phase"] == "proposed":
        send_request(driver, driver.machine.start_trial)
        send_request(driver, driver.machine.finish_trial)


def test_cell_runs_on_and_each_label_takes_one_key_afterwards(
    open_campaign_driver, press_keys, transport
):
    driver = open_campaign_driver()
    run_uncertain_trials(driver)
    campaign = driver.machine.experiment
    assert driver.state["campaign.review_count"] == len(campaign.trials) > 5
    assert transport.get_latest_values(ros_names.PROPOSAL) == {}
    screen = press_keys(driver, "")
    assert "Trial 1 (certify): waiting for your label" in screen and "no goal is known" in screen
    press_keys(driver, "s\n3")
    labels = [(trial.outcome, trial.failure_mode) for trial in campaign.trials[:3]]
    assert labels == [("success", None), ("success", None), ("failure", "drop")]
    assert driver.verdict.decision == "UNDECIDED"


def test_labels_from_another_process_restart_the_cell_or_give_go(open_campaign_driver, tmp_path):
    driver = open_campaign_driver()
    run_uncertain_trials(driver)
    campaign = driver.machine.experiment
    with Campaign.open_for_review(tmp_path / "run") as writer:
        for trial_id in (1, 3, 5):
            writer.record(trial_id, False)
        driver.run_step()
        assert driver.state["trial.phase"] == "proposed"
        run_uncertain_trials(driver)
        assert (
            driver.state["trial.phase"] == "needs_label" and not driver.machine.monitor.lease_count
        )
        for trial_id in campaign.list_review_ids():
            writer.record(trial_id, True)
    driver.run_step()
    assert driver.machine.monitor.verdicts[-1] == ("GO", True)


def test_key_meant_for_an_earlier_trial_does_not_label_the_cycle_that_has_started(
    open_driver, press_keys
):
    driver = open_driver(Campaign.open(None, SPEC, seed=1), auto_segment=True)
    for events in ([TrialStarted(1), TrialEnded(1, UNCERTAIN_SUCCESS)], [TrialStarted(2)]):
        driver.machine.monitor.events = events
        driver.run_step()
    assert "Trial 2 is running. This labels it a success." in press_keys(driver, "s")
    assert [trial.outcome for trial in driver.machine.experiment.trials] == [None, None]


def test_outcome_key_labels_the_last_trial_if_that_awaits_its_label(
    open_campaign_driver, press_keys
):
    driver = open_campaign_driver()
    driver.machine.monitor.assessment = UNCERTAIN_SUCCESS
    assert "label trial 1" in press_keys(driver, " m")
    assert "Trial 2 has not started" in press_keys(driver, "ss")
    assert [trial.outcome for trial in driver.machine.experiment.trials] == ["success", None]


@pytest.mark.parametrize("is_scripted", [False, True])
def test_safety_label_that_ends_the_campaign_needs_a_yes(
    open_campaign_driver, press_keys, is_scripted
):
    driver = open_campaign_driver()
    screen = press_keys(driver, " f5 ", is_scripted)
    assert "Labelling trial 1 a failure (collision) ends the campaign" in screen
    press_keys(driver, "f5nsuf5\nn", is_scripted)
    assert driver.machine.experiment.trial(1).success
    press_keys(driver, " f5y", is_scripted)
    assert driver.verdict.decision == "NO_GO"


@pytest.mark.parametrize(("is_scripted", "expected_decision"), [(False, "UNDECIDED"), (True, "GO")])
def test_only_a_person_is_asked_before_the_success_that_gives_go(
    open_campaign_driver, press_keys, is_scripted, expected_decision
):
    driver = open_campaign_driver()
    screen = press_keys(driver, " s" * 6, is_scripted)
    assert driver.verdict.decision == expected_decision
    assert ("a success ends the campaign" in screen) != is_scripted


@pytest.mark.parametrize(
    ("keys", "expected_decision", "expected_dismissal"),
    [("xy", "NO_GO", ""), ("d\nthe cable\n", "UNDECIDED", "the cable"), ("us\n", "UNDECIDED", "")],
)
def test_inferred_collision_is_confirmed_or_dismissed_with_the_persons_reason(
    open_campaign_driver, press_keys, keys, expected_decision, expected_dismissal
):
    driver = open_campaign_driver()
    driver.machine.monitor.assessment = INFERRED_COLLISION
    assert f"collision in trial 1 blocks GO: {COLLISION.text}" in press_keys(driver, " s")
    press_keys(driver, keys)
    assert driver.verdict.decision == expected_decision
    assert driver.machine.experiment.trial(1).collision_dismissal == expected_dismissal
    assert (driver.state["trial.phase"] == "proposed") == bool(expected_dismissal)


@pytest.mark.parametrize(("evidence", "is_dismissed"), [("sim", True), ("hardware", False)])
def test_only_the_simulators_label_answers_an_inferred_collision(
    open_campaign_driver, evidence, is_dismissed
):
    driver = open_campaign_driver(evidence=evidence)
    driver.machine.monitor.assessment = INFERRED_COLLISION
    send_request(driver, driver.machine.start_trial)
    for _ in range(2):  # A sequencer repeats its message until the state shows it.
        values = {"result.source": SIMULATOR_SOURCE, "reason": "in the tray"}
        assert not send_result(driver, 1, "success", **values)
    assert driver.machine.experiment.trial(1).has_inferred_collision != is_dismissed


def test_achieved_values_survive_a_restart_and_reach_the_scorer(open_campaign_driver, press_keys):
    driver = open_campaign_driver()
    press_keys(driver, "emass=0.33\n")
    driver.machine.experiment.close()
    driver = open_campaign_driver()
    assert "set up as 0.33 kg" in press_keys(driver, " ")
    assert driver.machine.monitor.context.conditions["mass"] == 0.33
    press_keys(driver, "emass=0.34\nm")
    assert not send_result(driver, 1, "setup", grip_force="21")
    trial = driver.machine.experiment.trial(1)
    assert (trial.achieved, trial.source) == ({"mass": 0.34, "grip_force": 21}, "monitor")


def test_screen_shows_the_tasks_stages_its_modes_and_the_policys_end(
    open_campaign_driver, press_keys
):
    driver = open_campaign_driver(task=TASK)
    monitor = driver.machine.monitor
    monitor.cell_state = replace(monitor.cell_state, stage="place")
    screen = press_keys(driver, " ")
    assert "open > [place] > close" in screen and "FINISHED" not in screen
    monitor.cell_state = replace(monitor.cell_state, is_policy_finished=True)
    driver.publish_state()
    screen = press_keys(driver, "f")
    assert "THE POLICY HAS FINISHED" in screen and "[g] not seated" in screen
    press_keys(driver, "fg f/not seated\n")
    assert [trial.failure_mode for trial in driver.machine.experiment.trials[:2]] == [
        "not_seated"
    ] * 2


def test_assumed_success_of_the_users_task_is_not_offered_as_the_scorers_call(
    open_campaign_driver, press_keys
):
    driver = open_campaign_driver(task=TASK)
    run_uncertain_trials(driver)
    screen = press_keys(driver, "\ng")
    assert "agree with the monitor" not in screen and "DISAGREES" not in screen
    assert [trial.failure_mode for trial in driver.machine.experiment.trials[:2]] == [
        "not_seated",
        None,
    ]
