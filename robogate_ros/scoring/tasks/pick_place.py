"""The task `pick_place`: set an object down on a support at the goal."""

import math

from robogate_ros.domain.task_definition import get_task_definition
from robogate_ros.domain.units import format_millimetres
from robogate_ros.scoring.tasks.release import UNCERTAIN_LANDING, ObjectRelease
from robogate_ros.scoring.tasks.task import OutcomePrediction
from robogate_ros.scoring.tasks.transfer import TransferTask

# How far below its grasped position the object may hang, m: with a lever arm, and without.
MAX_PIVOT_SAG, MAX_SAG = 0.005, 0.015
MIN_PIVOT_SAG = 0.001  # m
MIN_LEVER_ARM = 0.005  # m from the tool point to the centre of mass, for the object to pivot
MIN_PIVOT_TORQUE = 0.12  # N m, well above a sensor's noise
SLIP_LOAD_MARGIN = 1.15  # below it, the object may slip
FIRM_LOAD_MARGIN = 2.0  # above it, the object stays in place even at half the declared friction


class PickPlaceTask(TransferTask):
    """Adds slip, which is detected from where the object meets its support."""

    definition = get_task_definition("pick_place")

    def detect_placement_failure(self, release: ObjectRelease) -> OutcomePrediction | None:
        """Return the slip or the misalignment that `release` shows, if any."""
        if cause := _describe_slip(release):
            return OutcomePrediction("slip", cause, UNCERTAIN_LANDING)
        return release.detect_misalignment()

    def find_review_reason(self, release: ObjectRelease) -> str:
        """Return a reason if `release` was higher or lower than a successful one."""
        if release.is_region:
            return ""
        # An object in a firm grasp is where the tool is, and lands flat from under half its width.
        max_height_error = min(release.size / 2, MAX_SAG)
        margin = release.grasp.min_load_margin
        max_sag = max_height_error if FIRM_LOAD_MARGIN < margin < math.inf else MAX_PIVOT_SAG / 2
        sag = release.support_height_error if release.support else 0.0
        if max(sag, -release.height_error) > max_sag or release.height_error > max_height_error:
            return "the object was let go at an unusual height"
        return ""


def _describe_slip(release: ObjectRelease) -> str:
    """Return the evidence that the object moved in the gripper, or ""."""
    margin, torque = release.grasp.min_load_margin, release.grasp.peak_pivot_torque
    is_margin_unknown = margin == math.inf and release.features.goal is not None
    if not (margin < FIRM_LOAD_MARGIN or is_margin_unknown) or release.support is None:
        return ""
    is_at_limit = margin < SLIP_LOAD_MARGIN or is_margin_unknown
    has_lever_arm, sag = torque > MIN_LEVER_ARM * release.weight, release.support_height_error
    if sag > (MAX_PIVOT_SAG if has_lever_arm and is_at_limit else MAX_SAG):
        return f"the object met its support {format_millimetres(sag)} early: it had slipped"
    # A joint's friction can read as the same torque, but does not lower the object.
    final_torque = abs(release.support.approach_state.pivot_torque)
    has_turned = has_lever_arm and margin < 1 and torque > max(MIN_PIVOT_TORQUE, 3 * final_torque)
    return release.features.messages.pivot if has_turned and sag > MIN_PIVOT_SAG else ""
