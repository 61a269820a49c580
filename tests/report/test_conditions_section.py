import pytest

from robogate_ros import Spec
from robogate_ros.report.sections.conditions import build_conditions_list

MASS = {"range": [0, 2], "unit": "kg"}
OBJECTS = [{"name": "cup", "mass": 0.2}, {"name": "tin", "mass": 0.4}, {"name": "bar", "mass": 1.5}]
BANDS = [([1, 1.2], 1), ([0, 0.2], 1), ([0.2, 0.5], 3), ([1.2, 2], 0)]


@pytest.mark.parametrize(
    ("mass", "keys", "expected"),
    [
        (MASS, {}, ["0 to 2 kg"]),
        (MASS | {"step": 0.75}, {}, ["0 to 1.5 kg, in steps of 0.75"]),
        (MASS | {"integer": True, "operating": [0.5, 2]}, {}, ["1 to 2 kg"]),
        (
            MASS | {"weights": [{"range": band, "weight": weight} for band, weight in BANDS]},
            {},
            ["0 to 0.5 and 1 to 1.2 kg"],
        ),
        ({"choices": [1, 2, 3], "weights": [1, 0, 1]}, {}, ["1, 3"]),
        (
            MASS,
            {
                "catalogue": [*OBJECTS[:2], OBJECTS[2] | {"frequency": 0}],
                "forbidden": [{"mass": [1, 2]}],
            },
            ["0.2 to 0.4 kg", "cup, tin", "mass above 1 kg"],
        ),
        (
            MASS,
            {"catalogue": OBJECTS, "jobs": [{"mass": 0.4}, {"mass": 1.5, "weight": 0}]},
            ["0.4 kg", "tin", "1 listed job"],
        ),
    ],
)
def test_conditions_list_shows_only_the_support_of_certify_trials(mass, keys, expected):
    block = build_conditions_list(Spec.from_dict({"conditions": {"mass": mass}, **keys}), "")
    assert [text for _, text in block.pairs] == expected
