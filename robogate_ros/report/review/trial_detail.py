"""Converts a campaign's trial to what the review page shows of it."""

from collections.abc import Sequence

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.units import DEFAULT_CONDITION_UNITS, QUANTITY_UNITS
from robogate_ros.report.kit.formatting import format_identifier, format_value
from robogate_ros.report.outcome_sources import (
    format_prediction,
    get_collision_status,
    get_predicted_outcome,
    get_source_name,
    has_disagreement,
)
from robogate_ros.report.review.source import Series, TrialDetail, TrialRow

_MEASURE_QUANTITIES = {
    "cycle_time": "time",
    "peak_force": "force",
    "peak_torque": "torque",
    "mass": "mass",
}
# The scorer's other measures are in the export. They would bury the conditions.
_SHOWN_MEASURES = (*_MEASURE_QUANTITIES, "load_margin")


def build_row(trial_id: int, trial: Trial, spec: Spec) -> TrialRow:
    """Return the list's entry for `trial`, which ran under `spec`, with the public `trial_id`."""
    predicted = get_predicted_outcome(spec, trial)
    return TrialRow(
        trial_id,
        trial.outcome,
        trial.failure_mode,
        get_source_name(trial),
        (predicted, trial.monitor_failure_mode) if predicted else None,
        trial.needs_review,
        has_disagreement(spec, trial),
        trial.has_safety_violation or trial.has_suspected_violation,
    )


def format_version(trial: Trial) -> str:
    """Return a text that changes whenever the label of `trial` does."""
    fields = trial.outcome, trial.failure_mode, trial.corrections, get_collision_status(trial)
    return " ".join(map(str, fields))


def build_detail(
    trial_id: int, trial: Trial, spec: Spec, assessment: Assessment | None, cameras: Sequence[str]
) -> TrialDetail:
    """Return what the page shows of a trial.

    Args:
        trial_id: The public id.
        trial: The trial.
        spec: Its campaign's spec.
        assessment: The scorer's result, if there is one.
        cameras: The topics of its clips.
    """
    space = spec.space
    is_operating = space.is_in_operating_range(space.to_matrix([trial.actual_conditions]))[0]
    assessment = assessment or Assessment("void")
    return TrialDetail(
        row=build_row(trial_id, trial, spec),
        version=format_version(trial),
        subtitle=f"{trial.purpose}, {'inside' if is_operating else 'outside'} the operating range",
        alerts=_list_alerts(trial),
        tables={
            "Reasons": _list_reasons(trial, spec, assessment),
            "Conditions": _list_conditions(trial, spec),
            "Measures": _list_measures(trial),
            "Alarms": [(f"{alarm.t:.1f} s", alarm.text) for alarm in assessment.alarms],
        },
        cameras=cameras,
        t=assessment.trace.get("t", ()),
        series=_build_series(spec, assessment),
        intervals=assessment.intervals,
        alarms=assessment.alarms,
    )


def _list_alerts(trial: Trial) -> list[str]:
    alerts = [f"Safety violation: {violation.text}." for violation in trial.final_breaches]
    status = get_collision_status(trial)
    if status == "inferred":
        evidence = "".join(f": {v.text}" for v in trial.breaches if v.is_inferred)
        alerts.append(
            f"The scorer inferred a collision{evidence}. "
            "Label it a collision to confirm that, or give another label to dismiss it."
        )
    elif status != "confirmed" and trial.has_suspected_violation:
        alerts.append("The scorer suspects a stop. Label it a success, or give its failure mode.")
    if trial.missing_evidence:
        alerts.append(f"This success counts as unknown: {trial.missing_evidence}.")
    return alerts


def _list_reasons(trial: Trial, spec: Spec, assessment: Assessment) -> list[tuple[str, str]]:
    is_dismissed = get_collision_status(trial) == "dismissed"
    entries = {
        "Scorer": format_prediction(spec, trial),
        "Detector": trial.detector_outcome,
        "Reason": assessment.void_reason or assessment.cause,
        "Doubt": assessment.doubt,
        "Collision dismissed": is_dismissed and trial.collision_dismissal,
        "Note": trial.note != trial.collision_dismissal and trial.note,
        "Corrections": trial.corrections,
    }
    return [(name, str(value)) for name, value in entries.items() if value]


def _list_conditions(trial: Trial, spec: Spec) -> list[tuple[str, str]]:
    entries = []
    for name, value in trial.actual_conditions.items():
        unit = getattr(spec.conditions.get(name), "unit", "") or DEFAULT_CONDITION_UNITS.get(name)
        text = f"{format_value(value)} {unit or ''}".rstrip()
        if (proposed := trial.conditions.get(name, value)) != value:
            text += f" (proposed: {format_value(proposed)})"
        entries.append((name, text))
    return entries


def _list_measures(trial: Trial) -> list[tuple[str, str]]:
    entries = []
    for name in _SHOWN_MEASURES:
        if name in trial.measures:
            unit = QUANTITY_UNITS.get(_MEASURE_QUANTITIES.get(name, ""), "")
            text = f"{format_value(trial.measures[name])} {unit}".rstrip()
            entries.append((format_identifier(name), text))
    return entries


def _build_series(spec: Spec, assessment: Assessment) -> list[Series]:
    all_series = []
    for name, values in assessment.trace.items():
        if name == "t" or all(value is None for value in values):
            continue
        if name == "force":
            series = Series(f"force ({QUANTITY_UNITS['force']})", values, spec.limits.force)
        elif name == "load_margin":
            series = Series("load margin", values, limit=1.0, is_logarithmic=True)
        else:
            series = Series(format_identifier(name), values)
        all_series.append(series)
    return all_series
