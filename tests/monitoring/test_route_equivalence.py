"""The same messages give the same cycles and alarms through `live`, `watch` and a bag."""

import json
from contextlib import closing
from dataclasses import replace

import pytest
from pydantic_core import to_jsonable_python

from benchmarks.production import ProductionSimulator
from robogate_ros import Campaign, Spec
from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.bag_scoring import score_bag
from robogate_ros.monitoring.events import TrialContext, TrialEnded
from robogate_ros.monitoring.inputs import CellInputs
from robogate_ros.monitoring.watch_service import WatchService
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.ros.watch.watcher import Watcher
from tests.monitoring.idle_arm import PROFILE, split_into_chunks
from tests.monitoring.replayed_cell import (
    CapturedOutputs,
    ReplayedMessageSource,
    ReplayedMonitorProcess,
)
from tests.recordings.driver_messages import DriverMessageLog

CONDITIONS = {"mass": 0.3, "friction": 0.8, "grip_force": 20}
SPEC = Spec.from_dict({"conditions": CONDITIONS, "limits": {"force": 30}})
IDLE_DURATION_S, IDLE_RATE_HZ = 700, 2
DRIFT_N_PER_S = 0.05  # 35 N while idle


@pytest.fixture(scope="module")
def message_log():
    """A success, a drop, a success, and a long idle period with drift and one push."""
    with closing(ProductionSimulator(SPEC)) as simulator:
        chunks = [
            chunk
            for seed, friction in enumerate((0.8, 0.05, 0.8))
            for chunk in simulator.run_cycle(CONDITIONS | {"friction": friction}, seed)
        ]
    signals = Signals.concatenate(chunks)
    log = DriverMessageLog(PROFILE).add_signals(signals)
    for index in range(1, IDLE_DURATION_S * IDLE_RATE_HZ):
        elapsed_s = index / IDLE_RATE_HZ
        force = DRIFT_N_PER_S * elapsed_s + 40 * (elapsed_s == IDLE_DURATION_S - 5)
        time_ms = 1000 * (signals.joints.t[-1] + elapsed_s)
        log.add_joint_state(time_ms, signals.joints.values[-1])
        log.add_wrench(time_ms, signals.wrench.values[-1] + [force, 0, 0, 0, 0, 0])
    return log


@pytest.fixture(scope="module")
def bag_scores(message_log, tmp_path_factory):
    with open_bag(message_log.write_bag(tmp_path_factory.mktemp("bags") / "shift")) as bag:
        return score_bag(bag, SPEC, PROFILE, CONDITIONS)


@pytest.fixture
def watcher(tmp_path):
    """Its `assessments` are those of all its cycles."""
    Campaign.open(tmp_path, SPEC).close()
    with closing(Watcher(tmp_path, sim=True)) as watcher:
        watcher.assessments, record = [], watcher.deployment.record
        watcher.deployment.record = lambda cycle: watcher.assessments.append(cycle) or record(cycle)
        yield watcher


def serialize_rounded(assessments):
    """Sums over different chunks differ in their last digits."""
    values = to_jsonable_python([replace(cycle, trace={}, lesson="") for cycle in assessments])
    return json.loads(json.dumps(values), parse_float=lambda text: round(float(text), 7))


def assert_equal_to_bag(bag_scores, assessments, alarms):
    expected_assessments = [trial.assessment for trial in bag_scores.trials]
    assert serialize_rounded(assessments) == serialize_rounded(expected_assessments)
    assert [alarm for alarm in alarms if alarm.name == "force"] == bag_scores.idle_alarms


def test_bag_has_three_cycles_and_only_the_push_between_cycles(bag_scores):
    outcomes = [trial.assessment.outcome for trial in bag_scores.trials]
    assert outcomes == ["success", "failure", "success"]
    (alarm,) = bag_scores.idle_alarms
    assert alarm.t - bag_scores.trials[-1].end == pytest.approx(IDLE_DURATION_S - 5, abs=2)


@pytest.mark.parametrize("poll_period_s", [0.045, 0.7])
def test_live_equals_bag(message_log, bag_scores, poll_period_s, tmp_path):
    process = ReplayedMonitorProcess(SPEC, message_log, tmp_path, poll_period_s, auto_segment=True)
    while process.source.messages:
        if not process.service.stream_monitor.is_in_trial:
            process.service.set_next_trial(TrialContext(1, CONDITIONS))
        process.service.run_tick()
        if process.source.clock.now > bag_scores.trials[-1].end + 1:
            process.source.drain_period_s = 50 * poll_period_s
    assessments = [event.assessment for event in process.events if isinstance(event, TrialEnded)]
    assert_equal_to_bag(bag_scores, assessments, process.outputs.alarms)


@pytest.mark.parametrize("poll_period_s", [0.5, 1000])
def test_watch_equals_bag(message_log, bag_scores, watcher, poll_period_s):
    source, outputs = ReplayedMessageSource(message_log, poll_period_s), CapturedOutputs()
    inputs = CellInputs(source, is_simulated=True, clock=source.clock)
    service = WatchService(watcher, inputs, outputs, lambda: "", lambda: None)
    while source.messages:
        service.run_tick()
    assert_equal_to_bag(bag_scores, watcher.assessments, outputs.alarms)
    assert watcher.state.withdrawn == outputs.stop_reasons[0] == bag_scores.idle_alarms[0].text


@pytest.mark.parametrize("chunk_duration_s", [0.37, 9])
def test_watcher_given_signals_equals_bag(message_log, bag_scores, watcher, chunk_duration_s):
    chunks = split_into_chunks(message_log.assemble_signals(), chunk_duration_s)
    alarms = [alarm for chunk in chunks for alarm in watcher.feed(chunk)]
    assert_equal_to_bag(bag_scores, watcher.assessments, alarms)
