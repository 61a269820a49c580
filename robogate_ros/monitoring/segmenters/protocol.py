"""The interface through which the stream monitor finds the start and the end of each cycle."""

from dataclasses import dataclass
from typing import Protocol

from robogate_ros.domain.signals import Signals


@dataclass(frozen=True)
class Segment:
    """Consecutive signals that contain no cycle boundary.

    Attributes:
        signals: The samples and events. May be empty.
        starts_cycle: Whether a cycle starts before the first sample.
        ends_cycle: Whether the current cycle ends after the last sample.
    """

    signals: Signals
    starts_cycle: bool = False
    ends_cycle: bool = False


class CycleSegmenter(Protocol):
    """Splits a signal stream at the boundaries of its cycles."""

    def split_signals(self, signals: Signals) -> list[Segment]:
        """Split the next chunk of the stream.

        The boundaries must not depend on how the stream is divided into chunks. Samples must not
        be buffered, because the limits are checked only on those that are returned.

        Args:
            signals: The samples and events since the previous call, with timestamps in seconds on
                the cell's clock.

        Returns:
            Segments in time order, which together contain each sample and event exactly once.
        """
        ...
