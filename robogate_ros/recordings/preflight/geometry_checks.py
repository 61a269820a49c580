"""Preflight checks of the robot description, and of the arm's mounting."""

import math
from collections.abc import Iterator

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import format_millimetres
from robogate_ros.recordings.decoding.geometry import CellGeometry
from robogate_ros.recordings.preflight.findings import PreflightFinding

MAX_TOOL_DEVIATION_M = 0.02  # A factory calibration moves the tool by a few millimetres.


def check_geometry(profile: Profile, geometry: CellGeometry) -> Iterator[PreflightFinding]:
    """Yield the findings on the kinematics and the mounting.

    A mounting that cannot be applied is also a fault event, and is reported with those.

    Args:
        profile: The profile as declared.
        geometry: That of the assembler which has read the cell's messages.
    """
    described = geometry.profile
    if geometry.description_error:
        fix = "the profile's own kinematics are used; check base_frame and flange_frame in it"
        yield PreflightFinding("warning", "description", geometry.description_error, fix)
    elif described is not profile:
        yield _compare_kinematics(profile, described)
    if tilt_deg := math.degrees(math.acos(np.clip(described.chain.mounting[2, 2], -1, 1))):
        text = f"{described.base_frame} is tilted by {tilt_deg:.0f} degrees, which is applied"
        yield PreflightFinding("ok", "mounting", text)
    if described.mounting.axes and not geometry.mounting_fault:
        names = " and ".join(axis.name for axis in described.mounting.axes)
        start = " as it is at each trial's start" if described.is_base_frame_moving else ""
        text = f"the arm is followed on {names}; positions are in {described.base_frame}{start}"
        yield PreflightFinding("ok", "mounting", text)


def _compare_kinematics(profile: Profile, described: Profile) -> PreflightFinding:
    q = np.random.default_rng(0).uniform(-1, 1, (50, profile.chain.dof)) + profile.home
    nominal, actual = (
        chain.tool_poses(q)[:, :3, 3] @ chain.mounting  # in the base frame
        for chain in (profile.chain, described.chain)
    )
    deviation_m = float(np.linalg.norm(actual - nominal, axis=1).max())
    if deviation_m > MAX_TOOL_DEVIATION_M:
        distance = format_millimetres(deviation_m)
        text = f"robot_description is used, but is up to {distance} from a {profile.name}"
        fix = "check `robot`: its limits still apply"
        return PreflightFinding("warning", "description", text, fix)
    distance = format_millimetres(deviation_m, decimals=1)
    text = f"robot_description is used, and lies within {distance} of a {profile.name}"
    return PreflightFinding("ok", "description", text)
