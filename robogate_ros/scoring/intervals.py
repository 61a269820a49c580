"""The critical intervals of a recorded episode that has no joint states."""

import math

import numpy as np

from robogate_ros.domain.assessment import Interval
from robogate_ros.domain.task_definition import get_task_definition
from robogate_ros.scoring.grippers.width_only import WidthOnlyGripper
from robogate_ros.scoring.object_properties import ObjectProperties
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import (
    DEFAULT_STATE,
    FORCE,
    GRIPPER_SIGNAL,
    POSITION,
    TIME,
    parse_states,
)
from robogate_ros.scoring.signals.wrench import MIN_CONTACT_FORCE
from robogate_ros.scoring.tasks.transfer_stages import TransferStageDetector
from robogate_ros.scoring.tracking.contacts import ContactTracker
from robogate_ros.scoring.tracking.timeline import StageTimeline
from robogate_ros.scoring.tracking.timer import MotionTimer
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

NOMINAL_SPEED = 0.15  # m/s: converts distances to times where the tool's path is unknown


def find_intervals(
    t: np.ndarray,
    width: np.ndarray,
    position: np.ndarray | None,
    force: np.ndarray | None = None,
    open_width: float = 0.085,
) -> list[Interval]:
    """Return the intervals of a pick-and-place episode, unscored and ordered by their start.

    Args:
        t: The sample times (N,) in s, at any rate.
        width: The gripper's width (N,), m. Datasets often record its command instead, so a
            gripper that closes fully counts as holding an object.
        position: The tool point (N, 3) in m, with z up, or None if it is unknown.
        force: The force on the tool (N, 3) in N along the same axes, or None.
        open_width: The width of the fully open gripper, m.
    """
    if not len(t):
        return []
    table = np.tile(DEFAULT_STATE, (len(t), 1)).astype(float)
    table[:, TIME], table[:, GRIPPER_SIGNAL] = t, width
    table[:, POSITION] = np.outer(t, [0, 0, NOMINAL_SPEED]) if position is None else position
    if force is not None:
        table[:, FORCE] = force - force[0]
    stage_detector = TransferStageDetector()
    tracker = ManipulationTracker(
        WidthOnlyGripper(open_width, empty_width=-math.inf),
        StateHistory(len(t)),
        ContactTracker(2 * MIN_CONTACT_FORCE, tool_mass=0, declared_mass=None),
        StageTimeline(get_task_definition("pick_place"), capacity=None),
        MotionTimer(math.inf),
        ObjectProperties(),
        goal=None,
    )
    for state in parse_states(table):
        tracker.detect_events(state)
        stage_detector.update_stages(state, tracker)
    tracker.finish_tracking(state)
    stage_detector.apply_transitions(state, tracker)
    return tracker.timeline.select_valid(tracker.timeline.ended_intervals)
