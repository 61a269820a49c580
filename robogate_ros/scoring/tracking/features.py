"""What the signals showed of a finished trial."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from robogate_ros.domain.assessment import Interval
from robogate_ros.domain.signals import Event
from robogate_ros.scoring.goal import Goal, NominalRelease
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.grippers.messages import GraspMessages
from robogate_ros.scoring.object_properties import ObjectProperties
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tracking.contact_classifier import ClassifiedContact
from robogate_ros.scoring.tracking.contact_event import ContactEvent
from robogate_ros.scoring.tracking.contact_thresholds import ContactThresholds
from robogate_ros.scoring.tracking.contacts import UnexplainedForces
from robogate_ros.scoring.tracking.grasps import find_last_lifted


@dataclass(frozen=True)
class TrialFeatures:
    """The input of a task's classifier and of the checks. Times are s since the trial started."""

    # What was declared or learned:
    declared_object: ObjectProperties
    goal: Goal | None
    nominal_release: NominalRelease  # of the cell's good trials
    senses_grasps: bool  # if not, `grasps` are inferred from the weight
    contact_threshold: float  # N: the smallest force that counts as contact
    contact_thresholds: ContactThresholds
    messages: GraspMessages  # of the gripper model
    min_detectable_mass: float  # kg, by the profile; a `Grasp` has its measured one
    resting_load_margin: float  # of the declared object; infinite if unknown or never grasped
    # What happened:
    grasps: Sequence[Grasp]
    contacts: Sequence[ContactEvent]
    classified_contacts: Sequence[ClassifiedContact]  # the same contacts, with their kinds
    intervals: Sequence[Interval]  # scored; includes the user's marks
    states: Sequence[ToolState]  # the latest steps, of about 30 s
    final_state: ToolState
    peak_force: float  # N
    unexplained_forces: UnexplainedForces
    stop: Event | None  # the first protective stop
    done_time: float | None  # the policy first declared that it was done
    completion_time: float | None  # as the task set it on the timeline
    last_motion_time: float | None
    expiry_time: float | None  # the time limit expired
    # Why a signal does not cover the whole trial, or "":
    wrench_fault: str
    gripper_fault: str

    @property
    def last_lifted_grasp(self) -> Grasp | None:
        """The last grasp that moved an object."""
        return find_last_lifted(self.grasps)

    @property
    def finish_time(self) -> float:
        """When the task was completed, or else when the policy ceased to act.

        A wait for a person at the end of a trial is not the policy's time.
        """
        if self.completion_time is not None:
            return self.completion_time
        done_time = math.inf if self.done_time is None else self.done_time
        return min(done_time, self.last_motion_time or 0.0)

    @property
    def min_load_margin(self) -> float:
        """The smallest load margin of any grasp. Infinite if it is unknown, or all were misses."""
        if self.grasps and all(grasp.ending == "missed" for grasp in self.grasps):
            return math.inf
        return min([self.resting_load_margin, *(grasp.min_load_margin for grasp in self.grasps)])

    def is_mass_detected(self, grasp: Grasp) -> bool:
        """Return whether the wrench shows that `grasp` held an object."""
        return grasp.is_mass_detected

    def is_nominal_contact(self, event: ContactEvent) -> bool:
        """Return whether the cell's good trials have a contact like `event`, off the object."""
        get_bound = self.contact_thresholds.get_nominal_bound
        return any(
            contact.event is event and contact.is_stray and contact.force < get_bound(contact.kind)
            for contact in self.classified_contacts
        )

    def get_object_contacts(self, grasp: Grasp) -> list[ContactEvent]:
        """Return the contacts of the object that `grasp` carried, in order."""
        start_time = (grasp.carry_state or grasp.start_state).t
        end_time = (grasp.end_state or self.final_state).t + 0.1
        return [
            contact
            for contact in self.contacts
            if contact.is_holding and start_time < contact.first_state.t < end_time
        ]

    def compute_height_error(self, state: ToolState, grasp: Grasp) -> float:
        """Return the height in m of `state` above where `grasp` should release its object.

        Without a goal, the supports at the grasp and at the release are assumed to be level.
        """
        if self.goal is None:
            return state.z - grasp.start_state.z
        return self.goal.compute_height_error(state, grasp.start_state)
