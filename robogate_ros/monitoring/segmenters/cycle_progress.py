"""What a cycle has achieved so far, and the tempo that the policy has shown."""

import math
from dataclasses import dataclass, field

# Minimum durations of a rest that ends a cycle: after its work, and at any point.
MIN_PARK_DURATION_S, MIN_STALL_DURATION_S = 2.5, 30.0
PARK_FRACTION = 0.5  # of the time that the cycle took until the rest
TEMPO_FACTOR = 3.0  # by which a pause or a cycle may exceed the longest so far
FIRST_CYCLE_LIMIT_S = 600.0  # with no timeout, until a cycle has shown the policy's tempo


@dataclass
class Excursion:
    """The part of a cycle since the arm was last at home. Distances are from home, in rad."""

    has_travelled: bool = False
    has_grasped: bool = False  # the gripper has closed, on an object or on nothing
    carry_count: int = 0  # closings after which the arm moved on before the gripper opened
    release_count: int = 0  # those that ended with an object still in the gripper
    max_distance: float = 0.0
    return_distance: float = math.inf  # the smallest since the arm came near home again


@dataclass
class CycleProgress:
    """One cycle. Times are in seconds."""

    start_time: float
    deadline: float
    end_time: float = math.inf  # set by a "done" or "stop" event
    max_pause_s: float = 0.0
    earlier_item_count: int = 0  # released or given up, before `excursion`
    excursion: Excursion = field(default_factory=Excursion)

    @property
    def item_count(self) -> int:
        """The number of items that the cycle has finished with."""
        return self.earlier_item_count + self.excursion.release_count


@dataclass
class PolicyTempo:
    """The longest pause and the longest duration among the complete cycles, in seconds."""

    max_pause_s: float = 0.0
    max_cycle_s: float = 0.0

    def add_cycle(self, cycle: CycleProgress, end_time: float) -> None:
        """Add a `cycle` that returned home at `end_time`."""
        self.max_pause_s = max(self.max_pause_s, cycle.max_pause_s)
        self.max_cycle_s = max(self.max_cycle_s, end_time - cycle.start_time)

    def compute_cycle_limit(self, min_limit_s: float) -> float:
        """Return the duration, at least `min_limit_s`, at which a cycle with no timeout is cut."""
        return max(min_limit_s, TEMPO_FACTOR * self.max_cycle_s or FIRST_CYCLE_LIMIT_S)

    def compute_stall_duration(self, cycle: CycleProgress) -> float:
        """Return the rest after which `cycle` is not expected to continue."""
        max_pause_s = max(self.max_pause_s, cycle.max_pause_s)
        return max(MIN_STALL_DURATION_S, TEMPO_FACTOR * max_pause_s)

    def compute_park_duration(self, cycle: CycleProgress, rest_start_time: float) -> float:
        """Return the rest from `rest_start_time` that ends `cycle`, if its work may be over."""
        park_duration_s = max(
            MIN_PARK_DURATION_S,
            PARK_FRACTION * (rest_start_time - cycle.start_time),
            TEMPO_FACTOR * max(self.max_pause_s, cycle.max_pause_s),
        )
        return min(park_duration_s, self.compute_stall_duration(cycle))
