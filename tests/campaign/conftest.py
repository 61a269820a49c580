import pytest

from robogate_ros import Spec

CONDITIONS = {
    "mass": {"range": [0.05, 2.0], "scale": "log", "operating": [0.05, 0.4], "unit": "kg"},
    "speed": {"range": [1, 3], "operating": [1, 2]},
    "shape": {"choices": ["box", "cylinder"]},
    "grip_force": 20,
}


@pytest.fixture
def make_spec():
    """A factory of specs without exploration. Its keywords override top-level keys."""

    def build_spec(**overrides):
        defaults = {"conditions": CONDITIONS, "explore": {"trials": 0, "sampler": "lhs"}}
        return Spec.from_dict(defaults | overrides)

    return build_spec


@pytest.fixture
def run_to_completion():
    """A function that finishes a campaign and returns its verdict.

    `run_trial(trial)` returns the success, or a dict of keywords for `Campaign.record`.
    """

    def run_campaign(campaign, run_trial=lambda trial: True):
        while not campaign.finished:
            trial = campaign.propose()
            result = run_trial(trial)
            keywords = result if isinstance(result, dict) else {"success": result}
            campaign.record(trial.id, **keywords)
        return campaign.verdict()

    return run_campaign
