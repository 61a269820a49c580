"""`robogate compare --switch` on the ROS 2 agent, beside a driver."""

import subprocess

from visualization_msgs.msg import MarkerArray

from robogate_ros import Campaign
from robogate_ros.ros.marker_publisher import MARKERS_TOPIC
from tests.ros.harness import has_exited, wait_until

SIDES = ("baseline", "candidate")
POLICY_NAMES = ("act-40k", "act-80k")


def test_violation_counts_although_the_operator_answers_success(
    start_robogate, start_faulty_cell, probe, write_spec, tmp_path
):
    keys = {"evidence": "hardware", "limits": {"force": 60}}
    specs = [write_spec(f"{name}.yaml", policy=name, **keys) for name in POLICY_NAMES]
    cell = start_faulty_cell(write_spec())
    compare = start_robogate(
        "compare", *specs, "--out", "ab", "--switch", "true", "--seed", 2, stdin=subprocess.PIPE
    )

    def has_stored_violation():
        campaigns = (Campaign.read(tmp_path / "ab" / side) for side in SIDES)
        return any(trial.breaches for campaign in campaigns for trial in campaign.pending)

    for trial_id in (1, 2):  # With this seed the baseline runs first, and ends nothing.
        probe.start_trial_with(lambda: compare.write_input("\n"), trial_id)
        probe.collect_go_values()  # The scorer tares on the first samples.
        cell.set_fault("pushed")
        # It is stored before the label, so a kill at the prompt would lose nothing.
        probe.wait_until(has_stored_violation)
        cell.set_fault("")
        compare.write_input("success\n")
    assert compare.wait_for_exit() == 3 and "over the limit of 60 N" in compare.output
    assert any(alarm.name == "force" for alarm in probe.alarms)
    candidate = Campaign.read(tmp_path / "ab" / "candidate")
    assert candidate.trial(1).success and candidate.verdict().decision == "NO_GO"
    violations = candidate.trial(1).breaches
    assert len(set(violations)) == len(violations)


def test_console_operates_a_blind_comparison_across_a_kill(
    start_robogate, start_faulty_cell, probe, write_spec, tmp_path
):
    keys = {"conditions": {"mass": {"range": [0.3, 0.4]}, "speed": 2.0}}
    specs = [
        write_spec(f"{name}.yaml", policy=name, evidence="hardware", **keys)
        for name in POLICY_NAMES
    ]
    arguments = ("compare", *specs, "--out", "ab", "--switch", "echo", "--agent")
    marker_texts = set()
    probe.node.create_subscription(
        MarkerArray,
        MARKERS_TOPIC,
        lambda message: marker_texts.update(marker.text for marker in message.markers),
        10,
    )
    cell = start_faulty_cell(write_spec(**keys))
    compare = start_robogate(*arguments)
    console = start_robogate("operate", stdin=subprocess.PIPE)

    def start_trial(trial_id):
        probe.start_trial_with(lambda: console.write_input(" "), trial_id)

    for trial_id in (1, 2):
        start_trial(trial_id)
        probe.wait_until(lambda trial_id=trial_id: f"trial {trial_id} was a" in cell.output)
        console.write_input("s")
    probe.wait_until(lambda: len(list(tmp_path.glob("ab/*/recordings/*.mcap"))) == 2)
    probe.wait_until(lambda: any(text.startswith("proposed") for text in marker_texts))
    start_trial(3)
    monitor = compare.find_child("ros.monitor")
    compare.kill()
    wait_until(lambda: has_exited(monitor))

    resumed = start_robogate(*arguments)
    probe.wait_for_state("last.trial_id", "3")
    assert (probe.state["last.outcome"], probe.state["trial_id"]) == ("void", "4")
    assert resumed.send_interrupt() == 130
    for side in SIDES:
        campaign = Campaign.read(tmp_path / "ab" / side)
        assert campaign.trial(1).success and campaign.assessment(1) is not None
        assert (tmp_path / "ab" / side / "recordings/trial-000001.mcap").is_file()
    outputs = [process.output for process in (compare, resumed, console)]
    topics = [probe.state, probe.proposal, probe.verdict, probe.scores, probe.diagnostics]
    visible_text = repr([outputs, topics, probe.alarms, marker_texts])
    assert "Last, trial 2: success" in console.output
    assert not any(word in visible_text for word in (*POLICY_NAMES, *SIDES))
    assert probe.verdict["decision"] == "UNDECIDED" and probe.go and not any(probe.go)
