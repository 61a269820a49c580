"""The allowed state transitions of a proposed trial. Each rule returns the records to append."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from robogate_ros.campaign import limit_evidence
from robogate_ros.campaign.achieved import validate_achieved
from robogate_ros.campaign.measures import validate_assessment, validate_measures
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import BadInput, Refused, build_unknown_name_error
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import (
    AUTOMATIC_SOURCES,
    SAFETY_FAILURE_MODES,
    SCORER_SOURCE,
    SafetyViolation,
    Termination,
    Trial,
)

TrialFields = dict[str, Any]  # stored values, by field name of `Trial`


def build_outcome_fields(success: Any, failure_mode: str | None) -> TrialFields:
    """Validate a label, and return its fields.

    Args:
        success: True or False. Other values are refused, since "failure" is truthy too.
        failure_mode: How the trial failed, if known. The campaign checks it against its task.
    """
    if isinstance(success, str) or success not in (True, False):
        raise BadInput(f"success should be True or False, got {success!r}")
    if success and failure_mode:
        raise BadInput(f"a success cannot have the failure mode {failure_mode!r}; drop one")
    return {"outcome": "success" if success else "failure", "failure_mode": failure_mode or None}


def build_outcome_or_void_fields(success: Any, failure_mode: str | None) -> TrialFields:
    """As `build_outcome_fields`, but a `success` of None is void.

    A void trial takes no `failure_mode`, which could be a violation that is never counted.
    """
    if success is not None:
        return build_outcome_fields(success, failure_mode)
    if failure_mode:
        raise BadInput(f"only a failure can have the mode {failure_mode!r}; label it a failure")
    return {"outcome": "void", "failure_mode": None}


def build_observation_fields(
    spec: Spec,
    trial: Trial,
    assessment: Assessment | None = None,
    achieved: Conditions | None = None,
    measures: Mapping[str, float] | None = None,
    termination: Termination | None = None,
) -> TrialFields:
    """Validate everything but the outcome, and return the fields that it changes.

    Args:
        spec: Gives the conditions and the limits.
        trial: The trial as stored.
        assessment: The scorer's result. The following arguments override it.
        achieved: The conditions that were set up otherwise than proposed.
        measures: Finite numbers by name. One over its limit adds a safety violation, here or in
            `assessment`.
        termination: Whether the policy signalled "done" at the right time.
    """
    fields: TrialFields = {}
    violations, all_measures = trial.breaches, trial.measures
    if assessment:
        scored_measures = validate_assessment(spec, assessment)
        fields |= _build_assessment_fields(spec, trial, assessment)
        # A violation that was stored during the trial is in the assessment too, with the same time.
        stored_keys = {(violation.kind, violation.t) for violation in violations}
        violations += tuple(
            replace(violation, is_inferred=violation.kind == "collision")
            for violation in assessment.breaches
            if (violation.kind, violation.t) not in stored_keys
        )
        violations = limit_evidence.add_limit_violation(spec.limits, scored_measures, violations)
        all_measures = all_measures | scored_measures
    if termination:
        if termination not in get_args(Termination):
            raise build_unknown_name_error("termination", termination, get_args(Termination))
        fields["termination"] = termination
    if achieved:
        fields["achieved"] = trial.achieved | validate_achieved(spec, achieved)
    if measures:
        measures = validate_measures(spec, measures)
        violations = limit_evidence.add_limit_violation(spec.limits, measures, violations)
        all_measures = all_measures | measures
        fields |= _clear_measurement_faults(spec, trial, fields, measures)
    if all_measures != trial.measures:
        fields["measures"] = all_measures
    if len(violations) > len(trial.breaches):
        fields |= serialize_violations(violations)
    return fields


def require_limit_measures(
    spec: Spec, trial: Trial, outcome: TrialFields, observed: TrialFields
) -> None:
    """Refuse a new success that lacks the measure of a declared limit.

    If the scorer reports why it could not measure the limit, the trial is stored instead, and
    counts as unknown: its caller has no value to add.

    Args:
        spec: Gives the limits.
        trial: The trial as stored.
        outcome: The outcome's fields, if any.
        observed: The result of `build_observation_fields`.

    Raises:
        BadInput: A measure is missing, and no safety violation is being reported.
    """
    if outcome.get("outcome") != "success" or trial.outcome == "success":
        return
    if "breaches" in observed or not spec.limits.is_declared:
        return
    updated = replace(trial, **observed)
    faults = limit_evidence.get_measurement_faults(spec.limits, updated)
    keys = limit_evidence.find_unmeasured_limits(spec.limits, updated)
    if missing_keys := [key for key in keys if key not in faults]:
        raise BadInput(
            f"trial {trial.id} cannot be a success without the measure "
            f"{limit_evidence.describe_required_measures(missing_keys)}; "
            f"got {', '.join(updated.measures) or 'no measures'}. Pass it in `measures` "
            "(`--measure` of `robogate label`), or void the trial if it was not measured"
        )


def serialize_violations(violations: Sequence[SafetyViolation]) -> TrialFields:
    """Return the field that stores `violations`."""
    return {"breaches": [vars(violation) for violation in violations]}


def build_finish_records(
    trial: Trial, outcome: TrialFields, observed: TrialFields, assessment: Assessment | None
) -> list[StoreRecord]:
    """Return the records that end a trial, or that label one that awaits its label.

    Args:
        trial: The trial as stored.
        outcome: The outcome's fields, or none if the outcome is not known yet.
        observed: The result of `build_observation_fields`.
        assessment: The scorer's result, to attach.

    Raises:
        Refused: The trial has ended with another outcome or set-up.
    """
    if trial.is_pending or trial.awaits_label:
        fields = {"state": "finished", **observed, **outcome}
        return [StoreRecord("finished", trial.id, fields, assessment)]
    is_same_mode = outcome.get("failure_mode") in (None, trial.failure_mode)
    if outcome and not (outcome["outcome"] == trial.outcome and is_same_mode):
        raise Refused(
            f"trial {trial.id} has already ended as {trial.failure_mode or trial.outcome}, "
            f"not {outcome.get('failure_mode') or outcome['outcome']}; "
            "to change that, send a correction with a reason"
        )
    if not observed.get("achieved", {}).items() <= trial.actual_conditions.items():
        raise Refused(
            f"trial {trial.id} has already ended with another set-up, {trial.actual_conditions}, "
            f"not {observed['achieved']}; to change that, send a correction with a reason"
        )
    # A repeated call changes nothing, except that a violation reported late is still stored.
    if "breaches" in observed:
        return [StoreRecord("breached", trial.id, {"breaches": observed["breaches"]})]
    return _build_confirmation(trial, outcome)


def build_correction_records(
    trial: Trial, outcome: TrialFields, observed: TrialFields, reason: str
) -> list[StoreRecord]:
    """Return the record that corrects an ended trial, or none if nothing would change.

    Args:
        trial: The trial as stored.
        outcome: The new outcome's fields, with its `source`.
        observed: The result of `build_observation_fields`.
        reason: Why it is corrected. It must not be blank if anything changes.
    """
    if trial.is_pending:
        raise Refused(f"trial {trial.id} has not ended, so record it instead of correcting it")
    if trial.state == "skipped":
        raise Refused(f"trial {trial.id} was skipped and never ran, so it can have no outcome")
    fields = observed | outcome
    # Only a success or another mode retracts a collision or a stop. A void or no mode does not.
    if outcome["outcome"] == "failure" or (
        outcome["outcome"] == "void" and trial.failure_mode in SAFETY_FAILURE_MODES
    ):
        fields["failure_mode"] = outcome["failure_mode"] or trial.failure_mode
    if all(getattr(trial, key) == value for key, value in fields.items() if key != "source"):
        return _build_confirmation(trial, outcome)
    _require_reason(trial, reason)
    fields |= {"note": reason, "corrections": trial.corrections + 1}
    return [StoreRecord("corrected", trial.id, fields)]


def build_unskip_record(trial: Trial, reason: str) -> StoreRecord:
    """Return the correction that makes the skipped `trial` pending again, for `reason`."""
    if trial.state != "skipped":
        raise Refused(f"trial {trial.id} was not skipped: it is {trial.state}")
    _require_reason(trial, reason)
    fields = {"state": "proposed", "outcome": None, "note": reason}
    return StoreRecord("corrected", trial.id, fields | {"corrections": trial.corrections + 1})


def build_setup_record(trial: Trial, fields: TrialFields) -> StoreRecord:
    """Return the record that stores the achieved conditions in `fields` of the pending `trial`."""
    if not trial.is_pending:
        raise Refused(f"trial {trial.id} has ended; to change its set-up, send a correction")
    return StoreRecord("set_up", trial.id, fields)


def require_unstarted(trial: Trial, action: str) -> None:
    """Raise `Refused` unless `trial` is only proposed. `action` names the call in the message."""
    if trial.state != "proposed":
        raise Refused(f"trial {trial.id} cannot be {action}: it is already {trial.state}")


def _build_confirmation(trial: Trial, outcome: TrialFields) -> list[StoreRecord]:
    """Return the record that a label agrees with an automatic outcome, and so has checked it."""
    source = outcome.get("source", SCORER_SOURCE)
    if trial.source in AUTOMATIC_SOURCES and source not in AUTOMATIC_SOURCES:
        return [StoreRecord("confirmed", trial.id, {"source": source})]
    return []


def _require_reason(trial: Trial, reason: str) -> None:
    if not reason.strip():
        raise Refused(f"a correction of trial {trial.id} needs a reason")


def _build_assessment_fields(spec: Spec, trial: Trial, assessment: Assessment) -> TrialFields:
    fields: TrialFields = {
        "monitor_outcome": assessment.outcome,
        "monitor_failure_mode": assessment.failure_mode,
        "needs_label": assessment.needs_label,
        "termination": assessment.termination,
    }
    if assessment.detector_outcome:
        fields["detector_outcome"] = assessment.detector_outcome
    if assessment.is_detector_decision:
        fields["monitor_outcome"] = assessment.scorer_outcome
        fields["monitor_failure_mode"] = assessment.scorer_failure_mode
    if assessment.has_moved is not None:
        fields["has_moved"] = bool(assessment.has_moved)
    # A second assessment replaces `monitor_outcome`, which may be the only record of a fault.
    faults = limit_evidence.get_measurement_faults(spec.limits, trial)
    if assessment.unmeasured_limits is not None:
        fields["unmeasured_limits"] = dict(assessment.unmeasured_limits)
    elif faults:
        fields["unmeasured_limits"] = faults
    return fields


def _clear_measurement_faults(
    spec: Spec, trial: Trial, fields: TrialFields, measures: Mapping[str, float]
) -> TrialFields:
    """Return the field that marks as measured each limit for which the caller gives `measures`."""
    if not spec.limits.is_declared:
        return {}
    faults = limit_evidence.get_measurement_faults(spec.limits, replace(trial, **fields))
    remaining_faults = {
        key: reason
        for key, reason in faults.items()
        if not limit_evidence.is_limit_measured(spec.limits, key, measures)
    }
    return {} if remaining_faults == faults else {"unmeasured_limits": remaining_faults}
