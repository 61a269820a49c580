"""An executor on a Dask cluster, whose workers need this package and the policy's files."""

import logging
import pickle
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker
from distributed.utils import silence_logging_cmgr

from robogate_ros.domain.errors import BadInput
from robogate_ros.version import __version__
from sim_bridge.bench import Job, JobRunner
from sim_bridge.executors.executor import Executor, JobFuture, build_crash_result
from sim_bridge.executors.worker_config import JobRunnerConfig
from sim_bridge.simulator import TrialResult

T = TypeVar("T")

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 30  # for the first worker to join
JOBS_PER_THREAD = 8  # more than for local workers, to cover the scheduler's round trips
THREAD_RECOUNT_INTERVAL = 200  # submissions, since workers join and leave
MAX_CACHED_RUNS = 8  # on one worker: a killed client cannot release its run


class DaskExecutor(Executor):
    """Submits jobs to a Dask scheduler, which reassigns those of a lost worker."""

    def __init__(self, config: JobRunnerConfig, address: str) -> None:
        """Connect to the scheduler at `address`. Workers build their simulators from `config`."""
        self._address = address
        self._run_id = uuid.uuid4().hex
        self._pickled_config = pickle.dumps(config)
        self._submission_counter = count()
        self._thread_count = 1
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise

    @property
    def queue_depth(self) -> int:
        """Number of outstanding jobs that keeps every worker thread busy."""
        return JOBS_PER_THREAD * max(1, self._thread_count)

    def submit_job(self, job: Job) -> JobFuture:
        """Send `job` to the scheduler."""
        return _DaskJobFuture(self._submit_call("run_job", job), self._address)

    def call_simulator(self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(simulator, *arguments)`, evaluated on one worker."""
        future = self._submit_call("call_simulator", function, *arguments)
        try:
            return _wait_for_future(future, self._address)
        except KilledWorker:
            raise BadInput(
                "the simulator crashed Dask's workers outside a trial: see the workers' logs"
            ) from None

    def close(self) -> None:
        """Close this run's simulators on the workers, and disconnect."""
        with suppress(OSError):
            if self._client.status == "running":
                self._client.run(_release_run, self._run_id, on_error="ignore")
        with silence_logging_cmgr(logging.CRITICAL):  # a lost scheduler would log tracebacks
            self._client.close()

    def _submit_call(self, method: str, *arguments: object) -> Future:
        if next(self._submission_counter) % THREAD_RECOUNT_INTERVAL == 0:
            self._thread_count = sum(self._client.nthreads().values())
        return self._client.submit(
            _call_job_runner, self._run_id, self._pickled_config, method, *arguments, pure=False
        )

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except Exception:  # The type of this timeout differs between Dask releases.
            raise BadInput(
                f"the cluster has no workers: start some with `dask worker {self._address}`"
            ) from None
        for worker, version in self._client.run(_get_version, on_error="return").items():
            if version != __version__:
                raise BadInput(
                    f"worker {worker} needs robogate_ros {__version__}, but reports: {version}. "
                    "Install the same version on every worker"
                )


@dataclass(frozen=True)
class _DaskJobFuture:
    future: Future
    address: str

    def result(self) -> TrialResult:
        try:
            return _wait_for_future(self.future, self.address)
        except KilledWorker:
            return build_crash_result("it killed Dask's workers")


def _wait_for_future(future: Future, address: str) -> Any:
    """Return the task's result or raise its exception. A lost scheduler raises `BadInput`."""
    try:
        return future.result()
    except Exception as error:
        if isinstance(error, KilledWorker) or future.status == "error":
            raise
        raise BadInput(f"lost the Dask scheduler at {address}; run this again to resume") from None


# The rest runs on the workers, which keep their simulators between jobs. The keys are run ids,
# least recently used first. None marks a run that has been released.
_idle_runners: dict[str, list[JobRunner] | None] = {}
_lock = threading.Lock()


def _call_job_runner(run_id: str, pickled_config: bytes, method: str, *arguments: object) -> Any:
    with _lock:
        idle_runners = _idle_runners[run_id] = _idle_runners.pop(run_id, [])
        job_runner = idle_runners.pop() if idle_runners else None
        evicted = [_idle_runners.pop(old_id) for old_id in list(_idle_runners)[:-MAX_CACHED_RUNS]]
    for evicted_runners in evicted:
        _close_runners(evicted_runners)
    job_runner = job_runner or pickle.loads(pickled_config).build_job_runner()
    try:
        return getattr(job_runner, method)(*arguments)
    finally:
        with _lock:
            if (idle_runners := _idle_runners.get(run_id)) is not None:
                idle_runners.append(job_runner)
            else:
                job_runner.close()


def _release_run(run_id: str) -> None:
    with _lock:
        idle_runners, _idle_runners[run_id] = _idle_runners.get(run_id), None
    _close_runners(idle_runners)


def _close_runners(job_runners: list[JobRunner] | None) -> None:
    for job_runner in job_runners or ():
        job_runner.close()


def _get_version() -> str:
    return __version__
