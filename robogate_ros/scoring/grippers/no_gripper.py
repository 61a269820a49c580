"""A cell with no gripper, or with one that publishes nothing."""

from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.scoring.grippers.grasp import Grasp, GraspEvent
from robogate_ros.scoring.grippers.model import GripperModel
from robogate_ros.scoring.grippers.weight_detector import WeightDetector
from robogate_ros.scoring.signals.state_history import StateHistory
from robogate_ros.scoring.signals.tool_state import ToolState


class NoGripper(GripperModel):
    """Infers grasps from the weight on the wrist, so that a load is not taken for a contact.

    The wrench cannot tell a release from a loss, so every grasp ends with "released".

    Args:
        profile: Its wrench noise sets the smallest weight that counts as a grasp.
        mechanics: The model of a gripper that publishes nothing, for its load margin. With None,
            there is no load margin.
    """

    senses_grasps = False

    def __init__(self, profile: Profile, mechanics: GripperModel | None = None) -> None:
        self._weight_detector, self._mechanics = WeightDetector(profile), mechanics
        if mechanics:
            self.object_centre = mechanics.object_centre

    def detect_grasp_events(
        self, state: ToolState, held_grasp: Grasp | None, history: StateHistory
    ) -> Sequence[GraspEvent]:
        """Return the events at `state`, given `held_grasp`. `history` is not needed."""
        if not self._weight_detector.detect_change(state):
            return ()
        change_time = self._weight_detector.change_time
        return [GraspEvent("released" if held_grasp else "grasped", change_time)]

    def compute_load_margin(self, load: np.ndarray) -> np.ndarray | None:
        """Return the margin of each `load` (..., 6; N, N m; tool frame), if it is modelled."""
        return self._mechanics.compute_load_margin(load) if self._mechanics else None

    @property
    def signal_fault(self) -> str:
        """Always a fault, since no grasp is measured."""
        return "no gripper signal shows whether an object was held"
