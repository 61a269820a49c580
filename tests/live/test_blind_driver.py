"""The live driver on a blind comparison, without ROS."""

from dataclasses import replace

from robogate_ros.campaign.comparison import Comparison
from robogate_ros.campaign.scheduler import TrialScheduler
from robogate_ros.campaign.store import CampaignStore
from robogate_ros.domain import ros_names
from robogate_ros.domain.assessment import Assessment
from robogate_ros.live import blinding
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.monitoring.client import MonitorRestarted
from robogate_ros.monitoring.events import LimitViolated
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from tests.live.driver_rig import (
    IDENTIFYING_WORDS,
    RECORDING,
    SPECS,
    RecordingTransport,
    get_current_campaign,
    run_trial,
    send_request,
    send_result,
)
from tests.live.scripted_monitor import VIOLATION, ScriptedMonitor


def test_comparison_finishes_without_identifying_a_policy_or_enabling_go(open_driver, transport):
    driver = open_driver()
    comparison, monitor = driver.machine.experiment, driver.machine.monitor
    monitor.events = [MonitorRestarted()]
    while driver.state["trial.phase"] != "finished":
        is_candidate = get_current_campaign(driver) is comparison.candidate
        run_trial(driver, "success" if is_candidate else "failure")
    assert comparison.result(regions=False).finding == "better"
    assert driver.state["campaign.certified"] == 2 * len(comparison.get_pairs())
    assert not any(word in repr(transport.messages) for word in IDENTIFYING_WORDS)
    assert sum(topic == ros_names.VERDICT for topic, *_ in transport.messages) == 1
    assert transport.get_latest_values(ros_names.VERDICT)["decision"] == "UNDECIDED"
    assert not monitor.verdicts and not monitor.lease_count


def test_comparison_publishes_the_same_messages_whichever_policy_runs_first():
    messages_by_order = []
    for is_swapped in (False, True):
        transport = RecordingTransport()
        with Comparison.open(None, *SPECS, seed=1) as comparison:
            campaigns = comparison.campaigns[:: -1 if is_swapped else 1]
            machine = TrialStateMachine(Comparison(*campaigns), ScriptedMonitor())
            driver = LiveDriver(machine, transport)
            driver.publish_state()
            for outcome in ("success", "failure", "failure", "success", "void"):
                run_trial(driver, outcome)
        for *_, values in transport.messages:
            values.pop("campaign.since_ns", None)
        messages_by_order.append(transport.messages)
    assert messages_by_order[0] == messages_by_order[1]


def test_comparison_skips_unskips_and_corrects_by_blind_id(open_driver):
    driver = open_driver()
    comparison = driver.machine.experiment
    run_trial(driver)
    assert not send_result(driver, 2, "skip")
    assert (driver.state["trial_id"], driver.state["last.state"]) == (3, "skipped")
    assert not send_result(driver, 2, "unskip", reason="wrong key")
    assert driver.state["trial_id"] == 2
    run_trial(driver)
    assert not send_result(driver, 2, "failure", failure_mode="drop", reason="on the video")
    assert driver.state["trial_id"] == 3
    (pair,) = comparison.get_pairs()
    assert {trial.outcome for trial in pair} == {"success", "failure"}
    assert comparison.reveal(2)[0].trial(1).failure_mode == "drop"


def test_comparison_pauses_a_hazardous_trial_under_its_blind_id(open_driver, monkeypatch):
    driver = open_driver()
    monkeypatch.setattr(TrialScheduler, "predict_hazard", lambda self, trial: 0.9)
    run_trial(driver)
    assert (driver.state["trial.phase"], driver.state["trial_id"]) == ("paused", 2)
    assert "trial 2" in driver.state["campaign.notice"]
    assert send_request(driver, driver.machine.accept_trial) == (True, "trial 2 accepted")
    run_trial(driver)


