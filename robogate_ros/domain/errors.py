"""User-facing errors. Each message states the cause and the fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Only an annotation needs it, and every command imports this module at start-up.
    from robogate_ros.domain.trial import Trial


class BadInput(ValueError):
    """A file, argument or value is invalid. The command line exits with code 2."""


class Refused(BadInput):
    """The request is well formed, but the campaign's state or rules forbid it."""


class Paused(Refused):
    """The next trial is too dangerous to run without an operator's decision.

    Args:
        message: The cause, and the operator's options.
        trial: The proposed trial to accept or skip, if there is one.
    """

    def __init__(self, message: str, trial: "Trial | None" = None) -> None:
        super().__init__(message)
        self.trial = trial


def build_unknown_name_error(kind: str, name: object, valid_names: Iterable[object]) -> BadInput:
    """Build the error for an unknown name, with the closest valid name as a suggestion.

    Args:
        kind: What the name refers to, such as "column".
        name: The name that the user wrote.
        valid_names: All accepted names.
    """
    choices = [str(choice) for choice in valid_names]
    hint = "".join(
        f" (did you mean {closest!r}?)" for closest in get_close_matches(str(name), choices, 1)
    )
    return BadInput(f"unknown {kind} {name!r}{hint}; choose from: {', '.join(choices)}")


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Translate a failed import in the block into an error with the install command.

    Args:
        extra: The package extra that provides the imported modules.

    Raises:
        BadInput: The block raised `ModuleNotFoundError`.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise BadInput(
            f"{error.name} is not installed: in the robogate_ros directory, "
            f'run pip install ".[{extra}]"'
        ) from error
