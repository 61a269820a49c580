import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.object_properties import ObjectProperties, resolve_object_properties
from robogate_ros.scoring.scorer import Scorer
from tests.scoring.signal_edits import get_violation_kinds
from tests.scoring.simulated_trial import get_review_reason, simulate_trial


def test_object_properties_resolve_values_and_conditions_or_stay_undeclared():
    spec = Spec.from_dict(
        {
            "conditions": {"payload": {"range": [0, 1]}},
            "object": {"mass": "payload", "friction": 0.5},
        }
    )
    properties = resolve_object_properties(spec, {"payload": 0.3, "grip_force": 30})
    assert properties == ObjectProperties(mass=0.3, size=None, friction=0.5, grip_force=30)
    assert resolve_object_properties(spec, {"payload": "heavy"}) == ObjectProperties(friction=0.5)


def test_spec_rejects_a_misspelt_condition_for_the_object():
    with pytest.raises(BadInput, match=r"object\.mass"):
        simulate_trial().build_spec(object={"mass": "wieght"})


def test_mass_in_grams_masks_no_collision():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.7
    conditions = {"mass": {"range": [100, 900], "unit": "g"}}
    spec = trial.build_spec(conditions=conditions, monitor={"goal": trial.release_position})
    signals = trial.add_force(t, t + 0.06, [0, 0, 60])
    assessment = Scorer(spec, trial.profile, trial.conditions | {"mass": 500}).finish(signals)
    assert get_violation_kinds(assessment) == ["collision"]
    assert assessment.measures == pytest.approx(trial.score(signals).measures)


@pytest.mark.parametrize(("name", "declared_value"), [("mass", 0.25), ("size", 0.06)])
def test_mismatch_with_the_declared_object_needs_a_label(name, declared_value):
    assert get_review_reason(simulate_trial()) == ""
    assert name in get_review_reason(simulate_trial(), object={name: declared_value})
