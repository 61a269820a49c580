"""Parses the text values of the `result` and `proposal` topics."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

from robogate_ros.campaign.transitions import build_outcome_or_void_fields
from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import BadInput, Refused, build_unknown_name_error
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Termination, Trial

RESULT_OUTCOMES = ("success", "failure", "void", "skip", "unskip", "setup")
TENTATIVE_KEY = "result.tentative"
RESULT_KEYS = (
    "trial_id",
    "outcome",
    "failure_mode",
    "reason",
    "termination",
    "result.source",
    TENTATIVE_KEY,
)
CONFIRMATION_REASON = "the operator confirmed the collision"
MAX_ID_DIGITS = 18  # Fits a 64-bit integer.
_SUCCESS_BY_OUTCOME = {"success": True, "failure": False}


class ConfirmationRequired(Refused):
    """A tentative label was not stored. The message says why a person should confirm it."""


@dataclass(frozen=True)
class ResultMessage:
    """A label, a correction, or with the outcome "setup" only the achieved values."""

    trial_id: int
    outcome: str  # One of `RESULT_OUTCOMES`.
    failure_mode: str | None = None
    reason: str = ""
    termination: Any = None
    source: str = "operator"
    achieved: Conditions = field(default_factory=dict)
    is_tentative: bool = field(default=False, compare=False)  # See `ConfirmationRequired`.

    @property
    def success(self) -> bool | None:
        return _SUCCESS_BY_OUTCOME.get(self.outcome)

    def is_stored_in(self, trial: Trial) -> bool:
        """Return whether `trial` already has every value that this result gives."""
        return (
            self.success == _SUCCESS_BY_OUTCOME.get(trial.outcome or "")
            and self.failure_mode in (None, trial.failure_mode)
            and self.termination in (None, trial.termination)
            and self.achieved.items() <= trial.actual_conditions.items()
        )


def parse_result(spec: Spec, message: Mapping[str, str]) -> ResultMessage:
    """Parse and validate a message from the `result` topic.

    Args:
        spec: Defines the conditions and the failure modes.
        message: Its keys and values. A key outside `RESULT_KEYS` is an achieved condition, as
            `NAME` or `achieved.NAME`. A condition named like one of those keys needs the prefix.

    Raises:
        BadInput: A key or a value is invalid.
    """
    values = strip_values(message)
    trial_id = parse_trial_id(values.get("trial_id", ""))
    outcome = values.get("outcome", "").lower()
    if outcome not in RESULT_OUTCOMES:
        raise build_unknown_name_error("outcome", outcome, RESULT_OUTCOMES)
    failure_mode = values.get("failure_mode")
    if failure_mode and failure_mode not in spec.task_definition.valid_failure_modes:
        failure_mode = failure_mode.lower()
    if failure_mode:  # Checked here, because storing it would first stop the trial's scoring.
        spec.task_definition.validate_failure_mode(failure_mode)
        build_outcome_or_void_fields(_SUCCESS_BY_OUTCOME.get(outcome), failure_mode)
    termination = values.get("termination")
    if termination not in (None, *get_args(Termination)):
        raise build_unknown_name_error("termination", termination, get_args(Termination))
    achieved = {}
    for key, text in values.items():
        if key in RESULT_KEYS:
            continue
        name = key if key in spec.conditions else key.removeprefix("achieved.")
        if name not in spec.conditions:
            raise build_unknown_name_error("key", key, (*RESULT_KEYS, *spec.conditions))
        achieved[name] = parse_condition(spec, name, text)
    reason, source = values.get("reason", ""), values.get("result.source", "operator")
    if (tentative := values.get(TENTATIVE_KEY, "false").lower()) not in ("true", "false"):
        raise build_unknown_name_error(TENTATIVE_KEY, tentative, ("true", "false"))
    is_tentative = tentative == "true"
    return ResultMessage(
        trial_id, outcome, failure_mode, reason, termination, source, achieved, is_tentative
    )


def format_outcome(outcome: str, failure_mode: str) -> str:
    """Return `outcome`, followed by `failure_mode` in parentheses unless that is empty."""
    return f"{outcome} ({failure_mode.replace('_', ' ')})" if failure_mode else outcome


def strip_values(message: Mapping[str, str]) -> dict[str, str]:
    """Return the keys of `message` that have a value, without surrounding whitespace."""
    return {key.strip(): text.strip() for key, text in message.items() if text.strip()}


def parse_trial_id(text: str) -> int:
    """Convert `text`, the `trial_id` of a result, or raise `BadInput`."""
    if not text.isdecimal() or len(text) > MAX_ID_DIGITS:
        raise BadInput(
            f"a result needs the `trial_id` of its proposal, an integer; got {text!r:.80}"
        )
    return int(text)


def parse_condition(spec: Spec, name: str, text: str) -> Any:
    """Convert `text` to the type that `spec` gives the condition `name`.

    Raises:
        BadInput: `text` is not a finite number, or not one of the condition's choices.
    """
    condition = spec.conditions[name]
    if isinstance(condition, RangeCondition):
        number = _parse_number(name, text)
        return int(number) if condition.integer and number.is_integer() else number
    choices = condition.choices if isinstance(condition, ChoiceCondition) else (condition,)
    for choice in choices:
        if text == str(choice) or (isinstance(choice, bool) and text == str(choice).lower()):
            return choice
    if any(isinstance(choice, str | bool) for choice in choices):
        if isinstance(condition, ChoiceCondition):
            raise build_unknown_name_error(name, text, choices)
        return text
    return _parse_number(name, text)


def _parse_number(name: str, text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise BadInput(f"{name} should be a number with a decimal point and no unit, got {text!r:.80}")
