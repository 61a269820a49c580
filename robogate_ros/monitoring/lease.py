"""The lease on `go`, which the campaign process must renew."""

import time
from collections.abc import Callable

LEASE_DURATION_S = 2.0


class GoLease:
    """Starts at its first renewal, so that a refit or a report can run after it is offered.

    Args:
        clock: Returns the monotonic time in seconds.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._is_offered = False
        self._renewal_time: float | None = None

    @property
    def is_held(self) -> bool:
        """Whether the lease has been offered and then renewed. It may have expired since."""
        return self._renewal_time is not None

    @property
    def expiry_reason(self) -> str:
        """Why the lease has expired, or ""."""
        if self._renewal_time is None or self._clock() - self._renewal_time <= LEASE_DURATION_S:
            return ""
        return f"the agent was suspended or hung: it was silent for over {LEASE_DURATION_S:g} s"

    def set_offered(self, is_offered: bool) -> None:
        """Offer the lease if `is_offered`, and otherwise revoke it."""
        self._is_offered = is_offered
        if not is_offered:
            self._renewal_time = None

    def renew_lease(self) -> None:
        """Extend the lease by LEASE_DURATION_S from now, if it is offered."""
        if self._is_offered:
            self._renewal_time = self._clock()
