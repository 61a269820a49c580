"""Classifies the contacts of a finished trial by where its grasps began and ended.

A gripper that holds an object on its support closes a kinematic loop, in which a millimetre of
error is tens of newtons. So the force alone does not tell a grasp or a set-down from a collision.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.goal import Goal
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tracking.contact_event import ContactEvent

SUPPORT_RADIUS = 0.05  # m from a grasp or a release, as the critical interval of a grasp
SEAT_RADIUS = 0.015  # m from the axis of a release, within which a lateral force is the seat's
TOUCH_RADIUS = 0.1  # m: a finger reaches the object from farther than the tool point does
# Pads compress before the width settles, and a gripper's topic may have 15 Hz.
GRIPPER_LAG_S = 0.2

ContactKind = Literal[
    "expected",  # it began in one of the task's `contact_stages`
    "support",  # the gripper pressed its object on a support, at a grasp or a set-down
    "touch",  # of the empty gripper, at the position of a grasp or a release
    "strike",  # elsewhere, while the tool moved vertically or was at rest
    "transit",  # elsewhere, while it travelled horizontally
]


@dataclass(frozen=True)
class ClassifiedContact:
    """A contact, with the force in N by which its kind is judged."""

    kind: ContactKind
    force: float
    event: ContactEvent

    @property
    def is_stray(self) -> bool:
        """Whether neither the task's stage, nor a grasp or a release, explains it."""
        return self.kind in ("transit", "strike")


@dataclass(frozen=True)
class ContactClassifier:
    """The facts of a finished trial that explain its contacts."""

    grasps: Sequence[Grasp]
    goal: Goal | None
    final_state: ToolState
    object_mass: float  # kg: the largest that was declared or measured
    has_actuation_events: bool  # without them, as for a suction cup, a grasp begins with contact

    def classify_contact(self, contact: ContactEvent) -> ClassifiedContact:
        """Return the kind of `contact`, and its force."""
        if contact.is_expected:
            return ClassifiedContact("expected", contact.peak_force, contact)
        pressing_force = max(0.0, contact.peak_upward_force - self.object_mass * GRAVITY)
        if grasp := self._find_holding_grasp(contact):
            if self._is_supported(contact, grasp):
                return ClassifiedContact("support", pressing_force, contact)
        elif self._is_near_object(contact):
            if not self.has_actuation_events and not (contact.is_travelling and contact.is_lateral):
                return ClassifiedContact("support", pressing_force, contact)
            return ClassifiedContact("touch", self._compute_touch_force(contact), contact)
        kind: ContactKind = "transit" if contact.is_travelling else "strike"
        return ClassifiedContact(kind, contact.peak_force, contact)

    def _find_holding_grasp(self, contact: ContactEvent) -> Grasp | None:
        """`contact.is_holding` may stem from a grasp that was retracted later."""
        t = contact.first_state.t
        for grasp in reversed(self.grasps):
            end_time = (grasp.end_state or self.final_state).t
            end_time += GRIPPER_LAG_S if contact.is_holding else 0.0
            if grasp.ending != "missed" and grasp.start_state.t - GRIPPER_LAG_S <= t <= end_time:
                return grasp
        return None

    def _is_supported(self, contact: ContactEvent, grasp: Grasp) -> bool:
        is_carried = grasp.carry_state is not None and grasp.carry_state.t <= contact.first_state.t
        if _is_within(contact, grasp.start_state) and not (is_carried and contact.is_travelling):
            return True
        end_state = grasp.end_state or self.final_state
        is_at_goal = self.goal is not None and any(
            self.goal.is_near(state.position)
            for state in (contact.first_state, end_state)
            if _is_within(contact, state)
        )
        if not contact.is_travelling:
            return is_at_goal or _is_within(contact, end_state)
        if grasp.ending == "lost" or not _is_within(contact, end_state):
            return False
        if grasp.ending != "released":  # It may have been blocked on its way.
            return is_at_goal
        is_seated = contact.last_state.t > end_state.t - GRIPPER_LAG_S
        is_seated = is_seated or _is_within(contact, end_state, SEAT_RADIUS)
        return is_seated and (is_at_goal or self.goal is None or not contact.is_lateral)

    def _is_near_object(self, contact: ContactEvent) -> bool:
        return any(
            is_near_grasp(contact.first_state, grasp) and is_near_grasp(contact.last_state, grasp)
            for grasp in self.grasps
        )

    def _compute_touch_force(self, contact: ContactEvent) -> float:
        """Return the force before any grasp, less the friction with which a free object slides."""
        start_times = (
            grasp.start_state.t - GRIPPER_LAG_S
            for grasp in self.grasps
            if grasp.ending != "missed" and grasp.start_state.t > contact.first_state.t
        )
        peaks = contact.get_peaks_until(next(start_times, math.inf))
        return max(peaks.upward, peaks.horizontal - self.object_mass * GRAVITY)


def is_near_grasp(state: ToolState, grasp: Grasp) -> bool:
    """Return whether the gripper at `state` reaches where `grasp` began or ended."""
    return any(
        site is not None and math.dist(state.position, site.position) < TOUCH_RADIUS
        for site in (grasp.start_state, grasp.end_state)
    )


def _is_within(contact: ContactEvent, site: ToolState, radius: float = SUPPORT_RADIUS) -> bool:
    """Whether `contact` stayed near the vertical, or near the approach axis, through `site`."""
    for state in (contact.first_state, contact.last_state):
        dx, dy, dz = state.x - site.x, state.y - site.y, state.z - site.z
        axial = max(abs(dz), abs(dx * site.zx + dy * site.zy + dz * site.zz))
        if dx * dx + dy * dy + dz * dz - axial * axial > radius**2 or axial > TOUCH_RADIUS:
            return False
    return True
