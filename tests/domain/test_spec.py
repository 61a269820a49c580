import json
import pickle

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros import BadInput, Spec
from robogate_ros.domain.documents import read_yaml
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.sections import ProfileDocument

MINIMAL_SPEC = "conditions:\n  mass: {range: [0.05, 2]}\n"


def load_spec_text(directory, text):
    (directory / "spec.yaml").write_bytes(text.encode())
    return Spec.load(directory / "spec.yaml")


def test_spec_requires_only_conditions(tmp_path):
    spec = load_spec_text(tmp_path, MINIMAL_SPEC)
    assert (spec.gate.success_rate, spec.gate.confidence, spec.gate.max_trials) == (0.92, 0.95, 300)
    assert (spec.explore.sampler, spec.evidence, spec.robot) == ("adaptive", "sim", "ur5e")
    assert Spec.from_dict(spec.to_dict()) == pickle.loads(pickle.dumps(spec)) == spec


def test_spec_parses_scalars_as_yaml_1_2(tmp_path):
    text = "\ufeffconditions:\r\n  gap: 1e-3\r\n  slot: 010\r\n  lid: {choices: [on, no, 1:30]}\r\n"
    spec = load_spec_text(tmp_path, text)
    assert spec.space.fixed == {"gap": 0.001, "slot": 10}
    assert spec.conditions["lid"].choices == ("on", "no", "1:30")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            MINIMAL_SPEC + "gate: {sucess_rate: 0.9}",
            r"gate: unknown key 'sucess_rate' \(did you mean 'success",
        ),
        (
            MINIMAL_SPEC + "explore: {sampler: grid}",
            "explore.sampler: should be 'adaptive', 'two_stage' or",
        ),
        (
            MINIMAL_SPEC + "gate: {success_rate: 92}",
            "gate.success_rate: should be less than 1, got 92",
        ),
        (MINIMAL_SPEC + "gate: {confidence: .nan}", "gate.confidence"),
        (MINIMAL_SPEC + "gate: {success_rate: 0,92}", "unknown key 92"),
        (MINIMAL_SPEC + "gate: {failure_rates: {dorp: 0.1}}", "'drop'"),
        (MINIMAL_SPEC + "robot: ur5", "ur5e"),
        (MINIMAL_SPEC + "robot: ~ur5e", "unknown robot"),
        (MINIMAL_SPEC + "jobs: ~$jobs.csv", "cannot read"),
        (MINIMAL_SPEC + "object: {mass: wieght}", "wieght"),
        (MINIMAL_SPEC + "topics: {joint: /x}", "did you mean 'joints'"),
        (MINIMAL_SPEC + "  mass: 1\n", "line 3: 'mass' is given twice"),
        (MINIMAL_SPEC + "  size: 0,04\n", "conditions.size: .*decimal point"),
        (MINIMAL_SPEC + "  size: 40 mm\n", "conditions.size: .*no unit"),
        (MINIMAL_SPEC + "  size: {choices: [0,2, 1,5]}", "line 3: .*decimal commas"),
        (MINIMAL_SPEC + "  size: 1" + "0" * 400, "conditions.size: should be a finite number"),
        (MINIMAL_SPEC + "  size: !!bool maybe", "remove the tag"),
        (
            MINIMAL_SPEC + "forbidden: [{mass: [1, .inf]}]",
            r"finite number .* such as \[0.05, 2.0\]",
        ),
        (MINIMAL_SPEC + "topics: {joints: ''}", "no value is given for topics.joints"),
        (MINIMAL_SPEC + "\tsize: 1\n", r"line 3: .*\n  .\\tsize"),
        (MINIMAL_SPEC + "  size: [1, 2]\n", r"conditions.size: write \{range"),
        (MINIMAL_SPEC + "  size:\n", "conditions.size: should be a finite number or a name"),
        (MINIMAL_SPEC + "  a: {range: [2, 1]}", "conditions.a: .*low below high"),
        (MINIMAL_SPEC + "  a: {range: [0, 1], scale: log}", "log scale needs a range above 0"),
        (MINIMAL_SPEC + "  a: {range: [0, 1], operating: [0, 2]}", "inside range"),
        (
            MINIMAL_SPEC + "  a: {range: [0, 5], integer: true, operating: [1.2, 1.8]}",
            "no step of a",
        ),
        (MINIMAL_SPEC + "  a: {choices: [x, y], operating: [z]}", "choose from: x, y"),
        (MINIMAL_SPEC + "  a: {choices: [x, y], weights: [1]}", "one weight for each"),
        (MINIMAL_SPEC + "forbidden: [{mas: [1, 2]}]", "did you mean 'mass'"),
        (MINIMAL_SPEC + "forbidden: [{mass: [0, 2]}]", "nothing in the operating range"),
        (
            MINIMAL_SPEC + "gate: {parts: {big: {where: {mass: 3}, success_rate: 0.9}}}",
            "parts.big: it lies",
        ),
        (
            MINIMAL_SPEC + "  a: {range: [0, 3], operating: [0, 1]}\njobs: [{a: 1}, {a: 3}]",
            "entry 2 lies outside the operating range",
        ),
        (MINIMAL_SPEC + "catalogue: [{mass: 0.1}, {mass: 3}]", "entry 2: .*outside the range"),
        (MINIMAL_SPEC + "catalogue: absent.csv", "cannot read .*absent.csv"),
        (MINIMAL_SPEC + "policy: !!python/name:os.getcwd", "constructor"),
        ("robot: ur5e", "conditions: this key is required"),
        ("", "key: value"),
        ("a: " + "[" * 50, "more than 20 levels deep"),
        ("a: " + "[" * 900_000, "more than 20 levels deep"),
        ("a: &a [*a]", "limit"),
        (
            "a0: &a0 [0]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            "200,000 values",
        ),
    ],
    ids=lambda value: value.removeprefix(MINIMAL_SPEC)[:40],
)
def test_invalid_spec_error_names_the_key_and_the_fix(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        load_spec_text(tmp_path, text)


@pytest.mark.parametrize("values", ["[1,2,3]", "[1, 2, 3]", "[0,0, 1]", "[1,2,3, 4]", "[0,1, 0.5]"])
def test_read_yaml_accepts_unambiguous_commas(tmp_path, values):
    (tmp_path / "a.yaml").write_text(f"key: {values}")
    assert read_yaml(tmp_path / "a.yaml") == {"key": json.loads(values)}


def test_catalogue_file_is_inlined_in_the_spec(tmp_path):
    (tmp_path / "objects.csv").write_text(
        "Our objects;;\nName;Mass;Shape;Notes\ncup;0,2;BOX;chipped\ntin;1,5;can\n"
    )
    spec = load_spec_text(
        tmp_path, MINIMAL_SPEC + "  shape: {choices: [box, can]}\ncatalogue: objects.csv"
    )
    (tmp_path / "objects.csv").unlink()
    assert Spec.from_dict(spec.to_dict()).catalogue == (
        {"name": "cup", "mass": 0.2, "shape": "box"},
        {"name": "tin", "mass": 1.5, "shape": "can"},
    )


NUMBERS = st.integers(-(10**9), 10**9) | st.floats(allow_nan=False)
PLAIN_DATA = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.sampled_from(["log", "mass", "a b"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["range", "choices", "mass", "where", "weights"]), inner)
    ),
    max_leaves=8,
)


