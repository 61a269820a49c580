"""A vacuum gripper that publishes whether it holds an object."""

import math
from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.grippers.grasp import Grasp, GraspEvent
from robogate_ros.scoring.grippers.messages import GraspMessages
from robogate_ros.scoring.grippers.model import GripperModel
from robogate_ros.scoring.grippers.suction import SuctionCupModel
from robogate_ros.scoring.grippers.weight_detector import WeightDetector
from robogate_ros.scoring.object_properties import ObjectProperties
from robogate_ros.scoring.signals.resampler import MAX_GRIPPER_AGE_S, STEP_PERIOD_S
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.signals.wrench import compute_contact_threshold

DEBOUNCE_DURATION_S = 0.09  # over two periods of a 30 Hz status topic
MAX_SIGNAL_LAG_S = 0.3  # from venting until the vacuum has decayed and the signal is false
MAX_VENTING_SPEED = 0.1  # m/s
MIN_LIFT_SPEED = 0.01  # m/s
MIN_STROKE = 0.02  # m along the tool's z axis, in and then out, that counts as an attempt
MIN_UNSENSED_LOAD_S = 0.5
# Two messages keep the signal known for less than this, so a longer run shows a periodic topic.
_MIN_PERIODIC_RUN_S = 2 * MAX_GRIPPER_AGE_S + 0.1
CUP_MESSAGES = GraspMessages(
    miss="the cup sealed on nothing",
    drop="the seal broke at {t:.2f} s, while the tool was moving",
    drop_alarm="the seal broke: the object has gone",
    early_release="the cup let go {height} too high, with nothing under the object",
    pivot="the object tipped on the cup",
    regrasp="the cup sealed more than once",
    forced_insertion="the part was forced down, so it may have slid on the cup",
    sliding="as the cup gave way by {distance}",
    yielding="and gave way on the cup",
)


class VacuumGripper(GripperModel):
    """Suction cups. `gripper_signal` is 1 while they hold an object, and otherwise 0.

    The signal does not tell venting from a broken seal, so the tool's motion does.

    Args:
        spec: Its `monitor.max_gap` is the longest valid dropout of a periodic signal.
        profile: Its `gripper` gives the cups and the pressure. Without them there is no load
            margin.
        declared_object: Its friction replaces the profile's, and its grip force the suction force.
            The centre of mass is half its size beyond the lips.
    """

    messages = CUP_MESSAGES
    grasps_by_contact = True

    def __init__(self, spec: Spec, profile: Profile, declared_object: ObjectProperties) -> None:
        config = profile.gripper
        self._cups = None
        suction_force = declared_object.grip_force or config.suction_force
        if suction_force and config.cup_diameter:
            friction = declared_object.friction
            self._cups = SuctionCupModel(
                suction_force,
                config.cup_diameter / 2,
                config.friction if friction is None else friction,
                config.cup_positions,
            )
        self.object_centre = (0.0, 0.0, (declared_object.size or 0.0) / 2)
        self._signal = _GraspSignal(spec.monitor.max_gap)
        self._stroke = _StrokeDetector()
        self._weight_detector = WeightDetector(profile)
        self._has_carried_weight = False
        self._min_pressing_force = compute_contact_threshold(profile) / 2
        self._pending_event: GraspEvent | None = None  # the end of the grasp, not yet confirmed
        self._edge_time = 0.0

    def detect_grasp_events(
        self, state: ToolState, held_grasp: Grasp | None, history: StateHistory
    ) -> Sequence[GraspEvent]:
        """Return the events at `state`. `history` shows how `held_grasp` ended."""
        self._signal.add_sample(state.t, state.gripper_signal)
        if not self._signal.has_been_true:
            self._observe_empty_cup(state)
        if held_grasp is None:
            return [GraspEvent("grasped", state.t)] if self._signal.value else ()
        if self._signal.value:
            self._pending_event = None
            return ()
        if self._pending_event is None:
            if state.t - held_grasp.start_state.t < DEBOUNCE_DURATION_S:
                return [GraspEvent("retracted", state.t)]
            self._edge_time = state.t
            self._pending_event = _classify_seal_end(state, held_grasp, history)
        # A vented cup rests on its object until it retreats, which is still part of the set-down.
        force = state.fx * state.zx + state.fy * state.zy + state.fz * state.zz
        is_pressing = -force > self._min_pressing_force and state.speed < MAX_VENTING_SPEED
        if is_pressing or state.t - self._edge_time < DEBOUNCE_DURATION_S:
            return [GraspEvent("loosened", state.t)]
        event, self._pending_event = self._pending_event, None
        return [event]

    def flush_grasp_events(self) -> Sequence[GraspEvent]:
        """Return the last edge of the signal, or a miss if an attempt never sealed."""
        if self._pending_event:
            return [self._pending_event]
        if self._signal.has_been_true or self.signal_fault or self._stroke.reversal_time is None:
            return ()
        return [GraspEvent("missed", self._stroke.reversal_time)]

    def compute_load_margin(self, load: np.ndarray) -> np.ndarray | None:
        """Return the margin of each `load` (..., 6; N, N m; tool frame) against losing the seal."""
        return self._cups.compute_load_margin(load) if self._cups else None

    @property
    def signal_fault(self) -> str:
        """A fault if the signal was silent, stuck or interrupted."""
        if self._has_carried_weight and not self._signal.has_been_true:
            return "the wrist carried a weight, but the grasp signal was never true"
        return self._signal.fault

    def _observe_empty_cup(self, state: ToolState) -> None:
        self._stroke.add_state(state)
        detector = self._weight_detector
        detector.detect_change(state)
        if detector.is_loaded and state.t - detector.change_time > MIN_UNSENSED_LOAD_S:
            self._has_carried_weight = True


