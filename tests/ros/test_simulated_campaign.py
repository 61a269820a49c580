"""End-to-end campaigns: the agent, its monitor and the simulator, as three processes."""

import json
from collections import Counter

import pytest
from mcap.reader import make_reader

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert
from tests.ros.harness import REPOSITORY_ROOT, has_exited, wait_until

LONG_GATE = {"success_rate": 0.92}  # It needs more trials than any of these tests runs.


def count_recorded_messages(directory, trial_id):
    with (directory / "recordings" / f"trial-{trial_id:06d}.mcap").open("rb") as file:
        return Counter(channel.topic for _, channel, _ in make_reader(file).iter_messages())


@pytest.mark.parametrize("robot", ["ur5e", "fr3"])
def test_launch_file_runs_a_campaign_to_go_without_losing_a_message(
    robot, start_launch_file, probe, write_spec, tmp_path
):
    spec, directory = write_spec(robot=robot), tmp_path / "my runs"
    agent = start_launch_file("sim", spec=spec, out=directory, pace="fast")
    probe.wait_until(lambda: probe.proposal.get("trial_id"))
    assert {"friction", "mass", "grip_force"} <= probe.proposal.keys()
    probe.wait_until(lambda: probe.verdict.get("decision") == "GO" and True in probe.go)
    assert agent.wait_for_exit() == 0
    assert probe.verdict["evidence"] == "sim"
    assert probe.go[0] is False
    assert "GO (sim)" in agent.output and "Preflight" not in agent.output
    assert (directory / "report.html").exists()

    profile = load_profile(robot)
    with Cell(profile, driver_rates=True) as cell:
        for trial in Campaign.read(directory).trials:
            assert (trial.source, trial.outcome) == ("stand-in", "success")
            assert (trial.monitor_outcome, trial.termination) == ("success", "right")
            signals = cell.run(trial.conditions, trial.seed, ScriptedExpert()).signals
            expected = Counter()
            for role in ("joints", "wrench", "gripper"):
                expected[getattr(profile.topics, role)] += len(getattr(signals, role))
            recorded = count_recorded_messages(directory, trial.id)
            assert {topic: recorded[topic] for topic in expected} == expected


def test_killed_campaign_resumes_to_the_same_trials(start_robogate, probe, write_spec, tmp_path):
    spec = write_spec(explore={"trials": 14})
    arguments = ("live", spec, "--sim", "--seed", 7, "--json", "--out")
    assert start_robogate(*arguments, "uninterrupted").wait_for_exit() == 0

    for min_trial_id in (3, 12):
        agent = start_robogate(*arguments, "killed")
        probe.wait_until(
            lambda min_trial_id=min_trial_id: (
                probe.state.get("trial.phase") == "running"
                and int(probe.state["trial_id"]) >= min_trial_id
                and (tmp_path / "killed").exists()
            )
        )
        children = agent.list_children()
        agent.kill()
        assert len(children) == 2
        wait_until(lambda children=children: all(map(has_exited, children)), "the orphans to exit")
        assert not Campaign.read(tmp_path / "killed").finished
    resumed = start_robogate(*arguments, "killed")
    assert resumed.wait_for_exit() == 0

    expected, actual = (Campaign.read(tmp_path / name) for name in ("uninterrupted", "killed"))
    assert {trial.outcome for trial in expected.trials} == {"success", "failure"}
    assert actual.trials == expected.trials
    assert actual.verdict() == expected.verdict()
    result, _ = json.JSONDecoder().raw_decode(resumed.output, resumed.output.index("{"))
    assert result["decision"] == "GO"


def test_second_writer_is_refused_and_interrupt_leaves_no_process(
    start_robogate, probe, write_spec
):
    arguments = ("live", write_spec(gate=LONG_GATE), "--sim", "--pace", "real", "--out", "run")
    agent = start_robogate(*arguments)
    probe.wait_until(lambda: any(scores.get("interval") for scores in probe.scores), "live scores")
    second_agent = start_robogate(*arguments)
    assert second_agent.wait_for_exit() == 2
    assert "run" in second_agent.output and agent.popen.poll() is None

    children = agent.list_children()
    assert agent.send_interrupt() == 4
    assert len(children) == 2 and all(map(has_exited, children))


def test_agent_exits_when_its_simulator_dies(start_robogate, probe, write_spec):
    spec = write_spec(gate=LONG_GATE)
    agent = start_robogate("live", spec, "--sim", "--pace", "real", "--out", "run")
    probe.wait_for_state("trial.phase", "running")
    monitor = agent.find_child("ros.monitor")
    agent.find_child("standin").kill()
    assert agent.wait_for_exit() == 2
    assert "the simulator has exited" in agent.output and has_exited(monitor)


def test_trials_are_segmented_from_the_signals_of_a_cycling_cell(
    start_launch_file, start_robogate, probe, write_spec, tmp_path
):
    spec = write_spec(conditions={"mass": {"choices": [0.3]}, "speed": 2.0}, gate=LONG_GATE)
    directory = tmp_path / "run"
    start_launch_file("cell", spec=spec, out=directory, trials="cycling")
    probe.wait_for_state("trial.phase", "proposed")
    start_robogate("standin", spec, "--trials", "cycling")

    def list_successes():
        return [trial for trial in Campaign.read(directory).trials if trial.success]

    for count in (1, 2):
        probe.wait_until(
            lambda count=count: (
                probe.state["trial.phase"] != "running" and len(list_successes()) >= count
            )
        )
    trial = list_successes()[0]
    assert (trial.source, trial.termination) == ("monitor", "right")
    assert trial.measures["mass"] == pytest.approx(0.3, abs=0.05)
    assert count_recorded_messages(directory, trial.id)["/joint_states"] > 500
    assert not any(probe.go), "simulated evidence must not enable go at a cell"


def test_demo_spec_explores_beyond_its_operating_range():
    spec = Spec.load(REPOSITORY_ROOT / "config" / "demo.yaml")
    friction, mass, grip = (spec.conditions[name] for name in ("friction", "mass", "grip_force"))
    assert 2 * friction.operating[0] * grip / (mass.operating[1] * 9.81) > 1.5
    assert 2 * friction.range[0] * grip / (mass.range[1] * 9.81) < 0.95
