"""Several policies on one set of workers."""

from typing import ClassVar

import pytest
from distributed import LocalCluster

from robogate_ros import Selection
from sim_bridge.executors.switching import open_switching_executors
from sim_bridge.runner import run_experiment
from tests.sim_bridge.threshold_simulator import ThresholdSimulator, build_threshold_spec

SPECS = [
    build_threshold_spec(f"poor-{number}", gate={"success_rate": 0.6, "max_trials": 60})
    for number in range(4)
]


class CountingSimulator(ThresholdSimulator):
    """Refuses to load beside another in its process. Each policy has its own success rate."""

    open_instances: ClassVar[set] = set()

    def __init__(self, spec):
        assert not self.open_instances
        self.open_instances.add(self)
        self.policy_name = spec.policy.name
        self.success_rate = 0.4 + 0.1 * int(self.policy_name[-1])

    def close(self):
        self.open_instances.remove(self)


def run_selection(directory, workers=1, scheduler=None, on_trial=None):
    with (
        Selection.open(directory, SPECS, seed=3, repeatable=True) as selection,
        open_switching_executors(
            SPECS, workers, scheduler, simulator_factory=CountingSimulator
        ) as executors,
    ):
        run_experiment(selection, executors, on_trial)
    assert selection.result().switches > 5
    return [list(campaign.trials) for campaign in selection.campaigns]


def test_trials_do_not_depend_on_the_workers(tmp_path):
    expected = run_selection(None)
    assert run_selection(None, workers=2) == expected
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        local_directory=str(tmp_path),
    ) as cluster:
        assert run_selection(None, scheduler=cluster.scheduler_address) == expected


def test_trials_do_not_depend_on_an_interruption_during_a_trial(tmp_path, monkeypatch):
    expected, run_trial = run_selection(None), CountingSimulator.run_trial
    seeds = set()

    def interrupt_some_trials(self, conditions, seed):
        if seed % 4 == 0 and seed not in seeds:
            seeds.add(seed)
            raise KeyboardInterrupt
        return run_trial(self, conditions, seed)

    monkeypatch.setattr(CountingSimulator, "run_trial", interrupt_some_trials)
    for _ in range(sum(trial.seed % 4 == 0 for trials in expected for trial in trials)):
        with pytest.raises(KeyboardInterrupt):
            run_selection(tmp_path)
    assert len(seeds) > 3 and run_selection(tmp_path) == expected
