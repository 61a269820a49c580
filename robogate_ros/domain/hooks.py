"""The spec's `hooks` section: the commands that run a cell without an operator."""

import os
import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from robogate_ros.domain.documents import ConfigSection, Positive, resolve_document_path

HookName = Literal["load_policy", "setup_trial", "run_policy", "reset_cell", "notify"]
HOOK_NAMES: tuple[HookName, ...] = get_args(HookName)
DEFAULT_TIMEOUTS_S: Mapping[HookName, float] = {
    "load_policy": 600.0,
    "setup_trial": 300.0,
    "run_policy": 300.0,
    "reset_cell": 300.0,
    "notify": 30.0,
}
_SHELL_OPERATORS = ("|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1")


class HookCommand(ConfigSection):
    """A program with its arguments. The spec may give `command` alone, as a string or a list."""

    command: tuple[str, ...] = Field(min_length=1)
    timeout: Positive | None = None  # s

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, str | list | tuple):
            data = {"command": data}
        if not isinstance(data, Mapping):
            return data
        command = data.get("command")
        if isinstance(command, str):
            command = _split_command(command, info)
        if not isinstance(command, list | tuple):
            return data
        arguments = [str(value) if type(value) in (int, float) else value for value in command]
        if any("\0" in str(argument) for argument in arguments):
            raise ValueError(f"a command cannot contain a NUL character, got {command!r:.80}")
        if arguments and isinstance(arguments[0], str):
            arguments[0] = os.path.expanduser(arguments[0])
        return {**data, "command": arguments}


class HooksSection(ConfigSection):
    """The hooks, and the rule that pauses the cell. docs/unattended.md describes each key."""

    load_policy: HookCommand | None = None
    setup_trial: HookCommand | None = None
    run_policy: HookCommand | None = None
    reset_cell: HookCommand | None = None
    notify: HookCommand | None = None
    timeout: Positive | None = None  # s, of each hook that has none of its own
    max_consecutive_failures: int = Field(5, ge=1)
    # The hooks' working directory, where a relative path in a command starts.
    directory: Annotated[str, AfterValidator(resolve_document_path)] = Field(
        ".", validate_default=True
    )

    def get_command(self, name: HookName) -> tuple[str, ...]:
        """Return the program and arguments of the hook `name`, or () if it is not set."""
        hook: HookCommand | None = getattr(self, name)
        return hook.command if hook else ()

    def get_timeout_s(self, name: HookName) -> float:
        """Return the time, in seconds, after which the hook `name` is terminated."""
        hook: HookCommand | None = getattr(self, name)
        return (hook and hook.timeout) or self.timeout or DEFAULT_TIMEOUTS_S[name]


def _split_command(text: str, info: ValidationInfo) -> list[str]:
    """Split `text` at unquoted spaces, unless all of it is the path of a file."""
    if "\0" in text or (os.sep in text and os.path.isfile(resolve_document_path(text, info))):
        return [text]
    try:
        arguments = shlex.split(text)
    except ValueError as error:
        raise ValueError(f"{text!r:.80} cannot be split into arguments: {error}") from None
    for operator in _SHELL_OPERATORS:
        if operator in arguments:
            raise ValueError(
                f"no shell runs a hook, so {operator!r} would be passed as an argument in "
                f"{text!r:.80}; put the command line in a script"
            )
    return arguments
