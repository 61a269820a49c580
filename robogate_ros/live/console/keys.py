"""Translates key presses into requests. At most one question is pending at a time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from robogate_ros.domain import ros_names
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.trial import BUILTIN_FAILURE_MODES, SAFETY_FAILURE_MODES
from robogate_ros.live.console.snapshot import AgentSnapshot, ConsoleRequest
from robogate_ros.live.dismissal import DISMISS_OUTCOME
from robogate_ros.live.results import CONFIRMATION_REASON, TENTATIVE_KEY, format_outcome

ENTER, ESCAPE, BACKSPACE = "\n", "\x1b", "\x7f"
BUILTIN_MODE_KEYS = dict(zip("123456789ab0", BUILTIN_FAILURE_MODES, strict=True))
TASK_MODE_KEYS = "ghijoptwz"  # For the task's own failure modes. None of them is a command.
MODE_NAME_KEY = "/"  # Asks for a failure mode by name, for a task that has more.
OUTCOME_KEYS = {"s": "success", "f": "failure", "v": "void"}
SERVICE_KEYS = {
    " ": ConsoleRequest("Started.", ros_names.START_TRIAL),
    "m": ConsoleRequest("Left to the monitor.", ros_names.FINISH_TRIAL),
    "c": ConsoleRequest("The stop is cleared.", ros_names.CLEAR),
    "a": ConsoleRequest("Accepted.", ros_names.ACCEPT_TRIAL),
    "r": ConsoleRequest("Resumed.", ros_names.RESUME),
}
MAX_SHOWN_VIOLATIONS = 5  # One dismissal covers only the violations on the screen.
DEFAULT_UNDO_REASON = "wrong key at the console"
_NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

QuestionKind = Literal[
    "outcome", "failure_mode", "mode_name", "reason", "achieved", "dismissal", "confirmation"
]


@dataclass(frozen=True)
class PendingQuestion:
    """An incomplete `result`. It keeps its trial or violation ids even if the state changes."""

    kind: QuestionKind
    result: Mapping[str, str]
    is_undo: bool = False
    typed_text: str = ""
    warning: str = ""  # Why a confirmation is asked.


class KeyHandler:
    """The state of the operator's input."""

    def __init__(self) -> None:
        self.question: PendingQuestion | None = None
        self.has_quit = False

    def ask_confirmation(self, request: ConsoleRequest, warning: str) -> None:
        """Ask whether to store the label in `request`, despite the agent's `warning`."""
        result = {key: value for key, value in request.result.items() if key != TENTATIVE_KEY}
        self.question = PendingQuestion("confirmation", result, warning=warning)

    @property
    def has_revocable_confirmation(self) -> bool:
        """Whether a label awaits confirmation that reports no safety violation."""
        question = self.question
        if question is None or question.kind != "confirmation":
            return False
        return question.result.get("failure_mode") not in SAFETY_FAILURE_MODES

    def handle_key(self, key: str, snapshot: AgentSnapshot) -> ConsoleRequest | None:
        """Return the request that `key` completes in the agent's state `snapshot`, if any.

        Raises:
            BadInput: The key is not valid now.
        """
        question = self.question
        if question is None:
            return self._handle_command(key.lower(), snapshot)
        if key == ESCAPE or (question.kind == "confirmation" and key.lower() == "n"):
            self.question = None
            return None
        if question.kind == "confirmation":
            if key.lower() != "y":
                raise BadInput("Press y to store the label, or n to go back.")
            return self._complete_result(question.result, is_tentative=False)
        if question.kind == "outcome":
            return self._handle_choice(key.lower(), question, OUTCOME_KEYS)
        if question.kind == "failure_mode" and key == MODE_NAME_KEY:
            self.question = replace(question, kind="mode_name")
            return None
        if question.kind == "failure_mode":
            return self._handle_choice(key.lower(), question, get_failure_mode_keys(snapshot))
        if key == ENTER:
            return self._handle_text(question, snapshot)
        text = question.typed_text[:-1] if key == BACKSPACE else question.typed_text + key
        self.question = replace(question, typed_text=text)
        return None

    def _handle_command(self, key: str, snapshot: AgentSnapshot) -> ConsoleRequest | None:
        result = {"trial_id": snapshot["trial_id"]}
        if key == "q":
            self.has_quit = True
        elif snapshot.phase == "needs_label" and (label := _get_review_label(key, snapshot)):
            return self._complete_result(result | label)
        elif key in SERVICE_KEYS:
            return SERVICE_KEYS[key]
        elif key == "u":
            self.question = _build_undo_question(snapshot)
        elif key == "d":
            self.question = _build_dismissal_question(snapshot)
        elif key == "x":
            return self._complete_result(_build_collision_label(snapshot))
        elif key in OUTCOME_KEYS:
            question = PendingQuestion("outcome", {"trial_id": _get_trial_to_label(snapshot)})
            return self._handle_choice(key, question, OUTCOME_KEYS)
        elif key in ("e", "k") and not snapshot["trial_id"]:
            raise BadInput("No trial is on offer.")
        elif key == "e":
            self.question = PendingQuestion("achieved", result)
        elif key == "k":
            result |= {"outcome": "skip", "reason": "skipped at the console"}
            return self._complete_result(result)
        return None

    def _handle_choice(
        self, key: str, question: PendingQuestion, choices: Mapping[str, str]
    ) -> ConsoleRequest | None:
        if key not in choices:
            raise BadInput("Press one of the keys shown, or Esc to go back.")
        result = {**question.result, question.kind: choices[key]}
        if question.kind == "outcome" and choices[key] == "failure":
            self.question = replace(question, kind="failure_mode", result=result)
        elif question.is_undo:
            self.question = replace(question, kind="reason", result=result, typed_text="")
        elif result["outcome"] == "void":
            return self._complete_result(result | {"reason": "voided at the console"})
        else:
            return self._complete_result(result)
        return None

    def _handle_text(
        self, question: PendingQuestion, snapshot: AgentSnapshot
    ) -> ConsoleRequest | None:
        text, result = question.typed_text.strip(), question.result
        if question.kind == "achieved":
            achieved = _parse_achieved_values(text, snapshot)
            values = {f"achieved.{name}": value for name, value in achieved.items()}
            return self._complete_result({**result, "outcome": "setup", **values})
        if question.kind == "mode_name":
            modes = [*snapshot["campaign.failure_modes"].splitlines(), *BUILTIN_FAILURE_MODES]
            if (mode := text if text in modes else text.replace(" ", "_")) not in modes:
                raise build_unknown_name_error("failure mode", text, modes)
            return self._handle_choice(mode, replace(question, kind="failure_mode"), {mode: mode})
        # The reason for a correction would also dismiss the trial's inferred collision.
        if not text and (question.kind == "dismissal" or result["trial_id"] in snapshot.collisions):
            raise BadInput("A dismissal needs a reason: write what caused it, or press Esc.")
        return self._complete_result({**result, "reason": text or DEFAULT_UNDO_REASON})

    def _complete_result(
        self, result: Mapping[str, str], is_tentative: bool = True
    ) -> ConsoleRequest:
        self.question = None
        if "violation_id" in result:
            return ConsoleRequest(f"Violation {result['violation_id']}: dismissed.", result=result)
        label = format_outcome(result["outcome"], result.get("failure_mode", ""))
        label = {
            "skip": "skipped",
            "unskip": "on offer again",
            "setup": "its set-up is stored",
            DISMISS_OUTCOME: "no collision",
        }.get(label, label)
        if is_tentative and result["outcome"] in ("success", "failure"):
            result = {**result, TENTATIVE_KEY: "true"}
        return ConsoleRequest(f"Trial {result['trial_id']}: {label}.", result=result)


