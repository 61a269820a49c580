import numpy as np
import pytest

from robogate_ros.scoring.grippers.width_only import WidthOnlyGripper
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tracking.grasps import GraspTracker


def detect_event_kinds(waypoints):
    """Move the width through `waypoints` (m), resting at each, and return the holding events."""
    gripper, history = WidthOnlyGripper(max_width=0.085, empty_width=0.003), StateHistory(500)
    grasps, kinds = GraspTracker(history), []
    waypoint_times = np.add.outer(np.arange(len(waypoints)), [0, 0.7]).ravel()
    for t in np.arange(0, len(waypoints), 0.02):
        state = ToolState(t, 0, 0, 0, np.interp(t, waypoint_times, np.repeat(waypoints, 2)))
        history.states.append(state)
        events = gripper.detect_grasp_events(state, grasps.held, history)
        grasps.apply_events(events, state)
        kinds += [event.kind for event in events]
    return [kind for kind in kinds if kind not in ("engaging", "disengaging", "idle", "loosened")]


@pytest.mark.parametrize(
    ("waypoints", "expected_kinds"),
    [
        ([0.085, 0.04, 0.085], ["grasped", "released"]),
        ([0.085, 0.0, 0.085], ["missed"]),
        ([0.085, 0.04, 0.0, 0.085], ["grasped", "lost"]),
        ([0.085, 0.06, 0.03], ["grasped", "retracted", "grasped"]),
        ([0.085, 0.04, 0.037], ["grasped", "settled"]),
        ([0.085, 0.083], []),
    ],
    ids=["release", "miss", "loss", "pause", "deformation", "almost open"],
)
def test_detect_grasp_events_classifies_a_width_trajectory(waypoints, expected_kinds):
    assert detect_event_kinds(waypoints) == expected_kinds
