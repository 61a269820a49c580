"""Simulated trials for measuring the scorer: the expert in hard conditions, and flawed policies."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals
from sim_bridge.cell import Cell
from sim_bridge.episode import GroundTruth
from sim_bridge.expert import ScriptedExpert
from sim_bridge.policy import ActionChunk, Observation, Policy

FLAWS = ("early_release", "wrong_place", "false_done", "stall", "late_done", "silent", "blind")
OPEN_WIDTH = 0.085  # m
LIFTED_HEIGHT = 0.06  # m


@dataclass(frozen=True)
class SimulatedSample:
    robot: str
    task: str
    conditions: dict
    flaw: str
    signals: Signals
    truth: GroundTruth


class DefectiveExpert:
    """The expert with one flaw, whose onset and magnitude are sampled from the trial's seed."""

    def __init__(self, task: str, flaw: str) -> None:
        self._expert, self._flaw = ScriptedExpert(task), flaw

    def reset(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._onset_distance = rng.uniform(0.04, 0.3)  # m from the goal
        heading = rng.uniform(0, 2 * math.pi)
        self._goal_error = rng.uniform(0, 0.1) * np.array([math.cos(heading), math.sin(heading)])
        self._is_flaw_active = False
        self._suppressed_done_count = 0

    def act(self, observation: Observation) -> ActionChunk:
        if self._flaw == "wrong_place":
            goal_pose = observation.goal_pose + np.pad(self._goal_error, (0, 5))
            observation = replace(observation, goal_pose=goal_pose)
        if self._flaw == "blind":
            observation = self._remove_feedback(observation)
        chunk = self._expert.act(observation)
        step_count = len(chunk.targets)
        hold_targets = np.tile(observation.tool_target, (step_count, 1))
        goal_distance = math.dist(observation.object_pose[:3], observation.goal_pose[:3])
        is_at_onset = (
            goal_distance < self._onset_distance
            and observation.gripper_target < observation.object_size / 2
            and observation.object_pose[2] > LIFTED_HEIGHT
        )
        if self._flaw == "early_release" and self._is_flaw_active:
            return ActionChunk(hold_targets, np.full(step_count, OPEN_WIDTH), done=True)
        if self._flaw in ("early_release", "false_done", "stall") and is_at_onset:
            self._is_flaw_active = True
            if self._flaw == "early_release":
                return replace(chunk, gripper=np.full(step_count, OPEN_WIDTH))
            return ActionChunk(hold_targets, np.zeros(step_count), done=self._flaw == "false_done")
        if chunk.done and self._flaw in ("late_done", "silent", "blind"):
            self._suppressed_done_count += 1
            is_done = self._flaw == "late_done" and self._suppressed_done_count > 7
            return replace(chunk, done=is_done)
        return chunk

    def _remove_feedback(self, observation: Observation) -> Observation:
        """Report no wrench, the tool at its target, and the object at its offset at the grasp.

        The expert then pushes a jammed peg to full depth, and releases it.
        """
        if observation.gripper_target >= observation.object_size / 2:
            return observation
        if not self._is_flaw_active:
            self._grasp_offset = observation.object_pose[:3] - observation.tool_pose[:3]
            self._is_flaw_active = observation.object_pose[2] > LIFTED_HEIGHT
        target = observation.tool_target
        object_pose = np.r_[target[:3] + self._grasp_offset, observation.object_pose[3:]]
        return replace(observation, tool_pose=target, object_pose=object_pose, wrench=np.zeros(6))


def sample_easy_conditions(task: str, rng: np.random.Generator, mass_range=(0.2, 1.0)) -> dict:
    """Sample an operating range in which the expert nearly always succeeds."""
    conditions = {
        "friction": rng.uniform(0.7, 1.2),
        "mass": _sample_log_uniform(rng, *mass_range),
        "size": rng.uniform(0.03, 0.05),
        "speed": rng.uniform(1, 2.5),
        "grip_force": 40.0,
        "placement": "random",
    }
    if task == "insert":
        conditions |= {
            "clearance": rng.uniform(0.001, 0.003),
            "misalignment": rng.uniform(0, 0.001),
        }
    return conditions


def sample_hard_conditions(task: str, rng: np.random.Generator, mass_range=(0.2, 2.0)) -> dict:
    """Sample conditions with each hazard present in some trials, so that every mode occurs."""

    def sample_hazard(probability: float, max_value: float) -> float:
        return rng.uniform(0, max_value) * (rng.random() < probability)

    conditions = sample_easy_conditions(task, rng, mass_range) | {
        "friction": _sample_log_uniform(rng, 0.15, 1.2),
        "grip_force": rng.uniform(20, 50),
        "com_offset": sample_hazard(0.3, 0.4),
        "approach_noise": sample_hazard(0.2, 0.025),
        "obstacles": int(sample_hazard(0.25, 6)),
        "shape": str(rng.choice(["box", "box", "cylinder"])),
    }
    if task == "insert":
        return conditions | {
            "clearance": _sample_log_uniform(rng, 0.0005, 0.003),
            "misalignment": sample_hazard(0.7, 0.006),
        }
    return conditions | {"size": rng.uniform(0.02, 0.065), "ik_noise": sample_hazard(0.3, 0.012)}


def run_trials(
    robot: str,
    task: str,
    count: int,
    seed: int,
    is_hard: bool = True,
    driver_rates: bool = False,
    flaw: str | None = None,
    policy: Policy | None = None,
    **ranges,
) -> Iterator[SimulatedSample]:
    """Simulate `count` trials. Unless `flaw` is set, one hard trial in six has a random flaw.

    A `policy` replaces the expert.
    """
    rng = np.random.default_rng(seed)
    sample_conditions = sample_hard_conditions if is_hard else sample_easy_conditions
    with Cell(load_profile(robot), task, driver_rates=driver_rates) as cell:
        for _ in range(count):
            conditions = sample_conditions(task, rng, **ranges)
            random_flaw = str(rng.choice(FLAWS)) if is_hard and rng.random() < 1 / 6 else ""
            trial_flaw = random_flaw if flaw is None else flaw
            trial_policy = policy or DefectiveExpert(task, trial_flaw)
            episode = cell.run(conditions, int(rng.integers(2**31)), trial_policy)
            yield SimulatedSample(
                robot, task, conditions, trial_flaw, episode.signals, episode.truth
            )


def _sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
