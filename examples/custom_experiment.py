"""Schedule trials in your own way, by implementing `Experiment` for the batch driver."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from robogate_ros import BadInput, Campaign, Spec
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.domain.trial import Trial
from sim_bridge.executors import open_executor
from sim_bridge.runner import run_experiment
from sim_bridge.simulator import TrialResult

MAX_PAYLOAD_KG = {"pick": 1.2, "stack": 0.7}  # by policy


class AlternatingExperiment(Experiment):
    """Alternates between policies that must all pass, and stops at the first NO_GO.

    It has no state besides its campaigns, so it resumes after a crash as they do.
    """

    def __init__(self, campaigns: Sequence[Campaign]) -> None:
        self._campaigns = campaigns

    @property
    def campaigns(self) -> Sequence[Campaign]:
        return self._campaigns

    @property
    def finished(self) -> bool:
        has_failed = any(campaign.verdict().decision == "NO_GO" for campaign in self.campaigns)
        return has_failed or all(campaign.finished for campaign in self.campaigns)

    def propose(self, *, accept: bool = False) -> Trial:
        ended_counts = [len(campaign.trials) - len(campaign.pending) for campaign in self.campaigns]
        index = ended_counts.index(min(ended_counts))
        trial = self.campaigns[index].propose("certify", accept=accept)
        return replace(trial, id=(trial.id - 1) * len(self.campaigns) + index + 1)

    def reveal(self, trial_id: int) -> tuple[Campaign, int]:
        round_index, index = divmod(trial_id - 1, len(self.campaigns))
        if not 0 <= round_index < len(self.campaigns[index].trials):
            raise BadInput(f"there is no trial {trial_id}")
        return self.campaigns[index], round_index + 1


class PayloadSimulator:
    """Each policy succeeds up to its maximum payload."""

    def __init__(self, spec: Spec) -> None:
        self._max_payload_kg = MAX_PAYLOAD_KG[spec.policy.name]

    def validate_spec(self, spec: Spec) -> list[str]:
        return [name for name in spec.conditions if name != "mass"]

    def run_trial(self, conditions: dict, seed: int) -> TrialResult:
        return TrialResult(success=conditions["mass"] <= self._max_payload_kg)

    def close(self) -> None:
        pass


def main() -> None:
    keys = {"conditions": {"mass": {"range": [0.1, 1.0], "unit": "kg"}}, "explore": {"trials": 0}}
    with ExitStack() as stack:
        campaigns, executors = [], []
        for policy_name in MAX_PAYLOAD_KG:
            spec = Spec.from_dict(keys | {"policy": policy_name})
            campaign = Campaign.open(None, spec, seed=0, repeatable=True)
            executor = open_executor(spec, simulator_factory=PayloadSimulator)
            campaigns.append(stack.enter_context(campaign))
            executors.append(stack.enter_context(executor))
        experiment = AlternatingExperiment(campaigns)
        run_experiment(experiment, executors)
    print(f"Stopped after {len(experiment.trial_ids)} trials.")
    for campaign in campaigns:
        verdict = campaign.verdict()
        print(f"{verdict.policy}: {verdict.decision}. {verdict.summary}")


if __name__ == "__main__":
    main()
