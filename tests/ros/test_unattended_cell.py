"""examples/machine_tending on the simulator: a short form of the `unattended` benchmark."""

import shutil

import yaml

from robogate_ros import Campaign
from tests.ros.harness import REPOSITORY_ROOT, has_exited, wait_until


def test_example_reaches_its_verdict_across_a_kill_and_a_pause(start_robogate, probe, tmp_path):
    project = shutil.copytree(REPOSITORY_ROOT / "examples/machine_tending", tmp_path / "project")
    spec = yaml.safe_load((project / "tending.yaml").read_text())
    spec |= {"explore": {"trials": 0}, "gate": {"success_rate": 0.5, "confidence": 0.7}}
    # The first run of trial 2 never ends, so that the kill is certain to interrupt it.
    (project / "run.sh").write_text(
        "[ $ROBOGATE_TRIAL_ID = 2 ] && mkdir interrupted && sleep 601\nexec ./cell.py run\n"
    )
    spec["hooks"]["run_policy"] = "sh run.sh"
    (project / "tending.yaml").write_text(yaml.safe_dump(spec))
    arguments = ("live", project / "tending.yaml", "--out", "run", "--sim")
    agent = start_robogate(*arguments)
    agent.find_child("sleep 601")
    descendants = agent.list_children()
    agent.kill()
    wait_until(lambda: all(map(has_exited, descendants)), "the hook and the nodes to exit")

    (project / "bin_empty").touch()
    agent = start_robogate(*arguments)
    probe.wait_for_state("campaign.pause", "the bin of blanks is empty")
    agent.wait_for_output("To continue: robogate resume run")
    (project / "bin_empty").unlink()
    assert probe.call_service("resume").success
    assert agent.wait_for_exit() == 0
    trials = Campaign.read(tmp_path / "run").trials
    assert {(trial.outcome, trial.source) for trial in trials} == {("success", "detector")}
    notifications = (tmp_path / "run/notifications.txt").read_text().splitlines()
    assert [line.split(":")[0] for line in notifications] == ["paused", "finished"]
