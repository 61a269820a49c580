"""The evidence that a success needs: measured limits, valid measures and an arm that moved."""

import math

import numpy as np
import pytest

from robogate_ros import BadInput, Campaign
from robogate_ros.campaign.labels import apply_label
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.domain.assessment import Alarm, Assessment, Interval

FORCE_LIMIT = {"force": 60}
PHASE_LIMITS = {"phases": {"carry": {"x": 20, "rz": 2}}}
WRENCH_DROPOUT = Assessment(
    "void",
    measures={"peak_force": 5.0},
    has_moved=True,
    unmeasured_limits={"force": "the wrench was missing for 1.20 s"},
)


@pytest.fixture
def open_campaign(make_spec):
    def open_with_limits(limits=FORCE_LIMIT, directory=None, **overrides):
        spec = make_spec(limits=limits, evidence="hardware", **overrides)
        return Campaign.open(directory, spec, seed=0)

    return open_with_limits


def store_unvalidated_successes(campaign, count, attachment=None, **fields):
    """Append successes as release 0.2.0 stored them, without any validation."""
    fields = {"state": "finished", "outcome": "success"} | fields
    for trial in campaign.propose_batch(count):
        campaign.state.append_records(StoreRecord("finished", trial.id, fields, attachment))


@pytest.mark.parametrize(
    ("limits", "details", "message"),
    [
        (FORCE_LIMIT, {"success": True}, r"peak_force \(N\) for limits.force; got no measures"),
        (FORCE_LIMIT, {"assessment": Assessment("success")}, "peak_force"),
        ({"force": 60, "torque": 5}, {"success": True, "measures": {"peak_force": 1}}, "torque"),
        (PHASE_LIMITS, {"success": True, "measures": {"peak_force": 1}}, "limits.phases"),
        (
            PHASE_LIMITS,
            {"success": True, "measures": {"peak_force": 21, "peak_torque": 1}},
            "limits.phases",
        ),
    ],
)
def test_success_without_a_limit_measure_is_refused(open_campaign, limits, details, message):
    campaign = open_campaign(limits)
    trial = campaign.propose()
    with pytest.raises(BadInput, match=message):
        campaign.record(trial.id, **details)
    assert campaign.trial(trial.id).is_pending


@pytest.mark.parametrize(
    ("limits", "measures"),
    [
        (FORCE_LIMIT, {"peak_force": np.float32(60), "grip_force": 80, "mean_force": 3}),
        (FORCE_LIMIT, {"peak_force": 5, "offset_x": -0.002, "max_torque": 9, "time": 4}),
        (PHASE_LIMITS, {"violation": 0}),
        (PHASE_LIMITS, {"peak_force": 20, "peak_torque": 2}),
    ],
)
def test_measured_limits_give_go(open_campaign, run_to_completion, limits, measures):
    verdict = run_to_completion(
        open_campaign(limits), lambda _: {"success": True, "measures": measures}
    )
    assert (verdict.decision, verdict.success.good, verdict.success.unknown) == ("GO", 44, 0)


def test_failure_needs_no_measures_until_it_is_corrected_to_a_success(open_campaign):
    campaign = open_campaign()
    trial = campaign.record(campaign.propose().id, False)
    with pytest.raises(BadInput, match="peak_force"):
        apply_label(campaign, trial.id, True, None, "wrong key")
    apply_label(campaign, trial.id, True, None, "wrong key", {"peak_force": 12})
    assert campaign.trial(trial.id).success is True


@pytest.mark.parametrize("success", [True, False, None])
def test_measure_in_a_label_is_checked_against_its_limit(open_campaign, success):
    campaign = open_campaign()
    trial = campaign.record(campaign.propose().id)
    apply_label(campaign, trial.id, success, None, "", {"peak_force": 61})
    assert campaign.verdict().decision == "NO_GO"


@pytest.mark.parametrize(
    ("name", "expected_name"),
    [
        *((name, "peak_force") for name in ("max_force", "force", "peakForce", "Fmax")),
        *((name, "peak_force") for name in ("peak force (N)", "peak_froce", "PEAK_FORCE")),
        *((name, "peak_torque") for name in ("torque_max_nm", "peak_moment")),
        *((name, "cycle_time") for name in ("cycle_time_s", "duration", "cycletime")),
    ],
)
def test_alias_of_a_checked_measure_is_refused(open_campaign, name, expected_name):
    campaign = open_campaign({"force": 60, "torque": 5}, gate={"cycle_time": 6})
    measures = {"peak_force": 1, "peak_torque": 1, name: 150}
    for details in ({"measures": measures}, {"assessment": Assessment("void", measures=measures)}):
        with pytest.raises(BadInput, match=f"reads '{expected_name}'"):
            campaign.record(campaign.propose().id, False, **details)


@pytest.mark.parametrize("name", ["peak_force", "cycle_time", "load_margin"])
@pytest.mark.parametrize("value", [-1.0, math.nan, math.inf, "5", None, True, [1.0], 10**400])
def test_invalid_measure_is_refused(open_campaign, name, value):
    campaign = open_campaign({})
    trial = campaign.propose()
    with pytest.raises(BadInput, match=f"the measure {name} should be"):
        campaign.record(trial.id, False, measures={name: value})
    with pytest.raises(BadInput, match=f"the measure {name} should be"):
        campaign.void(trial.id, "", Assessment("void", measures={name: value}))


