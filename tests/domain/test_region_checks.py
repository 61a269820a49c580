import pytest

from robogate_ros import BadInput, Spec

CONDITIONS = {
    "mass": {"range": [0.05, 2], "operating": [0.1, 0.4], "unit": "kg"},
    "speed": {"range": [1, 3], "operating": [1, 2]},
    "count": {"range": [0, 5], "integer": True},
    "shape": {"choices": ["box", "can", "ball"], "weights": [3, 1, 0]},
    "x": {
        "range": [0, 4],
        "weights": [{"range": [0, 1], "weight": 1}, {"range": [3, 4], "weight": 1}],
    },
}
ENTRIES = [{"mass": 0.15}, {"mass": 0.38, "frequency": 9}]


def build_spec(**keys):
    return Spec.from_dict({"conditions": CONDITIONS, **keys})


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ({"mass": [1500, 2000]}, r"outside the range \[0.05, 2.0\] kg; check its unit"),
        ({"speed": [2, 3], "mass": [-1, 0]}, r"mass \[-1, 0\] protects nothing"),
        ({"mass": [2, 5]}, "only the value 2 of a continuous range"),
        ({"mass": 1.5}, "only the value 1.5"),
        ({"count": [1.2, 1.8]}, "none of the steps of 1"),
        ({"shape": []}, "lists no choice"),
        ({"count": True}, "not true or false"),
        ({"shape": "can"}, "shape can has a weight above 0 but is forbidden"),
        ({"x": [2, 4], "speed": [1, 2]}, "x above 3 has a weight above 0 but is forbidden"),
    ],
)
def test_forbidden_region_that_matches_nothing_or_a_weighted_value_is_refused(region, message):
    with pytest.raises(BadInput, match=message):
        build_spec(forbidden=[region])


@pytest.mark.parametrize("key", ["jobs", "catalogue"])
@pytest.mark.parametrize(
    "regions",
    [
        [{"mass": [0.35, 2]}],
        [{"mass": 0.38}],
        [{"mass": [0.35, 2], "speed": [1, 2]}],
        [{"mass": [0.35, 2], "count": [0, 2]}, {"mass": [0.3, 2], "count": [3, 5]}],
    ],
)
def test_entry_that_is_always_forbidden_is_refused(key, regions):
    with pytest.raises(BadInput, match=rf"{key}, entry 2 \(mass 0.38\) lies in forbidden region 1"):
        build_spec(forbidden=regions, **{key: ENTRIES})


def test_job_that_loses_most_of_its_draws_is_refused():
    with pytest.raises(BadInput, match=r"entry 2 .* loses (89|90|91)% .* a value of speed"):
        build_spec(forbidden=[{"mass": [0.35, 2], "speed": [1.1, 3]}], jobs=ENTRIES)


@pytest.mark.parametrize(
    "keys",
    [
        {"forbidden": [{"mass": [1.5, 2000]}, {"count": 5}, {"shape": "ball"}]},
        {"forbidden": [{"shape": "can", "speed": [1.5, 3]}]},
        {"forbidden": [{"mass": [0.35, 2], "speed": [1.5, 3]}], "jobs": ENTRIES},
        {"forbidden": [{"speed": [1.1, 3]}], "jobs": ENTRIES},
        {
            "forbidden": [{"mass": [0.35, 2]}],
            "jobs": [{"mass": 0.2}, {"mass": 0.38, "frequency": 0}],
        },
        {"forbidden": [{"mass": 1.5}], "catalogue": [*ENTRIES, {"mass": 1.5}]},
        {"forbidden": [{"mass": [0.35, 2]}], "catalogue": ENTRIES, "jobs": ENTRIES[:1]},
    ],
)
def test_forbidden_region_that_leaves_production_intact_is_accepted(keys):
    assert len(build_spec(**keys).space.forbidden) == len(keys["forbidden"])


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ({"mass": [300, 400]}, "nothing in mass"),
        ({"shape": "ball"}, "nothing in shape ball"),
        ({"shape": ["box", "ball"]}, "shape ball is never drawn"),
        ({"x": 2}, "it lies outside the operating range"),
        ({"speed": True}, "speed should hold numbers"),
    ],
)
def test_part_with_values_that_are_never_drawn_is_refused(region, message):
    with pytest.raises(BadInput, match=f"gate.parts.hard: {message}"):
        build_spec(gate={"parts": {"hard": {"where": region, "success_rate": 0.8}}})
