"""What a hook is told and what it may answer, and the log of its output."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from robogate_ros.domain.hooks import HookName, HooksSection
from robogate_ros.live.hooks.config import POLICY_HOOKS, HookConfig, format_condition_variable
from robogate_ros.live.hooks.process import HookExit, HookProcess
from robogate_ros.live.hooks.supervisor import START_ERROR
from robogate_ros.system.control_characters import escape_line

LOG_FILE_NAME = "hooks.log"
POLICY_LOG_FILE_NAME = "policy_hooks.log"  # for output that the operator must not see
MAX_LOG_BYTES = 5_000_000  # A larger log replaces the previous one, hooks.log.1.
MAX_QUOTED_CHARACTERS = 300


@dataclass(frozen=True)
class HookResult:
    """The result of one execution of a hook.

    Attributes:
        error: As in `HookExit`.
        message: The hook's name with its error and its last line of output, or "".
        pause_reason: The hook's name with its reason to pause the cell, or "".
        achieved: The values that it reports to have set up, as JSON data. Not validated.
    """

    error: str
    message: str = ""
    pause_reason: str = ""
    achieved: Any = field(default_factory=dict)


class HookCall:
    """A hook that `HookRunner` has started.

    Args:
        name: The hook's name.
        label: Its heading in the log.
        process: Its process, or how that failed to start.
    """

    def __init__(self, name: HookName, label: str, process: HookProcess | HookExit) -> None:
        self.name, self.label = name, label
        self.process = process if isinstance(process, HookProcess) else None
        self.start_failure = process if isinstance(process, HookExit) else None
        self.result: HookResult | None = None

    def terminate_processes(self) -> None:
        """Begin to terminate the hook and its background processes, without waiting."""
        if self.process:
            self.process.terminate_session()

    def has_running_processes(self) -> bool:
        """Return whether the hook, or a process that it has left in the background, still runs."""
        return self.process is not None and self.process.has_running_processes()


class HookRunner:
    """Starts the hooks of `config`, and ends their processes when it is closed.

    With `hides_errors`, no result quotes output that could tell several policies apart.
    """

    def __init__(self, config: HookConfig, hides_errors: bool = True) -> None:
        self._config, self._hides_errors = config, hides_errors
        self._calls: list[HookCall] = []

    def start_hook(
        self, name: HookName, values: Mapping[str, Any], section: HooksSection | None = None
    ) -> HookCall:
        """Start the hook `name`, without waiting for it.

        Args:
            name: A hook that is set. `load_policy` also gets `policy` as its last argument.
            values: Its input, as JSON data. It gets them on standard input and as variables.
            section: The hooks of the trial's campaign. By default, those of the cell.
        """
        self._release_finished_calls()
        section, values = section or self._config.cell_hooks, {"hook": name, **values}
        arguments = [values["policy"]] if name == "load_policy" else []
        process: HookProcess | HookExit
        try:
            process = HookProcess(
                [*section.get_command(name), *arguments],
                self._config.get_directory(name, section),
                section.get_timeout_s(name),
                json.dumps(values) + "\n",
                {**os.environ, **self._config.variables, **_build_variables(values)},
            )
        except (OSError, ValueError) as error:  # ValueError: a NUL character in a value.
            process = HookExit(f"{START_ERROR}: {error}")
        label = f"{name}, trial {values['trial_id']}" if "trial_id" in values else name
        self._calls.append(HookCall(name, label, process))
        return self._calls[-1]

    def poll_result(self, call: HookCall, timeout_s: float | None = 0.0) -> HookResult | None:
        """Return the result of `call`, or None if it still runs after `timeout_s` seconds."""
        if call.result is None:
            hook_exit = call.process.poll_exit(timeout_s) if call.process else call.start_failure
            if hook_exit is not None:
                self._append_log(call, hook_exit)
                call.result = self._build_result(call.name, hook_exit)
        return call.result

    def terminate_hooks(self) -> None:
        """Begin to terminate every hook and background process, without waiting."""
        for call in self._calls:
            call.terminate_processes()

    def close(self) -> None:
        """Terminate every hook and background process, and wait until they have ended."""
        self.terminate_hooks()
        while self._calls:
            if process := self._calls.pop().process:
                process.close()

    def _release_finished_calls(self) -> None:
        for call in [call for call in self._calls if call.result]:
            if not call.has_running_processes():
                self._calls.remove(call)
                if call.process:
                    call.process.close()

    def _build_result(self, name: HookName, hook_exit: HookExit) -> HookResult:
        config, response = self._config, _parse_response(hook_exit.stdout)
        source, pause = config.get_source(name), response.get("pause")
        output_lines = (hook_exit.stderr.strip() or hook_exit.stdout.strip()).splitlines()
        detail = "".join(f": {_quote_text(line)}" for line in output_lines[-1:])
        pause_detail = f": {_quote_text(pause)}" if isinstance(pause, str) else ""
        error = hook_exit.error
        if self._hides_errors and self._can_identify_policy(name):
            error, detail, pause_detail = error and "failed", f"; see {POLICY_LOG_FILE_NAME}", ""
        return HookResult(
            hook_exit.error,
            f"{source} {error}{detail}" if error else "",
            f"{source} asks for a pause{pause_detail}" if pause else "",
            response.get("achieved", {}),
        )

    def _can_identify_policy(self, name: HookName) -> bool:
        return name in POLICY_HOOKS and len(self._config.sections) > 1

    def _append_log(self, call: HookCall, hook_exit: HookExit) -> None:
        if self._config.output_directory is None:
            return
        file_name = POLICY_LOG_FILE_NAME if self._can_identify_policy(call.name) else LOG_FILE_NAME
        path = self._config.output_directory / file_name
        time_text = datetime.now().astimezone().isoformat(timespec="seconds")
        output_lines = [*hook_exit.stdout.splitlines(), *hook_exit.stderr.splitlines()]
        lines = [f"{time_text} {call.label}: {hook_exit.error or 'succeeded'}\n"]
        lines += (f"  {escape_line(line)}\n" for line in output_lines)
        with suppress(OSError):  # The store reports a full disk.
            if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
                path.replace(path.with_name(f"{file_name}.1"))
            with path.open("a", encoding="utf-8") as file:
                file.writelines(lines)


def _build_variables(values: Mapping[str, Any]) -> dict[str, str]:
    """Return ROBOGATE_KEY for each key of `values`, and a variable for each condition."""
    variables = {f"ROBOGATE_{key.upper()}": value for key, value in values.items()}
    for name, value in values.get("conditions", {}).items():
        variables[format_condition_variable(name)] = value
    return {
        name: value if isinstance(value, str) else "" if value is None else json.dumps(value)
        for name, value in variables.items()
    }


def _parse_response(stdout: str) -> dict[str, Any]:
    """Merge the lines of `stdout` that are JSON objects. All other output is only logged."""
    response: dict[str, Any] = {}
    for line in stdout.splitlines():
        if line.lstrip().startswith("{"):
            with suppress(ValueError, RecursionError):
                response |= json.loads(line)
    return response


def _quote_text(text: str) -> str:
    return escape_line(text.strip()[:MAX_QUOTED_CHARACTERS])
