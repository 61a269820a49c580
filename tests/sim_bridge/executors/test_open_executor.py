import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import LocalCluster

from robogate_ros import BadInput, Campaign, Refused, Spec
from sim_bridge.bench import Job
from sim_bridge.executors import open_executor
from sim_bridge.executors.worker_config import build_worker_config
from sim_bridge.runner import run_campaign
from tests.sim_bridge.threshold_simulator import ThresholdSimulator, build_threshold_spec
from tests.system.polling import has_exited

WORKER_KILLING_POLICY = """
import os, signal
from sim_bridge.expert import ScriptedExpert

class WorkerKiller(ScriptedExpert):
    def reset(self, seed):
        if seed == 13:
            os.kill(os.getppid(), signal.SIGKILL)
"""
# A module that raises on import hides PyBullet from the script and from its workers.
SCRIPT_WITHOUT_PYBULLET = """
import sys
sys.path.insert(0, sys.argv[1])
import sim_bridge.executors.cluster, sim_bridge.suites.suite, sim_bridge.suites.sweep
from robogate_ros import Campaign
from sim_bridge.executors import open_executor
from sim_bridge.runner import run_campaign
from tests.sim_bridge.threshold_simulator import ThresholdSimulator, build_threshold_spec

spec = build_threshold_spec(explore={"trials": 0}, gate={"success_rate": 0.8})
for workers in (1, 2):
    with open_executor(spec, workers, simulator_factory=ThresholdSimulator) as executor:
        with Campaign.open(None, spec, seed=1) as campaign:
            run_campaign(campaign, executor)
            print(campaign.verdict().decision, [trial.success for trial in campaign.trials])
"""


def run_and_kill_worker(campaign, executor, worker):
    run_campaign(campaign, executor, lambda trial: trial.id == 3 and worker.kill())


def test_local_pool_replaces_killed_worker(reference_run, read_trial_records, tmp_path):
    spec, initial_children = Spec.load(reference_run.spec_path), set(psutil.Process().children())
    with (
        open_executor(spec, workers=2) as executor,
        Campaign.open(tmp_path, spec, seed=5, repeatable=True) as campaign,
    ):
        worker, _ = set(psutil.Process().children()) - initial_children
        run_and_kill_worker(campaign, executor, worker)
    assert read_trial_records(tmp_path) == read_trial_records(reference_run.directory)
    assert set(psutil.Process().children()) <= initial_children


def test_local_pool_voids_job_that_kills_its_workers(write_spec, monkeypatch):
    monkeypatch.setattr("sim_bridge.executors.local.MAX_ATTEMPTS", 1)
    spec_path = write_spec(policy="killer.py:WorkerKiller")
    (spec_path.parent / "killer.py").write_text(WORKER_KILLING_POLICY)
    with open_executor(Spec.load(spec_path), workers=2) as executor:
        crashed, completed = executor.map([Job({}, 13), Job({}, 1)])
    assert (crashed.success, completed.success) == (None, True)
    with Campaign.open(None, Spec.load(spec_path)) as campaign:
        crashed.store_outcome(campaign, campaign.propose("certify").id)
        assert "SIGKILL" in campaign.trials[0].note
        assert campaign.verdict().success.unknown == 1


def test_local_pool_forwards_construction_error_and_stops_workers():
    initial_children = set(psutil.Process().children())
    with (
        pytest.raises(KeyError, match="absent"),
        open_executor(build_threshold_spec("absent"), 2, simulator_factory=ThresholdSimulator),
    ):
        pass
    assert set(psutil.Process().children()) <= initial_children


def test_dask_cluster_survives_worker_loss_and_runs_any_simulator(
    reference_run, read_trial_records, tmp_path
):
    spec, loopback = Spec.load(reference_run.spec_path), "127.0.0.1"
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host=loopback,
        dashboard_address=f"{loopback}:0",
        worker_dashboard_address=f"{loopback}:0",
        local_directory=str(tmp_path / "dask"),
    ) as cluster:
        address = cluster.scheduler_address
        with open_executor(
            build_threshold_spec(), scheduler=address, simulator_factory=ThresholdSimulator
        ) as executor:
            results = executor.map(Job({"x": x, "y": 0}, 0) for x in (0.1, 0.9))
            assert [result.success for result in results] == [True, False]
        with (
            open_executor(spec, scheduler=address) as executor,
            Campaign.open(tmp_path / "run", spec, seed=5, repeatable=True) as campaign,
        ):
            worker = psutil.Process(cluster.workers[0].pid)
            run_and_kill_worker(campaign, executor, worker)
            assert has_exited(worker)
    assert read_trial_records(tmp_path / "run") == read_trial_records(reference_run.directory)


def test_custom_simulator_runs_without_pybullet_on_any_worker_count(tmp_path):
    (tmp_path / "pybullet.py").write_text("raise SystemExit('PyBullet was imported')")
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT_WITHOUT_PYBULLET, tmp_path],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (0, "")
    in_process, in_workers = process.stdout.splitlines()
    assert in_process.startswith("GO")
    assert in_process == in_workers


@pytest.mark.parametrize(
    ("evidence", "module", "options", "message"),
    [
        ("hardware", "simulators", {}, "simulated evidence only"),
        ("sim", "__main__", {"workers": 2}, "defined in __main__"),
        ("sim", "simulators", {"workers": 2, "scheduler": "unused"}, "not both"),
    ],
)
def test_open_executor_refuses_invalid_arguments(evidence, module, options, message):
    factory = type("Factory", (ThresholdSimulator,), {"__module__": module})
    spec = build_threshold_spec(evidence=evidence)
    with (
        pytest.raises(BadInput, match=message),
        open_executor(spec, simulator_factory=factory, **options),
    ):
        pass


def test_worker_config_refuses_changed_policy_files(tmp_path):
    weights_path = tmp_path / "weights.bin"
    weights_path.write_text("1")
    spec = build_threshold_spec({"name": "good", "files": [str(weights_path)]})
    config = build_worker_config(spec, ThresholdSimulator)
    weights_path.write_text("22")
    with pytest.raises(Refused, match=f"started with {config.policy_fingerprint[:12]}"):
        config.build_job_runner()
