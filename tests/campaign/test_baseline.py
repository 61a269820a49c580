"""Non-inferiority against a baseline campaign."""

import shutil

import numpy as np
import pytest

from robogate_ros import Campaign, Refused
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.regression import compute_baseline_bounds


def build_timed_result(seconds, success=True):
    return {"success": success, "measures": {"cycle_time": seconds}}


@pytest.fixture
def candidate_spec(tmp_path, make_spec):
    """A spec whose baseline failed once in 150 trials, with a cycle time of about 4 s."""
    with Campaign.open(tmp_path / "old", make_spec(), seed=0) as baseline:
        for trial in baseline.propose_batch(150):
            baseline.record(trial.id, **build_timed_result(4 + trial.id % 7 / 100, trial.id != 9))
    return make_spec(policy="new", gate={"success_rate": 0.6, "baseline": str(tmp_path / "old")})


@pytest.mark.parametrize(
    ("run_trial", "decision", "expected_failed_names"),
    [
        (lambda trial: build_timed_result(4.2), "GO", set()),
        (lambda trial: build_timed_result(4.6), "NO_GO", {"baseline_cycle_time"}),
        (lambda trial: build_timed_result(4, trial.id % 4 > 0), "NO_GO", {"baseline_success_rate"}),
        (lambda trial: True, "UNDECIDED", set()),
    ],
)
def test_candidate_verdict_follows_the_regression_criteria(
    candidate_spec, run_to_completion, run_trial, decision, expected_failed_names
):
    verdict = run_to_completion(Campaign.open(None, candidate_spec), run_trial)
    assert verdict.decision == decision
    assert {
        result.name for result in verdict.criteria if result.status == "fail"
    } == expected_failed_names


def test_baseline_failures_are_rerun_first_and_do_not_count(tmp_path, candidate_spec):
    baseline_failure = Campaign.read(tmp_path / "old").trial(9)
    Campaign.open(tmp_path / "new", candidate_spec).close()
    shutil.rmtree(tmp_path / "old")
    with Campaign.open(tmp_path / "new", candidate_spec) as campaign:
        rerun = campaign.propose()
        assert (rerun.conditions, rerun.seed) == (
            baseline_failure.conditions,
            baseline_failure.seed,
        )
        campaign.record(rerun.id, True)
        assert campaign.verdict().success.trials == 0
        assert campaign.propose().purpose == "certify"


def test_baseline_with_other_evidence_or_conditions_is_refused(candidate_spec):
    with pytest.raises(Refused, match="evidence: sim -> hardware"):
        Campaign.open(None, candidate_spec, evidence="hardware")
    with pytest.raises(Refused, match="forbidden"):
        Campaign.open(None, candidate_spec.replace(forbidden=[{"shape": "box"}]))


def test_baseline_bounds_cover_the_true_rate_and_median():
    rng, miss_counts = np.random.default_rng(0), np.zeros(4)
    for _ in range(150):
        trials = [
            Trial(1, "certify", {}, 0, outcome=outcome, measures={"cycle_time": rng.lognormal()})
            for outcome in rng.choice(["success", "failure"], 60, p=[0.9, 0.1])
        ]
        bounds = compute_baseline_bounds("old", trials, 0.5, 0.5)
        (low, high), (lower_s, upper_s) = bounds.success, bounds.median_cycle_time
        miss_counts += [low > 0.9, high < 0.9, lower_s > 1, upper_s < 1]
        assert 0.2 < lower_s < upper_s < 5
    assert (miss_counts <= 15).all()