class _GraspSignal:
    """The latest value of a Boolean topic that is published periodically, or only on change."""

    def __init__(self, max_gap_s: float) -> None:
        self.value = self.has_been_true = self._has_been_false = False
        self._max_gap_s = max_gap_s
        self._known_time = self._unknown_time = 0.0  # s: the latest step of each kind
        self._is_periodic = self._has_dropout = False

    def add_sample(self, t: float, sample: float) -> None:
        if math.isnan(sample):
            self._unknown_time = t
            self._has_dropout |= self._is_periodic and t - self._known_time > self._max_gap_s
            return
        if self.value != (sample > 0.5):  # An edge is a message, whether periodic or not.
            self.value, self._unknown_time = not self.value, t
        self._known_time = t
        self._is_periodic |= t - self._unknown_time > _MIN_PERIODIC_RUN_S
        self.has_been_true |= self.value
        self._has_been_false |= not self.value

    @property
    def fault(self) -> str:
        if not self._has_been_false:
            state = "true throughout" if self.has_been_true else "silent"
            return f"the grasp signal was {state}"
        return "the grasp signal was not known throughout" if self._has_dropout else ""


class _StrokeDetector:
    """Finds when the tool first reverses along its z axis, as it does at a pick."""

    def __init__(self) -> None:
        self.reversal_time: float | None = None
        self._depth = self._max_depth = self._max_depth_time = 0.0

    def add_state(self, state: ToolState) -> None:
        if self.reversal_time is not None:
            return
        self._depth = max(0.0, self._depth + _compute_approach_speed(state) * STEP_PERIOD_S)
        if self._depth > self._max_depth:
            self._max_depth, self._max_depth_time = self._depth, state.t
        elif self._depth < self._max_depth - MIN_STROKE:
            self.reversal_time = self._max_depth_time


def _classify_seal_end(state: ToolState, grasp: Grasp, history: StateHistory) -> GraspEvent:
    """Return "released" or "lost" for the `grasp` whose signal has turned false at `state`."""
    if grasp.carry_state is None:
        is_lifting = state.vz > MIN_LIFT_SPEED or state.speed > MAX_VENTING_SPEED
        return GraspEvent("lost" if is_lifting else "released", state.t)
    # The signal lags the valve, so the tool may already be retreating from a release.
    release_state = None
    for earlier in history.iter_states_since(max(state.t - MAX_SIGNAL_LAG_S, grasp.carry_state.t)):
        is_retreating = -_compute_approach_speed(earlier) > max(MIN_LIFT_SPEED, earlier.speed / 2)
        if earlier.speed < MAX_VENTING_SPEED:
            release_state = earlier
        if not is_retreating:
            break
    return GraspEvent("released", release_state.t) if release_state else GraspEvent("lost", state.t)


def _compute_approach_speed(state: ToolState) -> float:
    return state.vx * state.zx + state.vy * state.zy + state.vz * state.zz
