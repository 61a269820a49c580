"""A simulator with a formula in place of physics, which worker processes can import."""

import os
import signal

import numpy as np

from robogate_ros import Spec
from sim_bridge.simulator import TrialResult

CONDITIONS = {"x": {"range": [0, 1], "operating": [0, 0.6]}, "y": {"range": [0, 1]}}
SUCCESS_RATES = {"good": 0.97, "poor": 0.6, "crashing": 0.97}
MAX_X = 0.7
CRASH_Y = 0.7


class ThresholdSimulator:
    """Fails if x times speed reaches `MAX_X`, and otherwise succeeds at the policy's rate.

    A negative y is a collision. The policy "crashing" kills its process if y is over `CRASH_Y`.
    """

    def __init__(self, spec):
        self.policy_name = spec.policy.name
        self.success_rate = SUCCESS_RATES[self.policy_name]

    def validate_spec(self, spec):
        return [name for name in spec.conditions if name not in ("x", "y", "speed")]

    def run_trial(self, conditions, seed):
        if self.policy_name == "crashing" and conditions["y"] > CRASH_Y:
            os.kill(os.getpid(), signal.SIGKILL)
        if conditions["y"] < 0:
            return TrialResult(False, "collision")
        is_feasible = conditions["x"] * conditions.get("speed", 1) < MAX_X
        if is_feasible and np.random.default_rng(seed).random() < self.success_rate:
            return TrialResult(True, termination="right", cycle_time=2.0)
        return TrialResult(False, "drop", termination="right")

    def close(self):
        pass


def build_threshold_spec(policy="good", **keys):
    return Spec.from_dict({"policy": policy, "conditions": CONDITIONS, **keys})
