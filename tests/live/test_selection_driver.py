"""The live driver on a selection, without ROS."""

from robogate_ros import Selection
from robogate_ros.live.blinding import redact_directories
from robogate_ros.live.trial_recorder import TrialRecorder
from robogate_ros.monitoring.events import LimitViolated
from tests.live.driver_rig import (
    RECORDING,
    get_current_campaign,
    run_trial,
    send_request,
    send_result,
)
from tests.live.scripted_monitor import SPEC, VIOLATION

SPECS = [SPEC.replace(policy=name) for name in ("act-1k", "old-act-1k", "act-2k")]


def test_violation_eliminates_one_checkpoint_and_the_selection_stays_blind(
    open_driver, transport, tmp_path
):
    selection = Selection.open(tmp_path, SPECS, seed=1)
    driver = open_driver(selection)
    eliminated_campaign = get_current_campaign(driver)
    send_request(driver, driver.machine.start_trial)
    driver.machine.monitor.events = [LimitViolated(1, VIOLATION)]
    assert not send_result(driver, 1, "success")
    run_trial(driver)
    assert "trial 2" in send_result(driver, 2, "failure")  # A correction needs a reason.
    while driver.state["trial.phase"] != "finished":
        run_trial(driver)
    assert (eliminated_campaign.verdict().decision, len(eliminated_campaign.trials)) == ("NO_GO", 1)
    assert selection.result().decision == "GO"
    assert "act-" not in repr(transport.messages) and not driver.machine.monitor.verdicts


def test_directory_whose_name_ends_in_another_is_redacted_whole(tmp_path):
    with Selection.open(tmp_path, SPECS) as selection:
        assert redact_directories(selection, "out/old-act-1k/x.db") == "out/*/x.db"


def test_checkpoints_share_the_recording_quota(open_driver, tmp_path):
    driver = open_driver(selection := Selection.open(tmp_path, SPECS, seed=1))
    driver.machine.monitor.recording = RECORDING
    run_trial(driver, "failure")
    driver.machine.recorder.save_recordings()
    (failure_path,) = tmp_path.glob("*/recordings/*.mcap")
    driver.machine.recorder = TrialRecorder(selection, int(3.5 * failure_path.stat().st_size))
    for _ in range(4):
        run_trial(driver)
        driver.machine.recorder.save_recordings()
    assert failure_path.exists() and len(list(tmp_path.glob("*/recordings/*.mcap"))) == 3
