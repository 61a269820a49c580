import pytest

from robogate_ros import BadInput, Campaign, Spec
from robogate_ros.domain.documents import validate_document

CONDITIONS = {
    "mass": {"range": [0.05, 2]},
    "count": {"range": [0, 5], "integer": True},
    "slot": {"choices": [1, 2]},
    "lid": {"choices": [True, False]},
}


def build_spec(conditions=None, **keys):
    return Spec.from_dict({"conditions": CONDITIONS | (conditions or {}), **keys})


@pytest.mark.parametrize(
    "text",
    [
        *("0.1-0.4", "0.1 - 0.4", "0.1..0.4", "0.1...0.4", "0.1 to 0.4", "0.1\u20130.4 kg", "1-3"),
        *("0.3 kg", "2 lb", "0.3 kilo", "2 m/s", "30\u00b0", "1e-3", "0,3", "1,200.5", "1_000"),
        *("0.1, 0.4", "0.1 0.4", "(0.1, 0.4)", "[0.1; 0.4]", "0.1:0.4", "1/2", "0,1-0,4"),
        *("0.3\u00b10.1", "0.3 +/- 0.1", "~0.3", "<0.4", "up to 2", "between 1 and 2", "1to3"),
        *("uniform(0.1, 0.4)", "100g-400g", "1 to 3 parts", "-5..5", "box, can", "box or can"),
    ],
)
def test_number_range_or_list_is_not_read_as_fixed_text(text):
    with pytest.raises(BadInput, match=r"conditions\.offset: .*write"):
        build_spec({"offset": text})
    assert build_spec({"offset": {"choices": [text]}}).space.operating["offset"] == [text]


@pytest.mark.parametrize(
    "text",
    [
        *("random", "M8", "N95", "3M", "3A", "6204-2RS", "640x480", "2 lamps", "cell 3", "v1.2"),
        *("2024-03-01", "5.11.2", "12-345-678", "6:30", "pick it up, then place it", "#10"),
    ],
)
def test_name_with_digits_is_fixed_text(text):
    assert build_spec({"label": text}).space.fixed == {"label": text}


@pytest.mark.parametrize(
    ("conditions", "keys", "message"),
    [
        ({"friction": "1ish"}, {}, "conditions.friction: '1ish' would be one fixed name"),
        ({"success_rate": 0.99}, {}, "move it to gate.success_rate"),
        ({"finish": "oily"}, {"object": {"friction": "finish"}}, "object.friction: .*numbers"),
        ({}, {"limits": {"phases": {"carry": {}}}}, "limits.phases.carry limits no axis"),
        ({}, {"jobs": [{"mass": 0.2}, {"mass": True}]}, "jobs, entry 2: mass .*not true or false"),
        ({}, {"catalogue": [{"slot": True}]}, "catalogue, entry 1: slot .*not true or false"),
        ({}, {"jobs": [{"mass": 1, "frequency": True}]}, "frequency .*not true or false"),
        ({}, {"jobs": [{"count": 2.5}]}, "count should be a whole number, got 2.5"),
        ({}, {"jobs": [{"name": "a", "mass": 1}, {"name": "Total", "mass": 1}]}, "totals row"),
        (
            {"slot": {"choices": [1, 2], "weights": [9, 1]}},
            {"catalogue": [{"slot": 1}, {"slot": 2}]},
            "conditions.slot.weights has no effect",
        ),
        (
            {
                "x": {
                    "range": [0, 9],
                    "operating": [1, 4],
                    "weights": [{"range": [1, 2], "weight": 1}],
                }
            },
            {},
            r"no band of `weights` covers \[2.0, 4.0\]",
        ),
    ],
)
def test_key_without_effect_is_refused_unless_it_is_stored(conditions, keys, message):
    with pytest.raises(BadInput, match=message):
        build_spec(conditions, **keys)
    data = {"conditions": CONDITIONS | conditions, **keys}
    stored_spec = validate_document(Spec, data, "the stored spec").replace(evidence="hardware")
    with pytest.raises(BadInput, match=message):
        Campaign.open(None, stored_spec)
    with pytest.raises(BadInput, match=message):
        build_spec().replace(**data)


def test_boolean_choice_is_valid_in_a_job():
    assert build_spec(jobs=[{"lid": False}]).space.jobs.values.tolist() == [[1.0]]
