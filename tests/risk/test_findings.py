import re

import numpy as np
import pytest
import yaml
from scipy.special import expit

from robogate_ros import BadInput, RiskModel, Spec
from robogate_ros.risk.box_search import BoxSearch
from robogate_ros.risk.findings import summarise
from robogate_ros.risk.inference.sampling import sample_evaluation_points, sample_latin_hypercube
from tests.risk.grasp_problem import (
    CONDITIONS,
    build_spec,
    compute_success_probability,
    sample_trials,
)


@pytest.fixture(scope="module")
def findings(fitted_model):
    return summarise(fitted_model)


def test_sobol_indices_match_the_true_variance_fractions(fitted_model, findings):
    base, alternative = np.split(sample_evaluation_points(fitted_model.space, 40_000), 2)
    p = compute_success_probability(base)
    for index in findings.importance:
        column, resampled = fitted_model.space.names.index(index.conditions[0]), base.copy()
        resampled[:, column] = alternative[:, column]
        expected = np.mean((p - compute_success_probability(resampled)) ** 2) / 2 / p.var()
        assert index.share == pytest.approx(expected, abs=0.07)
    assert set(findings.interactions[0].conditions) == {"friction", "mass"}


def test_danger_zones_have_low_success_and_cover_most_failures(fitted_model, findings):
    space, zones = fitted_model.space, findings.danger_zones
    points = sample_evaluation_points(space)
    true_p = compute_success_probability(points)
    for zone in zones:
        is_inside = space.is_in_region(points, zone.limits)
        assert true_p[is_inside].mean() == pytest.approx(zone.p_success, abs=0.05)
        assert zone.p_success < 0.35
        assert is_inside.mean() == pytest.approx(zone.share, abs=0.02)
    is_covered = space.is_in_any_region(points, [zone.limits for zone in zones])
    assert is_covered[true_p < 0.5].mean() > 0.8
    pattern = r"friction below [\d.]+ with mass above [\d.]+ kg"
    assert any(re.fullmatch(pattern, zone.text) and zone.failure_mode == "drop" for zone in zones)


def test_estimated_misclassified_fraction_is_near_the_true_one(fitted_model, findings):
    points = sample_evaluation_points(fitted_model.space)
    true_side = compute_success_probability(points) > 0.5
    expected = np.mean((fitted_model.p_success(points) > 0.5) != true_side)
    assert findings.misjudged == pytest.approx(expected, abs=0.008)
    assert findings.settled


def test_failure_mode_zones_locate_each_mode(findings):
    regions = {zone.failure_mode: zone.limits for zone in findings.failure_modes}
    assert regions["miss"]["shape"] == ["ball"]
    assert regions["drop"]["mass"][0] > 0.1


def test_operating_yaml_is_a_valid_spec_that_meets_the_requirement(findings):
    spec = Spec.from_dict(yaml.safe_load(findings.operating_yaml))
    points = spec.space.sample_operating(np.random.default_rng(0), 4000)
    assert 0.93 < compute_success_probability(points).mean() < 0.98
    assert findings.operating.share > 0.2
    assert spec.conditions["grip_force"] == 20
    assert "obstacles" not in findings.operating.limits


def test_operating_zone_is_none_for_an_unreachable_requirement(fitted_model):
    assert summarise(fitted_model, required=0.9995).operating is None


def test_box_search_recovers_a_known_box():
    space = build_spec().space
    points = sample_evaluation_points(space)
    expected = {"mass": [0.2, 1.0], "obstacles": [2, 3], "shape": ["ball"]}
    search = BoxSearch(space, points)
    box = search.find_best_box(np.where(space.is_in_region(points, expected), 1, -1.0))
    assert search.to_region(box) == expected


def test_closed_form_recovers_the_equation_of_the_robogate_paper():
    conditions = {name: CONDITIONS[name] for name in ("friction", "mass")}
    spec = Spec.from_dict({"conditions": conditions | {"idle": {"range": [0, 1]}}})
    rng = np.random.default_rng(0)
    matrix = sample_latin_hypercube(spec.space, 20_000, rng)
    friction, mass, _ = matrix.T
    p = expit(-1.469 + 3.691 * friction - 0.419 * mass - 1.4 * friction * mass)
    model = RiskModel.fit(spec, matrix, rng.random(len(p)) < p)

    closed_form = summarise(model).closed_form

    expected = {"constant": -1.469, "friction": 3.691, "mass": -0.419, "friction * mass": -1.4}
    assert [term.name for term in closed_form.terms] == list(expected)
    for term in closed_form.terms:
        assert abs(term.coefficient - expected[term.name]) < 0.75 * (term.high - term.low) < 0.6
    boundary = closed_form.boundary
    match = re.fullmatch(
        r"friction\* = \((\S+) \+ (\S+) mass\) / \((\S+) - (\S+) mass\)", boundary.equation
    )
    assert list(map(float, match.groups())) == pytest.approx([1.469, 0.419, 3.691, 1.4], rel=0.2)
    # The paper's boundary leaves the range of friction at 1.41 kg, and has its pole at 2.64 kg.
    assert boundary.valid == {"mass": pytest.approx([0.05, 1.35], abs=0.16)}
    assert "pole at mass 2." in boundary.validity
    assert boundary.safe_side == "above"
    assert closed_form.agreement > 0.97
    with pytest.raises(BadInput, match="no boundary along idle; solve for one of: friction, mass"):
        summarise(model, solve_for="idle")


def test_sim_to_real_gap_is_located_only_where_hardware_differs(fitted_model):
    def compute_hardware_probability(matrix):
        return compute_success_probability(matrix) * np.where(matrix[:, 2] >= 4, 0.05, 1)

    def find_gaps(probability):
        trials = sample_trials(fitted_model.spec, 120, probability)
        rows = [trial.conditions for trial in trials]
        successes = [trial.success for trial in trials]
        return summarise(RiskModel.fit(fitted_model.spec, rows, successes, prior=fitted_model)).gaps

    largest_gap = find_gaps(compute_hardware_probability)[0]
    assert largest_gap.limits["obstacles"] == [4, 5]
    assert largest_gap.p_real < 0.3 < 0.5 < largest_gap.p_sim
    assert find_gaps(compute_success_probability) == []


@pytest.mark.parametrize("trial_count", [0, 25])
def test_findings_have_no_danger_zone_without_failures(trial_count):
    spec = build_spec()
    points = sample_evaluation_points(spec.space, trial_count)
    findings = summarise(RiskModel.fit(spec, points, [True] * trial_count))
    assert (findings.danger_zones, findings.closed_form, findings.interactions) == ([], None, [])
    assert findings.lines()[0].startswith("Every trial succeeded" if trial_count else "No trial")
