import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.task_definition import TASK_DEFINITIONS, TaskDefinition
from robogate_ros.domain.trial import BUILTIN_FAILURE_MODES

CONDITIONS = {"conditions": {"mass": {"range": [0.1, 1]}}}
POUR = TaskDefinition("pour", stages=("tilt",), failure_modes=("spill", "drop"))


@pytest.mark.parametrize("task", ["pick_place", "insert"])
def test_builtin_task_accepts_the_builtin_failure_modes(task):
    spec = Spec.from_dict(CONDITIONS | {"task": task})
    assert spec.task_definition.valid_failure_modes == BUILTIN_FAILURE_MODES


def test_valid_failure_modes_append_the_declared_ones_without_duplicates():
    assert POUR.valid_failure_modes == (*BUILTIN_FAILURE_MODES, "spill")


def test_validate_failure_mode_lists_the_valid_modes():
    with pytest.raises(BadInput, match=r"'spil' \(did you mean 'spill'\?\).*miss, .*other, spill"):
        POUR.validate_failure_mode("spil")


def test_task_definition_rejects_an_undeclared_contact_stage():
    with pytest.raises(BadInput, match=r"contact stage 'press'.*tilt"):
        TaskDefinition("pour", stages=("tilt",), contact_stages=("press",))


def test_spec_accepts_a_failure_rate_only_for_a_mode_of_its_task(monkeypatch):
    monkeypatch.setitem(TASK_DEFINITIONS, "pour", POUR)
    document = CONDITIONS | {"gate": {"failure_rates": {"spill": 0.1}}}
    assert Spec.from_dict(document | {"task": "pour"}).gate.failure_rates == {"spill": 0.1}
    with pytest.raises(BadInput, match=r"gate\.failure_rates: unknown failure mode 'spill'"):
        Spec.from_dict(document)
