"""The logic of the monitor process, on replayed messages and a manual clock."""

import shutil

import pytest

from robogate_ros import Campaign
from robogate_ros.campaign.store import CampaignStore
from robogate_ros.domain.errors import Refused
from robogate_ros.monitoring.config import CellState
from robogate_ros.monitoring.events import LimitViolated, StoredTrial, TrialContext
from robogate_ros.monitoring.health import STALE_TIMEOUT_S
from robogate_ros.monitoring.lease import LEASE_DURATION_S
from tests.monitoring.idle_arm import PROFILE, SPEC
from tests.monitoring.replayed_cell import ReplayedMonitorProcess
from tests.recordings.driver_messages import DriverMessageLog

TRIAL = TrialContext(3, {})


def build_idle_log(duration_ms):
    return DriverMessageLog(PROFILE).add_idle_period(0, duration_ms, 10)


def start_trial(message_log, directory, **options):
    process = ReplayedMonitorProcess(SPEC, message_log, directory, **options)
    process.run_until(0.1)
    process.service.start_trial(TRIAL)
    return process


def compute_go_verdict(evidence, directory=None):
    spec = SPEC.replace(explore={"trials": 0}, gate={"success_rate": 0.5, "confidence": 0.8})
    with Campaign.open(directory, spec, evidence=evidence) as campaign:
        while not campaign.finished:
            campaign.record(campaign.propose().id, True, measures={"peak_force": 1.0})
        return campaign.verdict()


@pytest.fixture
def open_pushed_cell():
    """`open_pushed_cell(directory)`: a monitor whose arm is pushed with 80 N at 0.505 s."""
    processes = []

    def open_process(directory, **options):
        message_log = build_idle_log(3000)
        message_log.add_wrench(505, [80, 0, 0, 0, 0, 0])
        processes.append(ReplayedMonitorProcess(SPEC, message_log, directory, **options))
        processes[-1].service.open_campaigns([directory])
        return processes[-1]

    yield open_process
    for process in processes:
        process.service.close()


def run_with_lease(process, end_time):
    """Renew the lease, run until `end_time`, and return the last value of `go`."""
    process.service.renew_lease()
    process.run_until(end_time)
    return process.outputs.go_values[-1]


@pytest.mark.parametrize("delay_s", [0.0, STALE_TIMEOUT_S / 2, 2 * STALE_TIMEOUT_S])
def test_trial_finished_at_any_delay_after_the_driver_dies_is_void(delay_s, tmp_path):
    process = start_trial(build_idle_log(1000), tmp_path)
    process.run_until(1.0 + delay_s)
    assessment = process.service.finish_trial().assessment
    assert assessment.outcome == "void" and "stale" in assessment.void_reason
    assert "stale" in process.service.interlock.latch_reason


def test_trial_is_void_if_the_monitor_was_suspended_while_the_driver_died(tmp_path):
    """The poll before the request returns old samples, which reset the timeouts."""
    process = start_trial(build_idle_log(1000), tmp_path)
    process.source.clock.now = 5.0
    process.service.run_tick()
    assert "stale" in process.service.finish_trial().assessment.void_reason


def test_trial_of_a_live_driver_ends_at_the_next_samples(tmp_path):
    process = start_trial(build_idle_log(2000), tmp_path)
    process.run_until(1.0)
    ended = process.service.finish_trial()
    assert (ended.trial_id, ended.assessment.failure_mode) == (3, "timeout")
    assert process.source.clock.now < 1.03
    assert ended.recording and not process.events, "a response replaces the events"
    assert process.service.finish_trial() is None


def test_paused_simulator_neither_delays_nor_voids_a_trial(tmp_path):
    process = start_trial(build_idle_log(1000), tmp_path, is_simulated=True)
    process.run_until(1.0)
    assert process.service.finish_trial().assessment.outcome == "failure"
    assert process.source.clock.now == pytest.approx(1.0)
    assert not process.service.interlock.latch_reason


@pytest.mark.parametrize(("log_duration_ms", "expected_end_time"), [(2000, 1.2), (800, 0.93)])
def test_wait_for_rest_lasts_until_the_arm_stops_or_its_inputs_are_stale(
    log_duration_ms, expected_end_time, tmp_path, monkeypatch
):
    monkeypatch.setattr("time.sleep", lambda duration_s: None)
    message_log = DriverMessageLog(PROFILE)
    for time_ms in range(0, log_duration_ms, 10):
        message_log.add_joint_state(time_ms, PROFILE.home + 2e-4 * min(time_ms, 1000))
        message_log.add_wrench(time_ms, [1e-3 * time_ms, 0, 0, 0, 0, 0])
    process = start_trial(message_log, tmp_path)
    process.run_until(0.5)
    assert not process.service.wait_for_rest(0.1)
    assert process.service.wait_for_rest(5.0) and process.service.stream_monitor.is_in_trial
    assert process.source.clock.now == pytest.approx(expected_end_time, abs=0.05)


def test_start_trial_is_refused_without_inputs(tmp_path):
    with pytest.raises(Refused, match="not ready: joints: nothing yet"):
        start_trial(DriverMessageLog(PROFILE), tmp_path)


