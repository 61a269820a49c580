"""The valid values of a trial's measures, and the measure that each declared limit needs."""

from typing import Any

from robogate_ros.domain.conditions import is_finite
from robogate_ros.domain.scoring_sections import LimitsSection

# By key of the spec's `limits`.
LIMIT_MEASURES = {"force": "peak_force", "torque": "peak_torque", "phases": "violation"}
# Norms, durations and ratios. Any other measure, such as a task's margin, may be signed.
MAGNITUDE_MEASURES = frozenset(
    {
        *LIMIT_MEASURES.values(),
        *("cycle_time", "mass", "carry_speed", "load_margin", "epsilon"),
        *("tracking_error", "jam", "ci_mse", "surprise", "anomaly"),
    }
)


def is_valid_measure(name: str, value: Any) -> bool:
    """Return whether `value` is finite, and non-negative if the measure `name` is a magnitude."""
    return is_finite(value) and (value >= 0 or name not in MAGNITUDE_MEASURES)


def list_declared_limits(limits: LimitsSection) -> list[str]:
    """Return the keys of `limits` that set a limit, among "force", "torque" and "phases"."""
    values = {"force": limits.force, "torque": limits.torque, "phases": any(limits.phases.values())}
    return [key for key, value in values.items() if value]
