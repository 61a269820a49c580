"""The space of a campaign's conditions: the valid set-ups, and the operating distribution.

Points have three representations. A row is a dict of all conditions. A matrix has one column per
varying condition, which holds its value or the index of its choice. The unit cube rescales each
column so that the explored range is [0, 1].
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from robogate_ros.domain.axis import BoolArray, ChoiceAxis, ConditionAxis, FloatArray, RangeAxis
from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition
from robogate_ros.domain.condition_table import ConditionTable
from robogate_ros.domain.conditions import Conditions, Region
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.trial import Trial

ConditionRow = Mapping[str, Any]
_MAX_REJECTED_SAMPLES = 200_000
_SETUP_TOLERANCE = 0.05  # fraction of the operating range's width, or of a fixed value
_POINT_TOLERANCE = 0.01  # fraction of the explored range, if the operating range is one value


class ConditionSpace:
    """Encodes, tests and samples the conditions of one spec.

    Args:
        conditions: `Spec.conditions`.
        catalogue: The available objects, one row each.
        forbidden: Regions that no trial may enter, as the user wrote them.
        jobs: The production jobs from which certify trials are sampled, one row each.

    Raises:
        BadInput: A table or a region is inconsistent with `conditions`.
    """

    def __init__(
        self,
        conditions: Mapping[str, Any],
        catalogue: Sequence[ConditionRow] = (),
        forbidden: Sequence[ConditionRow] = (),
        jobs: Sequence[ConditionRow] = (),
    ) -> None:
        self.axes: tuple[ConditionAxis, ...] = tuple(
            RangeAxis(name, condition)
            if isinstance(condition, RangeCondition)
            else ChoiceAxis(name, condition)
            for name, condition in conditions.items()
            if isinstance(condition, RangeCondition | ChoiceCondition)
        )
        self.names = tuple(axis.name for axis in self.axes)
        self.fixed = {name: value for name, value in conditions.items() if name not in self.names}
        self._row_template = {name: self.fixed.get(name) for name in conditions}
        self.forbidden = tuple(self.parse_region(region) for region in forbidden)
        self.catalogue = (
            ConditionTable.from_rows(catalogue, self.axes, "catalogue") if catalogue else None
        )
        self.jobs = ConditionTable.from_rows(jobs, self.axes, "jobs") if jobs else None
        # A table replaces the distribution of the conditions that it sets, including their weights.
        self.tabulated_names = {
            name for table in (self.catalogue, self.jobs) if table for name in table.axes
        }
        self.operating: Region = {
            axis.name: axis.support
            if isinstance(axis, ChoiceAxis) and axis.name not in self.tabulated_names
            else list(axis.condition.operating_domain)
            for axis in self.axes
        }
        self._operating_tables = self._build_operating_tables()

    @property
    def sampled_catalogue(self) -> ConditionTable | None:
        """The catalogue if certify trials are sampled from it, which jobs may do in its place."""
        if self.catalogue and self.jobs and self.catalogue.axes.keys() <= self.jobs.axes.keys():
            return None
        return self.catalogue

    def get_axis(self, name: str) -> ConditionAxis:
        """Return the axis of the varying condition `name`, or raise `BadInput`."""
        if name not in self.names:
            raise build_unknown_name_error("varying condition", name, self.names)
        return self.axes[self.names.index(name)]

    def to_matrix(self, rows: Sequence[ConditionRow]) -> FloatArray:
        """Encode `rows` as an (N, axes) matrix.

        Raises:
            BadInput: A row lacks a varying condition, or has an invalid value.
        """
        try:
            values = [[axis.encode_value(row[axis.name]) for axis in self.axes] for row in rows]
        except KeyError as error:
            raise BadInput(f"a row lacks {error}; each needs: {', '.join(self.names)}") from None
        return np.array(values, dtype=float).reshape(len(rows), len(self.axes))

    def to_rows(self, matrix: FloatArray) -> list[Conditions]:
        """Decode the (N, axes) `matrix` into rows, which include the fixed conditions."""
        rows = [self._row_template.copy() for _ in matrix]
        for axis, column in zip(self.axes, matrix.T, strict=True):
            for row, value in zip(rows, axis.decode_column(column), strict=True):
                row[axis.name] = value
        return rows

    def to_unit_cube(self, matrix: FloatArray) -> FloatArray:
        """Rescale the (N, axes) `matrix` to unit-cube coordinates."""
        points = np.empty(matrix.shape)
        for index, axis in enumerate(self.axes):
            points[:, index] = axis.to_unit_interval(matrix[:, index])
        return points

    def from_unit_cube(self, points: FloatArray) -> FloatArray:
        """Map (N, axes) unit-cube `points` to a matrix, snapped to each grid and the catalogue."""
        matrix = np.empty(points.shape)
        for index, axis in enumerate(self.axes):
            matrix[:, index] = axis.from_unit_interval(points[:, index])
        if catalogue := self.catalogue:
            entries = catalogue.find_nearest_entries(matrix[:, catalogue.columns])
            matrix[:, catalogue.columns] = catalogue.values[entries]
        return matrix

    def item_name(self, conditions: ConditionRow, seed: int | None = None) -> str | None:
        """Return the name of the catalogue's object for a trial, or None with no catalogue.

        Args:
            conditions: The trial's conditions.
            seed: The trial's seed, which selects among objects with equal values.
        """
        if not self.catalogue:
            return None
        values = self.to_matrix([conditions])[0, self.catalogue.columns]
        return self.catalogue.find_entry_name(values, seed)

    def parse_region(self, raw_region: ConditionRow) -> Region:
        """Validate `raw_region` as a user wrote it, and make each of its entries a list.

        Raises:
            BadInput: It is empty, or has an unknown condition or invalid bounds.
        """
        if not raw_region:
            raise BadInput("a region should name at least one condition, got none")
        return {
            name: self.get_axis(name).validate_bounds(
                list(bounds) if isinstance(bounds, list | tuple) else [bounds]
            )
            for name, bounds in raw_region.items()
        }

    def is_in_region(self, matrix: FloatArray, region: Region) -> BoolArray:
        """Return the mask of `matrix` rows inside `region`."""
        is_inside = np.ones(len(matrix), dtype=bool)
        for name, bounds in region.items():
            index = self.names.index(name)
            is_inside &= self.axes[index].is_in_bounds(matrix[:, index], bounds)
        return is_inside

    def is_in_any_region(self, matrix: FloatArray, regions: Sequence[Region]) -> BoolArray:
        """Return the mask of `matrix` rows inside at least one of `regions`."""
        is_inside = np.zeros(len(matrix), dtype=bool)
        for region in regions:
            is_inside |= self.is_in_region(matrix, region)
        return is_inside

    def is_allowed(self, matrix: FloatArray) -> BoolArray:
        """Return the mask of `matrix` rows outside all forbidden regions."""
        return ~self.is_in_any_region(matrix, self.forbidden)

    def is_in_operating_range(self, matrix: FloatArray) -> BoolArray:
        """Return the mask of `matrix` rows that are in the operating range and allowed.

        A choice, a band or a catalogue object of weight 0 is outside, as is a gap between bands.
        """
        is_inside = self.is_in_region(matrix, self.operating) & self.is_allowed(matrix)
        for axis, column in zip(self.axes, matrix.T, strict=True):
            has_bands = axis.condition.weights and axis.name not in self.tabulated_names
            if has_bands and isinstance(axis, RangeAxis):
                is_inside &= axis.is_in_support(column)
        if catalogue := self.sampled_catalogue:
            is_inside &= ~catalogue.has_zero_weight(matrix[:, catalogue.columns])
        return is_inside

    def has_zero_measure(self, region: Region) -> bool:
        """Return whether `region` fixes a continuously distributed condition to a single value."""
        return any(
            _is_single_point(self.get_axis(name), bounds)
            and not _is_single_point(self.get_axis(name), self.operating[name])
            for name, bounds in region.items()
            if name not in self.tabulated_names
        )

    def is_within_setup_tolerance(self, trial: Trial) -> bool:
        """Return whether the achieved conditions of `trial` match those proposed.

        The tolerance allows for the accuracy with which an operator can set up a cell.
        """
        if not trial.achieved:
            return True
        achieved = trial.actual_conditions
        for name, value in self.fixed.items():
            is_numeric = not isinstance(value, str) and not isinstance(achieved[name], str)
            if achieved[name] != value and not (
                is_numeric and abs(achieved[name] - value) <= _SETUP_TOLERANCE * abs(value)
            ):
                return False
        actual, proposed = self.to_unit_cube(self.to_matrix([achieved, trial.conditions]))
        return not any(
            error > _compute_setup_tolerance(axis)
            for axis, error in zip(self.axes, np.abs(actual - proposed), strict=True)
        )

    def describe_region(self, region: Region) -> str:
        """Describe `region`, as in "mass above 0.9 kg with friction below 0.5"."""
        first, *rest = [
            self.get_axis(name).describe_bounds(bounds) for name, bounds in region.items()
        ]
        return f"{first} with {' and '.join(rest)}" if rest else first

    def sample_operating(
        self,
        rng: np.random.Generator,
        count: int,
        within: Region | None = None,
        outside: Sequence[Region] = (),
    ) -> FloatArray:
        """Sample the operating distribution independently, by rejection sampling.

        Args:
            rng: The random generator.
            count: The number of samples.
            within: A region on which to condition the distribution.
            outside: Regions to exclude, in addition to the forbidden ones.

        Returns:
            A (count, axes) matrix.

        Raises:
            BadInput: No sample is accepted in `_MAX_REJECTED_SAMPLES` attempts.
        """
        within = within or {}
        accepted, accepted_count, attempt_count = [], 0, 0
        while accepted_count < count:
            batch_size = max(count - accepted_count, attempt_count if not accepted_count else 0)
            matrix = self.sample_candidates(rng, batch_size, within)
            is_excluded = self.is_in_any_region(matrix, (*self.forbidden, *outside))
            accepted.append(matrix[self.is_in_region(matrix, within) & ~is_excluded])
            accepted_count += len(accepted[-1])
            attempt_count += batch_size
            if not accepted_count and attempt_count > _MAX_REJECTED_SAMPLES:
                description = self.describe_region(within) if within else "the operating range"
                raise BadInput(f"nothing in {description} is both operating and allowed; widen it")
        return np.concatenate(accepted)[:count]

    def sample_candidates(self, rng: np.random.Generator, count: int, within: Region) -> FloatArray:
        """Return `count` draws before any rejection, using `rng`, at each point set by `within`."""
        matrix = np.empty((count, len(self.axes)), order="F")
        for index, axis in enumerate(self.axes):
            bounds = within.get(axis.name)
            if bounds and _is_single_point(axis, bounds):
                matrix[:, index] = bounds[0]
            else:
                matrix[:, index] = axis.sample_operating(rng, count)
        for table in self._operating_tables:
            entries = rng.choice(len(table.weights), count, p=table.weights)
            matrix[:, table.columns] = table.values[entries]
        return matrix

    def _build_operating_tables(self) -> list[ConditionTable]:
        """Return the tables that certify trials are sampled from, with weights that sum to 1."""
        if self.jobs and self.catalogue:
            common = [name for name in self.catalogue.axes if name in self.jobs.axes]
            if common and len(common) < len(self.catalogue.axes):
                raise BadInput(
                    "jobs should set all of the catalogue's conditions "
                    f"({', '.join(self.catalogue.axes)}) or none, got {', '.join(common)}"
                )
        tables = []
        for table in filter(None, (self.catalogue, self.jobs)):
            is_operating = table.is_in_region(self.operating)
            if table is self.jobs and not is_operating.all():
                # Excluding real jobs would certify an easier task than production runs.
                raise BadInput(
                    f"jobs, entry {is_operating.argmin() + 1} lies outside the operating range; "
                    "widen `operating` or remove the job"
                )
            weights = table.weights * is_operating
            if not weights.sum():
                raise BadInput(
                    f"{'jobs' if table is self.jobs else 'catalogue'}: expected an entry with a "
                    "weight above 0 in the operating range, got none"
                )
            tables.append(replace(table, weights=weights / weights.sum()))
        return tables


def _is_single_point(axis: ConditionAxis, bounds: list[Any]) -> bool:
    return axis.levels is None and bounds[0] == bounds[1]


def _compute_setup_tolerance(axis: ConditionAxis) -> float:
    """Return the maximum unit-cube distance between an achieved and a proposed value."""
    if isinstance(axis, ChoiceAxis):
        return 0.0
    width = np.ptp(axis.to_unit_interval(np.array(axis.condition.operating_domain)))
    return float(_SETUP_TOLERANCE * width or _POINT_TOLERANCE)
