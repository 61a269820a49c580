"""Reading the translation of an arm's base from the joints of its rail or gantry."""

from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.samples import DecodedSamples, merge_samples
from robogate_ros.recordings.decoding.wire import MessageBlock

AXIS_TIMEOUT_NS = NS_PER_S  # of joint states, in which each axis must have a position
MAX_TURNTABLE_MOTION_RAD = 0.005


class ExternalAxisReader:
    """Follows the external axes of `profile`, each of which may be in a message of its own.

    Attributes:
        topic: The JointState topic of the axes.
        fault: Why the position of the base is unknown now, or "".
    """

    def __init__(self, profile: Profile) -> None:
        self.topic = profile.topics.linear_axes or profile.topics.joints
        self.fault = ""
        axes = profile.mounting.axes or ()
        self._names = [axis.name for axis in axes]
        self._is_linear = np.array([axis.kind == "prismatic" for axis in axes])
        directions = np.array([axis.direction for axis in axes]) @ profile.chain.mounting.T
        self._directions = directions * self._is_linear[:, None]  # in the level frame
        self._positions = np.full(len(axes), np.nan)
        self._receipts_ns = np.zeros(len(axes), dtype=np.int64)
        self._turntable_positions = np.full(len(axes), np.nan)  # where each one last stood
        self._turning_name = ""

    def read_offsets(
        self, blocks: Sequence[MessageBlock], received_ns: np.ndarray
    ) -> DecodedSamples | None:
        """Return the (N, 3) translations of the base in the level frame, in m.

        Args:
            blocks: The blocks of one batch of `topic`.
            received_ns: The receipt time of each message in that batch.
        """
        samples = merge_samples(
            [group for block in blocks if (group := self._read_block(block, received_ns))]
        )
        if samples is None:
            return None
        # Fill each missing position with the axis's previous one.
        positions = np.vstack([self._positions, samples.values])
        rows = np.where(np.isfinite(positions), np.arange(len(positions))[:, None], 0)
        rows = np.maximum.accumulate(rows)
        positions = np.take_along_axis(positions, rows, axis=0)[1:]
        self._positions = positions[-1]
        has_sample = rows[-1] > 0
        self._receipts_ns[has_sample] = samples.received_ns[rows[-1][has_sample] - 1]
        self._detect_turning(positions)
        samples.values = positions @ self._directions
        return samples.drop_nonfinite()[0]

    def update_fault(self, receipts_ns: np.ndarray) -> None:
        """Set `fault` after a batch of joint states, whose receipt times are `receipts_ns`."""
        self._receipts_ns[self._receipts_ns == 0] = receipts_ns[0]
        is_stale = receipts_ns[-1] - self._receipts_ns > AXIS_TIMEOUT_NS
        self.fault = ""
        if is_stale.any():
            self.fault = (
                f"{self._names[is_stale.argmax()]} carries the arm, but has no position on "
                f"{self.topic}: set topics.linear_axes, or `linear_axes: []` if it never moves"
            )
        elif self._turning_name:
            self.fault = (
                f"{self._turning_name} turns the arm's base, which is not followed: keep it still, "
                "or make it a joint of the arm, with `urdf` and a `base_frame` before it"
            )
        self._turning_name = ""

    def _read_block(self, block: MessageBlock, received_ns: np.ndarray) -> DecodedSamples | None:
        names = block.layout.names
        indices = [index for index, name in enumerate(self._names) if name in names]
        if not indices:
            return None
        positions = np.full((len(block.data), len(self._names)), np.nan)
        columns = [names.index(self._names[index]) for index in indices]
        positions[:, indices] = block.read_field("positions")[:, columns]
        return DecodedSamples(block.rows, block.read_times_ns(), received_ns[block.rows], positions)

    def _detect_turning(self, positions: np.ndarray) -> None:
        for index in np.flatnonzero(~self._is_linear):
            angles = np.append(self._turntable_positions[index], positions[:, index])
            angles = angles[np.isfinite(angles)]
            if len(angles):
                is_turning = np.ptp(angles) > MAX_TURNTABLE_MOTION_RAD
                self._turntable_positions[index] = angles[-1 if is_turning else 0]
                self._turning_name = self._names[index] if is_turning else self._turning_name