def test_violation_is_published_latched_and_sent_in_the_same_tick(tmp_path):
    message_log = build_idle_log(1000)
    message_log.add_wrench(505, [80, 0, 0, 0, 0, 0])
    process = start_trial(message_log, tmp_path)
    process.run_until(0.51)
    (event,) = process.events
    assert isinstance(event, LimitViolated) and event.trial_id == 3
    assert [alarm.name for alarm in process.outputs.alarms] == ["force"]
    assert process.outputs.stop_reasons == [event.violation.text]
    assert CellState("", event.violation.text) in process.notifications


@pytest.mark.parametrize(
    ("evidence", "is_simulated", "is_final", "expected_go"),
    [
        ("hardware", False, True, True),
        ("hardware", False, False, False),
        ("sim", False, True, False),
        ("sim", True, True, True),
    ],
)
def test_go_requires_a_final_verdict_with_sufficient_evidence_and_a_lease(
    evidence, is_simulated, is_final, expected_go, tmp_path
):
    process = ReplayedMonitorProcess(SPEC, build_idle_log(300), tmp_path, is_simulated=is_simulated)
    process.service.set_verdict(compute_go_verdict(evidence), is_final)
    process.run_until(0.1)
    assert not any(process.outputs.go_values)
    process.service.renew_lease()
    process.run_until(0.2)
    assert process.outputs.go_values[-1] == expected_go


def test_violation_outside_a_trial_blocks_go_until_dismissed_without_the_agent(
    open_pushed_cell, tmp_path
):
    directory = tmp_path / "run"
    go_verdict = compute_go_verdict("hardware", directory)
    process = open_pushed_cell(directory)
    process.service.set_verdict(go_verdict, True)
    assert run_with_lease(process, 0.4) and not run_with_lease(process, 0.51)
    copy_directory = shutil.copytree(directory, tmp_path / "copy")
    verdict = Campaign.read(copy_directory).verdict()
    (violation,) = verdict.violations
    assert (verdict.decision, violation.kind, violation.cell) == ("UNDECIDED", "limit", "live")
    assert violation.text == "force 79.5 N over the limit of 30 N"  # less the tare
    assert open_pushed_cell(copy_directory).service.interlock.latch_reason == violation.text

    process.run_until(1.0)
    process.service.clear_latch()
    process.service.set_verdict(go_verdict, True)  # from an agent that has not seen the violation
    assert not run_with_lease(process, 1.2)
    with Campaign.open_for_review(directory) as campaign:
        campaign.safety.dismiss_violation(violation.id, "a trolley hit the tool")
    assert run_with_lease(process, 1.4)


def test_violation_that_cannot_be_stored_blocks_go_and_is_stored_later(
    open_pushed_cell, tmp_path, monkeypatch
):
    directory = tmp_path / "run"

    def raise_storage_error(*_):
        raise OSError("disk I/O error")

    compute_go_verdict("hardware", directory)
    process = open_pushed_cell(directory)
    monkeypatch.setattr(CampaignStore, "append_records", raise_storage_error)
    process.run_until(0.6)
    assert Campaign.read(directory).verdict().decision == "UNDECIDED"
    monkeypatch.undo()
    process.service.close()
    assert not list(directory.glob("unwritten-*"))
    assert len(Campaign.read(directory).verdict().violations) == 1


def test_violation_in_a_trial_is_stored_without_the_agent(open_pushed_cell, tmp_path):
    directory = tmp_path / "run"
    with Campaign.open(directory, SPEC, evidence="hardware") as campaign:
        campaign.start(campaign.propose("certify").id)
    process = open_pushed_cell(directory)
    process.run_until(0.1)
    process.service.start_trial(TrialContext(3, {}, stored_trial=StoredTrial(directory, 1)))
    process.run_until(0.51)
    verdict = Campaign.read(directory).verdict()
    assert (verdict.decision, verdict.violations) == ("NO_GO", ())


def test_simulator_stores_no_violation_between_trials(open_pushed_cell, tmp_path):
    compute_go_verdict("sim", tmp_path)
    process = open_pushed_cell(tmp_path, is_simulated=True)
    process.run_until(0.6)
    assert process.service.interlock.latch_reason
    assert Campaign.read(tmp_path).verdict().decision == "GO"


def test_go_that_a_verdict_revokes_does_not_resume_without_a_clear(tmp_path):
    process = ReplayedMonitorProcess(SPEC, build_idle_log(500), tmp_path)
    go_verdict = compute_go_verdict("hardware")
    process.service.set_verdict(go_verdict, True)
    assert run_with_lease(process, 0.1)
    process.service.set_verdict(Campaign.open(None, SPEC).verdict(), False)
    process.service.set_verdict(go_verdict, True)
    assert not run_with_lease(process, 0.2) and "UNDECIDED" in process.outputs.stop_reasons[0]
    process.service.clear_latch()
    assert run_with_lease(process, 0.3)


def test_expired_lease_latches_a_stop(tmp_path):
    process = ReplayedMonitorProcess(SPEC, build_idle_log(2500), tmp_path, drain_period_s=0.05)
    process.service.set_verdict(compute_go_verdict("hardware"), True)
    process.service.renew_lease()
    process.run_until(LEASE_DURATION_S + 0.1)
    process.service.renew_lease()
    process.run_until(LEASE_DURATION_S + 0.3)
    assert any(process.outputs.go_values) and not process.outputs.go_values[-1]
    assert "suspended" in process.service.interlock.latch_reason
