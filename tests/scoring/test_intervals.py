import numpy as np
import pytest

from robogate_ros.scoring.intervals import find_intervals
from tests.scoring.signal_edits import index_by_kind


def build_demonstration(rate, held_width):
    """Descend 20 cm, close at 2.2 s, rise, traverse, descend 20 cm, open at 7.2 s; at 0.1 m/s."""
    t = np.arange(0, 8, 1 / rate)
    z = np.interp(t, [0, 2, 2.5, 4.5, 5, 7], [0.2, 0, 0, 0.2, 0.2, 0])
    position = np.c_[np.interp(t, [4.5, 5], [0, 0.05]), 0 * t, z]
    return t, np.interp(t, [2, 2.2, 7.2, 7.4], [0.085, held_width, held_width, 0.085]), position


@pytest.mark.parametrize("rate", [10, 30, 50])
@pytest.mark.parametrize("held_width", [0.04, 0.0])
def test_find_intervals_needs_only_width_and_position(rate, held_width):
    intervals = index_by_kind(find_intervals(*build_demonstration(rate, held_width)))
    grasp, release = intervals["grasp"], intervals["release"]
    assert (grasp.start, grasp.event, grasp.end) == pytest.approx((1.5, 2.2, 2.5), abs=0.11)
    assert (release.start, release.event) == pytest.approx((6.0, 7.2), abs=0.11)


def test_find_intervals_without_positions_uses_durations():
    t, width, _ = build_demonstration(20, 0.04)
    intervals = index_by_kind(find_intervals(t, width, None))
    assert intervals["grasp"].start < 2.2 < intervals["lift"].end < intervals["release"].start < 7.2


def test_find_intervals_treats_a_pause_in_closing_as_one_grasp():
    t, width, position = build_demonstration(30, 0.03)
    width = np.minimum(width, np.where(t < 3, np.interp(t, [0.3, 0.5], [0.085, 0.06]), 1))
    event_times = [i.event for i in find_intervals(t, width, position) if i.kind == "grasp"]
    assert event_times == pytest.approx([2.2], abs=0.05)


def test_find_intervals_returns_none_for_an_empty_episode():
    assert find_intervals(np.empty(0), np.empty(0), None) == []
