"""Transforms the driver's wrench to the tool frame and tares it, sample by sample."""

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import EMPTY_STREAM, Stream
from robogate_ros.domain.units import GRAVITY

TARE_DURATION_S = 0.1
SYNC_TIMEOUT_S = 0.25  # the longest that one stream waits for another
MAX_PENDING_SAMPLES = 5000  # bounds the buffers when a clock has stopped
MAX_JOINT_SAMPLES = MAX_PENDING_SAMPLES // 10
MIN_VECTORIZED_SAMPLES = 100  # for fewer, a Python loop is faster
MIN_CONTACT_FORCE = 2.0  # N
MIN_DETECTABLE_WEIGHT = 0.5  # N: a pose-dependent bias could be mistaken for a smaller weight
_ONES = np.ones(6)  # a product sums short rows faster than `sum` does


def compute_contact_threshold(profile: Profile) -> float:
    """Return the smallest force in N that the wrench sensor of `profile` detects as contact."""
    return max(MIN_CONTACT_FORCE, 5 * profile.wrench.noise[0])


def compute_min_detectable_mass(profile: Profile) -> float:
    """Return the smallest mass in kg that the wrench sensor of `profile` weighs reliably."""
    return max(MIN_DETECTABLE_WEIGHT, 1.5 * profile.wrench.noise[0]) / GRAVITY


class WrenchConditioner:
    """Computes the wrench of the environment on the tool, in the tool frame.

    It removes the offset at the start of the trial and any tool weight that the driver leaves in,
    and drops the samples that contain no reading.

    Args:
        profile: The arm and its wrench sensor.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        sensor = profile.wrench
        self._bias = np.array(sensor.bias) if any(sensor.bias) else None
        identity = np.eye(4)[None]
        self._needs_pose = sensor.axes == "base" or bool(
            profile.compute_unloaded_wrench(identity).any()
        )
        self._sensor_to_tool = profile.transform_wrench_to_tool(
            np.eye(6), identity.repeat(6, axis=0)
        )
        self._joints = self._pending_wrench = self._tare_samples = EMPTY_STREAM
        self._is_tared = False
        self.tare = np.zeros(6)
        self.has_nonfinite_sample = False
        self.max_frozen_duration_s = 0.0  # for which a noisy sensor repeated one reading
        self._last_norm, self._last_change_stamp = np.nan, np.nan

    def condition_wrench(self, wrench: Stream, joints: Stream, is_last: bool = False) -> Stream:
        """Return the conditioned samples that are ready, in N and N m.

        Args:
            wrench: A batch in the driver's frame and sign.
            joints: The joint positions of the same batch, rad.
            is_last: Whether to flush the samples that still wait for their joint positions.
        """
        wrench = self._filter_readings(wrench)
        if self._needs_pose:
            wrench = self._transform_with_poses(wrench, joints, is_last)
        elif len(wrench):
            wrench = Stream(wrench.t, wrench.values @ self._sensor_to_tool)
        if not len(wrench):
            return EMPTY_STREAM
        if self._is_tared:
            return Stream(wrench.t, wrench.values - self.tare)
        return self._estimate_tare(wrench)

    def _filter_readings(self, wrench: Stream) -> Stream:
        if not len(wrench):
            return wrench
        norms = np.abs(wrench.values) @ _ONES
        if not 0 < norms.min() <= norms.max() < np.inf:
            is_valid = np.isfinite(norms)
            self.has_nonfinite_sample |= not is_valid.all()
            if self._profile.wrench.zero_is_missing:
                is_valid &= norms > 0
            wrench, norms = Stream(wrench.t[is_valid], wrench.values[is_valid]), norms[is_valid]
        if len(wrench) and self._profile.wrench.noise[0]:
            self._measure_freezes(wrench.t, norms)
        return wrench if self._bias is None else Stream(wrench.t, wrench.values - self._bias)

    def _measure_freezes(self, t: np.ndarray, norms: np.ndarray) -> None:
        """A driver that has lost its sensor may keep publishing the last reading."""
        last_norm, change_stamp = self._last_norm, self._last_change_stamp
        if len(t) > MIN_VECTORIZED_SAMPLES and norms[0] != last_norm and np.diff(norms).all():
            self._last_norm, self._last_change_stamp = float(norms[-1]), float(t[-1])
            return
        for stamp, norm in zip(t.tolist(), norms.tolist(), strict=True):
            if norm != last_norm:
                last_norm, change_stamp = norm, stamp
            elif stamp - change_stamp > self.max_frozen_duration_s:
                self.max_frozen_duration_s = stamp - change_stamp
        self._last_norm, self._last_change_stamp = last_norm, change_stamp

    def _transform_with_poses(self, wrench: Stream, joints: Stream, is_last: bool) -> Stream:
        """Each sample waits for the joints to reach its stamp, and uses the pose before it."""
        # One NaN pose would mask the peak of its whole batch.
        is_finite = np.isfinite(joints.values).all(axis=1)
        joints = Stream(joints.t[is_finite], joints.values[is_finite])
        joints = Stream.concatenate([self._joints, joints])
        wrench = Stream.concatenate([self._pending_wrench, wrench])
        ready_count = len(wrench) if is_last or len(wrench) > MAX_PENDING_SAMPLES else 0
        if len(wrench) > ready_count and len(joints):
            ready_stamp = max(joints.t[-1], wrench.t[-1] - SYNC_TIMEOUT_S)
            ready_count = int(np.searchsorted(wrench.t, ready_stamp, "right"))
        self._pending_wrench = Stream(wrench.t[ready_count:], wrench.values[ready_count:])
        self._joints = Stream(joints.t[-MAX_JOINT_SAMPLES:], joints.values[-MAX_JOINT_SAMPLES:])
        if not ready_count or not len(joints):
            return EMPTY_STREAM
        t = wrench.t[:ready_count]
        next_indices = np.searchsorted(joints.t, t, "right")
        joint_indices = np.maximum(next_indices - 1, 0)
        poses = self._profile.chain.tool_poses(joints.values[joint_indices])
        tool_wrench = self._profile.transform_wrench_to_tool(wrench.values[:ready_count], poses)
        return Stream(t, tool_wrench - self._profile.compute_unloaded_wrench(poses))

    def _estimate_tare(self, wrench: Stream) -> Stream:
        """Until the tare is known, the first sample is used instead, so that no sample waits."""
        samples = Stream.concatenate([self._tare_samples, wrench])
        is_after_tare = samples.t >= samples.t[0] + TARE_DURATION_S
        is_after_tare |= np.arange(len(samples)) >= MAX_PENDING_SAMPLES
        self.tare = samples.values[0]
        values = wrench.values - self.tare
        if is_after_tare.any():
            count = int(is_after_tare.argmax())
            # The interquartile mean, so that an impact during the tare does not bias it.
            sorted_values = np.sort(samples.values[:count], axis=0)
            self.tare = sorted_values[count // 4 : count - count // 4].mean(axis=0)
            self._is_tared = True
            start = count - len(self._tare_samples)
            values[start:] = wrench.values[start:] - self.tare
        self._tare_samples = EMPTY_STREAM if self._is_tared else samples
        return Stream(wrench.t, values)
