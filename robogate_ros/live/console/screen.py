"""Renders the operator's screen. Values from topics are plain text, never markup."""

import os
from collections.abc import Iterator, Mapping

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from robogate_ros.domain.units import DEFAULT_CONDITION_UNITS, MILLI_PER_UNIT, MILLI_UNITS
from robogate_ros.live.console.keys import (
    DEFAULT_UNDO_REASON,
    MAX_SHOWN_VIOLATIONS,
    MODE_NAME_KEY,
    OUTCOME_KEYS,
    KeyHandler,
    PendingQuestion,
    get_failure_mode_keys,
)
from robogate_ros.live.console.snapshot import AgentSnapshot
from robogate_ros.live.results import format_outcome

# Users name their own conditions. These common names are listed under a heading.
_CONDITION_GROUPS = {
    "Object": ("object", "name", "part", "shape", "size", "mass", "friction", "com_offset"),
    "Where": ("placement", "position", "object_x", "object_y", "x", "y", "z", "yaw"),
    "How fast": ("speed",),
}
_DECISION_STYLES = {"GO": "bold green", "NO_GO": "bold red"}
_PHASE_TITLES = {
    "loading": "loading the policy",
    "preparing": "the hooks are preparing the cell",
    "proposed": "set this up",
    "needs_label": "waiting for your label",
}
_PHASE_KEYS = {
    "loading": {"k": "skip", "e": "edit set-up"},
    "preparing": {"k": "skip"},
    "proposed": {"space": "start", "k": "skip", "e": "edit set-up"},
    "running": OUTCOME_KEYS | {"m": "monitor's call", "e": "edit set-up"},
    "needs_label": OUTCOME_KEYS | {"e": "edit set-up"},
    "paused": {"a": "accept the risk", "k": "skip"},
}


def render_screen(
    snapshot: AgentSnapshot,
    key_handler: KeyHandler,
    previous_conditions: Mapping[str, str],
    notice: Text,
) -> RenderableType:
    """Render the whole screen.

    Args:
        snapshot: The agent's state.
        key_handler: Holds the pending question.
        previous_conditions: The previous trial's set-up. Values that differ are highlighted.
        notice: The response to the last key.
    """
    if not snapshot.is_connected:
        domain_id = os.environ.get("ROS_DOMAIN_ID", "0")
        return Text(
            f"Waiting for the agent in ROS domain {domain_id}. Start `robogate live`, "
            "or set ROS_DOMAIN_ID to the agent's. Press q to quit.",
            "bold yellow",
        )
    sections: list[RenderableType] = [*_render_header(snapshot)]
    if trial_id := snapshot["trial_id"]:
        phase_title = _PHASE_TITLES.get(snapshot.phase, snapshot.phase)
        border_style = "none"
        if snapshot["trial.policy_finished"] == "true":
            phase_title, border_style = "THE POLICY HAS FINISHED", "green"
        elif trial_id in snapshot.collisions:
            phase_title = "was it a collision?"
        elif snapshot["trial.hook"]:
            phase_title += f" ({snapshot['trial.hook']})"
        title = Text(f"Trial {trial_id} ({snapshot['purpose']}): {phase_title}", "bold")
        is_setup = snapshot.phase != "needs_label"
        setup = _render_setup(snapshot, previous_conditions if is_setup else {})
        sections.append(Panel(setup, title=title, title_align="left", border_style=border_style))
    elif snapshot.phase == "finished":
        sections.append(Text("The campaign is finished.", "bold"))
    question = key_handler.question
    sections.append(
        _render_question(question, snapshot) if question else _render_commands(snapshot)
    )
    # A small terminal truncates the end, so the least important sections come last.
    return Group(*sections, notice, *_render_warnings(snapshot), *_render_footer(snapshot))


def format_condition_value(name: str, value: str, unit: str) -> str:
    """Format a condition for a person: with its unit, and in g or mm too if it is small.

    Args:
        name: The condition's name, which gives a default unit.
        value: Its value as text. One that is not a number is returned unchanged.
        unit: Its unit in the spec, or "".
    """
    try:
        number = float(value)
    except ValueError:
        return value
    unit = unit or DEFAULT_CONDITION_UNITS.get(name, "")
    if unit in MILLI_UNITS and 0 < abs(number) < 1:
        return f"{number:.9g} {unit} ({MILLI_PER_UNIT * number:.9g} {MILLI_UNITS[unit]})"
    return f"{number:.9g} {unit or ('times normal' if name == 'speed' else '')}".rstrip()


