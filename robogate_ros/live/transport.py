"""The live driver's connection to its clients."""

from collections.abc import Mapping
from typing import Protocol


class DriverTransport(Protocol):
    """Delivers requests to a `LiveDriver` and publishes its state. `AgentNode` does so over ROS."""

    def serve_request(self, timeout_s: float) -> None:
        """Pass at most one request to the driver, waiting up to `timeout_s` seconds for it."""

    def publish_status(self, topic: str, text: str, values: Mapping[str, object]) -> None:
        """Publish `text` and `values` on `topic`, and keep them for late subscribers."""

    def check_cell(self) -> None:
        """Raise if the experiment must end because of the cell, such as a simulator's exit."""

    def draw_proposal(self) -> None:
        """Update the visualization of the current trial. Called only while the driver is idle."""


class NullTransport(DriverTransport):
    """No remote clients: all requests come from the driver's own process."""

    def serve_request(self, timeout_s: float) -> None:
        """Return at once, whatever `timeout_s` is."""

    def publish_status(self, topic: str, text: str, values: Mapping[str, object]) -> None:
        """Discard `topic`, `text` and `values`."""

    def check_cell(self) -> None:
        """Accept the cell."""

    def draw_proposal(self) -> None:
        """Draw nothing."""
