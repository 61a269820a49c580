"""A UR driver in a stop, whose controller prints each trajectory that reaches it."""

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("ur_driver")
    latched_qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    topic = "/io_and_status_controller/robot_program_running"
    node.create_publisher(Bool, topic, latched_qos).publish(Bool(data=False))
    node.create_subscription(
        JointTrajectory,
        "/scaled_joint_trajectory_controller/joint_trajectory",
        lambda message: print("commanded", flush=True),
        10,
    )
    print("ready", flush=True)
    rclpy.spin(node)
