"""The line-based prompts, on a driver with a scripted monitor."""

import os
import sys

import pytest

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.scheduler import TrialScheduler
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.live.console.terminal import LineReader
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.prompts import OperatorDeclined, OperatorPrompts
from robogate_ros.live.state_machine import TrialStateMachine
from tests.live.scripted_monitor import COLLISION, SPEC, VIOLATION, ScriptedMonitor


class ScriptedTerminal:
    def __init__(self, repeat_interval_s=0.0):
        self.machine = TrialStateMachine(Campaign.open(None, SPEC, seed=1), ScriptedMonitor())
        self.driver = LiveDriver(self.machine)
        self._lines, self._output = [], []
        self._prompts = OperatorPrompts(
            self.driver, self._read_line, self._output.append, repeat_interval_s
        )

    def enter_lines(self, *lines):
        """Answer with `lines`, and return the text shown up to the next unanswered prompt."""
        self._lines += lines
        self._output.clear()
        for _ in range(len(lines) + 1):
            self.driver.run_step()
            self._prompts.poll_input()
        return "".join(self._output)

    def _read_line(self, timeout_s):
        return self._lines.pop(0) if self._lines else None


@pytest.fixture
def terminal():
    return ScriptedTerminal()


def test_prompts_record_outcomes_and_report_what_the_monitor_found(terminal):
    terminal.machine.monitor.assessment = Assessment("void", void_reason="joints stale")
    output = terminal.enter_lines("", "drop")
    assert output.startswith("Trial 1: set up mass 0.") and "scored: joints stale." in output
    terminal.machine.monitor.assessment = Assessment("success", breaches=(VIOLATION,))
    assert f"Hard limit: {VIOLATION.text}." in terminal.enter_lines("y", "success")
    assert [trial.failure_mode for trial in terminal.machine.experiment.trials] == ["drop", None]


def test_enter_pressed_twice_does_not_start_the_next_trial():
    terminal = ScriptedTerminal(repeat_interval_s=1e6)
    terminal.enter_lines("y", "success", "")
    assert (terminal.machine.current_trial.id, terminal.machine.phase) == (2, "proposed")


def test_prompts_report_a_violation_outside_a_trial_once(terminal):
    terminal.machine.experiment.safety.record_violation("live", VIOLATION)
    assert terminal.enter_lines("maybe").count(f"Safety violation 1: {VIOLATION.text}.") == 1


def test_invalid_answers_repeat_the_prompt(terminal):
    output = terminal.enter_lines("maybe", "", "sucess")
    assert "got 'maybe'" in output and "got 'sucess'" in output
    assert output.count("Start? [Y/n]: ") == output.count("void): ") == 2
    assert terminal.machine.phase == "running"


def test_void_stops_the_scoring_and_requires_a_reason(terminal):
    assert terminal.enter_lines("", "void", "").endswith("Reason: Reason: ")
    assert terminal.machine.monitor.running_trial_id is None
    terminal.enter_lines("the tray was missing")
    trial = terminal.machine.last_trial
    assert (trial.outcome, trial.note) == ("void", "the tray was missing")


def test_refused_start_can_be_retried(terminal, monkeypatch):
    def refuse_start(context):
        raise Refused("the cell is not ready: wrench stale")

    monkeypatch.setattr(terminal.machine.monitor, "start_trial", refuse_start)
    assert terminal.enter_lines("").endswith("not ready: wrench stale. Try again? [Y/n]: ")
    monkeypatch.undo()
    assert terminal.enter_lines("").endswith("void): ")


def test_prompt_follows_a_request_from_another_client(terminal):
    terminal.enter_lines()
    assert terminal.enter_lines() == ""
    terminal.driver.handle_request(terminal.machine.start_trial)
    assert terminal.enter_lines().startswith("\nOutcome of trial 1 ")


def test_hazardous_trial_runs_only_after_an_explicit_yes(terminal, monkeypatch):
    monkeypatch.setattr(TrialScheduler, "predict_hazard", lambda self, trial: 0.9)
    output = terminal.enter_lines("y", "", "success")
    assert output.count("90%") == 2 and output.endswith("[y/N]: ")
    with pytest.raises(OperatorDeclined):
        terminal.enter_lines("")
    assert terminal.machine.current_trial.state == "proposed"


def test_line_reader_returns_only_complete_lines_until_the_input_ends(monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        reader = LineReader()
        os.write(write_descriptor, b"y\n\nsucc")
        assert [reader.read_line(0.0) for _ in range(3)] == ["y", "", None]
        os.write(write_descriptor, b"ess")
        os.close(write_descriptor)
        assert [reader.read_line(0.0) for _ in range(2)] == [None, "success"]
        with pytest.raises(EOFError):
            reader.read_line(0.0)


def test_inferred_collision_needs_its_own_answer_and_a_cause(terminal):
    terminal.machine.monitor.assessment = Assessment("failure", "collision", breaches=(COLLISION,))
    output = terminal.enter_lines("y", "success", "n")
    assert "infers a collision in trial 1" in output and "got 'n'" in output
    assert terminal.enter_lines("the cable").endswith("Start? [Y/n]: ")
    assert terminal.machine.get_trial(1).collision_dismissal == "the cable"
    terminal.enter_lines("y", "success", "collision")
    assert terminal.driver.verdict.decision == "NO_GO"
