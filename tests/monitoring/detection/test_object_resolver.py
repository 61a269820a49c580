"""A Python detector in its worker process."""

import time
from functools import partial

import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.monitoring.events import AlarmRaised, TrialEnded
from tests.monitoring.plc_cell import (
    add_push,
    build_cell_signals,
    build_spec,
    format_outcomes,
    open_monitor,
    score_cycles,
)

DETECTOR_SOURCE = """
import os, time
import numpy as np
from robogate_ros.scoring.detectors.detector import DetectedOutcome

class Scripted:
    def detect_outcome(self, episode):
        return eval(episode.images["expression"])

class Blocked:
    def detect_outcome(self, episode):
        time.sleep(600)

class Incomplete:
    pass
"""
RESULTS = [
    ("episode.signals.joints.t[0] == 0 and 1.9 < episode.duration <= 2", "S", "returned True"),
    ("np.bool_(episode.conditions['mass'] > 1)", "F", "returned False"),
    ("DetectedOutcome(False, 'it is tilted', 'misalignment')", "F", "it is tilted"),
    ("None", "?", "returned None"),
    ("1 / 0", "?", "ZeroDivisionError"),
    ("'failure'", "?", "got 'failure'"),
    ("0.7", "?", "got 0.7"),
    ("DetectedOutcome(1)", "?", "got 1"),
    ("DetectedOutcome(False, '', 'tilted')", "?", "unknown failure mode"),
    ("DetectedOutcome(False, '', 'collision')", "?", "none of collision, stop"),
    ("os._exit(3)", "?", "exit code 3"),
    ("True", "S", "returned True"),
]


@pytest.fixture
def build_detector_spec(tmp_path):
    (tmp_path / "detector.py").write_text(DETECTOR_SOURCE)

    def build_with_detector(name, timeout=60, **changes):
        section = {"object": f"{tmp_path}/detector.py:{name}", "timeout": timeout}
        return build_spec(section, **changes)

    return build_with_detector


def test_only_a_boolean_result_decides(build_detector_spec):
    loaders = (partial(dict, expression=expression) for expression, _, _ in RESULTS)
    assessments = score_cycles(
        build_detector_spec("Scripted"),
        build_cell_signals(len(RESULTS)),
        get_image_loader=lambda event: next(loaders),
    )
    assert format_outcomes(assessments) == "".join(letter for _, letter, _ in RESULTS)
    for assessment, (_, _, text) in zip(assessments, RESULTS, strict=True):
        assert text in (assessment.doubt or assessment.cause)
    assert [item.failure_mode for item in assessments[:3]] == [None, "not_seated", "misalignment"]


def test_blocked_detector_is_unknown_after_its_timeout(build_detector_spec):
    (assessment,) = score_cycles(build_detector_spec("Blocked", 0.05), build_cell_signals(1))
    assert assessment.needs_label and "did not return within 0.05 s" in assessment.doubt


def test_blocked_detector_does_not_hold_back_a_live_alarm(build_detector_spec):
    with open_monitor(build_detector_spec("Blocked", 600, limits={"force": 30})) as monitor:
        monitor.enable_real_time(time.monotonic)
        events = monitor.process_signals(add_push(build_cell_signals(5), 22))
        assert "force" in [event.alarm.name for event in events if isinstance(event, AlarmRaised)]
        assert not any(isinstance(event, TrialEnded) for event in events)
        assessments = [event.assessment for event in monitor.abandon_outcomes("shutdown")]
    assert "3 cycles behind" in assessments[3].doubt and assessments[4].breaches


@pytest.mark.parametrize(
    ("name", "expected_error"),
    [("Missing", "cannot load .*AttributeError"), ("Incomplete", "no method detect_outcome")],
)
def test_detector_that_cannot_load_is_refused(build_detector_spec, name, expected_error):
    with pytest.raises(BadInput, match=expected_error):
        score_cycles(build_detector_spec(name), build_cell_signals(1))
