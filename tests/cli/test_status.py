"""The commands that read a campaign or a spec."""

import csv
import io
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from robogate_ros import Campaign, Spec
from robogate_ros.cli.main import COMMANDS
from robogate_ros.domain.assessment import Assessment

CONDITIONS = {"mass": {"range": [0.1, 1]}, "=name": {"choices": ["=1+1", "[/b]"]}, "seed": -3}


def write_campaign(directory, outcomes, evidence="sim"):
    spec = Spec.from_dict({"conditions": CONDITIONS, "policy": "<act> [red]", "evidence": evidence})
    with Campaign.open(directory, spec, seed=0) as campaign:
        for success in outcomes:
            campaign.record(campaign.propose("certify").id, success)
    return directory


@pytest.mark.parametrize(
    ("outcomes", "decision", "exit_code"),
    [([True] * 44, "GO", 0), ([False] * 4, "NO_GO", 3), ([True], "UNDECIDED", 4)],
)
def test_status_exits_with_0_for_go_only(robogate, tmp_path, outcomes, decision, exit_code):
    write_campaign(tmp_path, outcomes)
    result = robogate("status", tmp_path, "--junit", tmp_path / "ci/gate.xml")
    assert (result.exit_code, result.stdout.split()[:2]) == (exit_code, [decision, "(sim)"])
    assert "<act> [red]" in result.stdout
    verdict = json.loads(robogate("status", tmp_path, "--json").stdout)
    assert (verdict["decision"], verdict["criteria"][0]["trials"]) == (decision, len(outcomes))
    suite = ElementTree.parse(tmp_path / "ci/gate.xml").find("testsuite")
    assert (
        int(suite.get("failures")) == len(suite.findall("testcase/failure")) == 2 * (exit_code > 0)
    )


@pytest.mark.parametrize(("evidence", "exit_code"), [("sim", 4), ("hardware", 0)])
def test_status_can_require_hardware_evidence(robogate, tmp_path, evidence, exit_code):
    directory = write_campaign(tmp_path / "run", [True] * 44, evidence)
    result = robogate("status", directory, "--require", "hardware", "--json")
    assert result.exit_code == exit_code
    assert (json.loads(result.stdout)["decision"] == "GO") == (exit_code == 0)


def test_status_is_no_go_while_a_withdrawal_is_active(robogate, tmp_path):
    directory = write_campaign(tmp_path / "run", [True] * 44, "hardware")
    with Campaign.open_for_review(directory) as campaign:
        campaign.safety.withdraw_go("watch", "payload too heavy")
        result = robogate("status", directory, "--json")
        assert result.exit_code == 3
        assert "payload too heavy" in json.loads(result.stdout)["summary"]
        campaign.safety.clear_withdrawal("watch")
    assert robogate("status", directory).exit_code == 0


def test_export_escapes_formulas_and_keeps_numbers(robogate, tmp_path):
    write_campaign(tmp_path, [True] * 8)
    with Campaign.open(tmp_path, Campaign.read(tmp_path).spec) as campaign:
        uncertain, skipped, _ = campaign.propose_batch(3, "certify")
        assessment = Assessment("success", needs_label=True, measures={"mass": 0.5})
        campaign.record(uncertain.id, False, "drop", assessment=assessment, achieved={"mass": 0.4})
        campaign.skip(skipped.id, "@home\r=2")
    rows = list(csv.DictReader(io.StringIO(robogate("export", tmp_path).stdout)))
    assert {row["'=name"] for row in rows} == {"'=1+1", "[/b]"}
    assert [row["outcome"] for row in rows] == ["success"] * 8 + ["failure", "void"]
    expected = {"mass": "0.4", "measured_mass": "0.5", "condition_seed": "-3", "purpose": "certify"}
    expected |= {"failure_mode": "drop", "monitor_outcome": "success", "needs_label": "true"}
    assert expected.items() <= rows[8].items()
    assert rows[9]["note"] == "'@home\n=2"
    assert len(json.loads(robogate("export", tmp_path, "--json").stdout)) == 10


def test_label_sets_a_missing_outcome_and_corrects_only_with_a_reason(robogate, tmp_path):
    directory = write_campaign(tmp_path / "run", [True] * 43 + [None], "hardware")
    assert robogate("label", directory, 44, "success").stdout.startswith("GO")
    refused = robogate("label", directory, 1, "failure")
    assert (refused.exit_code, "needs a reason" in refused.stderr) == (2, True)
    assert robogate("label", directory, 1, "void", "--mode", "stop", "--reason", "x").exit_code == 2
    robogate("report", directory)
    robogate("label", directory, 1, "failure", "--mode", "drop", "--reason", "seen on video")
    verdict = Campaign.read(directory).verdict()
    assert (verdict.decision, verdict.counts.relabelled) == ("UNDECIDED", 1)
    assert "UNDECIDED" in (directory / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ((1, "failure", "--mode", "dorp"), "unknown failure mode 'dorp'"),
        ((1, "void", "--mode", "stop"), "only a failure"),
        ((1, "success", "--mode", "drop"), "a success cannot"),
        ((2, "success"), "has not been run"),
    ],
)
def test_label_refuses_an_invalid_label(robogate, tmp_path, arguments, expected_message):
    directory = write_campaign(tmp_path / "run", [None], "hardware")
    with Campaign.open(directory, Campaign.read(directory).spec) as campaign:
        campaign.propose("certify")
    result = robogate("label", directory, *arguments)
    assert (result.exit_code, expected_message in result.stderr) == (2, True)
    assert Campaign.read(directory).trials == campaign.trials


@pytest.mark.parametrize("options", [(), ("--robot", "fr3", "--task", "insert", "--hardware")])
def test_init_writes_a_spec_that_plan_accepts_and_never_overwrites(robogate, tmp_path, options):
    path = tmp_path / "cell.yaml"
    assert robogate("init", path, *options).exit_code == 0
    assert Spec.load(path).evidence == ("hardware" if options else "sim")
    plan = json.loads(robogate("plan", path, "--rate", 1, "--json").stdout)
    assert plan["smallest_budget"] == plan["forecasts"][0]["mean_trials"] == 44
    assert "GO takes at least 44" in robogate("plan", path).stdout
    path.write_text("conditions: {mass: {rnage: [0, 1]}}")
    assert robogate("init", path).exit_code == 2
    refused = robogate("plan", path)
    assert refused.exit_code == 2
    assert "conditions.mass: unknown key 'rnage'" in refused.stderr


@pytest.mark.parametrize("command", ["status", "export", "report", "stauts"])
def test_wrong_directory_or_command_exits_with_2_and_creates_nothing(robogate, tmp_path, command):
    assert robogate(command, tmp_path / "absent").exit_code == 2
    assert not (tmp_path / "absent").exists()


WITHOUT_EXTRAS_SCRIPT = """
import sys
for name in "rclpy pybullet pyarrow h5py distributed zmq websockets msgpack av".split():
    sys.modules[name] = None
import robogate_ros
from robogate_ros.cli.main import COMMANDS, main
main(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
robogate_ros.Campaign, robogate_ros.RiskModel, robogate_ros.offline.ci_mse
del sys.modules["pybullet"]
for command in COMMANDS:
    main([command, "--help"], prog_name="robogate", standalone_mode=False)
"""


def test_package_and_help_pages_work_without_optional_dependencies():
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS_SCRIPT], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert all(f"Usage: robogate {command} " in result.stdout for command in COMMANDS)
