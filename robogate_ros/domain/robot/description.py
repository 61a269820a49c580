"""Replacing a profile's nominal geometry with that of the cell's `robot_description`."""

from dataclasses import replace

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.kinematics import KinematicChain
from robogate_ros.domain.robot.urdf import UrdfModel


def apply_robot_description(profile: Profile, urdf_text: str) -> Profile:
    """Return a profile with the cell's own geometry, factory calibration and mounting.

    Args:
        profile: Supplies the names, the limits, the tool, and any mounting that it declares.
        urdf_text: The contents of the `robot_description` topic.

    Raises:
        BadInput: The URDF is invalid, or its joints are not those of `profile`.
        UnsupportedMounting: It mounts the arm in a way that cannot be applied.
    """
    urdf = UrdfModel(urdf_text, "robot_description")
    for prefix in (profile.joint_prefix, *profile.other_prefixes):
        base, flange, *expected_names = (
            prefix + name.removeprefix(profile.joint_prefix)
            if name.startswith(profile.joint_prefix)
            else name
            for name in (profile.base_frame, profile.flange_frame, *profile.joint_names)
        )
        if flange in urdf.links:
            break
    base, joints, flange_placement = urdf.extract_arm(base if base in urdf.links else None, flange)
    if (actual_names := [joint.name for joint in joints]) != expected_names:
        raise BadInput(
            f"robot_description joins {base} to {flange} by {', '.join(actual_names)}, but the "
            f"profile has {', '.join(expected_names)}; correct its joint_prefix or base_frame"
        )
    origins = np.array([joint.pose for joint in joints])
    mounting = profile.declared_mounting.fill_unknown(urdf.extract_mounting(base, flange), base)
    chain = mounting.level_chain(KinematicChain(origins, flange_placement.pose, profile.chain.tool))
    return replace(profile, chain=chain, base_frame=base, mounting=mounting)
