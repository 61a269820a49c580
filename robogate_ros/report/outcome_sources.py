"""Who gave a trial's outcome, and whether the sources disagree. Every output states these alike."""

from collections import Counter
from collections.abc import Sequence

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.scorer_agreement import has_scorer_prediction
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import DETECTOR_SOURCE, HOOK_SOURCE, SCORER_SOURCE, Outcome, Trial
from robogate_ros.report.kit.formatting import format_outcome

_SOURCE_NAMES = {SCORER_SOURCE: "scorer", DETECTOR_SOURCE: "detector", "operator": "person"}


def get_source_name(trial: Trial) -> str:
    """Return who gave the outcome of `trial`: "scorer", "detector", "person" or its `source`.

    Returns:
        "" if it has no outcome, or was voided with no source.
    """
    return _SOURCE_NAMES.get(trial.source, trial.source) if trial.outcome else ""


def format_source_counts(trials: Sequence[Trial]) -> str:
    """Return how many known outcomes in `trials` each source gave: "detector 290, person 10"."""
    counts = Counter(get_source_name(trial) for trial in trials if trial.success is not None)
    return ", ".join(f"{source} {count:,}" for source, count in counts.most_common()) or "none"


def get_predicted_outcome(spec: Spec, trial: Trial) -> Outcome | None:
    """Return the scorer's outcome for `trial`, or None if it has none under the task of `spec`."""
    return trial.monitor_outcome if has_scorer_prediction(spec.task_section, trial) else None


def format_prediction(spec: Spec, trial: Trial) -> str:
    """Return the scorer's outcome and failure mode for `trial`, under the task of `spec`."""
    outcome = get_predicted_outcome(spec, trial)
    return format_outcome(outcome, trial.monitor_failure_mode) if outcome else "no prediction"


def has_disagreement(spec: Spec, trial: Trial) -> bool:
    """Return whether the label, the detector and the scorer of `spec` differ on `trial`."""
    # A hook reports a crash or a timeout, which says nothing of the other sources.
    label = None if trial.source == HOOK_SOURCE else trial.outcome
    outcomes = {label, trial.detector_outcome, get_predicted_outcome(spec, trial)}
    return outcomes >= {"success", "failure"}


def get_collision_status(trial: Trial) -> str:
    """Return "confirmed", "dismissed" or "inferred" for a collision in `trial`, or "" with none."""
    kinds = [trial.failure_mode, *(violation.kind for violation in trial.final_breaches)]
    if "collision" in kinds:
        return "confirmed"
    if trial.collision_dismissal:
        return "dismissed"
    is_suspected = trial.has_suspected_violation and trial.monitor_failure_mode == "collision"
    return "inferred" if trial.has_inferred_collision or is_suspected else ""


def describe_review_reason(campaign: Campaign, trial: Trial) -> str:
    """Return why a person has to label `trial` of `campaign`, or "" if nobody has to."""
    if not trial.needs_review:
        return ""
    if trial.has_inferred_collision:
        return "; ".join(f"inferred collision: {v.text}" for v in trial.breaches if v.is_inferred)
    assessment = campaign.assessment(trial.id)
    reason = assessment and (assessment.void_reason or assessment.doubt)
    return reason or campaign.state.trial_index.scorer_unreliability or "nothing decided it"
