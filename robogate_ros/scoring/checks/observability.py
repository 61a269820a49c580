"""Requires a label where the signals may have missed a failure."""

from dataclasses import replace

from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.tasks.task import OutcomePrediction
from robogate_ros.scoring.tracking.contact_classifier import ClassifiedContact
from robogate_ros.scoring.tracking.contact_thresholds import (
    SUSPECTED_FORCE_FRACTION,
    ContactThresholds,
)
from robogate_ros.scoring.tracking.features import TrialFeatures

MIN_LASTING_STEPS = 3  # noise and timing errors exceed the contact threshold for fewer
JOLT_LEAD_S = 0.05  # by which a jolt may precede its contact
_TEXTS_BY_KIND = {
    "support": "the tool pressed with {force:.0f} N at {t:.2f} s, so its grasp may have slid",
    "touch": "the gripper touched something with {force:.0f} N at {t:.2f} s, carrying nothing",
    "strike": "the tool touched something with {force:.0f} N at {t:.2f} s, away from its object",
    "transit": "the tool touched something with {force:.0f} N at {t:.2f} s, while it travelled",
}


class ObservabilityCheck(TrialCheck):
    """A gripper fault affects any prediction; wrench faults and unexplained forces, a success.

    A failure needs a label if it may have been a collision, which is a safety violation too.
    """

    def revise_prediction(
        self, prediction: OutcomePrediction, features: TrialFeatures
    ) -> OutcomePrediction:
        """Give `prediction` the review reason that `features` call for, if any."""
        reason = features.gripper_fault
        if not reason and not prediction.failure_mode:
            reason = features.wrench_fault or _describe_forces(features)
        elif not (reason or prediction.review_reason):
            reason = _describe_possible_collision(features)
        return replace(prediction, review_reason=reason) if reason else prediction


def _describe_forces(features: TrialFeatures) -> str:
    forces, thresholds = features.unexplained_forces, features.contact_thresholds
    if (t := forces.weight_step_time) is not None:
        return f"the weight on the wrist changed at {t:.2f} s, as when a payload is set"
    for t in forces.jolt_times:
        if not any(_is_jolt_explained(c, t, thresholds) for c in features.classified_contacts):
            return f"the tool felt a jolt at {t:.2f} s, which may have been a knock"
    for contact in features.classified_contacts:
        if _is_unexplained(contact, thresholds):
            return _describe_contact(contact)
    if (force := forces.max_drift) > thresholds.collision_force:
        return f"a force of {force:.0f} N built up slowly, by contact or by drift"
    if (force := forces.threshold) > thresholds.collision_force:
        return f"the wrench's noise hides any contact under {force:.0f} N"
    if forces.has_overflowed:
        return "the tool made too many contacts to check them all"
    return ""


def _describe_possible_collision(features: TrialFeatures) -> str:
    """The weight of an object that leaves the gripper reads as a contact, but a vertical one."""
    thresholds = features.contact_thresholds
    min_touch_force = SUSPECTED_FORCE_FRACTION * thresholds.strike_force
    for contact in features.classified_contacts:
        match contact.kind:
            case "touch":
                is_possible = contact.force > min_touch_force
            case "support":  # as of a suction cup that presses before it seals
                is_possible = (
                    not contact.event.is_holding and contact.force > thresholds.strike_force
                )
            case _:
                is_possible = contact.kind == "transit" and contact.event.is_lateral
        if is_possible and _is_unexplained(contact, thresholds):
            return f"there may have been a collision: {_describe_contact(contact)}"
    return ""


def _describe_contact(contact: ClassifiedContact) -> str:
    force = contact.event.peak_norm if contact.is_stray else contact.force
    return _TEXTS_BY_KIND[contact.kind].format(force=force, t=contact.event.first_state.t)


def _is_jolt_explained(contact: ClassifiedContact, t: float, thresholds: ContactThresholds) -> bool:
    """Whether the jolt at `t` (s) belongs to `contact`, and that is at the object or nominal."""
    if contact.is_stray and contact.force >= thresholds.get_nominal_bound(contact.kind):
        return False
    return contact.event.first_state.t - JOLT_LEAD_S <= t <= contact.event.last_state.t


def _is_unexplained(contact: ClassifiedContact, thresholds: ContactThresholds) -> bool:
    """Away from the object, a lasting contact of any force counts, unless good trials have it."""
    if contact.is_stray and contact.event.step_count >= MIN_LASTING_STEPS:
        return contact.force >= thresholds.get_nominal_bound(contact.kind)
    return contact.force > thresholds.get_review_force(contact.kind)
