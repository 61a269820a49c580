"""The spec: the policy under test, its conditions, and the requirements that it must meet."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from robogate_ros.domain.cell_sections import CycleSection, DetectorSection, TopicDetectorSection
from robogate_ros.domain.condition_checks import (
    iter_condition_problems,
    iter_entry_problems,
    validate_goal_conditions,
)
from robogate_ros.domain.condition_rows import read_condition_rows
from robogate_ros.domain.condition_spec import (
    Condition,
    ConditionValue,
    RangeCondition,
)
from robogate_ros.domain.documents import (
    ConfigSection,
    resolve_document_path,
    validate_document,
)
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.exploration import ExplorationConfig
from robogate_ros.domain.hooks import HooksSection
from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.domain.recording import RecordingSection
from robogate_ros.domain.region_checks import (
    iter_forbidden_problems,
    iter_part_problems,
    iter_undrawn_problems,
)
from robogate_ros.domain.requirement import GateRequirement
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.scoring_sections import DeclaredObject, LimitsSection, MonitorSection
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.domain.spec_document import check_blank_values, read_spec_document
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.domain.task_section import TaskSection
from robogate_ros.domain.units import G_PER_KG
from robogate_ros.domain.verdict import EvidenceSource

MAX_CONDITIONS = 50
_MAX_REPORTED_PROBLEMS = 10


class Spec(ConfigSection):
    """A validated, immutable spec. docs/spec.md describes each key."""

    model_config = ConfigDict(serialize_by_alias=True)

    policy: PolicySpec = Field(default_factory=PolicySpec)
    robot: str = "ur5e"
    task_section: TaskSection = Field(default_factory=TaskSection, alias="task")
    conditions: dict[str, Condition] = Field(min_length=1, max_length=MAX_CONDITIONS)
    catalogue: tuple[dict[str, ConditionValue], ...] = ()
    jobs: tuple[dict[str, ConditionValue], ...] = ()
    forbidden: tuple[dict[str, Any], ...] = ()
    explore: ExplorationConfig = Field(default_factory=ExplorationConfig)
    gate: GateRequirement = Field(default_factory=GateRequirement)
    object: DeclaredObject = Field(default_factory=DeclaredObject)
    limits: LimitsSection = Field(default_factory=LimitsSection)
    monitor: MonitorSection = Field(default_factory=MonitorSection)
    evidence: EvidenceSource = "sim"
    topics: dict[str, str | None] = Field(default_factory=dict)
    cycle: CycleSection | None = None
    success_detector: DetectorSection | None = None
    recording: RecordingSection | None = None
    hooks: HooksSection | None = None

    @classmethod
    def load(cls, path: str | Path) -> "Spec":
        """Read the YAML file at `path`. Paths inside it are relative to its directory.

        Raises:
            BadInput: The spec, or a table or profile that it refers to, is invalid.
        """
        data = read_spec_document(path)
        return validate_document(cls, data, path, Path(path).parent)._validate_input(data, path)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Spec":
        """Validate `data`, which has the YAML file's keys. Paths start at the working directory.

        Raises:
            BadInput: The spec, or a table or profile that it refers to, is invalid.
        """
        return validate_document(cls, data, "spec")._validate_input(data, "spec")

    def to_dict(self) -> dict[str, Any]:
        """Return JSON-compatible data for `from_dict`, with tables inlined and paths absolute.

        A key with no value, such as a limit that is not declared, is left out.
        """
        return self.model_dump(mode="json", exclude=self.list_unset_keys())

    def replace(self, **changes: Any) -> "Spec":
        """Return a validated copy with the top-level keys in `changes` replaced."""
        spec = validate_document(type(self), self.to_dict() | changes, "spec")
        return spec._validate_input(changes, "spec", original=self)

    @property
    def task(self) -> str:
        """The name of the task."""
        return self.task_section.name

    @property
    def task_definition(self) -> TaskDefinition:
        """The stages and the valid failure modes of `task`."""
        return self.task_section.definition

    @cached_property
    def space(self) -> ConditionSpace:
        """The space of the conditions, with the catalogue, jobs and forbidden regions."""
        return ConditionSpace(self.conditions, self.catalogue, self.forbidden, self.jobs)

    def validate_for_new_campaign(self) -> None:
        """Raise `BadInput` if a new campaign would drop or misread a part of this spec."""
        if self._problems:
            raise _build_problems_error(self._problems, "spec")
        self.validate_weight_columns()

    def validate_weight_columns(self) -> None:
        """Reject a `weight` column that may be meant as the mass.

        Raises:
            BadInput: No table sets the mass, and all weights of one lie in the range of the mass.
        """
        mass_name = str(self.object.mass)
        mass = self.conditions.get(mass_name)
        tables = {"catalogue": self.catalogue, "jobs": self.jobs}
        has_mass_column = any(mass_name in rows[0] for rows in tables.values() if rows)
        if has_mass_column or "weight" in self.conditions or not isinstance(mass, RangeCondition):
            return
        low, high = mass.range[0] or mass.range[1] / 100, mass.range[1]
        for key, rows in tables.items():
            if rows and any(
                all(low <= scale * row.get("weight", -math.inf) <= high for row in rows)
                for scale in (1, 1 / G_PER_KG, G_PER_KG)  # either may be in grams
            ):
                raise BadInput(
                    f"{key}: `weight` could be each entry's mass, or its sampling frequency; "
                    f"call it `{mass_name}` or `frequency`"
                )

    def __eq__(self, other: Any) -> bool:
        # Pydantic's own comparison would include the cached `space`.
        return isinstance(other, Spec) and self.model_dump() == other.model_dump()

    def _validate_input(
        self, data: Mapping[str, Any], source: str | Path, original: "Spec | None" = None
    ) -> "Spec":
        """Apply the checks that are not validators, because a stored spec must open without them.

        Args:
            data: The keys that the user gave.
            source: The file or location that prefixes an error message.
            original: The spec that this one is a copy of. Its own problems are not reported.
        """
        if isinstance(data, Mapping):
            check_blank_values(data, source)
        problems = [p for p in self._problems if not original or p not in original._problems]
        if problems:
            raise _build_problems_error(problems, source)
        load_profile(self.robot, self.topics)
        return self

    @cached_property
    def undrawn_jobs_problem(self) -> str:
        """Why a job is never drawn, or "". Only a stored spec can have such a job."""
        return next(iter_undrawn_problems(self.space), "") if self.jobs else ""

    @cached_property
    def _problems(self) -> list[str]:
        return list(islice(self._iter_problems(), _MAX_REPORTED_PROBLEMS))

    def _iter_problems(self) -> Iterator[str]:
        """Yield an error message for each valid key that would be misread or have no effect."""
        yield from iter_condition_problems(self.space, self.object)
        for key, rows in (("catalogue", self.catalogue), ("jobs", self.jobs)):
            for problem in iter_entry_problems(self.space, self.conditions, rows):
                yield f"{key}, {problem}"
        yield from iter_forbidden_problems(self.space, self.forbidden)
        for name, part in self.gate.parts.items():
            for problem in iter_part_problems(self.space, part.where):
                yield f"gate.parts.{name}: {problem}"
        for phase, limits in self.limits.phases.items():
            if not limits:
                yield f"limits.phases.{phase} limits no axis; write one as {{z: 20}}, or delete it"

    @field_validator("robot")
    @classmethod
    def _resolve_profile_path(cls, robot: str, info: ValidationInfo) -> str:
        return resolve_document_path(robot, info) if Path(robot).suffix else robot

    @field_validator("catalogue", "jobs", mode="before")
    @classmethod
    def _read_table_file(cls, rows_or_path: Any, info: ValidationInfo) -> Any:
        if not isinstance(rows_or_path, str):
            return rows_or_path
        path = resolve_document_path(rows_or_path, info)
        return read_condition_rows(path, info.data.get("conditions", {}))

    @model_validator(mode="after")
    def _validate_consistency(self) -> "Spec":
        self.object.validate_condition_names(self.conditions)
        self.limits.validate_phase_names(self.task_definition)
        if isinstance(self.success_detector, TopicDetectorSection):
            self.success_detector.validate_failure_mode(self.task_definition)
            self.success_detector.validate_independence(self.cycle)
        try:
            for failure_mode in self.gate.failure_rates:
                self.task_definition.validate_failure_mode(failure_mode)
        except BadInput as error:
            raise BadInput(f"gate.failure_rates: {error}") from None
        rng, space = np.random.default_rng(0), self.space
        validate_goal_conditions(space, self.monitor.goal)
        space.sample_operating(rng, 1)  # raises if the operating distribution is empty
        for name, subregion in self.gate.parts.items():
            try:
                sample = space.sample_operating(rng, 1, space.parse_region(subregion.where))
                if not space.is_in_region(sample, space.operating).all():
                    raise BadInput(f"it lies outside the operating range, at {subregion.where}")
            except BadInput as error:
                raise BadInput(f"gate.parts.{name}: {error}") from None
        return self


def _build_problems_error(problems: Sequence[str], source: str | Path) -> BadInput:
    return BadInput(f"{source}: " + "\n  ".join(problems))
