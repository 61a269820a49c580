"""Messages of PLCs and vacuum grippers, serialized from their vendors' definitions."""

from dataclasses import replace
from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.recordings.driver_messages import DriverMessageLog

IO_STATES = "ur_msgs/msg/IOStates"
EPICK_STATUS = "epick_msgs/msg/ObjectDetectionStatus"
PLC_STATUS = "plant_msgs/msg/Status"
DEFINITIONS = {
    "ur_msgs/msg/Digital": "uint8 pin\nbool state",
    "ur_msgs/msg/Analog": "uint8 VOLTAGE=1\nuint8 pin\nuint8 domain\nfloat32 state",
    IO_STATES: "\n".join(
        [
            *(f"Digital[] {name}_states" for name in ("digital_in", "digital_out", "flag")),
            *(f"Analog[] {name}_states" for name in ("analog_in", "analog_out")),
        ]
    ),
    EPICK_STATUS: "int8 status\nint8 UNKNOWN=0",
    PLC_STATUS: "std_msgs/Header header\nstring station\nfloat32 depth\nfloat64[] forces",
}


@cache
def get_vendor_typestore(is_ros1):
    typestore = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    for name, text in DEFINITIONS.items():
        typestore.register(get_types_from_msg(text, name))
    return typestore


def build_io_fields(*high_pins, voltage=0.0):
    pins = [{"pin": pin, "state": pin in high_pins} for pin in range(18)]
    return {"digital_in_states": pins, "analog_in_states": [{"state": voltage}]}


class SignalMessageLog(DriverMessageLog):
    """A message log with the vendors' types, whose batches carry definitions as a bag's do."""

    def __init__(self, profile, distribution="jazzy", little_endian=True, has_definitions=True):
        super().__init__(profile, distribution, little_endian)
        self.typestore = get_vendor_typestore(self.ros1)
        self.has_definitions = has_definitions

    def add_levels(self, topic, levels_by_time_ms):
        for time_ms, level in levels_by_time_ms.items():
            self.add_message(time_ms, topic, "std_msgs/msg/Bool", data=bool(level))
        return self

    def add_joint_states(self, end_ms, step_ms=10):
        for time_ms in range(0, end_ms, step_ms):
            self.add_joint_state(time_ms)
        return self

    def build_batches(self, *interval):
        batches = super().build_batches(*interval)
        if not self.has_definitions:
            return batches
        definitions = {
            name: self.typestore.generate_msgdef(name, ros_version=1 if self.ros1 else 2)[0]
            for name in {batch.type_name for batch in batches}
        }
        return [replace(batch, definition=definitions[batch.type_name]) for batch in batches]
