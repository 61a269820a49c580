"""Score trials of a cup with an analogue vacuum sensor, with a `GripperModel` of your own."""

import math
from dataclasses import replace

import numpy as np

from robogate_ros import Spec
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Stream
from robogate_ros.scoring.grippers.grasp import GraspEvent
from robogate_ros.scoring.grippers.model import MAX_LOAD_MARGIN, GripperModel
from robogate_ros.scoring.scorer import Scorer
from robogate_ros.scoring.signals.dropout import DropoutTimer
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert


class SuctionCupGripper(GripperModel):
    """One suction cup. Its signal is the vacuum level, from 0 (ambient) to 1 (sealed)."""

    def __init__(self, radius=0.015, pressure=60e3, friction=0.5):
        self.radius, self.friction = radius, friction
        self.suction_force = pressure * math.pi * radius**2
        self.dropout = DropoutTimer()

    def detect_grasp_events(self, state, held_grasp, history):
        self.dropout.add_sample(state.t, state.gripper_signal)
        if held_grasp is None and state.gripper_signal > 0.6:
            return [GraspEvent("grasped", state.t)]
        if held_grasp and state.gripper_signal < 0.4:
            # A seal that breaks while the tool moves was not vented on purpose.
            return [GraspEvent("lost" if state.speed > 0.1 else "released", state.t)]
        return []

    def compute_load_margin(self, load):
        """The suction must balance the pull, the peeling torque and the shear together."""
        pull = np.maximum(load[..., 2], 0)
        peel = np.hypot(load[..., 3], load[..., 4]) / self.radius
        shear = np.hypot(load[..., 0], load[..., 1]) / self.friction
        return 1 / np.maximum((pull + peel + shear) / self.suction_force, 1 / MAX_LOAD_MARGIN)

    @property
    def signal_fault(self):
        return "the vacuum level was missing" if self.dropout.max_duration_s > 0.2 else ""


def add_vacuum_signal(signals, seal_time, vent_time):
    """Replace the simulated gripper stream of `signals` by a vacuum level."""
    t = signals.gripper.t
    return replace(signals, gripper=Stream(t, 1.0 * ((seal_time <= t) & (t < vent_time))[:, None]))


def print_assessments():
    spec = Spec.from_dict(
        {"conditions": {"mass": {"range": [0.2, 1.0]}}, "monitor": {"goal": [0.467, 0.18, 0.02]}}
    )
    profile, conditions = load_profile("ur5e"), {"mass": 0.5}
    with Cell(profile, "pick_place") as cell:
        episode = cell.run(conditions, 0, ScriptedExpert())
    truth = episode.truth
    for vent_time in (truth.release_time, truth.lift_time + 0.7):
        signals = add_vacuum_signal(episode.signals, truth.grasp_time, vent_time)
        assessment = Scorer(spec, profile, conditions, gripper=SuctionCupGripper()).finish(signals)
        print(
            f"{assessment.failure_mode or assessment.outcome}: {assessment.cause}; "
            f"load margin {assessment.measures['load_margin']:.1f}"
        )


if __name__ == "__main__":
    print_assessments()
