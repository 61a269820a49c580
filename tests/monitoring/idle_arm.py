"""Synthetic signals of an arm at rest."""

import math
from itertools import pairwise

import numpy as np

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec

PROFILE = load_profile("ur5e")
SPEC = Spec.from_dict({"conditions": {"mass": {"range": [0.1, 1]}}, "limits": {"force": 30}})


def build_idle_signals(start_time, end_time, force=0.0, rate_hz=50):
    """`force` is along the sensor's x axis, in N: a number, or a function of the timestamps."""
    t = np.arange(round(start_time * rate_hz), round(end_time * rate_hz)) / rate_hz
    wrench = np.zeros((len(t), 6))
    wrench[:, 0] = force(t) if callable(force) else force
    return Signals(joints=Stream(t, np.tile(PROFILE.home, (len(t), 1))), wrench=Stream(t, wrench))


def split_into_chunks(signals, duration_s):
    boundaries = np.arange(signals.joints.t[0], signals.joints.t[-1], duration_s)[1:]
    return [signals.between(*interval) for interval in pairwise([-math.inf, *boundaries, math.inf])]
