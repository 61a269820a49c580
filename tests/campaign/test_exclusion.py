"""Sim-to-real guidance, and the exclusion of a region that the guide predicts to fail."""

import numpy as np
import pytest

from robogate_ros import Campaign, Refused, Spec

SPEC = {
    "conditions": {"a": {"range": [0, 1]}, "b": {"range": [0, 1]}, "c": {"choices": ["x", "y"]}},
    "explore": {"trials": 0, "sampler": "lhs"},
}


def is_in_corner(conditions):
    return conditions["a"] > 0.85 and conditions["b"] < 0.2


def simulate_guide(failure_mode):
    guide = Campaign.open(None, Spec.from_dict(SPEC), seed=0)
    for trial in guide.propose_batch(1500, "certify"):
        is_failure = is_in_corner(trial.conditions)
        guide.record(trial.id, not is_failure, failure_mode if is_failure else None)
    return guide


@pytest.fixture(scope="module")
def guide():
    return simulate_guide("drop")


def open_guided_campaign(guide, directory=None, seed=0, **overrides):
    spec = Spec.from_dict(SPEC | overrides)
    return Campaign.open(directory, spec, evidence="hardware", sim=guide, seed=seed)


def test_failing_region_is_probed_excluded_and_reported(tmp_path, guide, run_to_completion):
    with open_guided_campaign(guide, tmp_path) as campaign:
        verdict = run_to_completion(campaign, lambda trial: trial.role != "probe")
    assert all(is_in_corner(probe.conditions) for probe in campaign.trials[:2])
    assert [trial.role for trial in campaign.trials[:3]] == ["probe", "probe", ""]
    assert (verdict.decision, verdict.evidence) == ("GO", "hardware")
    assert verdict.counts.certify == verdict.success.trials == len(campaign.trials) - 2 < 90
    assert "a above 0.8" in verdict.untested[0]
    space, regions = campaign.spec.space, campaign.state.exclusion.regions
    exact_probability = sum(
        np.prod(
            [
                len(bounds) / 2 if name == "c" else bounds[1] - bounds[0]
                for name, bounds in region.items()
            ]
        )
        for region in regions
    )
    assert exact_probability < verdict.untested_share < exact_probability + 0.002
    assert not space.is_in_any_region(
        space.to_matrix([t.conditions for t in campaign.trials[2:]]), regions
    ).any()
    assert verdict.success.estimate <= 1 - exact_probability
    assert verdict.success.trials > np.log(0.05) / np.log(0.92 / (1 - exact_probability))
    assert Campaign.read(tmp_path).verdict() == verdict


def test_successful_probes_cost_two_trials_and_exclude_nothing(guide, run_to_completion):
    verdict = run_to_completion(open_guided_campaign(guide))
    assert (verdict.decision, verdict.untested) == ("GO", ())
    assert (verdict.counts.explore, verdict.counts.certify) == (2, 44)


def test_excluded_probability_counts_against_both_decisions(guide, run_to_completion):
    # 94% outside the region is 91% in all if the region fails, and over 94% if it does not.
    campaign = open_guided_campaign(guide, gate={"max_trials": 3000})
    verdict = run_to_completion(campaign, lambda trial: not trial.role and trial.id % 16 != 0)
    assert verdict.untested
    assert verdict.decision == "UNDECIDED"


def test_exclusion_is_fixed_once_certification_begins(guide):
    campaign = open_guided_campaign(guide)
    probe = campaign.propose("certify")
    with pytest.raises(Refused, match="record the probe first"):
        campaign.propose("certify")
    campaign.record(probe.id, False)
    campaign.record(campaign.propose().id, False)
    campaign.propose()
    campaign.correct(probe.id, True, "mislabelled")
    assert campaign.verdict().untested
    assert campaign.propose().purpose == "certify"


def test_nothing_is_excluded_with_violations_or_other_criteria(guide):
    assert open_guided_campaign(simulate_guide("collision")).state.candidate_exclusion is None
    assert open_guided_campaign(guide, gate={"cycle_time": 5}).state.candidate_exclusion is None


def test_guide_is_stored_and_its_trials_never_count(tmp_path, guide):
    open_guided_campaign(guide, tmp_path).close()
    campaign = Campaign.read(tmp_path)
    assert (campaign.verdict().decision, len(campaign.trials)) == ("UNDECIDED", 0)
    corner, middle = ({"a": a, "b": 0.05, "c": "x"} for a in (0.97, 0.4))
    p_corner, p_middle = campaign.risk_model().p_success([corner, middle])
    assert p_corner < 0.5 < p_middle


def test_guide_must_be_simulated_on_the_same_conditions(guide):
    with pytest.raises(Refused, match="only a simulated campaign"):
        open_guided_campaign(Campaign.open(None, Spec.from_dict(SPEC), evidence="hardware"))
    with pytest.raises(Refused, match="other conditions"):
        open_guided_campaign(guide, conditions={"mass": {"range": [0, 1]}})
