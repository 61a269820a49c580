"""A driver's messages, serialized by rosbags, which is independent of the decoder under test."""

from functools import cache
from itertools import pairwise

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from robogate_ros.domain.signals import STREAM_NAMES, Signals
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.raw import RawBatch

EPOCH_NS = 1_800_000_000 * 10**9
NS_PER_MS = 10**6
CONTROLLER_POINTS = {
    "foxy": ["desired", "actual", "error"],
    "humble": ["reference", "feedback", "error", "output", "desired", "actual"],
    "jazzy": ["reference", "feedback", "error", "output"],
}
FRANKA_DEFINITIONS = {
    "CollisionIndicators": "\n".join(
        [*(f"geometry_msgs/Vector3 v{n}" for n in range(4)), "float64[7] a", "float64[7] b"]
    ),
    "Elbow": "\n".join(f"float64[2] e{n}" for n in range(5)),
    "Errors": "\n".join(f"bool e{n}" for n in range(36)),
    "FrankaRobotState": "\n".join(
        [
            f"{type_name} f{number}"
            for number, type_name in enumerate(
                ["std_msgs/Header", "CollisionIndicators"]
                + ["sensor_msgs/JointState"] * 3
                + ["float64[7]"] * 2
                + ["sensor_msgs/JointState", "Elbow"]
                + ["geometry_msgs/WrenchStamped"] * 2
                + ["geometry_msgs/InertiaStamped"] * 3
                + ["geometry_msgs/PoseStamped"] * 5
                + ["geometry_msgs/TwistStamped"] * 2
                + ["geometry_msgs/AccelStamped", "float64", "float64"]
            )
        ]
        + ["uint8 robot_mode", "Errors current_errors", "Errors last_motion_errors"]
    ),
}


@cache
def get_message_typestore(distribution):
    typestore = get_typestore(Stores.ROS1_NOETIC if distribution == "ros1" else Stores.ROS2_JAZZY)
    points = CONTROLLER_POINTS.get(distribution, CONTROLLER_POINTS["foxy"])
    definitions = {
        layouts.CONTROLLER_STATE: "std_msgs/Header header\nstring[] joint_names\n"
        + "".join(f"trajectory_msgs/JointTrajectoryPoint {name}\n" for name in points)
        + ("string[] multi_dof_joint_names" if "output" in points else ""),
        layouts.SAFETY_MODE: "uint8 mode",
        **{f"franka_msgs/msg/{name}": text for name, text in FRANKA_DEFINITIONS.items()},
    }
    for name, text in definitions.items():
        typestore.register(get_types_from_msg(text, name))
    return typestore


