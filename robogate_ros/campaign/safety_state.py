"""What the log says of the cells: violations outside a trial, withdrawals and latched stops."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from robogate_ros.campaign.store import StoreRecord
from robogate_ros.domain.verdict import CellViolation

LIVE_CELL = "live"  # the cell at which the campaign's trials run
WATCH_CELL = "watch"  # the cell of the watcher that has the default directory
SAFETY_KINDS = frozenset(
    {"violated", "dismissed", "withdrawn", "restored", "latched", "unlatched", "superseded"}
)


@dataclass(frozen=True)
class SafetyState:
    """An immutable snapshot of a campaign's safety records.

    Attributes:
        violations: The safety violations outside a trial, dismissed ones too, in order of id.
        withdrawals: The reason of each active withdrawal of GO, by cell.
        latches: The cause of each latched stop, by cell.
        imported_keys: The `key` of each record that came from a side file.
    """

    violations: tuple[CellViolation, ...] = ()
    withdrawals: Mapping[str, str] = field(default_factory=dict)
    latches: Mapping[str, str] = field(default_factory=dict)
    imported_keys: frozenset[str] = frozenset()

    @property
    def undismissed_violations(self) -> tuple[CellViolation, ...]:
        """The violations that block GO."""
        return tuple(violation for violation in self.violations if not violation.dismissal)

    def apply_records(self, records: Iterable[StoreRecord]) -> "SafetyState":
        """Return the state after `records`. Other kinds, and a repeated `key`, are ignored."""
        state = self
        for record in records:
            key = record.data.get("key")
            if record.kind in SAFETY_KINDS and key not in state.imported_keys:
                state = state._apply_record(record)
                state = replace(state, imported_keys=state.imported_keys | {key}) if key else state
        return state

    def _apply_record(self, record: StoreRecord) -> "SafetyState":
        data = record.data
        match record.kind:
            case "violated":
                fields = {name: data[name] for name in ("cell", "kind", "text", "at")}
                violation = CellViolation(len(self.violations) + 1, **fields)
                return replace(self, violations=(*self.violations, violation))
            case "dismissed":
                violations, index = list(self.violations), data["id"] - 1
                violations[index] = replace(violations[index], dismissal=data["reason"])
                return replace(self, violations=tuple(violations))
            case "withdrawn":
                return replace(self, withdrawals={**self.withdrawals, data["cell"]: data["reason"]})
            case "restored":
                return replace(self, withdrawals=_remove_cell(self.withdrawals, data["cell"]))
            case "latched":
                return replace(self, latches={**self.latches, data["cell"]: data["reason"]})
            case "unlatched":
                return replace(self, latches=_remove_cell(self.latches, data["cell"]))
        return self


def _remove_cell(reasons: Mapping[str, str], removed_cell: str) -> dict[str, str]:
    return {cell: reason for cell, reason in reasons.items() if cell != removed_cell}
