"""The scripted expert with the flaws of a learned policy: pauses, jitter, misses and retries."""

import math
from dataclasses import replace

import numpy as np
from pydantic import Field

from robogate_ros.domain.documents import ConfigSection, validate_document
from sim_bridge.bullet.parameters import PEG_LENGTH
from sim_bridge.expert import GOAL_PROXIMITY, ScriptedExpert
from sim_bridge.policy import ACTION_PERIOD, ActionChunk, Observation

JITTER_TIME_CONSTANT_S = 0.1
MISS_CLEARANCE = 0.02  # m above the object's top, at which a missed grasp closes
MAX_REST_HEIGHT = 0.005  # m above its goal, up to which an object counts as placed
RETRY_LIFT_HEIGHT = 0.04  # m
RETRY_ACTION_COUNT = 20  # long enough for the slowest gripper to open


class PolicyFlaws(ConfigSection):
    """The size of each flaw. A value of 0 removes that flaw."""

    pause_rate: float = Field(0.3, ge=0, le=10)  # expected pauses per second of motion
    pause_duration: float = Field(1.0, ge=0, le=30)  # s: the mean of a uniform distribution from 0
    jitter: float = Field(0.0005, ge=0, le=0.05)  # m: standard deviation along each axis
    miss_probability: float = Field(0.3, ge=0, le=1)  # that the first grasp closes too high
    retries: int = Field(2, ge=0, le=100)  # further attempts after a miss, a drop or a jam


class FlawedExpert:
    """A `ScriptedExpert` with flaws, which depend only on the trial's seed.

    Args:
        task: As in `ScriptedExpert`.
        **flaws: The keys of `PolicyFlaws`.

    Raises:
        BadInput: A key of `flaws` is unknown, or its value is out of range.
    """

    def __init__(self, task: str = "pick_place", **flaws: object) -> None:
        self._flaws = validate_document(PolicyFlaws, flaws, "policy.options")
        self._expert = ScriptedExpert(task)
        self.reset(0)

    def reset(self, seed: int) -> None:
        """Draw the flaws of a trial from `seed`."""
        self._rng = np.random.default_rng(seed)
        self._is_missing = self._rng.random() < self._flaws.miss_probability
        self._remaining_retries = self._flaws.retries
        self._time_to_pause = self._sample_time_to_pause()
        self._offsets = np.zeros((2, 3))  # the jitter of the last two actions
        self._is_retry_due = False

    def act(self, observation: Observation) -> ActionChunk:
        """Return the next chunk for `observation`: the expert's, a pause, or a retry's retreat."""
        # The expert continues from its last action, and would accumulate the jitter.
        observation = replace(
            observation,
            tool_target=observation.tool_target - [*self._offsets[1], 0, 0, 0, 0],
            tool_velocity=observation.tool_velocity
            - (self._offsets[1] - self._offsets[0]) / ACTION_PERIOD,
        )
        if self._is_retry_due:
            chunk = self._build_retry_chunk(observation)
        elif self._time_to_pause <= 0:
            chunk = self._build_pause_chunk(observation)
        else:
            chunk = self._build_expert_chunk(observation)
        return self._add_jitter(chunk)

    def _build_expert_chunk(self, observation: Observation) -> ActionChunk:
        perceived = observation
        if self._is_missing:
            height_error = max(observation.object_size, PEG_LENGTH) / 2 + MISS_CLEARANCE
            object_pose = observation.object_pose + np.array([0, 0, height_error, 0, 0, 0, 0])
            perceived = replace(observation, object_pose=object_pose)
        chunk = self._expert.act(perceived)
        self._time_to_pause -= len(chunk.targets) * chunk.period
        if chunk.done and self._remaining_retries and not _is_object_placed(observation):
            self._remaining_retries -= 1
            self._is_retry_due, self._is_missing = True, False
            return replace(chunk, done=False)
        return chunk

    def _build_pause_chunk(self, observation: Observation) -> ActionChunk:
        self._time_to_pause = self._sample_time_to_pause()
        duration = self._rng.uniform(0, 2 * self._flaws.pause_duration)
        action_count = max(1, int(duration / ACTION_PERIOD))
        return ActionChunk(
            np.tile(observation.tool_target, (action_count, 1)),
            np.full(action_count, observation.gripper_target),
        )

    def _build_retry_chunk(self, observation: Observation) -> ActionChunk:
        """Rise, and open the gripper unless it holds the object."""
        self._is_retry_due = False
        targets = np.tile(observation.tool_target, (RETRY_ACTION_COUNT, 1))
        phase = np.linspace(0, math.pi, RETRY_ACTION_COUNT)
        targets[:, 2] += RETRY_LIFT_HEIGHT * (1 - np.cos(phase)) / 2
        opening = 0.0 if self._expert.is_holding(observation) else self._expert.opening
        return ActionChunk(targets, np.full(RETRY_ACTION_COUNT, opening))

    def _add_jitter(self, chunk: ActionChunk) -> ActionChunk:
        """Add an Ornstein-Uhlenbeck process to the positions of `chunk`."""
        decay = math.exp(-chunk.period / JITTER_TIME_CONSTANT_S)
        deviation = self._flaws.jitter * math.sqrt(1 - decay**2)
        offsets = [self._offsets[1]]
        for innovation in self._rng.normal(0, deviation, (len(chunk.targets), 3)):
            offsets.append(decay * offsets[-1] + innovation)
        self._offsets = np.array(offsets[-2:])
        return replace(chunk, targets=chunk.targets + np.pad(offsets[1:], ((0, 0), (0, 4))))

    def _sample_time_to_pause(self) -> float:
        flaws = self._flaws
        if not flaws.pause_rate or not flaws.pause_duration:
            return math.inf
        return float(self._rng.exponential(1 / flaws.pause_rate))


def _is_object_placed(observation: Observation) -> bool:
    x, y, z = observation.object_pose[:3] - observation.goal_pose[:3]
    return math.hypot(x, y) < GOAL_PROXIMITY and z < MAX_REST_HEIGHT
