"""Cycle boundaries that a caller sets, such as the `start_trial` and `finish_trial` services."""

from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.segmenters.protocol import CycleSegmenter, Segment


class ExplicitSegmenter:
    """Inserts each requested boundary before the next chunk of the stream.

    Args:
        automatic_segmenter: Adds the boundaries that it finds in the signals. With None, the
            requested boundaries are the only ones.
    """

    def __init__(self, automatic_segmenter: CycleSegmenter | None = None) -> None:
        self._automatic_segmenter = automatic_segmenter
        self._pending_boundaries: list[Segment] = []

    def start_cycle(self) -> None:
        """Start a cycle before the next sample."""
        self._pending_boundaries.append(Segment(Signals(), starts_cycle=True))

    def finish_cycle(self) -> None:
        """End the current cycle before the next sample."""
        self._pending_boundaries.append(Segment(Signals(), ends_cycle=True))

    def split_signals(self, signals: Signals) -> list[Segment]:
        """Return the pending boundaries as empty segments, followed by `signals`."""
        boundaries, self._pending_boundaries = self._pending_boundaries, []
        if self._automatic_segmenter is None:
            return [*boundaries, Segment(signals)]
        return boundaries + self._automatic_segmenter.split_signals(signals)
