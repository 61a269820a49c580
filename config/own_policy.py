"""The smallest useful policy: one straight move for each chunk. See own_policy.yaml."""

import numpy as np

from sim_bridge.policy import ACTION_PERIOD, ActionChunk, Observation

OPEN, CLOSED = 0.08, 0.0  # m between the fingers
ABOVE = np.array([0.0, 0.0, 0.12])


class Waypoints:
    def __init__(self, move_seconds: float = 1.0) -> None:
        share = np.linspace(0, 1, round(move_seconds / ACTION_PERIOD) + 1)[1:, None]
        self._ease = share**2 * (3 - 2 * share)
        self._plan: list[tuple[np.ndarray, float]] = []

    def reset(self, seed: int) -> None:
        self._plan = []

    def act(self, observation: Observation) -> ActionChunk:
        if not self._plan:
            pick, place = observation.object_pose[:3], observation.goal_pose[:3]
            self._plan = [(pick + ABOVE, OPEN), (pick, OPEN), (pick, CLOSED)]
            self._plan += [(pick + ABOVE, CLOSED), (place + ABOVE, CLOSED), (place, CLOSED)]
            self._plan += [(place, OPEN), (place + ABOVE, OPEN)]
        position, opening = self._plan.pop(0)
        targets = np.tile(observation.tool_target, (len(self._ease), 1))
        targets[:, :3] += self._ease * (position - observation.tool_target[:3])
        return ActionChunk(targets, np.full(len(targets), opening), done=not self._plan)
