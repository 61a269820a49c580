"""Achieved conditions: typos are refused, and no value cancels a violation."""

import pytest

from robogate_ros import BadInput, Campaign
from robogate_ros.campaign.achieved import validate_achieved

CONDITIONS = {
    "mass": {"range": [0.05, 2.0], "operating": [0.1, 0.4], "unit": "kg"},
    "grams": {"range": [50, 2000], "scale": "log"},
    "offset": {"range": [-0.02, 0.02]},
    "height": {"range": [0.80, 0.81]},
    "grip_force": 20,
    "tray": "blue",
}


@pytest.fixture
def spec(make_spec):
    return make_spec(conditions=CONDITIONS)


@pytest.mark.parametrize(
    "achieved",
    [
        *({"mass": value} for value in (310, 3.1, -0.31, 0.00031)),
        {"grams": 0.31},
        {"offset": -5},
        {"height": 8.05},
        *({"grip_force": value} for value in (200, 2, -20)),
    ],
    ids=str,
)
def test_probable_typo_is_refused_by_every_call(spec, achieved):
    campaign = Campaign.open(None, spec, seed=0)
    trial = campaign.propose()
    with pytest.raises(BadInput, match="probably a typo"):
        campaign.record(trial.id, False, achieved=achieved)
    with pytest.raises(BadInput, match="probably a typo"):
        campaign.void(trial.id, achieved=achieved)
    campaign.record(trial.id, False)
    with pytest.raises(BadInput, match="probably a typo"):
        campaign.correct(trial.id, False, "weighed again", achieved=achieved)
    assert campaign.trial(trial.id).achieved == {}


def test_value_near_its_range_is_accepted(spec):
    achieved = {"mass": 2.4, "grams": 30, "offset": 0.03, "height": 0.83, "grip_force": 60}
    assert validate_achieved(spec, achieved | {"tray": "red"}) == achieved | {"tray": "red"}


@pytest.mark.parametrize("purpose", ["certify", "explore"])
def test_violation_of_a_trial_proposed_inside_the_range_stays(make_spec, purpose):
    campaign = Campaign.open(None, make_spec(conditions={"mass": CONDITIONS["mass"]}), seed=0)
    trials = campaign.propose_batch(20, purpose)
    trial = next(trial for trial in trials if 0.1 <= trial.conditions["mass"] <= 0.4)
    campaign.record(trial.id, False, "collision", achieved={"mass": 1.5})
    assert campaign.verdict().decision == "NO_GO"
    campaign.correct(trial.id, None, "weighed again", achieved={"mass": 1.9})
    assert campaign.verdict().decision == "NO_GO"


def test_correction_moves_a_violation_into_the_range_but_never_out(make_spec):
    campaign = Campaign.open(None, make_spec(conditions={"mass": CONDITIONS["mass"]}), seed=0)
    trial = next(t for t in campaign.propose_batch(20, "explore") if t.conditions["mass"] > 0.4)
    campaign.record(trial.id, False, "collision")
    decisions = [campaign.verdict().decision]
    for mass in (0.3, 1.5):
        campaign.correct(trial.id, False, "weighed again", achieved={"mass": mass})
        decisions.append(campaign.verdict().decision)
    assert decisions == ["UNDECIDED", "NO_GO", "NO_GO"]


@pytest.mark.parametrize(("shape", "decision"), [("box", "NO_GO"), ("sphere", "UNDECIDED")])
def test_choice_of_weight_zero_is_outside_the_operating_range(make_spec, shape, decision):
    spec = make_spec(conditions={"shape": {"choices": ["box", "sphere"], "weights": [1, 0]}})
    campaign = Campaign.open(None, spec, seed=0)
    trial = next(t for t in campaign.propose_batch(6, "explore") if t.conditions["shape"] == shape)
    campaign.record(trial.id, False, "collision")
    assert campaign.verdict().decision == decision
