"""Which source may decide a trial's outcome, and what a label says of an inferred collision."""

from robogate_ros.campaign.identity import VOID_NOTE
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.campaign.transitions import (
    TrialFields,
    build_outcome_fields,
    serialize_violations,
)
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import (
    AUTOMATIC_SOURCES,
    DETECTOR_SOURCE,
    SCORER_SOURCE,
    SIMULATOR_SOURCE,
    SafetyViolation,
    Trial,
)


def select_outcome(
    spec: Spec,
    trial: Trial,
    success: bool | None,
    failure_mode: str | None,
    assessment: Assessment | None,
    source: str,
) -> TrialFields:
    """Return the outcome's fields, from a label or else from a conclusive assessment.

    Args:
        spec: Gives the evidence and the valid failure modes.
        trial: The trial as stored.
        success: The label, if there is one.
        failure_mode: The label's failure mode. It implies a failure.
        assessment: The scorer's result.
        source: Who gave the label.

    Returns:
        No fields if nothing decides, so that the trial awaits a label.
    """
    if success is None and not failure_mode:
        if not assessment or trial.outcome is not None or not _is_conclusive(spec, assessment):
            return {}
        success, failure_mode = assessment.outcome == "success", assessment.failure_mode
        source = DETECTOR_SOURCE if assessment.is_detector_decision else SCORER_SOURCE
    fields = build_outcome_fields(False if success is None else success, failure_mode)
    if failure_mode:
        spec.task_definition.validate_failure_mode(failure_mode)
    return fields | {"source": source}


def build_violation_records(trial: Trial, violation: SafetyViolation) -> list[StoreRecord]:
    """Return the record that adds `violation` to `trial`, unless it has it.

    A driver may report a stop only after its recovery. That decides a trial with no known outcome.
    """
    if violation in trial.breaches:
        return []
    fields = serialize_violations([*trial.breaches, violation])
    is_unknown = trial.state == "finished" and trial.outcome in (None, "void")
    if violation.kind == "stop" and is_unknown and not trial.note.startswith(VOID_NOTE):
        fields |= {"outcome": "failure", "failure_mode": "stop", "source": SCORER_SOURCE}
    return [StoreRecord("breached", trial.id, fields)]


def build_dismissal_record(trial: Trial, reason: str) -> StoreRecord:
    """Return the record that dismisses the collision that the scorer reported in `trial`.

    Raises:
        Refused: There is none, a label confirms it, or `reason` is blank.
    """
    kinds = [trial.monitor_failure_mode, *(violation.kind for violation in trial.breaches)]
    if trial.state != "finished" or "collision" not in kinds:
        raise Refused(
            f"trial {trial.id} has not ended with a collision that the scorer inferred; "
            "an exceeded limit and a stop cannot be dismissed"
        )
    if trial.failure_mode == "collision":
        raise Refused(f"trial {trial.id} is labelled a collision; correct that label first")
    if not isinstance(reason, str) or not reason.strip():
        raise Refused(
            f"dismissing the collision in trial {trial.id} needs a reason, got {reason!r}; "
            "say what the contact was"
        )
    return _build_dismissal(trial, reason)


def build_implied_dismissal(
    spec: Spec, trial: Trial, outcome: TrialFields, observed: TrialFields, reason: str
) -> list[StoreRecord]:
    """Return the dismissal of an inferred collision that a label implies, if it does.

    A person's label that ends the trial was given before the collision was known, and one that
    changes other fields has a reason for those. Neither implies it. The built-in simulator
    observes every contact, so its ground truth always does.

    Args:
        spec: Gives the evidence.
        trial: The trial before the label.
        outcome: The label's fields.
        observed: The other fields that change with it.
        reason: The label's reason or note.
    """
    breaches = observed.get("breaches") or map(vars, trial.breaches)
    if trial.collision_dismissal or not any(fields["is_inferred"] for fields in breaches):
        return []
    has_other_mode = outcome.get("failure_mode") not in (None, "collision")
    if outcome.get("outcome") != "success" and not has_other_mode:
        return []
    if (spec.evidence, outcome["source"]) == ("sim", SIMULATOR_SOURCE):
        reason = "the simulator's ground truth has no collision"
    elif trial.state != "finished" or observed or outcome["source"] in AUTOMATIC_SOURCES:
        return []
    is_given = bool(reason and reason.strip())
    return [_build_dismissal(trial, reason)] if is_given else []


def _build_dismissal(trial: Trial, reason: str) -> StoreRecord:
    return StoreRecord("collision_dismissed", trial.id, {"collision_dismissal": reason})


def _is_conclusive(spec: Spec, assessment: Assessment) -> bool:
    """In simulation a doubtful prediction decides too, unless only a person may confirm it."""
    violation_kinds = {violation.kind for violation in assessment.breaches}
    if assessment.failure_mode == "collision" and "stop" not in violation_kinds:
        return False
    if assessment.outcome == "void":
        return False
    if assessment.is_detector_decision:
        return True
    if spec.success_detector:  # The scorer gives no success in its place.
        is_scored_failure = assessment.outcome == "failure" and not assessment.needs_label
        return is_scored_failure and assessment.detector_outcome in ("success", "failure")
    needs_person = spec.evidence == "hardware" or assessment.failure_mode == "timeout"
    return not (assessment.needs_label and needs_person)
