"""The spec's `explore` section: the active-learning search for the failure boundary."""

from typing import Literal

from pydantic import Field

from robogate_ros.domain.documents import ConfigSection
from robogate_ros.domain.requirement import TrialBudget


class ExplorationSafetyConfig(ConfigSection):
    """Limits on the predicted risk of a safety violation while exploring on hardware."""

    per_trial: float = Field(0.1, gt=0, le=1)  # probability in one trial
    total: float = Field(3.0, gt=0)  # expected number of violations over all explore trials


class ExplorationConfig(ConfigSection):
    """The budget, sampler and stopping rule of the explore trials."""

    trials: TrialBudget = 100
    sampler: Literal["adaptive", "two_stage", "lhs"] = "adaptive"
    # The boundary has converged once at most this fraction of the range is uncertain.
    tolerance: float = Field(0.03, gt=0, lt=0.5)
    safety: ExplorationSafetyConfig = Field(default_factory=ExplorationSafetyConfig)
