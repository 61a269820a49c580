"""What a detector's result changes in an assessment, and what it cannot."""

from dataclasses import replace

import pytest

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.scoring.detectors.decision import apply_detected_outcome
from robogate_ros.scoring.detectors.detector import DetectedOutcome
from tests.monitoring.plc_cell import SEATED_TOPIC, build_spec

SPEC = build_spec()
SUCCESS, FAILURE, ABSTENTION = (DetectedOutcome(value, "why") for value in (True, False, None))


def test_success_replaces_prediction_and_keeps_violations_and_missing_evidence():
    scored = Assessment(
        "failure",
        "drop",
        needs_label=True,
        breaches=(SafetyViolation("limit", "force 70 N"),),
        unmeasured_limits={"torque": "a gap"},
    )
    result = apply_detected_outcome(SPEC, scored, SUCCESS)
    assert (result.outcome, result.failure_mode, result.needs_label) == ("success", None, False)
    assert (result.scorer_outcome, result.scorer_failure_mode) == ("failure", "drop")
    assert (result.breaches, result.unmeasured_limits) == (scored.breaches, {"torque": "a gap"})


@pytest.mark.parametrize("detected", [SUCCESS, FAILURE, ABSTENTION])
@pytest.mark.parametrize(
    "scored",
    [
        Assessment("void", void_reason="wrench stale"),
        Assessment("failure", "stop"),
        Assessment("failure", "collision", needs_label=True),
    ],
)
def test_fault_stop_and_collision_stand(scored, detected):
    assert replace(apply_detected_outcome(SPEC, scored, detected), detector_outcome=None) == scored


@pytest.mark.parametrize("scored", [Assessment("success"), Assessment("failure", "drop")])
def test_abstention_needs_label_however_confident_the_scorer_is(scored):
    result = apply_detected_outcome(SPEC, scored, ABSTENTION)
    assert result.needs_label and "why" in result.doubt and not result.is_detector_decision


@pytest.mark.parametrize(("timeout", "expected"), [({}, "success"), ({"timeout": 5}, "failure")])
def test_only_declared_timeout_outweighs_success(timeout, expected):
    scored = Assessment("failure", "timeout")
    assert apply_detected_outcome(build_spec(monitor=timeout), scored, SUCCESS).outcome == expected


@pytest.mark.parametrize(
    ("changes", "scored_mode", "expected_mode"),
    [
        ({}, None, "not_seated"),
        ({}, "drop", "drop"),
        ({}, "timeout", "not_seated"),
        ({"gate": {"failure_rates": {"drop": 0.01}}}, None, None),
        ({"detector": {"topic": SEATED_TOPIC, "failure_mode": "jam"}}, None, "jam"),
    ],
)
def test_failure_gets_most_specific_mode(changes, scored_mode, expected_mode):
    scored = Assessment("failure" if scored_mode else "success", scored_mode, termination="right")
    result = apply_detected_outcome(build_spec(**changes), scored, FAILURE)
    assert (result.failure_mode, result.termination) == (expected_mode, "early")
