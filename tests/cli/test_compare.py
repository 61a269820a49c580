"""`robogate compare` in simulation, and at a cell without ROS."""

import json
import sys

import pytest
import yaml
from distributed import LocalCluster

from robogate_ros import Campaign

SIDES = ("baseline", "candidate")
HARDWARE_POLICIES = {"old": "act-40k", "new": "act-80k"}


def write_specs(directory, policies, **keys):
    for name, policy in policies.items():
        spec = {"policy": policy, "conditions": {"mass": {"range": [0.1, 0.3], "unit": "kg"}}}
        (directory / f"{name}.yaml").write_text(yaml.safe_dump(spec | keys))
    return [directory / f"{name}.yaml" for name in policies]


def read_trials(directory):
    return [list(Campaign.read(directory / side).trials) for side in SIDES]


@pytest.fixture
def simulated_specs(tmp_path):
    (tmp_path / "broken.py").write_text(
        "class Broken:\n"
        "    def reset(self, *_): pass\n"
        "    def act(self, observation): raise RuntimeError('no weights')\n"
    )
    return write_specs(tmp_path, {"old": "scripted", "new": "broken.py:Broken"})


@pytest.fixture
def hardware_arguments(tmp_path):
    """The arguments of a comparison whose switch command logs to `loaded.txt`."""
    specs = write_specs(tmp_path, HARDWARE_POLICIES, evidence="hardware")
    script = tmp_path / "switch.py"
    script.write_text(
        "import sys\nprint(sys.argv[2])\nprint(sys.argv[2], file=open(sys.argv[1], 'a'))\n"
    )
    switch = f"{sys.executable} {script} {tmp_path / 'loaded.txt'}"
    return "compare", *specs, "--out", tmp_path / "out", "--switch", switch


def test_simulated_comparison_runs_and_its_directories_can_be_compared(
    robogate, simulated_specs, tmp_path
):
    process = robogate("compare", *simulated_specs, "--out", tmp_path / "out", "--json")
    result = json.loads(process.stdout)
    assert (process.exit_code, result["finding"], result["only_baseline"]) == (3, "worse", 5)
    assert (tmp_path / "out/report.html").is_file()
    swapped = robogate("compare", tmp_path / "out/candidate", tmp_path / "out/baseline")
    assert (swapped.exit_code, swapped.stdout.split()[0]) == (0, "BETTER")


def test_simulated_comparison_is_the_same_with_workers_and_on_dask(
    robogate, simulated_specs, tmp_path
):
    def run_comparison(name, *options):
        process = robogate(
            "compare", *simulated_specs, "--out", tmp_path / name, "--seed", 4, "--json", *options
        )
        return json.loads(process.stdout), read_trials(tmp_path / name)

    expected = run_comparison("serial")
    assert run_comparison("workers", "--workers", 2) == expected
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        local_directory=str(tmp_path / "dask_scratch"),
    ) as cluster:
        assert run_comparison("dask", "--scheduler", cluster.scheduler_address) == expected


def test_hardware_comparison_never_shows_which_policy_runs(robogate, hardware_arguments, tmp_path):
    assert robogate(*hardware_arguments[:-2]).exit_code == 2
    process = robogate(*hardware_arguments, input="\nsuccess\n\ndrop\n" * 3)
    assert "set up mass 0." in process.output
    assert "act-" not in process.output
    loaded_names = (tmp_path / "loaded.txt").read_text().split()[:6]
    for side in SIDES:
        campaign = Campaign.read(tmp_path / "out" / side)
        name = campaign.spec.policy.name
        expected = [index % 2 == 0 for index in range(6) if loaded_names[index] == name]
        assert [trial.success for trial in campaign.trials[:3]] == expected
        assert campaign.assessment(1) is None, "without limits, no signals are read"


def test_hardware_comparison_resumes_and_prints_its_result_at_the_end(robogate, tmp_path):
    gate = {"success_rate": 0.5, "confidence": 0.6, "max_trials": 2}
    specs = write_specs(tmp_path, HARDWARE_POLICIES, evidence="hardware", gate=gate)
    arguments = ("compare", *specs, "--out", tmp_path / "out", "--switch", "true", "--json")
    declined = robogate(*arguments, input="\nsuccess\nn\n")
    assert (declined.exit_code, declined.stdout) == (1, "")
    process = robogate(*arguments, input="\nvoid\nno object\n" + "\nsuccess\n" * 2)
    assert process.stderr.startswith("Trial 2: set up")
    result = json.loads(process.stdout)
    assert (process.exit_code, result["pairs"], result["unknown"]) == (4, 2, 1)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--switch", "true", "--workers", 2), "apply to the simulator"),
        (("--agent",), "add --switch"),
        (("--switch", "false"), "--switch failed with exit code 1"),
    ],
)
def test_invalid_hardware_options_exit_with_2(
    robogate, hardware_arguments, options, expected_message
):
    process = robogate(*hardware_arguments[:-2], *options)
    assert process.exit_code == 2 and expected_message in process.output


def test_switch_requires_distinct_names_and_equal_limits(robogate, tmp_path):
    old, new = write_specs(tmp_path, HARDWARE_POLICIES, evidence="hardware")
    options = ("--out", tmp_path / "out", "--switch", "true")
    assert "make them distinct" in robogate("compare", old, old, *options).output
    write_specs(tmp_path, {"new": "act-80k"}, evidence="hardware", limits={"force": 60})
    assert "make them equal" in robogate("compare", old, new, *options).output


def test_hooks_in_the_specs_replace_switch_and_pause_until_the_operator_resumes(robogate, tmp_path):
    (tmp_path / "load.sh").write_text(
        'mkdir paused && echo \'{"pause": true}\'; echo "$1" >> loaded'
    )
    keys = {
        "evidence": "hardware",
        "gate": {"success_rate": 0.2, "confidence": 0.6, "max_trials": 1},
    }
    specs = write_specs(tmp_path, HARDWARE_POLICIES, hooks={"load_policy": "sh load.sh"}, **keys)
    process = robogate(
        "compare", *specs, "--out", tmp_path / "out", input="y\n" + "\nsuccess\n" * 2
    )
    assert process.exit_code == 4 and "Resume?" in process.stderr and "act-" not in process.stderr
    first_name, *loaded_names = (tmp_path / "loaded").read_text().split()
    assert loaded_names[0] == first_name and set(loaded_names) == set(HARDWARE_POLICIES.values())
