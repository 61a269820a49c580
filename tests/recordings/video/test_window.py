"""Relating the time axis of a trial to receipts and stamps."""

import struct

import numpy as np
import pytest

from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.video.window import RecordingWindow, WindowTracker


def add_tick(tracker, t, stamp_s, received_s):
    payload = b"\0\1\0\0" + struct.pack("<II", stamp_s, 0)
    batch = RawBatch("/joints", layouts.JOINT_STATE, [payload], [received_s * 10**9])
    signals = Signals(joints=Stream(np.array([t], float), np.zeros((1, 6))))
    tracker.add_signals(signals, [batch], "/joints")


def test_window_uses_only_the_ticks_since_the_origin_was_reset():
    tracker = WindowTracker()
    assert tracker.get_window(0.0, 1.0) is None
    for index, t in enumerate([0, 1, 2, 3, 1, 2, 3]):
        add_tick(tracker, t, 100 + index, 500 + index)
    assert tracker.get_window(0.5, 3.0) == RecordingWindow(
        503_500_000_000, 506_000_000_000, 2.5, 103_500_000_000
    )


def test_fast_simulator_uses_its_own_stamps_or_else_scaled_receipts():
    window = RecordingWindow(500 * 10**9, 502 * 10**9, 10.0, 100 * 10**9)
    received_ns = [500 * 10**9, 501 * 10**9, 502 * 10**9]
    simulated_stamps_ns = [100 * 10**9, 102 * 10**9, 110 * 10**9]
    assert window.compute_times(simulated_stamps_ns, received_ns) == pytest.approx([0, 2, 10])
    assert window.compute_times(received_ns, received_ns) == pytest.approx([0, 5, 10])
