"""The interface between the stream monitor and a success detector that answers later."""

from concurrent.futures import Future
from typing import Protocol

from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.events import TrialEnded
from robogate_ros.scoring.detectors.detector import DetectedOutcome


class OutcomeResolver(Protocol):
    """Collects each episode's inputs for a `SuccessDetector`. Only `wait_until_ready` blocks."""

    def wait_until_ready(self) -> None:
        """Wait until the detector is loaded. Raises `BadInput` if that fails."""
        ...

    def start_episode(self, conditions: Conditions | None) -> None:
        """Start a cycle with these `conditions`, or with None one that is not scored."""
        ...

    def add_signals(self, signals: Signals) -> None:
        """Take `signals`, the next segment of the stream, inside or outside a cycle."""
        ...

    def finish_episode(self, event: TrialEnded) -> Future[DetectedOutcome]:
        """End the cycle that `event` describes, and return its pending result."""
        ...

    def flush_episodes(self) -> None:
        """Stop waiting for further signals. Each pending result then completes by itself."""
        ...

    def close(self) -> None:
        """Release the detector."""
        ...