def test_comparison_resumes_after_a_crash_with_its_violation(open_driver):
    driver = open_driver()
    comparison = driver.machine.experiment
    while get_current_campaign(driver) is not comparison.candidate:
        run_trial(driver)
    send_request(driver, driver.machine.start_trial)
    driver.machine.monitor.events = [LimitViolated(driver.state["trial_id"], VIOLATION)]
    driver.run_step()
    comparison.close()
    resumed = open_driver().machine.experiment
    trial = resumed.candidate.trial(1)
    assert (trial.outcome, trial.breaches) == ("void", (VIOLATION,))
    assert resumed.finished and resumed.result(regions=False).exit_code == 3


def test_comparison_resumes_past_a_trial_that_awaits_its_label(open_driver):
    driver = open_driver()
    run_trial(driver)
    driver.machine.monitor.assessment = Assessment("void", void_reason="joints stale")
    send_request(driver, driver.machine.start_trial)
    send_request(driver, driver.machine.finish_trial)
    driver.machine.experiment.close()
    driver = open_driver()
    keys = ("trial.phase", "trial_id", "last.trial_id", "last.monitor_note")
    assert [driver.state[key] for key in keys] == ["proposed", 3, 2, "joints stale"]
    assert not send_result(driver, 2, "failure")
    assert len(driver.machine.experiment.get_pairs()) == 1


def test_comparison_saves_each_recording_beside_its_campaign(open_driver, tmp_path):
    driver = open_driver()
    driver.machine.monitor.recording = RECORDING
    for _ in range(2):
        run_trial(driver)
    driver.close()
    paths = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.mcap")}
    assert paths == {f"{side}/recordings/trial-000001.mcap" for side in ("baseline", "candidate")}


def test_comparison_redacts_paths_in_storage_errors(open_driver, transport, monkeypatch):
    driver = open_driver()
    driver.machine.monitor.recording = RECORDING
    (get_current_campaign(driver).directory / "recordings").write_text("not a directory")
    run_trial(driver)
    driver.machine.recorder.save_recordings()
    driver.publish_state()
    assert "trial 1 was not saved" in driver.state["campaign.notice"]
    store_path = get_current_campaign(driver).directory / "campaign.db"

    def raise_storage_error(*_):
        raise OSError(f"{store_path}: database or disk is full")

    monkeypatch.setattr(CampaignStore, "append_records", raise_storage_error)
    is_accepted, message = send_request(driver, driver.machine.start_trial)
    assert not is_accepted and "*/campaign.db" in message
    visible_text = repr([message, driver.machine.monitor.latch_reason, transport.messages])
    assert not any(word in visible_text for word in IDENTIFYING_WORDS)


def test_comparison_uses_nominal_models_only_as_far_as_both_policies_have_them(
    open_driver, monkeypatch
):
    models = {}
    monkeypatch.setattr(blinding, "reference_for", models.get)
    driver = open_driver()
    baseline, candidate = driver.machine.experiment.campaigns
    old, new = (NominalModel({}, None, None, {}, 2.0, 0.05, (count, 19)) for count in (20, 21))

    def collect_models_of_next_pair():
        send_request(driver, driver.machine.void_trial)  # The proposal is rebuilt.
        used_models = {}
        for _ in range(2):
            campaign = get_current_campaign(driver)
            send_request(driver, driver.machine.start_trial)
            used_models[campaign] = driver.machine.monitor.context.reference
            send_result(driver, driver.state["trial_id"], "success")
        return used_models

    def summarize_models(used_models):
        ordered = (used_models[baseline], used_models[candidate])
        return [model and (model.episodes[0], model.threshold) for model in ordered]

    models[baseline] = old
    assert summarize_models(collect_models_of_next_pair()) == [None, None]
    models[candidate] = replace(new, threshold=None)
    assert summarize_models(collect_models_of_next_pair()) == [(20, None), (21, None)]
    models[candidate] = new
    assert summarize_models(collect_models_of_next_pair()) == [(20, 2.0), (21, 2.0)]
