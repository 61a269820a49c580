"""Hardware campaigns end to end: a simulated driver with faults, the agent, and the console."""

import subprocess

import psutil
import pytest
from geometry_msgs.msg import WrenchStamped

from robogate_ros import Campaign, Spec
from robogate_ros.domain.robot import load_profile
from tests.ros.harness import has_exited, wait_until
from tests.ros.tolerant_profile import write_driver_profile, write_tolerant_profile


class CellRehearsal:
    """Runs the three processes, and operates the agent through the console's keys."""

    def __init__(self, request, robot):
        self.get_fixture = request.getfixturevalue
        directory, write_spec = self.get_fixture("tmp_path"), self.get_fixture("write_spec")
        self.probe, self.campaign_directory = self.get_fixture("probe"), directory / "run"
        settings = {
            "evidence": "hardware",
            "conditions": {"mass": {"range": [0.3, 0.4]}, "speed": 2.0},
            "gate": {"success_rate": 0.92, "max_trials": 300},
            "limits": {"force": 100},
        }
        cell_profile = write_driver_profile(directory, robot)
        self.cell_spec = write_spec("cell.yaml", robot=cell_profile, **settings)
        self.agent_spec = write_spec(robot=write_tolerant_profile(directory, robot), **settings)
        Campaign.open(self.campaign_directory, Spec.load(self.agent_spec), seed=0).close()
        self.expected_outcomes = {}
        self.start_cell()
        self.start_agent()
        self.start_console()

    def start_cell(self):
        self.cell = self.get_fixture("start_faulty_cell")(self.cell_spec)

    def start_agent(self):
        start_launch_file = self.get_fixture("start_launch_file")
        self.agent = start_launch_file("cell", spec=self.agent_spec, out=self.campaign_directory)

    def start_console(self):
        self.console = self.get_fixture("start_robogate")("operate", stdin=subprocess.PIPE)

    def start_trial(self):
        """The console may get the ready state after the probe does, and refuse the first key."""
        probe = self.probe
        probe.wait_for_state("trial.phase", "proposed")
        while probe.state["trial.phase"] != "running":
            probe.wait_for_state("cell.ready", "true")
            refusal_count = self.console.output.count("is not ready")
            self.console.write_input(" ")
            probe.wait_until(
                lambda refusal_count=refusal_count: (
                    probe.state["trial.phase"] == "running"
                    or self.console.output.count("is not ready") > refusal_count
                )
            )
        return int(probe.state["trial_id"])

    def wait_for_policy(self, trial_id):
        self.probe.wait_until(lambda: f"trial {trial_id} was a" in self.cell.output, "the policy")

    def label_trial(self, trial_id, keys, expected_outcome):
        """Return the scorer's assessment."""
        self.console.write_input(keys)
        expected = {"last.trial_id": str(trial_id), "last.awaits_label": "false"}
        self.probe.wait_until(lambda: expected.items() <= self.probe.state.items())
        self.expected_outcomes[trial_id] = expected_outcome
        return Campaign.read(self.campaign_directory).assessment(trial_id)

    def run_trial(self, fault, keys="s", expected_outcome="success"):
        """Run and label one trial with `fault`, and return the scorer's assessment."""
        self.cell.set_fault(fault)
        trial_id = self.start_trial()
        self.wait_for_policy(trial_id)
        assessment = self.label_trial(trial_id, keys, expected_outcome)
        self.cell.set_fault("")
        return assessment

    def assert_labels_stored_and_no_go(self):
        trials = Campaign.read(self.campaign_directory).trials
        stored_outcomes = {trial.id: trial.outcome for trial in trials}
        assert self.expected_outcomes.items() <= stored_outcomes.items()
        assert self.probe.verdict["decision"] != "GO"
        assert self.probe.go and not any(self.probe.go)


