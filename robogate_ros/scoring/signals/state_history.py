"""A bounded buffer of the latest tool states."""

import math
from collections import deque
from collections.abc import Iterator

from robogate_ros.scoring.signals.tool_state import ToolState


class StateHistory:
    """The latest tool states, for backdating an event from the step that detected it.

    Args:
        capacity: The number of states to keep.
    """

    def __init__(self, capacity: int) -> None:
        self.states: deque[ToolState] = deque(maxlen=capacity)

    def iter_states_since(self, t: float) -> Iterator[ToolState]:
        """Yield the states at or after `t` (s), newest first."""
        for state in reversed(self.states):
            if state.t < t:
                return
            yield state

    def find_state(self, t: float) -> ToolState:
        """Return the first state at or after `t` (s), or the newest if there is none."""
        return min(self.iter_states_since(t), default=self.states[-1])

    def find_approach_time(self, target: ToolState, radius: float, min_time: float) -> float:
        """Return when the tool last entered a sphere around its position at `target`.

        Args:
            target: The state at the end of the approach.
            radius: The radius of the sphere, m.
            min_time: The earliest time to return, s.
        """
        approach_time, position = target.t, target.position
        for state in self.iter_states_since(min_time):
            if state.t < approach_time:
                if math.dist(state.position, position) > radius:
                    break
                approach_time = state.t
        return approach_time
