from dataclasses import replace

import pytest

from examples.custom_gripper import SuctionCupGripper, add_vacuum_signal
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.grippers.grasp import GraspEvent
from robogate_ros.scoring.grippers.model import GripperModel
from robogate_ros.scoring.grippers.registry import GRIPPER_MODELS
from tests.scoring.signal_edits import (
    CONFIDENT_SUCCESS,
    get_alarm_names,
    get_prediction,
    index_by_kind,
    remove_samples,
)
from tests.scoring.simulated_trial import simulate_trial


def simulate_vacuum_trial(**options):
    trial = simulate_trial(**options)
    signals = add_vacuum_signal(trial.signals, trial.truth.grasp_time, trial.truth.release_time)
    return replace(trial, signals=signals)


@pytest.mark.parametrize("task", ["pick_place", "insert"])
def test_custom_gripper_gives_a_confident_success_in_each_builtin_task(task):
    trial = simulate_vacuum_trial(task=task)
    assessment = trial.score_with_goal(parts={"gripper": SuctionCupGripper()})
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    assert {"grasp", "lift", "carry", "release"} <= index_by_kind(assessment.intervals).keys()
    assert assessment.measures["mass"] == pytest.approx(0.5, abs=0.02)
    assert "epsilon" not in assessment.measures


def test_custom_gripper_determines_the_load_margin_and_its_alarms():
    gripper = SuctionCupGripper(pressure=5e3)
    assessment = simulate_vacuum_trial().score_with_goal(parts={"gripper": gripper})
    assert assessment.measures["load_margin"] <= gripper.suction_force / (0.5 * GRAVITY) < 1
    assert get_alarm_names(assessment) == {"weak_grasp", "overload"}
    assert assessment.needs_label


def test_custom_gripper_reports_a_drop_without_mentioning_fingers():
    trial = simulate_trial()
    signals = add_vacuum_signal(trial.signals, trial.truth.grasp_time, trial.truth.lift_time + 0.7)
    assessment = trial.score(signals, parts={"gripper": SuctionCupGripper()})
    assert assessment.failure_mode == "drop"
    assert "drop" in get_alarm_names(assessment)
    assert "finger" not in repr(assessment)


def test_custom_gripper_signal_fault_needs_a_label():
    trial = simulate_vacuum_trial()
    signals = remove_samples(trial.signals, "gripper", 0.1, 1.1)
    assessment = trial.score_with_goal(signals, parts={"gripper": SuctionCupGripper()})
    assert assessment.doubt == "the vacuum level was missing"


def test_custom_gripper_has_a_snapshot_without_width_or_contacts():
    trial = simulate_vacuum_trial()
    scorer = trial.build_scorer(parts={"gripper": SuctionCupGripper()})
    scorer.feed(trial.signals.between(0, trial.truth.lift_time + 0.7))
    assert (scorer.live.interval, scorer.live.contacts) == ("carry", None)
    assert scorer.live.scores().keys() == {"force", "mass", "load_margin", "tracking_error"}


def test_registry_entry_alone_selects_a_gripper_model(monkeypatch):
    trial = simulate_vacuum_trial()
    expected = trial.score(parts={"gripper": SuctionCupGripper()})
    monkeypatch.setitem(GRIPPER_MODELS, "parallel", lambda *_: SuctionCupGripper())
    assert trial.score() == expected


def test_gripper_model_requires_both_methods():
    class IncompleteGripper(GripperModel):
        def compute_load_margin(self, load):
            return None

    with pytest.raises(TypeError, match="detect_grasp_events"):
        IncompleteGripper()


def test_event_that_contradicts_the_holding_state_is_an_error():
    class InconsistentGripper(SuctionCupGripper):
        def detect_grasp_events(self, state, held_grasp, history):
            return [GraspEvent("released", state.t)]

    with pytest.raises(ValueError, match=r"'released' at 0\.00 s while no object was held"):
        simulate_trial().score(parts={"gripper": InconsistentGripper()})
