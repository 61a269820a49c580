"""What a spec requires of one simulated trial: its goal, its timeout and its failure modes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.goal_section import iter_goal_condition_names
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.goal import Goal, select_goal
from sim_bridge.bullet.stages import NOT_SEATED


@dataclass(frozen=True)
class TaskRequirements:
    """The defaults are those of a cell without a spec.

    Attributes:
        goal: The declared goal of the tool point, or None for the cell's own.
        goal_tolerance: The horizontal distance in m within which the object is at its goal.
        timeout_s: The longest trial from the arm's first motion, or None for the cell's own limit.
        reports_seating: Whether the task declares the failure mode `not_seated`.
    """

    goal: Goal | None = None
    goal_tolerance: float = 0.03
    timeout_s: float | None = None
    reports_seating: bool = False

    @classmethod
    def from_spec(cls, spec: Spec | None, conditions: Mapping[str, Any]) -> "TaskRequirements":
        """Resolve `spec` for a trial's `conditions`, which are in the spec's units.

        Raises:
            BadInput: `conditions` do not determine the declared goal.
        """
        if spec is None:
            return cls()
        monitor, goal = spec.monitor, select_goal(spec, conditions)
        if goal is None and monitor.goal is not None:
            raise BadInput(
                "monitor.goal needs a number for each of its conditions, and low < high along each "
                f"axis of a region, got {resolve_goal_conditions(spec, conditions)}"
            )
        reports_seating = NOT_SEATED in spec.task_definition.failure_modes
        return cls(goal, monitor.goal_tolerance, monitor.timeout, reports_seating)

    @property
    def region(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The centre and the half size of the goal in m, if it is a region."""
        if self.goal is None or self.goal.half_size is None:
            return None
        return np.array(self.goal.position), np.array(self.goal.half_size)

    def is_in_region(self, position: np.ndarray) -> bool:
        """Return whether the goal is a region that contains `position` (m, base frame)."""
        region = self.region
        return region is not None and bool((np.abs(position - region[0]) <= region[1]).all())


def resolve_goal_conditions(spec: Spec, conditions: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of `conditions` that the goal of `spec` follows.

    Raises:
        BadInput: One is missing. It has no nominal value.
    """
    names = list(iter_goal_condition_names(spec.monitor.goal))
    if missing_names := [name for name in names if name not in conditions]:
        raise BadInput(
            f"no value for {', '.join(missing_names)}, which monitor.goal follows; give one"
        )
    return {name: conditions[name] for name in names}
