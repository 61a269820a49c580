"""`robogate run` and `robogate replay`, on the PyBullet simulator."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from robogate_ros import BadInput, Campaign
from tests.system.polling import wait_for_exit, wait_until

HANGING_POLICY = """
import pathlib, time

class HangingPolicy:
    def act(self, observation):
        pathlib.Path("hanging").touch()
        time.sleep(3600)
"""


def count_recorded_trials(directory):
    with suppress(BadInput, OSError):
        return sum(not trial.is_pending for trial in Campaign.read(directory).trials)
    return 0


@contextmanager
def start_run_command(*arguments):
    command = [sys.executable, "-m", "robogate_ros", "run", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_run_outputs_verdict_boundary_and_report(reference_run):
    assert reference_run.result.exit_code == 0
    assert "GO (sim)" in reference_run.result.stdout
    assert "Failure boundary" in reference_run.result.stdout
    assert (reference_run.directory / "report.html").stat().st_size
    trials = Campaign.read(reference_run.directory).trials
    assert {trial.outcome for trial in trials} == {"success", "failure"}
    assert all(trial.monitor_outcome and trial.source == "stand-in" for trial in trials)


def test_run_on_finished_campaign_only_repeats_verdict(robogate, reference_run, read_trial_records):
    spec_path, directory = reference_run.spec_path, reference_run.directory
    records = read_trial_records(directory)
    output = json.loads(robogate("run", spec_path, "--out", directory, "--json").stdout)
    assert (output["decision"], output["seed"], output["findings"]["required"]) == ("GO", 5, 0.6)
    assert read_trial_records(directory) == records


def test_killed_run_leaves_no_worker_and_resumes_to_same_records(
    robogate, reference_run, read_trial_records, tmp_path
):
    spec_path = reference_run.spec_path
    with start_run_command(spec_path, "--out", tmp_path, "--seed", 5, "--workers", 2) as process:
        wait_until(lambda: count_recorded_trials(tmp_path) or process.poll())
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert len(workers) == 2
    wait_for_exit(workers)
    assert robogate("run", spec_path, "--out", tmp_path).exit_code == 0
    assert read_trial_records(tmp_path) == read_trial_records(reference_run.directory)


def test_sigint_stops_workers_and_their_hung_policies(write_spec, tmp_path):
    spec_path = write_spec(policy={"object": "hanging.py:HangingPolicy", "timeout": 3600})
    (spec_path.parent / "hanging.py").write_text(HANGING_POLICY)
    with start_run_command(spec_path, "--out", tmp_path, "--workers", 2) as process:
        wait_until(lambda: (spec_path.parent / "hanging").exists() or process.poll())
        descendants = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(100) == 130
        assert b"Traceback" not in process.stderr.read()
    assert len(descendants) == 4
    wait_for_exit(descendants)
    assert count_recorded_trials(tmp_path) == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"evidence": "hardware"}, "simulated evidence only"),
        ({"conditions": {"frictoin": {"range": [0.1, 1]}}}, "did you mean 'friction'"),
        ({"conditions": {"size": {"range": [20, 60]}}}, "conditions.size"),
        ({"conditions": {"obstacles": {"range": [0, 5]}}}, "integer: true"),
        ({"conditions": {"shape": {"choices": ["box", "cone"]}}}, "cylinder"),
    ],
)
def test_run_refuses_unsupported_spec_before_creating_directory(
    robogate, write_spec, tmp_path, overrides, message
):
    result = robogate("run", write_spec(**overrides), "--out", tmp_path / "run")
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (tmp_path / "run").exists()


def test_replay_reproduces_stored_trial(robogate, reference_run):
    directory = reference_run.directory
    campaign = Campaign.read(directory)
    failed_trial = next(trial for trial in campaign.trials if not trial.success)
    replay = json.loads(robogate("replay", directory, failed_trial.id, "--json").stdout)
    assert (replay["same_as_stored"], replay["cause"]) == (True, failed_trial.note)
    assert replay["monitor"]["measures"] == campaign.assessment(failed_trial.id).measures
    assert ", the same" in robogate("replay", directory, len(campaign.trials)).stdout
    assert robogate("replay", directory, 999).exit_code == 2


def test_run_reports_ignored_condition_as_untested(robogate, write_spec, tmp_path):
    conditions = {"mass": {"range": [0.2, 0.4]}, "mu": {"range": [0.0123, 1]}}
    spec_path = write_spec(conditions=conditions, explore={"trials": 0})
    result = robogate("run", spec_path, "--out", tmp_path, "--seed", 0)
    assert (result.exit_code, "no effect in the simulator: mu" in result.stderr) == (0, True)
    verdict = Campaign.read(tmp_path).verdict()
    assert verdict.no_effect == ("mu",) and verdict.summary.endswith("ignores it: mu.")
    report = (tmp_path / "report.html").read_text()
    assert "not tested: no effect" in report and "0.0123 to 1" not in report
