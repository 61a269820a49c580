"""A pick-and-place policy node that uses only robogate's topics.

Each argument is the command route of one trial: trajectory, forward, twist, action (with Humble's
names and types), lyrical_action (with Lyrical's), or nan for an invalid command.
"""

import sys
import time
from functools import partial

import numpy as np
import rclpy
from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, TwistStamped
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robogate_ros.domain.robot import load_profile

PROFILE = load_profile("ur5e")
CONTROLLER = "/scaled_joint_trajectory_controller"
GRIPPER_ACTION = "/robotiq_gripper_controller/gripper_cmd"
OPEN_POSITION, CLOSED_POSITION = 0.0, 0.79  # rad
CONTROL_PERIOD_S = 0.02
TRANSIENT_LOCAL_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class PickPlacePolicyNode:
    def __init__(self, routes):
        self.node = node = rclpy.create_node("policy")
        self.state, self.positions, self.cell_time_s, self.joints = {}, {}, 0.0, None
        subscribe = node.create_subscription
        subscribe(DiagnosticStatus, "/robogate/state", self.store_state, TRANSIENT_LOCAL_QOS)
        subscribe(JointState, "/joint_states", self.store_joints, 1)
        for name in ("object", "goal"):
            subscribe(PoseStamped, f"/robogate/standin/{name}", partial(self.store_pose, name), 1)
        self.gripper = node.create_publisher(Float64MultiArray, "/gripper_controller/commands", 1)
        self.done = node.create_publisher(Bool, "/robogate/done", 1)
        self.marks = node.create_publisher(String, "/robogate/mark", 10)
        self.arm_client = self.gripper_client = None
        self.commands = {
            route: node.create_publisher(message_type, topic, 10)
            for route, message_type, topic in [
                ("trajectory", JointTrajectory, f"{CONTROLLER}/joint_trajectory"),
                ("forward", Float64MultiArray, "/forward_position_controller/commands"),
                ("twist", TwistStamped, "/servo_node/delta_twist_cmds"),
            ]
            if route in routes
        }

    def connect_actions(self, route):
        from control_msgs import action

        for client in filter(None, (self.arm_client, self.gripper_client)):
            client.destroy()
        controller, self.gripper_action = CONTROLLER, action.GripperCommand
        if route == "lyrical_action":
            controller = "/joint_trajectory_controller"
            self.gripper_action = action.ParallelGripperCommand
        self.arm_action = action.FollowJointTrajectory
        arm_action_name = f"{controller}/follow_joint_trajectory"
        self.arm_client = ActionClient(self.node, self.arm_action, arm_action_name)
        self.gripper_client = ActionClient(self.node, self.gripper_action, GRIPPER_ACTION)
        self.arm_client.wait_for_server()
        self.gripper_client.wait_for_server()

    def store_state(self, message):
        self.state = {pair.key: pair.value for pair in message.values}

    def store_joints(self, message):
        if len(message.name) == 6:
            self.joints = np.array(message.position)
            self.cell_time_s = message.header.stamp.sec + message.header.stamp.nanosec / 1e9

    def store_pose(self, name, message):
        point = message.pose.position
        self.positions[name] = np.array([point.x, point.y, point.z])

    def wait_until(self, condition):
        while not condition():
            rclpy.spin_once(self.node, timeout_sec=0)
            time.sleep(0.002)

    def wait_for_duration(self, duration_s):
        """Wait on the cell's clock, which runs slowly on a loaded machine."""
        end_time_s = self.cell_time_s + duration_s
        self.wait_until(lambda: self.cell_time_s >= end_time_s)

    def run_trial(self, route):
        # A message is lost if its subscriber has not been matched yet.
        publishers = [self.gripper, self.done, self.marks, *self.commands.values()]
        self.wait_until(lambda: all(p.get_subscription_count() for p in publishers))
        self.positions.clear()
        self.wait_until(lambda: len(self.positions) == 2 and self.joints is not None)
        if route == "nan":
            self.commands["forward"].publish(Float64MultiArray(data=[np.nan] * 6))
            return
        self.route = route
        start, goal = self.positions["object"], self.positions["goal"]
        clearance = np.array([0, 0, 0.08])
        self.move_tool(start + clearance, 1.2)
        self.move_tool(start, 0.6)
        self.move_gripper(CLOSED_POSITION)
        self.marks.publish(String(data="transfer"))
        self.move_tool(start + clearance, 0.6)
        self.move_tool(goal + clearance, 1.2)
        self.marks.publish(String(data=""))
        self.move_tool(goal + clearance / 40, 0.7)
        self.move_gripper(OPEN_POSITION)
        self.move_tool(goal + clearance, 0.5)
        self.done.publish(Bool(data=True))

    def move_gripper(self, position):
        if self.route.endswith("action"):
            goal = self.gripper_action.Goal()
            goal.command.position = position if self.route == "action" else [position]
            result = self.execute_goal(self.gripper_client, goal)
            assert result.stalled == (position == CLOSED_POSITION) != result.reached_goal
        else:
            self.gripper.publish(Float64MultiArray(data=[position]))
            self.wait_for_duration(0.7)

    def move_tool(self, target, duration_s):
        if self.route == "twist":
            self.servo_tool(target)
            return
        times = np.arange(1, round(duration_s / CONTROL_PERIOD_S) + 1) * CONTROL_PERIOD_S
        fractions = (1 - np.cos(np.pi * times / times[-1]))[:, None] / 2
        path = self.joints + fractions * (
            solve_inverse_kinematics(target, self.joints) - self.joints
        )
        if self.route == "forward":
            self.stream_positions(path)
        elif self.route.endswith("action"):
            goal = self.arm_action.Goal(trajectory=build_trajectory(times, path))
            assert self.execute_goal(self.arm_client, goal).error_code == 0
        else:
            self.commands["trajectory"].publish(build_trajectory(times, path))
            self.wait_for_duration(duration_s)
        self.wait_for_duration(0.1)

    def stream_positions(self, path):
        """Publish every point, so that a stall of this process only delays the arm."""
        for point in path:
            self.commands["forward"].publish(Float64MultiArray(data=point.tolist()))
            self.wait_for_duration(0.9 * CONTROL_PERIOD_S)

    def servo_tool(self, target):
        message = TwistStamped()
        linear = message.twist.linear
        while (
            np.linalg.norm(error := target - PROFILE.chain.tool_poses(self.joints)[:3, 3]) > 0.002
        ):
            linear.x, linear.y, linear.z = (5 * error / max(1, 12 * abs(error).max())).tolist()
            self.commands["twist"].publish(message)
            self.wait_for_duration(CONTROL_PERIOD_S)
        self.commands["twist"].publish(TwistStamped())

    def execute_goal(self, client, goal):
        handle_future = client.send_goal_async(goal)
        self.wait_until(handle_future.done)
        result_future = handle_future.result().get_result_async()
        self.wait_until(result_future.done)
        return result_future.result().result


