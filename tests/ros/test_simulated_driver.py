"""The simulator's topics, deserialized by rclpy and compared with those of the real drivers."""

import numpy as np
import pytest
from geometry_msgs.msg import WrenchStamped
from rclpy.qos import ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from robogate_ros.domain.robot import load_profile
from robogate_ros.ros.intake import MessageIntake
from robogate_ros.ros.messages import to_nanoseconds
from tests.ros.harness import wait_until

REAL_DRIVERS = {
    "ur5e": {
        "joints": "/joint_states",
        "first_joint": "shoulder_pan_joint",
        "rate": 500,
        "wrench": "/force_torque_sensor_broadcaster/wrench",
        "frame": "tool0_controller",
        "reliability": ReliabilityPolicy.RELIABLE,
        "weight_sign": +1,
        "open_fingers": {"robotiq_85_left_knuckle_joint": 0.0},
    },
    "fr3": {
        "joints": "/franka/joint_states",
        "first_joint": "fr3_joint1",
        "rate": 1000,
        "wrench": "/franka_robot_state_broadcaster/external_wrench_in_stiffness_frame",
        "frame": "fr3_hand_tcp",
        "reliability": ReliabilityPolicy.BEST_EFFORT,
        "weight_sign": -1,
        "open_fingers": {"fr3_finger_joint1": 0.04, "fr3_finger_joint2": 0.04},
    },
}


def record_whole_cycle(intake):
    """Return the payloads by topic between two `done` messages.

    The first cycle is discarded, because it can start before the subscriptions are matched.
    """

    def receive_until_done():
        payloads = {}

        def has_received_done():
            for batch in intake.drain_batches():
                payloads.setdefault(batch.topic, []).extend(batch.payloads)
            return "/robogate/done" in payloads

        wait_until(has_received_done)
        return payloads

    receive_until_done()
    return receive_until_done()


@pytest.mark.parametrize("robot", REAL_DRIVERS)
def test_simulator_topics_match_the_real_driver(robot, start_robogate, create_node, write_spec):
    expected, node, profile = REAL_DRIVERS[robot], create_node("listener"), load_profile(robot)
    intake = MessageIntake(node, profile)
    conditions = {"mass": {"choices": [1.0]}, "grip_force": 40, "speed": 1.5}
    spec = write_spec(robot=robot, conditions=conditions)
    simulator = start_robogate("standin", spec, "--trials", "cycling")
    payloads = record_whole_cycle(intake)
    (publisher,) = node.get_publishers_info_by_topic(expected["wrench"])
    assert publisher.qos_profile.reliability == expected["reliability"]
    assert simulator.send_interrupt() == 0

    states = [
        deserialize_message(payload, JointState)
        for topic in {expected["joints"], profile.topics.gripper}
        for payload in payloads[topic]
    ]
    arm_states = [state for state in states if state.name[0] == expected["first_joint"]]
    periods = np.diff([to_nanoseconds(state.header.stamp) for state in arm_states]) / 1e9
    assert np.median(periods) == pytest.approx(1 / expected["rate"])
    velocities = np.array([state.velocity for state in arm_states[1:]])
    positions = np.array([state.position for state in arm_states])
    displacements = np.cumsum(velocities * periods[:, None], axis=0)
    assert displacements == pytest.approx(positions[1:] - positions[0], abs=0.1)
    finger_states = [state for state in states if state.name[0] in expected["open_fingers"]]
    open_state = finger_states[len(finger_states) // 5]  # Between the release and the next grasp.
    assert dict(zip(open_state.name, open_state.position, strict=True)) == pytest.approx(
        expected["open_fingers"], abs=1e-4
    )

    wrenches = [
        deserialize_message(payload, WrenchStamped) for payload in payloads[expected["wrench"]]
    ]
    assert {wrench.header.frame_id for wrench in wrenches} == {expected["frame"]}
    axial_forces = expected["weight_sign"] * np.array([w.wrench.force.z for w in wrenches])
    weight_n = np.percentile(axial_forces, 90) - np.median(axial_forces)
    assert weight_n == pytest.approx(9.81, abs=2.5)
