"""The interface between the scorer and a type of gripper."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from robogate_ros.scoring.closure import Contacts
from robogate_ros.scoring.grippers.grasp import Grasp, GraspEvent
from robogate_ros.scoring.grippers.messages import GraspMessages
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState

MAX_LOAD_MARGIN = 100.0


class GripperModel(Protocol):
    """Interprets a gripper's signal, and models the load that its grasp can carry.

    Subclass it and implement `detect_grasp_events` and `compute_load_margin`. The other members
    have defaults. An instance may keep state, so it serves one trial.

    Attributes:
        messages: The wording of what the scorer reports about grasps.
        score_floors: For each score of `compute_scores` that has one, its minimum valid value.
        senses_grasps: False if the events are inferred, so that no failure may rest on them.
        grasps_by_contact: Whether the empty gripper presses on an object in order to grasp it.
        object_centre: The centre of mass of a held object in the tool frame, m.
    """

    messages: GraspMessages = GraspMessages()
    score_floors: Mapping[str, float] = {}
    senses_grasps: bool = True
    grasps_by_contact: bool = False
    object_centre: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @abstractmethod
    def detect_grasp_events(
        self, state: ToolState, held_grasp: Grasp | None, history: StateHistory
    ) -> Sequence[GraspEvent]:
        """Return the events that one time step reveals, in order. Called once for each step.

        Args:
            state: The step. Its `gripper_signal` is NaN while the gripper's topic is silent.
            held_grasp: The grasp that holds an object before this step, or None.
            history: The latest states, including `state`.
        """

    @abstractmethod
    def compute_load_margin(self, load: np.ndarray) -> np.ndarray | None:
        """Return the factor by which each load could grow before the grasp fails.

        It is computed ahead of `detect_grasp_events`, so it must not depend on the events so far.

        Args:
            load: Wrenches (..., 6) of the object on the gripper, in N and N m about the tool
                point, in the tool frame. A weight that hangs from a downward tool is along +z.

        Returns:
            The margins (...), at most MAX_LOAD_MARGIN. None if they cannot be computed, as when
            the friction is not declared.
        """

    def flush_grasp_events(self) -> Sequence[GraspEvent]:
        """Return the events that were still undecided when the signals ended."""
        return ()

    @property
    def signal_fault(self) -> str:
        """Why the events of this trial are unreliable, or "". A fault requires a label."""
        return ""

    def compute_scores(self, state: ToolState) -> Mapping[str, float]:
        """Return the gripper's own finite scores at `state`, for intervals and the scores topic."""
        return {}

    def compute_contacts(self, grasp: Grasp) -> Contacts | None:
        """Return the contacts of `grasp` in the tool frame, for display, or None if unknown."""
        return None

    def compute_epsilon(self, grasp: Grasp) -> float | None:
        """Return the Ferrari-Canny epsilon of `grasp`, or None if it is unknown."""
        return None
