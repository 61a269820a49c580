"""`robogate watch` in its own process, beside a driver or the simulator."""

import json

from std_msgs.msg import Bool
from visualization_msgs.msg import MarkerArray

from benchmarks.production import certify_policy
from robogate_ros import Campaign, Spec
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.report.campaign_page import write_report
from robogate_ros.ros.marker_publisher import MARKERS_TOPIC
from tests.ros.certified_cell import (
    certify_campaign,
    clear_until_go,
    serve_stop_service,
    wait_for_stop_client,
)
from tests.ros.tolerant_profile import write_tolerant_profile

LIMITS = {"force": 100}


def wait_for_deployment_status(probe, text):
    probe.wait_until(lambda: text in probe.diagnostics.get("robogate: deployment", ""), text)


def test_hard_limit_withdraws_go_until_it_is_dismissed_and_cleared(
    write_spec, start_faulty_cell, start_launch_file, probe, tmp_path
):
    spec = write_spec(robot=write_tolerant_profile(tmp_path), limits=LIMITS)
    directory = certify_campaign(tmp_path / "run", spec, evidence="hardware")
    report = write_report(Campaign.read(directory))
    stop_requests = serve_stop_service(probe, "/halt")
    cell = start_faulty_cell(write_spec("cell.yaml"))
    watcher = start_launch_file("watch", campaign=directory, stop_service="/halt")
    probe.wait_until(lambda: any(probe.go) and probe.verdict.get("decision") == "GO")
    wait_for_stop_client(probe)

    second_publisher = probe.node.create_publisher(Bool, "/robogate/go", 1)
    wait_for_deployment_status(probe, "already publishes go")
    assert not any(probe.collect_go_values())
    probe.node.destroy_publisher(second_publisher)
    clear_until_go(probe)

    stop_requests.clear()
    cell.set_fault("pushed")
    wait_for_deployment_status(probe, "over the limit of 100 N")
    assert not probe.call_service("clear").success
    cell.set_fault("")
    assert not any(probe.collect_go_values())
    probe.wait_until(lambda: probe.verdict["decision"] == "NO_GO")
    probe.wait_until(lambda: stop_requests and any(alarm.name == "force" for alarm in probe.alarms))
    recordings = probe.wait_until(lambda: sorted(directory.glob("watch/stops/*.mcap")))
    with open_bag(recordings[-1]) as bag:
        assert "/force_torque_sensor_broadcaster/wrench" in bag.topic_types
    probe.wait_until(lambda: "GO WITHDRAWN" in report.read_text(), "a new report")

    watcher.kill()
    probe.wait_until(lambda: not probe.node.count_publishers("/robogate/go"), "no publisher of go")
    probe.diagnostics = {}
    watcher = start_launch_file("watch", campaign=directory)
    wait_for_deployment_status(probe, "GO withdrawn: force")
    assert not any(probe.collect_go_values())
    with Campaign.open_for_review(directory) as campaign:
        violations = campaign.safety.read_state().undismissed_violations
        assert "over the limit of 100 N" in violations[0].text
        for violation in violations:
            campaign.safety.dismiss_violation(violation.id, "the test pushed the arm")
    clear_until_go(probe)

    cell.set_fault("silence")
    wait_for_deployment_status(probe, "stale")
    assert not any(probe.collect_go_values()) and not probe.call_service("clear").success
    assert watcher.send_interrupt() == 0, "launch reports exit code 4 as a crash"
    assert "UNDECIDED" in watcher.output


def test_simulated_campaign_gives_no_go_to_a_real_cell(
    write_spec, start_faulty_cell, start_robogate, probe, tmp_path
):
    spec = write_spec(limits=LIMITS)
    directory = certify_campaign(tmp_path / "run", spec, evidence="sim")
    start_faulty_cell(spec)
    watcher = start_robogate("watch", directory)
    probe.wait_until(lambda: probe.diagnostics.get("robogate: wrench") == "ok")
    wait_for_deployment_status(probe, "evidence is simulated")
    probe.call_service("clear")
    probe.collect_go_values()
    assert watcher.send_interrupt() == 4

    rehearsal = start_robogate("watch", directory, "--sim")
    assert rehearsal.wait_for_exit() == 2 and "already publishes" in rehearsal.output
    assert not any(probe.go) and probe.verdict["decision"] != "GO"


def test_rehearsal_with_a_heavier_payload_loses_go(write_spec, start_robogate, probe, tmp_path):
    directory = certify_policy(Spec.load(write_spec(limits=LIMITS)), tmp_path / "run", seed=1)
    marker_texts = {}

    def store_markers(message):
        marker_texts.update({(marker.ns, marker.id): marker.text for marker in message.markers})

    probe.node.create_subscription(MarkerArray, MARKERS_TOPIC, store_markers, 10)
    heavy_spec = write_spec("heavy.yaml", conditions={"mass": 1.0, "grip_force": 20, "speed": 1.5})
    watcher = start_robogate("watch", directory, "--sim", "--standin", heavy_spec, "--json")
    wait_for_deployment_status(probe, "payload at most 0.4 kg")
    assert "robogate: last cycle" in probe.diagnostics
    probe.wait_until(lambda: marker_texts.get(("verdict", 0)) == "GO WITHDRAWN")
    expected_groups = {"arm", "scene", "health", "trail", "wrench", "grasp"}
    probe.wait_until(lambda: expected_groups <= {group for group, _ in marker_texts}, "markers")
    probe.wait_until(lambda: any("load_margin" in scores for scores in probe.scores), "scores")

    (simulator,) = watcher.list_children()
    assert watcher.send_interrupt() == 3 and not simulator.is_running()
    result = json.loads(watcher.output[watcher.output.index("{\n") :])
    assert result["decision"] == "NO_GO" and result["cycles"] >= 1
