"""Decodes a cell's raw messages, and applies the robot description that the cell publishes."""

from collections.abc import Sequence

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.raw import RawBatch


class CellDecoder:
    """The first stage for live topics and for bags.

    Args:
        profile: The robot, with its resolved topic names.

    Attributes:
        assembler: The assembler, which also has the clock and the driver's stop state.
    """

    def __init__(self, profile: Profile) -> None:
        self.assembler = SignalAssembler(profile)

    @property
    def profile(self) -> Profile:
        """The profile, with the kinematics and mounting of the last valid robot description."""
        return self.assembler.geometry.profile

    @property
    def description_error(self) -> str:
        """Why the last robot description was rejected, or ""."""
        return self.assembler.geometry.description_error

    def decode_batches(self, batches: Sequence[RawBatch]) -> Signals:
        """Return the signals in `batches`, the next raw messages of each topic."""
        return self.assembler.assemble_signals(batches)
