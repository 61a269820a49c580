"""The guided calibration of `robogate doctor --weigh`. The operator moves the arm."""

from collections.abc import Callable, Sequence
from pathlib import Path

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.domain.signals import Signals
from robogate_ros.recordings.preflight.calibration import (
    MIN_TILT_DEG,
    WrenchReading,
    compute_tilt_deg,
)
from robogate_ros.recordings.preflight.findings import PreflightFinding

# Whether the gripper holds the known mass, and the instruction for the pose.
_POSES = (
    (False, "Empty the gripper and point it straight down"),
    (False, "Tilt it about 45 degrees to one side"),
    (False, "Tilt it about 45 degrees forward"),
    (True, "Grip the weight at its centre, clear of everything, and leave the gripper tilted"),
    (True, "Point it straight down, still holding the weight"),
)


def select_output_profile(requested_path: Path | None, robot: str, spec_path: Path | None) -> Path:
    """Return the profile to write, checked before the operator starts to move the arm.

    Args:
        requested_path: The value of `--write`, which takes precedence.
        robot: A built-in profile's name, or the path of the user's profile, which is updated.
        spec_path: For a built-in robot, a new profile is written beside this file.

    Raises:
        BadInput: The file is not a valid profile, or its directory does not exist.
    """
    directory = spec_path.parent if spec_path else Path()
    default_path = directory / f"{robot}-profile.yaml" if robot in BUILTIN_PROFILES else Path(robot)
    path = requested_path or default_path
    if path.exists():
        load_profile(path)
    elif not path.parent.is_dir():
        raise BadInput(f"the directory {path.parent} does not exist; choose another with --write")
    return path


def collect_readings(
    profile: Profile,
    measure_pose: Callable[[str], Signals],
    report_retry: Callable[[str], None],
) -> list[WrenchReading]:
    """Take one reading at each calibration pose, repeating a pose until its reading is usable.

    Args:
        profile: The robot, whose kinematics give the tilt between two poses.
        measure_pose: Shows an instruction, waits for the operator, and returns the signals.
        report_retry: Receives the reason why a pose is repeated.
    """
    readings: list[WrenchReading] = []
    while len(readings) < len(_POSES):
        is_loaded, instruction = _POSES[len(readings)]
        try:
            signals = measure_pose(f"{len(readings) + 1}/{len(_POSES)} {instruction}")
            reading = WrenchReading.from_signals(signals, is_loaded)
        except BadInput as error:
            report_retry(str(error))
            continue
        if any(
            previous.loaded == is_loaded
            and compute_tilt_deg(profile, previous, reading) < MIN_TILT_DEG
            for previous in readings
        ):
            report_retry(
                f"this pose is within {MIN_TILT_DEG:g} degrees of an earlier one; tilt it further"
            )
        else:
            readings.append(reading)
    return readings


def is_weighing_blocked(findings: Sequence[PreflightFinding]) -> bool:
    """Return whether `findings` has a fault that prevents the calibration.

    Hand guiding always causes a stop, and the calibration itself finds the wrench's convention.
    """
    return any(
        finding.level == "fault" and finding.check not in ("stops", "convention")
        for finding in findings
    )
