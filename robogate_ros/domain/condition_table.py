"""A table of condition values that only occur together: the spec's `catalogue` or `jobs`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robogate_ros.domain.axis import BoolArray, ConditionAxis, FloatArray
from robogate_ros.domain.condition_spec import RangeCondition
from robogate_ros.domain.conditions import Region
from robogate_ros.domain.errors import BadInput, build_unknown_name_error


@dataclass(frozen=True)
class ConditionTable:
    """Weighted entries, each of which sets the same subset of the varying conditions."""

    axes: dict[str, ConditionAxis]  # of the conditions that the table sets
    columns: list[int]  # the index of each of those axes in the space's matrix
    values: FloatArray  # (entries, columns), encoded
    names: list[str]  # (entries,)
    weights: FloatArray  # (entries,) relative frequencies

    @classmethod
    def from_rows(
        cls, rows: Sequence[Mapping[str, Any]], space_axes: Sequence[ConditionAxis], spec_key: str
    ) -> "ConditionTable":
        """Validate and encode the entries of a table.

        Args:
            rows: Condition values, with an optional `name`, and `weight` or `frequency`.
            space_axes: All varying conditions, in matrix order.
            spec_key: "catalogue" or "jobs", for error messages.

        Raises:
            BadInput: A row has an unknown or extra key, or an invalid value or weight.
        """
        axes_by_name = {axis.name: axis for axis in space_axes}
        has_frequency = "frequency" not in axes_by_name and any("frequency" in row for row in rows)
        weight_key = "frequency" if has_frequency else "weight"
        metadata_keys = [key for key in ("name", weight_key) if key not in axes_by_name]
        axes = {key: axes_by_name[key] for key in rows[0] if key in axes_by_name}
        values, weights = [], []
        for number, row in enumerate(rows, 1):
            try:
                for key in row.keys() - axes.keys() - {*metadata_keys}:
                    if key not in axes_by_name:
                        valid_keys = (*axes_by_name, *metadata_keys)
                        raise build_unknown_name_error("column", key, valid_keys)
                    raise BadInput(f"{key} is set here but not in entry 1; set it in all or none")
                values.append([_encode_in_range(axis, row.get(key)) for key, axis in axes.items()])
                weight = row.get(weight_key, 1) if weight_key in metadata_keys else 1
                if not isinstance(weight, int | float) or weight < 0:
                    raise BadInput(f"{weight_key} should be 0 or more, got {weight!r}")
                weights.append(weight)
            except BadInput as error:
                raise BadInput(f"{spec_key}, entry {number}: {error}") from None
        if not axes:
            raise BadInput(f"{spec_key} should set at least one of: {', '.join(axes_by_name)}")
        names = [str(row.get("name", f"object {number}")) for number, row in enumerate(rows, 1)]
        columns = [list(axes_by_name).index(name) for name in axes]
        return cls(axes, columns, np.array(values), names, np.array(weights, dtype=float))

    def is_in_region(self, region: Region) -> BoolArray:
        """Return the mask of entries inside `region`, ignoring conditions not in the table."""
        is_inside = np.ones(len(self.values), dtype=bool)
        for (name, axis), column in zip(self.axes.items(), self.values.T, strict=True):
            if name in region:
                is_inside &= axis.is_in_bounds(column, region[name])
        return is_inside

    def has_zero_weight(self, values: FloatArray) -> BoolArray:
        """Return the mask of the (N, columns) `values` that equal entries of weight 0 only."""
        if not (zero_weight_values := self._zero_weight_values):
            return np.zeros(len(values), dtype=bool)
        return np.array([tuple(row) in zero_weight_values for row in values.tolist()], dtype=bool)

    def find_nearest_entries(self, values: FloatArray) -> NDArray[np.intp]:
        """Return the index of the entry nearest in the unit cube to each row of `values`."""
        return self._kd_tree.query(self._normalize_values(values))[1]

    def find_entry_name(self, values: FloatArray, seed: int | None) -> str:
        """Return the name of the nearest entry.

        Args:
            values: (columns,) encoded values.
            seed: Samples by weight among entries with equal values. With None, their names are
                joined with "or".
        """
        nearest_values = self.values[self.find_nearest_entries(values[None])]
        tied = np.flatnonzero((self.values == nearest_values).all(axis=1))
        if seed is None:
            remainder = [f"{len(tied) - 2} others"] if len(tied) > 3 else []
            names = [self.names[index] for index in tied[: 3 - len(remainder)]]
            return " or ".join(names + remainder)
        weights = self.weights[tied] if self.weights[tied].any() else np.ones(len(tied))
        # A separate random stream, because the trial's other samples use the same seed.
        rng = np.random.default_rng([seed, 1])
        return self.names[rng.choice(tied, p=weights / weights.sum())]

    @cached_property
    def _zero_weight_values(self) -> set[tuple[float, ...]]:
        values = set(map(tuple, self.values[self.weights == 0].tolist()))
        return values and values - set(map(tuple, self.values[self.weights > 0].tolist()))

    @cached_property
    def _kd_tree(self) -> Any:
        from scipy.spatial import KDTree  # Slow to import, and only catalogues need it.

        return KDTree(self._normalize_values(self.values))

    def _normalize_values(self, values: FloatArray) -> FloatArray:
        pairs = zip(self.axes.values(), values.T, strict=True)
        return np.column_stack([axis.to_unit_interval(column) for axis, column in pairs])


def _encode_in_range(axis: ConditionAxis, value: Any) -> float:
    encoded, condition = axis.encode_value(value), axis.condition
    if isinstance(condition, RangeCondition) and not (
        condition.range[0] <= encoded <= condition.range[1]
    ):
        raise BadInput(f"{axis.name} {value} lies outside the range {list(condition.range)}")
    return encoded
