"""Cached trials from the simulator, to score with modified signals or settings."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.scoring_trials import DefectiveExpert
from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.scorer import Scorer
from robogate_ros.scoring.signals.tool_state import ToolState
from sim_bridge.cell import Cell
from sim_bridge.episode import GroundTruth

NOMINAL_CONDITIONS = {"mass": 0.5, "friction": 0.9, "size": 0.04, "grip_force": 40.0}


@dataclass(frozen=True)
class SimulatedTrial:
    profile: Profile
    task: str
    conditions: dict
    signals: Signals
    truth: GroundTruth

    def build_spec(self, **keys):
        return Spec.from_dict({"task": self.task, "conditions": {"a": {"range": [0, 1]}}} | keys)

    def build_scorer(self, reference=None, profile=None, conditions=None, parts=None, **keys):
        """`parts` are the scorer's keyword arguments, and `keys` are the spec's."""
        conditions = self.conditions if conditions is None else conditions
        spec = self.build_spec(**keys)
        return Scorer(spec, profile or self.profile, conditions, reference, **(parts or {}))

    def score(self, signals=None, **options):
        return self.build_scorer(**options).finish(signals or self.signals)

    def score_with_goal(self, signals=None, **options):
        """Score with the goal declared exactly where the object was released."""
        return self.score(signals, monitor={"goal": self.release_position}, **options)

    def compute_tool_pose(self, t):
        joints = self.signals.joints
        return self.profile.chain.tool_poses(joints.values[joints.t.searchsorted(t)])

    @property
    def release_position(self):
        return self.compute_tool_pose(self.truth.release_time)[:3, 3].tolist()

    def add_force(self, start, end, force):
        """Return the signals with `force` (N, base frame) added from `start` to `end` (s)."""
        wrench = self.signals.wrench
        poses = self.profile.chain.tool_poses(self.signals.joints.values)
        tool_wrench = np.pad(np.asarray(force, float) @ poses[:, :3, :3], ((0, 0), (0, 3)))
        is_active = (wrench.t >= start) & (wrench.t < end)
        offset = self.profile.transform_wrench_to_sensor(tool_wrench, poses) * is_active[:, None]
        return replace(self.signals, wrench=Stream(wrench.t, wrench.values + offset))

    def rerun_with_policy(self, policy):
        with Cell(self.profile, self.task) as cell:
            episode = cell.run(self.conditions, 0, policy)
        return replace(self, signals=episode.signals, truth=episode.truth)


def simulate_trial(
    robot="ur5e", task="pick_place", flaw="", seed=0, driver_rates=False, **overrides
):
    """Run the expert with `flaw`, under the nominal conditions with `overrides`."""
    conditions = tuple(sorted((NOMINAL_CONDITIONS | overrides).items()))
    return _simulate_cached_trial(robot, task, flaw, seed, driver_rates, conditions)


@cache
def _simulate_cached_trial(robot, task, flaw, seed, driver_rates, condition_items):
    profile, conditions = load_profile(robot), dict(condition_items)
    with Cell(profile, task, driver_rates=driver_rates) as cell:
        episode = cell.run(conditions, seed, DefectiveExpert(task, flaw))
    return SimulatedTrial(profile, task, conditions, episode.signals, episode.truth)


def assert_prediction_matches_truth(trial, expected_mode):
    """Score `trial` against the goal of a nominal trial, and compare with the ground truth."""
    nominal = simulate_trial(trial.profile.name, trial.task, size=trial.conditions["size"])
    assessment = trial.score(monitor={"goal": nominal.release_position})
    assert assessment.failure_mode == expected_mode
    assert assessment.outcome == ("success" if trial.truth.success else "failure")
    assert assessment.termination == trial.truth.termination
    assert expected_mode or not assessment.needs_label


def get_review_reason(trial, **options):
    """Return why `trial`, which must be predicted a success, needs a label."""
    assessment = trial.score_with_goal(**options)
    assert assessment.outcome == "success"
    return assessment.doubt


def make_state(t, position=(0.0, 0.0, 0.0), **fields):
    """Return the state of a downward tool that is at rest and unloaded, unless `fields` differ."""
    return ToolState(t, *position, 0.0)._replace(**{"fx": 0.0, "fy": 0.0, "fz": 0.0} | fields)
