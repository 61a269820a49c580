"""Keeps the operator of an experiment with several policies from learning which one runs."""

import os
from dataclasses import replace

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.reference import reference_for
from robogate_ros.domain.verdict import Verdict
from robogate_ros.scoring.anomaly.nominal_model import NominalModel


def get_public_verdict(experiment: Experiment) -> Verdict | None:
    """Return the verdict of `experiment` if it is a single campaign, and otherwise None.

    Any other experiment is blind. The verdict of one of its campaigns names the policy, changes
    only with that policy's trials, and must not enable `go`, since another policy may be loaded.
    """
    return experiment.verdict() if isinstance(experiment, Campaign) else None


def get_nominal_models(experiment: Experiment) -> dict[Campaign, NominalModel | None]:
    """Return the nominal model with which to score each campaign of `experiment`.

    Each policy is scored against its own successful trials. A score or an alarm that only one
    policy could produce would identify it. The models are therefore used only when every campaign
    has one, and their alarm thresholds only when every model is calibrated.
    """
    models = {
        campaign: model
        for campaign in experiment.campaigns
        if (model := reference_for(campaign)) is not None
    }
    if len(models) < len(experiment.campaigns):
        return dict.fromkeys(experiment.campaigns)
    is_calibrated = all(model.threshold is not None for model in models.values())
    return {
        campaign: model if is_calibrated else replace(model, threshold=None)
        for campaign, model in models.items()
    }


def redact_directories(experiment: Experiment, text: str) -> str:
    """Replace the name of each campaign's directory in `text` by `*`, if `experiment` is blind.

    A storage error contains a path such as `runs/ab/candidate/campaign.db`.
    """
    if isinstance(experiment, Campaign) or os.sep not in text:
        return text
    names = [campaign.directory.name for campaign in experiment.campaigns if campaign.directory]
    for name in sorted(names, key=len, reverse=True):  # One name may end in another.
        text = text.replace(f"{name}{os.sep}", f"*{os.sep}")
    return text
