"""The monitor process of `live` at a cell with a busy signal and a success detector."""

from contextlib import closing

import pytest

from robogate_ros.domain.errors import Refused
from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.bag_scoring import score_bag
from robogate_ros.monitoring.events import TrialContext, TrialEnded, TrialStarted
from robogate_ros.recordings.archive import save_recording
from robogate_ros.recordings.bags.bag import open_bag
from tests.monitoring.plc_cell import (
    BUSY_TOPIC,
    PROFILE,
    SEATED_TOPIC,
    build_cell_signals,
    build_spec,
    format_outcomes,
)
from tests.monitoring.replayed_cell import ReplayedMonitorProcess
from tests.recordings.signal_messages import SignalMessageLog
from tests.recordings.video.camera_messages import fill_spool

TRIAL = TrialContext(3, {})
BUSY_LEVELS = {0: 0, 1000: 1, 3000: 0}
EXPLICIT_SPEC = build_spec({"topic": SEATED_TOPIC, "timeout": 0.4}, cycle=None)


def start_process(spec, directory, seated, busy=BUSY_LEVELS):
    log = SignalMessageLog(PROFILE).add_signals(build_cell_signals(1))
    log.add_levels(SEATED_TOPIC, seated).add_levels(BUSY_TOPIC, busy)
    process = ReplayedMonitorProcess(spec, log, directory, drain_period_s=0.05)
    process.run_until(0.5)
    return process


def test_busy_signal_runs_trial_whose_recording_gives_the_same_result(tmp_path):
    process = start_process(build_spec(), tmp_path, {0: 0, 3500: 1})
    process.service.set_next_trial(TRIAL)
    process.run_until(3.4)
    assert process.events == [TrialStarted(3)]
    process.run_until(3.6)
    ended = process.events[1]
    assert ended.trial_id == 3 and format_outcomes([ended.assessment]) == "S"
    with open_bag(save_recording(tmp_path, "trial-000003", ended.recording, 10**8)) as bag:
        trials = score_bag(bag, build_spec(), PROFILE, {}).trials
    assert format_outcomes([trial.assessment for trial in trials]) == "S"


def test_cycle_that_ends_in_a_gap_of_a_bag_is_void(tmp_path):
    signals = build_cell_signals(1)
    log = SignalMessageLog(PROFILE)
    log.add_signals(Signals.concatenate([signals.between(0, 2), signals.between(3.6, 5)]))
    log.add_levels(BUSY_TOPIC, BUSY_LEVELS).add_levels(SEATED_TOPIC, {0: 0, 2500: 1})
    with open_bag(log.write_bag(tmp_path / "bag")) as bag:
        trials = score_bag(bag, build_spec(), PROFILE, {}).trials
    assert format_outcomes([trial.assessment for trial in trials]) == "V"


def test_cycle_that_began_before_the_trial_is_not_taken(tmp_path):
    process = start_process(build_spec(), tmp_path, {0: 0, 2500: 1})
    process.run_until(1.1)
    process.service.set_next_trial(TRIAL)
    with pytest.raises(Refused, match="already true"):
        process.service.start_trial(TRIAL)
    process.run_until(5)
    assert process.events == [] and "outside any cycle" in process.notifications[-1].findings[-1]


@pytest.mark.parametrize(("busy", "expected"), [(BUSY_LEVELS, "S"), ({0: 0}, "?")])
def test_started_trial_succeeds_only_with_its_busy_signal(tmp_path, busy, expected):
    process = start_process(build_spec(), tmp_path, {0: 0, 2500: 1}, busy)
    process.service.start_trial(TRIAL)
    process.run_until(4)
    (ended,) = filter(None, [*process.events, process.service.finish_trial()])
    assert isinstance(ended, TrialEnded) and format_outcomes([ended.assessment]) == expected


@pytest.mark.parametrize(
    ("seated", "use_detector", "expected"),
    [({0: 0, 3300: 1}, True, "S"), ({0: 0, 3600: 1}, True, "F"), ({0: 0, 3300: 1}, False, "?")],
)
def test_finish_request_waits_for_detector_and_keeps_heartbeat(
    tmp_path, seated, use_detector, expected
):
    process = start_process(EXPLICIT_SPEC, tmp_path, seated)
    process.service.start_trial(TRIAL)
    process.run_until(3)
    process.outputs.go_values.clear()
    assert format_outcomes([process.service.finish_trial(use_detector).assessment]) == expected
    assert (len(process.outputs.go_values) > 4) == use_detector and process.events == []


def test_cell_state_shows_earlier_mark_and_finished_policy(tmp_path):
    log = SignalMessageLog(PROFILE).add_signals(build_cell_signals(2).between(0, 6))
    log.add_message(100, PROFILE.topics.marks, "std_msgs/msg/String", data="load")
    process = ReplayedMonitorProcess(EXPLICIT_SPEC, log, tmp_path, drain_period_s=0.1)
    process.run_until(0.5)
    process.service.start_trial(TRIAL)
    process.run_until(5)
    assert not process.notifications[-1].is_policy_finished
    process.run_until(6)
    assert process.notifications[-1].is_policy_finished
    intervals = process.service.finish_trial(False).assessment.intervals
    assert [(interval.kind, interval.start) for interval in intervals] == [("load", 0)]


def test_python_detector_gets_the_images_of_its_cycle(tmp_path):
    (tmp_path / "detector.py").write_text(
        "from robogate_ros.scoring.detectors.detector import DetectedOutcome\n"
        "class Counting:\n"
        "    def detect_outcome(self, episode):\n"
        "        (images,) = episode.images.values()\n"
        "        bits = images[-1][32, 8::16, 1] > 127\n"
        "        index = sum(int(bit) << i for i, bit in enumerate(bits))\n"
        "        return DetectedOutcome(True, f'frame {index} at {images.t[-1]:.2f}')\n"
    )
    spec = build_spec({"object": f"{tmp_path}/detector.py:Counting", "timeout": 60})
    log = SignalMessageLog(PROFILE).add_signals(build_cell_signals(1))
    log.add_levels(BUSY_TOPIC, BUSY_LEVELS)
    spool = fill_spool(tmp_path, range(120))
    process = ReplayedMonitorProcess(spec, log, tmp_path, drain_period_s=0.05, spool=spool)
    with closing(process.service):
        process.service.set_next_trial(TRIAL)
        process.run_until(3.2)
        (ended,) = process.events[1:] or [process.service.finish_trial()]
    assert ended.assessment.cause == "frame 74 at 1.96"  # 25 Hz, from 1 s to 2.98 s
