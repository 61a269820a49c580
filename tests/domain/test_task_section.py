"""The spec's `task`, `monitor.goal` and `monitor.timeout`."""

import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.tasks.registry import build_task

CONDITIONS = {"conditions": {"mass": {"range": [0.1, 1]}, "colour": "red"}}
TENDING = {"name": "tending", "stages": ["open", "place"], "failure_modes": ["not_seated"]}
REGION = {"x": [0.3, 0.5], "y": [0, "mass"], "z": [0, 0.1]}
TASK_SOURCE = """
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.scoring.tasks.marked import MarkedTask

def create_task():
    return MarkedTask(TaskDefinition("pour", ["tilt"], ["spill"]))
"""


@pytest.fixture
def python_task_spec(tmp_path):
    (tmp_path / "pour_task.py").write_text(TASK_SOURCE)
    (tmp_path / "spec.yaml").write_text(
        "task: {object: pour_task.py:create_task}\n"
        "conditions: {mass: {range: [0.1, 1]}}\n"
        "gate: {failure_rates: {spill: 0.1}}\n"
        "limits: {phases: {tilt: {z: 20}}}\n"
    )
    return Spec.load(tmp_path / "spec.yaml")


@pytest.mark.parametrize(
    "keys",
    [
        {"task": "insert"},
        {"task": "inspect"},
        {"task": {"name": "pick_place", "items": 3}},
        {"task": TENDING | {"contact_stages": []}, "limits": {"phases": {"open": {"z": 5}}}},
        {"task": {"name": "insertion", "stages": ["press"]}},
        {"monitor": {"goal": ["mass", 0.2, 0.03], "timeout": 15}},
        {"monitor": {"goal": REGION}},
    ],
)
def test_spec_round_trips(keys):
    spec = Spec.from_dict(CONDITIONS | keys)
    assert Spec.from_dict(spec.to_dict()) == spec == Spec.from_dict(spec.model_dump())
    assert spec != Spec.from_dict(CONDITIONS)
    assert spec.task == spec.task_definition.name


def test_task_with_only_a_name_is_stored_as_a_string_and_no_timeout_is_stored():
    spec = Spec.from_dict(CONDITIONS | {"task": {"name": "pick_place", "items": 1}})
    assert spec.task == spec.to_dict()["task"] == "pick_place"
    assert "timeout" not in spec.to_dict()["monitor"]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        *((name, "did you mean 'pick_place'") for name in ("pick_plac", "Pick-and-Place")),
        ({"name": "insrt"}, "did you mean 'insert'"),
        ({"name": "insert", "stages": ["press"]}, "has its own `stages`"),
        ({"items": 0}, "task.items"),
        (TENDING | {"items": 2}, "nothing counts the items of 'tending'"),
        (TENDING | {"stages": ["open", "open"]}, "'open' is given twice"),
        (TENDING | {"stages": ["<b>"]}, "expected up to 64 letters"),
        (TENDING | {"stages": ["payload"]}, "'payload' is reserved"),
        (TENDING | {"failure_modes": ["void"]}, "'void' is reserved"),
        (TENDING | {"contact_stages": ["plac"]}, "did you mean 'place'"),
        ({"object": "absent.py:Task"}, "cannot create the task absent.py:Task.*FileNotFoundError"),
        ({"object": "builtins:dict"}, "lacks update_stages"),
    ],
)
def test_invalid_task_is_rejected(task, message):
    with pytest.raises(BadInput, match=message):
        Spec.from_dict(CONDITIONS | {"task": task})


def test_limit_for_a_stage_of_another_task_is_rejected():
    with pytest.raises(BadInput, match=r"unknown phase 'carry'.*free, open, place, contact"):
        Spec.from_dict(CONDITIONS | {"task": TENDING, "limits": {"phases": {"carry": {"z": 5}}}})


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (["mas", 0, 0], "did you mean 'mass'"),
        (["colour", 0, 0], "the condition colour should hold numbers"),
        ([True, 0, 0], "not true or false"),
        (["nan", 0, 0], "finite number"),
        (REGION | {"x": [0.5, 0.3]}, "low < high"),
        ({"x": [0, 1], "y": [0, 1]}, "monitor.goal.z: this key is required"),
    ],
)
def test_invalid_goal_is_rejected(goal, message):
    with pytest.raises(BadInput, match=message):
        Spec.from_dict(CONDITIONS | {"monitor": {"goal": goal}})


def test_python_task_is_found_beside_the_spec_and_created_for_each_trial(python_task_spec):
    first, second = build_task(python_task_spec), build_task(python_task_spec)
    assert first is not second
    assert first.definition == python_task_spec.task_definition
    assert python_task_spec.task == "pour"


def test_stored_python_task_opens_without_its_source(python_task_spec, tmp_path):
    (tmp_path / "pour_task.py").unlink()
    assert Spec.from_dict(python_task_spec.to_dict()) == python_task_spec
    with pytest.raises(BadInput, match="cannot create the task"):
        build_task(python_task_spec)


def test_python_task_whose_definition_changed_is_rejected(python_task_spec, tmp_path):
    (tmp_path / "pour_task.py").write_text(TASK_SOURCE.replace("tilt", "tip_over"))
    with pytest.raises(BadInput, match=r"tip_over.*but the spec expects.*tilt"):
        build_task(python_task_spec)
