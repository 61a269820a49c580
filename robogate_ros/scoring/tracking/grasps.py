"""Builds grasps from a gripper model's events, and follows each through its lift and carry."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

from robogate_ros.scoring.grippers.grasp import Grasp, GraspEnding, GraspEvent
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState

# Displacements of the tool since the grasp, m. A lift is detected at LIFT_DISTANCE, and backdated.
LIFT_ONSET_DISTANCE, LIFT_DISTANCE, CARRY_DISTANCE = 0.001, 0.004, 0.03
TORQUE_FILTER_GAIN = 0.15  # for each step
MAX_GRASPS = 50

Actuation = Literal["engaging", "disengaging", "idle"]


class GraspTransition(NamedTuple):
    """A point that a grasp has reached."""

    kind: Literal["started", "lifted", "carried", "ended"]
    grasp: Grasp


class GraspTracker:
    """The holding state of the gripper.

    Args:
        history: The latest states, to which events are backdated.
        capacity: The maximum length of `attempts`.

    Attributes:
        attempts: The latest grasps in order, misses included.
        held: The grasp that holds an object now, or None.
        transitions: Those of the latest step.
        actuation: What the gripper's actuator is doing.
        has_engaged: Whether the gripper has begun any grasp.
        has_actuation_events: Whether its model has reported "engaging".
        last_end_time: When the end of a grasp was last detected, s.
    """

    def __init__(self, history: StateHistory, capacity: int = MAX_GRASPS) -> None:
        self._history = history
        self.attempts: deque[Grasp] = deque(maxlen=capacity)
        self.held: Grasp | None = None
        self.transitions: list[GraspTransition] = []
        self.actuation: Actuation = "idle"
        self.has_engaged = self.has_actuation_events = False
        self.last_end_time = -math.inf

    def apply_events(self, events: Sequence[GraspEvent], state: ToolState) -> None:
        """Advance to the step `state`, in which the gripper model detected `events`.

        Raises:
            ValueError: An event contradicts the holding state.
        """
        self.transitions = []
        is_secure = True
        for event in events:
            if event.kind == "loosened":
                is_secure = False
            else:
                self._apply_event(event, state)
        if self.held and is_secure and not self.held.carry_state:
            self._track_lift(self.held, state)

    def update_statistics(self, grasp: Grasp, state: ToolState, is_in_contact: bool) -> None:
        """Add the step `state` to the held `grasp`. `is_in_contact` excludes it from the carry."""
        if grasp.lift_state:
            if (speed := state.speed) > grasp.peak_speed:
                grasp.peak_speed = speed
            if not grasp.carry_state:
                grasp.peak_pivot_torque = max(grasp.peak_pivot_torque, abs(state.pivot_torque))
            elif not is_in_contact and self.actuation == "idle" and math.isfinite(state.tx):
                tx, ty = grasp.carry_torque
                grasp.carry_torque = (
                    tx + TORQUE_FILTER_GAIN * (state.tx - tx),
                    ty + TORQUE_FILTER_GAIN * (state.ty - ty),
                )

    def _apply_event(self, event: GraspEvent, state: ToolState) -> None:
        match event.kind, self.held:
            case ("engaging" | "disengaging" | "idle") as actuation, _:
                self.actuation = actuation
                if actuation == "engaging":
                    self.has_engaged = self.has_actuation_events = True
            case "grasped", None:
                self.held = self._start_grasp(event)
            case "missed", None:
                self._end_grasp(self._start_grasp(event), "missed", event.t, state)
            case "disturbed", _:
                for grasp in reversed(self.attempts):
                    if grasp.ending == "released" and grasp.lift_state:
                        grasp.disturbance_time = event.t
                        break
            case "settled", Grasp() as grasp:
                grasp.object_size = event.object_size
            case ("released" | "lost" | "retracted") as ending, Grasp() as grasp:
                if ending == "retracted":
                    self.attempts.pop()
                self._end_grasp(grasp, ending, event.t, state)
            case _:
                expected = "'released' or 'lost'" if self.held else "'grasped' or 'missed'"
                raise ValueError(
                    f"the gripper model returned the event {event.kind!r} at {event.t:.2f} s "
                    f"while {'an' if self.held else 'no'} object was held; expected {expected}. "
                    "Check `held_grasp` in detect_grasp_events."
                )

    def _start_grasp(self, event: GraspEvent) -> Grasp:
        grasp = Grasp(self._history.find_state(event.t), event.object_size)
        self.attempts.append(grasp)
        self.transitions.append(GraspTransition("started", grasp))
        self.has_engaged = True
        return grasp

    def _end_grasp(self, grasp: Grasp, ending: GraspEnding, t: float, state: ToolState) -> None:
        grasp.ending = ending
        grasp.end_state = self._history.find_state(max(t, grasp.start_state.t))
        self.held, self.last_end_time = None, state.t
        self.transitions.append(GraspTransition("ended", grasp))

    def _track_lift(self, grasp: Grasp, state: ToolState) -> None:
        start_state = grasp.start_state
        distance = _compute_lift_distance(start_state, state)
        if not grasp.lift_state and distance > LIFT_DISTANCE:
            grasp.lift_state = state
            for earlier_state in self._history.iter_states_since(start_state.t):
                if _compute_lift_distance(start_state, earlier_state) < LIFT_ONSET_DISTANCE:
                    break
                grasp.lift_state = earlier_state
            self.transitions.append(GraspTransition("lifted", grasp))
        if distance > CARRY_DISTANCE:
            grasp.carry_state = state
            self.transitions.append(GraspTransition("carried", grasp))


def find_last_lifted(grasps: Sequence[Grasp]) -> Grasp | None:
    """Return the last of `grasps` that moved an object, or None."""
    return next((grasp for grasp in reversed(grasps) if grasp.lift_state), None)


def _compute_lift_distance(start: ToolState, state: ToolState) -> float:
    """Horizontal extraction of an object counts too, at a quarter of its distance."""
    return max(state.z - start.z, math.hypot(state.x - start.x, state.y - start.y) / 4)
