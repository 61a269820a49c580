"""Combines a success detector's result with the scorer's assessment."""

from dataclasses import replace

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.cell_sections import TopicDetectorSection
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES, Termination
from robogate_ros.scoring.detectors.detector import DetectedOutcome


def apply_detected_outcome(
    spec: Spec, assessment: Assessment, detected: DetectedOutcome
) -> Assessment:
    """Return `assessment` with the outcome that the detector decides.

    A void trial, a stop, a collision, a declared timeout and the safety violations all stand.

    Args:
        spec: Tells whether the timeout was declared, and gives the detector's failure mode.
        assessment: The scorer's result.
        detected: The detector's result. If it abstains, the trial needs a label.
    """
    if detected.success and assessment.has_moved is False:
        detected = DetectedOutcome(None, f"{detected.reason}, but the arm did not move")
    if detected.success is None:
        assessment = replace(assessment, detector_outcome="unknown")
    else:
        assessment = replace(
            assessment, detector_outcome="success" if detected.success else "failure"
        )
    if assessment.outcome == "void" or assessment.failure_mode in SAFETY_FAILURE_MODES:
        return assessment
    if detected.success is None:
        doubt = f"the success detector gave no result: {detected.reason}"
        return replace(assessment, needs_label=True, doubt=doubt)
    has_timed_out = assessment.failure_mode == "timeout"
    is_timeout_final = (
        has_timed_out and spec.monitor.timeout is not None and not assessment.needs_label
    )
    if detected.success and is_timeout_final:
        return assessment
    failure_mode = None
    if not detected.success:
        scored_mode = None if has_timed_out and not is_timeout_final else assessment.failure_mode
        failure_mode = detected.failure_mode or scored_mode or get_default_failure_mode(spec)
    is_cause_known = failure_mode and failure_mode == assessment.failure_mode
    return replace(
        assessment,
        outcome="success" if detected.success else "failure",
        failure_mode=failure_mode,
        needs_label=False,
        doubt="",
        cause=f"{detected.reason}; {assessment.cause}" if is_cause_known else detected.reason,
        termination=_revise_termination(assessment, detected.success),
        is_detector_decision=True,
        scorer_outcome=assessment.outcome,
        scorer_failure_mode=assessment.failure_mode,
    )


def get_default_failure_mode(spec: Spec) -> str | None:
    """Return the mode of a failure that the detector of `spec` reports and nothing explains.

    It is the detector's `failure_mode`, or else the only one that the user's own task declares.
    That guess is not made if it could hide a failure from the rate of another mode.
    """
    section = spec.success_detector
    if isinstance(section, TopicDetectorSection) and section.failure_mode:
        return section.failure_mode
    modes = spec.task_section.failure_modes
    if section is None or len(modes) != 1 or modes[0] in SAFETY_FAILURE_MODES:
        return None
    return modes[0] if spec.gate.failure_rates.keys() <= {*modes, *SAFETY_FAILURE_MODES} else None


def _revise_termination(assessment: Assessment, success: bool) -> Termination | None:
    termination = assessment.termination
    if not success and termination in ("right", "late"):
        return "early"
    # The scorer did not see the completion, so the time from it to "done" is unknown.
    if success and termination == "early" and assessment.outcome == "failure":
        return None
    return termination
