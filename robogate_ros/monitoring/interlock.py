"""The interlock that decides `go` and fails closed. It is not a safety function."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from robogate_ros.campaign.safety_state import SafetyState
from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.signals import Event
from robogate_ros.system.periodic_timer import STORE_RETRY_PERIOD_S

FAULT_HOLD_TIME_S = 1.2  # the decoder repeats a persistent fault once a second
KILLED_REASON = "the agent was killed while go was true"  # the stored latch while armed


class LatchLog(Protocol):
    """The part of `SafetyLog` that the interlock uses. The methods are documented there."""

    def read_state(self) -> SafetyState: ...
    def latch_stop(self, cell: str, reason: str, /) -> None: ...
    def clear_latch(self, cell: str, /) -> None: ...


class Interlock:
    """`go` requires a verdict that permits it, valid inputs, and no latched stop.

    The latch is in the campaign's log, so neither a restart nor a copy releases it. It is stored
    before `go` first becomes true, because a process that is killed cannot store it later.

    Args:
        log: Stores the latch.
        cell: The name under which it is stored.
        clock: Returns the monotonic time in seconds.

    Attributes:
        is_permitted: Whether the verdict permits `go`. The caller sets it.
        is_in_trial: Whether a trial is running on a real cell. The caller sets it.
        latch_reason: The first stop cause since the latch was cleared, or "".
    """

    def __init__(
        self, log: LatchLog, cell: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._log, self._cell, self._clock = log, cell, clock
        self.is_permitted = False
        self.is_in_trial = False
        self.latch_reason = ""
        self._next_store_time: float | None = None  # None while the log has `latch_reason`
        self._event_fault, self._event_fault_expiry_time = "", 0.0
        self._active_fault = "no input yet"
        self._is_armed = False  # `go` has been true since the latch was last cleared
        self.load_latch()

    @property
    def go(self) -> bool:
        """Whether the cell may run."""
        return self._is_armed and not self.inhibit_reason

    @property
    def inhibit_reason(self) -> str:
        """Why `go` is false, or ""."""
        verdict_reason = "" if self.is_permitted else "no GO that allows it"
        return self.latch_reason or self._active_fault or verdict_reason

    def update_state(
        self, input_fault: str, events: Sequence[Event], alarms: Sequence[Alarm]
    ) -> str:
        """Update the interlock for one tick, and latch the first stop cause.

        Args:
            input_fault: Why the inputs are invalid, or "". Latches only if armed or in a trial.
            events: Driver events. "stop" always latches; "fault" only if armed or in a trial.
            alarms: New alarms. Those with `hard=True` latch.

        Returns:
            The stop cause found in this tick, even if an earlier one is latched; otherwise "".
        """
        self.store_latch()
        causes = [alarm.text for alarm in alarms if alarm.hard]
        causes += [event.text or "the arm stopped" for event in events if event.kind == "stop"]
        new_faults = self._update_event_fault(events)
        # Otherwise a driver may be restarted between trials, when there is no `go` to revoke.
        if self._is_armed or self.is_in_trial:
            causes += new_faults + ([input_fault] if input_fault and not self._active_fault else [])
        self._active_fault = input_fault or (self._event_fault if self._is_fault_held() else "")
        if causes:
            self.latch_stop(causes[0])
            return causes[0]
        if not self._is_armed and not self.inhibit_reason:
            self._arm_interlock()
        return ""

    def latch_stop(self, reason: str) -> None:
        """Latch a stop for `reason`, unless an earlier one is latched. See `store_latch`."""
        if not self.latch_reason:
            self.latch_reason, self._next_store_time = reason, self._clock()

    def load_latch(self) -> None:
        """Latch the stop that the log holds, in place of any other."""
        stored_reason = self._log.read_state().latches.get(self._cell, "")
        self.latch_reason = stored_reason or self.latch_reason
        self._next_store_time = None if self.latch_reason == stored_reason else self._clock()

    def store_latch(self) -> None:
        """Store a new latch. A write can take seconds, so publish `go` and the stop first.

        `update_state` and `close` also call this, and so retry a write that has failed.
        """
        if self._next_store_time is None or self._clock() < self._next_store_time:
            return
        try:
            self._log.latch_stop(self._cell, self.latch_reason)
            self._next_store_time = None
        except (OSError, BadInput):
            self._next_store_time = self._clock() + STORE_RETRY_PERIOD_S

    def clear_latch(self) -> None:
        """Release the latch, at an operator's request.

        Raises:
            Refused: An input fault is still active.
            OSError: The log cannot be written.
        """
        if self.latch_reason and self._active_fault:
            raise Refused(f"the stop cannot be cleared while its cause lasts: {self._active_fault}")
        if self.latch_reason:
            self._log.clear_latch(self._cell)
            self.latch_reason, self._is_armed, self._next_store_time = "", False, None

    def close(self) -> None:
        """Record an orderly shutdown, so that the next start is latched only by a real stop."""
        with suppress(OSError, BadInput):
            if self._next_store_time is not None:
                self._log.latch_stop(self._cell, self.latch_reason)
            elif self._is_armed and not self.latch_reason:
                self._log.clear_latch(self._cell)

    def _update_event_fault(self, events: Sequence[Event]) -> list[str]:
        """Return the faults in `events`, unless they repeat one while a stop is latched."""
        faults = [event.text for event in events if event.kind == "fault"]
        if not faults:
            return []
        is_repeated = self.latch_reason and self._is_fault_held()
        self._event_fault = faults[0]
        self._event_fault_expiry_time = self._clock() + FAULT_HOLD_TIME_S
        return [] if is_repeated else faults

    def _is_fault_held(self) -> bool:
        return self._clock() < self._event_fault_expiry_time

    def _arm_interlock(self) -> None:
        try:
            self._log.latch_stop(self._cell, KILLED_REASON)
            self._is_armed = True
        except (OSError, BadInput) as error:
            self.latch_stop(f"a stop could not be stored, so go stays false: {error}")
