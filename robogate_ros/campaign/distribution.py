"""A form of a spec's operating distribution that does not depend on the order of its entries."""

from collections.abc import Mapping
from typing import Any


def canonicalize_distribution(spec_data: Mapping[str, Any]) -> dict[str, Any]:
    """Return `spec_data`, from `Spec.to_dict`, with its choices, bands and table rows sorted."""
    data = dict(spec_data)
    data["conditions"] = {
        name: _canonicalize_condition(condition) if isinstance(condition, dict) else condition
        for name, condition in data["conditions"].items()
    }
    for key in ("catalogue", "jobs", "forbidden"):
        data[key] = sorted(map(_canonicalize_row, data[key]), key=repr)
    return data


def _canonicalize_condition(condition: dict[str, Any]) -> dict[str, Any]:
    if "choices" not in condition:
        return condition | {"weights": sorted(condition["weights"], key=repr)}
    operating = condition["operating"] or condition["choices"]
    weights = condition["weights"] or [1.0] * len(operating)
    pairs = sorted(zip(operating, weights, strict=True), key=repr)
    return condition | {
        "choices": sorted(condition["choices"], key=repr),
        "operating": [choice for choice, _ in pairs],
        "weights": [weight for _, weight in pairs],
    }


def _canonicalize_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Sort the keys. A list is a set of choices or [low, high], so it can be sorted too."""
    return {
        name: sorted(value, key=repr) if isinstance(value, list) else value
        for name, value in sorted(row.items())
    }
