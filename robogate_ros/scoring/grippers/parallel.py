"""A parallel gripper that publishes its width."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.closure import Contacts
from robogate_ros.scoring.grippers.finger_clearance import ReleasedObjectBox
from robogate_ros.scoring.grippers.grasp import Grasp, GraspEvent
from robogate_ros.scoring.grippers.grasp_verifier import GraspVerifier, find_min_mass
from robogate_ros.scoring.grippers.jaw import ParallelJawModel
from robogate_ros.scoring.grippers.messages import GraspMessages
from robogate_ros.scoring.grippers.motion import GripperMotionEvent
from robogate_ros.scoring.grippers.width_only import WidthOnlyGripper
from robogate_ros.scoring.object_properties import ObjectProperties
from robogate_ros.scoring.signals.dropout import DropoutTimer
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState

EMPTY_WIDTH = 0.003  # m
ACTUATION_KINDS = ("engaging", "disengaging", "idle")
UNKNOWN_WIDTH_FAULT = "the gripper's width was not known throughout"
FINGER_MESSAGES = GraspMessages(
    miss="the fingers closed on nothing",
    drop="the object left the closed fingers at {t:.2f} s",
    drop_alarm="the fingers closed further: the object has gone",
    early_release="the fingers opened {height} too high, with nothing under them",
    pivot="the object turned in the fingers until it hung below them",
    regrasp="the fingers took hold more than once",
    disturbance="at {t:.2f} s a finger passed where the object had been left",
    forced_insertion="the part was forced down, so the fingers may have slid along it",
    sliding="as the fingers slid {distance} down it",
    yielding="and gave way in the fingers",
)


class ParallelGripper(WidthOnlyGripper):
    """Two geared fingers with flat pads. `gripper_signal` is the width between the pads, in m.

    Args:
        spec: Its `monitor.max_gap` is the longest valid dropout of the width, and its conditions
            bound the object's mass.
        profile: Its `gripper` gives the geometry.
        declared_object: Without a friction and a grip force, there is no load margin or epsilon.
    """

    messages = FINGER_MESSAGES
    score_floors: Mapping[str, float] = {"width": EMPTY_WIDTH}

    def __init__(self, spec: Spec, profile: Profile, declared_object: ObjectProperties) -> None:
        self._config, self._max_gap_s = profile.gripper, spec.monitor.max_gap
        size = declared_object.size or math.inf
        super().__init__(self._config.max_width, min(EMPTY_WIDTH, size / 2))
        friction, grip_force = declared_object.friction, declared_object.grip_force
        self._jaw = None
        if friction is not None and grip_force:
            self._jaw = ParallelJawModel(friction, grip_force, min(*self._config.pad, size) / 2)
        self._width_dropout = DropoutTimer()
        self._released_object: ReleasedObjectBox | None = None
        min_mass = find_min_mass(spec, declared_object)
        self._verifier = GraspVerifier(self._config.max_width, declared_object.size, min_mass)
        self._held_grasp: Grasp | None = None
        self._weighed_grasp: Grasp | None = None  # the last that was verified by its weight

    def detect_grasp_events(
        self, state: ToolState, held_grasp: Grasp | None, history: StateHistory
    ) -> Sequence[GraspEvent]:
        """Return the events at `state`. `history` locates the release of `held_grasp`."""
        self._width_dropout.add_sample(state.t, state.gripper_signal)
        if state.gripper_signal > self._verifier.max_opening:
            self._verifier.max_opening = state.gripper_signal
        self._held_grasp = held_grasp
        events = self._detect_width_events(state.t, state.gripper_signal, held_grasp)
        if held_grasp and (
            events or (held_grasp.is_weighed and held_grasp is not self._weighed_grasp)
        ):
            self._weighed_grasp = held_grasp if held_grasp.is_weighed else None
            events = self._verify_grasp(held_grasp, events)
        if events and held_grasp and held_grasp.lift_state and self._is_release(events):
            release_state = history.find_state(max(events[-1].t, held_grasp.start_state.t))
            sizes = [event.object_size for event in events if event.kind == "settled"]
            width = sizes[0] if sizes else held_grasp.object_size
            self._released_object = ReleasedObjectBox(release_state, width, self._config)
        if self._released_object and self._released_object.contains_finger(state):
            self._released_object = None
            events.append(GraspEvent("disturbed", state.t))
        return events

    def flush_grasp_events(self) -> Sequence[GraspEvent]:
        """Also retract a grasp that still lasts, if it holds nothing."""
        grasp, events = self._held_grasp, list(super().flush_grasp_events())
        if grasp is None or grasp.ending:
            return events
        return self._verify_grasp(grasp, events, is_last=True)

    def compute_load_margin(self, load: np.ndarray) -> np.ndarray | None:
        """Return the margin of each `load` (..., 6; N, N m; tool frame) against slipping."""
        return self._jaw.compute_load_margin(load) if self._jaw else None

    @property
    def signal_fault(self) -> str:
        """A fault if the width was missing for over `monitor.max_gap`, or misleading."""
        if self._width_dropout.max_duration_s > self._max_gap_s:
            return UNKNOWN_WIDTH_FAULT
        return self._verifier.fault

    def compute_scores(self, state: ToolState) -> Mapping[str, float]:
        """Return the width in m at `state`, if it is known."""
        return {"width": state.gripper_signal} if math.isfinite(state.gripper_signal) else {}

    def compute_contacts(self, grasp: Grasp) -> Contacts | None:
        """Return the corners of both pads during `grasp`, in the tool frame."""
        return self._jaw.compute_contacts(grasp.object_size) if self._jaw else None

    def compute_epsilon(self, grasp: Grasp) -> float | None:
        """Return the Ferrari-Canny epsilon of `grasp`, which is 0 for a miss."""
        if self._jaw is None:
            return None
        return 0.0 if grasp.ending == "missed" else self._jaw.compute_epsilon(grasp.object_size)

    def _handle_full_closure(self, motion: GripperMotionEvent) -> GraspEvent:
        if hidden_size := self._verifier.infer_hidden_size(motion.t):
            self._held_width = motion.width
            return GraspEvent("grasped", motion.t, hidden_size)
        return super()._handle_full_closure(motion)

    def _verify_grasp(
        self, grasp: Grasp, events: list[GraspEvent], is_last: bool = False
    ) -> list[GraspEvent]:
        """Return `events`, with a retraction in place of their ending if `grasp` holds nothing."""
        kinds = {event.kind for event in events}
        has_ended = is_last or bool(kinds & {"released", "lost"})
        if "retracted" in kinds or not (has_ended or grasp.is_weighed):
            return events
        verdict, t = self._verifier.verify_grasp(grasp, has_ended), grasp.start_state.t
        if verdict == "holding":
            return events
        actuation = [event for event in events if event.kind in ACTUATION_KINDS]
        miss = [GraspEvent("missed", t, 0.0)] if verdict == "missed" else []
        return [*actuation, self._end_grasp("retracted", t), *miss]

    def _is_release(self, events: Sequence[GraspEvent]) -> bool:
        """Whether `events` release the grasp that was held before them, at a known width."""
        if self._verifier.has_zero_offset:
            return False
        return events[-1].kind == "released" and all(event.kind != "retracted" for event in events)
