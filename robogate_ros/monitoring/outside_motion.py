"""Warns of an arm that moves while the cell's busy signal shows no cycle."""

from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.signals import Stream
from robogate_ros.monitoring.unsegmented_motion import UnsegmentedMotionDetector

MIN_MOTION_S = 1.0  # A shorter motion is the arm settling, or a busy signal that lags.


class OutsideMotionWarning:
    """Raises one alarm, and no other until the arm has stayed at rest between two cycles.

    Args:
        topic: The busy signal's topic, for the text.

    Attributes:
        text: The warning while it is active, or "".
    """

    def __init__(self, topic: str) -> None:
        self.text = ""
        self._topic = topic
        self._detector = UnsegmentedMotionDetector(MIN_MOTION_S)
        self._has_moved = False

    def start_cycle(self) -> None:
        """End the interval between two cycles."""
        self.text = self.text if self._has_moved else ""
        self._has_moved = False
        self._detector.reset_motion()

    def detect_alarms(self, joints: Stream) -> list[Alarm]:
        """Take `joints`, the next positions outside a cycle in rad, and return a new warning."""
        self._has_moved = self._has_moved or bool(self._detector.detect_void_cycles(joints))
        if self.text or not self._has_moved:
            return []
        self.text = f"the arm moved outside any cycle of {self._topic}, so that motion is unscored"
        return [Alarm(float(joints.t[-1]), "motion_outside_cycle", self.text)]
