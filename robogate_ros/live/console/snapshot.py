"""What the console receives from the agent, and what it sends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

MAX_ALARM_COUNT = 3


@dataclass(frozen=True)
class AgentSnapshot:
    """The latest values of `state` and `verdict`. Indexing reads `state`; a missing key is ""."""

    state: Mapping[str, str] = field(default_factory=dict)
    verdict: Mapping[str, str] = field(default_factory=dict)
    is_connected: bool = False
    alarms: tuple[str, ...] = ()  # The most recent ones of this trial, or since it ended.

    def __getitem__(self, key: str) -> str:
        return self.state.get(key, "")

    @property
    def phase(self) -> str:
        return self["trial.phase"]

    @property
    def conditions(self) -> dict[str, str]:
        """The current trial's conditions, which are the keys that have a `unit.` key."""
        return {key: value for key, value in self.state.items() if f"unit.{key}" in self.state}

    @property
    def violations(self) -> dict[str, str]:
        """The text of each undismissed safety violation outside a trial, by its id."""
        return _parse_numbered_lines(self["cell.violations"])

    @property
    def collisions(self) -> dict[str, str]:
        """The text of each inferred collision that awaits its answer, by its trial's id."""
        return _parse_numbered_lines(self["campaign.collisions"])

    @property
    def achieved_values(self) -> dict[str, str]:
        """The stored values with which the current trial is set up in place of the proposal's."""
        keys = {name: f"trial.achieved.{name}" for name in self.conditions}
        return {name: self[key] for name, key in keys.items() if key in self.state}

    @property
    def setup_values(self) -> dict[str, str]:
        """The current trial's conditions, rounded to what a person can set."""
        return {
            name: self[f"trial.setup.{name}"] or value for name, value in self.conditions.items()
        }

    def replace_state(self, state: Mapping[str, str]) -> AgentSnapshot:
        """Return a copy with the values `state`, and without the alarms that it makes obsolete.

        Those are the alarms of an earlier trial or agent, of the set-up once the trial starts, and
        of a stop that has been cleared.
        """
        updated = replace(self, state=state, is_connected=True)
        is_obsolete = (
            any(updated[key] != self[key] for key in ("trial_id", "campaign.since_ns"))
            or (updated.phase == "running" and self.phase != "running")
            or (self["cell.latch"] and not updated["cell.latch"])
        )
        return replace(updated, alarms=()) if is_obsolete else updated

    def add_alarms(self, alarms: Iterable[str]) -> AgentSnapshot:
        """Return a copy with `alarms` appended, keeping the last `MAX_ALARM_COUNT`."""
        return replace(self, alarms=(*self.alarms, *alarms)[-MAX_ALARM_COUNT:])


@dataclass(frozen=True)
class ConsoleRequest:
    """A call of `service`, or else the message `result`, with the text to show on success."""

    confirmation: str
    service: str = ""
    result: Mapping[str, str] = field(default_factory=dict)


def _parse_numbered_lines(text: str) -> dict[str, str]:
    entries = (line.partition(": ") for line in text.splitlines())
    return {number: description for number, _, description in entries}
