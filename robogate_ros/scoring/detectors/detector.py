"""The interface through which a cell decides whether a trial succeeded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.signals import Signals


@dataclass(frozen=True)
class Episode:
    """What was observed in one trial or cycle. Times are seconds since it started.

    Attributes:
        signals: Its streams and events, in the units and frames of `Signals`.
        duration: The time at which it ended.
        conditions: The known condition values, in the units of the spec.
        images: The frames of each image topic in `recording.topics`. Each sequence gives
            (height, width, 3) RGB arrays of uint8, and has their times as `t`.
    """

    signals: Signals
    duration: float
    conditions: Conditions = field(default_factory=dict)
    images: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class DetectedOutcome:
    """A detector's result with its explanation.

    Attributes:
        success: Whether the trial succeeded, or None to abstain.
        reason: What the detector observed, for display.
        failure_mode: How the trial failed, if known. It must be valid for the spec's task.
    """

    success: bool | None
    reason: str = ""
    failure_mode: str | None = None


class SuccessDetector(Protocol):
    """Decides the outcome of each trial, in place of the scorer."""

    def detect_outcome(self, episode: Episode) -> bool | DetectedOutcome | None:
        """Return whether `episode` succeeded, or None to abstain and ask for a label."""
        ...
