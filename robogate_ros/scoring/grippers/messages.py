"""The wording of alarms, causes and review reasons that depends on the type of gripper."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GraspMessages:
    """Phrases for `str.format`. The defaults suit any gripper."""

    miss: str = "the gripper picked up nothing"
    drop: str = "the object left the gripper at {t:.2f} s"
    drop_alarm: str = "the gripper lost the object"
    early_release: str = "the gripper let go {height} too high, with nothing under it"
    pivot: str = "the object turned in the gripper until it hung below it"
    regrasp: str = "the gripper took hold more than once"
    disturbance: str = "at {t:.2f} s the gripper passed where the object had been left"
    forced_insertion: str = "the part was forced down, so it may have moved in the gripper"
    # These two follow "the part pressed with 12 N".
    sliding: str = "as the gripper slid {distance} along it"
    yielding: str = "and gave way in the gripper"
