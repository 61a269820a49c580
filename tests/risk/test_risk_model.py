import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from robogate_ros import BadInput, RiskModel, Spec
from robogate_ros.risk.failure_map import compute_failure_map
from robogate_ros.risk.inference.sampling import sample_evaluation_points
from robogate_ros.risk.validation import cross_validate
from tests.risk.grasp_problem import (
    build_spec,
    compute_hold_probability,
    compute_success_probability,
    sample_trials,
)

EASY_CONDITIONS = {"friction": 1.0, "mass": 0.1, "obstacles": 1, "shape": "box"}
UNIT_SQUARE = Spec.from_dict({"conditions": {"a": {"range": [0, 1]}, "b": {"range": [0, 1]}}})


def compute_interval_coverage(prediction, true_p, tolerance):
    return np.mean((prediction.low - tolerance <= true_p) & (true_p <= prediction.high + tolerance))


def test_fit_recovers_a_surface_over_every_kind_of_condition(fitted_model):
    points = sample_evaluation_points(fitted_model.space, 1000)
    true_p, prediction = compute_success_probability(points), fitted_model.predict(points)
    assert np.abs(prediction.p - true_p).mean() < 0.025
    assert compute_interval_coverage(prediction, true_p, 0.005) > 0.75
    assert np.mean(prediction.high - prediction.low) < 0.1


def test_credible_intervals_from_few_trials_cover_the_truth():
    spec = build_spec()
    points = sample_evaluation_points(spec.space, 200)
    true_p = compute_success_probability(points)
    models = (RiskModel.from_trials(spec, sample_trials(spec, 20, seed=seed)) for seed in range(4))
    coverages = [compute_interval_coverage(model.predict(points), true_p, 0.01) for model in models]
    assert 0.8 < np.mean(coverages) < 1


@pytest.mark.parametrize("outcome", [True, False])
def test_fit_to_identical_outcomes_is_confident_but_not_certain(outcome):
    points = sample_evaluation_points(UNIT_SQUARE.space, 30)
    p = RiskModel.fit(UNIT_SQUARE, points, [outcome] * 30).p_success(points)
    assert 0.9 < (p if outcome else 1 - p).mean() < 0.995


def test_fit_to_pure_noise_predicts_the_base_rate():
    points = sample_evaluation_points(UNIT_SQUARE.space, 400)
    successes = np.random.default_rng(1).random(400) < 0.7
    p = RiskModel.fit(UNIT_SQUARE, points, successes).p_success(points)
    assert np.abs(p - successes.mean()).mean() < 0.03


def test_fit_matches_logistic_regression_on_many_weak_effects():
    spec = Spec.from_dict({"conditions": {name: {"range": [0, 1]} for name in "abcdefghijkl"}})
    points, rng = sample_evaluation_points(spec.space, 2200), np.random.default_rng(0)
    true_p = expit((points - 0.5) @ np.tile([2.5, -2.5], 6))
    training_points, successes = points[:200], rng.random(200) < true_p[:200]
    p = RiskModel.fit(spec, training_points, successes).p_success(points)
    # Sample weights of 100 reduce the default L2 penalty to 0.01.
    baseline = LogisticRegression().fit(training_points, successes, np.full(200, 100))
    baseline_p = baseline.predict_proba(points)[:, 1]
    assert np.abs(p - true_p).mean() < 1.1 * np.abs(baseline_p - true_p).mean()


def test_boosting_learns_a_checkerboard_that_the_causes_cannot_express():
    points = sample_evaluation_points(UNIT_SQUARE.space, 3000)
    successes = np.floor(4 * points).sum(axis=1) % 2 == 0
    model = RiskModel.fit(UNIT_SQUARE, points[:2400], successes[:2400])
    assert np.mean((model.p_success(points[2400:]) > 0.5) == successes[2400:]) > 0.95


def test_fit_without_varying_conditions_predicts_the_success_rate():
    model = RiskModel.fit(Spec.from_dict({"conditions": {"a": 1}}), [{}] * 40, [1, 1, 1, 0] * 10)
    assert model.p_success([{"a": 1}]) == pytest.approx([0.75], abs=0.06)