def test_ur_cell_is_scored_correctly_with_each_driver_fault(vendor_types, request):
    rehearsal = CellRehearsal(request, "ur5e")
    probe = rehearsal.probe
    for fault in ("reordered", "lossy", "biased", "other_frame", "aborted"):
        assessment = rehearsal.run_trial(fault)
        assert (fault, assessment.outcome, assessment.void_reason) == (fault, "success", "")
        assert assessment.measures["tracking_error"] < 0.01  # from the controller's state
        assert assessment.measures["mass"] == pytest.approx(0.35, abs=0.2)

    for fault, expected_reason in {
        "stray_zeros": "second publisher",
        "gripper_only": "joints",
        "nan_wrench": "NaN",
        "frozen": "frozen",
        "clock_step": "clock",
        "mixed_clocks": "another clock",
    }.items():
        assessment = rehearsal.run_trial(fault)
        assert (fault, assessment.outcome) == (fault, "void")
        assert expected_reason in assessment.void_reason
    assert "joint_state_publisher" in rehearsal.agent.output

    # Without a label, a trial is neither a success nor a failure.
    previous_success_rate = probe.verdict["success_rate"]
    rehearsal.cell.set_fault("frozen")
    trial_id = rehearsal.start_trial()
    rehearsal.wait_for_policy(trial_id)
    rehearsal.console.write_input("m")
    probe.wait_for_state("last.awaits_label", "true")
    probe.wait_until(lambda: probe.verdict["count.awaiting_label"] == "1")
    assert probe.verdict["success_rate"] == previous_success_rate == "1.0"
    rehearsal.label_trial(trial_id, "s", "success")
    rehearsal.cell.set_fault("")

    # A protective stop in a trial is NO_GO, even if the trial is then voided.
    trial_id = rehearsal.start_trial()
    rehearsal.cell.set_fault("protective_stop")
    probe.wait_until(lambda: probe.verdict["decision"] == "NO_GO")
    assert rehearsal.label_trial(trial_id, "v", "void").failure_mode in ("stop", None)
    assert not probe.call_service("clear").success
    rehearsal.cell.set_fault("")
    probe.wait_until(lambda: probe.call_service("clear").success)
    assert "protective stop" in probe.verdict["summary"]
    rehearsal.assert_labels_stored_and_no_go()
    assert rehearsal.agent.send_interrupt() == 0, "launch reports any other exit code as a crash"
    assert "NO_GO (hardware)" in rehearsal.agent.output


def test_franka_cell_is_scored_correctly_with_its_own_faults(request, create_node):
    rehearsal = CellRehearsal(request, "fr3")
    wrench_topic = load_profile("fr3").topics.wrench
    create_node("logger").create_subscription(WrenchStamped, wrench_topic, lambda _: None, 10)
    assert rehearsal.run_trial("singular").outcome == "success"
    assessment = rehearsal.run_trial("reflex", "v", "void")
    assert assessment.outcome == "void" and not assessment.breaches
    rehearsal.probe.wait_for_state("cell.latch", "stale")
    rehearsal.probe.wait_for_state("cell.findings", "QoS mismatch: /logger")
    rehearsal.assert_labels_stored_and_no_go()


def test_every_process_is_killed_and_the_disk_fills(request):
    rehearsal = CellRehearsal(request, "ur5e")
    probe = rehearsal.probe

    trial_id = rehearsal.start_trial()
    rehearsal.console.kill()
    rehearsal.start_console()
    rehearsal.label_trial(trial_id, "s", "success")

    # The label arrives before the inputs' timeout has passed.
    trial_id = rehearsal.start_trial()
    assert not probe.state["cell.latch"]
    rehearsal.cell.kill()
    assert "stale" in rehearsal.label_trial(trial_id, "v", "void").void_reason
    probe.wait_for_state("cell.latch", "stale")
    assert "not ready" in probe.call_service("start_trial").message
    rehearsal.start_cell()

    trial_id = rehearsal.start_trial()
    monitor = rehearsal.agent.find_child("ros.monitor")
    monitor.kill()
    wait_until(lambda: has_exited(monitor))
    assert "monitor died" in rehearsal.label_trial(trial_id, "s", "success").void_reason

    # A file size limit of 0 fails every write, as a full disk does.
    trial_id = rehearsal.start_trial()
    agent = psutil.Process(rehearsal.agent.popen.pid)
    original_limits = agent.rlimit(psutil.RLIMIT_FSIZE)
    agent.rlimit(psutil.RLIMIT_FSIZE, (0, original_limits[1]))
    response = probe.call_service("label_trial", False)
    assert not response.success and "cannot be written" in response.message
    probe.wait_for_state("campaign.notice", "cannot be written")
    agent.rlimit(psutil.RLIMIT_FSIZE, original_limits)
    assert rehearsal.label_trial(trial_id, "f0", "failure") is not None

    # A violation is stored when it happens, so killing the agent does not lose it.
    rehearsal.cell.set_fault("collision")
    trial_id = rehearsal.start_trial()
    probe.wait_until(lambda: probe.verdict["decision"] == "NO_GO")
    monitor = rehearsal.agent.find_child("ros.monitor")
    rehearsal.agent.kill()
    wait_until(lambda: has_exited(monitor))
    probe.state, probe.verdict = {}, {}
    rehearsal.start_agent()
    probe.wait_for_state("trial.phase", "finished")
    probe.wait_until(lambda: probe.verdict)
    rehearsal.expected_outcomes[trial_id] = "void"
    assert probe.verdict["decision"] == "NO_GO" and "limit of 100 N" in probe.verdict["summary"]
    probe.wait_for_state("cell.latch", "stale")  # it was never cleared, through two restarts
    rehearsal.assert_labels_stored_and_no_go()