@given(PLAIN_DATA)
def test_read_yaml_round_trips_plain_data(tmp_path_factory, value):
    path = tmp_path_factory.mktemp("yaml") / "any.yaml"
    path.write_text(yaml.safe_dump({"key": value}))
    assert read_yaml(path) == {"key": value}


YAML_TOKENS = [
    *"[]{},:-?#|>'\"\n\t\0 01.a",
    ": ",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!!set ",
    "!!omap ",
]


@given(st.lists(st.sampled_from(YAML_TOKENS), max_size=12))
def test_read_yaml_returns_a_mapping_or_raises_bad_input(tmp_path_factory, tokens):
    path = tmp_path_factory.mktemp("yaml") / "any.yaml"
    path.write_text("key: " + "".join(tokens))
    try:
        assert "key" in read_yaml(path)
    except BadInput as error:
        assert "any.yaml" in str(error)


@given(st.sampled_from([*ProfileDocument.model_fields, "extends"]), PLAIN_DATA)
def test_load_profile_returns_a_profile_or_raises_bad_input(tmp_path_factory, key, value):
    path = tmp_path_factory.mktemp("profile") / "arm.yaml"
    path.write_text(yaml.safe_dump({"extends": "ur5e", key: value}))
    try:
        profile = load_profile(path)
    except BadInput as error:
        assert str(error)
    else:
        assert profile.chain.tool_poses(profile.home).shape == (4, 4)


@pytest.mark.parametrize("key", Spec.model_fields)
@given(value=PLAIN_DATA)
def test_from_dict_returns_a_spec_or_raises_bad_input(key, value):
    try:
        spec = Spec.from_dict({"conditions": {"mass": {"range": [0, 1]}}} | {key: value})
    except BadInput as error:
        assert str(error)
    else:
        assert Spec.from_dict(spec.to_dict()) == spec


@pytest.mark.parametrize(
    "line",
    [
        "  size: {range: [0, true]}",
        "  size: {choices: [1, 2], weights: [true, 2]}",
        "limits: {force: true}",
        "limits: {phases: {carry: {z: true}}}",
        "gate: {max_trials: false}",
        "object: {size: true}",
    ],
)
def test_spec_rejects_a_boolean_for_a_number(tmp_path, line):
    with pytest.raises(BadInput, match="not true or false"):
        load_spec_text(tmp_path, MINIMAL_SPEC + line)
    conditions = load_spec_text(
        tmp_path, MINIMAL_SPEC + "  lid: {choices: [true, false]}\n  wet: true"
    ).conditions
    assert conditions["lid"].choices == (True, False) and conditions["wet"] is True
