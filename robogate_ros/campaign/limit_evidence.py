"""Checks a trial's measures against the declared limits: which are exceeded, and which unknown."""

from collections.abc import Mapping

from robogate_ros.domain.measures import LIMIT_MEASURES, list_declared_limits
from robogate_ros.domain.scoring_sections import LimitsSection
from robogate_ros.domain.trial import SafetyViolation, Trial
from robogate_ros.domain.units import QUANTITY_UNITS

_MEASURE_DESCRIPTIONS = {
    "force": "peak_force (N)",
    "torque": "peak_torque (N m)",
    "phases": "violation (the largest |value| / limit - 1 over the phase limits, or 0)",
}


def add_limit_violation(
    limits: LimitsSection, measures: Mapping[str, float], violations: tuple[SafetyViolation, ...]
) -> tuple[SafetyViolation, ...]:
    """Return `violations` with the first of `limits` that `measures` exceed, unless it has one."""
    if any(violation.kind == "limit" for violation in violations):
        return violations
    for quantity in ("force", "torque"):
        limit, peak = getattr(limits, quantity), measures.get(LIMIT_MEASURES[quantity], 0)
        if limit and peak > limit:
            unit = QUANTITY_UNITS[quantity]
            text = f"{quantity} {peak:.3g} {unit} over the limit of {limit:g} {unit}"
            return (*violations, SafetyViolation("limit", text))
    if (excess := measures.get("violation", 0)) > 0 and any(limits.phases.values()):
        text = f"a phase limit exceeded by {100 * excess:.3g}%"
        return (*violations, SafetyViolation("limit", text))
    return violations


def get_measurement_faults(limits: LimitsSection, trial: Trial) -> dict[str, str]:
    """Return the reason for each of `limits` that the scorer could not check throughout `trial`."""
    if trial.unmeasured_limits is not None:
        return trial.unmeasured_limits
    if trial.monitor_outcome == "void":  # An assessment that does not state its coverage.
        return dict.fromkeys(list_declared_limits(limits), "the signals had a fault")
    return {}


def find_unmeasured_limits(limits: LimitsSection, trial: Trial) -> list[str]:
    """Return the keys of `limits` that were not measured throughout `trial`."""
    faults = get_measurement_faults(limits, trial)
    return [
        key
        for key in list_declared_limits(limits)
        if key in faults or not is_limit_measured(limits, key, trial.measures)
    ]


def is_limit_measured(limits: LimitsSection, key: str, measures: Mapping[str, float]) -> bool:
    """Return whether `measures` decide the entry `key` of `limits`.

    A norm bounds each axis, so peaks within every phase limit decide those limits too.
    """
    if measures.get(LIMIT_MEASURES[key], -1) >= 0:
        return True
    return key == "phases" and all(
        0 <= measures.get("peak_torque" if axis.startswith("r") else "peak_force", -1) <= limit
        for limits_by_axis in limits.phases.values()
        for axis, limit in limits_by_axis.items()
    )


def describe_required_measures(keys: list[str]) -> str:
    """Name the measure of each of `keys`, as in "peak_force (N) for limits.force"."""
    return " and ".join(f"{_MEASURE_DESCRIPTIONS[key]} for limits.{key}" for key in keys)


def describe_unmeasured_limits(limits: LimitsSection, trial: Trial, keys: list[str]) -> str:
    """Explain why the entries `keys` of `limits` were not measured in `trial`."""
    description = f"no measure {describe_required_measures(keys)} covers the whole trial"
    fault = get_measurement_faults(limits, trial).get(keys[0])
    return f"{description} ({fault})" if fault else description
