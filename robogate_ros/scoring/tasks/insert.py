"""The task `insert`: push an object down into its seat at the goal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from robogate_ros.domain.task_definition import get_task_definition
from robogate_ros.domain.units import format_millimetres
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.tasks.release import UNCERTAIN_LANDING, ObjectRelease
from robogate_ros.scoring.tasks.task import OutcomePrediction
from robogate_ros.scoring.tasks.transfer import TransferTask
from robogate_ros.scoring.tracking.contact_event import ContactEvent
from robogate_ros.scoring.tracking.features import TrialFeatures

# Depth errors, m: within the first the object is seated, and beyond the second it probably is not.
SEATED_TOLERANCE, UNSEATED_DISTANCE = 0.002, 0.008
MIN_JAM_DURATION_S = 0.15


class InsertTask(TransferTask):
    """Adds jams and incomplete insertions. The insertion is along the base's -z axis."""

    definition = get_task_definition("insert")

    def compute_margins(self, features: TrialFeatures) -> Mapping[str, float]:
        """Add `jam`: the upward impulse in `features` since the last free descent, in N s."""
        margins = dict(super().compute_margins(features))
        if grasp := features.last_lifted_grasp:
            contacts = features.get_object_contacts(grasp)
            margins["jam"] = contacts[-1].upward_impulse if contacts else 0.0
        return margins

    def detect_holding_failure(
        self, features: TrialFeatures, grasp: Grasp
    ) -> OutcomePrediction | None:
        """Return the jam or slip of `grasp` that `features` show, if any."""
        return _detect_jam(features, grasp)

    def detect_placement_failure(self, release: ObjectRelease) -> OutcomePrediction | None:
        """Return the jam or the misalignment that `release` shows, if any."""
        if jam := _detect_jam(release.features, release.grasp):
            return replace(jam, review_reason=UNCERTAIN_LANDING)
        if misalignment := release.detect_misalignment():
            return misalignment
        if release.features.goal and release.support and release.height_error > UNSEATED_DISTANCE:
            shortfall = format_millimetres(release.height_error)
            cause = f"the part was let go {shortfall} short of its seat"
            return OutcomePrediction("misalignment", cause, UNCERTAIN_LANDING)
        return None

    def find_review_reason(self, release: ObjectRelease) -> str:
        """Return a reason if the object was forced down, or `release` was at the wrong depth."""
        contacts = release.contacts
        is_forced = contacts and contacts[-1].forced_descent > 2 * SEATED_TOLERANCE
        if is_forced or _sum_resisted_descent(contacts) > UNSEATED_DISTANCE:
            return release.features.messages.forced_insertion
        if abs(release.height_error) > SEATED_TOLERANCE:
            return "the part was let go at an unusual depth"
        return ""


def _detect_jam(features: TrialFeatures, grasp: Grasp) -> OutcomePrediction | None:
    """Detect an object that stopped short, or that slid in the gripper while the tool descended."""
    contacts = features.get_object_contacts(grasp)
    if not contacts:
        return None
    last_contact, messages = contacts[-1], features.messages
    prefix = f"the part pressed with {last_contact.peak_upward_force:.0f} N"
    if (slide := sum(contact.sliding_descent for contact in contacts)) > UNSEATED_DISTANCE:
        suffix = messages.sliding.format(distance=format_millimetres(slide))
        return OutcomePrediction("jam", f"{prefix} {suffix}")

    has_yielded = False
    if grasp.end_state:
        height_error = features.compute_height_error(grasp.end_state, grasp)
        is_unseated = features.goal is not None and height_error > UNSEATED_DISTANCE
    else:
        has_yielded = _sum_resisted_descent(contacts) > UNSEATED_DISTANCE
        height_error = features.compute_height_error(features.final_state, grasp)
        depth_error = max(abs(height_error), last_contact.forced_descent)
        is_unseated = features.goal is None or depth_error > SEATED_TOLERANCE or has_yielded
    if is_unseated and last_contact.stall_duration_s >= MIN_JAM_DURATION_S:
        return OutcomePrediction("jam", f"{prefix} without going in")
    return OutcomePrediction("slip", f"{prefix} {messages.yielding}") if has_yielded else None


def _sum_resisted_descent(contacts: Sequence[ContactEvent]) -> float:
    """Return the descent in m during which the object resisted, and may not have followed."""
    return sum(contact.resisted_descent for contact in contacts)
