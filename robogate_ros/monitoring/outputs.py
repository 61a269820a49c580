"""The interface through which a monitor signals to the cell. It has no motion command."""

from collections.abc import Sequence
from typing import Protocol

from robogate_ros.domain.assessment import Alarm


class MonitorOutputs(Protocol):
    """The time-critical outputs of `live` and `watch`."""

    def publish_go(self, go: bool) -> None:
        """Publish `go` if it has changed or its heartbeat is due."""
        ...

    def publish_alarms(self, alarms: Sequence[Alarm]) -> None:
        """Publish `alarms`, if there are any."""
        ...

    def request_stop(self, reason: str) -> None:
        """Publish `reason`, the cause of a latched stop, and call the user's stop service."""
        ...
