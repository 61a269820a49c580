import json

import pytest

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.reference import reference_for
from robogate_ros.domain.errors import BadInput
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from robogate_ros.scoring.scorer import score_trial
from tests.scoring.nominal_models import build_calibrated_model, simulate_good_episodes
from tests.scoring.signal_edits import CONFIDENT_SUCCESS, get_prediction
from tests.scoring.simulated_trial import simulate_trial


def test_goal_is_learned_from_the_releases_of_good_trials():
    trial, model = simulate_trial(flaw="wrong_place", seed=4), build_calibrated_model("pick_place")
    assert trial.score().outcome == "success"
    assert trial.score(reference=model).failure_mode == "misalignment"


def test_nominal_model_round_trips_through_json():
    trial, model = simulate_trial(), build_calibrated_model("pick_place")
    restored_model = NominalModel.from_dict(json.loads(json.dumps(model.to_dict())))
    assert trial.score(reference=restored_model) == trial.score(reference=model)


def test_campaign_fits_then_calibrates_a_model_that_a_reader_reproduces(tmp_path):
    trial, (samples, _) = simulate_trial(), simulate_good_episodes("pick_place")
    with Campaign.open(tmp_path, trial.build_spec(explore={"trials": 0}), seed=0) as campaign:
        for sample in samples[:40]:
            assessment = score_trial(
                campaign.spec, trial.profile, sample.conditions, sample.signals
            )
            campaign.record(campaign.propose("certify").id, True, assessment=assessment)
        assert reference_for(campaign, first=19) is None
        assert reference_for(campaign, first=38).threshold is None
        model = reference_for(campaign)
        assert model.threshold is not None
        assert model.episodes == (20, 19)
        assert reference_for(Campaign.read(tmp_path)).to_dict() == model.to_dict()
        (tmp_path / "reference.json").write_text("{truncat")
        assert reference_for(Campaign.read(tmp_path)).to_dict() == model.to_dict()

        campaign.correct(1, False, "it had tipped over")
        assert reference_for(campaign).to_dict() != model.to_dict()
    assert not trial.score(reference=model).lesson


def test_demonstrations_give_a_model_before_the_first_trial(robogate, tmp_path):
    spec_path, demos_path = tmp_path / "spec.yaml", tmp_path / "demos.hdf5"
    spec_path.write_text("conditions:\n  mass: {range: [0.2, 0.5]}\n")
    result = robogate("demos", spec_path, "--out", demos_path, "--count", 6, "--seed", 0)
    assert result.exit_code == 0
    spec = simulate_trial().build_spec(monitor={"demonstrations": str(demos_path)})
    with Campaign.open(None, spec) as campaign:
        model = reference_for(campaign)
    good, early = (simulate_trial(flaw=f).score(reference=model) for f in ("", "early_release"))
    assert get_prediction(good) == CONFIDENT_SUCCESS
    assert early.measures["ci_mse"] > 20 * good.measures["ci_mse"]


def test_missing_demonstrations_are_rejected(tmp_path):
    spec = simulate_trial().build_spec(monitor={"demonstrations": str(tmp_path / "none")})
    with pytest.raises(BadInput, match=r"monitor\.demonstrations: cannot read"):
        Campaign.open(None, spec)
