"""Detects a simulated cell, so that its trials never count as hardware evidence."""

from rclpy.node import Node

from robogate_ros.domain import ros_names
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.verdict import EvidenceSource


def detect_simulation(node: Node) -> str:
    """Return the reason why the cell that `node` sees is simulated, or "" if there is none."""
    if node.get_parameter("use_sim_time").value:
        return "use_sim_time is set"
    if ros_names.SIMULATOR_NODE in node.get_node_names():
        return f"the simulator's node {ros_names.SIMULATOR_NODE} is running in this ROS domain"
    if node.count_publishers("/clock"):
        return "a simulator or a bag is publishing /clock"
    return ""


def verify_evidence_source(node: Node, evidence: EvidenceSource) -> None:
    """Raise `Refused` if `evidence` is "hardware" but the cell that `node` sees is simulated."""
    if evidence == "hardware" and (reason := detect_simulation(node)):
        raise Refused(
            f"hardware evidence is refused, since {reason}: "
            "write `evidence: sim`, or keep the simulation away from the cell's ROS domain"
        )
