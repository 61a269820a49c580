from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from robogate_ros.scoring.anomaly.training import fit_nominal_model
from robogate_ros.scoring.anomaly.training_episode import TrainingEpisode
from robogate_ros.scoring.tracking.contact_thresholds import ContactThresholds, fit_nominal_forces
from tests.scoring.signal_edits import CONFIDENT_SUCCESS, get_prediction
from tests.scoring.simulated_trial import simulate_trial


def test_contact_that_good_trials_have_is_nominal_and_a_larger_one_is_not():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.7

    def score_with_drag(force, reference=None):
        signals = trial.add_force(t, t + 0.1, [0, -force, 0])
        return trial.score_with_goal(signals, reference=reference)

    first = score_with_drag(12)
    assert get_prediction(first) == ("failure", "collision", True)
    episodes = [TrainingEpisode.from_json(first.lesson)] * 5
    model = NominalModel.from_dict(
        fit_nominal_model(episodes, trial.build_spec().monitor).to_dict()
    )
    assert get_prediction(score_with_drag(12, model)) == CONFIDENT_SUCCESS
    assert score_with_drag(20).breaches
    larger = score_with_drag(20, model)
    assert (get_prediction(larger), larger.breaches) == (("failure", "collision", True), ())
    assert score_with_drag(40, model).breaches


def test_one_mislabelled_trial_in_ten_sets_no_threshold():
    peaks = [{"support": 20.0}] * 9 + [{"support": 90.0, "transit": 14.0}]
    assert fit_nominal_forces(peaks) == {"support": 20.0, "transit": 0.0}


@pytest.mark.parametrize(("kind", "spec_force"), [("transit", 15), ("strike", 40), ("touch", 40)])
@given(nominal_force=st.floats(0, 1000))
def test_good_trials_never_excuse_more_than_the_spec_allows(kind, spec_force, nominal_force):
    default = ContactThresholds(collision_force=15, strike_force=40)
    learned = replace(default, nominal_forces={kind: nominal_force})
    assert default.get_suspicion_force(kind) <= learned.get_suspicion_force(kind) <= spec_force
    assert learned.get_alarm_force(kind == "transit") >= max(spec_force, 2 * nominal_force)
