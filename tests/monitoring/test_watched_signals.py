"""`watch` at a cell with a busy signal and a success detector."""

import math
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from robogate_ros import Campaign
from robogate_ros.domain.assessment import Assessment
from robogate_ros.monitoring.bag_scoring import score_bag
from robogate_ros.monitoring.inputs import CellInputs
from robogate_ros.monitoring.watch_service import WatchService
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.ros.watch.watcher import Watcher
from tests.monitoring.idle_arm import split_into_chunks
from tests.monitoring.plc_cell import (
    BUSY_TOPIC,
    PROFILE,
    SEATED_TOPIC,
    add_push,
    build_busy_levels,
    build_cell_signals,
    build_levels,
    build_seated_levels,
    build_spec,
)
from tests.monitoring.replayed_cell import CapturedOutputs, ReplayedMessageSource, wait_for_go
from tests.recordings.signal_messages import SignalMessageLog

SPEC = build_spec(limits={"force": 30}, gate={"success_rate": 0.5, "confidence": 0.8})
SOUND_LEVELS = build_seated_levels([True] * 12)


def certify_spec(spec, directory):
    with Campaign.open(directory, spec, evidence="hardware") as campaign:
        while not campaign.finished:
            campaign.record(campaign.propose().id, True, measures={"peak_force": 1.0})
    return directory


@pytest.fixture(scope="module")
def certified_directory(tmp_path_factory):
    return certify_spec(SPEC, tmp_path_factory.mktemp("certified"))


@pytest.fixture
def directory(certified_directory, tmp_path):
    return shutil.copytree(certified_directory, tmp_path / "run")


def watch_signals(directory, signals):
    """Return the closed watcher, with the alarms that it raised and its last `go`."""
    with closing(Watcher(directory)) as watcher:
        alarms = [alarm for chunk in split_into_chunks(signals, 2) for alarm in watcher.feed(chunk)]
        return watcher, alarms, watcher.go


@pytest.mark.parametrize("gripper", ["none", "robotiq_epick"])
def test_good_cycles_keep_go_with_any_gripper(gripper, tmp_path):
    (tmp_path / "robot.yaml").write_text(f"{{extends: ur5e, gripper: {gripper}}}")
    spec = SPEC.replace(robot=str(tmp_path / "robot.yaml"), topics={}, task="pick_place")
    signals = build_cell_signals(10, SOUND_LEVELS)
    if gripper != "none":
        held = {t + 5 * n: level for n in range(10) for t, level in {1.05: 0, 1.4: 1, 2: 0}.items()}
        signals = replace(signals, gripper=build_levels(held))
    watcher, alarms, go = watch_signals(certify_spec(spec, tmp_path / "run"), signals)
    assert go and not any(alarm.hard for alarm in alarms)
    assert (watcher.state.cycles, watcher.state.failures, watcher.state.voids) == (10, 0, 0)


@pytest.mark.parametrize(
    ("seated", "busy", "expected_reason"),
    [
        ({}, None, "has sent nothing"),
        ({0: 0, **dict.fromkeys(range(2, 60), 1)}, None, "had not been false"),
        (SOUND_LEVELS, {0: 0}, "no cycle was found"),
        (SOUND_LEVELS, {}, "no cycle was found"),
        (SOUND_LEVELS, {**build_busy_levels(1), 4: math.nan}, "is silent"),
    ],
)
def test_dead_signal_loses_go(directory, seated, busy, expected_reason):
    watcher, _, go = watch_signals(directory, build_cell_signals(12, seated, busy))
    assert not go and expected_reason in watcher.inhibit_reason and not watcher.state.failures


