"""Decoded messages of one role, before they are mapped to the common timeline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.recordings.decoding.wire import MessageBlock


@dataclass(slots=True)
class DecodedSamples:
    """The values of N messages, with their timestamps."""

    rows: np.ndarray | slice  # indices in the batch, which give the order of arrival
    stamps_ns: np.ndarray | None  # as published; None if the type has no header
    received_ns: np.ndarray
    values: np.ndarray  # (N, D)

    def select_rows(self, mask: np.ndarray) -> "DecodedSamples":
        """Return the samples for which the (N,) Boolean `mask` is set."""
        rows = np.flatnonzero(mask) if isinstance(self.rows, slice) else self.rows[mask]
        stamps_ns = None if self.stamps_ns is None else self.stamps_ns[mask]
        return DecodedSamples(rows, stamps_ns, self.received_ns[mask], self.values[mask])

    def drop_nonfinite(self) -> tuple["DecodedSamples", np.ndarray]:
        """Return the finite samples, and the receipt times of the others. NaN passes any limit."""
        is_finite = np.isfinite(self.values)
        if b"\0" not in is_finite.tobytes():  # faster than `all` for a small batch
            return self, self.received_ns[:0]
        mask = is_finite.all(axis=1)
        return self.select_rows(mask), self.received_ns[~mask]


def decode_values(blocks: Sequence[MessageBlock], received_ns: np.ndarray) -> DecodedSamples | None:
    """Decode messages that hold a fixed number of values, such as a wrench.

    Args:
        blocks: The blocks of one batch.
        received_ns: The receipt time of each message in that batch.
    """
    return merge_samples(
        [
            DecodedSamples(
                block.rows,
                block.read_times_ns() if "stamp" in block.layout.fields else None,
                received_ns[block.rows],
                block.read_field("values").copy(),
            )
            for block in blocks
        ]
    )


def merge_samples(groups: Sequence[DecodedSamples]) -> DecodedSamples | None:
    """Merge `groups` from one batch in order of arrival. Return None if all are empty."""
    groups = [group for group in groups if len(group.received_ns)]
    if len(groups) < 2:
        return groups[0] if groups else None
    rows = np.concatenate([np.asarray(group.rows) for group in groups])
    order = rows.argsort()
    stamps_ns = [group.stamps_ns for group in groups if group.stamps_ns is not None]
    return DecodedSamples(
        rows[order],
        np.concatenate(stamps_ns)[order] if stamps_ns else None,
        np.concatenate([group.received_ns for group in groups])[order],
        np.concatenate([group.values for group in groups])[order],
    )
