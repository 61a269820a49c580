"""The batch driver's schedule, on a formula in place of physics so that runs can be long."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from robogate_ros import Campaign, Comparison, Refused, Spec
from robogate_ros.campaign.experiment import Experiment
from sim_bridge import runner
from sim_bridge.bench import Job
from sim_bridge.executors import open_executor
from sim_bridge.executors.local import InProcessExecutor
from sim_bridge.executors.worker_config import build_worker_config
from sim_bridge.runner import build_job, run_campaign, run_experiment
from tests.sim_bridge.threshold_simulator import (
    CONDITIONS,
    CRASH_Y,
    ThresholdSimulator,
    build_threshold_spec,
)

GATE_PARTS = {"low": {"where": {"y": [0, 0.2]}, "success_rate": 0.8}}
SIDES = ("baseline", "candidate")


class CountingExecutor(InProcessExecutor):
    """Reports any queue depth, and records which jobs were submitted and consumed."""

    def __init__(self, spec, queue_depth):
        super().__init__(build_worker_config(spec, ThresholdSimulator))
        self.queue_depth = queue_depth
        self.submitted_count, self.max_outstanding, self.consumed_jobs = 0, 0, []

    def submit_job(self, job):
        future = super().submit_job(job)
        self.submitted_count += 1
        outstanding_count = self.submitted_count - len(self.consumed_jobs)
        self.max_outstanding = max(self.max_outstanding, outstanding_count)
        return SimpleNamespace(result=lambda: self.consumed_jobs.append(job) or future.result())


class SimulatedKill(Exception):
    pass


class RoundRobinExperiment(Experiment):
    """Defines only the required members: three certify trials of each campaign, in turn."""

    def __init__(self, campaigns):
        self._campaigns = campaigns

    @property
    def campaigns(self):
        return self._campaigns

    @property
    def finished(self):
        return len(self.trial_ids) == 3 * len(self.campaigns)

    def propose(self, *, accept=False):
        trial_id = len(self.trial_ids) + 1
        self.reveal(trial_id)[0].propose("certify")
        return SimpleNamespace(id=trial_id)

    def reveal(self, trial_id):
        round_index, campaign_index = divmod(trial_id - 1, len(self.campaigns))
        return self.campaigns[campaign_index], round_index + 1


def build_spec(sampler, explore_count, **gate):
    return build_threshold_spec(explore={"trials": explore_count, "sampler": sampler}, gate=gate)


def run_with_depth(experiment, queue_depth):
    executors = [CountingExecutor(campaign.spec, queue_depth) for campaign in experiment.campaigns]
    run_experiment(experiment, executors)
    return executors


def kill_after_write(campaign):
    commit_records = campaign.state.commit_records

    def commit_and_raise(*arguments):
        commit_records(*arguments)
        raise SimulatedKill

    campaign.state.commit_records = commit_and_raise


def run_three_ways(open_experiment, directory):
    """Run in `serial`, in `prefetched`, and in `killed` with a restart after every write."""
    for name, queue_depth in (("serial", 1), ("prefetched", 200)):
        with open_experiment(directory / name) as experiment:
            run_with_depth(experiment, queue_depth)
    restart_count = 0
    while True:
        restart_count += 1
        with open_experiment(directory / "killed") as experiment:
            for campaign in experiment.campaigns:
                kill_after_write(campaign)
            try:
                run_with_depth(experiment, restart_count % 9 + 1)
            except SimulatedKill:
                continue
            assert not any(campaign.pending for campaign in experiment.campaigns)
            return [directory / name for name in ("serial", "prefetched", "killed")]


@pytest.mark.parametrize(
    ("sampler", "explore_count", "parts"),
    [("adaptive", 22, {}), ("two_stage", 70, GATE_PARTS), ("lhs", 9, {}), ("lhs", 0, {})],
)
def test_campaign_records_are_independent_of_queue_depth_and_kills(
    sampler, explore_count, parts, tmp_path, read_trial_records
):
    spec = build_spec(sampler, explore_count, success_rate=0.8, parts=parts)
    directories = run_three_ways(
        lambda directory: Campaign.open(directory, spec, seed=1, repeatable=True), tmp_path
    )
    assert Campaign.read(directories[0]).verdict().decision == "GO"
    serial, prefetched, killed = map(read_trial_records, directories)
    assert serial == prefetched == killed


def test_comparison_records_are_independent_of_queue_depth_and_kills(tmp_path, read_trial_records):
    specs = build_threshold_spec("poor"), build_threshold_spec("good")
    directories = run_three_ways(
        lambda directory: Comparison.open(directory, *specs, seed=1, repeatable=True), tmp_path
    )
    campaigns = [Campaign.read(directories[0] / side) for side in SIDES]
    assert Comparison(*campaigns).result(regions=False).finding == "better"
    for side in SIDES:
        serial, prefetched, killed = (read_trial_records(path / side) for path in directories)
        assert serial == prefetched == killed


@pytest.fixture
def training_count_as_reference(monkeypatch):
    """Replaces each nominal model with the number of trials that it may learn from."""

    def get_training_count(campaign, first):
        assert len(campaign.trials) >= first
        assert not any(trial.is_pending for trial in campaign.trials[:first])
        return first or None

    monkeypatch.setattr(runner, "reference_for", get_training_count)


@pytest.mark.usefixtures("training_count_as_reference")
def test_job_reference_learns_only_from_trials_that_ended_before_submission():
    with Campaign.open(None, build_spec("lhs", 300, success_rate=0.95), seed=1) as campaign:
        (executor,) = run_with_depth(campaign, 50)
    assert executor.consumed_jobs == [build_job(campaign, trial) for trial in campaign.trials]
    assert {job.reference for job in executor.consumed_jobs} >= {None, 64, 128, 256, 300, 364}


@pytest.mark.usefixtures("training_count_as_reference")
def test_comparison_prefetches_both_sides_with_their_own_references():
    spec = build_spec("lhs", 0, max_trials=150)
    with Comparison.open(None, spec, spec, seed=1) as comparison:
        executors = run_with_depth(comparison, 16)
    for campaign, executor in zip(comparison.campaigns, executors, strict=True):
        assert executor.consumed_jobs == [build_job(campaign, trial) for trial in campaign.trials]
        assert {job.reference for job in executor.consumed_jobs} == {None, 64, 128}
        assert executor.max_outstanding >= 8


def test_prefetch_fills_queue_and_wastes_less_than_its_depth():
    with Campaign.open(None, build_spec("lhs", 0), seed=1) as campaign:
        (executor,) = run_with_depth(campaign, 16)
    assert executor.max_outstanding == 16
    assert executor.submitted_count - len(campaign.trials) < 16


def test_map_keeps_order_and_reads_jobs_lazily():
    executor = CountingExecutor(build_threshold_spec(), 4)
    jobs = (Job({"x": 0.0, "y": 0.0}, seed) for seed in range(30))
    assert len(list(executor.map(jobs))) == 30
    assert [job.seed for job in executor.consumed_jobs] == list(range(30))
    assert executor.max_outstanding == 4


def test_run_experiment_drives_user_defined_experiment():
    spec = build_threshold_spec(conditions=CONDITIONS | {"lighting": {"range": [0, 1]}})
    with ExitStack() as stack:
        campaigns = [stack.enter_context(Campaign.open(None, spec, seed=seed)) for seed in range(3)]
        executors = run_with_depth(RoundRobinExperiment(campaigns), 8)
    for campaign, executor in zip(campaigns, executors, strict=True):
        assert [job.seed for job in executor.consumed_jobs] == [t.seed for t in campaign.trials]
        assert [trial.source for trial in campaign.trials] == ["simulator"] * 3
        assert campaign.verdict().no_effect == ("lighting",)


def test_run_experiment_requires_one_executor_for_each_campaign():
    spec = build_threshold_spec()
    with (
        Comparison.open(None, spec, spec) as comparison,
        pytest.raises(ValueError, match=r"expected 2 executors.*got 1"),
    ):
        run_experiment(comparison, [CountingExecutor(spec, 1)])


def test_run_campaign_refuses_hardware_campaign():
    spec = build_threshold_spec()
    with Campaign.open(None, spec, evidence="hardware") as campaign:
        with pytest.raises(Refused, match="simulated evidence only"):
            run_campaign(campaign, CountingExecutor(spec, 1))
        assert not campaign.trials


def test_run_campaign_refuses_limits_that_simulator_cannot_measure():
    spec = build_threshold_spec(limits={"force": 30}, explore={"trials": 0})
    with Campaign.open(None, spec, seed=1) as campaign:
        with pytest.raises(Refused, match="no signals"):
            run_campaign(campaign, CountingExecutor(spec, 1))
        assert not any(trial.success for trial in campaign.trials)


def test_comparison_voids_trials_that_crash_their_workers(monkeypatch):
    monkeypatch.setattr("sim_bridge.executors.local.MAX_ATTEMPTS", 1)
    gate = {"success_rate": 0.5, "max_trials": 12}
    specs = [build_threshold_spec(name, gate=gate) for name in ("good", "crashing")]
    with (
        open_executor(specs[0], simulator_factory=ThresholdSimulator) as baseline_executor,
        open_executor(specs[1], 2, simulator_factory=ThresholdSimulator) as candidate_executor,
        Comparison.open(None, *specs, seed=2) as comparison,
    ):
        run_experiment(comparison, [baseline_executor, candidate_executor])
    trials = comparison.candidate.trials
    is_crash = [trial.conditions["y"] > CRASH_Y for trial in trials]
    assert [trial.outcome == "void" for trial in trials] == is_crash
    assert comparison.result(regions=False).unknown == sum(is_crash) > 0


def test_comparison_on_pybullet_learns_nominal_model(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "MIN_TRAINING_TRIALS", 32)
    keys = {"explore": {"trials": 0}, "gate": {"success_rate": 0.5, "max_trials": 33}}
    spec = Spec.from_dict({"conditions": {"mass": {"range": [0.2, 0.4]}}, **keys})
    with (
        open_executor(spec) as executor,
        Comparison.open(tmp_path, spec, spec, seed=1) as comparison,
    ):
        run_experiment(comparison, [executor, executor])
    assert all((tmp_path / side / "reference.json").is_file() for side in SIDES)
