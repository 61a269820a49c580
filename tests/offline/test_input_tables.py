import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros.domain.errors import BadInput
from robogate_ros.offline.input_tables import (
    parse_episode_selection,
    read_intervals,
    read_success_rates,
)
from tests.offline.synthetic_episodes import RATE_HZ, build_dataset, generate_episodes

INTERVALS = st.tuples(st.integers(0, 2), st.integers(0, 200), st.integers(0, 200))


@given(intervals=st.lists(INTERVALS, min_size=1, max_size=6), is_in_frames=st.booleans())
def test_read_intervals_marks_union_of_frames(intervals, is_in_frames, tmp_path_factory):
    dataset = build_dataset(generate_episodes(3))
    path = tmp_path_factory.mktemp("intervals") / "intervals.csv"
    lines = ["episode,start_frame,end_frame" if is_in_frames else "episode,start,end"]
    expected = [set(), set(), set()]
    for index, *frames in intervals:
        cells = [
            f"{frame if is_in_frames else round(frame / RATE_HZ, 5)}" for frame in sorted(frames)
        ]
        lines.append(",".join([f"demo_{index}", *cells]))
        expected[index] |= set(range(min(frames), max(frames) + 1))
    path.write_text("\n".join(lines))
    assert [set(np.flatnonzero(mask)) for mask in read_intervals(path, dataset)] == expected


@given(st.lists(st.tuples(st.sampled_from(["a", "040000"]), st.booleans()), min_size=1))
def test_read_success_rates_pools_rows_in_any_order(tmp_path_factory, trials):
    path = tmp_path_factory.mktemp("rollouts") / "rollouts.csv"
    rows = "".join(f"{name},{success:d},1\n" for name, success in trials)
    path.write_text("checkpoint,successes,trials\n" + rows)
    expected = {
        checkpoint: np.mean([success for name, success in trials if name == checkpoint])
        for checkpoint in dict(trials)
    }
    assert read_success_rates(path, ["a", "040000", "unused"]) == pytest.approx(expected)


def test_episode_selection_expands_inclusive_ranges():
    assert parse_episode_selection("0-2, 12,demo_20") == ["0", "1", "2", "12", "demo_20"]
    with pytest.raises(BadInput, match="range 9-0 is invalid"):
        parse_episode_selection("9-0")


def test_episode_selection_reads_json_list(tmp_path):
    path = tmp_path / "keep.json"
    path.write_text('[0, 2.0, "demo_5"]')
    assert parse_episode_selection(str(path)) == ["0", "2", "demo_5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"episodes": [0]}', "expected a list of episodes"),
        ("[0, 2", "invalid JSON"),
        pytest.param("[" * 10_000, "nested more than", id="deep nesting"),
    ],
)
def test_episode_selection_rejects_invalid_json(text, message, tmp_path):
    path = tmp_path / "keep.json"
    path.write_text(text)
    with pytest.raises(BadInput, match=message):
        parse_episode_selection(str(path))
