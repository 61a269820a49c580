"""The stages and failure modes of a task: what the layers around the scorer need to know of it."""

from dataclasses import dataclass

from robogate_ros.domain.errors import build_unknown_name_error
from robogate_ros.domain.trial import BUILTIN_FAILURE_MODES, FailureMode


@dataclass(frozen=True)
class TaskDefinition:
    """The names that a task declares.

    Attributes:
        name: The task's name, as in the spec's `task`.
        stages: Its stages, in their nominal order. Outside them the stage is "free".
        failure_modes: Its own failure modes. The built-in ones are valid for every task.
        contact_stages: The stages in which contact is part of the task. A contact that begins in
            one is never inferred to be a collision; declared limits still apply to it.
    """

    name: str
    stages: tuple[str, ...]
    failure_modes: tuple[FailureMode, ...] = ()
    contact_stages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for key in ("stages", "failure_modes", "contact_stages"):
            names = getattr(self, key)
            object.__setattr__(self, key, (names,) if isinstance(names, str) else tuple(names))
        for stage in self.contact_stages:
            if stage not in self.stages:
                raise build_unknown_name_error("contact stage", stage, self.stages)

    @property
    def phases(self) -> tuple[str, ...]:
        """The valid keys of `limits.phases`."""
        return tuple(dict.fromkeys(("free", *self.stages, "contact")))

    @property
    def valid_failure_modes(self) -> tuple[FailureMode, ...]:
        """The built-in failure modes, then the task's own."""
        return tuple(dict.fromkeys((*BUILTIN_FAILURE_MODES, *self.failure_modes)))

    def validate_failure_mode(self, failure_mode: str) -> None:
        """Raise `BadInput`, listing the valid modes, if `failure_mode` is not one of them."""
        if failure_mode not in self.valid_failure_modes:
            raise build_unknown_name_error("failure mode", failure_mode, self.valid_failure_modes)


TRANSFER_STAGES = ("grasp", "lift", "carry", "release")
TASK_DEFINITIONS = {
    "pick_place": TaskDefinition("pick_place", TRANSFER_STAGES),
    "insert": TaskDefinition("insert", TRANSFER_STAGES),
}


def get_task_definition(name: str) -> TaskDefinition:
    """Return the definition of the task `name`.

    Raises:
        BadInput: No task has that name. The message lists the valid names.
    """
    if name not in TASK_DEFINITIONS:
        raise build_unknown_name_error("task", name, TASK_DEFINITIONS)
    return TASK_DEFINITIONS[name]
