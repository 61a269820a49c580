"""The forms of `cycle` and `success_detector` in a spec."""

import pytest

from robogate_ros import Spec
from robogate_ros.domain.errors import BadInput

CONDITIONS = {"conditions": {"mass": {"range": [0.1, 1]}}}


@pytest.mark.parametrize(
    "section",
    [
        {"topic": "/plc/seated"},
        {"topic": "io", "field": "digital_in_states[3].state", "mode": "event", "timeout": 0},
        {"topic": "/status", "field": "status", "values": [1, True, "ok", 0.5]},
        {"object": "detector.py:SeatedDetector"},
    ],
)
def test_detector_section_survives_serialization(section):
    spec = Spec.from_dict(CONDITIONS | {"success_detector": section})
    assert Spec.from_dict(spec.to_dict()) == spec
    assert section.items() <= spec.to_dict()["success_detector"].items()


@pytest.mark.parametrize(
    ("section", "expected_error"),
    [
        ({"topic": "/plc seated"}, "success_detector.topic: should be a ROS name"),
        ({"topic": "/a", "field": "states[3"}, "should be a path"),
        ({"topic": "/a", "field": "states[-1]"}, "should be a path"),
        ({"topic": "/a", "field": "a..b"}, "should be a path"),
        ({"topic": "/a", "values": [1], "threshold": 1}, "keep one"),
        ({"topic": "/a", "values": []}, "at least 1"),
        ({"topic": "/a", "mode": "edge"}, "'level' or 'event'"),
        ({"topic": "/a", "object": "a.py:B"}, "unknown key 'topic'"),
        ({"object": "detector.py"}, "file.py:Name"),
        ({}, "topic: this key is required"),
    ],
)
def test_invalid_detector_section_is_refused(section, expected_error):
    with pytest.raises(BadInput, match=expected_error):
        Spec.from_dict(CONDITIONS | {"success_detector": section})


@pytest.mark.parametrize("changes", [{}, {"field": "data"}, {"invert": True}])
def test_detector_that_reads_the_cycle_signal_is_refused(changes):
    cycle = {"topic": "/busy"}
    with pytest.raises(BadInput, match="every cycle would be a success"):
        Spec.from_dict(CONDITIONS | {"cycle": cycle, "success_detector": cycle | changes})


@pytest.mark.parametrize("changes", [{"field": "pins[3]"}, {"values": [2]}])
def test_detector_may_share_the_topic_of_the_cycle_signal(changes):
    cycle = {"topic": "/io", "field": "pins[2]", "values": [1]}
    spec = Spec.from_dict(CONDITIONS | {"cycle": cycle, "success_detector": cycle | changes})
    assert spec.success_detector.topic == spec.cycle.topic
