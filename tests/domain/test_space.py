from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from robogate_ros import BadInput, Spec

MIXED_CONDITIONS = {
    "mass": {"range": [0.05, 2], "scale": "log", "operating": [0.1, 1], "unit": "kg"},
    "x": {"range": [0.1, 0.5], "step": 0.1, "operating": [0.2, 0.4]},
    "count": {"range": [0, 5], "integer": True},
    "shape": {"choices": ["box", "can", "ball"], "operating": ["box", "ball"], "weights": [3, 1]},
    "grip": 20,
}


def build_space(conditions=MIXED_CONDITIONS, **keys):
    return Spec.from_dict({"conditions": conditions, **keys}).space


def assert_distribution(space, key, weights):
    rows = space.to_rows(space.sample_operating(np.random.default_rng(0), 8000))
    counts = Counter(map(key, rows))
    assert counts.keys() == weights.keys()
    expected = 8000 * np.array(list(weights.values())) / sum(weights.values())
    assert chisquare([counts[entry] for entry in weights], expected).pvalue > 0.001


def test_sample_operating_follows_the_distribution_of_each_condition_type():
    space = build_space()
    assert_distribution(space, lambda row: row["mass"] < 0.2, {True: np.log(2), False: np.log(5)})
    assert_distribution(space, lambda row: row["x"], {0.2: 1, 0.3: 1, 0.4: 1})
    assert_distribution(space, lambda row: row["count"], dict.fromkeys(range(6), 1))
    assert_distribution(
        space, lambda row: (row["shape"], row["grip"]), {("box", 20): 3, ("ball", 20): 1}
    )


def test_sample_operating_follows_band_weights():
    bands = [{"range": [0, 1], "weight": 9}, {"range": [2, 4], "weight": 1}]
    space = build_space({"mass": {"range": [0, 4], "weights": bands}})
    assert_distribution(space, lambda row: int(row["mass"]), {0: 9, 2: 0.5, 3: 0.5})


def test_sample_operating_excludes_forbidden_regions_and_keeps_proportions():
    space = build_space(forbidden=[{"shape": "box", "count": [2, 5]}])
    weights = {("box", False): 3 * 2, ("ball", False): 2, ("ball", True): 4}
    assert_distribution(space, lambda row: (row["shape"], row["count"] >= 2), weights)


def test_catalogue_entries_are_sampled_jointly_within_the_operating_range():
    objects = [
        {"name": "cup", "mass": 0.2, "shape": "box", "weight": 3},
        {"name": "orange", "mass": 0.3, "shape": "ball", "weight": 1},
        {"name": "brick", "mass": 1.8, "shape": "box", "weight": 9},
    ]
    shape = {"choices": ["box", "can", "ball"], "operating": ["box", "ball"]}
    space = build_space(MIXED_CONDITIONS | {"shape": shape}, catalogue=objects)
    assert_distribution(space, space.item_name, {"cup": 3, "orange": 1})
    explored = space.to_rows(space.from_unit_cube(np.random.default_rng(0).random((200, 4))))
    assert {(row["mass"], row["shape"]) for row in explored} == {
        (entry["mass"], entry["shape"]) for entry in objects
    }


def test_jobs_are_sampled_as_whole_rows():
    space = build_space(jobs=[{"mass": 0.2, "count": 1}, {"mass": 0.7, "count": 4, "weight": 2}])
    assert_distribution(space, lambda row: (row["mass"], row["count"]), {(0.2, 1): 1, (0.7, 4): 2})


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_row_matrix_and_unit_cube_round_trip(point):
    space = build_space()
    matrix = space.from_unit_cube(np.array([point]))
    (row,) = space.to_rows(matrix)
    assert list(row) == list(MIXED_CONDITIONS)
    assert 0.05 <= row["mass"] <= 2
    assert isinstance(row["count"], int)
    assert (space.to_matrix([row]) == matrix).all()
    assert space.from_unit_cube(space.to_unit_cube(matrix)) == pytest.approx(matrix)


def test_describe_region_formats_bounds_and_choices():
    space = build_space()
    region = space.parse_region({"mass": [0.9, 2], "count": [0, 2], "shape": ["box", "can"]})
    assert (
        space.describe_region(region)
        == "mass above 0.9 kg with count at most 2 and shape box or can"
    )
    narrow = build_space({"pressure": {"range": [1000, 1000.5]}, "rpm": {"range": [0, 9000]}})
    region = {"pressure": [1000.25, 1000.5], "rpm": [100, 2741]}
    assert narrow.describe_region(region) == "pressure above 1000.25 with rpm from 100 to 2740"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mass": "heavy"}, "finite number"),
        ({"mass": [1, 2]}, "finite number"),
        ({"mass": 0}, "above 0"),
        ({"shape": "cone"}, "box, can"),
    ],
)
def test_to_matrix_rejects_an_invalid_row(change, message):
    with pytest.raises(BadInput, match=message):
        build_space().to_matrix([{"mass": 1, "x": 0.2, "count": 1, "shape": "box"} | change])


def test_item_name_samples_equal_entries_by_weight():
    equal_entries = [
        {"name": "paper cup", "mass": 0.2, "weight": 3},
        {"name": "glass", "mass": 0.2},
    ]
    space = build_space(catalogue=[*equal_entries, {"name": "tin", "mass": 0.5}])
    row = {"mass": 0.2, "x": 0.2, "count": 1, "shape": "box"}
    counts = Counter(space.item_name(row, seed) for seed in range(600))
    assert counts.keys() == {"paper cup", "glass"}
    assert chisquare([counts["paper cup"], counts["glass"]], [450, 150]).pvalue > 0.001
    assert space.item_name(row) == "paper cup or glass"


def list_membership(space, name, values):
    return space.is_in_operating_range(space.to_matrix([{name: v} for v in values])).tolist()


def test_choice_of_weight_zero_is_outside_the_operating_range():
    space = build_space({"shape": {"choices": ["box", "can", "ball"], "weights": [1, 0, 2]}})
    assert space.operating == {"shape": ["box", "ball"]}
    assert list_membership(space, "shape", ["box", "can", "ball"]) == [True, False, True]


def test_band_of_weight_zero_and_gap_are_outside_the_operating_range():
    bands = [{"range": [low, low + 1], "weight": w} for low, w in [(0, 1), (1, 0), (3, 2)]]
    space = build_space({"mass": {"range": [0, 4], "weights": bands}})
    assert list_membership(space, "mass", [1, 1.5, 2.5, 3]) == [True, False, False, True]


def test_catalogue_object_of_weight_zero_is_outside_unless_production_has_its_values():
    conditions = {"mass": {"range": [0, 4]}}
    objects = [{"mass": mass, "frequency": w} for mass, w in [(1, 1), (2, 0), (3, 0), (3, 1)]]
    space = build_space(conditions, catalogue=objects)
    assert list_membership(space, "mass", [1, 2, 3]) == [True, False, True]
    space = build_space(conditions, catalogue=objects, jobs=[{"mass": 2}])
    assert list_membership(space, "mass", [2]) == [True]
