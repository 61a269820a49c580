import numpy as np
import pytest
from scipy.optimize import least_squares, minimize_scalar

from robogate_ros.domain.robot import load_profile
from sim_bridge import poses
from sim_bridge.bullet.layout import SceneItem
from sim_bridge.bullet.link_contacts import LINK_STIFFNESS, LinkContactDetector

SCENE = {"obstacles": 6}


def compute_segment_distance(start, end, box):
    """The distance from a segment to a box, which is convex along the segment."""
    rotation = poses.convert_to_matrices(box.pose[3:])

    def compute_distance(fraction):
        local = (start + fraction * (end - start) - box.pose[:3]) @ rotation
        return np.linalg.norm(np.maximum(np.abs(local) - box.size / 2, 0))

    return minimize_scalar(compute_distance, bounds=(0, 1), options={"xatol": 1e-9}).fun


@pytest.mark.parametrize("gap", [-0.008, -0.002, 0.002])
def test_link_contact_equals_capsule_penetration_and_its_energy_gradient(gap):
    profile = load_profile("ur5e")
    chain, radius = profile.chain, profile.link_radius
    elbow, wrist = chain.link_poses(profile.home)[2:4, :3, 3]
    orientation = poses.build_axis_quaternion(0, 0.3)
    box = SceneItem("obstacle", "box", np.full(3, 0.04), np.r_[elbow / 2 + wrist / 2, orientation])
    box.pose[2] -= 0.1
    for _ in range(5):
        box.pose[2] += compute_segment_distance(elbow, wrist, box) - radius - gap

    def compute_penetration(joints):
        return radius - compute_segment_distance(*chain.link_poses(joints)[2:4, :3, 3], box)

    contacts = LinkContactDetector(profile, [box]).find_contacts(chain.link_poses([profile.home]))
    assert bool(contacts) == (gap < 0)
    for contact in contacts.values():
        assert contact.pair == ("arm link 3", "obstacle")
        assert contact.force / LINK_STIFFNESS == pytest.approx(-gap, abs=0.0007)
        gradient = [
            (compute_penetration(profile.home + step) - compute_penetration(profile.home)) / 1e-5
            for step in 1e-5 * np.eye(6)
        ]
        assert -contact.joint_torques / contact.force == pytest.approx(gradient, abs=0.05)


def lower_wrist_onto_post(cell):
    """Point the tool up, and lower the wrist onto the tallest post. Returns signals and truth."""
    profile = cell.profile
    cell.begin(SCENE, 0)
    post = max((item for item in cell.scene() if item.name == "obstacle"), key=lambda i: i.size[2])

    def solve_joints(height, start):
        def compute_residuals(joints):
            wrist = profile.chain.link_poses(joints)[-2, :3, 3]
            tool_axis = profile.chain.tool_poses(joints)[:3, 2]
            position_error = wrist - [*post.pose[:2], height]
            return np.r_[position_error, max(0, 0.3 - tool_axis[2]), 0.001 * (joints - start)]

        return least_squares(compute_residuals, start, bounds=profile.position_limits.T).x

    above = solve_joints(0.4, profile.home + 0.01)
    cell.command_joints([above, solve_joints(0.07, above)], [2, 4])
    signals = cell.advance(5)
    return signals, cell.finish()


@pytest.mark.parametrize(("arm", "is_in_wrench"), [("ur5e", False), ("panda", True)])
def test_link_on_post_is_collision_that_only_joint_torque_estimate_shows(
    get_cell, arm, is_in_wrench
):
    signals, truth = lower_wrist_onto_post(get_cell(arm))
    assert truth.failure_mode == "collision"
    assert truth.cause.startswith("the arm link") and "hit the obstacle" in truth.cause
    assert [event.kind for event in signals.events] == ["stop"]
    force = signals.wrench.values[:, :3]
    assert (np.linalg.norm(force[-10:].mean(axis=0) - force[0]) > 10) == is_in_wrench