def _render_header(snapshot: AgentSnapshot) -> Iterator[Text]:
    verdict = snapshot.verdict
    decision = verdict.get("decision", "UNDECIDED")
    yield Text.assemble(
        (f"{decision} ({verdict.get('evidence', '?')})", _DECISION_STYLES.get(decision, "bold")),
        f"  {verdict.get('summary', '')}",
    )
    explore_count, explore_budget = (
        snapshot["campaign.explored"],
        snapshot["campaign.explore_budget"],
    )
    progress = (
        f"Explored {explore_count} of {explore_budget}, certified "
        f"{snapshot['campaign.certified']} of at most {snapshot['campaign.certify_budget']}."
    )
    if snapshot["campaign.trials_left"] and snapshot.phase not in ("finished", "needs_label"):
        remaining_count = max(0, int(explore_budget or 0) - int(explore_count or 0))
        progress += f" About {remaining_count + int(snapshot['campaign.trials_left'])} trials left."
    if snapshot["campaign.review_count"] not in ("", "0"):
        progress += f" {snapshot['campaign.review_count']} to review."
    yield Text(progress)
    for cause in snapshot["campaign.pause"].splitlines():
        yield Text(f"PAUSED: {cause}", "bold yellow")
    for trial_id, text in list(snapshot.collisions.items())[:1]:
        yield Text(f"An inferred collision in trial {trial_id} blocks GO: {text}", "bold red")
    if snapshot["cell.latch"]:
        yield Text(f"STOPPED: {snapshot['cell.latch']}", "bold red")
    if snapshot["campaign.warning"]:
        yield Text(snapshot["campaign.warning"], "bold yellow")
    violations = list(snapshot.violations.items())
    for violation_id, text in violations[:MAX_SHOWN_VIOLATIONS]:
        yield Text(f"Violation {violation_id}, outside a trial, blocks GO: {text}", "bold red")
    if hidden_violations := violations[MAX_SHOWN_VIOLATIONS:]:
        yield Text(f"And {len(hidden_violations)} more.", "bold red")
    if snapshot["cell.trouble"]:
        yield Text(f"The cell is not ready: {snapshot['cell.trouble']}", "bold red")


def _render_setup(
    snapshot: AgentSnapshot, previous_conditions: Mapping[str, str]
) -> RenderableType:
    conditions, achieved = snapshot.setup_values, snapshot.achieved_values
    grouped_names = {name for names in _CONDITION_GROUPS.values() for name in names}
    other_names = tuple(name for name in conditions if name not in grouped_names)
    table = Table.grid(padding=(0, 2))
    if snapshot["trial.item"]:
        table.add_row(Text("Take", "dim"), "", Text(snapshot["trial.item"], "bold"))
    for heading, names in (_CONDITION_GROUPS | {"Also": other_names}).items():
        for row_index, name in enumerate(name for name in names if name in conditions):
            value, unit = conditions[name], snapshot[f"unit.{name}"]
            note = "change" if previous_conditions.get(name, value) != value else ""
            if name in achieved:
                note = f"set up as {format_condition_value(name, achieved[name], unit)}"
            table.add_row(
                Text("" if row_index else heading, "dim"),
                Text(name.replace("_", " ")),
                Text(format_condition_value(name, value, unit), "bold"),
                Text(f"<- {note}" if note else "", "yellow"),
            )
    reason = Text(f"Why: {snapshot['trial.reason']}", "dim")
    return Group(table, _render_stages(snapshot) if snapshot.phase == "running" else reason)


def _render_stages(snapshot: AgentSnapshot) -> Text:
    current_stage, stages = snapshot["trial.stage"], snapshot["campaign.stages"].splitlines()
    if current_stage not in ("", "free", *stages):
        stages.append(current_stage)
    return Text("Stage: ", "dim") + Text(" > ", "dim").join(
        Text(f"[{stage}]", "bold not dim") if stage == current_stage else Text(stage, "dim")
        for stage in stages
    )