@pytest.mark.parametrize(
    "assessment",
    [
        Assessment("Success"),
        Assessment("success", termination="on time"),
        Assessment("success", alarms=(Alarm(math.nan, "drop", ""),)),
        Assessment("success", alarms=(Alarm(1.0, "force", "", hard=True),)),
        Assessment("success", intervals=(Interval("grasp", 0, math.inf),)),
        Assessment("success", intervals=(Interval("grasp", 0, 1, {"force": math.nan}),)),
    ],
)
def test_malformed_assessment_is_refused(open_campaign, assessment):
    campaign = open_campaign({})
    with pytest.raises(BadInput, match=r"unknown|finite|hard alarm"):
        campaign.record(campaign.propose().id, assessment=assessment)


@pytest.mark.parametrize(
    ("limits", "measures", "text"),
    [
        (FORCE_LIMIT, {"peak_force": 150}, "force 150 N over the limit of 60 N"),
        ({"torque": 5}, {"peak_torque": 6}, "torque 6 N m over the limit of 5 N m"),
        (PHASE_LIMITS, {"violation": 0.25}, "a phase limit exceeded by 25%"),
    ],
)
def test_measure_in_an_assessment_is_checked_even_if_overridden(
    open_campaign, limits, measures, text
):
    campaign = open_campaign(limits)
    campaign.record(
        campaign.propose().id,
        assessment=Assessment("success", measures=measures),
        measures=dict.fromkeys(measures, 0),
    )
    verdict = campaign.verdict()
    assert verdict.decision == "NO_GO"
    assert text in verdict.summary


@pytest.mark.parametrize(
    ("assessment", "reason"),
    [
        (WRENCH_DROPOUT, "the wrench was missing for 1.20 s"),
        (Assessment("void", measures={"peak_force": 5.0}), "the signals had a fault"),
        (Assessment("failure", measures={"peak_force": 5.0}, has_moved=False), "did not move"),
    ],
)
def test_no_label_or_correction_replaces_missing_evidence(open_campaign, assessment, reason):
    campaign = open_campaign()
    campaign.record(campaign.propose().id, True, assessment=assessment)
    campaign.void(voided_id := campaign.propose().id, "", assessment)
    campaign.correct(voided_id, True, "it looked fine")
    verdict = campaign.verdict()
    assert (verdict.success.good, verdict.success.unknown) == (0, 2)
    assert "2 successes count as unknown" in verdict.summary
    assert reason in verdict.summary


def test_measure_from_another_sensor_replaces_the_scorers_dropout(open_campaign):
    campaign = open_campaign()
    trial = campaign.record(campaign.propose().id, True, assessment=WRENCH_DROPOUT)
    assert trial.success is None
    campaign.correct(trial.id, True, "from the load cell's log", measures={"peak_force": 5.0})
    verdict = campaign.verdict()
    assert verdict.success.good == 1
    assert "unknown" not in verdict.summary


@pytest.mark.parametrize(
    ("fields", "decision"),
    [
        ({"measures": {"peak_force": 5}}, "GO"),
        ({}, "UNDECIDED"),
        ({"measures": {"max_force": 150}}, "UNDECIDED"),
        ({"measures": {"peak_force": -150}}, "UNDECIDED"),
        ({"measures": {"peak_force": 5}, "monitor_outcome": "void"}, "UNDECIDED"),
        ({"measures": {"peak_force": 150}, "monitor_outcome": "success"}, "NO_GO"),
    ],
)
def test_stored_successes_are_checked_on_replay(open_campaign, fields, decision):
    campaign = open_campaign()
    store_unvalidated_successes(campaign, 44, **fields)
    verdict = campaign.verdict()
    expected_status = {"GO": "pass", "UNDECIDED": "undecided", "NO_GO": "fail"}[decision]
    assert (verdict.decision, verdict.criteria[-1].status) == (decision, expected_status)
    assert ("--measure" in verdict.summary) == (decision == "UNDECIDED")


def test_stored_nan_and_negative_cycle_time_are_unknown(open_campaign):
    campaign = open_campaign({}, gate={"cycle_time": 6})
    assessment = Assessment("success", measures={"load_margin": math.nan, "mass": 0.2})
    store_unvalidated_successes(campaign, 2, assessment, measures={"cycle_time": -30})
    assert campaign.assessment(1).measures == {"mass": 0.2}
    assert campaign.verdict().criteria[1].unknown == 2


def test_verdict_names_the_missing_input_of_a_criterion(open_campaign):
    campaign = open_campaign({}, gate={"cycle_time": 6, "termination_rate": 0.9})
    campaign.record(campaign.propose().id, True)
    summary = campaign.verdict().summary
    assert "For cycle_time, 1 success lacks a cycle time" in summary
    assert "For termination_rate, 1 success lacks a termination" in summary
