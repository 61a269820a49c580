"""The state of a running trial, which its task and the checks read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.goal import Goal
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.grippers.model import GripperModel
from robogate_ros.scoring.object_properties import ObjectProperties
from robogate_ros.scoring.signals.resampler import MAX_BLOCK_STEPS, STEP_PERIOD_S
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState, replace_load_margin
from robogate_ros.scoring.signals.wrench import compute_contact_threshold
from robogate_ros.scoring.tracking.carried_load import CarriedLoadEstimator
from robogate_ros.scoring.tracking.contact_classifier import ClassifiedContact, ContactClassifier
from robogate_ros.scoring.tracking.contact_event import ContactEvent
from robogate_ros.scoring.tracking.contact_thresholds import (
    ContactThresholds,
    build_contact_thresholds,
)
from robogate_ros.scoring.tracking.contacts import MAX_CONTACTS, ContactTracker
from robogate_ros.scoring.tracking.grasp_tare import measure_grasp_tare
from robogate_ros.scoring.tracking.grasps import GraspTracker, GraspTransition
from robogate_ros.scoring.tracking.timeline import CONTACT_INTERVAL, StageTimeline
from robogate_ros.scoring.tracking.timer import MotionTimer

MAX_SCORED_DURATION_S = 30.0  # of a longer interval, only the end is scored
HISTORY_STEPS = round(MAX_SCORED_DURATION_S / STEP_PERIOD_S) + 2 * MAX_BLOCK_STEPS
CONTACTS_PER_ITEM = 10
_NO_THRESHOLDS = ContactThresholds(math.inf, math.inf)


@dataclass
class ManipulationTracker:
    """Advances its parts by one time step at a time."""

    gripper: GripperModel
    history: StateHistory
    contacts: ContactTracker
    timeline: StageTimeline
    timer: MotionTimer
    declared_object: ObjectProperties
    goal: Goal | None
    thresholds: ContactThresholds = _NO_THRESHOLDS
    carried_load: CarriedLoadEstimator = field(init=False)
    grasps: GraspTracker = field(init=False)

    def __post_init__(self) -> None:
        self.grasps = GraspTracker(self.history, self.contacts.capacity)
        self.carried_load = CarriedLoadEstimator(
            self.gripper, self.contacts.sensor, self.declared_object.mass
        )

    @cached_property
    def resting_load_margin(self) -> float:
        """The load margin of the declared weight below a still tool, or infinity if unknown."""
        if not (mass := self.declared_object.mass):
            return math.inf
        weight = np.array([0.0, 0.0, mass * GRAVITY])
        load = np.concatenate([weight, np.cross(self.gripper.object_centre, weight)])
        margins = self.gripper.compute_load_margin(load[None])
        return math.inf if margins is None else float(margins[0])

    def add_state(self, state: ToolState) -> ToolState:
        """Advance to the step `state`, and return it with the margin of the carried load."""
        self.detect_events(state)
        if held := self.grasps.held:
            is_in_contact = self.contacts.active is not None
            self.grasps.update_statistics(held, state, is_in_contact)
            # Uneven stamps give accelerations that the wrench does not show.
            if is_in_contact or self.contacts.is_acceleration_confirmed:
                self.carried_load.update_margin(state, held, is_in_contact)
            state = self.history.states[-1] = replace_load_margin(state, self.carried_load.margin)
        self.timer.add_step(state)
        return state

    def detect_events(self, state: ToolState) -> None:
        """Advance only the grasps and the contacts to the step `state`, which stages need."""
        grasps, contacts, held = self.grasps, self.contacts, self.grasps.held
        self.history.states.append(state)
        contact = contacts.active
        events = self.gripper.detect_grasp_events(state, held, self.history)
        if events or grasps.transitions or (held and not held.carry_state):
            last_end_time = grasps.last_end_time
            grasps.apply_events(events, state)
            held = grasps.held
            for kind, grasp in grasps.transitions:
                if kind == "started" and grasp is held:
                    self._tare_grasp(grasp, last_end_time)
                if kind in ("started", "ended"):
                    contacts.reset_load(state.t, grasp)
                elif kind == "carried":
                    contacts.end_contact()  # so that a dragged object masks no later collision
        contacts.update_contacts(state, held, grasps.actuation, self.timeline.is_contact_expected)
        if contact and contact.has_ended:
            self._add_contact_interval(contact, contact.last_state.t)

    def finish_tracking(self, final_state: ToolState) -> None:
        """End what is in progress at `final_state`, the last step.

        A grasp that still holds its object gets an "ended" transition, but no `end_state`.
        """
        grasps = self.grasps
        grasps.transitions = []
        if events := self.gripper.flush_grasp_events():
            grasps.apply_events(events, final_state)
        if grasps.held:
            grasps.transitions.append(GraspTransition("ended", grasps.held))
        if self.contacts.active:
            self._add_contact_interval(self.contacts.active, final_state.t)
        self.timeline.close_interval(final_state.t)

    def classify_contacts(self) -> list[ClassifiedContact]:
        """Return the contacts in order, with the kinds that the grasps so far give them."""
        grasps, contacts = self.grasps, self.contacts
        if not contacts.events:
            return []
        classifier = ContactClassifier(
            tuple(grasps.attempts),
            self.goal,
            self.history.states[-1],
            contacts.load.max_mass,
            grasps.has_actuation_events,
        )
        return [classifier.classify_contact(contact) for contact in contacts.events]

    def is_obstacle_contact(self, contact: ContactEvent) -> bool:
        """Return whether `contact` began during travel, and is no set-down at the goal."""
        if not contact.is_travelling:
            return False
        if self.goal is None or not contact.is_holding:
            return True
        return not self.goal.is_near(contact.first_state.position)

    def _tare_grasp(self, grasp: Grasp, last_end_time: float) -> None:
        attempts = self.grasps.attempts
        was_loaded = len(attempts) > 1 and attempts[-2].ending != "missed"
        min_time = last_end_time if was_loaded else -math.inf
        tare = measure_grasp_tare(
            self.history,
            grasp.start_state,
            min_time,
            self.contacts.noise,
            self.contacts.inertia,
        )
        self.contacts.apply_tare(tare)
        self.carried_load.reset_estimate(tare)

    def _add_contact_interval(self, contact: ContactEvent, end_time: float) -> None:
        start_time = contact.first_state.t
        self.timeline.add_interval(CONTACT_INTERVAL, start_time, end_time, start_time)


def build_tracker(
    spec: Spec,
    profile: Profile,
    gripper: GripperModel,
    definition: TaskDefinition,
    declared_object: ObjectProperties,
    goal: Goal | None,
    nominal_forces: Mapping[str, float],
) -> ManipulationTracker:
    """Return the tracker of one trial.

    Args:
        spec: Its `monitor.timeout` is the time limit, and its forces are thresholds.
        profile: Its wrench noise and tool mass configure the contact detection.
        gripper: The source of the grasp events.
        definition: The task's stages.
        declared_object: The object's properties.
        goal: The goal, or None if it is unknown.
        nominal_forces: The contact forces of good trials in N, by kind. It may be empty.
    """
    threshold = compute_contact_threshold(profile)
    capacity = MAX_CONTACTS + CONTACTS_PER_ITEM * (spec.task_section.items - 1)
    return ManipulationTracker(
        gripper,
        StateHistory(HISTORY_STEPS),
        ContactTracker(
            threshold, profile.gripper.mass, declared_object.mass, profile.wrench, capacity
        ),
        StageTimeline(definition),
        MotionTimer(spec.monitor.timeout),
        declared_object,
        goal,
        build_contact_thresholds(spec.monitor, gripper, nominal_forces),
    )
