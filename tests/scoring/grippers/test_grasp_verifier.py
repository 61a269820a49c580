from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Event
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.grippers.grasp_verifier import find_min_mass
from robogate_ros.scoring.object_properties import ObjectProperties
from robogate_ros.scoring.scorer import score_trial
from tests.scoring.signal_edits import (
    CONFIDENT_SUCCESS,
    UNCERTAIN_SUCCESS,
    add_events,
    edit_stream,
    get_alarm_names,
    get_prediction,
)
from tests.scoring.simulated_trial import simulate_trial


def narrow_grasp(trial, width):
    """Return the signals of `trial`, with fingers that stop at `width` (m)."""
    size = trial.conditions["size"]
    return edit_stream(
        trial.signals, "gripper", 0, 99, lambda w: np.interp(w, [size, 0.085], [width, 0.085])
    )


def score_in_mass_range(trial, signals, mass_range):
    spec = trial.build_spec(
        conditions={"mass": {"range": mass_range}}, monitor={"goal": trial.release_position}
    )
    return score_trial(spec, trial.profile, {}, signals)


def test_fingers_that_meet_above_zero_have_missed_if_the_weight_is_absent():
    light, heavy = simulate_trial(mass=0.01), simulate_trial()
    empty_signals = narrow_grasp(light, 0.012)
    assessment = score_in_mass_range(light, empty_signals, [0.2, 1])
    assert get_prediction(assessment) == ("failure", "miss", False)
    assert not {"load_margin", "mass"} & assessment.measures.keys()
    assert "lift" not in [interval.kind for interval in assessment.intervals]
    assert (
        get_prediction(score_in_mass_range(light, empty_signals, [0.005, 1])) == UNCERTAIN_SUCCESS
    )
    thin = score_in_mass_range(heavy, narrow_grasp(heavy, 0.012), [0.2, 1])
    assert thin.outcome == "success"


def test_weight_that_a_payload_setting_cancels_is_no_miss():
    trial = simulate_trial()
    t = trial.truth.lift_time - 0.1
    trial = replace(trial, signals=trial.add_force(t, 99, [0, 0, 0.5 * GRAVITY]))
    signals = narrow_grasp(trial, 0.012)
    for events in ((), (Event(t, "payload"),)):
        assert (
            score_in_mass_range(trial, add_events(signals, *events), [0.2, 1]).outcome == "success"
        )


def test_unhomed_gripper_that_reads_closed_on_an_object_has_grasped_it():
    trial = simulate_trial()
    signals = edit_stream(trial.signals, "gripper", 0, 99, lambda w: np.maximum(w - 0.045, 0))
    assessment = trial.score_with_goal(signals)
    assert get_prediction(assessment) == UNCERTAIN_SUCCESS
    assert "home the gripper" in assessment.doubt
    assert get_alarm_names(assessment) == set()
    assert assessment.measures["mass"] == pytest.approx(0.5, abs=0.02)


def test_half_open_gripper_that_closes_without_a_weight_has_missed():
    trial = simulate_trial(mass=0.01)
    signals = edit_stream(trial.signals, "gripper", 0, 99, lambda w: np.maximum(w - 0.045, 0))
    assessment = score_in_mass_range(trial, signals, [0.2, 1])
    assert get_prediction(assessment) == ("failure", "miss", False)


@pytest.mark.parametrize("width", [0.08, 0.065, 0.052])
@pytest.mark.parametrize("is_reopened", [True, False])
def test_fingers_that_pause_during_the_approach_hold_nothing(width, is_reopened):
    trial = simulate_trial()
    end = 0.8 if is_reopened else trial.truth.grasp_time
    signals = edit_stream(trial.signals, "gripper", 0.15, end, lambda w: np.minimum(w, width))
    assessment = trial.score_with_goal(signals)
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    (grasp,) = (interval for interval in assessment.intervals if interval.kind == "grasp")
    assert grasp.event == pytest.approx(trial.truth.grasp_time, abs=0.1)


def test_fingers_that_half_close_after_the_release_hold_nothing():
    trial = simulate_trial(flaw="silent")
    t = trial.truth.release_time + 1.2
    signals = edit_stream(trial.signals, "gripper", t, 99, lambda w: np.minimum(w, 0.07))
    assert get_prediction(trial.score_with_goal(signals)) == CONFIDENT_SUCCESS


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"range": [0.1, 2]}, 0.1),
        ({"range": [50, 900], "unit": "g"}, 0.05),
        ({"choices": [0.4, 0.3]}, 0.3),
        ({"choices": ["light", "heavy"]}, 0.0),
    ],
)
def test_find_min_mass_reads_the_bounds_of_the_condition(condition, expected):
    spec = Spec.from_dict({"conditions": {"mass": condition}})
    assert find_min_mass(spec, ObjectProperties()) == pytest.approx(expected)
    assert find_min_mass(spec, ObjectProperties(mass=0.7)) == 0.7
