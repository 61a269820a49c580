import numpy as np
import pytest

from robogate_ros.domain.units import GRAVITY
from tests.scoring.simulated_trial import simulate_trial


def compute_true_margin(trial):
    """Coulomb's law for the simulated object's own acceleration while it was in the air."""
    poses, conditions = trial.truth.object_poses, trial.conditions
    t, positions = poses.t[1:-1], poses.values[:, :3]
    load = np.diff(positions, 2, axis=0) / (t[1] - t[0]) ** 2 + [0, 0, GRAVITY]
    is_aloft = (t > trial.truth.lift_time) & (t < trial.truth.contact_time - 0.1)
    peak_force = conditions["mass"] * np.linalg.norm(load[is_aloft], axis=1).max()
    return 2 * conditions["friction"] * conditions["grip_force"] / peak_force


@pytest.mark.parametrize("robot", ["ur5e", "fr3"])
@pytest.mark.parametrize("is_mass_declared", [True, False])
def test_margin_excludes_the_push_on_a_supported_object(robot, is_mass_declared):
    trial = simulate_trial(robot)
    conditions = None if is_mass_declared else {"friction": 0.9, "grip_force": 40}
    signals = trial.add_force(trial.truth.grasp_time, trial.truth.lift_time - 0.04, [-20, 5, 45])
    assessment = trial.score(signals, conditions=conditions)
    expected = compute_true_margin(trial)
    assert assessment.measures["load_margin"] == pytest.approx(expected, rel=0.1)
    assert min(filter(None, assessment.trace["load_margin"])) > 0.9 * expected


def test_margin_follows_an_object_that_is_heavier_than_declared():
    trial = simulate_trial()
    measures = trial.score(conditions=trial.conditions | {"mass": 0.1}).measures
    assert measures["load_margin"] == pytest.approx(compute_true_margin(trial), rel=0.1)


def test_margin_includes_the_torque_of_an_offset_centre_of_mass():
    trial = simulate_trial(com_offset=0.39, size=0.045)
    assert trial.truth.success
    assert trial.score().measures["load_margin"] < 0.7 * compute_true_margin(trial)
