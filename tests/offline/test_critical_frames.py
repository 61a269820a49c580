import pytest

from robogate_ros.offline.critical_frames import detect_critical_frames
from robogate_ros.offline.signals.layout_inference import infer_layout
from tests.offline.synthetic_episodes import RATE_HZ, build_dataset, generate_episodes


@pytest.mark.parametrize(
    "missing_roles", [(), ("wrench",), ("wrench", "gripper"), ("wrench", "gripper", "tool")]
)
def test_critical_frames_cover_grasp_and_release_with_any_signals(missing_roles):
    dataset = build_dataset(generate_episodes(3))
    layout = infer_layout(dataset, dict.fromkeys(missing_roles, "none"))
    expected = {0.6: False, 2.1: True, 4.2: False, 5.9: True, 7.2: False}
    for mask in detect_critical_frames(dataset, layout):
        assert {time_s: mask[round(time_s * RATE_HZ)] for time_s in expected} == expected
