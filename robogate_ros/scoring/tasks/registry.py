"""The task that a spec gives in `task`: a built-in one by its name, or the user's own."""

from collections.abc import Callable

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.task_loader import load_task
from robogate_ros.scoring.tasks.insert import InsertTask
from robogate_ros.scoring.tasks.marked import MarkedTask
from robogate_ros.scoring.tasks.pick_place import PickPlaceTask
from robogate_ros.scoring.tasks.task import Task

# A factory takes the spec. Its key must also be in `domain.task_definition.TASK_DEFINITIONS`.
TASKS: dict[str, Callable[[Spec], Task]] = {
    "pick_place": lambda spec: PickPlaceTask(spec.task_section.items),
    "insert": lambda spec: InsertTask(spec.task_section.items),
}


def build_task(spec: Spec) -> Task:
    """Return a new instance of the task of `spec`, for one trial.

    Raises:
        BadInput: A Python task cannot be created, or no longer has the definition in `spec`.
    """
    section = spec.task_section
    if section.object is None:
        return TASKS[spec.task](spec) if section.is_builtin else MarkedTask(section.definition)
    task: Task = load_task(section.object, section.directory or ".")
    if task.definition != section.definition:
        raise BadInput(
            f"task: {section.object} has {task.definition}, but the spec expects "
            f"{section.definition}; restore the file, or load the spec again"
        )
    return task
