"""The state messages of Franka's drivers, and a cell that publishes them."""

from functools import cache

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from robogate_ros.recordings.decoding import layouts
from tests.recordings.driver_messages import DriverMessageLog

IDLE, MOVE, REFLEX, USER_STOPPED = 1, 2, 4, 5  # of `robot_mode`
JOINT_REFLEX, CARTESIAN_REFLEX, COMMUNICATION = {"e6": True}, {"e7": True}, {"e31": True}


@cache
def get_panda_typestore(is_ros1, float_count, error_count):
    """`float_count` values lie between the wrench and `robot_mode` in franka_msgs/FrankaState."""
    typestore = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    fields = [
        *("std_msgs/Header header", "float64[82] joints", "float64[6] wrench"),
        *(f"float64[{float_count}] others", "uint8 robot_mode"),
        *("Errors current_errors", "Errors last_motion_errors"),
    ]
    flags = [f"bool e{index}" for index in range(error_count)]
    for name, lines in (("franka_msgs/msg/Errors", flags), (layouts.PANDA_STATE, fields)):
        typestore.register(get_types_from_msg("\n".join(lines), name))
    return typestore


class FrankaMessageLog(DriverMessageLog):
    def add_state(self, time_ms, mode, last_errors=None, errors=None):
        self.add_message(
            time_ms,
            self.topics.robot_state,
            layouts.FRANKA_STATE,
            robot_mode=mode,
            current_errors=errors or {},
            last_motion_errors=last_errors or {},
        )

    def add_period(self, start_ms, end_ms, mode, last_errors=None, errors=None, state_delay_ms=0):
        """Add joints and wrench at 100 Hz, and the state at 20 Hz from `state_delay_ms` on."""
        rng = np.random.default_rng(start_ms)
        for time_ms in range(start_ms, end_ms, 10):
            self.add_joint_state(time_ms)
            self.add_wrench(time_ms, rng.normal(0.5, 0.1, 6))
            if (end_ms - time_ms) % 50 == 10 and time_ms >= start_ms + state_delay_ms:
                self.add_state(time_ms, mode, last_errors, errors)
        return self
