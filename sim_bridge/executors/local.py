"""Executors on this computer."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from queue import SimpleQueue
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from robogate_ros.domain.errors import BadInput
from robogate_ros.system.worker import WorkerDied, WorkerProcess, serve_object
from sim_bridge.bench import Job, JobRunner
from sim_bridge.executors.executor import Executor, JobFuture, build_crash_result
from sim_bridge.executors.worker_config import JobRunnerConfig
from sim_bridge.simulator import TrialResult

T = TypeVar("T")

JOBS_PER_WORKER = 4  # results are consumed in order, and trials differ severalfold in duration
MAX_ATTEMPTS = 3  # to start a worker, or to complete a call


class InProcessExecutor(Executor):
    """Runs a job in this process, when its result is first requested."""

    queue_depth = 1

    def __init__(self, config: JobRunnerConfig) -> None:
        """Build the simulator from `config`."""
        self._job_runner = config.build_job_runner()

    def submit_job(self, job: Job) -> JobFuture:
        """Defer `job` until its result is requested."""
        return _DeferredJob(self._job_runner, job)

    def call_simulator(self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(simulator, *arguments)`."""
        return self._job_runner.call_simulator(function, *arguments)

    def close(self) -> None:
        """Close the simulator."""
        self._job_runner.close()


@dataclass
class _DeferredJob:
    job_runner: JobRunner
    job: Job

    def result(self) -> TrialResult:
        return self._cached_result

    @cached_property
    def _cached_result(self) -> TrialResult:
        return self.job_runner.run_job(self.job)


class LocalPoolExecutor(Executor):
    """A pool of worker processes. One that dies is replaced, and its job is run again."""

    def __init__(self, config: JobRunnerConfig, worker_count: int) -> None:
        """Start `worker_count` workers from `config`, and wait until all are ready."""
        self._thread_pool = ThreadPoolExecutor(worker_count)
        self._workers = [_RestartingWorker(config) for _ in range(worker_count)]
        self._idle_workers: SimpleQueue[_RestartingWorker] = SimpleQueue()
        try:
            list(self._thread_pool.map(_RestartingWorker.ensure_running, self._workers))
        except BaseException:
            self.close()
            raise
        for worker in self._workers:
            self._idle_workers.put(worker)

    @property
    def queue_depth(self) -> int:
        """Number of outstanding jobs that keeps every worker busy."""
        return JOBS_PER_WORKER * len(self._workers)

    def submit_job(self, job: Job) -> Future[TrialResult]:
        """Queue `job` for the next idle worker."""
        return self._thread_pool.submit(self._run_job, job)

    def call_simulator(self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(simulator, *arguments)`, evaluated in the next idle worker."""
        try:
            return self._call_idle_worker("call_simulator", function, *arguments)
        except WorkerDied as error:
            raise BadInput(f"the simulator crashed outside a trial: {error}") from None

    def close(self) -> None:
        """Kill the workers, and abandon the outstanding jobs."""
        self._thread_pool.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.cancel_calls()
        self._thread_pool.shutdown()
        for worker in self._workers:
            worker.close()

    def _run_job(self, job: Job) -> TrialResult:
        try:
            return self._call_idle_worker("run_job", job)
        except WorkerDied as error:
            return build_crash_result(str(error))

    def _call_idle_worker(self, method: str, *arguments: object) -> Any:
        worker = self._idle_workers.get()
        try:
            return worker.call_with_retries(method, *arguments)
        finally:
            self._idle_workers.put(worker)


class _RestartingWorker:
    """One slot of the pool: a `JobRunner` in a process that is restarted when it dies."""

    def __init__(self, config: JobRunnerConfig) -> None:
        self._config = config
        self._lock = threading.Lock()  # ensures that no process starts after `cancel_calls`
        self._is_cancelled = False
        self._process: WorkerProcess | None = None

    def call_with_retries(self, method: str, *arguments: object) -> Any:
        """Call a `JobRunner` method. Raises `WorkerDied` after `MAX_ATTEMPTS` crashes."""
        for _ in range(MAX_ATTEMPTS):
            try:
                return self.ensure_running().call_method(method, *arguments)
            except WorkerDied as error:
                self._process, cause = None, str(error)
        raise WorkerDied(cause)

    def ensure_running(self) -> WorkerProcess:
        """Return the process, after starting it and waiting for its simulator if necessary."""
        cause = "the executor was closed"
        for _ in range(MAX_ATTEMPTS):
            with self._lock:
                if self._process:
                    return self._process
                if self._is_cancelled:
                    break
                process = WorkerProcess(serve_object, _build_single_threaded_runner, self._config)
                self._process = process
            try:
                process.call_method("check_ready")
                return process
            except WorkerDied as error:
                self._process, cause = None, str(error)
            except Exception:
                self.close()
                raise
        raise BadInput(f"a worker could not start: {cause}. Try fewer --workers")

    def cancel_calls(self) -> None:
        """From any thread: kill the process, which ends a waiting call, and prevent restarts."""
        with self._lock:
            self._is_cancelled = True
            if process := self._process:
                process.kill()

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None


def _build_single_threaded_runner(config: JobRunnerConfig) -> JobRunner:
    job_runner = config.build_job_runner()
    threadpool_limits(1)
    return job_runner
