"""Keeps a watcher's state and safety records in the store of its campaign."""

import secrets
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from robogate_ros.campaign.deployment_state import STATE_FILE, WATCH_DIRECTORY, DeploymentState
from robogate_ros.campaign.safety_log import SafetyLog
from robogate_ros.campaign.safety_state import WATCH_CELL
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.trial import SafetyViolation

_CELL_SUFFIX = ".robogate-cell"  # of the empty file whose name identifies a watcher's directory
_FORMAT_1_LATCH_FILE = "stop.txt"


class CellStore:
    """The stored state of one watcher. A failed write is retried, and is not raised.

    Args:
        safety: The campaign's safety log, open for writing.
        campaign_directory: The campaign's directory.
        directory: The watcher's directory, which the caller has locked.
        is_rehearsal: Whether the cell is simulated. Its withdrawals and violations are then not
            the campaign's.

    Attributes:
        cell: The cell's name in the log. It survives a move of either directory.
        state: The watcher's state, which `save_state` stores.
        write_error: Why the last `save_state` failed, or "".

    Raises:
        Refused: `directory` holds a withdrawal that this watcher could not store or clear.
        BadInput: The stored state is damaged.
    """

    def __init__(
        self, safety: SafetyLog, campaign_directory: Path, directory: Path, is_rehearsal: bool
    ) -> None:
        self._safety, self._is_rehearsal = safety, is_rehearsal
        self._unstored_violations: list[SafetyViolation] = []
        self._write_executor = ThreadPoolExecutor(1)
        self._write_future: Future[None] | None = None
        self.write_error = ""
        is_default = directory.resolve() == (campaign_directory / WATCH_DIRECTORY).resolve()
        self.cell = WATCH_CELL if is_default else _ensure_cell_name(directory)
        withdrawals = safety.read_state().withdrawals
        if is_rehearsal and (is_default or self.cell in withdrawals):
            raise Refused(f"{directory} is a real cell's; give the rehearsal another --out")
        if is_rehearsal:
            self.cell = f"rehearsal of {self.cell}"
        self._reason_suffix = "" if is_default else f" (at the cell {self.cell})"
        if (data := safety.read_cell_state(self.cell)) is None and not is_default:
            self._import_format_1_files(directory)
            return
        try:
            self.state = DeploymentState.model_validate(data or {})
        except ValidationError:
            raise BadInput(
                f"the stored state of the cell {self.cell!r} is damaged; "
                f"restore the campaign in {campaign_directory} from a copy"
            ) from None
        if not is_rehearsal:  # The log is the authority: it is written first.
            self.state.withdrawn = withdrawals.get(self.cell, "").removesuffix(self._reason_suffix)

    @property
    def is_saving(self) -> bool:
        """Whether the write that `start_saving` started is still running."""
        return self._write_future is not None and not self._write_future.done()

    def add_violation(self, violation: SafetyViolation) -> None:
        """Queue `violation` for the next `save_state`."""
        if not self._is_rehearsal:
            self._unstored_violations.append(violation)

    def list_undismissed_violation_ids(self) -> list[int]:
        """Return the ids of this cell's violations that nobody has dismissed.

        Raises:
            Refused: A violation is not stored yet, so it cannot be dismissed.
        """
        self.save_state()
        if self._unstored_violations:
            raise Refused(f"a safety violation must be stored first, but {self.write_error}")
        violations = self._safety.read_state().undismissed_violations
        return [violation.id for violation in violations if violation.cell == self.cell]

    def clear_withdrawal(self) -> None:
        """End this cell's stored withdrawal. Raises `OSError` if the log cannot be written."""
        self.wait_for_write()
        self._safety.clear_withdrawal(self.cell, "cleared at the cell")

    def save_state(self) -> None:
        """Store the withdrawal, the queued violations and `state`, in that order."""
        self.wait_for_write()
        self._write_state(self.state.model_dump())

    def start_saving(self) -> bool:
        """Run `save_state` on a thread and return True, unless the last call still waits."""
        if self.is_saving:
            return False
        self.wait_for_write()
        self._write_future = self._write_executor.submit(self._write_state, self.state.model_dump())
        return True

    def close(self) -> None:
        """Wait for a write that has started, and end its thread."""
        self._write_executor.shutdown()

    def wait_for_write(self) -> None:
        """Wait until the write that `start_saving` started has ended."""
        if future := self._write_future:
            self._write_future = None
            future.result()

    def _write_state(self, data: dict[str, Any]) -> None:
        try:
            if data["withdrawn"] and not self._is_rehearsal:
                self._safety.withdraw_go(self.cell, data["withdrawn"] + self._reason_suffix)
            while self._unstored_violations:
                self._safety.record_violation(self.cell, self._unstored_violations[0])
                del self._unstored_violations[0]
            self._safety.save_cell_state(self.cell, data)
            self.write_error = ""
        except (BadInput, OSError) as error:
            self.write_error = f"the watcher's state could not be saved: {error}"

    def _import_format_1_files(self, directory: Path) -> None:
        """Move the state of a watcher of store format 1, if any, from `directory` to the log."""
        self.state = state = DeploymentState.read_from(directory)
        notice_cell, state.notice = state.notice and f"withdrawals/{state.notice}", ""
        if notice_cell and (
            self._is_rehearsal or notice_cell not in self._safety.read_state().withdrawals
        ):
            raise Refused(
                f"{directory} holds a withdrawal of another campaign, or of a real cell: "
                f"{state.withdrawn}. Clear it there, or give this watcher another --out"
            )
        latch_path = directory / _FORMAT_1_LATCH_FILE
        if latch_path.is_file():
            reason = latch_path.read_text(encoding="utf-8", errors="replace")
            self._safety.latch_stop(self.cell, reason or "a stop was latched")
        if notice_cell and state.withdrawn:
            self._safety.withdraw_go(self.cell, state.withdrawn + self._reason_suffix)
        if notice_cell:
            self._safety.clear_withdrawal(notice_cell, f"moved to the cell {self.cell}")
        self.save_state()
        if self.write_error:
            raise Refused(f"{self.write_error}; the watcher needs to write to the campaign")
        (directory / STATE_FILE).unlink(missing_ok=True)


def _ensure_cell_name(directory: Path) -> str:
    """Return the name that identifies `directory`, which is created at its first use."""
    if not (paths := sorted(directory.glob(f"*{_CELL_SUFFIX}"))):
        paths = [directory / f"{directory.resolve().name}-{secrets.token_hex(4)}{_CELL_SUFFIX}"]
        paths[0].touch()
    return paths[0].name.removesuffix(_CELL_SUFFIX)
