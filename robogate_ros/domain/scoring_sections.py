"""The spec's `object`, `limits` and `monitor` sections, which configure the scorer."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from robogate_ros.domain.documents import (
    ConfigSection,
    Positive,
    resolve_document_path,
    wrap_single_string,
)
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.goal_section import DeclaredGoal
from robogate_ros.domain.task_definition import TaskDefinition

# How long a trial is followed if the spec sets no timeout. It never decides an outcome.
DEFAULT_MAX_DURATION_S = 120.0
WrenchAxis = Literal["x", "y", "z", "rx", "ry", "rz"]
_DocumentPath = Annotated[str, AfterValidator(resolve_document_path)]


class DeclaredObject(ConfigSection):
    """The object's properties for force closure. Each is a value, or the name of a condition."""

    mass: Positive | str = "mass"  # kg
    friction: Positive | str = "friction"  # coefficient between pad and object
    size: Positive | str = "size"  # m, between the pads
    grip_force: Positive | str = "grip_force"  # N per finger

    def validate_condition_names(self, condition_names: Collection[str]) -> None:
        """Check that each name other than a default is in `condition_names`.

        A misspelt name would leave the load margin unknown, with no error.

        Raises:
            BadInput: A property refers to an unknown condition.
        """
        for key, value in self:
            if isinstance(value, str) and value != key and value not in condition_names:
                error = build_unknown_name_error("condition", value, condition_names)
                raise BadInput(f"object.{key}: {error}")


class LimitsSection(ConfigSection):
    """Hard limits. A violation inside the operating range gives NO_GO."""

    force: Positive | None = None  # N
    torque: Positive | None = None  # N m, about the tool point
    # N and N m, along the axes of the tool frame
    phases: dict[str, dict[WrenchAxis, Positive]] = Field(default_factory=dict)

    @property
    def is_declared(self) -> bool:
        """Whether any limit is set."""
        return bool(self.force or self.torque or any(self.phases.values()))

    def validate_phase_names(self, definition: TaskDefinition) -> None:
        """Raise `BadInput` if a key of `phases` is no phase of the task `definition`."""
        for phase in self.phases:
            if phase not in definition.phases:
                error = build_unknown_name_error("phase", phase, definition.phases)
                raise BadInput(f"limits.phases, for the task {definition.name!r}: {error}")


class MonitorSection(ConfigSection):
    """The scorer's goal, thresholds and training data."""

    timeout: Positive | None = None  # s, from the arm's first motion
    goal: DeclaredGoal | None = None  # m, base frame: the tool point at release
    goal_tolerance: Positive = 0.03  # m, horizontal
    collision_force: Positive = 15.0  # N, while travelling
    strike_force: Positive = 40.0  # N, on an empty gripper that is descending
    max_gap: float = Field(0.2, ge=0.05, le=2)  # s without a sample
    false_alarm_rate: float = Field(0.05, ge=0.001, le=0.5)  # of learned alarms, per episode
    # Successful episodes from which the nominal model is learned.
    demonstrations: Annotated[tuple[_DocumentPath, ...], BeforeValidator(wrap_single_string)] = ()

    @property
    def max_duration_s(self) -> float:
        """How long to wait for a trial to end: `timeout`, or a default that decides nothing."""
        return self.timeout or DEFAULT_MAX_DURATION_S