def test_detect_extrapolation_flags_out_of_distribution_points():
    points = sample_evaluation_points(UNIT_SQUARE.space, 200)
    points = points[(points.min(axis=1) < 0.4) & (points[:, 0] < 0.8)]
    model = RiskModel.fit(UNIT_SQUARE, points, points[:, 0] < 0.3)
    covered, beyond_trials, in_gap, out_of_range = [0.2, 0.5], [0.95, 0.2], [0.7, 0.9], [0.2, 1.5]
    flags = model.detect_extrapolation(np.array([covered, beyond_trials, in_gap, out_of_range]))
    assert flags.tolist() == [False, True, True, True]
    assert not model.detect_extrapolation(points).any()


def test_likely_failure_depends_on_the_region(fitted_model):
    rows = [EASY_CONDITIONS | {"shape": "ball"}, EASY_CONDITIONS | {"friction": 0.1, "mass": 1.5}]
    assert fitted_model.likely_failure(rows) == ["miss", "drop"]


def test_likely_failure_accepts_modes_that_are_not_built_in():
    points = sample_evaluation_points(UNIT_SQUARE.space, 40)
    modes = ["not_seated" if a < 0.25 else "door_blocked" if a > 0.75 else None for a, _ in points]
    model = RiskModel.fit(UNIT_SQUARE, points, [mode is None for mode in modes], modes)
    queries = np.array([[0.1, 0.5], [0.9, 0.5]])
    assert model.likely_failure(queries) == ["not_seated", "door_blocked"]


def test_failure_map_averages_over_the_other_conditions(fitted_model):
    grid = compute_failure_map(fitted_model, "mass", "friction", size=8)
    corners = np.array([[grid.y[-1], grid.x[0]], [grid.y[0], grid.x[-1]]])
    expected = 0.99 * compute_hold_probability(corners) * 2.3 / 3
    assert [grid.p[-1, 0], grid.p[0, -1]] == pytest.approx(expected, abs=0.05)
    assert compute_failure_map(fitted_model, "shape").x == ["box", "cylinder", "ball"]


def test_grouped_cross_validation_prevents_leakage_between_replicates():
    spec = Spec.from_dict({"conditions": {"pose": {"choices": list("abcdef")}}})
    poses = list("abcdef") * 8
    rows, successes = [{"pose": pose} for pose in poses], [pose in "abc" for pose in poses]
    model = RiskModel.fit(spec, rows, successes)
    assert cross_validate(model, fold_count=3).auc > 0.95
    assert cross_validate(model, poses, fold_count=3).auc < 0.8
    with pytest.raises(BadInput, match="48 labels of which 1 distinct"):
        cross_validate(model, ["a"] * 48)


@pytest.mark.parametrize(
    ("successes", "message"),
    [
        ([True], r"shape \(1,\), expected \(2,\); give one outcome"),
        ([True, None], "outcome should be True or False, got None"),
        (["yes", "no"], "outcome should be True or False, got 'yes'"),
        ([0.5, 1], "outcome should be True or False, got 0.5"),
    ],
)
def test_fit_rejects_outcomes_that_are_not_one_boolean_per_row(successes, message):
    with pytest.raises(BadInput, match=message):
        RiskModel.fit(UNIT_SQUARE, [{"a": 0, "b": 0}] * 2, successes)


@pytest.mark.parametrize(
    ("matrix", "failure_modes", "message"),
    [
        ([[0, 0, 0]], None, r"shape \(1, 3\), expected \(points, 2\); give the columns: a, b"),
        ([[0, np.nan]], None, "b is nan in row 0"),
        ([[0, 0]], [], "failure_modes has 0 entries, expected 1"),
    ],
)
def test_fit_rejects_a_malformed_matrix_or_mode_list(matrix, failure_modes, message):
    with pytest.raises(BadInput, match=message):
        RiskModel.fit(UNIT_SQUARE, np.array(matrix), [True], failure_modes)
