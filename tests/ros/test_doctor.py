"""`robogate doctor` as a subprocess, beside a cell whose topics this process publishes."""

import json
import re
import subprocess
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Header

from robogate_ros.domain.robot import load_profile
from robogate_ros.ros.messages import to_time_message
from robogate_ros.ros.runtime import RELIABLE_QOS, SENSOR_QOS, TRANSIENT_LOCAL_QOS
from tests.recordings.static_wrench import CALIBRATION_POSES, compute_static_reading
from tests.ros.harness import wait_until

RATE_HZ = 200
PROFILE = load_profile("ur5e")


@pytest.fixture
def spec_path(tmp_path, write_spec):
    rates = f"rates: {{joints: {RATE_HZ}, wrench: {RATE_HZ}}}"
    (tmp_path / "cell.yaml").write_text(f"# our cell\nextends: ur5e\n{rates}\n")
    return write_spec(robot="cell.yaml")


class StaticCellPublisher:
    """Publishes the joints and wrench of an arm at rest, with noise."""

    def __init__(self, node):
        self._reading = self._published_reading = compute_static_reading(
            PROFILE, (0, 0), 0.0, sign=-1
        )
        self._joints = node.create_publisher(JointState, PROFILE.topics.joints, RELIABLE_QOS)
        self._wrench = node.create_publisher(WrenchStamped, PROFILE.topics.wrench, SENSOR_QOS)

    @contextmanager
    def publish_in_background(self):
        stop_requested = threading.Event()
        thread = threading.Thread(target=self._publish_samples, args=[stop_requested])
        thread.start()
        try:
            yield self
        finally:
            stop_requested.set()
            thread.join()

    def move_to_pose(self, tilts, mass_kg):
        """Return once no sample of the previous pose can follow."""
        self._reading = compute_static_reading(PROFILE, tilts, mass_kg, sign=-1)
        wait_until(lambda: self._published_reading is self._reading)

    def _publish_samples(self, stop_requested):
        rng, stamp_ns = np.random.default_rng(0), time.time_ns()
        names = PROFILE.joint_names + PROFILE.gripper.joint_names
        while not stop_requested.wait(max(stamp_ns - time.time_ns(), 0) / 1e9):
            reading = self._reading
            header = Header(stamp=to_time_message(stamp_ns), frame_id=PROFILE.wrench.frame)
            position = [*rng.normal(reading.joints, 1e-5), 0.1]
            self._joints.publish(JointState(header=header, name=names, position=position))
            values = rng.normal(reading.wrench, 0.1).reshape(2, 3).tolist()
            force, torque = (Vector3(x=x, y=y, z=z) for x, y, z in values)
            wrench = Wrench(force=force, torque=torque)
            self._wrench.publish(WrenchStamped(header=header, wrench=wrench))
            self._published_reading = reading
            stamp_ns += 10**9 // RATE_HZ


def parse_findings(process, level):
    result = json.loads(process.output[process.output.index("{") :])
    return [finding for finding in result["findings"] if finding["level"] == level]


def test_doctor_passes_a_healthy_cell(create_node, start_robogate, spec_path):
    with StaticCellPublisher(create_node("driver")).publish_in_background():
        doctor = start_robogate("doctor", spec_path, "--json")
        assert doctor.wait_for_exit() == 0
    passed = {finding["check"] for finding in parse_findings(doctor, "ok")}
    assert passed >= {"topics", "qos", "publishers", "names", "rates", "clocks", "noise", "bias"}


def test_doctor_reports_a_second_publisher_and_a_qos_mismatch(
    create_node, start_robogate, spec_path
):
    topics = PROFILE.topics
    create_node("joint_state_publisher").create_publisher(JointState, topics.joints, RELIABLE_QOS)
    create_node("policy").create_subscription(
        WrenchStamped, topics.wrench, lambda _: None, RELIABLE_QOS
    )
    with StaticCellPublisher(create_node("driver")).publish_in_background():
        doctor = start_robogate("doctor", spec_path, "--json")
        assert doctor.wait_for_exit() == 3
    faults = {finding["check"]: finding["text"] for finding in parse_findings(doctor, "fault")}
    assert "/driver and /joint_state_publisher" in faults["publishers"]
    assert "/policy hears nothing" in faults["qos"]


def test_doctor_reports_a_silent_publisher_and_a_namespace(create_node, start_robogate, spec_path):
    node = create_node("driver")
    node.create_publisher(JointState, "/left/joint_states", RELIABLE_QOS)
    node.create_publisher(WrenchStamped, PROFILE.topics.wrench, RELIABLE_QOS)
    doctor = start_robogate("doctor", spec_path, "--json", "--seconds", 0.5)
    assert doctor.wait_for_exit() == 3
    missing_topic, silent_topic = parse_findings(doctor, "fault")
    assert "namespace: /left" in missing_topic["fix"]
    assert "nothing arrived" in silent_topic["text"]


def test_doctor_checks_the_signals_and_the_recorded_topics_of_the_spec(
    create_node, start_robogate, spec_path, write_spec
):
    spec_path = write_spec(
        robot="cell.yaml",
        cycle={"topic": "/busy"},
        success_detector={"topic": "/seated"},
        recording={"topics": ["/camera"]},
    )
    node = create_node("driver")
    seated_publisher = node.create_publisher(Bool, "/seated", TRANSIENT_LOCAL_QOS)
    seated_publisher.publish(Bool(data=True))
    with StaticCellPublisher(node).publish_in_background():
        doctor = start_robogate("doctor", spec_path, "--json", "--seconds", 0.5)
        assert doctor.wait_for_exit() == 3
    assert any("no cycle on /busy" in fault["text"] for fault in parse_findings(doctor, "fault"))
    warnings = {finding["check"]: finding["text"] for finding in parse_findings(doctor, "warning")}
    assert "/seated is true throughout" in warnings["signals"]
    assert "/camera" in warnings["recording"]


def test_weighing_writes_the_calibration_to_the_profile(
    create_node, start_robogate, spec_path, tmp_path
):
    with StaticCellPublisher(create_node("driver")).publish_in_background() as cell:
        doctor = start_robogate(
            "doctor", spec_path, "--weigh", 1, "--seconds", 0.7, stdin=subprocess.PIPE
        )
        answer_count = 0

        def answer_next_prompt():
            nonlocal answer_count
            steps = re.findall(r"(\d)/5 [^:]*press Enter", doctor.output)
            if len(steps) > answer_count:
                answer_count += 1
                # The arm stays in the first pose until that is rejected as the second.
                is_rejected = "of an earlier one" in doctor.output
                cell.move_to_pose(*CALIBRATION_POSES[int(steps[-1]) - 1 if is_rejected else 0])
                doctor.write_input("\n")
            return doctor.popen.poll() is not None

        wait_until(answer_next_prompt)
        assert doctor.wait_for_exit() == 0
    assert "of an earlier one" in doctor.output
    sensor = load_profile(tmp_path / "cell.yaml").wrench
    assert (sensor.calibrated, sensor.sign) == (True, -1)
    assert sensor.payload == pytest.approx(0.4, abs=0.03)
    assert sensor.bias[:3] == pytest.approx([2, -1, 3], abs=0.3)
    assert (tmp_path / "cell.yaml").read_text().startswith("# our cell")
