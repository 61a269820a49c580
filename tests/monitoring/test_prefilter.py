import math
import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros.domain.robot import load_profile
from robogate_ros.monitoring.prefilter import WrenchPrefilter

PROFILE = load_profile("ur5e")
WRENCHES = st.tuples(*[st.floats(-50, 50)] * 3, *[st.floats(-5, 5)] * 3)


def serialize_wrench(wrench):
    return b"header" + struct.pack("<6d", *wrench)


@given(WRENCHES, WRENCHES, st.floats(1, 100), st.floats(0.1, 10))
def test_prefilter_has_no_false_negative(before, after, force_margin, torque_margin):
    sensor = PROFILE.wrench.model_copy(update={"xyz": (0.02, 0, 0), "rpy": (0.3, 0, 1)})
    profile = replace(PROFILE, wrench=sensor)
    poses = np.tile(np.eye(4), (2, 1, 1))
    tool_wrenches = profile.transform_wrench_to_tool(np.array([before, after]), poses)
    norms = np.linalg.norm(tool_wrenches.reshape(2, 2, 3), axis=2)
    prefilter = WrenchPrefilter(profile)
    prefilter.set_last_scored(serialize_wrench(before))
    assert not prefilter.may_exceed_limit([serialize_wrench(before)], force_margin, torque_margin)
    if (norms[1] > norms[0] + [force_margin, torque_margin]).any():
        assert prefilter.may_exceed_limit([serialize_wrench(after)], force_margin, torque_margin)


@pytest.mark.parametrize("payload", [b"", serialize_wrench([math.nan] * 6)])
def test_prefilter_passes_an_unreadable_message(payload):
    prefilter = WrenchPrefilter(PROFILE)
    prefilter.set_last_scored(bytes(48))
    assert prefilter.may_exceed_limit([payload], 10, 1)
