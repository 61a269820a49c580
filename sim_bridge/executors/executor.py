"""The interface of an executor."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from operator import methodcaller
from typing import Protocol, TypeVar

from robogate_ros.domain.spec import Spec
from sim_bridge.bench import Job
from sim_bridge.simulator import TrialResult, require_simulated_evidence

T = TypeVar("T")


class JobFuture(Protocol):
    """A submitted job. `concurrent.futures.Future` satisfies this protocol."""

    def result(self) -> TrialResult:
        """Wait for the job, and return its result."""


class Executor(ABC):
    """Runs jobs. A result depends only on its job, never on the worker or on earlier jobs."""

    @property
    @abstractmethod
    def queue_depth(self) -> int:
        """Number of outstanding jobs that keeps every worker busy."""

    @abstractmethod
    def submit_job(self, job: Job) -> JobFuture:
        """Queue `job`, without waiting for it."""

    @abstractmethod
    def call_simulator(self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(simulator, *arguments)`, evaluated in one worker.

        Args:
            function: A picklable callable, which must not change the simulator's state.
            *arguments: Its further picklable arguments.
        """

    @abstractmethod
    def close(self) -> None:
        """Stop the workers, and abandon the outstanding jobs."""

    def validate_spec(self, spec: Spec) -> list[str]:
        """Check that the simulator can run `spec`, and return the conditions that it ignores."""
        require_simulated_evidence(spec)
        return self.call_simulator(methodcaller("validate_spec", spec))

    def map(self, jobs: Iterable[Job]) -> Iterator[TrialResult]:
        """Yield the results of `jobs` in order, reading at most `queue_depth` jobs ahead."""
        futures: deque[JobFuture] = deque()
        for job in jobs:
            futures.append(self.submit_job(job))
            if len(futures) >= self.queue_depth:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()


def build_crash_result(cause: str) -> TrialResult:
    """Return the void result of a job that crashed its worker on every attempt, by `cause`."""
    return TrialResult(None, cause=f"the simulator crashed on every attempt at this trial: {cause}")