class DriverMessageLog:
    """Collects the messages of a cell. Times are receipt times in ms after `EPOCH_NS`."""

    def __init__(self, profile, distribution="jazzy", little_endian=True):
        self.profile, self.topics = profile, profile.topics
        self.ros1 = distribution == "ros1"
        self.typestore = get_message_typestore(distribution)
        self.little_endian = little_endian
        self.messages = []  # receipt time in ns, topic, type name, payload

    def build_message(self, type_name, values):
        fields = {}
        for name, (node, detail) in self.typestore.fielddefs[type_name][1]:
            if node.name == "NAME":
                fields[name] = self.build_message(detail, values.get(name, {}))
            elif node.name == "BASE":
                fields[name] = values.get(name, "" if detail[0] == "string" else 0)
            elif detail[0][0].name == "NAME":
                fields[name] = [
                    self.build_message(detail[0][1], item) for item in values.get(name, [])
                ]
            elif detail[0][1][0] == "string":
                fields[name] = list(values.get(name, []))
            else:
                fields[name] = np.array(values.get(name, [0] * detail[1]), dtype=float)
        return self.typestore.types[type_name](**fields)

    def add_message(self, time_ms, topic, type_name, stamp=None, frame="", **fields):
        received_ns = EPOCH_NS + round(time_ms * NS_PER_MS)
        sec, nanosec = divmod(received_ns if stamp is None else stamp, 10**9)
        header = {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}
        message = self.build_message(type_name, {"header": header, **fields})
        if self.ros1:
            payload = self.typestore.serialize_ros1(message, type_name)
        else:
            payload = self.typestore.serialize_cdr(
                message, type_name, little_endian=self.little_endian
            )
        self.messages.append((received_ns, topic, type_name, bytes(payload)))

    def add_joint_state(self, time_ms, position=None, name=None, topic=None, **fields):
        position = self.profile.home + 1e-6 * (time_ms + 1) if position is None else position
        name = self.profile.joint_names if name is None else name
        topic = topic or self.topics.joints
        self.add_message(
            time_ms, topic, layouts.JOINT_STATE, name=name, position=position, **fields
        )

    def add_gripper_state(self, time_ms, width, **fields):
        gripper = self.profile.gripper
        self.add_joint_state(
            time_ms,
            gripper.compute_joint_positions(width),
            gripper.joint_names,
            self.topics.gripper,
            **fields,
        )

    def add_wrench(self, time_ms, values, **fields):
        force, torque = (
            dict(zip("xyz", vector, strict=True)) for vector in (values[:3], values[3:])
        )
        fields = {"frame": self.profile.wrench.frame, **fields}
        wrench = {"force": force, "torque": torque}
        self.add_message(
            time_ms, self.topics.wrench, layouts.WRENCH_STAMPED, wrench=wrench, **fields
        )

    def add_controller_state(self, time_ms, positions, point=None, names=None):
        point = point or ("desired" if self.ros1 else "reference")
        fields = {"joint_names": names or self.profile.joint_names, point: {"positions": positions}}
        self.add_message(time_ms, self.topics.command, layouts.CONTROLLER_STATE, **fields)

    def add_trajectory(self, time_ms, points, stamp=0, names=None):
        """Each of `points` is (ms from the start, positions), optionally with velocities."""
        point_fields = [
            dict(zip(("positions", "velocities"), values, strict=False))
            | {
                "time_from_start": {
                    "sec": offset_ms // 1000,
                    "nanosec": offset_ms % 1000 * NS_PER_MS,
                }
            }
            for offset_ms, *values in points
        ]
        topic = self.topics.command.replace("controller_state", "joint_trajectory")
        names = names or self.profile.joint_names
        self.add_message(
            time_ms, topic, layouts.TRAJECTORY, stamp, joint_names=names, points=point_fields
        )

    def add_idle_period(self, start, end, step=2, noise=0.2):
        """Add the messages of a fault-free arm at rest, from `start` to `end` ms."""
        rng = np.random.default_rng(start)
        for time_ms in range(start, end, step):
            self.add_joint_state(time_ms)
            self.add_wrench(time_ms, rng.normal(0.5, noise, 6))
            self.add_controller_state(time_ms, self.profile.home)
            if time_ms % 20 == 0 and self.topics.gripper:
                self.add_gripper_state(time_ms, 0.08)
        return self

    def add_signals(self, signals, start=0):
        """Add the simulator's `signals`, delayed by `start` seconds."""
        for name, add_sample in {
            "joints": self.add_joint_state,
            "wrench": self.add_wrench,
            "command": self.add_controller_state,
            "gripper": lambda time_ms, width: self.add_gripper_state(time_ms, width[0]),
        }.items():
            stream = getattr(signals, name)
            for t, values in zip(stream.t, stream.values, strict=True):
                add_sample((start + t) * 1e3, values)
        for event in signals.events:
            if event.kind == "done":
                self.add_message((start + event.t) * 1e3, self.topics.done, layouts.BOOL, data=True)
        return self

    def get_sorted_messages(self):
        return sorted(self.messages, key=lambda message: message[0])

    def build_batches(self, start=-np.inf, end=np.inf):
        return [
            RawBatch(topic, type_name, [payload], [received_ns], self.ros1)
            for received_ns, topic, type_name, payload in self.get_sorted_messages()
            if start <= (received_ns - EPOCH_NS) / NS_PER_MS < end
        ]

    def assemble_signals(self, split_times_ms=()):
        assembler, bounds_ms = (
            SignalAssembler(self.profile),
            [-np.inf, *sorted(split_times_ms), np.inf],
        )
        return Signals.concatenate(
            [
                assembler.assemble_signals(self.build_batches(*interval))
                for interval in pairwise(bounds_ms)
            ]
        )

    def write_bag(self, path, storage="mcap", compression=None):
        """Write an MCAP, sqlite3 or ROS 1 bag with the writers of rosbags."""
        if self.ros1:
            writer = rosbag1.Writer(path)
            if compression:
                writer.set_compression(writer.CompressionFormat[compression])
            writer.chunk_threshold = 20_000
        else:
            plugin = rosbag2.StoragePlugin[storage.upper()]
            writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
            if compression:
                mode = rosbag2.CompressionMode[compression]
                writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        with writer:
            connections = {}
            for received_ns, topic, type_name, payload in self.get_sorted_messages():
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, type_name, typestore=self.typestore
                    )
                writer.write(connections[topic], received_ns, payload)
        return path


def assert_signals_equal(actual, expected):
    for name in STREAM_NAMES:
        np.testing.assert_array_equal(getattr(actual, name).t, getattr(expected, name).t, name)
        np.testing.assert_array_equal(
            getattr(actual, name).values, getattr(expected, name).values, name
        )
    assert sorted(map(repr, actual.events)) == sorted(map(repr, expected.events))


def get_event_texts(signals, event_kind="fault"):
    return [event.text for event in signals.events if event.kind == event_kind]