def solve_inverse_kinematics(target, joints):
    """Return joint positions near `joints` that point the tool down at `target` (m)."""
    for _ in range(10):
        pose, jacobian = PROFILE.chain.compute_tool_poses_and_jacobian(joints)
        joints = joints + np.linalg.solve(jacobian, [*(target - pose[:3, 3]), 0, 0, 0])
        joints[3], joints[4] = -np.pi / 2 - joints[1] - joints[2], PROFILE.home[4]
    return joints


def build_trajectory(times, path):
    """The joints are in reverse order, to test that they are matched by name."""
    points = [
        JointTrajectoryPoint(
            positions=positions[::-1].tolist(),
            time_from_start=Duration(sec=int(time_s), nanosec=int(time_s % 1 * 1e9)),
        )
        for time_s, positions in zip(times.tolist(), path, strict=True)
    ]
    return JointTrajectory(joint_names=PROFILE.joint_names[::-1], points=points)


if __name__ == "__main__":
    rclpy.init()
    policy = PickPlacePolicyNode(sys.argv[1:])
    for trial_id, route in enumerate(sys.argv[1:], 1):
        if route.endswith("action"):
            policy.connect_actions(route)
        expected = {"trial.phase": "running", "trial_id": str(trial_id)}
        policy.wait_until(lambda expected=expected: expected.items() <= policy.state.items())
        policy.run_trial(route)
    policy.wait_until(lambda: policy.state.get("trial_id") != str(trial_id))
