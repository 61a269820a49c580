"""A cell that speaks plain DDS through Eclipse Cyclone, with no ROS library in its process.

It plays each proposal as a UR driver would publish it, labels it, and prints the final verdict.
"""

import json
import os
import sys
import time
from dataclasses import dataclass

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import float64, int32, sequence, uint8, uint32
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from robogate_ros.domain.robot import load_profile
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert

# Cyclone cannot read the type objects of Fast DDS 3 (vendor 1.15), so types match by name.
LOOPBACK_ONLY = """
<CycloneDDS><Domain>
  <General>
    <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
    <AllowMulticast>false</AllowMulticast>
  </General>
  <Discovery>
    <ParticipantIndex>auto</ParticipantIndex>
    <Peers><Peer address="127.0.0.1"/></Peers>
  </Discovery>
  <Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>
</Domain></CycloneDDS>
"""
RELIABLE = Qos(Policy.Reliability.Reliable(10**8), Policy.History.KeepLast(100))
TRANSIENT_LOCAL = Qos(Policy.Reliability.Reliable(10**8), Policy.Durability.TransientLocal)
TICK_PERIOD_S = 0.02


@dataclass
class DdsHeader(IdlStruct, typename="std_msgs::msg::dds_::Header_"):
    sec: int32
    nanosec: uint32
    frame_id: str


@dataclass
class DdsJointState(IdlStruct, typename="sensor_msgs::msg::dds_::JointState_"):
    header: DdsHeader
    name: sequence[str]
    position: sequence[float64]
    velocity: sequence[float64]
    effort: sequence[float64]


@dataclass
class DdsVector3(IdlStruct, typename="geometry_msgs::msg::dds_::Vector3_"):
    x: float64
    y: float64
    z: float64


@dataclass
class DdsWrenchStamped(IdlStruct, typename="geometry_msgs::msg::dds_::WrenchStamped_"):
    header: DdsHeader
    force: DdsVector3
    torque: DdsVector3


@dataclass
class DdsKeyValue(IdlStruct, typename="diagnostic_msgs::msg::dds_::KeyValue_"):
    key: str
    value: str


@dataclass
class DdsDiagnosticStatus(IdlStruct, typename="diagnostic_msgs::msg::dds_::DiagnosticStatus_"):
    level: uint8
    name: str
    message: str
    hardware_id: str
    values: sequence[DdsKeyValue]


class CyclonePeer:
    def __init__(self, domain):
        self._domain = Domain(domain, LOOPBACK_ONLY)
        participant, profile = DomainParticipant(domain), load_profile("ur5e")

        def create_endpoint(endpoint_class, name, message, qos):
            return endpoint_class(participant, Topic(participant, f"rt{name}", message), qos)

        self.cell, self.received = Cell(profile), {"state": {}, "verdict": {}}
        self._joints = create_endpoint(DataWriter, profile.topics.joints, DdsJointState, RELIABLE)
        self._wrench = create_endpoint(
            DataWriter, profile.topics.wrench, DdsWrenchStamped, RELIABLE
        )
        self._result = create_endpoint(
            DataWriter, "/robogate/result", DdsDiagnosticStatus, RELIABLE
        )
        self._readers = {
            name: create_endpoint(
                DataReader, f"/robogate/{name}", DdsDiagnosticStatus, TRANSIENT_LOCAL
            )
            for name in self.received
        }
        self._epoch = time.time()

    def wait_until(self, condition):
        while not condition():
            self._publish_signals(self.cell.advance(TICK_PERIOD_S))
            time.sleep(max(0.0, self._epoch + self.cell.time - time.time()))
            for name, reader in self._readers.items():
                for message in reader.take(10):
                    if isinstance(message, DdsDiagnosticStatus):
                        self.received[name] = {pair.key: pair.value for pair in message.values}

    def send_label(self, trial_id, outcome):
        pairs = [DdsKeyValue("trial_id", trial_id), DdsKeyValue("outcome", outcome)]
        result_count = self.received["state"]["result.count"]
        self._result.write(DdsDiagnosticStatus(0, "result", "", "", pairs))
        self.wait_until(lambda: self.received["state"]["result.count"] != result_count)

    def _publish_signals(self, signals):
        profile = self.cell.profile
        for t, angles in zip(signals.joints.t, signals.joints.values.tolist(), strict=True):
            self._joints.write(
                DdsJointState(self._build_header(t), profile.joint_names, angles, [], [])
            )
        for t, (width,) in zip(signals.gripper.t, signals.gripper.values, strict=True):
            names, angles = (
                profile.gripper.joint_names,
                profile.gripper.compute_joint_positions(width).tolist(),
            )
            self._joints.write(DdsJointState(self._build_header(t), names, angles, [], []))
        for t, wrench in zip(signals.wrench.t, signals.wrench.values.tolist(), strict=True):
            header = self._build_header(t, profile.wrench.frame)
            self._wrench.write(
                DdsWrenchStamped(header, DdsVector3(*wrench[:3]), DdsVector3(*wrench[3:]))
            )

    def _build_header(self, t, frame=""):
        return DdsHeader(*divmod(round(1e9 * (self._epoch + t)), 10**9), frame)


def main():
    peer = CyclonePeer(int(os.environ["ROS_DOMAIN_ID"]))
    cell, received = peer.cell, peer.received

    def get_state(key):
        return received["state"].get(key)

    while True:
        ready_time = cell.time + 1
        peer.wait_until(
            lambda ready_time=ready_time: (
                cell.time > ready_time and get_state("cell.ready") == "true"
            )
        )
        if get_state("trial.phase") == "finished":
            break
        trial_id = get_state("trial_id")
        cell.begin(
            {"mass": float(get_state("mass"))}, int(get_state("trial.seed")), ScriptedExpert()
        )
        peer.wait_until(lambda: cell.finished)
        truth = cell.finish()
        peer.wait_until(lambda: cell.at_home)
        peer.send_label(trial_id, "success" if truth.success else "failure")
    peer.wait_until(lambda: received["verdict"].get("decision", "UNDECIDED") != "UNDECIDED")
    assert "rclpy" not in sys.modules
    print("verdict:", json.dumps(received["verdict"]), flush=True)


if __name__ == "__main__":
    main()
