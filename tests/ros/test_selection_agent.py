"""`robogate select` on the ROS 2 agent, with hooks that command the simulator."""

import shutil

import yaml

from robogate_ros import Selection
from tests.ros.harness import REPOSITORY_ROOT, wait_until

# The first checkpoint to run meets a misaligned fixture, and exceeds the force limit.
SETUP_SCRIPT = """
[ $ROBOGATE_TRIAL_ID = 1 ] || exec ./cell.py setup
echo '{"seed": 1, "conditions": {"mass": 0.2, "misalignment": 0.008}}' | ./cell.py setup
"""


def test_selection_goes_on_blind_after_a_violation(start_robogate, probe, tmp_path, monkeypatch):
    project = shutil.copytree(REPOSITORY_ROOT / "examples/machine_tending", tmp_path / "project")
    spec = yaml.safe_load((project / "tending.yaml").read_text())
    spec |= {"gate": {"success_rate": 0.3, "confidence": 0.7}, "limits": {"force": 27}}
    spec["conditions"] = {"mass": {"range": [0.1, 0.15]}, "misalignment": 0.0}
    (project / "standin.yaml").write_text(yaml.safe_dump(spec))
    spec["hooks"]["setup_trial"] = "sh setup.sh"
    (project / "select.yaml").write_text(yaml.safe_dump(spec | {"policy": "act"}))
    (project / "setup.sh").write_text(SETUP_SCRIPT)
    for name in ("act-40k", "act-80k"):
        (project / f"{name}.pt").write_text(name)
    socket_path = tmp_path / "cell.sock"
    monkeypatch.setenv("ROBOGATE_STANDIN_SOCKET", str(socket_path))
    options = ("--pace", "fast", "--trials", "external", "--control-socket", socket_path)
    start_robogate("standin", project / "standin.yaml", *options)
    wait_until(socket_path.exists)
    options = ("--checkpoints", project / "*.pt", "--out", "run", "--seed", 1)
    agent = start_robogate("select", project / "select.yaml", *options)
    probe.wait_for_state("last.trial_id", "1")
    probe.wait_until(lambda: "safety violation" in probe.state["campaign.pause"])
    topics = [probe.state, probe.proposal, probe.verdict, probe.diagnostics, probe.alarms]
    assert "act-" not in repr([agent.output, topics])
    assert start_robogate("resume", "run").wait_for_exit() == 0
    assert agent.wait_for_exit() == 0
    result = Selection.read(tmp_path / "run").result()
    assert [c.verdict.decision for c in result.checkpoints] == ["GO", "NO_GO"]
    assert (tmp_path / "run/policy_hooks.log").read_text().count("loaded act-") == 2
    for name in ("hooks.log", "notifications.txt"):
        assert "act-" not in (tmp_path / "run" / name).read_text()
    assert not any(probe.go)
