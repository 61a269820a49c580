"""One set of workers for several policies. Each worker holds only the policy that it last ran."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from threadpoolctl import threadpool_limits

from robogate_ros.domain.spec import Spec
from sim_bridge.bench import Bench, Job, JobRunner
from sim_bridge.executors import start_workers, validate_worker_options
from sim_bridge.executors.executor import Executor, JobFuture
from sim_bridge.executors.worker_config import WorkerConfig, build_worker_config
from sim_bridge.simulator import SimulatorFactory, TrialResult

T = TypeVar("T")


@contextmanager
def open_switching_executors(
    specs: Sequence[Spec],
    workers: int = 1,
    scheduler: str | None = None,
    *,
    simulator_factory: SimulatorFactory | None = None,
) -> Iterator[list["PolicyExecutor"]]:
    """Yield an executor for each of `specs`, which differ only in `policy`. None is loaded yet.

    `workers`, `scheduler` and `simulator_factory` are as in `open_executor`.
    """
    validate_worker_options(workers, scheduler, simulator_factory)
    # With `Bench` as the factory, only the workers load the weights of a clone.
    configs = [
        build_worker_config(spec, simulator_factory or (Bench if spec.policy.weights else None))
        for spec in specs
    ]
    with start_workers(_SwitchingConfig(), workers, scheduler) as executor:
        shared_workers = _SharedWorkers(executor)
        yield [PolicyExecutor(shared_workers, _IndexedConfig(*pair)) for pair in enumerate(configs)]


@dataclass(frozen=True)
class _IndexedConfig:
    index: int
    config: WorkerConfig


@dataclass(frozen=True, kw_only=True)
class _PolicyJob(Job):
    policy: _IndexedConfig


class _SharedWorkers:
    """Keeps only the jobs of the policy in use queued, so that a switch does not wait for others.

    Attributes:
        ignored_names: The conditions that the simulator ignores, once any policy has loaded.
    """

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.ignored_names: list[str] | None = None
        self._active_index: int | None = None
        self._submission_counter = count()
        self._futures: WeakValueDictionary[int, _PolicyJobFuture] = WeakValueDictionary()

    def submit_job(self, job: _PolicyJob) -> JobFuture:
        self.activate_policy(job.policy.index)
        self._futures[next(self._submission_counter)] = future = _PolicyJobFuture(self, job)
        return future

    def activate_policy(self, index: int) -> None:
        if index == self._active_index:
            return
        self._active_index = index
        for future in list(self._futures.values()):
            if isinstance(inner := future.inner, Future):  # Only a local pool's can be cancelled.
                if future.job.policy.index != index:
                    inner.cancel()
                elif inner.cancelled():
                    future.inner = self.executor.submit_job(future.job)


class _PolicyJobFuture:
    def __init__(self, shared_workers: _SharedWorkers, job: _PolicyJob) -> None:
        self._shared_workers, self.job = shared_workers, job
        self.inner = shared_workers.executor.submit_job(job)

    def result(self) -> TrialResult:
        self._shared_workers.activate_policy(self.job.policy.index)
        return self.inner.result()


class PolicyExecutor(Executor):
    """Runs the jobs of `policy` on `shared_workers`. See `open_switching_executors`."""

    def __init__(self, shared_workers: _SharedWorkers, policy: _IndexedConfig) -> None:
        self._shared_workers, self._policy = shared_workers, policy

    @property
    def queue_depth(self) -> int:
        """Number of outstanding jobs that keeps every worker busy."""
        return self._shared_workers.executor.queue_depth

    def submit_job(self, job: Job) -> JobFuture:
        """Queue `job`. The worker that takes it first loads the policy, if it holds another."""
        return self._shared_workers.submit_job(_PolicyJob(**vars(job), policy=self._policy))

    def call_simulator(self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(simulator, *arguments)`, evaluated in one worker with this policy."""
        return self._shared_workers.executor.call_simulator(function, self._policy, *arguments)

    def load_policy(self) -> list[str]:
        """Load the policy in one worker, and return the conditions that the simulator ignores.

        Raises:
            BadInput: The policy cannot be loaded, or the simulator cannot run its spec.
        """
        self._shared_workers.ignored_names = super().validate_spec(self._policy.config.spec)
        return self._shared_workers.ignored_names

    def validate_spec(self, spec: Spec) -> list[str]:
        """Return the conditions of `spec` that are ignored, which are those of every policy."""
        ignored_names = self._shared_workers.ignored_names
        return self.load_policy() if ignored_names is None else ignored_names

    def close(self) -> None:
        """Do nothing: `open_switching_executors` stops the workers."""


class _SwitchingConfig:
    def build_job_runner(self) -> JobRunner:
        return _SwitchingJobRunner()


class _SwitchingJobRunner(JobRunner):
    """The worker's side. Each call names its policy: in the job, or as the first argument."""

    def __init__(self) -> None:
        self._loaded: tuple[int, JobRunner] | None = None

    def run_job(self, job: Job) -> TrialResult:
        assert isinstance(job, _PolicyJob)
        return self._load_policy(job.policy).run_job(job)

    def call_simulator(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._load_policy(arguments[0]).call_simulator(function, *arguments[1:])

    def close(self) -> None:
        loaded, self._loaded = self._loaded, None
        if loaded:
            loaded[1].close()

    def _load_policy(self, policy: _IndexedConfig) -> JobRunner:
        if self._loaded is None or self._loaded[0] != policy.index:
            self.close()  # First, since two policies may not fit in memory together.
            self._loaded = policy.index, policy.config.build_job_runner()
            threadpool_limits(1)  # for the native libraries that it has just loaded
        return self._loaded[1]
