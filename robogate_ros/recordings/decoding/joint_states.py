"""Reading arm and gripper positions from JointState messages, by joint name in every message."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.clocks import FaultCallback
from robogate_ros.recordings.decoding.samples import DecodedSamples, merge_samples
from robogate_ros.recordings.decoding.wire import MessageBlock

# An older position of a joint is not used to complete a partial message.
MAX_JOINT_AGE_NS = NS_PER_S // 10


@lru_cache(maxsize=256)
def match_joint_names(
    profile: Profile, names: tuple[str, ...], for_gripper: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Find a profile's joints in a message, under the first of its prefixes that matches any.

    Args:
        profile: The robot.
        names: The message's joint names.
        for_gripper: Whether to match the gripper's joints instead of the arm's.

    Returns:
        The index of each matched joint in the profile, and its index in `names`.
    """
    profile_names = profile.gripper.joint_names if for_gripper else profile.joint_names
    for prefix in (profile.joint_prefix, *profile.other_prefixes):
        expected_names = [
            name if name in names else prefix + name.removeprefix(profile.joint_prefix)
            for name in profile_names
        ]
        pairs = [
            (index, names.index(name)) for index, name in enumerate(expected_names) if name in names
        ]
        if pairs:
            break
    joint_indices, columns = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    return joint_indices.copy(), columns.copy()


class JointStateReader:
    """Reads one topic, on which the arm, the gripper and unrelated nodes may all publish.

    Args:
        profile: The robot.
        topic: The topic, for fault texts.
        report_fault: Called for default, NaN and stale positions.
    """

    def __init__(self, profile: Profile, topic: str, report_fault: FaultCallback) -> None:
        self._profile = profile
        self._topic = topic
        self._report_fault = report_fault
        self._dof = profile.chain.dof
        # joint_state_publisher sends zero for these joints, and the mid-range for the others.
        low, high = profile.position_limits.T
        self._zero_default_joints = np.flatnonzero((low <= 0) & (high >= 0))
        self._last_positions = np.full(self._dof, np.nan)
        self._last_receipts_ns = np.zeros(self._dof, dtype=np.int64)
        self._first_receipt_ns: int | None = None  # of the first batch with a partial message

    def read_positions(
        self,
        blocks: Sequence[MessageBlock],
        received_ns: np.ndarray,
        read_arm: bool,
        read_gripper: bool,
    ) -> tuple[DecodedSamples | None, DecodedSamples | None]:
        """Decode one batch.

        Args:
            blocks: The blocks of the batch.
            received_ns: The receipt time of each message in the batch.
            read_arm: Whether the topic carries the arm's joints.
            read_gripper: Whether the topic carries the gripper's joints.

        Returns:
            Complete (N, dof) arm positions in rad, in the profile's order, and (M, 1) gripper
            widths in m. Each is None if the batch has none.
        """
        arm_groups, width_groups = [], []
        has_partial_message = False
        for block in blocks:
            if not block.layout.names:
                continue
            joint_indices, columns = match_joint_names(self._profile, block.layout.names)
            finger_columns = match_joint_names(self._profile, block.layout.names, True)[1]
            positions = block.read_field("positions")
            samples = DecodedSamples(
                block.rows, block.read_times_ns(), received_ns[block.rows], positions
            )
            if len(joint_indices) == self._dof:
                samples = self._drop_default_positions(samples, columns)
            if read_arm and len(joint_indices):
                arm = self._drop_nonfinite(samples, samples.values.take(columns, axis=1))
                if len(joint_indices) < self._dof:
                    has_partial_message = True
                    if block.layout.text:
                        text = f"{self._topic} has {block.layout.text}, so an arm joint has none"
                        self._report_fault(text, arm.received_ns)
                    padded = np.full((len(arm.values), self._dof), np.nan)
                    padded[:, joint_indices] = arm.values
                    arm.values = padded
                arm_groups.append(arm)
            if read_gripper and len(finger_columns):
                finger_positions = samples.values.take(finger_columns, axis=1)
                widths = self._profile.gripper.compute_width(finger_positions)
                width_groups.append(self._drop_nonfinite(samples, widths[:, None]))
        merged = merge_samples(arm_groups)
        if merged and has_partial_message:
            merged = merge_samples([self._complete_partial_messages(merged)])
        elif merged:
            self._last_positions[:] = merged.values[-1]
            self._last_receipts_ns[:] = merged.received_ns[-1]
        return merged, merge_samples(width_groups)

    def _drop_default_positions(
        self, samples: DecodedSamples, columns: np.ndarray
    ) -> DecodedSamples:
        """Real encoders never read exactly zero on all joints, so such a message is synthetic."""
        if not len(self._zero_default_joints):
            return samples
        last_joint = samples.values[:, columns[self._zero_default_joints[-1]]]
        if np.count_nonzero(last_joint) == len(last_joint):  # fast path
            return samples
        positions = samples.values[:, columns[self._zero_default_joints]]
        is_measured = np.count_nonzero(positions, axis=1) > 0
        if is_measured.all():
            return samples
        self._report_fault(
            f"all-zero poses on {self._topic}: a second publisher is sending default positions",
            samples.received_ns[~is_measured],
        )
        return samples.select_rows(is_measured)

    def _drop_nonfinite(self, source: DecodedSamples, values: np.ndarray) -> DecodedSamples:
        """Return the finite rows of `values`, with the timestamps of `source`."""
        samples = DecodedSamples(source.rows, source.stamps_ns, source.received_ns, values)
        samples, dropped_ns = samples.drop_nonfinite()
        self._report_fault(f"NaN positions on {self._topic}", dropped_ns)
        return samples

    def _complete_partial_messages(self, samples: DecodedSamples) -> DecodedSamples:
        """Fill NaN joints with their last positions, and drop rows for which those are stale."""
        if self._first_receipt_ns is None:
            self._first_receipt_ns = int(samples.received_ns[0])
        is_complete = np.zeros(len(samples.values), dtype=bool)
        messages = zip(samples.values, samples.received_ns, strict=True)
        for row, (positions, receipt_ns) in enumerate(messages):
            is_present = ~np.isnan(positions)
            self._last_positions[is_present] = positions[is_present]
            self._last_receipts_ns[is_present] = receipt_ns
            positions[:] = self._last_positions
            ages_ns = receipt_ns - self._last_receipts_ns
            is_stale = np.isnan(positions) | (ages_ns > MAX_JOINT_AGE_NS)
            is_complete[row] = not is_stale.any()
            if not is_complete[row] and receipt_ns - self._first_receipt_ns > MAX_JOINT_AGE_NS:
                name = self._profile.joint_names[int(is_stale.argmax())]
                self._report_fault(
                    f"{name} is stale on {self._topic}", samples.received_ns[row : row + 1]
                )
        return samples.select_rows(is_complete)
