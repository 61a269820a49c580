"""A line-based client of the live driver, for the terminal that runs the experiment."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from robogate_ros.domain.trial import Trial
from robogate_ros.live.console.screen import format_condition_value
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.results import CONFIRMATION_REASON, ResultMessage, format_outcome
from robogate_ros.live.status import format_violation_line
from robogate_ros.live.trial_loop_view import STARTED_PHASES

INPUT_TIMEOUT_S = 0.02
_CONFIRMATIONS = {"y": True, "yes": True, "n": False, "no": False}


class OperatorDeclined(Exception):
    """The operator answered no to running the next trial."""


@dataclass(frozen=True)
class _Prompt:
    kind: Literal["accept", "resume", "start", "outcome", "reason", "collision"]
    trial_id: int | None
    text: str


class OperatorPrompts:
    """Asks for each trial's set-up and outcome, without blocking the driver.

    The prompt follows the driver's phase, so the console or a sequencer can answer instead.

    Args:
        driver: The driver that receives the requests.
        read_line: Returns a line of input, or None if none arrives within the given seconds.
        write_text: Shows text to the operator, and appends no newline.
        repeat_interval_s: An empty line this soon after a prompt appears is ignored, since it is
            the previous answer's Enter pressed twice. 0 for input that is not typed.
    """

    def __init__(
        self,
        driver: LiveDriver,
        read_line: Callable[[float], str | None],
        write_text: Callable[[str], None],
        repeat_interval_s: float = 0.0,
    ) -> None:
        self._repeat_interval_s, self._repeat_deadline = repeat_interval_s, 0.0
        self._driver, self._machine = driver, driver.machine
        self._read_line, self._write_text = read_line, write_text
        self._open_prompt: _Prompt | None = None
        self._start_refusals: dict[int, str] = {}
        self._voided_trial_id: int | None = None  # Its reason has not been given yet.
        self._reported_trial_id = trial.id if (trial := self._machine.last_trial) else None
        self._reported_notice = ""
        self._reported_lines: set[str] = set()

    def poll_input(self) -> None:
        """Show the current prompt, and handle its answer if one has been entered.

        Raises:
            EOFError: The input has ended.
            OperatorDeclined: The operator answered no.
        """
        prompt = self._build_prompt()
        if self._open_prompt not in (None, prompt):  # Another client has answered it.
            self._write_line("")
        self.report_changes()
        if prompt is None:
            time.sleep(INPUT_TIMEOUT_S)
            return
        if self._open_prompt is None:
            self._write_text(prompt.text)
            self._open_prompt = prompt
            self._repeat_deadline = time.monotonic() + self._repeat_interval_s
        if (line := self._read_line(INPUT_TIMEOUT_S)) is not None:
            self._open_prompt = None
            if line.strip() or time.monotonic() >= self._repeat_deadline:
                self._handle_answer(prompt, line.strip())

    def _write_line(self, text: str) -> None:
        self._write_text(f"{text}\n")
        self._open_prompt = None

    def report_changes(self) -> None:
        """Show new warnings, violations and notices, and the errors of a trial that has ended."""
        state = self._driver.state
        violations = str(state.get("cell.violations", "")).splitlines()
        lines = [str(state.get("campaign.warning", "")), *map(format_violation_line, violations)]
        for line in lines:
            if line and line not in self._reported_lines:
                self._reported_lines.add(line)
                self._write_line(line)
        trial = self._machine.last_trial
        if trial is not None and trial.id != self._reported_trial_id:
            self._reported_trial_id = trial.id
            if self._machine.is_automatic:  # No prompt shows the progress.
                outcome = format_outcome(trial.outcome or "no label yet", trial.failure_mode or "")
                self._write_line(f"Trial {trial.id}: {outcome}")
            for violation in trial.final_breaches:
                self._write_line(f"Hard limit: {violation.text}.")
            if trial.missing_evidence:
                self._write_line(f"The success counts as unknown: {trial.missing_evidence}.")
            assessment = self._machine.get_assessment(trial.id)
            if assessment and assessment.void_reason:
                self._write_line(f"The trial could not be scored: {assessment.void_reason}.")
        notice = str(state.get("campaign.notice", ""))
        if notice and notice != self._reported_notice:
            self._write_line(f"Held up: {notice}")
        self._reported_notice = notice

    def _build_prompt(self) -> _Prompt | None:
        phase, trial = self._machine.phase, self._machine.displayed_trial
        if phase == "paused" and self._driver.state.get("campaign.pause"):
            return _Prompt("resume", None, "Resume? The arm will move. [y/N]: ")
        if phase == "paused" and self._machine.awaits_acceptance:
            return _Prompt("accept", trial.id if trial else None, "Accept it? [y/N]: ")
        if trial is None or (phase != "needs_label" and self._machine.is_automatic):
            return None
        if phase == "proposed":
            question = f"Trial {trial.id}: set up {self._format_setup(trial)}. Start?"
            if refusal := self._start_refusals.get(trial.id):
                question = f"{refusal[0].upper()}{refusal[1:]}. Try again?"
            return _Prompt("start", trial.id, f"{question} [Y/n]: ")
        if phase not in STARTED_PHASES:
            return None
        if trial.id == self._voided_trial_id:
            return _Prompt("reason", trial.id, "Reason: ")
        if not trial.is_pending and trial.has_inferred_collision:
            question = (
                f"The scorer infers a collision in trial {trial.id}. "
                "Enter `collision` to confirm it, or what else the contact was: "
            )
            return _Prompt("collision", trial.id, question)
        choices = ", ".join(self._outcome_choices)
        return _Prompt("outcome", trial.id, f"Outcome of trial {trial.id} ({choices}): ")

    @property
    def _outcome_choices(self) -> tuple[str, ...]:
        return ("success", *self._machine.spec.task_definition.valid_failure_modes, "void")

    def _format_setup(self, trial: Trial) -> str:
        spec = self._machine.spec
        entries = [spec.space.item_name(trial.conditions, trial.seed)]
        for name, value in (trial.conditions | self._machine.get_rounded_setup(trial)).items():
            unit = getattr(spec.conditions[name], "unit", "")
            entries.append(f"{name} {format_condition_value(name, str(value), unit)}")
        return ", ".join(filter(None, entries))

    def _handle_answer(self, prompt: _Prompt, answer: str) -> None:
        if prompt.kind == "accept" or prompt.trial_id is None:
            if self._parse_confirmation(answer or "no"):
                is_resume = prompt.kind == "resume"
                self._send_request(
                    self._driver.resume_cell if is_resume else self._machine.accept_trial
                )
        elif prompt.kind == "start":
            if self._parse_confirmation(answer or "yes"):
                has_started, message = self._driver.handle_request(self._machine.start_trial)
                self._start_refusals = {} if has_started else {prompt.trial_id: message}
        elif prompt.kind == "outcome":
            self._handle_outcome(prompt.trial_id, answer)
        elif prompt.kind == "collision":
            self._handle_collision(prompt.trial_id, answer)
        elif answer:
            self._send_result(ResultMessage(prompt.trial_id, "void", reason=answer))

    def _handle_collision(self, trial_id: int, answer: str) -> None:
        if answer == "collision":
            self._send_result(ResultMessage(trial_id, "failure", answer, CONFIRMATION_REASON))
        elif answer.lower() in (*_CONFIRMATIONS, *self._outcome_choices, ""):
            self._write_line(f"Expected `collision` or the cause of the contact, got {answer!r}.")
        else:
            self._send_request(partial(self._machine.dismiss_collision, trial_id, answer))

    def _handle_outcome(self, trial_id: int, answer: str) -> None:
        if answer not in self._outcome_choices:
            self._write_line(f"Expected one of the listed outcomes, got {answer!r:.80}.")
        elif answer == "void":
            self._machine.stop_scoring()  # The operator may handle the arm before giving a reason.
            self._voided_trial_id = trial_id
        elif answer == "success":
            self._send_result(ResultMessage(trial_id, "success"))
        else:
            self._send_result(ResultMessage(trial_id, "failure", answer))

    def _parse_confirmation(self, answer: str) -> bool:
        """Return True for yes and False for an invalid `answer`, and raise for no."""
        is_confirmed = _CONFIRMATIONS.get(answer.lower())
        if is_confirmed is False:
            raise OperatorDeclined
        if is_confirmed is None:
            self._write_line(f"Expected y or n, got {answer!r:.80}.")
        return bool(is_confirmed)

    def _send_result(self, result: ResultMessage) -> None:
        self._send_request(partial(self._machine.submit_result, result))

    def _send_request(self, request: Callable[[], str]) -> None:
        is_accepted, message = self._driver.handle_request(request)
        if not is_accepted:
            self._write_line(f"Refused: {message}")
