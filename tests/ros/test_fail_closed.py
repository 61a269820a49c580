"""`go` on a certified cell, and the checks that a cell is real or simulated."""

import os
import signal

import pytest
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from robogate_ros import Campaign
from robogate_ros.domain import ros_names
from robogate_ros.live.dds_domain import (
    SIMULATION_DOMAIN_IDS,
    enter_simulation_domain,
    reserve_domain,
)
from tests.ros.certified_cell import (
    certify_campaign,
    clear_until_go,
    serve_stop_service,
    wait_for_stop_client,
)
from tests.ros.harness import has_exited, wait_until
from tests.ros.tolerant_profile import write_tolerant_profile

LATCH_REASONS_BY_FAULT = {
    "silence": "stale",
    "pushed": "over the limit of 60 N",
    "program_stopped": "program is not running",
    "frozen": "frozen",
}


def write_withdrawal(campaign_directory, reason):
    with Campaign.open_for_review(campaign_directory) as campaign:
        if reason:
            campaign.safety.withdraw_go("watch", reason)
        else:
            campaign.safety.clear_withdrawal("watch")


def dismiss_violations(probe):
    """Check that `clear` alone does not restore `go`, and then dismiss every violation."""
    probe.wait_for_state("cell.violations", "over the limit")
    probe.wait_until(lambda: probe.call_service("clear").success)
    assert_go_stays_false(probe)
    assert probe.verdict["decision"] == "UNDECIDED"
    ids = ",".join(line.partition(":")[0] for line in probe.state["cell.violations"].splitlines())
    assert not probe.publish_result(outcome="dismiss", violation_id=ids, reason="a person pushed")


def assert_go_stays_false(probe):
    assert not any(probe.collect_go_values(10)), "go must not resume without a clear"


def test_agent_gives_no_go_that_a_watcher_has_withdrawn(
    start_launch_file, start_faulty_cell, probe, write_spec, tmp_path
):
    spec = write_spec(evidence="hardware")
    write_withdrawal(certify_campaign(tmp_path / "run", spec), "payload too heavy")
    start_launch_file("cell", spec=spec, out="run")
    start_faulty_cell(spec)
    probe.wait_for_state("cell.ready", "true")
    probe.wait_until(lambda: probe.verdict)
    probe.collect_go_values()
    assert probe.verdict["decision"] == "NO_GO" and "too heavy" in probe.verdict["summary"]
    assert not any(probe.go)


def test_go_fails_closed_on_a_certified_cell(
    start_launch_file, start_faulty_cell, probe, write_spec, tmp_path
):
    (tmp_path / "act.pt").write_bytes(b"40k")
    spec = write_spec(
        robot=write_tolerant_profile(tmp_path),
        evidence="hardware",
        limits={"force": 60},
        policy={"name": "scripted", "files": ["act.pt"]},
    )
    campaign_directory = certify_campaign(tmp_path / "run", spec)
    stop_requests = serve_stop_service(probe, "/dashboard_client/stop")
    arguments = {"spec": spec, "out": "run", "stop_service": "/dashboard_client/stop"}
    agent = start_launch_file("cell", **arguments)
    probe.wait_until(lambda: probe.verdict.get("decision") == "GO")
    assert not any(probe.collect_go_values()), "there is no input yet"
    cell = start_faulty_cell(write_spec("cell.yaml"))
    wait_for_stop_client(probe)

    for fault, reason in LATCH_REASONS_BY_FAULT.items():
        clear_until_go(probe)
        probe.wait_until(lambda: probe.state.get("cell.latch") == "")
        stop_requests.clear()
        cell.set_fault(fault)
        probe.wait_until(lambda: probe.state["cell.latch"] and not probe.go[-1], fault)
        assert reason in probe.state["cell.latch"]
        assert not probe.call_service("clear").success
        probe.wait_until(lambda: stop_requests, "a call of the stop service")
        probe.wait_until(lambda reason=reason: any(reason in a.message for a in probe.alarms))
        cell.set_fault("")
        probe.wait_for_state("cell.ready", "true")
        assert_go_stays_false(probe)
        if fault == "pushed":
            dismiss_violations(probe)

    for node_name in (ros_names.AGENT_NODE, ros_names.MONITOR_NODE):
        topics = dict(probe.node.get_publisher_names_and_types_by_node(node_name, "/"))
        other_topics = {topic for topic in topics if not topic.startswith("/robogate/")}
        assert other_topics <= {"/diagnostics", "/rosout", "/parameter_events"}

    clear_until_go(probe)
    agent.popen.send_signal(signal.SIGSTOP)
    try:
        probe.wait_until(lambda: not any(probe.collect_go_values()), "the lease to expire")
    finally:
        agent.popen.send_signal(signal.SIGCONT)
    assert_go_stays_false(probe)
    assert "suspended" in Campaign.read(campaign_directory).safety.read_state().latches["live"]

    clear_until_go(probe)
    write_withdrawal(campaign_directory, "payload too heavy")
    probe.wait_until(lambda: probe.verdict["decision"] == "NO_GO")
    probe.wait_for_state("cell.latch", "too heavy")
    assert not probe.call_service("clear").success
    write_withdrawal(campaign_directory, "")
    probe.wait_until(lambda: probe.verdict["decision"] == "GO")
    assert_go_stays_false(probe)

    clear_until_go(probe)
    monitor = agent.find_child("ros.monitor")
    agent.kill()
    wait_until(lambda: has_exited(monitor))
    probe.state = {}
    agent = start_launch_file("cell", **arguments)
    probe.wait_for_state("cell.latch", "killed")
    probe.wait_for_state("cell.ready", "true")
    assert_go_stays_false(probe)

    clear_until_go(probe)
    assert not probe.publish_result(trial_id=1, outcome="failure", reason="seen on the video")
    probe.wait_until(lambda: probe.verdict["decision"] == "UNDECIDED")
    assert not any(probe.collect_go_values())
    assert probe.verdict["count.relabelled"] == "1"

    (tmp_path / "act.pt").write_bytes(b"80k!")
    assert agent.wait_for_exit() == 2 and "changed since the campaign started" in agent.output


