"""Creating the Python `Task` that a spec names."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.system.object_loader import load_object

_REQUIRED_METHODS = ("update_stages", "classify_outcome", "compute_margins")


def load_task(reference: str, directory: str) -> Any:
    """Return a new instance of a user's task. This executes the user's code.

    Args:
        reference: `file.py:Name` or `package.module:Name`, of a class or a function that takes
            no argument.
        directory: The directory in which the file or module is found.

    Raises:
        BadInput: The object cannot be imported or called, or its result is no `Task`.
    """
    if not re.fullmatch(r"(.+\.py|\w[\w.]*):\w+", reference):
        raise BadInput(f"`object` should be file.py:Name or package.module:Name, got {reference!r}")
    try:
        path = Path(directory, reference.rpartition(":")[0])
        task = _import_factory(reference, directory, path.read_bytes() if path.is_file() else b"")()
    except (Exception, SystemExit) as error:
        raise BadInput(
            f"cannot create the task {reference} from {directory}: {type(error).__name__}: "
            f"{error}. It should be a subclass of Task that takes no argument"
        ) from None
    missing_names = [name for name in _REQUIRED_METHODS if not callable(getattr(task, name, None))]
    if not isinstance(getattr(task, "definition", None), TaskDefinition):
        missing_names.append("definition (a TaskDefinition)")
    if missing_names:
        raise BadInput(
            f"the task {reference} lacks {', '.join(missing_names)}; subclass "
            "robogate_ros.scoring.tasks.task.Task"
        )
    return task


@lru_cache(maxsize=16)
def _import_factory(reference: str, directory: str, source: bytes) -> Any:
    """Execute a file once for each `source` that it has had, and not once for each trial."""
    return load_object(reference, Path(directory))
