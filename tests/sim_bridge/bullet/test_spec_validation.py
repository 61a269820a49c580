import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from sim_bridge.bullet.spec_validation import validate_bullet_spec


def build_tilt_spec(unit):
    conditions = {"tilt": {"range": [0, 0.1], "unit": unit}}
    return Spec.from_dict({"task": "insert", "conditions": conditions})


def test_validation_refuses_unit_that_simulator_does_not_convert():
    assert validate_bullet_spec(build_tilt_spec("degrees")) == []
    with pytest.raises(BadInput, match="tilt is in rad"):
        validate_bullet_spec(build_tilt_spec("rad"))


def test_validation_does_not_treat_catalogue_metadata_as_conditions():
    conditions = {"mass": {"range": [0.1, 1]}, "lighting": {"choices": ["dim", "bright"]}}
    catalogue = [{"name": "cup", "mass": 0.2, "weight": 2}]
    spec = Spec.from_dict({"conditions": conditions, "catalogue": catalogue})
    assert validate_bullet_spec(spec) == ["lighting"]


def test_validation_refuses_boolean_for_numeric_condition():
    spec = Spec.from_dict({"conditions": {"size": {"range": [0.03, 0.04]}, "mass": True}})
    with pytest.raises(BadInput, match="mass cannot be true or false"):
        validate_bullet_spec(spec)
