"""The spec's `gate` section: the criteria that the policy must meet."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from robogate_ros.domain.documents import ConfigSection, resolve_document_path
from robogate_ros.domain.trial import FailureMode

MAX_TRIALS = 1_000_000

OpenFraction = Annotated[float, Field(gt=0, lt=1)]
TrialBudget = Annotated[int, Field(ge=0, le=MAX_TRIALS)]


class CycleTimeRequirement(ConfigSection):
    """At least the fraction `share` of trials take no longer than `seconds`."""

    seconds: float = Field(gt=0)
    share: OpenFraction = 0.9

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, data: Any) -> Any:
        return {"seconds": data} if isinstance(data, int | float) else data


class SubregionRequirement(ConfigSection):
    """A minimum success rate in the region `where` of the operating range."""

    where: dict[str, Any]
    success_rate: OpenFraction


class BaselineRequirement(ConfigSection):
    """Non-inferiority to another campaign."""

    campaign: Annotated[str, AfterValidator(resolve_document_path)]  # its directory
    success_margin: OpenFraction = 0.05  # maximum decrease of the success rate
    miss_margin: OpenFraction = 0.05  # maximum increase of the miss rate
    cycle_time_ratio: float = Field(1.1, gt=1)

    @property
    def has_cycle_time_ratio(self) -> bool:
        """Whether the spec sets `cycle_time_ratio`. The default applies to timed baselines only."""
        return "cycle_time_ratio" in self.model_fields_set

    def list_unset_keys(self) -> dict[str, Any]:
        """Leave out the default `cycle_time_ratio`, which would read back as a declared one."""
        return {} if self.has_cycle_time_ratio else {"cycle_time_ratio": True}

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, data: Any) -> Any:
        return {"campaign": data} if isinstance(data, str) else data


class GateRequirement(ConfigSection):
    """All criteria, with their joint confidence and the budget of certify trials."""

    success_rate: OpenFraction = 0.92
    confidence: float = Field(0.95, gt=0.5, le=0.9999)
    max_trials: TrialBudget = 300
    spare_trials: TrialBudget = 5  # run after the provisional outcomes would decide
    failure_rates: dict[FailureMode, OpenFraction] = Field(default_factory=dict)  # upper limits
    cycle_time: CycleTimeRequirement | None = None
    termination_rate: OpenFraction | None = None  # of trials with a correctly timed "done" signal
    parts: dict[str, SubregionRequirement] = Field(default_factory=dict)
    baseline: BaselineRequirement | None = None
