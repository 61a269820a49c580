"""The topic detector in a stream. The cycles are busy from 1 to 3 s, 6 to 8 s, and so on."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.cell_sections import TopicDetectorSection
from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.detection.topic_resolver import TopicResolver
from robogate_ros.monitoring.events import TrialEnded
from tests.monitoring.plc_cell import (
    SEATED_TOPIC,
    build_cell_signals,
    build_levels,
    build_seated_levels,
    build_spec,
    format_outcomes,
    open_monitor,
    score_cycles,
)
from tests.monitoring.replayed_cell import ManualMonotonicClock

LEVEL_CASES = {
    "sound": (build_seated_levels([True, False, True]), "SFS"),
    "late within the timeout": ({0: 0, 3.9: 1, 5: 0}, "SF"),
    "pulse after the end": ({0: 0, 3.5: 1, 3.501: 0}, "S"),
    "falls with busy": ({0: 0, 2: 1, 3: 0}, "S"),
    "late beyond the timeout, and then stale": ({0: 0, 4.1: 1, 7: 1}, "F?"),
    "lost before the end": ({0: 0, 2: 1, 2.5: 0}, "F"),
    "stuck from the start": (dict.fromkeys(range(10), 1), "??"),
    "stuck after a success": ({0: 0, **dict.fromkeys(range(2, 15), 1)}, "S??"),
    "stuck, and reset after the end": ({0: 1, 3.2: 0}, "?"),
    "reset and set after the end": ({0: 1, 3.2: 0, 3.4: 1}, "S"),
    "false only before the cycle": ({0: 0, 0.5: 1}, "?"),
    "silent": ({}, "??"),
    "silent after a failure": ({0: 0}, "F?"),
    "sent on change, after a failure": ({0: 0, 7: 1}, "FS"),
    "dies while true": ({0: 0, 2: 1, 2.6: math.nan}, "??"),
    "dies while false": ({0: 0, 3.5: math.nan}, "?"),
    "chatters": ({1 + index / 10: index % 2 for index in range(20)}, "S"),
}
EVENT_CASES = {
    "one message a cycle": ({2: 1, 8.5: 1, 12: 0}, "SSF"),
    "none, and two": ({7: 1, 8.5: 1}, "??"),
    "only outside the cycles": ({0.5: 1, 4.5: 1}, "??"),
    "unreadable": ({2: math.nan}, "?"),
}


@pytest.mark.parametrize(
    ("mode", "seated", "expected"),
    [("level", *case) for case in LEVEL_CASES.values()]
    + [("event", *case) for case in EVENT_CASES.values()],
    ids=[*LEVEL_CASES, *EVENT_CASES],
)
def test_signal_decides_each_cycle(mode, seated, expected):
    spec = build_spec({"topic": SEATED_TOPIC, "timeout": 1, "mode": mode})
    signals = build_cell_signals(len(expected), seated)
    for chunk_duration_s in (1000, 0.7):
        assert format_outcomes(score_cycles(spec, signals, chunk_duration_s)) == expected


@pytest.mark.parametrize(
    ("mode", "seated", "expected"),
    [
        ("level", {0: 0, 6.2: 1}, "S?"),
        ("level", {0: 0, 6.2: 1, 6.6: 0, 7.5: 1}, "SS"),
        ("level", {0: 0, 7.5: 1}, "FS"),
        ("event", {6.2: 0, 7.5: 1}, "FS"),
        ("event", {2: 1, 6.2: 0}, "SF"),
    ],
)
def test_result_within_timeout_is_given_to_one_cycle(mode, seated, expected):
    spec = build_spec({"topic": SEATED_TOPIC, "timeout": 10, "mode": mode})
    assert format_outcomes(score_cycles(spec, build_cell_signals(2, seated))) == expected


@settings(max_examples=100, deadline=None)
@given(st.lists(st.lists(st.sampled_from([0, 1, math.nan]), max_size=5), min_size=3, max_size=3))
def test_result_follows_rule_for_any_sequence_of_levels(phases):
    before, during, after = phases
    resolver = TopicResolver(TopicDetectorSection(topic=SEATED_TOPIC))

    def add_levels(levels):
        times = [index / 10 for index in range(len(levels))]
        resolver.add_signals(Signals(outcome=build_levels(dict(zip(times, levels, strict=True)))))

    add_levels(before)
    resolver.start_episode({})
    add_levels(during)
    future = resolver.finish_episode(TrialEnded(0, Assessment("success")))
    add_levels(after)
    resolver.flush_episodes()
    levels = before[-1:] + during + after
    end_index = max(len(levels) - len(after) - 1, 0)
    has_risen = any(levels[i] == 1 and 0 in levels[:i] for i in range(end_index, len(levels)))
    is_false = set(levels[end_index:]) == {0}
    assert future.result(0).success is (True if has_risen else False if is_false else None)


def test_result_is_given_when_cell_clock_stalls():
    clock = ManualMonotonicClock()
    with open_monitor(build_spec()) as monitor:
        monitor.enable_real_time(clock)
        monitor.process_signals(build_cell_signals(1, {0: 0}).between(0, 3.1))
        clock.now = 0.9
        assert monitor.poll_outcomes() == [] and monitor.is_awaiting_outcome
        clock.now = 1.1
        assert [event.assessment.failure_mode for event in monitor.poll_outcomes()] == [
            "not_seated"
        ]
