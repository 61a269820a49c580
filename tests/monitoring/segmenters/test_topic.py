"""Cycles from a busy signal. The arm moves from 1.2 to 2.7 s, from 6.2 to 7.7 s, and so on."""

import math

import pytest

from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.segmenters.topic import TopicSegmenter
from tests.monitoring.idle_arm import split_into_chunks
from tests.monitoring.plc_cell import (
    BUSY_TOPIC,
    build_cell_signals,
    build_seated_levels,
    build_spec,
    format_outcomes,
    score_cycles,
)

SPEC = build_spec(cycle={"topic": BUSY_TOPIC, "timeout": 4})
# The busy levels; each cycle's start, end and fault; and the segmenter's fault at the end.
CASES = {
    "sound": ({0: 0, 1: 1, 3: 0, 6: 1, 7: 1, 8: 0}, [(1, 3, ""), (6, 8, "")], ""),
    "already running": ({0: 1, 3: 0, 6: 1, 8: 0}, [(6, 8, "")], ""),
    "first heard in motion": ({2: 1, 3: 0}, [], ""),
    "first heard in a pause": ({4: 1, 5: 0}, [], ""),
    "first heard as a repeated level": ({1: 1, 1.1: 1, 3: 0}, [], ""),
    "first heard from a slow poller": ({0.5: 1, 2: 1, 3: 0}, [(0.76, 2, "already true")], ""),
    "first heard as an edge": ({0.5: 1, 3: 0}, [(0.76, 3, "")], ""),
    "stuck": ({0: 0, 1: 1}, [(1, 5, "true for over 4 s")], "true for over 4 s"),
    "stuck from the start": ({0: 1}, [], "true for over 4 s"),
    "stuck, then reset": ({0: 0, 1: 1, 5.5: 0, 6: 1, 8: 0}, [(1, 5, "over"), (6, 8, "")], ""),
    "silent": ({0: 0, 1: 1, 2: math.nan}, [(1, 2, "silent")], "silent"),
    "back after a silence": ({0: 0, 0.5: math.nan, 0.9: 1, 3: 0}, [], ""),
}


@pytest.mark.parametrize(("busy", "expected", "expected_fault"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("chunk_duration_s", [1000, 0.13])
def test_cycles_follow_the_edges(busy, expected, expected_fault, chunk_duration_s):
    segmenter, signals = TopicSegmenter(SPEC), build_cell_signals(2, busy=busy)
    chunks = split_into_chunks(signals, chunk_duration_s)
    segments = [segment for chunk in chunks for segment in segmenter.split_signals(chunk)]
    all_signals = Signals.concatenate([segment.signals for segment in segments])
    assert all_signals.joints.t.tolist() == signals.joints.t.tolist()
    starts = [index for index, segment in enumerate(segments) if segment.starts_cycle]
    ends = [index for index, segment in enumerate(segments) if segment.ends_cycle]
    for first, last, (start_time, end_time, fault) in zip(starts, ends, expected, strict=True):
        cycle = Signals.concatenate([segment.signals for segment in segments[first : last + 1]])
        assert cycle.joints.t[[0, -1]] == pytest.approx([start_time, end_time - 0.02])
        assert [fault in event.text for event in cycle.events] == [True] * bool(fault)
    assert expected_fault in segmenter.fault and bool(segmenter.fault) == bool(expected_fault)


@pytest.mark.parametrize("busy", [{0: 0, 1: 1, 2.8: math.nan}, {0: 0, 1: 1}])
def test_cycle_without_a_falling_edge_is_no_success(busy):
    signals = build_cell_signals(1, build_seated_levels([True]), busy)
    assert format_outcomes(score_cycles(build_spec(), signals)) == "V"


def test_cycle_without_motion_is_no_success():
    signals = build_cell_signals(1, build_seated_levels([True]), amplitude_rad=0)
    (assessment,) = score_cycles(build_spec(), signals)
    assert assessment.needs_label and "the arm did not move" in assessment.doubt
