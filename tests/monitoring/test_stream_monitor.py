import math
from itertools import pairwise

import numpy as np
import pytest

from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring import running_trial
from robogate_ros.monitoring.events import (
    AlarmRaised,
    LimitViolated,
    TrialContext,
    TrialEnded,
    TrialStarted,
)
from robogate_ros.monitoring.segmenters.explicit import ExplicitSegmenter
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from robogate_ros.recordings.decoding.raw import RawBatch
from tests.monitoring.idle_arm import PROFILE, SPEC, build_idle_signals
from tests.scoring.simulated_trial import simulate_trial


def create_monitor_in_trial(context, **options):
    segmenter = ExplicitSegmenter()
    segmenter.start_cycle()
    return StreamMonitor(SPEC, PROFILE, segmenter, default_trial=context, **options)


def select_events(events, event_type):
    return [event for event in events if isinstance(event, event_type)]


def test_violation_is_emitted_once_and_makes_the_limit_margin_negative():
    monitor = create_monitor_in_trial(TrialContext(5, {}))
    events = monitor.process_signals(build_idle_signals(0, 2, lambda t: 10 * (t >= 1)))
    assert monitor.limit_margins == (pytest.approx(20), math.inf)
    for start_time in (2, 3):
        events += monitor.process_signals(build_idle_signals(start_time, start_time + 1, 40))
    assert monitor.limit_margins[0] < 0
    violations = [event.violation for event in select_events(events, LimitViolated)]
    (ended,) = monitor.finish_stream()
    assert violations
    assert sorted(violations, key=repr) == sorted(ended.assessment.breaches, key=repr)


def test_cycle_is_scored_only_with_a_context_and_limits_are_checked_regardless():
    segmenter = ExplicitSegmenter()
    monitor = StreamMonitor(SPEC, PROFILE, segmenter)
    events = []
    for index, context in enumerate([None, TrialContext(7, {}), None]):
        monitor.next_trial = monitor.next_trial or context
        segmenter.start_cycle()
        signals = build_idle_signals(2 * index, 2 * index + 2, lambda t: 40 * (t % 2 >= 1))
        events += monitor.process_signals(signals)
        assert bool(monitor.active_violation) == (context is None)
        segmenter.finish_cycle()
    assert select_events(events, TrialStarted) == [TrialStarted(7)]
    (ended,) = select_events(events, TrialEnded)
    assert (ended.trial_id, ended.start_time, ended.end_time) == (7, 2, 3.98)
    alarms = select_events(events, AlarmRaised)
    assert [event.trial_id for event in alarms if event.alarm.name == "force"] == [None, 7, None]


def test_recording_is_bounded_and_starts_with_the_robot_description(monkeypatch):
    monkeypatch.setattr(running_trial, "MAX_RECORDED_MESSAGES", 10)
    segmenter = ExplicitSegmenter()
    monitor = StreamMonitor(SPEC, PROFILE, segmenter, is_recording=True)
    description = RawBatch(PROFILE.topics.description, "std_msgs/msg/String", [b"urdf"], [1])
    monitor.process_signals(Signals(), [description])
    monitor.next_trial = TrialContext(1, {})
    segmenter.start_cycle()
    for index in range(30):
        batch = RawBatch("/joint_states", "", [b""], [100 + index])
        monitor.process_signals(build_idle_signals(index, index + 1), [batch])
    (ended,) = monitor.finish_stream()
    first, *others = ended.recording
    assert (first.payloads, first.received_ns, len(others)) == ([b"urdf"], [100], 10)


def test_fixed_windows_give_bit_identical_scores_for_any_chunks():
    signals = simulate_trial(driver_rates=True, mass=2.0, friction=0.66).signals
    assessments = []
    for seed in range(3):
        monitor = create_monitor_in_trial(TrialContext(1, {}, use_fixed_windows=True))
        boundaries = np.sort(np.random.default_rng(seed).uniform(0, 5, 20 * 3**seed))
        for interval in pairwise([0, *boundaries, math.inf]):
            monitor.process_signals(signals.between(*interval))
        assessments.append(monitor.finish_stream()[0].assessment)
    assert assessments[0].measures["mass"] == pytest.approx(2.0, abs=0.2)
    assert assessments[0] == assessments[1] == assessments[2]
