"""The motion segmenter, on scripted joint paths with the habits of real policies."""

from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.segmenters.motion import MotionSegmenter

PROFILE = load_profile("ur5e")
OPEN, HOLDING, EMPTY = 0.085, 0.04, 0.0  # widths, m
# Offsets of the first two joints from home, rad.
HOME, PICK, ABOVE_PICK, GOAL, ABOVE_GOAL = (0, 0), (0.5, 0.8), (0.5, 0.5), (-0.6, 0.8), (-0.6, 0.5)


def build_item(pause_s=0.0, via=ABOVE_PICK):
    """Each step is (duration in s, target position, target width)."""
    return [
        (1, ABOVE_PICK, OPEN),
        (pause_s, ABOVE_PICK, OPEN),
        (0.5, PICK, OPEN),
        (0.4, PICK, HOLDING),
        (0.5, via, HOLDING),
        (pause_s, via, HOLDING),
        (1, GOAL, HOLDING),
        (0.4, GOAL, OPEN),
        (0.5, ABOVE_GOAL, OPEN),
        (pause_s, ABOVE_GOAL, OPEN),
    ]


RETURN = [(1, HOME, OPEN), (1, HOME, OPEN)]
MISS = [(1, PICK, OPEN), (0.5, PICK, EMPTY), (0.5, ABOVE_PICK, EMPTY), (0.5, ABOVE_PICK, OPEN)]


def build_signals(cycles, tempo=1.0, jitter_rad=0.0):
    """Return the signals of `cycles` after a rest at home, and the times between them."""
    steps = [(0, HOME, OPEN), (1.5, HOME, OPEN), *(step for cycle in cycles for step in cycle)]
    durations, positions, widths = map(np.array, zip(*steps, strict=True))
    knots = tempo * durations.cumsum()
    t = np.arange(0, knots[-1], 0.02)
    joints = PROFILE.home + np.random.default_rng(0).normal(0, jitter_rad, (len(t), 6))
    joints[:, :2] += np.column_stack([np.interp(t, knots, column) for column in positions.T])
    signals = Signals(Stream(t, joints), gripper=Stream(t, np.interp(t, knots, widths)[:, None]))
    return signals, knots[1 + np.cumsum([0, *map(len, cycles)])]


def find_cycles(signals, profile=PROFILE, **spec_keys):
    """Return the start and the end of each cycle, in s."""
    spec = Spec.from_dict({"conditions": {"a": {"range": [0, 1]}}, **spec_keys})
    spans = []
    for segment in MotionSegmenter(spec, profile).split_signals(signals):
        if segment.starts_cycle:
            spans.append(segment.signals.joints.t[[0, -1]].tolist())
    return spans


def assert_one_span_for_each_cycle(spans, boundaries):
    assert len(spans) == len(boundaries) - 1
    for (start, end), low, high in zip(spans, boundaries, boundaries[1:], strict=False):
        assert low <= start < low + 0.2 * (high - low) < low + 0.6 * (high - low) < end <= high


@pytest.mark.parametrize(
    ("cycle", "options"),
    [
        pytest.param(build_item() + RETURN, {"tempo": 30}, id="three minutes long"),
        pytest.param(build_item(pause_s=6) + RETURN, {}, id="pauses"),
        pytest.param(build_item() + RETURN, {"jitter_rad": 0.002}, id="never still"),
        pytest.param(MISS + MISS + build_item() + RETURN, {}, id="retries"),
        pytest.param(build_item(pause_s=0.5, via=HOME) + RETURN, {}, id="carries through home"),
        pytest.param(3 * build_item(pause_s=0.4) + RETURN, {}, id="undeclared items"),
        pytest.param(build_item() + 2 * [(1, (0.08, 0.05), OPEN)], {}, id="returns roughly"),
    ],
)
def test_each_cycle_is_one_segment_with_no_timeout(cycle, options):
    signals, boundaries = build_signals(3 * [cycle], **options)
    assert_one_span_for_each_cycle(find_cycles(signals), boundaries)


@pytest.mark.parametrize("between_items", [[], RETURN], ids=["directly", "through home"])
def test_declared_items_share_one_cycle(between_items):
    cycle = 2 * (build_item(pause_s=3) + between_items) + build_item() + RETURN
    signals, boundaries = build_signals(3 * [cycle])
    spans = find_cycles(signals, task={"name": "pick_place", "items": 3})
    assert_one_span_for_each_cycle(spans, boundaries)


def test_cycle_that_gives_up_items_does_not_absorb_the_next():
    cycles = [count * build_item() + RETURN for count in (2, 3, 1, 3)]
    signals, boundaries = build_signals(cycles)
    spans = find_cycles(signals, task={"name": "pick_place", "items": 3})
    assert_one_span_for_each_cycle(spans, boundaries)


