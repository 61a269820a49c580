"""The hooks of an experiment, and the checks that they can run."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from robogate_ros.domain.documents import validate_document
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.hooks import HOOK_NAMES, HookCommand, HookName, HooksSection
from robogate_ros.domain.spec import Spec

# These are told the policy's name, so their commands may differ and their output may identify it.
POLICY_HOOKS: tuple[HookName, ...] = ("load_policy", "run_policy")
_EXECUTABLE_PREFIXES = (b"#!", b"\x7fELF")


@dataclass(frozen=True)
class HookConfig:
    """What `HookSequencer` runs.

    Attributes:
        sections: The hooks of each campaign, in the order of `Experiment.campaigns`.
        output_directory: Where the pause and the hooks' log are stored, or None for nowhere.
        is_switch: Whether `load_policy` is the command of `--switch`.
        can_pause: False for `--switch` alone. An operator is then present, nothing pauses, and a
            failed command ends the experiment.
        variables: Further environment variables of every hook.
    """

    sections: Sequence[HooksSection]
    output_directory: Path | None = None
    is_switch: bool = False
    can_pause: bool = True
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def cell_hooks(self) -> HooksSection:
        """The section that gives the hooks and settings that all campaigns share."""
        return self.sections[-1]

    def get_source(self, name: HookName) -> str:
        """Return where the user gave the hook `name`, for messages."""
        return "--switch" if self.is_switch and name == "load_policy" else f"hooks.{name}"

    def get_directory(self, name: HookName, section: HooksSection) -> str:
        """Return the working directory of the hook `name` of `section`."""
        return os.getcwd() if self.is_switch and name == "load_policy" else section.directory


def build_hook_config(
    specs: Sequence[Spec], output_directory: Path | None, switch_command: str | None = None
) -> HookConfig | None:
    """Return the hooks of an experiment, or None if it has none.

    Args:
        specs: The spec of each campaign, as the user has just given it. A stored spec's commands
            are never run.
        output_directory: The experiment's directory.
        switch_command: The value of `--switch`, which is a `load_policy` hook for all of `specs`.

    Raises:
        BadInput: A program is not executable, or the specs cannot share one cell.
    """
    sections = [spec.hooks or HooksSection() for spec in specs]
    has_hooks = any(spec.hooks for spec in specs)
    if switch_command is not None:
        sections = [_add_switch_command(section, switch_command) for section in sections]
    elif not has_hooks:
        return None
    if len(specs) > 1:
        _validate_shared_cell(specs, sections)
    config = HookConfig(sections, output_directory, switch_command is not None, has_hooks)
    for section in sections:
        for name in HOOK_NAMES:
            if command := section.get_command(name):
                directory = config.get_directory(name, section)
                _validate_program(config.get_source(name), command[0], directory)
    if has_hooks:
        _validate_variable_names(specs[-1])
    return config


def format_condition_variable(condition_name: str) -> str:
    """Return the name of the environment variable that holds the condition `condition_name`."""
    return f"ROBOGATE_CONDITION_{re.sub(r'[^A-Z0-9]', '_', condition_name.upper())}"


def _add_switch_command(section: HooksSection, switch_command: str) -> HooksSection:
    if section.load_policy:
        raise BadInput("--switch and `hooks.load_policy` both load the policy; give one of them")
    hook = validate_document(HookCommand, switch_command, "--switch")
    return section.model_copy(update={"load_policy": hook})


def _validate_shared_cell(specs: Sequence[Spec], sections: Sequence[HooksSection]) -> None:
    """Check that one cell and one stream monitor can run the policies of all `specs`, blind."""
    names = [spec.policy.name for spec in specs]
    if len(set(names)) < len(names):
        raise BadInput(
            f"a hook selects a policy by name, but the names are {names}; make them distinct"
        )
    for key in ("limits", "cycle", "success_detector"):
        values = [
            section and section.model_dump(exclude_defaults=True, exclude={"directory"})
            for section in (getattr(spec, key) for spec in specs)
        ]
        if any(value != values[0] for value in values):
            raise BadInput(
                f"one cell applies the same `{key}` to every policy, but the specs have {values}; "
                "make them equal"
            )
    for name in HOOK_NAMES:
        commands = [list(section.get_command(name)) for section in sections]
        if name in POLICY_HOOKS and (all(commands) or not any(commands)):
            continue
        if any(command != commands[0] for command in commands):
            expectation = (
                "in all specs or in none" if name in POLICY_HOOKS else "equal in all specs"
            )
            raise BadInput(
                f"hooks.{name} should be {expectation}, or it would identify the policy; "
                f"got {commands}"
            )
    if not any(sections[0].get_command(name) for name in POLICY_HOOKS):
        raise BadInput(
            "no hook selects the policy of each trial: add `hooks.load_policy` or "
            "`hooks.run_policy` to the specs, or give --switch COMMAND"
        )


def _validate_program(source: str, program: str, directory: str) -> None:
    local_path = os.path.join(directory, program)
    path = shutil.which(local_path if os.sep in program else program)
    if path is None:
        if os.sep not in program:
            fix = f"it is not on PATH; write ./{program:.200} for a file in {directory}"
        elif os.path.isfile(local_path):
            fix = "it is not executable; run `chmod +x` on it"
        else:
            fix = f"there is no file {os.path.normpath(local_path)}; correct the path"
        raise BadInput(f"{source}: {program!r:.200} could not be started: {fix}")
    if os.access(path, os.R_OK):
        with open(path, "rb") as file:
            if not file.read(4).startswith(_EXECUTABLE_PREFIXES):
                raise BadInput(
                    f"{source}: {program!r:.200} could not be started: it names no interpreter; "
                    "add a first line such as #!/bin/sh"
                )


def _validate_variable_names(spec: Spec) -> None:
    names_by_variable: dict[str, str] = {}
    for name in spec.conditions:
        variable = format_condition_variable(name)
        if (other_name := names_by_variable.setdefault(variable, name)) != name:
            raise BadInput(
                f"the conditions {other_name!r} and {name!r} would both reach the hooks as "
                f"{variable}; rename one"
            )
