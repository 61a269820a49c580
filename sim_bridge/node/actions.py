"""The driver's action servers for an external policy, where `control_msgs` is installed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import JointState

from robogate_ros.domain.robot import Profile
from robogate_ros.ros.intake import import_message_type
from robogate_ros.system.periodic_timer import PeriodicTimer
from sim_bridge.cell import Cell
from sim_bridge.node.external_policy import ExternalPolicyBridge, list_trajectory_topics

ROBOTIQ_ACTION = "/robotiq_gripper_controller/gripper_cmd"
# ros2_robotiq_gripper serves the first up to Humble, and the second in its later releases.
GRIPPER_COMMAND, PARALLEL_GRIPPER_COMMAND = "GripperCommand", "ParallelGripperCommand"
CLIENT_CHECK_PERIOD_S = 0.25
GRIPPER_SETTLING_TIME_S = 0.2  # before stationary fingers count as stalled
GRIPPER_STALL_SPEED = 0.005  # m/s
GRIPPER_GOAL_TOLERANCE = 0.002  # m
INVALID_GOAL = -1  # of FollowJointTrajectory.Result


@dataclass(frozen=True)
class _ActiveGoal:
    handle: Any
    is_reached: Callable[[], bool]
    completion: Future  # resolves to whether the goal was reached


class DriverActionServers:
    """Serves the arm's action under each controller name, and the gripper's action.

    A new goal preempts the previous. One node cannot serve two types under one name, so the
    gripper's action takes the type of its clients.
    """

    def __init__(
        self, node: Node, profile: Profile, cell: Cell, bridge: ExternalPolicyBridge
    ) -> None:
        """Serve the actions of `profile` on `node`, and command `cell` through `bridge`."""
        self._node, self._profile, self._cell, self._bridge = node, profile, cell, bridge
        self._active_goals: dict[str, _ActiveGoal] = {}  # by actuator
        self._servers: dict[str, ActionServer] = {}  # by action name
        self._arm_actions = [
            f"{topic.rpartition('/')[0]}/follow_joint_trajectory"
            for topic in list_trajectory_topics(profile) or [""]
        ]
        for action in self._arm_actions:
            self._create_server("FollowJointTrajectory", action, self._execute_arm_goal)
        self._gripper_action, self._gripper_type_name = ROBOTIQ_ACTION, GRIPPER_COMMAND
        if profile.family == "franka":
            gripper_node = (profile.topics.gripper or "").rpartition("/")[0]
            self._gripper_action = f"{gripper_node}/gripper_action"
        elif _import_action_type(PARALLEL_GRIPPER_COMMAND):
            self._gripper_type_name = PARALLEL_GRIPPER_COMMAND
        self._create_server(
            self._gripper_type_name, self._gripper_action, self._execute_gripper_goal
        )
        self._client_timer = PeriodicTimer(CLIENT_CHECK_PERIOD_S)

    def has_client(self) -> bool:
        """Return whether one of the arm's actions has a client."""
        return any(
            self._node.count_subscribers(f"{action}/_action/feedback")
            for action in self._arm_actions
        )

    def update_goals(self) -> None:
        """After each block: end the goals that are reached, cancelled or outside a trial."""
        if self._client_timer.is_due() and "gripper" not in self._active_goals:
            self._match_gripper_clients()
        for actuator, goal in list(self._active_goals.items()):
            is_abandoned = goal.handle.is_cancel_requested or not self._bridge.is_active
            if is_abandoned or goal.is_reached():
                del self._active_goals[actuator]
                goal.completion.set_result(not is_abandoned)

    def close(self) -> None:
        """Destroy the servers."""
        for server in self._servers.values():
            server.destroy()

    def _match_gripper_clients(self) -> None:
        """Replace the gripper's server if all its clients use the other action type."""
        clients = self._node.get_subscriptions_info_by_topic(
            f"{self._gripper_action}/_action/feedback"
        )
        type_names = {client.topic_type.split("/")[-1].split("_")[0] for client in clients}
        if self._gripper_type_name in type_names:
            return
        for type_name in type_names & {GRIPPER_COMMAND, PARALLEL_GRIPPER_COMMAND}:
            if _import_action_type(type_name):
                self._servers.pop(self._gripper_action).destroy()
                self._gripper_type_name = type_name
                self._create_server(type_name, self._gripper_action, self._execute_gripper_goal)

    def _create_server(
        self, type_name: str, action: str, execute: Callable[[Any, Any], Any]
    ) -> None:
        """Serve `action` if its type is installed. `execute` takes the result class and a goal."""
        if action_type := _import_action_type(type_name):
            self._servers[action] = ActionServer(
                self._node,
                action_type,
                action,
                partial(execute, action_type.Result),
                goal_callback=lambda _: (
                    GoalResponse.ACCEPT if self._bridge.is_active else GoalResponse.REJECT
                ),
                cancel_callback=lambda _: CancelResponse.ACCEPT,
            )

    async def _execute_arm_goal(self, result_class: Any, handle: Any) -> Any:
        bridge, cell = self._bridge, self._cell
        end_time = bridge.execute_command(bridge.follow_trajectory, handle.request.trajectory)
        if end_time is None:
            handle.abort()
            return result_class(error_code=INVALID_GOAL, error_string=bridge.fault)
        await self._wait_for_goal("arm", handle, lambda: cell.time >= end_time)
        if handle.is_cancel_requested:
            bridge.execute_command(cell.command_joints, cell.joints)  # hold the current position
        return result_class()

    async def _execute_gripper_goal(self, result_class: Any, handle: Any) -> Any:
        bridge, cell, command = self._bridge, self._cell, handle.request.command
        is_joint_state = isinstance(command, JointState)
        positions = command.position if is_joint_state else [command.position]
        goal_width = bridge.execute_command(bridge.move_gripper, positions)
        if goal_width is None:
            handle.abort()
            return result_class()
        settled_time = cell.time + GRIPPER_SETTLING_TIME_S

        def has_stopped() -> bool:
            return (
                cell.time > settled_time
                and abs(cell.observe().gripper_velocity) < GRIPPER_STALL_SPEED
            )

        if not await self._wait_for_goal("gripper", handle, has_stopped):
            return result_class()
        width = cell.observe().gripper_width
        is_reached = bool(abs(width - goal_width) < GRIPPER_GOAL_TOLERANCE)
        gripper = self._profile.gripper
        positions = gripper.compute_joint_positions(width)[:1].tolist()
        result = result_class(reached_goal=is_reached, stalled=not is_reached)
        if is_joint_state:
            result.state = JointState(name=gripper.joint_names[:1], position=positions)
        elif positions:
            result.position = positions[0]
        return result

    async def _wait_for_goal(
        self, actuator: str, handle: Any, is_reached: Callable[[], bool]
    ) -> bool:
        """Wait until the goal ends. Return whether it was reached and the trial is still active."""
        if actuator in self._active_goals:
            self._active_goals[actuator].completion.set_result(False)
        completion = Future(executor=self._node.executor)
        self._active_goals[actuator] = _ActiveGoal(handle, is_reached, completion)
        await completion
        if completion.result():
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return completion.result() and self._bridge.is_active


def _import_action_type(name: str) -> Any | None:
    return import_message_type(f"control_msgs/action/{name}")
