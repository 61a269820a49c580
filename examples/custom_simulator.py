"""Certify a policy in your own simulator, by implementing `Simulator`."""

import numpy as np

from robogate_ros import Campaign, Spec
from sim_bridge.executors import open_executor
from sim_bridge.runner import run_campaign
from sim_bridge.simulator import TrialResult

GRAVITY = 9.81  # m/s^2
GRIP_FORCE = 20.0  # N on each of two fingers


class GraspSimulator:
    """A grasp holds if friction carries the object's weight at a random peak acceleration."""

    def __init__(self, spec: Spec) -> None:
        """Load the scene and the policy here. Each worker builds one instance."""

    def validate_spec(self, spec: Spec) -> list[str]:
        """Return the conditions that have no effect, so that the verdict lists them as untested."""
        return [name for name in spec.conditions if name not in ("mass", "friction")]

    def run_trial(self, conditions: dict, seed: int) -> TrialResult:
        acceleration = np.random.default_rng(seed).uniform(0.0, 5.0)
        load = conditions["mass"] * (GRAVITY + acceleration)
        if load > 2 * conditions["friction"] * GRIP_FORCE:
            return TrialResult(False, "drop", cause=f"a load of {load:.1f} N exceeds friction")
        return TrialResult(True)

    def close(self) -> None:
        pass


def main() -> None:
    spec = Spec.from_dict(
        {
            "policy": "constant-grip",
            "conditions": {
                "mass": {"range": [0.1, 3.0], "operating": [0.1, 1.0], "unit": "kg"},
                "friction": {"range": [0.1, 1.0], "operating": [0.5, 1.0]},
            },
            "explore": {"trials": 30, "sampler": "lhs"},
        }
    )
    # For `workers=N` or `scheduler=ADDRESS`, define the class in a module that workers can import.
    with (
        open_executor(spec, simulator_factory=GraspSimulator) as executor,
        Campaign.open(None, spec, seed=0, repeatable=True) as campaign,
    ):
        run_campaign(campaign, executor)
        verdict = campaign.verdict()
        failure_count = sum(trial.success is False for trial in campaign.trials)
        print(f"{len(campaign.trials)} trials, of which {failure_count} failed")
        print(f"{verdict.decision} ({verdict.evidence}): {verdict.summary}")


if __name__ == "__main__":
    main()