def _render_commands(snapshot: AgentSnapshot) -> RenderableType:
    keys = dict(_PHASE_KEYS.get(snapshot.phase, {}))
    if snapshot["campaign.pause"]:
        keys = ({} if snapshot.phase == "paused" else keys) | {"r": "resume"}
    if snapshot["trial_id"] in snapshot.collisions:
        keys = {}  # Only the collision's answer can advance this trial.
    elif snapshot.phase == "needs_label":
        if snapshot["trial.monitor_outcome"] in ("success", "failure"):
            keys = {"Enter": "agree with the monitor"} | keys
    elif snapshot.phase != "running" and snapshot["last.awaits_label"] == "true":
        keys["s f v"] = f"label trial {snapshot['last.trial_id']}"
    if snapshot["cell.latch"]:
        keys["c"] = "clear the stop"
    if snapshot.collisions:
        keys = {"x": "confirm the collision", "d": "dismiss it"} | keys
    elif snapshot.violations:
        keys["d"] = "dismiss"
    if snapshot["last.trial_id"]:
        keys["u"] = "undo"
    legend = _render_legend(keys | {"q": "quit"})
    if snapshot.phase == "needs_label" and not snapshot.collisions:
        heading = Text("Or a failure, with one key:", "dim")
        return Group(legend, heading, _render_legend(_get_mode_legend(snapshot)))
    if snapshot["purpose"] != "certify":
        return legend
    return Group(legend, Text("A skipped or void certify trial counts against GO.", "dim"))


def _get_mode_legend(snapshot: AgentSnapshot) -> dict[str, str]:
    return {key: mode.replace("_", " ") for key, mode in get_failure_mode_keys(snapshot).items()}


def _render_question(question: PendingQuestion, snapshot: AgentSnapshot) -> RenderableType:
    result = question.result
    trial_id = result.get("trial_id", "")
    if question.kind == "outcome":
        legend = _render_legend(OUTCOME_KEYS | {"Esc": "back"})
        return Group(Text(f"What was trial {trial_id} really?", "bold"), legend)
    if question.kind == "failure_mode":
        modes = _get_mode_legend(snapshot)
        legend = _render_legend(modes | {MODE_NAME_KEY: "by name", "Esc": "back"})
        return Group(Text(f"How did trial {trial_id} fail?", "bold"), legend)
    if question.kind == "confirmation":
        prompt = f"{question.warning} Are you sure?"
        return Group(Text(prompt, "bold yellow"), _render_legend({"y": "store it", "n": "back"}))
    if "violation_id" in result:
        prompt = f"What caused violation {result['violation_id']}, if not the policy?"
        prompt += " Write it, then Enter."
    elif question.kind == "achieved":
        prompt = f"What did you set up for trial {trial_id}? Write name=value, then Enter."
    elif question.kind == "mode_name":
        prompt = f"How did trial {trial_id} fail? Write the failure mode, then Enter."
    elif question.kind == "dismissal" or trial_id in snapshot.collisions:
        prompt = f"What was the contact in trial {trial_id}? Write it, then Enter."
    else:
        prompt = (
            f"Why is trial {trial_id} being changed? Enter alone records {DEFAULT_UNDO_REASON!r}."
        )
    return Text(f"{prompt}\n> {question.typed_text}_", "bold")


def _render_legend(actions: Mapping[str, str]) -> Columns:
    entries = (
        Text.assemble((f"[{key}]", "bold cyan"), " ", action) for key, action in actions.items()
    )
    return Columns(entries, padding=(0, 2))


def _render_warnings(snapshot: AgentSnapshot) -> Iterator[Text]:
    for notice in snapshot["campaign.notice"].splitlines():
        if notice not in snapshot["campaign.pause"].splitlines():
            yield Text(notice, "bold yellow")
    if outcome := snapshot["trial.monitor_outcome"]:
        prediction = format_outcome(outcome, snapshot["trial.monitor_failure_mode"])
        note = snapshot["trial.monitor_note"]
        yield Text(f"The monitor's call: {prediction}" + (f"; {note}." if note else "."))
    elif snapshot["trial.monitor_note"]:
        yield Text(f"It needs a label: {snapshot['trial.monitor_note']}.")
    for alarm in snapshot.alarms:
        yield Text(f"Alarm: {alarm}", "yellow")


def _render_footer(snapshot: AgentSnapshot) -> Iterator[Text]:
    if snapshot["last.trial_id"]:
        outcome, prediction = snapshot["last.outcome"], snapshot["last.monitor_outcome"]
        label = format_outcome(outcome or "no label yet", snapshot["last.failure_mode"])
        line = Text(f"Last, trial {snapshot['last.trial_id']}: {label}")
        note = snapshot["last.note"] or snapshot["last.monitor_note"]
        line.append(f"; {note}." if note else ".")
        if missing_evidence := snapshot["last.missing_evidence"]:
            line.append(f" It counts as UNKNOWN: {missing_evidence}.", "bold yellow")
        if {outcome, prediction} == {"success", "failure"}:
            line.append(f" The monitor DISAGREES: it saw a {prediction}.", "bold yellow")
        yield line
    for finding in snapshot["cell.findings"].splitlines():
        yield Text(f"Preflight: {finding}", "dim")