def get_failure_mode_keys(snapshot: AgentSnapshot) -> dict[str, str]:
    """Return the failure modes by key: those of the task in `snapshot`, then the built-in ones."""
    modes = snapshot["campaign.failure_modes"].splitlines()
    task_modes = (mode for mode in modes if mode not in BUILTIN_FAILURE_MODES)
    return dict(zip(TASK_MODE_KEYS, task_modes, strict=False)) | BUILTIN_MODE_KEYS


def _get_review_label(key: str, snapshot: AgentSnapshot) -> dict[str, str]:
    """Return the whole label that `key` gives to a trial that has ended, if it gives one."""
    if mode := get_failure_mode_keys(snapshot).get(key):
        return {"outcome": "failure", "failure_mode": mode}
    if key == ENTER and snapshot["trial.monitor_outcome"] in ("success", "failure"):
        mode = snapshot["trial.monitor_failure_mode"]
        return {"outcome": snapshot["trial.monitor_outcome"], "failure_mode": mode}
    return {}


def _get_trial_to_label(snapshot: AgentSnapshot) -> str:
    if snapshot.phase in ("running", "needs_label"):
        return snapshot["trial_id"]
    if snapshot["last.awaits_label"] == "true":
        return snapshot["last.trial_id"]
    if not snapshot["trial_id"]:
        raise BadInput("No trial is on offer.")
    # A repeated key press must not label the next trial, which has not run.
    raise BadInput(
        f"Trial {snapshot['trial_id']} has not started: press space to start it, "
        "or u to change the last label."
    )


def _build_undo_question(snapshot: AgentSnapshot) -> PendingQuestion:
    if not snapshot["last.trial_id"]:
        raise BadInput("No trial has ended yet, so there is nothing to undo.")
    result = {"trial_id": snapshot["last.trial_id"]}
    if snapshot["last.state"] == "skipped":
        return PendingQuestion("reason", result | {"outcome": "unskip"})
    return PendingQuestion("outcome", result, is_undo=True)


def _build_collision_label(snapshot: AgentSnapshot) -> dict[str, str]:
    if not snapshot.collisions:
        raise BadInput("No inferred collision waits for an answer.")
    label = {"outcome": "failure", "failure_mode": "collision", "reason": CONFIRMATION_REASON}
    return {"trial_id": next(iter(snapshot.collisions)), **label}


def _build_dismissal_question(snapshot: AgentSnapshot) -> PendingQuestion:
    if snapshot.collisions:
        result = {"trial_id": next(iter(snapshot.collisions))}
    elif snapshot.violations:
        result = {"violation_id": ", ".join(list(snapshot.violations)[:MAX_SHOWN_VIOLATIONS])}
    else:
        raise BadInput("No safety violation waits to be dismissed.")
    return PendingQuestion("dismissal", {"outcome": DISMISS_OUTCOME, **result})


def _parse_achieved_values(text: str, snapshot: AgentSnapshot) -> dict[str, str]:
    achieved = {}
    for entry in re.sub(r"\s*=\s*", "=", text).split():
        name, _, value = entry.partition("=")
        if value and name not in snapshot.conditions:
            raise build_unknown_name_error("condition", name, snapshot.conditions)
        is_numeric = _NUMBER_PATTERN.fullmatch(snapshot[name])
        if not value or (is_numeric and not _NUMBER_PATTERN.fullmatch(value)):
            raise BadInput(f"Write name=value with no unit, as in mass=0.31, not {entry!r}.")
        achieved[name] = value
    return achieved