def test_motion_between_cycles_raises_one_warning(directory):
    busy = {t: level for t, level in build_busy_levels(5).items() if t // 5 % 2 == 0}
    _, alarms, go = watch_signals(directory, build_cell_signals(5, SOUND_LEVELS, busy))
    assert go and [alarm.name for alarm in alarms] == ["motion_outside_cycle"]


def test_detector_success_does_not_excuse_a_violation(directory):
    watcher, _, go = watch_signals(directory, add_push(build_cell_signals(1, SOUND_LEVELS), 2))
    assert not go and watcher.last_cycle.detector_outcome == "success"
    assert Campaign.read(directory).verdict().decision == "NO_GO"


def test_cycle_that_waits_for_its_result_is_stored_at_shutdown(directory):
    watch_signals(directory, build_cell_signals(1, {0: 0}).between(0, 3.2))
    with closing(Watcher(directory)) as watcher:
        assert watcher.state.failures == 1


@pytest.mark.parametrize(
    "cycle",
    [
        Assessment("failure", "timeout", needs_label=True),
        Assessment("success", unmeasured_limits={"force": "a gap"}),
    ],
)
def test_undeclared_timeout_and_unmeasured_limit_are_unknown(directory, cycle):
    with closing(Watcher(directory)) as watcher:
        watcher.deployment.record(cycle)
        assert (watcher.state.failures, watcher.state.voids) == (0, 1)


def test_stop_is_requested_before_the_store_is_written(directory):
    log = SignalMessageLog(PROFILE).add_signals(build_cell_signals(1).between(0, 1))
    log.add_wrench(505, [80, 0, 0, 0, 0, 0])
    source, outputs = ReplayedMessageSource(log, spec=SPEC), CapturedOutputs()
    database = sqlite3.connect(directory / "campaign.db", isolation_level=None)
    with closing(database), closing(Watcher(directory)) as watcher:
        inputs = CellInputs(source, False, source.clock)
        service = WatchService(watcher, inputs, outputs, str, lambda: None)
        while not watcher.go:
            service.run_tick()
        database.execute("BEGIN IMMEDIATE")
        states_at_stop = []

        def release_lock(reason):
            states_at_stop.append((outputs.go_values[-1], watcher.write_error))
            database.rollback()

        outputs.request_stop = release_lock
        while source.messages:
            service.run_tick()
    assert states_at_stop[0] == (False, "")
    with Campaign.open_for_review(directory) as campaign:
        state = campaign.safety.read_state()
    assert "80 N" in state.undismissed_violations[0].text and state.withdrawals and state.latches


def test_inferred_collision_stops_go_until_it_is_dismissed(tmp_path):
    task = {"name": "tending", "stages": ["load"], "contact_stages": []}
    directory = certify_spec(build_spec(task=task, gate=SPEC.to_dict()["gate"]), tmp_path)
    with closing(Watcher(directory)) as watcher:
        watcher.feed(add_push(build_cell_signals(1, SOUND_LEVELS), 1.6))
        assert not watcher.go and watcher.last_cycle.failure_mode == "collision"
        assert "robogate dismiss" in watcher.clear() and not watcher.go
        with Campaign.open_for_review(directory) as campaign:
            (violation,) = campaign.safety.read_state().undismissed_violations
            campaign.safety.dismiss_violation(violation.id, "the cable snagged")
        watcher.clear()
    with closing(Watcher(directory)) as watcher:
        assert wait_for_go(watcher, True)


def test_failed_cycle_is_recorded_with_its_signals(directory):
    log = SignalMessageLog(PROFILE).add_signals(build_cell_signals(1))
    log.add_levels(BUSY_TOPIC, {0: 0, 1000: 1, 3000: 0}).add_levels(SEATED_TOPIC, {0: 0})
    source = ReplayedMessageSource(log, 0.1, SPEC)
    with closing(Watcher(directory, recordings_bytes=10**8)) as watcher:
        inputs = CellInputs(source, False, source.clock)
        service = WatchService(watcher, inputs, CapturedOutputs(), str, lambda: None)
        while source.messages:
            service.run_tick()
    (path,) = directory.glob("watch/warnings/*-cycle_1.mcap")
    with open_bag(path) as bag:
        (trial,) = score_bag(bag, SPEC, PROFILE, {}).trials
    assert trial.assessment.failure_mode == "not_seated"