@pytest.mark.parametrize("indication", ["use_sim_time", "simulator's node", "/clock", "--sim"])
def test_hardware_evidence_is_refused_in_simulation(
    indication, start_launch_file, create_node, write_spec, tmp_path
):
    node = create_node(ros_names.SIMULATOR_NODE if indication == "simulator's node" else "other")
    if indication == "/clock":
        node.create_publisher(Clock, "/clock", 1)
    arguments = {"use_sim_time": "true"} if indication == "use_sim_time" else {}
    launch_file = "sim" if indication == "--sim" else "cell"
    spec = write_spec(evidence="hardware")
    agent = start_launch_file(launch_file, spec=spec, out="run", **arguments)
    assert agent.wait_for_exit() == 2
    assert "evidence: sim" in agent.output and (indication in agent.output or launch_file == "sim")
    # Another node may be discovered only after the campaign has been created.
    assert indication in ("simulator's node", "/clock") or not (tmp_path / "run").exists()


def test_simulator_that_starts_later_ends_a_hardware_campaign(
    start_launch_file, start_robogate, probe, write_spec
):
    agent = start_launch_file("cell", spec=write_spec(evidence="hardware"), out="run")
    probe.wait_for_state("trial.phase", "proposed")
    probe.wait_until(lambda: probe.verdict)
    second_agent = start_launch_file("cell", spec=write_spec("other.yaml"), out="other")
    assert second_agent.wait_for_exit() == 2 and "another agent" in second_agent.output
    start_robogate("standin", write_spec("sim.yaml"), "--ros-args", "-r", "__node:=ur_driver")
    assert agent.wait_for_exit() == 2 and "simulator's node" in agent.output
    assert probe.verdict["trials"] == "0"


def test_sim_refuses_to_start_beside_a_driver(start_launch_file, probe, write_spec, tmp_path):
    spec = write_spec()
    certify_campaign(tmp_path / "run", spec)
    probe.node.create_publisher(JointState, "/joint_states", 1)
    agent = start_launch_file("sim", spec=spec, out="run")
    probe.wait_until(lambda: agent.popen.poll() is not None)
    assert agent.wait_for_exit() == 2 and "already publishes /joint_states" in agent.output
    assert not any(probe.go) and not probe.verdict


def test_simulator_exits_when_a_controller_appears(start_robogate, create_node, write_spec):
    simulator = start_robogate("standin", write_spec())
    simulator.wait_for_output("ROS_DOMAIN_ID")
    create_node("scaled_joint_trajectory_controller")
    assert simulator.wait_for_exit() == 2 and "a real arm may be listening" in simulator.output


def test_simulation_takes_a_free_domain_unless_one_is_set(monkeypatch):
    for name in ("ROS_DOMAIN_ID", "ROS_DISTRO"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    with reserve_domain(SIMULATION_DOMAIN_IDS) as reserved_id, enter_simulation_domain() as own_id:
        assert own_id not in (0, reserved_id) and os.environ["ROS_DOMAIN_ID"] == str(own_id)
        assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    monkeypatch.setenv("ROS_DOMAIN_ID", "5")
    with enter_simulation_domain() as domain_id:
        assert domain_id == 5
