"""Finds cycles in the motion of the arm and the gripper, with no delay and no sample buffer."""

import math
from collections import deque
from dataclasses import dataclass
from operator import itemgetter

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.segmenters.cycle_progress import (
    MIN_PARK_DURATION_S,
    MIN_STALL_DURATION_S,
    TEMPO_FACTOR,
    CycleProgress,
    Excursion,
    PolicyTempo,
)
from robogate_ros.monitoring.segmenters.gripper_strokes import GripperStrokeDetector
from robogate_ros.monitoring.segmenters.protocol import Segment
from robogate_ros.monitoring.segmenters.rest import (
    STILL_DURATION_S,
    STILL_TOLERANCE_RAD,
    SWAY_DURATION_S,
    SWAY_TOLERANCE_RAD,
    JointPositions,
    PositionReader,
    RestTimer,
    compute_distance,
)

SAMPLE_PERIOD_S = 0.02  # the streams are subsampled to this period
# Joint distances are the largest difference on any joint.
HOME_TOLERANCE_RAD = 0.03
MIN_CARRY_DISTANCE_RAD = 0.06
TRAVEL_DISTANCE_RAD = 0.2
NEAR_HOME_FRACTION = 0.25  # of an excursion's largest distance from home
HALT_DURATION_S = 0.05  # the shortest rest between cycles that run back to back
MAX_REMEMBERED_HALTS = 64
MAX_UNDECLARED_ITEMS = 5  # with no return to the initial position, which is then no home
MIN_SPEED_SCALING = 0.1  # a halted program reports 0, and its cycle must still time out
END_DELAY_S = 0.2  # from a "done" or "stop" event to the end of its cycle
TIMEOUT_MARGIN_S = 1.0  # added to `monitor.timeout`, so that the scorer observes the timeout
DEFAULT_MAX_WIDTH = 0.08  # m

_Observation = tuple[float, str, list[float]]  # timestamp, stream name or event kind, values


@dataclass
class _Home:
    """Where the arm waits between cycles."""

    position: JointPositions
    is_initial: bool = False  # the stream began with the arm at rest there
    is_confirmed: bool = False  # a cycle has returned to it
    max_rest_s: float = 0.0  # the longest that the arm has waited there
    # While the arm waits there, its smallest distance from `position` in rad. Otherwise infinity.
    arrival_distance: float = math.inf

    @property
    def is_occupied(self) -> bool:
        return self.arrival_distance < math.inf

    @property
    def is_guessed(self) -> bool:
        return not (self.is_initial or self.is_confirmed)


