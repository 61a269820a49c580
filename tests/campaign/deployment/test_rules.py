from dataclasses import replace

import numpy as np
import pytest

from robogate_ros import Campaign, Spec
from robogate_ros.campaign.deployment.certificate import Certificate
from robogate_ros.campaign.deployment.rules import Deployment
from robogate_ros.campaign.deployment_state import DeploymentState
from robogate_ros.domain.assessment import Assessment, Interval
from robogate_ros.domain.trial import SafetyViolation

CONDITIONS = {
    "friction": {"range": [0.1, 1.6], "scale": "log", "operating": [0.4, 1.6]},
    "mass": {"range": [0.05, 2.0], "operating": [0.2, 0.4]},
}
DROP = Assessment("failure", "drop")
MASS_BIAS_KG = 0.03  # measured minus true


def build_success(rng, mass=None, friction=0.8, needs_label=False, **overrides):
    mass = mass or rng.uniform(0.2, 0.4)
    measures = {
        "mass": mass + MASS_BIAS_KG + rng.normal(0, 0.005),
        "load_margin": 4 * friction / mass,
        "carry_speed": rng.uniform(0.5, 0.6),
        "cycle_time": rng.normal(4, 0.1),
    }
    return Assessment("success", needs_label=needs_label, measures=measures | overrides)


def build_certificate(seed=0, kg_per_unit=1, **overrides):
    rng = np.random.default_rng(seed)
    spec = Spec.from_dict({"conditions": CONDITIONS, "explore": {"trials": 0}} | overrides)
    campaign = Campaign.open(None, spec, seed=seed)
    while not campaign.finished:
        trial = campaign.propose()
        conditions = trial.conditions
        assessment = build_success(
            rng,
            conditions.get("mass") and conditions["mass"] * kg_per_unit,
            conditions.get("friction", 0.8),
        )
        campaign.record(trial.id, True, assessment=assessment)
    return Certificate.of(campaign)


@pytest.fixture(scope="module")
def certificate():
    return build_certificate()


@pytest.fixture
def deployment(certificate):
    return Deployment(certificate)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def record_cycles(deployment, cycles):
    return [alarm for cycle in cycles for alarm in deployment.record(cycle)]


def test_healthy_deployments_keep_go(rng):
    go_count = 0
    for seed in range(20):
        deployment = Deployment(build_certificate(seed))
        record_cycles(
            deployment, (DROP if rng.random() < 0.02 else build_success(rng) for _ in range(2000))
        )
        go_count += not deployment.state.withdrawn
    assert go_count >= 19


def test_payload_in_grams_has_the_same_bounds(rng):
    grams = {"mass": {"range": [200, 400], "unit": "g"}}
    gate = {"success_rate": 0.9} | build_region_gate(0.9, mass=[350, 400])
    certificate = build_certificate(kg_per_unit=0.001, conditions=grams, gate=gate)
    assert certificate.watched_regions[0].min_mass_kg == pytest.approx(
        0.35 + MASS_BIAS_KG, abs=0.01
    )
    deployment = Deployment(certificate)
    record_cycles(deployment, [build_success(rng, mass) for mass in (0.21, 0.3, 0.39) * 10])
    assert not deployment.state.withdrawn
    deployment.record(build_success(rng, 0.8))
    assert "payload at most 0.4 kg" in deployment.state.withdrawn


def test_failures_warn_and_then_withdraw(deployment):
    warning, withdrawal = record_cycles(deployment, [DROP] * 8)
    assert (warning.name, warning.hard) == ("success_drift", False)
    assert withdrawal.hard and "success rate at least 92%" in withdrawal.text
    assert "drop" in deployment.state.withdrawn


def test_degradation_within_the_requirement_only_warns(rng):
    deployment = Deployment(build_certificate(gate={"success_rate": 0.8, "confidence": 0.9999}))
    record_cycles(deployment, (build_success(rng) if index % 8 else DROP for index in range(400)))
    assert "success_drift" in deployment.state.warnings and not deployment.state.withdrawn


@pytest.mark.parametrize(("failure_period", "is_withdrawn"), [(8, True), (10, True), (13, False)])
def test_periodic_failures_withdraw_only_above_the_allowed_rate(
    deployment, failure_period, is_withdrawn
):
    success = Assessment("success")
    record_cycles(
        deployment, (success if index % failure_period else DROP for index in range(3000))
    )
    assert bool(deployment.state.withdrawn) == is_withdrawn


def test_void_cycles_withdraw_go(deployment):
    (alarm,) = record_cycles(deployment, [Assessment("void", void_reason="no wrench")] * 8)
    assert alarm.hard and "could not be scored (no wrench)" in alarm.text


