"""Creating and spinning a node, and the project's QoS profiles."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from robogate_ros.domain.errors import BadInput

TRANSIENT_LOCAL_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RELIABLE_QOS = QoSProfile(depth=100)
# Best effort is compatible with any publisher. The queue holds 4 s of messages at 1 kHz.
SENSOR_QOS = QoSProfile(depth=4000, reliability=ReliabilityPolicy.BEST_EFFORT)

# The time to discover the nodes that are already running. The first announcements can be lost,
# and Fast DDS repeats them every 3 s.
DISCOVERY_TIMEOUT_S = 4.0


@contextmanager
def open_node(
    name: str, ros_args: Sequence[str] = (), *, keep_name: bool = False
) -> Iterator[Node]:
    """Yield a node with its own context and executor. The caller handles signals.

    Args:
        name: The node's name.
        ros_args: The command-line arguments from `--ros-args` on.
        keep_name: Ignore any remapping of the name, because other nodes find this one by it.

    Raises:
        BadInput: rclpy rejected `ros_args` or the environment.
    """
    # A plain client of a Fast DDS discovery server sees only the endpoints that match its own.
    os.environ["ROS_SUPER_CLIENT"] = "TRUE"
    context = rclpy.Context()
    try:
        rclpy.init(
            args=["robogate", *ros_args],
            context=context,
            signal_handler_options=SignalHandlerOptions.NO,
        )
    except RuntimeError as error:
        raise BadInput(f"ROS could not start: {error}") from None
    node_args = ["--ros-args", "-r", f"__node:={name}"] if keep_name else None
    node = Node(name, context=context, cli_args=node_args, start_parameter_services=False)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        yield node
    finally:
        executor.shutdown()
        node.destroy_node()
        context.try_shutdown()


def resolve_name(node: Node, name: str) -> str:
    """Apply the namespace and remappings of `node` to the topic or service `name`.

    Raises:
        BadInput: `name` is not a valid ROS name.
    """
    try:
        return node.resolve_topic_name(name)
    except RuntimeError:
        raise BadInput(
            f"{name!r} is no ROS name: use letters, digits and _ between single slashes"
        ) from None


def spin_once(node: Node, timeout_s: float = 0.0) -> None:
    """Run one ready callback of `node`, waiting up to `timeout_s` seconds for one."""
    assert node.executor is not None, "the node must come from open_node"
    node.executor.spin_once(timeout_sec=timeout_s)


def spin_for_duration(node: Node, duration_s: float) -> None:
    """Run the callbacks of `node` for `duration_s` seconds."""
    deadline = time.monotonic() + duration_s
    while (remaining_s := deadline - time.monotonic()) > 0:
        spin_once(node, remaining_s)
