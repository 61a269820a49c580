"""The progress bars and log lines that `robogate live` writes to standard error."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from robogate_ros.cli.output import create_progress_bar
from robogate_ros.domain.spec import Spec
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.status import format_violation_line
from robogate_ros.report.kit.formatting import format_conditions

StateValues = Mapping[str, Any]
BRIEF_LOG_INTERVAL = 10  # Trials between two lines, when the output is not a terminal.


@contextmanager
def open_progress_display(driver: LiveDriver, is_brief: bool) -> Iterator[Callable[[], None]]:
    """Yield a function that shows what has changed since its last call.

    Args:
        driver: The driver whose state is shown.
        is_brief: Omit the lines about single trials, which pass too quickly to be read.
    """
    spec = driver.machine.spec
    previous: StateValues = {}
    with create_progress_bar() as bar:
        explore_budget = spec.explore.trials
        explore_task = bar.add_task("Exploring", total=explore_budget, visible=explore_budget > 0)
        certify_task = bar.add_task("Certifying, at most", total=spec.gate.max_trials)

        def update_display() -> None:
            nonlocal previous
            state: StateValues = driver.state
            if state == previous:
                return
            explore_count, certify_count = state["campaign.explored"], state["campaign.certified"]
            bar.update(explore_task, completed=explore_count)
            bar.update(certify_task, completed=certify_count)
            changed_keys = {key for key, value in state.items() if value != previous.get(key)}
            lines = [*_format_cell_changes(state, previous, is_brief)]
            if not is_brief:
                lines += _format_trial_changes(spec, state, changed_keys)
                verdict = driver.verdict
                has_changed = changed_keys & {"trial.phase", "cell.violations"}
                if verdict and has_changed and state["trial.phase"] == "finished":
                    lines.append(f"{verdict.decision} ({verdict.evidence}): {verdict.summary}")
            elif (
                bar.disable
                and "last.trial_id" in changed_keys
                and state["last.trial_id"] % BRIEF_LOG_INTERVAL == 0
            ):
                lines.append(f"{explore_count} explore and {certify_count} certify trials")
            for line in (*lines, *_format_requests(driver, state, changed_keys)):
                with suppress(OSError):  # A log on a full disk must not terminate the agent.
                    bar.console.print(line, soft_wrap=True, highlight=False, emoji=False)
            previous = state

        yield update_display


def _format_cell_changes(
    state: StateValues, previous: StateValues, is_brief: bool
) -> Iterator[str]:
    if state["campaign.warning"] and not previous:
        yield f"Warning: {state['campaign.warning']}"
    previous_violations = previous.get("cell.violations", "").splitlines()
    for line in state["cell.violations"].splitlines():
        if line not in previous_violations:
            yield format_violation_line(line)
    previous_findings = previous.get("cell.findings", "").splitlines()
    for finding in state["cell.findings"].splitlines():
        if finding not in previous_findings and (finding.startswith("fault") or not is_brief):
            yield f"Preflight {finding}"
    headings = {"campaign.notice": "Held up"}
    if not is_brief:
        headings |= {"cell.trouble": "The cell is not ready", "cell.latch": "Stop latched"}
    for key, heading in headings.items():
        if state[key] and state[key] != previous.get(key):
            yield f"{heading}: {state[key]}"
    if state["cell.ready"] and not previous.get("cell.ready") and not is_brief:
        yield "The cell is ready."
    if state["result.refusal"] and state["result.count"] != previous.get("result.count"):
        yield f"A result was refused: {state['result.refusal']}"


def _format_trial_changes(spec: Spec, state: StateValues, changed_keys: set[str]) -> Iterator[str]:
    if changed_keys & {"last.trial_id", "last.outcome"}:
        failure_mode = f" ({state['last.failure_mode']})" if state["last.failure_mode"] else ""
        outcome = state["last.outcome"] or f"to be labelled later. {state['last.monitor_note']}"
        yield f"Trial {state['last.trial_id']}: {outcome}{failure_mode}".rstrip()
        if state["last.missing_evidence"]:
            yield f"It counts as unknown: {state['last.missing_evidence']}."
    if "trial_id" in changed_keys and state["trial.phase"] != "needs_label":
        conditions = format_conditions(spec.space, {name: state[name] for name in spec.conditions})
        yield f"Next is trial {state['trial_id']} ({state['purpose']}): {conditions}"


def _format_requests(
    driver: LiveDriver, state: StateValues, changed_keys: set[str]
) -> Iterator[str]:
    """Yield the command with which a person gives what the agent has begun to wait for."""
    directory = shlex.quote(str(driver.machine.experiment.campaigns[0].directory))
    if "campaign.pause" in changed_keys and state["campaign.pause"]:
        yield f"The cell is paused. To continue: robogate resume {directory}"
    count = state["campaign.review_count"]
    if "trial.phase" in changed_keys and state["trial.phase"] == "needs_label" and count:
        yield f"Trials that wait for your answer: {count}. To give it: robogate review {directory}"