def test_cycle_time_and_failure_rate_criteria_are_enforced(rng):
    deployment = Deployment(
        build_certificate(gate={"cycle_time": 5, "failure_rates": {"miss": 0.03}})
    )
    record_cycles(deployment, (build_success(rng, cycle_time=5.5) for _ in range(12)))
    assert "within 5 s" in deployment.state.withdrawn

    deployment = Deployment(deployment.certificate)
    miss = Assessment("failure", "miss")
    record_cycles(deployment, (build_success(rng) if index % 14 else miss for index in range(1000)))
    assert "miss rate at most 3%" in deployment.state.withdrawn


def build_region_gate(success_rate, **where):
    return {"parts": {"hard": {"where": where, "success_rate": success_rate}}}


@pytest.mark.parametrize("failing_mass", [0.22, 0.38])
def test_heaviest_payload_region_is_identified_by_measured_mass(rng, failing_mass):
    deployment = Deployment(
        build_certificate(gate={"success_rate": 0.5} | build_region_gate(0.9, mass=[0.35, 0.4]))
    )
    dropped = replace(DROP, measures={"mass": failing_mass + MASS_BIAS_KG})
    for _ in range(20):
        record_cycles(
            deployment, [dropped, *(build_success(rng, mass) for mass in (0.22, 0.3, 0.3, 0.38))]
        )
    assert ("at least 90% in hard" in deployment.state.withdrawn) == (failing_mass > 0.35)
    assert bool(deployment.state.withdrawn) == (failing_mass > 0.35)


@pytest.mark.parametrize("mark", ["hard", "easy"])
def test_any_region_is_identified_by_its_mark(rng, mark):
    deployment = Deployment(
        build_certificate(gate={"success_rate": 0.5} | build_region_gate(0.9, friction=0.4))
    )
    for _ in range(20):
        marked = replace(DROP, intervals=(Interval(mark, 0.0, 1.0),))
        record_cycles(deployment, [marked, *(build_success(rng) for _ in range(9))])
    assert ("in hard" in deployment.state.withdrawn) == (mark == "hard")


@pytest.mark.parametrize(("failure_period", "is_withdrawn"), [(3, True), (25, False)])
def test_unmarked_region_is_enforced_through_the_overall_rate(rng, failure_period, is_withdrawn):
    deployment = Deployment(
        build_certificate(gate={"success_rate": 0.6} | build_region_gate(0.95, friction=[0.4, 1.2]))
    )
    record_cycles(
        deployment, (build_success(rng) if index % failure_period else DROP for index in range(500))
    )
    assert ("at least 95% in hard" in deployment.state.withdrawn) == is_withdrawn
    assert bool(deployment.state.withdrawn) == is_withdrawn


def test_baseline_criteria_are_enforced(tmp_path, rng):
    spec = Spec.from_dict({"conditions": CONDITIONS, "explore": {"trials": 0}})
    with Campaign.open(tmp_path, spec, seed=0) as baseline:
        for trial in baseline.propose_batch(60):
            baseline.record(trial.id, True, assessment=build_success(rng))
    certificate = build_certificate(gate={"success_rate": 0.6, "baseline": str(tmp_path)})
    for cycles, reason in (
        ((build_success(rng) if index % 5 else DROP for index in range(200)), "rate at least 95%"),
        ((build_success(rng, cycle_time=4.8) for _ in range(40)), "share of successes within"),
        ((build_success(rng) for _ in range(200)), ""),
    ):
        record_cycles(deployment := Deployment(certificate), cycles)
        assert reason in deployment.state.withdrawn
        assert ("no regression" in deployment.state.withdrawn) == bool(reason)


def test_safety_violation_withdraws_immediately(deployment):
    (alarm,) = deployment.record(
        Assessment("success", breaches=(SafetyViolation("limit", "force 72 N"),))
    )
    assert alarm.hard and deployment.state.withdrawn == "cycle 1: force 72 N"


@pytest.mark.parametrize(
    ("overrides", "cycle_count", "reason"),
    [
        ({"mass": 0.5}, 1, "payload at most 0.4 kg"),
        ({"mass": 0.43}, 12, "payload at most 0.4 kg"),
        ({"mass": 0.1}, 1, "payload at least 0.2 kg"),
        ({"carry_speed": 0.8}, 1, "carry speed at most 0.59"),
        ({"carry_speed": 0.63}, 12, "carry speed at most 0.59"),
    ],
)
def test_conditions_outside_the_certified_range_withdraw(
    deployment, rng, overrides, cycle_count, reason
):
    record_cycles(deployment, (build_success(rng, **overrides) for _ in range(cycle_count)))
    assert reason in deployment.state.withdrawn


