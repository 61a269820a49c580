"""The scorer's state at the latest time step, for markers and the scores topic."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robogate_ros.scoring.closure import Contacts
from robogate_ros.scoring.goal import Goal
from robogate_ros.scoring.signals.estimator import ToolStateBlock
from robogate_ros.scoring.tracking.timeline import CONTACT_INTERVAL, FREE_STAGE
from robogate_ros.scoring.tracking.tracker import ManipulationTracker


@dataclass(frozen=True)
class ScorerSnapshot:
    """Everything is in the base frame. None means that the signals do not determine it."""

    t: float  # s since the trial started
    pose: np.ndarray  # (4, 4) of the tool
    wrench: np.ndarray | None  # (6,) on the tool from the object and from contact, N and N m
    interval: str  # the kind of the current interval, or ""
    gripper_scores: Mapping[str, float]  # the gripper model's own, such as `width` in m
    is_holding: bool
    mass: float | None  # kg
    load_margin: float | None  # below 1 the grasp fails
    epsilon: float | None
    contacts: Contacts | None
    tracking_error: float | None  # m
    anomaly: float | None  # above 1 it raises an alarm
    goal: Goal | None = None
    stages: tuple[str, ...] = ()  # of the task
    stage: str = ""

    def scores(self) -> dict[str, float]:
        """Return the scalar values that are known, by name."""
        force = None if self.wrench is None else float(np.linalg.norm(self.wrench[:3]))
        names = ("mass", "load_margin", "epsilon", "tracking_error", "anomaly")
        values = {"force": force, **self.gripper_scores} | {n: getattr(self, n) for n in names}
        return {name: value for name, value in values.items() if value is not None}


def build_snapshot(
    block: ToolStateBlock,
    tracker: ManipulationTracker,
    mark_name: str,
    anomaly: float | None,
    own_stages: tuple[str, ...],
) -> ScorerSnapshot:
    """Return the snapshot at the last step of `block`.

    Args:
        block: The latest block.
        tracker: The trial up to the end of `block`.
        mark_name: The name of the user's open interval, or "".
        anomaly: The latest anomaly score.
        own_stages: The stages of a task that is no transfer.
    """
    state, pose = block.states[-1], block.poses[-1]
    grasp, gripper, rotation = tracker.grasps.held, tracker.gripper, pose[:3, :3]
    stage = CONTACT_INTERVAL if tracker.contacts.active else tracker.timeline.stage
    contacts = gripper.compute_contacts(grasp) if grasp else None
    if contacts:
        points = contacts.points @ rotation.T + pose[:3, 3]
        contacts = Contacts(points, contacts.normals @ rotation.T, contacts.friction)
    has_wrench = math.isfinite(state.fx)
    return ScorerSnapshot(
        t=state.t,
        pose=pose,
        wrench=(block.wrench[-1].reshape(2, 3) @ rotation.T).ravel() if has_wrench else None,
        interval=mark_name or ("" if stage == FREE_STAGE else stage),
        gripper_scores=gripper.compute_scores(state),
        is_holding=grasp is not None,
        mass=grasp.mass if grasp and grasp.is_mass_detected else None,
        load_margin=_get_finite(state.load_margin) if grasp else None,
        epsilon=gripper.compute_epsilon(grasp) if grasp else None,
        contacts=contacts,
        tracking_error=_get_finite(state.tracking_error),
        anomaly=anomaly,
        goal=tracker.goal,
        stages=own_stages,
        stage=tracker.timeline.stage,
    )


def _get_finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
