"""A layout parser for each supported message type, with its fields in wire order.

A parser stops after the last field that is needed. Distributions differ only in later fields, so
one parser serves all of them, and ROS 1.
"""

from collections.abc import Callable

from robogate_ros.recordings.decoding.wire import MessageDecodeError, MessageLayout

JOINT_STATE = "sensor_msgs/msg/JointState"
WRENCH_STAMPED = "geometry_msgs/msg/WrenchStamped"
WRENCH = "geometry_msgs/msg/Wrench"
TWIST_STAMPED = "geometry_msgs/msg/TwistStamped"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
FLOAT = "std_msgs/msg/Float64"
BOOL = "std_msgs/msg/Bool"
EMPTY = "std_msgs/msg/Empty"
STRING = "std_msgs/msg/String"
SAFETY_MODE = "ur_dashboard_msgs/msg/SafetyMode"
FRANKA_STATE = "franka_msgs/msg/FrankaRobotState"
PANDA_STATE = "franka_msgs/msg/FrankaState"  # of franka_ros, multipanda_ros2 and franka_arm_ros2

FRANKA_ERROR_COUNT = 36  # flags in franka_msgs/Errors
PANDA_ERROR_COUNT = 41  # Those drivers append five.


def _parse_joint_state(layout: MessageLayout) -> None:
    layout.frame = layout.read_header()
    layout.names = layout.read_strings()
    position_count = layout.skip_float_array("positions")
    # The arrays correspond by index. With no position it has velocities or efforts only.
    if 0 < position_count < len(layout.names):
        layout.text = f"{len(layout.names)} names and {position_count} positions"
    layout.names = layout.names[:position_count]


def _parse_stamped_vector_pair(layout: MessageLayout) -> None:
    layout.frame = layout.read_header()
    layout.skip_values("f8", 6, "values")


def _parse_trajectory_point(
    layout: MessageLayout, positions_field: str | None, record_timing: bool = False
) -> tuple[int, int]:
    """Advance over a JointTrajectoryPoint, and return its position and velocity counts."""
    position_count = layout.skip_float_array(positions_field)
    velocity_count = layout.skip_float_array("velocities" if record_timing else None)
    layout.skip_float_array()  # accelerations
    layout.skip_float_array()  # effort
    layout.skip_values("i4", 2, "times" if record_timing else None)
    return position_count, velocity_count


def _parse_controller_state(layout: MessageLayout) -> None:
    """The first point is `reference`, or `desired` before Humble."""
    layout.read_header()
    layout.names = layout.read_strings()
    if _parse_trajectory_point(layout, "positions")[0] == len(layout.names):
        return
    # Humble's older `state` topic leaves the four new points empty and fills `desired` after them.
    del layout.fields["positions"]
    try:
        for _ in range(3):
            _parse_trajectory_point(layout, None)
        position_count = layout.skip_float_array("positions")
    except MessageDecodeError:
        position_count = 0
    if position_count != len(layout.names):
        layout.names = ()  # A velocity or effort controller has no position reference.


def _parse_trajectory(layout: MessageLayout) -> None:
    layout.read_header()
    layout.names = layout.read_strings()
    counts = [
        _parse_trajectory_point(layout, "positions", record_timing=True)
        for _ in range(layout.read_length())
    ]
    if any(velocity_count != len(layout.names) for _, velocity_count in counts):
        del layout.fields["velocities"]
    if not counts or any(position_count != len(layout.names) for position_count, _ in counts):
        layout.names = ()  # The controller rejects it, or it commands no positions.


def _parse_float_array(layout: MessageLayout) -> None:
    for _ in range(layout.read_length()):  # dimensions
        layout.read_string()
        layout.skip_values("u4", 2)
    layout.skip_values("u4", 1)  # data_offset
    layout.skip_float_array("positions")


def _parse_string(layout: MessageLayout) -> None:
    layout.text = layout.read_string()


def _parse_franka_state(layout: MessageLayout) -> None:
    """This is the definition of franka_ros2 since December 2023."""

    def skip_joint_states(count: int) -> None:
        for _ in range(count):
            layout.read_header(None)
            layout.read_strings()
            for _ in range(3):
                layout.skip_float_array()

    layout.read_header()
    layout.skip_values("f8", 4 * 3 + 2 * 7)  # collision indicators
    skip_joint_states(3)
    layout.skip_values("f8", 2 * 7)
    skip_joint_states(1)
    layout.skip_values("f8", 5 * 2)  # elbow
    layout.read_header(None)
    layout.skip_values("f8", 6, "values")  # k_f_ext_hat_k
    for float_count in [6] + [10] * 3 + [7] * 5 + [6] * 3:  # wrench, inertias, poses, motions
        layout.read_header(None)
        layout.skip_values("f8", float_count)
    layout.skip_values("f8", 2)
    _parse_franka_errors(layout, FRANKA_ERROR_COUNT)


def _parse_panda_state(layout: MessageLayout) -> None:
    """Releases differ in the number of floats after the wrench, which the size gives."""
    layout.read_header()
    layout.skip_values("f8", 2 * 6 + 10 * 7)  # collision indicators and joint states
    layout.skip_values("f8", 6, "values")  # k_f_ext_hat_k
    remaining_size = layout.size - layout.fields["values"][0][0] - 6 * 8
    is_older_release = layout.ros1 and (remaining_size - 1 - 2 * FRANKA_ERROR_COUNT) % 8 == 0
    error_count = FRANKA_ERROR_COUNT if is_older_release else PANDA_ERROR_COUNT
    layout.skip_values("f8", max(remaining_size - 1 - 2 * error_count, 0) // 8)
    _parse_franka_errors(layout, error_count)


def _parse_franka_errors(layout: MessageLayout, error_count: int) -> None:
    layout.skip_values("u1", 1, "robot_mode")
    layout.skip_values("u1", error_count, "errors")
    layout.skip_values("u1", error_count, "last_motion_errors")
    offset, _, dtype = layout.fields["robot_mode"][0]
    layout.fields["flags"] = [(offset, 1 + 2 * error_count, dtype)]  # all three, as one field


LAYOUT_PARSERS: dict[str, Callable[[MessageLayout], None]] = {
    JOINT_STATE: _parse_joint_state,
    WRENCH_STAMPED: _parse_stamped_vector_pair,
    WRENCH: lambda layout: layout.skip_values("f8", 6, "values"),
    TWIST_STAMPED: _parse_stamped_vector_pair,
    CONTROLLER_STATE: _parse_controller_state,
    TRAJECTORY: _parse_trajectory,
    FLOAT_ARRAY: _parse_float_array,
    FLOAT: lambda layout: layout.skip_values("f8", 1, "values"),
    BOOL: lambda layout: layout.skip_values("u1", 1, "values"),
    EMPTY: lambda layout: None,
    STRING: _parse_string,
    SAFETY_MODE: lambda layout: layout.skip_values("u1", 1, "values"),
    FRANKA_STATE: _parse_franka_state,
    PANDA_STATE: _parse_panda_state,
}
