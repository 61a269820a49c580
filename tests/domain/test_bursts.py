"""Stamps that come in bursts, against the true sample times."""

import numpy as np
import pytest

from robogate_ros.domain.bursts import BurstRespacer
from robogate_ros.domain.robot import load_profile
from tests.recordings.driver_messages import EPOCH_NS, NS_PER_MS, DriverMessageLog


def build_burst_stamps(true_ms, spacing_ms, jitter_ms=0.0):
    """Each sample is stamped at the next delivery, 0.04 ms after the one before it."""
    deliveries_ms = np.arange(0.3, true_ms[-1] + 2 * spacing_ms, spacing_ms)
    deliveries_ms += np.random.default_rng(0).uniform(0, jitter_ms, len(deliveries_ms))
    bursts = deliveries_ms.searchsorted(true_ms)
    return deliveries_ms[bursts] + 0.04 * (np.arange(len(bursts)) - bursts.searchsorted(bursts))


def respace_stamps(stamps_ms, values=None, split_indices=()):
    stamps_ns = EPOCH_NS + np.rint(stamps_ms * NS_PER_MS).astype(np.int64)
    values = np.arange(len(stamps_ns))[:, None] if values is None else values
    respacer = BurstRespacer(500)
    batches = zip(np.split(stamps_ns, split_indices), np.split(values, split_indices), strict=True)
    times_ns = np.concatenate([respacer.respace_times(*batch) for batch in batches])
    return (times_ns - EPOCH_NS) / NS_PER_MS


@pytest.mark.parametrize(
    ("period_ms", "spacing_ms", "jitter_ms"), [(2, 45, 0), (2, 45, 4), (2, 16, 0), (8, 45, 2)]
)
def test_bursts_are_respaced_to_the_true_period_for_any_batching(period_ms, spacing_ms, jitter_ms):
    true_ms = np.arange(0, 6000, period_ms)
    stamps_ms = build_burst_stamps(true_ms, spacing_ms, jitter_ms)
    times_ms = respace_stamps(stamps_ms)
    assert (np.diff(times_ms) > 0).all() and (times_ms <= stamps_ms + 1e-6).all()
    errors_ms = (times_ms - true_ms)[true_ms > 2000]
    assert np.ptp(stamps_ms - true_ms) > spacing_ms / 2 and abs(errors_ms).max() < period_ms + 1
    assert abs(np.diff(errors_ms)).max() < 0.15 * period_ms
    split_indices = np.unique(np.random.default_rng(1).integers(1, len(true_ms), 400))
    np.testing.assert_array_equal(respace_stamps(stamps_ms, None, split_indices), times_ms)


def test_times_recover_after_lost_messages_and_a_gap_is_kept():
    true_ms = np.arange(0, 8000, 2)
    stamps_ms = build_burst_stamps(true_ms, 45)
    is_received = ~((abs(true_ms - 1000) < 40) | (abs(true_ms - 5000) < 400))
    times_ms, true_ms = respace_stamps(stamps_ms[is_received]), true_ms[is_received]
    assert abs(times_ms - true_ms)[(true_ms > 1200) & (true_ms < 4600)].max() < 12
    assert np.diff(times_ms).max() > 750


def test_jitter_and_a_single_burst_leave_the_stamps_unchanged():
    stamps_ms = np.arange(0, 2000, 2.0) + np.random.default_rng(0).uniform(0, 1.9, 1000)
    stamps_ms[500:520] = stamps_ms[519] - 0.04 * np.arange(20)[::-1]
    np.testing.assert_allclose(respace_stamps(stamps_ms), stamps_ms, atol=1e-6)


def test_loop_that_catches_up_with_repeated_samples_keeps_its_stamps():
    stamps_ms = build_burst_stamps(np.arange(0, 1000, 2), 16)
    values = np.floor(stamps_ms / 16)[:, None]
    np.testing.assert_allclose(respace_stamps(stamps_ms, values), stamps_ms, atol=1e-6)


def test_assembler_respaces_the_joints_and_the_wrench_alike():
    message_log, true_ms = DriverMessageLog(load_profile("ur3e")), np.arange(0, 900, 2)
    for time_ms, stamp_ms in zip(true_ms, build_burst_stamps(true_ms, 45), strict=True):
        message_log.add_joint_state(stamp_ms, message_log.profile.home + time_ms / 1000)
        message_log.add_wrench(stamp_ms, [time_ms, 0, 0, 0, 0, 0])
    signals = message_log.assemble_signals([100, 333])
    np.testing.assert_array_equal(signals.joints.t, signals.wrench.t)
    np.testing.assert_allclose(np.diff(signals.joints.t[200:]), 0.002, rtol=0.2)