class MotionSegmenter:
    """Starts a cycle when the arm leaves its home position, and ends it when the arm is back.

    The home position is where the arm waits, away from where the gripper operates. A cycle goes on
    through home while it carries an object or has items left. It also ends at the policy's "done"
    event, at a stop, at the timeout, and after a rest that is long for this policy. If the arm does
    not return home, the next cycle starts when the gripper closes. A cycle in progress at the start
    of the stream is omitted.

    Args:
        spec: Supplies `monitor.timeout` in seconds, and the task's items. The gripper delimits
            only the built-in tasks.
        profile: Its gripper gives the meaning of the gripper stream, which is a width by default.

    Attributes:
        has_omitted_cycle: Whether the arm has done a cycle's work outside any cycle.
    """

    def __init__(self, spec: Spec, profile: Profile | None = None) -> None:
        self.has_omitted_cycle = False
        self._monitor, self._items_per_cycle = spec.monitor, spec.task_section.items
        is_vacuum = profile is not None and profile.gripper.kind == "vacuum"
        max_width = profile.gripper.max_width if profile else DEFAULT_MAX_WIDTH
        self._gripper = GripperStrokeDetector(max_width, is_vacuum)
        self._sample_periods_s = dict.fromkeys(("joints", "speed_scaling"), SAMPLE_PERIOD_S)
        self._is_builtin_task, self._max_excursion_distance = spec.task_section.is_builtin, 0.0
        if self._is_builtin_task:  # A grasp signal may be published only on change.
            self._sample_periods_s["gripper"] = 0.0 if is_vacuum else SAMPLE_PERIOD_S
        self._last_sample_times = dict.fromkeys(self._sample_periods_s, -math.inf)
        self._stillness, self._sway = RestTimer(STILL_TOLERANCE_RAD), RestTimer(SWAY_TOLERANCE_RAD)
        self._position_reader, self._tempo = PositionReader(), PolicyTempo()
        self._home: _Home | None = None
        self._cycle: CycleProgress | None = None
        self._last_guess: JointPositions = []  # of the home position, at the previous grasp
        self._first_position: JointPositions = []
        self._work_position: JointPositions = []  # where the gripper last moved
        # Since the gripper last moved: the duration in s and the position of each halt.
        self._halts: deque[tuple[float, JointPositions]] = deque(maxlen=MAX_REMEMBERED_HALTS)
        self._last_stroke_time = self._last_scaling_time = -math.inf
        self._speed_scaling = 1.0
        self._has_moved = self._has_gripper_signal = False
        self._has_observed_cycle_end = False
        self._pending_item_count = 0  # of a cycle that was cut while the policy went on with it
        self._visits_home_between_items = True  # until one excursion has delivered all items

    def split_signals(self, signals: Signals) -> list[Segment]:
        """Split `signals`, the next chunk of the stream, at the cycle boundaries in it."""
        segments, start_time, starts_cycle = [], -math.inf, False
        for t, source, values in self._collect_observations(signals):
            cycle = self._cycle
            self._apply_observation(t, source, values)
            if self._cycle is not cycle:
                segments.append(Segment(signals.between(start_time, t), starts_cycle, bool(cycle)))
                start_time, starts_cycle = t, bool(self._cycle)
        remainder = signals.between(start_time, math.inf) if segments else signals
        return [*segments, Segment(remainder, starts_cycle)]

    def _collect_observations(self, signals: Signals) -> list[_Observation]:
        observations: list[_Observation] = [(event.t, event.kind, []) for event in signals.events]
        positions = self._position_reader.read_positions(signals)
        for name, last_time in self._last_sample_times.items():
            stream = positions if name == "joints" else getattr(signals, name)
            min_interval = self._sample_periods_s[name] - 1e-4
            for index, t in enumerate(stream.t.tolist()):
                if abs(t - last_time) >= min_interval:
                    last_time, values = t, stream.values[index].tolist()
                    if math.isfinite(sum(values)):  # the arm could never leave a NaN home position
                        observations.append((t, name, values))
            self._last_sample_times[name] = last_time
        return sorted(observations, key=itemgetter(0, 1))

    def _apply_observation(self, t: float, source: str, values: list[float]) -> None:
        if source == "joints":
            self._apply_joints(t, values)
        elif source == "gripper":
            self._apply_gripper_signal(t, values[0])
        elif source == "speed_scaling":
            # As in the scorer, speed scaling from the teach pendant extends the timeout.
            interval, self._last_scaling_time = t - self._last_scaling_time, t
            self._speed_scaling = min(max(values[0], MIN_SPEED_SCALING), 1.0)
            if self._cycle and 0 < interval < STILL_DURATION_S:
                self._cycle.deadline += interval * (1 - self._speed_scaling)
        elif source in ("done", "stop"):
            self._has_observed_cycle_end, self._pending_item_count = True, 0
            if self._cycle:
                self._cycle.end_time = min(self._cycle.end_time, t + END_DELAY_S)

    def _apply_gripper_signal(self, t: float, value: float) -> None:
        self._has_gripper_signal = True
        if (stroke := self._gripper.detect_stroke(value)) is None:
            return
        position = self._stillness.position
        if stroke == "close":
            self._apply_closing(t, position)
        else:
            self._apply_opening(position, is_release=stroke == "release")
        self._work_position, self._last_stroke_time = position, t
        self._halts.clear()

    def _apply_closing(self, t: float, position: JointPositions) -> None:
        home, guessed_home = self._home, self._guess_home(position)
        rest_s = guessed_home.max_rest_s if guessed_home else 0.0
        guess = guessed_home.position if guessed_home else []
        is_recurring = compute_distance(guess, self._last_guess) < HOME_TOLERANCE_RAD
        self._last_guess = guess
        if self._should_start_at_grasp(rest_s):
            if home and self._cycle is None and not home.is_occupied:
                self._home = _Home(home.position, max_rest_s=home.max_rest_s)
            else:
                self._home = guessed_home
            self._start_cycle(t)
        elif home and not home.is_initial and rest_s > home.max_rest_s and is_recurring:
            self._home = guessed_home
        if self._cycle:
            self._cycle.excursion.has_grasped = True

    def _apply_opening(self, position: JointPositions, is_release: bool) -> None:
        min_distance = MIN_CARRY_DISTANCE_RAD if is_release else TRAVEL_DISTANCE_RAD
        if compute_distance(position, self._work_position) < min_distance:
            return  # a retry or a regrasp
        has_carried = is_release or bool(self._work_position)  # Otherwise it only opened to pick.
        self._has_observed_cycle_end |= has_carried
        self._pending_item_count = max(0, self._pending_item_count - is_release)
        cycle, home = self._cycle, self._home
        self.has_omitted_cycle |= cycle is None and has_carried and self._has_moved
        if cycle and cycle.excursion.has_grasped:
            cycle.excursion.carry_count += 1
            cycle.excursion.release_count += is_release
        is_at_home = home and compute_distance(position, home.position) < MIN_CARRY_DISTANCE_RAD
        if cycle and home and is_release and is_at_home and not home.is_confirmed:
            self._home = None  # The stream began during a pause at the goal.

    def _should_start_at_grasp(self, rest_s: float) -> bool:
        """`rest_s` is the longest rest since the gripper last moved, away from the work."""
        cycle, home = self._cycle, self._home
        has_rested = rest_s >= STILL_DURATION_S
        if cycle is None and not (home and home.is_occupied):
            return (self._has_observed_cycle_end or has_rested) and not self._pending_item_count
        has_longer_rest = has_rested and home is not None and rest_s > home.max_rest_s
        if cycle is None:  # Gripper motion at home is preparation, unless that is where it picks.
            return has_longer_rest
        # A grasp that follows a miss with no rest in between is a retry.
        excursion = cycle.excursion
        finished_count = excursion.carry_count if has_rested else excursion.release_count
        surplus_count = cycle.earlier_item_count + finished_count - self._items_per_cycle
        if home is None or home.is_guessed:
            return surplus_count >= 0
        if surplus_count < 0 or (home.is_initial and home.is_confirmed):
            return False
        return has_longer_rest or surplus_count >= MAX_UNDECLARED_ITEMS

    def _guess_home(self, grasp_position: JointPositions) -> _Home | None:
        """Return the longest halt between the last release and a grasp, away from both."""
        for duration_s, position in sorted(self._halts, reverse=True):
            work_positions = (grasp_position, self._work_position)
            if all(
                compute_distance(position, work) > TRAVEL_DISTANCE_RAD for work in work_positions
            ):
                return _Home(position, max_rest_s=duration_s)
        return None

    def _apply_joints(self, t: float, joints: JointPositions) -> None:
        self._update_rest(t, joints)
        if self._cycle and self._has_cycle_ended(self._cycle, t, joints):
            self._cycle, self._has_observed_cycle_end = None, True
        if self._cycle is None:
            self._apply_idle_joints(t, joints)

    def _update_rest(self, t: float, joints: JointPositions) -> None:
        stillness, sway = self._stillness, self._sway
        halt_s, halt_position = stillness.duration_s, stillness.position
        pause_s, self._first_position = sway.duration_s, self._first_position or joints
        stillness.add_sample(t, joints)
        sway.add_sample(t, joints)
        if stillness.position is joints and halt_s >= HALT_DURATION_S:
            self._halts.append((pause_s if pause_s > SWAY_DURATION_S else halt_s, halt_position))
        if sway.position is joints and joints is not self._first_position:
            self._has_moved = True
            if cycle := self._cycle:
                cycle.max_pause_s = max(cycle.max_pause_s, min(pause_s, t - cycle.start_time))

    def _apply_idle_joints(self, t: float, joints: JointPositions) -> None:
        home = self._home
        distance = compute_distance(joints, home.position) if home else math.inf
        if home is None and not self._has_gripper_signal:
            first_distance = compute_distance(joints, self._first_position)
            self.has_omitted_cycle |= first_distance > TRAVEL_DISTANCE_RAD
        if home is None or not home.is_occupied:
            if not (home and self._has_arrived(joints, distance)):
                if self._is_new_home(joints):
                    is_initial = not (self._has_moved or self._gripper.may_be_holding)
                    self._home = _Home(joints, is_initial, arrival_distance=0.0)
                    self._pending_item_count = 0
                return
            self._pending_item_count = 0
        home.arrival_distance = min(home.arrival_distance, distance)
        home.max_rest_s = max(home.max_rest_s, self._sway.duration_s)
        # A compliant arm sways while it waits, so smaller displacements start no cycle.
        if distance > home.arrival_distance + HOME_TOLERANCE_RAD:
            self._start_cycle(t)

    def _has_arrived(self, joints: JointPositions, home_distance: float) -> bool:
        return home_distance < HOME_TOLERANCE_RAD or (
            self._is_at_rest and self._is_near_home(joints, home_distance, TRAVEL_DISTANCE_RAD / 2)
        )

    def _is_new_home(self, joints: JointPositions) -> bool:
        """Whether the idle arm, which is not at a known home, is waiting for its next cycle."""
        home, rest_duration_s = self._home, self._sway.duration_s
        if home is None and not (self._has_moved and self._has_gripper_signal):
            return self._is_at_rest
        if self._gripper.is_holding:
            return False
        if home is None or home.is_guessed:
            is_at_work = compute_distance(joints, self._work_position) < TRAVEL_DISTANCE_RAD
            is_at_start = compute_distance(joints, self._first_position) < HOME_TOLERANCE_RAD
            is_waiting = rest_duration_s > MIN_PARK_DURATION_S or (is_at_start and self._is_at_rest)
            if is_waiting and not is_at_work:
                return True
        if home and home.is_confirmed and self._has_gripper_signal:
            return False  # If the work has moved elsewhere, the next grasp shows it.
        return rest_duration_s > 2 * (self._monitor.timeout or MIN_STALL_DURATION_S)

    def _has_cycle_ended(self, cycle: CycleProgress, t: float, joints: JointPositions) -> bool:
        home = self._home
        distance = compute_distance(joints, home.position) if home else math.inf
        if home and self._has_returned(cycle.excursion, joints, distance):
            home.is_confirmed = True
            arrival_distance = min(distance, cycle.excursion.return_distance)
            if self._finish_excursion(cycle):
                home.arrival_distance = arrival_distance
                self._tempo.add_cycle(cycle, t)
                return True
        has_clock_stepped_back = t < cycle.start_time - STILL_DURATION_S
        if t >= cycle.end_time or has_clock_stepped_back:
            return True
        if t >= cycle.deadline:
            self._pending_item_count = max(0, self._items_per_cycle - cycle.item_count)
            return True
        return self._has_rested_too_long(cycle, t, distance)

    def _has_returned(self, excursion: Excursion, joints: JointPositions, distance: float) -> bool:
        excursion.max_distance = max(excursion.max_distance, distance)
        if distance > (HOME_TOLERANCE_RAD if excursion.release_count else TRAVEL_DISTANCE_RAD):
            excursion.has_travelled = True
        elif self._has_finished_short_excursion(excursion, distance):
            return True
        if not excursion.has_travelled or (excursion.has_grasped and self._gripper.is_holding):
            excursion.return_distance = math.inf
            return False
        if distance < HOME_TOLERANCE_RAD:
            return True
        # A learned policy returns only approximately. It then rests, or turns round.
        if self._has_gripper_signal and not excursion.carry_count:
            return False
        max_distance = min(NEAR_HOME_FRACTION * excursion.max_distance, TRAVEL_DISTANCE_RAD)
        if self._is_near_home(joints, distance, max_distance):
            excursion.return_distance = min(excursion.return_distance, distance)
            if self._is_at_rest:
                return True
        has_turned_round = distance > excursion.return_distance + TRAVEL_DISTANCE_RAD / 2
        return has_turned_round and self._has_gripper_signal

    def _has_finished_short_excursion(self, excursion: Excursion, home_distance: float) -> bool:
        """Whether the arm rests at home after a motion of the size of this policy's cycles.

        A user's task has no minimum travel, and merged cycles would hide all but the last outcome.
        """
        return (
            not self._is_builtin_task
            and home_distance < HOME_TOLERANCE_RAD
            and excursion.max_distance > NEAR_HOME_FRACTION * self._max_excursion_distance
            and self._is_at_rest
        )

    def _finish_excursion(self, cycle: CycleProgress) -> bool:
        """Account for the excursion that has returned home, and return whether `cycle` is over."""
        excursion, cycle.excursion = cycle.excursion, Excursion()
        self._max_excursion_distance = max(self._max_excursion_distance, excursion.max_distance)
        cycle.earlier_item_count += max(1, excursion.carry_count)
        if excursion.release_count >= self._items_per_cycle:
            self._visits_home_between_items = False
        return (
            cycle.item_count >= self._items_per_cycle
            or not self._visits_home_between_items
            or not excursion.has_grasped
            or excursion.carry_count > 1
        )

    def _has_rested_too_long(self, cycle: CycleProgress, t: float, home_distance: float) -> bool:
        if self._sway.duration_s < MIN_PARK_DURATION_S:
            return False
        rest_start_time = max(self._sway.start_time, min(self._last_stroke_time, t))
        rest_duration_s = (t - rest_start_time) * self._speed_scaling
        park_duration_s = self._tempo.compute_park_duration(cycle, rest_start_time)
        home, is_holding = self._home, self._gripper.is_holding
        is_work_done = cycle.item_count >= self._items_per_cycle and not is_holding
        has_guessed_home = home is not None and home.is_guessed and not self._has_gripper_signal
        is_back = cycle.earlier_item_count or (cycle.excursion.has_travelled and not is_holding)
        if has_guessed_home or home_distance < (
            TRAVEL_DISTANCE_RAD / 2 if is_back else HOME_TOLERANCE_RAD
        ):
            return rest_duration_s > park_duration_s
        stall_duration_s = self._tempo.compute_stall_duration(cycle)
        if is_work_done:
            factor = TEMPO_FACTOR if home and home.is_confirmed else 1.0
            return rest_duration_s > min(factor * park_duration_s, stall_duration_s)
        return self._monitor.timeout is None and rest_duration_s > stall_duration_s

    def _is_near_home(self, joints: JointPositions, distance: float, max_distance: float) -> bool:
        return distance < max_distance and distance < compute_distance(joints, self._work_position)

    @property
    def _is_at_rest(self) -> bool:
        return (
            self._stillness.duration_s >= STILL_DURATION_S
            or self._sway.duration_s >= SWAY_DURATION_S
        )

    def _start_cycle(self, t: float) -> None:
        if self._monitor.timeout is None:
            max_duration_s = self._tempo.compute_cycle_limit(self._monitor.max_duration_s)
        else:
            max_duration_s = self._monitor.timeout + TIMEOUT_MARGIN_S
        self._cycle = CycleProgress(t, t + max_duration_s)
        if self._home:
            self._home.arrival_distance = math.inf
