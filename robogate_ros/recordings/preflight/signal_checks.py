"""Preflight checks of a cell's messages: joint names, faults, value ranges and geometry."""

from collections.abc import Iterator, Sequence
from functools import partial

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.joint_states import match_joint_names
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.geometry_checks import check_geometry
from robogate_ros.recordings.preflight.gripper_checks import check_gripper_width
from robogate_ros.recordings.preflight.spec_checks import check_levels
from robogate_ros.recordings.preflight.statistics import PreflightStatistics
from robogate_ros.recordings.preflight.timing_checks import (
    CLOCK_SKEW_FIX,
    check_clocks,
    check_rates,
    check_stream_ends,
)
from robogate_ros.recordings.preflight.wrench_checks import check_wrench

JOINT_RANGE_TOLERANCE_RAD = 0.05

# The check and the fix for a fault event, by a substring of its text.
_FAULT_FIXES = {
    "grasp_signal": ("signals", "check the gripper's driver, and gripper.grasp_signal"),
    "carries the arm": ("mounting", "publish each external axis's position as a JointState"),
    "turns the arm": ("mounting", "see the mounting section of docs/profiles.md"),
    "`mounting`": ("mounting", "see the mounting section of docs/profiles.md"),
    "names and": ("names", "have the publisher send one position for each name"),
    "all-zero": ("publishers", "stop joint_state_publisher, or whichever node sends them"),
    "another clock": ("clocks", CLOCK_SKEW_FIX),
    "stepped": ("clocks", "let time synchronisation slew only, and keep one publisher per topic"),
    "is stale": ("names", "check that every joint's publisher is running"),
    "NaN": ("values", "check that the hardware interface is active and the sensor connected"),
    "frozen": ("values", "restart the sensor's driver, and check its cable"),
    "unreadable": ("types", "check that the publisher uses the standard message and plain CDR"),
    "program": ("stops", "start the External Control program on the pendant"),
    "communication": ("stops", "give the arm a dedicated network link and a real-time kernel"),
}
_DEFAULT_FAULT_FIX = ("stops", "find the cause, then release the arm at its pendant or Desk")


def check_signals(
    profile: Profile, batches: Sequence[RawBatch], spec: Spec | None = None
) -> list[PreflightFinding]:
    """Run all signal checks on a short sample of a cell's messages.

    Args:
        profile: The robot, and the topic of each role.
        batches: The messages. One second of them is enough.
        spec: Its `cycle` and `success_detector` signals are checked too.
    """
    statistics = create_statistics(profile, spec)
    statistics.add_batches(batches, statistics.assembler.assemble_signals(batches))
    return check_statistics(statistics, spec)


def create_statistics(profile: Profile, spec: Spec | None) -> PreflightStatistics:
    """Return empty statistics of the topics of `profile`, and of the Boolean signals of `spec`."""
    assembler = SignalAssembler(profile)
    if spec:
        assembler.add_spec_signals(spec)
    return PreflightStatistics(assembler)


def check_statistics(statistics: PreflightStatistics, spec: Spec | None) -> list[PreflightFinding]:
    """Run all signal checks on the accumulated `statistics`, with the signals of `spec`, if any."""
    checks = (
        _check_joint_names,
        check_rates,
        check_stream_ends,
        check_clocks,
        _check_fault_events,
        _check_value_ranges,
        _check_robot_description,
        check_wrench,
        check_gripper_width,
        partial(check_levels, spec=spec),
    )
    return [finding for check in checks for finding in check(statistics)]


def find_joint_prefixes(profile: Profile, names: Sequence[str]) -> list[str]:
    """Return each prefix with which `names` has all arm joints of `profile`."""
    first, *rest = (name.removeprefix(profile.joint_prefix) for name in profile.joint_names)
    candidates = [name.removesuffix(first) for name in names if name.endswith(first)]
    return [prefix for prefix in candidates if all(prefix + name in names for name in rest)]


def _check_joint_names(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    profile, topics = statistics.profile, statistics.profile.topics
    if names := tuple(statistics.topics[topics.joints].joint_names):
        matched = match_joint_names(profile, names)[0]
        missing = [name for index, name in enumerate(profile.joint_names) if index not in matched]
        if not missing:
            yield PreflightFinding("ok", "names", f"{topics.joints} has all {len(matched)} joints")
        else:
            text = f"{topics.joints} lacks {', '.join(missing)}; it has {', '.join(names[:12])}"
            fix = f"check that `robot` is correct; it is {profile.name}"
            if prefixes := find_joint_prefixes(profile, names):
                settings = " or ".join(f'`joint_prefix: "{prefix}"`' for prefix in prefixes)
                fix = f"set {settings} in your profile"
            yield PreflightFinding("fault", "names", text, fix)
    if mismatch := statistics.topics[topics.joints].length_mismatch:
        fix = "have the publisher send one position for each name; names without one are ignored"
        yield PreflightFinding("warning", "names", f"{topics.joints} has {mismatch}", fix)
    names = tuple(statistics.topics[topics.gripper or ""].joint_names)
    has_fingers = profile.gripper.kind == "parallel"
    if has_fingers and names and not len(match_joint_names(profile, names, for_gripper=True)[0]):
        text = f"{topics.gripper} lacks the gripper's {', '.join(profile.gripper.joint_names)}"
        fix = "set gripper.joint_names or gripper.kind in your profile, or topics.gripper to null"
        yield PreflightFinding("warning", "names", text, fix)


def _check_fault_events(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    for text, t in statistics.fault_times.items():
        matches = (entry for substring, entry in _FAULT_FIXES.items() if substring in text)
        check, fix = next(matches, _DEFAULT_FAULT_FIX)
        yield PreflightFinding("fault", check, f"{text} (at {t:.2f} s)", fix)


def _check_value_ranges(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    profile = statistics.profile
    joints = statistics.streams["joints"]
    low, high = profile.position_limits.T
    is_below = joints.min_values < low - JOINT_RANGE_TOLERANCE_RAD
    is_outside = is_below | (joints.max_values > high + JOINT_RANGE_TOLERANCE_RAD)
    if joints.count and is_outside.any():
        name = profile.joint_names[int(is_outside.argmax())]
        text = f"{name} is outside the range of a {profile.name}"
        fix = "check `robot`, and that positions are in radians"
        yield PreflightFinding("fault", "values", text, fix)
    if joints.is_constant:
        text = "the joint positions repeat exactly, as a mock's or a republisher's do"
        fix = "jog the arm and check again: new stamps do not prove that the values are measured"
        yield PreflightFinding("warning", "values", text, fix)


def _check_robot_description(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    return check_geometry(statistics.assembler.profile, statistics.assembler.geometry)
