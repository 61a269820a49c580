"""A fitted surface as the plain data of a model file.

The numbers are meaningful only under one basis library and one prior. Any change to either needs a
new format name.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robogate_ros.risk.inference.boosting import BIN_COUNT, TREE_DEPTH, ObliviousTreeEnsemble
from robogate_ros.risk.inference.causes import ANGLE
from robogate_ros.risk.inference.features import FeatureEncoder
from robogate_ros.risk.inference.particles import MAX_CAUSES, ParticleSet
from robogate_ros.risk.inference.surface import SuccessSurface

MODEL_FORMAT = "robogate risk model 2"
_MODEL_FORMAT_1 = "robogate risk model 1"  # Its causes have no linear component.


def validate_format(format_name: object) -> None:
    """Raise ValueError unless `format_name` is that of a readable model file."""
    if format_name not in (MODEL_FORMAT, _MODEL_FORMAT_1):
        raise ValueError(
            f"its format is {format_name!r:.60}, expected {MODEL_FORMAT!r} or {_MODEL_FORMAT_1!r}"
        )


def serialize_surface(surface: SuccessSurface) -> dict[str, Any]:
    """Return the entries of a model file that describe `surface`, with NumPy arrays as values."""
    return {
        "causes": surface.particles.causes,
        "flukes": surface.particles.lapse_latents,
        "corrections": [
            {
                "columns": ensemble.split_columns,
                "answers": ensemble.split_branches,
                "values": ensemble.leaf_values,
            }
            for ensemble in surface.corrections
        ],
    }


def deserialize_surface(data: Mapping[str, Any], encoder: FeatureEncoder) -> SuccessSurface:
    """Return the surface in a model file.

    Args:
        data: The file's entries.
        encoder: The encoder that the surface was fitted with.

    Raises:
        ValueError, LookupError, TypeError: If an entry is missing or malformed.
    """
    prior, particle_count = encoder.cause_prior, len(data["causes"])
    if not particle_count:
        raise ValueError("'causes' has 0 particles, expected at least 1")
    # Zeros in the columns that format 1 lacks disable the linear component.
    causes = np.zeros((particle_count, MAX_CAUSES, prior.parameter_count))
    stored_count = ANGLE if data["format"] == _MODEL_FORMAT_1 else prior.parameter_count
    causes[:, :, :stored_count] = parse_array(
        data, "causes", (particle_count, MAX_CAUSES, stored_count)
    )
    particles = ParticleSet(prior, causes, parse_array(data, "flukes", (particle_count, 2)))
    corrections = tuple(
        _deserialize_ensemble(entry, prior.basis.condition_count) for entry in data["corrections"]
    )
    return SuccessSurface(encoder, particles, corrections)


def parse_array(data: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return `data[key]` as a finite float array of `shape`, or raise ValueError."""
    array = np.array(data[key], float)
    if array.size != np.prod(shape):
        raise ValueError(f"{key!r} has shape {array.shape}, expected {shape}")
    if not np.isfinite(array).all():
        raise ValueError(
            f"{key!r} contains {array[~np.isfinite(array)][0]}, expected finite values"
        )
    return array.reshape(shape)


def _deserialize_ensemble(data: Mapping[str, Any], max_column: int) -> ObliviousTreeEnsemble:
    tree_count = len(data["values"])
    columns = parse_array(data, "columns", (tree_count, TREE_DEPTH)).astype(int)
    invalid_columns = columns[(columns < 0) | (columns > max_column)]
    if invalid_columns.size:
        raise ValueError(
            f"a tree splits on column {invalid_columns[0]}, expected 0 to {max_column}"
        )
    branches = parse_array(data, "answers", (tree_count, TREE_DEPTH, BIN_COUNT)) != 0
    leaf_values = parse_array(data, "values", (tree_count, 2**TREE_DEPTH))
    return ObliviousTreeEnsemble(columns, branches.astype(np.uint8), leaf_values)
