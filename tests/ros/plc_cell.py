"""A cycling cell whose PLC repeats "busy" as a best-effort pin, and latches "seated" as JSON.

The odd cycles succeed.
"""

import json
import math
import random
import time

from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import String

from robogate_ros.domain.robot import load_profile
from robogate_ros.ros.runtime import SENSOR_QOS, TRANSIENT_LOCAL_QOS, open_node

STEPS_PER_CYCLE, STEP_DURATION_S = 120, 0.01


def run_cell():
    profile = load_profile("ur5e")
    with open_node("plc_cell") as node:
        publish_joints = node.create_publisher(JointState, profile.topics.joints, 10).publish
        publish_wrench = node.create_publisher(WrenchStamped, profile.topics.wrench, 10).publish
        publish_pins = node.create_publisher(Joy, "/plc/pins", SENSOR_QOS).publish
        publish_result = node.create_publisher(String, "/plc/result", TRANSIENT_LOCAL_QOS).publish
        start_ns = time.time_ns()
        for step in range(10**6):
            cycle_index, cycle_step = divmod(step, STEPS_PER_CYCLE)
            phase = min(max((cycle_step - 45) / 40, 0), 1)
            joints = JointState(name=list(profile.joint_names), position=profile.home.tolist())
            joints.position[0] += 0.1 * math.sin(math.pi * phase) ** 2
            wrench = WrenchStamped()
            wrench.wrench.force.x = random.gauss(0, 0.02)
            wrench.header.frame_id = profile.wrench.frame
            # The stamps are regular however this process is scheduled.
            stamp = joints.header.stamp = wrench.header.stamp
            stamp.sec, stamp.nanosec = divmod(start_ns + step * 10**7, 10**9)
            publish_joints(joints)
            publish_wrench(wrench)
            publish_pins(Joy(buttons=[0, 0, 0, int(cycle_step >= 30)]))
            if cycle_step in (35, 100):
                is_seated = cycle_step == 100 and cycle_index % 2 == 1
                publish_result(String(data=json.dumps({"seated": is_seated})))
            time.sleep(max(start_ns / 1e9 + step * STEP_DURATION_S - time.time(), 0.001))


if __name__ == "__main__":
    run_cell()
