"""A simulated trial: its signals, and the ground truth that is hidden from the scorer."""

from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.trial import FailureMode, Termination
from sim_bridge.policy import Observation


@dataclass(frozen=True)
class ContactInterval:
    """A continuous contact between two named bodies. Times are in s."""

    start: float
    end: float
    first: str
    second: str
    peak_force: float  # N, along the normals


@dataclass(frozen=True)
class GroundTruth:
    """Times are seconds since the trial began, and None for what never happened."""

    failure_mode: FailureMode | None
    cause: str
    termination: Termination
    duration: float
    grasp_time: float | None  # both pads press the object
    lift_time: float | None  # the held object has risen 1 mm
    contact_time: float | None  # the carried object meets the table or the fixture
    release_time: float | None  # the fingers open and leave it
    loss_time: float | None  # it leaves fingers that are still closing
    goal_time: float | None  # it first rests at the goal, free of the hand
    done_time: float | None  # the policy reports "done"
    object_poses: Stream  # (N, 7)
    contacts: tuple[ContactInterval, ...]
    peak_force: float  # N on the hand, the object's weight included

    @property
    def success(self) -> bool:
        return self.failure_mode is None


@dataclass(frozen=True)
class DemonstrationStep:
    """One action, and the observation just before it."""

    observation: Observation
    target: np.ndarray
    gripper: float
    done: bool


@dataclass(frozen=True)
class SimulatedEpisode:
    signals: Signals
    truth: GroundTruth
    steps: tuple[DemonstrationStep, ...] = ()