@pytest.mark.parametrize("mass", [0.2, 0.4])
def test_range_bounds_are_accepted_despite_sensor_bias(deployment, rng, mass):
    record_cycles(deployment, (build_success(rng, mass) for _ in range(1000)))
    assert not deployment.state.withdrawn


def test_dropped_object_is_not_checked_against_the_lower_mass_bound(deployment):
    assert not deployment.record(Assessment("failure", "drop", measures={"mass": 0.05}))


def test_catalogue_narrows_the_certified_masses():
    bounds = build_certificate(catalogue=[{"mass": 0.25}, {"mass": 0.3}, {"mass": 1.5}]).bounds
    assert [bound.certified_value for bound in bounds if bound.measure == "mass"] == [0.3, 0.25]


def test_undeclared_mass_is_bounded_by_the_largest_measured(rng):
    deployment = Deployment(build_certificate(conditions={"item": {"choices": ["a", "b"]}}))
    assert not deployment.record(build_success(rng, 0.39))
    assert "payload at most" in deployment.record(build_success(rng, 0.7))[0].text


def test_load_margins_are_scaled_to_the_assumed_friction(certificate):
    assert certificate.assumed_conditions == {"friction": pytest.approx(0.8)}
    margins = certificate.margin_samples["load_margin"]
    assert 3.2 / 0.4 <= min(margins) < max(margins) <= 3.2 / 0.2


@pytest.mark.parametrize(
    ("overrides", "name"),
    [({"load_margin": 2.0}, "load_margin_drift"), ({"needs_label": True}, "doubt_drift")],
)
def test_margin_drift_warns_once_and_ends_with_its_cause(deployment, rng, overrides, name):
    (alarm,) = record_cycles(deployment, (build_success(rng, **overrides) for _ in range(20)))
    assert (alarm.name, alarm.hard) == (name, False)
    record_cycles(deployment, (build_success(rng) for _ in range(100)))
    assert not deployment.state.warnings and not deployment.state.withdrawn


def test_withdrawal_persists_through_successes_until_cleared(deployment, rng):
    record_cycles(deployment, [DROP] * 8 + [build_success(rng) for _ in range(200)])
    assert deployment.state.withdrawn
    deployment.clear_withdrawal()
    assert not deployment.state.withdrawn


def test_clear_resets_the_detector_and_a_persistent_fault_withdraws_again(deployment):
    record_cycles(deployment, [DROP] * 8)
    deployment.clear_withdrawal()
    assert not deployment.record(DROP)
    record_cycles(deployment, [DROP] * 8)
    assert deployment.state.withdrawals == 2


def test_restart_and_redundant_clear_lose_no_evidence(certificate, rng):
    uninterrupted, stored = Deployment(certificate), "{}"
    while not uninterrupted.state.withdrawn:
        cycle = DROP if rng.random() < 0.25 else build_success(rng)
        restarted = Deployment(certificate, DeploymentState.model_validate_json(stored))
        restarted.clear_withdrawal()
        assert restarted.record(cycle) == uninterrupted.record(cycle)
        stored = restarted.state.model_dump_json()
    assert DeploymentState.model_validate_json(stored) == uninterrupted.state


@pytest.mark.parametrize(("period", "is_withdrawn"), [(100, False), (3, False), (1, True)])
def test_go_is_withdrawn_if_most_cycles_would_need_a_label(deployment, period, is_withdrawn):
    for index in range(1000):
        deployment.record(Assessment("success", needs_label=not index % period, doubt="no weight"))
    assert ("cannot confirm" in deployment.state.withdrawn) == is_withdrawn
    assert ("no weight" in deployment.state.withdrawn) == is_withdrawn


@pytest.mark.parametrize(
    ("is_marked", "failure_period", "is_withdrawn"),
    [(False, 33, True), (True, 33, False), (False, 2000, False)],
)
def test_failures_count_against_a_small_region_unless_the_cell_marks_it(
    is_marked, failure_period, is_withdrawn
):
    conditions = {"shape": {"choices": ["box", "vial"], "weights": [97, 3]}}
    gate = {"parts": {"vials": {"where": {"shape": ["vial"]}, "success_rate": 0.9}}}
    deployment = Deployment(build_certificate(conditions=conditions, gate=gate))
    marked_success = Assessment("success", intervals=(Interval("vials", 0.0, 1.0),))
    for number in range(1, 4000):
        is_in_region = is_marked and number % 33 == 7
        success = marked_success if is_in_region else Assessment("success")
        deployment.record(success if number % failure_period else DROP)
    assert ("never published 'vials'" in deployment.state.withdrawn) == is_withdrawn
    assert bool(deployment.state.withdrawn) == is_withdrawn
