"""The simulator as a machine-tending cell that hooks command through its socket."""

import io
import json
import socket

import av
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CompressedImage, JointState
from std_msgs.msg import Bool, String

from robogate_ros.domain import ros_names
from robogate_ros.ros.runtime import TRANSIENT_LOCAL_QOS, spin_once
from tests.ros.harness import wait_until

CAMERA_TOPIC = "/camera/image_raw/compressed"
TOPIC_TYPES = {
    "/cell/busy": Bool,
    "/plc/seated": Bool,
    "/object_detection_status": Bool,
    "/robogate/mark": String,
    CAMERA_TOPIC: CompressedImage,
}


class CommandedCell:
    """Sends commands, and logs each topic's changes in the order in which they were published."""

    def __init__(self, node, socket_path):
        self.node, self.socket_path = node, socket_path
        self.messages = []
        qos = QoSProfile(depth=1000)
        self.subscriptions = [
            node.create_subscription(message_type, topic, self.build_callback(topic), qos)
            for topic, message_type in TOPIC_TYPES.items()
        ]
        # In the monitor's place, so that the simulator runs faster than real time.
        consumed = node.create_publisher(Time, ros_names.CONSUMED, TRANSIENT_LOCAL_QOS)
        node.create_subscription(
            JointState, "/joint_states", lambda state: consumed.publish(state.header.stamp), qos
        )
        self.wait_until(
            lambda: {topic for _, topic, _ in self.messages} >= {"/cell/busy", CAMERA_TOPIC}
        )

    def build_callback(self, topic):
        return lambda message, info: self.messages.append(
            (info["source_timestamp"], topic, message)
        )

    def wait_until(self, condition):
        return wait_until(condition, pause=lambda: spin_once(self.node, 0.01))

    def open_request(self, **request):
        client = socket.socket(socket.AF_UNIX)
        client.connect(self.socket_path)
        client.sendall(json.dumps(request).encode() + b"\n")
        client.setblocking(False)
        return client

    def send_command(self, **request):
        def receive_response():
            try:
                return json.loads(client.recv(4096))
            except BlockingIOError:
                return None

        with self.open_request(**request) as client:
            return self.wait_until(receive_response)

    def list_changes(self):
        levels, changes = dict.fromkeys(TOPIC_TYPES, False), []
        for _, topic, message in sorted(self.messages, key=lambda entry: entry[0]):
            if topic != CAMERA_TOPIC and message.data != levels[topic]:
                levels[topic] = message.data
                changes.append(f"{topic.rpartition('/')[2]}={message.data}")
        return changes

    def run_cycle(self, misalignment):
        conditions = {"misalignment": misalignment, "speed": 2}
        assert self.send_command(command="setup", conditions=conditions, seed=1) == {"ok": True}
        assert self.send_command(command="run") == {"ok": True}
        assert self.send_command(command="reset") == {"ok": True}


@pytest.fixture
def cell(start_robogate, create_node, write_spec, tmp_path, monkeypatch):
    profile = {"extends": "ur5e", "gripper": "robotiq_epick"}
    rates = dict.fromkeys(("joints", "wrench", "command", "gripper", "speed_scaling"), 50)
    (tmp_path / "cell.yaml").write_text(json.dumps(profile | {"rates": rates}))
    spec = write_spec(
        robot="cell.yaml",
        task={"name": "tending", "stages": ["pick", "load", "retreat"]},
        conditions={"misalignment": {"range": [0, 0.01]}, "speed": 2},
        cycle={"topic": "/cell/busy"},
        success_detector={"topic": "/plc/seated"},
        recording={"topics": [CAMERA_TOPIC]},
    )
    monkeypatch.chdir(tmp_path)  # A socket's path has at most 107 bytes.
    simulator = start_robogate(
        *("standin", spec, "--trials", "external", "--pace", "fast"),
        *("--control-socket", "cell.sock", "--camera-size", "64", "48", "--camera-rate", "2"),
    )
    yield CommandedCell(create_node("plc_listener"), "cell.sock")
    assert simulator.send_interrupt() == 0
    assert not (tmp_path / "cell.sock").exists()


def test_commanded_cell_publishes_each_cycle_as_a_real_cell_would(cell):
    assert "send `setup`" in cell.send_command(command="run")["error"]
    assert "misalignment" in cell.send_command(command="setup", conditions={})["error"]
    invalid_conditions = {"misalignment": 5, "speed": 2}
    assert "0.1" in cell.send_command(command="setup", conditions=invalid_conditions)["error"]

    cell.run_cycle(misalignment=0.0)
    cell.run_cycle(misalignment=0.01)
    start = ["busy=True", "mark=pick", "mark=load"]
    expected = [*start, "mark=retreat", "mark=", "seated=True", "busy=False", "seated=False"]
    expected += [*start, "mark=", "busy=False"]
    cell.wait_until(lambda: len(cell.list_changes()) >= len(expected) + 4)
    changes = cell.list_changes()
    assert [change for change in changes if "status" not in change] == expected
    held, empty = "object_detection_status=True", "object_detection_status=False"
    assert [change for change in changes if "mark" not in change] == [
        *("busy=True", held, empty, "seated=True", "busy=False", "seated=False"),
        *("busy=True", held, "busy=False", empty),  # The jammed part is still on the cup.
    ]

    images = [message for _, topic, message in cell.messages if topic == CAMERA_TOPIC]
    stream = io.BytesIO(b"".join(bytes(image.data) for image in images))
    with av.open(stream, format="mjpeg") as container:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode()])
    assert frames.shape == (len(images), 48, 64, 3)
    assert len({frame.tobytes() for frame in frames}) > 8

    cell.send_command(command="setup", conditions={"misalignment": 0, "speed": 2})
    cell.messages.clear()
    with cell.open_request(command="run"):
        cell.wait_until(lambda: "busy=True" in cell.list_changes())
    cell.wait_until(lambda: "busy=False" in cell.list_changes())
    assert "seated=True" not in cell.list_changes()