def test_own_task_may_wait_after_a_release_and_grasp_again():
    cycle = [*build_item(), (20, ABOVE_GOAL, OPEN), *build_item(), *RETURN]
    signals, boundaries = build_signals(2 * [cycle])
    spans = find_cycles(signals, task={"name": "tending", "stages": ["load", "unload"]})
    assert_one_span_for_each_cycle(spans, boundaries)


@pytest.mark.parametrize("stroke_rad", [0.05, 0.15])
def test_short_strokes_of_own_task_are_separate_cycles(stroke_rad):
    cycle = [(0.4, (stroke_rad, 0), OPEN), (0.4, HOME, OPEN), (0.7, HOME, OPEN)]
    signals, boundaries = build_signals(4 * [cycle])
    assert_one_span_for_each_cycle(find_cycles(signals, task={"name": "press"}), boundaries)


def test_hesitation_of_own_task_is_no_cycle_once_its_travel_is_known():
    cycle = [*build_item(), *RETURN]
    hesitation = [(0.3, (0.1, 0), OPEN), (0.3, HOME, OPEN), (1, HOME, OPEN)]
    signals, boundaries = build_signals([cycle, hesitation + cycle])
    assert_one_span_for_each_cycle(find_cycles(signals, task={"name": "press"}), boundaries)


def test_cycles_are_found_without_a_gripper():
    signals, boundaries = build_signals(3 * [build_item(pause_s=4) + RETURN])
    assert_one_span_for_each_cycle(find_cycles(replace(signals, gripper=Stream())), boundaries)


def test_grasp_signal_that_is_sent_on_change_holds_a_cycle_through_home():
    signals, boundaries = build_signals(3 * [build_item(via=HOME) + RETURN])
    levels = 1.0 * (signals.gripper.values < 0.05)
    edges = np.flatnonzero(np.diff(levels[:, 0])) + 1
    signals = replace(signals, gripper=Stream(signals.gripper.t[edges], levels[edges]))
    profile = load_profile("ur5e", gripper={"kind": "vacuum", "grasp_signal": {"topic": "/held"}})
    assert_one_span_for_each_cycle(find_cycles(signals, profile), boundaries)


def test_work_after_a_declared_timeout_is_no_second_cycle():
    signals, boundaries = build_signals([build_item(pause_s=12) + RETURN, build_item() + RETURN])
    (start, end), second_span = find_cycles(signals, monitor={"timeout": 8})
    assert end - start == pytest.approx(9, abs=0.1)
    assert_one_span_for_each_cycle([second_span], boundaries[1:])


def test_stall_with_no_timeout_ends_its_cycle():
    signals, _ = build_signals([[(1, PICK, OPEN), (100, PICK, OPEN)]])
    ((start, end),) = find_cycles(signals)
    assert end - start == pytest.approx(31, abs=0.5)


@pytest.mark.parametrize("start_time", np.arange(1.6, 8, 0.45))
def test_stream_that_begins_anywhere_in_a_cycle_finds_the_later_ones(start_time):
    signals, boundaries = build_signals(6 * [build_item(pause_s=0.6) + RETURN])
    spans = find_cycles(signals.between(start_time, np.inf))
    release_times = boundaries[2:] - 3.3
    assert [sum(start < t < end for start, end in spans) for t in release_times] == [1] * 5
    assert all(((start < release_times) & (release_times < end)).sum() <= 1 for start, end in spans)


def test_stream_that_begins_in_motion_learns_the_longest_rest_as_home():
    signals, boundaries = build_signals(6 * [build_item(pause_s=0.6) + RETURN])
    spans = find_cycles(signals.between(2, np.inf))
    assert_one_span_for_each_cycle(spans[-3:], boundaries[-4:])


def test_travel_on_a_rail_with_the_arm_at_home_starts_a_cycle():
    signals, boundaries = build_signals(2 * [build_item() + RETURN])
    t, positions = signals.joints.t, signals.joints.values
    base = Stream(t, np.pad(positions[:, :2] - PROFILE.home[:2], ((0, 0), (0, 1))) / 2)
    signals = replace(signals, joints=Stream(t, np.tile(PROFILE.home, (len(t), 1))), base=base)
    assert_one_span_for_each_cycle(find_cycles(signals), boundaries)


def test_arm_that_never_returns_home_has_a_cycle_for_each_item():
    signals, _ = build_signals(20 * [build_item()])
    durations = np.diff(find_cycles(signals))[-13:-1]
    assert durations == pytest.approx(sum(step[0] for step in build_item()), abs=0.1)
