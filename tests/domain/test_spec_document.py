import copy
import json

import pytest
import yaml

from robogate_ros import BadInput, Spec

FULL_SPEC = {
    "policy": {"name": "act", "files": ["act.pt"], "weights": "act.pt"},
    "robot": "ur5e",
    "conditions": {
        "mass": {"range": [0.1, 2], "operating": [0.1, 1], "step": 0.1, "unit": "kg", "cost": 1},
        "speed": {"range": [1, 2], "weights": [{"range": [1, 2], "weight": 1}]},
        "shape": {"choices": ["box", "can"], "operating": ["box"], "weights": [1]},
        "size": 0.04,
    },
    "jobs": [{"name": "cup", "mass": 0.2, "frequency": 3}],
    "forbidden": [{"mass": [1.5, 2]}],
    "explore": {"trials": 5, "safety": {"per_trial": 0.1}},
    "gate": {
        "success_rate": 0.9,
        "confidence": 0.95,
        "max_trials": 300,
        "failure_rates": {"drop": 0.1},
        "cycle_time": {"seconds": 6, "share": 0.9},
        "termination_rate": 0.9,
        "parts": {"fast": {"where": {"speed": 2}, "success_rate": 0.8}},
        "baseline": {"campaign": "runs/old", "cycle_time_ratio": 1.2},
    },
    "object": {"size": "size"},
    "limits": {"force": 60, "torque": 5, "phases": {"carry": {"z": 20}}},
    "monitor": {"goal": [0.4, 0.2, 0], "demonstrations": ["demos"]},
    "evidence": "hardware",
}
MINIMAL_SPEC = {"conditions": {"mass": {"range": [0.1, 2]}}}


def iter_key_paths(value, key_path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*key_path, key)
            yield from iter_key_paths(item, (*key_path, key))


def replace_value(data, key_path, value):
    parent = data = copy.deepcopy(data)
    for key in key_path[:-1]:
        parent = parent[key]
    parent[key_path[-1]] = value
    return data


def load_text(directory, text, name="spec.yaml"):
    (directory / name).write_text(text)
    return Spec.load(directory / name)


def test_every_key_is_refused_without_a_value(tmp_path):
    spec = Spec.from_dict(FULL_SPEC)
    for key_path in iter_key_paths(FULL_SPEC):
        data, section = replace_value(FULL_SPEC, key_path, None), key_path[0]
        message = section if section != "forbidden" else "forbidden|mass"
        with pytest.raises(BadInput, match=message):
            Spec.from_dict(data)
        with pytest.raises(BadInput, match=message):
            spec.replace(**{section: data[section]})
        with pytest.raises(BadInput, match=message):
            load_text(tmp_path, json.dumps(data), "spec.json")


def test_error_names_each_blank_key(tmp_path):
    text = yaml.safe_dump(MINIMAL_SPEC) + (
        "gate:\n  cycle_time:  # s\n  baseline: ''\nlimits:\n  force:\ntopics:\n  wrench:\n"
    )
    message = "no value is given for gate.cycle_time, gate.baseline, limits.force, topics.wrench;"
    with pytest.raises(BadInput, match=message):
        load_text(tmp_path, text)


def test_null_is_a_value_of_topics_and_policy_options(tmp_path):
    text = "topics: {wrench: null, gripper: ~}\npolicy: {object: 'a.py:B', options: {seed: null}}"
    spec = load_text(tmp_path, yaml.safe_dump(MINIMAL_SPEC) + text)
    assert spec.topics == {"wrench": None, "gripper": None}
    assert spec.policy.options == {"seed": None}
    assert Spec.from_dict(spec.to_dict()) == spec


@pytest.mark.parametrize("data", [FULL_SPEC, MINIMAL_SPEC, MINIMAL_SPEC | {"policy": "act"}])
def test_dumps_round_trip(tmp_path, data):
    spec = Spec.from_dict(data)
    assert Spec.from_dict(spec.to_dict()) == spec
    assert load_text(tmp_path, yaml.safe_dump(spec.to_dict())) == spec
    assert load_text(tmp_path, spec.model_dump_json(), "spec.json") == spec
    assert spec.replace(gate=spec.to_dict()["gate"] | {"max_trials": 9}).gate.max_trials == 9


def test_limit_that_is_cleared_in_a_dump_is_refused():
    data = replace_value(Spec.from_dict(FULL_SPEC).to_dict(), ("limits", "force"), None)
    with pytest.raises(BadInput, match=r"no value is given for limits\.force"):
        Spec.from_dict(data)


def test_names_of_entries_keep_their_form(tmp_path):
    names = ["007", "1.10", "12E3", "1.1", "42"]
    entries = "".join(f"  - {{name: {name}, mass: 1.{i}}}\n" for i, name in enumerate(names))
    spec = load_text(tmp_path, yaml.safe_dump(MINIMAL_SPEC) + f"catalogue:\n{entries}")
    assert spec.space.catalogue.names == names
