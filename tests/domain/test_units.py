import pytest

from robogate_ros import Spec
from robogate_ros.domain import units


def test_convert_to_si_scales_only_numbers_with_a_convertible_unit():
    conditions = {
        "mass": {"range": [50, 2000], "unit": "g"},
        "size": {"choices": [1, 2, "large"], "unit": "in"},
        "tilt": {"range": [0, 10], "unit": "deg"},
        "grip_force": 20,
    }
    spec = Spec.from_dict({"conditions": conditions})
    values = {"mass": 250, "size": 2, "tilt": 5, "grip_force": 20, "undeclared": 3}
    expected = values | {"mass": 0.25, "size": 0.0508}
    assert units.convert_to_si(values, spec.conditions) == pytest.approx(expected)
    assert units.convert_to_si({"size": "large"}, spec.conditions) == {"size": "large"}


def test_si_factors_are_consistent_with_the_definitions_of_their_units():
    factors = units.SI_FACTORS
    assert factors["lb"] == pytest.approx(16 * factors["oz"], rel=1e-12)
    assert factors["in"] == pytest.approx(25.4 * factors["mm"], rel=1e-12)
    assert factors["g"] * units.G_PER_KG == factors["cm"] * units.CM_PER_M == 1


def test_format_functions_convert_from_si():
    assert units.format_millimetres(0.01234) == "12 mm"
    assert units.format_millimetres(0.01234, decimals=1) == "12.3 mm"
    assert units.format_grams(0.05) == "50 g"
    assert units.format_milliseconds(0.042) == "42 ms"
