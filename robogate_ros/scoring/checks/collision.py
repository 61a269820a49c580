"""Inferred collisions, and protective stops. Both override any other outcome."""

import math
from collections.abc import Sequence
from dataclasses import replace

from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.signals.limits import DEFAULT_STOP_TEXT
from robogate_ros.scoring.signals.tool_state import MIN_TRAVEL_SPEED, ToolState
from robogate_ros.scoring.tasks.task import OutcomePrediction
from robogate_ros.scoring.tracking.contact_classifier import ClassifiedContact, is_near_grasp
from robogate_ros.scoring.tracking.contact_event import ContactEvent
from robogate_ros.scoring.tracking.features import TrialFeatures
from robogate_ros.scoring.tracking.grasps import CARRY_DISTANCE
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

TRANSIT_TEXT, STRIKE_TEXT = "the tool ran into something", "the tool struck something"
INFERRED_REASON = "the collision is inferred from the wrench, so a person must confirm it"


class CollisionCheck(TrialCheck):
    """Every collision that it infers needs a label.

    It raises a hard alarm as the trial runs, and so only for a force that no later grasp or release
    could explain. A lesser one is suspected at the end, once those are known.
    """

    def __init__(self) -> None:
        self._alarm_text = ""

    def detect_alarms(self, state: ToolState, tracker: ManipulationTracker) -> Sequence[Alarm]:
        """Return a hard alarm if the active contact of `tracker` is a collision at `state`."""
        contact = tracker.contacts.active
        if contact is None or contact.is_expected or self._alarm_text:
            return ()
        describe = _describe_loaded_impact if tracker.grasps.held else _describe_empty_impact
        if not (description := describe(contact, tracker)):
            return ()
        self._alarm_text = f"{description} with {contact.peak_force:.0f} N"
        return [Alarm(state.t, "collision", self._alarm_text, hard=True)]

    def revise_prediction(
        self, prediction: OutcomePrediction, features: TrialFeatures
    ) -> OutcomePrediction:
        """Override `prediction` by a collision, or by the stop in `features`."""
        if features.stop:  # The robot reported it, so it is final whatever its cause.
            weight = GRAVITY * (features.declared_object.mass or 0.0)
            is_impact = features.peak_force > features.contact_thresholds.strike_force + weight
            cause = self._alarm_text or features.stop.text or DEFAULT_STOP_TEXT
            return OutcomePrediction(
                "collision" if self._alarm_text or is_impact else "stop", cause
            )
        if self._alarm_text:
            return OutcomePrediction("collision", self._alarm_text, INFERRED_REASON)
        if not (contact := _find_suspected_contact(features)):
            return prediction
        description = TRANSIT_TEXT if contact.kind == "transit" else STRIKE_TEXT
        cause = f"{description} with {contact.force:.0f} N at {contact.event.first_state.t:.2f} s"
        # An object that swings in the gripper, or slides out of it, causes a similar force.
        weight = GRAVITY * max((grasp.mass or 0.0 for grasp in features.grasps), default=0.0)
        mode = prediction.failure_mode
        if mode == "drop" or (mode == "slip" and contact.force < weight):
            return replace(prediction, review_reason=f"there may have been a collision: {cause}")
        return OutcomePrediction("collision", cause, "the force alone does not prove a collision")


def _describe_loaded_impact(contact: ContactEvent, tracker: ManipulationTracker) -> str:
    """Describe `contact` if the carried object met more than a support, or return ""."""
    grasp, goal, state = tracker.grasps.held, tracker.goal, contact.first_state
    if not (
        grasp and grasp.carry_state and _is_fast(contact) and tracker.is_obstacle_contact(contact)
    ):
        return ""
    is_aloft = (
        goal is not None
        and min(state.z - grasp.start_state.z, goal.compute_height_error(state, grasp.start_state))
        > CARRY_DISTANCE
    )
    # Friction on a level support explains a horizontal force as large as the upward one.
    lateral_force = contact.peak_horizontal_force - contact.peak_upward_force
    force = contact.peak_force if is_aloft else lateral_force
    return TRANSIT_TEXT if force > tracker.thresholds.get_alarm_force(is_transit=True) else ""


def _describe_empty_impact(contact: ContactEvent, tracker: ManipulationTracker) -> str:
    """Describe `contact` if the empty gripper met more than its object, or return ""."""
    grasps, gripper = tracker.grasps, tracker.gripper
    is_transit = (
        _is_fast(contact)
        and not contact.is_axial
        and not any(is_near_grasp(contact.first_state, grasp) for grasp in grasps.attempts)
    )
    may_touch_object = (
        grasps.actuation != "idle"
        or gripper.grasps_by_contact
        or not gripper.senses_grasps
        or gripper.signal_fault
    )
    if may_touch_object and not (is_transit and contact.is_lateral):
        return ""
    if contact.peak_force > tracker.thresholds.get_alarm_force(is_transit):
        return TRANSIT_TEXT if contact.is_travelling else STRIKE_TEXT
    return ""


def _is_fast(contact: ContactEvent) -> bool:
    """Whether the tool travelled faster than a policy's jitter moves it on average."""
    return contact.is_travelling and math.hypot(*contact.net_velocity[:2]) > MIN_TRAVEL_SPEED


def _find_suspected_contact(features: TrialFeatures) -> ClassifiedContact | None:
    thresholds, jolt_times = features.contact_thresholds, features.unexplained_forces.jolt_times
    suspects = [
        contact
        for contact in features.classified_contacts
        if contact.force > thresholds.get_suspicion_force(contact.kind)
        # The tool's deceleration hides most of a brief impact, but not its jolt.
        or (
            contact.kind == "transit"
            and contact.event.first_state.t in jolt_times
            and contact.force >= thresholds.get_nominal_bound("transit")
        )
    ]
    return max(suspects, key=lambda contact: contact.force, default=None)
