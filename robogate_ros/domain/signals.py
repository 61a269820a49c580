"""A cell's signals as arrays: the common form of live topics, bags and simulator output."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

EventKind = Literal["done", "stop", "mark_begin", "mark_end", "payload", "fault"]
STREAM_NAMES = ("joints", "wrench", "command", "gripper", "twist", "speed_scaling", "base")
LEVEL_NAMES = ("busy", "outcome")  # the streams that the cell's controller sends, not the driver
_ALL_NAMES = STREAM_NAMES + LEVEL_NAMES


@dataclass(frozen=True)
class Stream:
    """Samples of one topic: `t` (N,) in seconds on the cell's clock, and `values` (N, D)."""

    t: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    values: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 0)))

    def __len__(self) -> int:
        return len(self.t)

    def between(self, start: float, end: float) -> "Stream":
        """Return the samples with `start` <= t < `end`, in seconds."""
        if not len(self.t):
            return self
        mask = (self.t >= start) & (self.t < end)
        return Stream(self.t[mask], self.values[mask])

    @staticmethod
    def concatenate(streams: Sequence["Stream"]) -> "Stream":
        """Join the samples of `streams` in the order passed, without sorting by time."""
        nonempty = [stream for stream in streams if len(stream)]
        if len(nonempty) < 2:
            return nonempty[0] if nonempty else EMPTY_STREAM
        return Stream(
            np.concatenate([stream.t for stream in nonempty]),
            np.concatenate([stream.values for stream in nonempty]),
        )


EMPTY_STREAM = Stream()


@dataclass(frozen=True)
class Event:
    """A discrete event at `t` seconds on the cell's clock."""

    t: float
    kind: EventKind
    text: str = ""


@dataclass(frozen=True)
class Signals:
    """A batch of all streams. Each has its own timestamps, and may be empty."""

    joints: Stream = EMPTY_STREAM  # rad, in the profile's joint order
    wrench: Stream = EMPTY_STREAM  # N and N m, in the driver's frame and sign convention
    command: Stream = EMPTY_STREAM  # commanded joint positions, rad
    gripper: Stream = EMPTY_STREAM  # full width between the pads, m; for vacuum, 1 held or 0
    twist: Stream = EMPTY_STREAM  # commanded tool twist, possibly unitless
    speed_scaling: Stream = EMPTY_STREAM  # fraction of the commanded speed, 0 to 1
    events: tuple[Event, ...] = ()
    base: Stream = EMPTY_STREAM  # translation of the arm's base on a rail or gantry, m
    # The spec's `cycle` and `success_detector` signals: 1 or 0 for each message, and NaN from when
    # the level is unknown. Timestamps may repeat.
    busy: Stream = EMPTY_STREAM
    outcome: Stream = EMPTY_STREAM

    def between(self, start: float, end: float) -> "Signals":
        """Return the samples and events with `start` <= t < `end`, in seconds."""
        return Signals(
            **{name: getattr(self, name).between(start, end) for name in _ALL_NAMES},
            events=tuple(event for event in self.events if start <= event.t < end),
        )

    def shift_times(self, offset: float) -> "Signals":
        """Return the same samples and events, `offset` seconds later."""
        streams = {name: getattr(self, name) for name in _ALL_NAMES}
        return Signals(
            **{name: Stream(stream.t + offset, stream.values) for name, stream in streams.items()},
            events=tuple(Event(event.t + offset, event.kind, event.text) for event in self.events),
        )

    @staticmethod
    def concatenate(batches: Sequence["Signals"]) -> "Signals":
        """Join the samples and events of `batches` in the order passed."""
        return Signals(
            **{
                name: Stream.concatenate([getattr(batch, name) for batch in batches])
                for name in _ALL_NAMES
            },
            events=tuple(event for batch in batches for event in batch.events),
        )
