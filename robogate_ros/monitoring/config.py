"""The configuration of the monitor process, and the cell state that it reports."""

from dataclasses import dataclass
from pathlib import Path

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.video.spool import Spool


@dataclass(frozen=True)
class MonitorConfig:
    """What the campaign process passes to the monitor process.

    Attributes:
        spec: The task, the limits and the scorer's settings.
        profile: The robot and its topics.
        directory: The experiment's output directory.
        is_simulated: Whether the cell is the simulator, which pauses while it waits for the agent.
        auto_segment: Whether the arm's motion starts and ends trials, if the spec has no `cycle`.
        is_recording: Whether to keep each trial's raw messages.
        stop_service: The name of a Trigger service to call at each stop, or "".
        ros_args: The ROS command-line arguments.
        spool: Holds the camera images for a Python detector, if any are recorded.

    Raises:
        BadInput: The spec declares limits, and the profile has no wrench topic.
    """

    spec: Spec
    profile: Profile
    directory: Path
    is_simulated: bool = False
    auto_segment: bool = False
    is_recording: bool = True
    stop_service: str = ""
    ros_args: tuple[str, ...] = ()
    spool: Spool | None = None

    @property
    def is_self_segmenting(self) -> bool:
        """Whether the cell's motion or its busy signal starts and ends trials."""
        return self.auto_segment or self.spec.cycle is not None

    def __post_init__(self) -> None:
        # Otherwise labels alone could earn a GO which claims that the limits held.
        if self.spec.limits.is_declared and not self.profile.topics.wrench:
            raise BadInput(
                "`limits` cannot be checked without a wrench: name its topic under "
                "`topics.wrench`, or take the limits out"
            )


@dataclass(frozen=True)
class CellState:
    """The state of the cell. The monitor process sends it whenever it changes.

    Attributes:
        input_fault: Why no trial can start, or "".
        latch_reason: The cause of the latched stop, or "".
        findings: The preflight faults and warnings, each with its fix.
        is_emergency_stopped: Whether a person has pressed the emergency stop.
        is_policy_finished: Whether a trial is running, and its policy appears to have finished.
        stage: The running trial's current stage or mark, or "".
    """

    input_fault: str = "the monitor is starting"
    latch_reason: str = ""
    findings: tuple[str, ...] = ()
    is_emergency_stopped: bool = False
    is_policy_finished: bool = False
    stage: str = ""
