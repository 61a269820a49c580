"""The vacuum gripper's model, on a simulated trial whose gripper stream is a grasp signal."""

import math
from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Stream
from robogate_ros.domain.units import GRAVITY
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert
from tests.scoring.signal_edits import CONFIDENT_SUCCESS, get_prediction, remove_samples
from tests.scoring.simulated_trial import SimulatedTrial, simulate_trial

CONDITIONS = {"mass": 0.5, "size": 0.04}
CONFIDENT_DROP = ("failure", "drop", False)
CUP = {"cup_diameter": 0.04, "pressure": 60e3}


def build_profile(**keys):
    parallel = load_profile("ur5e").gripper
    body = {"tool": parallel.tool, "mass": parallel.mass, "com": parallel.com}
    signal = {"kind": "vacuum", "grasp_signal": {"topic": "/held"}}
    return load_profile("ur5e", gripper=body | signal | keys)


def build_signals(seal_time=None, vent_time=None, trial=None):
    """Return the trial's signals with a 30 Hz grasp signal, by default true during its grasp."""
    trial = trial or simulate_trial()
    t = np.arange(0, trial.signals.joints.t[-1], 1 / 30)
    seal_time = trial.truth.grasp_time if seal_time is None else seal_time
    is_held = (seal_time <= t) & (t < (vent_time or trial.truth.release_time))
    return replace(trial.signals, gripper=Stream(t, 1.0 * is_held[:, None]))


def score_signals(signals, conditions=CONDITIONS, cup=CUP):
    profile = build_profile(**cup)
    return simulate_trial().score_with_goal(signals, profile=profile, conditions=conditions)


def test_vented_object_is_a_success_with_the_margin_of_its_cup():
    assessment = score_signals(build_signals())
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    resting_margin = 60e3 * math.pi * 0.02**2 / (0.5 * GRAVITY)
    assert 0.4 * resting_margin < assessment.measures["load_margin"] < resting_margin


@pytest.mark.parametrize(("mass", "expected"), [(0.3, CONFIDENT_SUCCESS), (2.8, CONFIDENT_DROP)])
def test_simulated_cup_holds_exactly_if_the_load_margin_exceeds_one(mass, expected):
    profile, conditions = (
        build_profile(**CUP | {"cup_diameter": 0.024}),
        CONDITIONS | {"mass": mass},
    )
    with Cell(profile, "pick_place") as cell:
        episode = cell.run(conditions, 0, ScriptedExpert())
    trial = SimulatedTrial(profile, "pick_place", conditions, episode.signals, episode.truth)
    assessment = trial.score_with_goal() if episode.truth.success else trial.score()
    assert get_prediction(assessment) == expected
    assert (assessment.measures["load_margin"] > 1) == episode.truth.success


def test_declared_grip_force_replaces_the_suction_force():
    margins = [
        score_signals(build_signals(), CONDITIONS | {"grip_force": force}).measures["load_margin"]
        for force in (20, 40)
    ]
    assert margins[1] == pytest.approx(2 * margins[0])


def test_undeclared_cup_has_no_load_margin():
    assessment = score_signals(build_signals(), cup={})
    assert (assessment.outcome, "load_margin" in assessment.measures) == ("success", False)


def test_signal_that_is_published_only_on_change_gives_the_same_outcome():
    signals = build_signals()
    edges = np.flatnonzero(np.diff(signals.gripper.values[:, 0])) + 1
    on_change = Stream(signals.gripper.t[edges], signals.gripper.values[edges])
    assert get_prediction(score_signals(replace(signals, gripper=on_change))) == CONFIDENT_SUCCESS


def test_one_false_message_during_the_carry_is_no_drop():
    signals = build_signals()
    signals.gripper.values[
        signals.gripper.t.searchsorted(simulate_trial().truth.lift_time + 0.7)
    ] = 0
    assert get_prediction(score_signals(signals)) == CONFIDENT_SUCCESS


def test_signal_that_lags_into_the_retreat_is_no_drop():
    trial = simulate_trial()
    t = trial.signals.joints.t
    heights = trial.profile.chain.tool_poses(trial.signals.joints.values)[:, 2, 3]
    is_retreating = (t > trial.truth.release_time) & (np.gradient(heights, t) > 0.12)
    assert score_signals(build_signals(vent_time=t[is_retreating][0])).outcome == "success"


@pytest.mark.parametrize("delay_s", [0.1, 0.9])
def test_seal_that_breaks_during_the_lift_or_the_carry_is_a_drop(delay_s):
    trial = simulate_trial()
    drop_time = trial.truth.lift_time + delay_s
    unloaded = replace(trial, signals=trial.add_force(drop_time, 99, [0, 0, 0.5 * GRAVITY]))
    assert score_signals(build_signals(vent_time=drop_time, trial=unloaded)).failure_mode == "drop"


def test_cup_that_never_seals_is_a_miss():
    signals = build_signals(99, 100)
    noise = np.random.default_rng(0).normal(0, [0.3] * 3 + [0.015] * 3, signals.wrench.values.shape)
    assessment = score_signals(replace(signals, wrench=Stream(signals.wrench.t, noise)))
    assert get_prediction(assessment) == ("failure", "miss", False)


@pytest.mark.parametrize("fault", ["stuck true", "stuck false", "silent", "interrupted"])
def test_faulty_signal_decides_nothing(fault):
    lift_time = simulate_trial().truth.lift_time
    signals = {
        "stuck true": build_signals(0, 99),
        "stuck false": build_signals(99, 100),
        "silent": replace(build_signals(), gripper=Stream()),
        "interrupted": remove_samples(build_signals(), "gripper", lift_time, lift_time + 1),
    }[fault]
    assert score_signals(signals).needs_label
