"""Writes a campaign's safety records: violations outside a trial, withdrawals and latched stops."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import from_json

from robogate_ros.campaign.replicated_log import ReplicatedLog
from robogate_ros.campaign.safety_state import SafetyState
from robogate_ros.campaign.store import CELL_STATE_KIND, StoreRecord
from robogate_ros.campaign.store_file import build_damage_error
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.trial import SafetyViolation

SAFETY_TIMEOUT_S = 2.0  # the maximum wait for another writer; the caller has a heartbeat to keep


class SafetyLog:
    """The safety records of one campaign. Any writer may add them, and a repeat changes nothing.

    On a full disk they go into the store's reserved pages. If a violation or a withdrawal still
    cannot be stored, the call raises `OSError`, and a marker file blocks GO for every process.
    In each method, `cell` is the name of the cell that the record is about.

    Args:
        log: The campaign's state.
    """

    def __init__(self, log: ReplicatedLog) -> None:
        self._log = log

    def read_state(self) -> SafetyState:
        """Return the current safety state, with what other processes have stored."""
        return self._log.read_safety_state()

    def record_violation(self, cell: str, violation: SafetyViolation) -> None:
        """Store `violation`, which happened at `cell` outside a trial. It blocks GO.

        Nothing is stored while an undismissed violation has the same cell and text.
        """
        text = str(violation.text)
        self._commit_record(
            "violated",
            {"cell": str(cell), "kind": str(violation.kind), "text": text, "at": time.time()},
            lambda state: all(
                (stored.cell, stored.text) != (cell, text)
                for stored in state.undismissed_violations
            ),
        )

    def dismiss_violation(self, violation_id: int, reason: str) -> None:
        """Store a person's `reason` for which the policy did not cause `violation_id`.

        Raises:
            BadInput: No violation outside a trial has that id.
            Refused: `reason` is blank.
        """
        violation_count = len(self.read_state().violations)
        if not hasattr(violation_id, "__index__") or not 1 <= violation_id <= violation_count:
            raise BadInput(
                f"there is no violation {violation_id!r}; {violation_count} were recorded outside "
                "a trial, and `robogate status` lists them"
            )
        if not isinstance(reason, str) or not reason.strip():
            raise Refused(
                f"dismissing violation {violation_id} needs a reason, got {reason!r}; "
                "say what caused it, if not the policy"
            )
        data = {"id": int(violation_id), "reason": reason}
        self._commit_record(
            "dismissed", data, lambda state: not state.violations[violation_id - 1].dismissal
        )

    def withdraw_go(self, cell: str, reason: str) -> None:
        """Withdraw GO for `reason`, unless `cell` has an active withdrawal."""
        data = {"cell": str(cell), "reason": str(reason) or "no reason was given"}
        self._commit_record("withdrawn", data, lambda state: cell not in state.withdrawals)

    def clear_withdrawal(self, cell: str, reason: str = "") -> None:
        """End the withdrawal of `cell`, with an optional `reason`. Violations stay as they are."""
        data = {"cell": str(cell), "reason": str(reason)}
        self._commit_record("restored", data, lambda state: cell in state.withdrawals)

    def latch_stop(self, cell: str, reason: str) -> None:
        """Store `reason` as the cause of the latched stop of `cell`, in place of any other."""
        data = {"cell": str(cell), "reason": str(reason)}
        self._commit_record("latched", data, lambda state: state.latches.get(cell) != reason)

    def clear_latch(self, cell: str) -> None:
        """Release the latched stop of `cell`."""
        data = {"cell": str(cell)}
        self._commit_record("unlatched", data, lambda state: cell in state.latches)

    def save_cell_state(self, cell: str, data: Mapping[str, Any]) -> None:
        """Replace the JSON `data` of `cell`, such as its detector levels. It keeps no history."""
        record = StoreRecord(CELL_STATE_KIND, None, {"cell": cell}, dict(data))
        self._log.commit_records(lambda: [record], SAFETY_TIMEOUT_S)

    def read_cell_state(self, cell: str) -> dict[str, Any] | None:
        """Return the data that was last saved for `cell`, or None."""
        text = self._log.read_cell_state(cell)
        try:
            return from_json(text) if text else None
        except ValueError:
            detail = f"the state of the cell {cell!r} cannot be read"
            raise build_damage_error(self._log.store.path, detail) from None

    def _commit_record(
        self, kind: str, data: dict[str, Any], is_needed: Callable[[SafetyState], bool]
    ) -> None:
        def build_records() -> list[StoreRecord]:
            state = self._log.get_known_safety_state()
            return [StoreRecord(kind, None, data)] if is_needed(state) else []

        self._log.commit_records(build_records, SAFETY_TIMEOUT_S)
