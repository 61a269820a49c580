"""A cell on a Fast DDS discovery server, which this test starts on loopback."""

import json
import os
import socket
import sysconfig


def find_free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
        udp_socket.bind(("127.0.0.1", 0))
        return udp_socket.getsockname()[1]


def test_doctor_sees_the_stop_of_a_cell_that_the_simulator_cannot_reach(
    start_process, start_script, start_robogate, write_spec, monkeypatch
):
    # The rclpy wheels install `fastdds` beside the interpreter, which make does not activate.
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    port = find_free_port()
    server = start_process(["fastdds", "discovery", "-i", 0, "-l", "127.0.0.1", "-p", port])
    monkeypatch.setenv("ROS_DISCOVERY_SERVER", f"127.0.0.1:{port}")
    monkeypatch.delenv("ROS_SUPER_CLIENT", raising=False)
    cell = start_script("stopped_cell")
    cell.wait_for_output("ready")
    spec = write_spec()
    doctor = start_robogate("doctor", spec, "--json", "--seconds", 0.5)
    monkeypatch.delenv("ROS_DOMAIN_ID")  # The simulator takes a domain of its own.
    simulator = start_robogate("standin", spec, "--trials", "cycling")

    simulator.wait_for_output("The simulator is running")
    assert doctor.wait_for_exit() == 3, server.output
    findings = json.loads(doctor.output[doctor.output.index("{") :])["findings"]
    assert any("program is not running" in finding["text"] for finding in findings)
    assert "commanded" not in cell.output and "ignores ROS_DISCOVERY_SERVER" in simulator.output
