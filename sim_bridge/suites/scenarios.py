"""A suite file: named scenarios in four categories, and their relation to a spec."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from robogate_ros.domain.condition_spec import ConditionValue
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.documents import ConfigSection, read_yaml, validate_document
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.spec import Spec
from sim_bridge.simulator import Simulator, resolve_conditions

STANDARD_SUITE_PATH = Path(__file__).with_name("standard.yaml")
ScenarioCategory = Literal["nominal", "edge", "adversarial", "randomised"]


class Scenario(ConfigSection):
    """One trial with fixed conditions."""

    name: str = Field(min_length=1)
    category: ScenarioCategory = "nominal"
    conditions: dict[str, ConditionValue] = Field(default_factory=dict)


class Suite(ConfigSection):
    """Scenarios with unique names."""

    name: str = "suite"
    scenarios: tuple[Scenario, ...] = Field(min_length=1, max_length=10_000)

    @classmethod
    def read_file(cls, path: str | Path = STANDARD_SUITE_PATH) -> "Suite":
        """Read and validate the YAML file at `path`."""
        return validate_document(cls, read_yaml(path), path)

    @model_validator(mode="after")
    def _check_names(self) -> "Suite":
        for name, count in Counter(scenario.name for scenario in self.scenarios).items():
            if count > 1:
                raise BadInput(f"{count} scenarios are named {name!r}; give each its own name")
        return self


@dataclass(frozen=True)
class ResolvedScenario:
    """A scenario that a simulator has accepted.

    Attributes:
        scenario: As written in the suite.
        conditions: Its conditions, merged over the spec's fixed values.
        in_operating_range: Whether a certify draw could set the simulator up in the same way.
    """

    scenario: Scenario
    conditions: Conditions
    in_operating_range: bool


def resolve_scenarios(simulator: Simulator, spec: Spec, suite: Suite) -> list[ResolvedScenario]:
    """Check each scenario of `suite` against `simulator`, which was built from `spec`.

    Raises:
        BadInput: A scenario has an unsupported condition or value. The message names it.
    """
    resolver = _ScenarioResolver(simulator, spec)
    resolved_scenarios = []
    for scenario in suite.scenarios:
        try:
            resolved_scenarios.append(resolver.resolve_scenario(scenario))
        except BadInput as error:
            raise BadInput(f"scenario {scenario.name!r}: {error}") from None
    return resolved_scenarios


class _ScenarioResolver:
    def __init__(self, simulator: Simulator, spec: Spec) -> None:
        self._resolve_conditions = partial(resolve_conditions, simulator, spec)
        self._task, self._space = spec.task, spec.space
        draws = self._space.sample_operating(np.random.default_rng(0), 1)
        self._operating_draw = self._space.to_rows(draws)[0]
        self._supported_names = list(self._resolve_conditions(self._operating_draw))
        self._ignored_names = simulator.validate_spec(spec)

    def resolve_scenario(self, scenario: Scenario) -> ResolvedScenario:
        names = self._supported_names
        for name in scenario.conditions:
            if name not in names:
                raise build_unknown_name_error(f"condition of {self._task}", name, names)
        fixed_values = {name: value for name, value in self._space.fixed.items() if name in names}
        conditions = fixed_values | scenario.conditions
        return ResolvedScenario(scenario, conditions, self._is_in_operating_range(conditions))

    def _is_in_operating_range(self, conditions: Conditions) -> bool:
        space, values = self._space, self._resolve_conditions(conditions)
        # A condition without effect cannot take the scenario out of the operating range.
        values |= {
            name: self._operating_draw[name] for name in self._ignored_names if name in values
        }
        row = self._operating_draw | {name: values[name] for name in space.names if name in values}
        if self._resolve_conditions(row) != values:  # it changes a condition that is not varied
            return False
        try:
            return bool(space.is_in_operating_range(space.to_matrix([row]))[0])
        except BadInput:  # a choice that the spec does not list
            return False
