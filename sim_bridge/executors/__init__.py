"""Executors run jobs: in this process, in local worker processes, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from threadpoolctl import threadpool_limits

from robogate_ros.domain.errors import BadInput, require_extra
from robogate_ros.domain.spec import Spec
from sim_bridge.executors.executor import Executor
from sim_bridge.executors.local import InProcessExecutor, LocalPoolExecutor
from sim_bridge.executors.worker_config import JobRunnerConfig, build_worker_config
from sim_bridge.simulator import SimulatorFactory


@contextmanager
def open_executor(
    spec: Spec,
    workers: int = 1,
    scheduler: str | None = None,
    *,
    simulator_factory: SimulatorFactory | None = None,
) -> Iterator[Executor]:
    """Start an executor whose simulator has loaded its policy and accepted the spec.

    Args:
        spec: The spec whose policy runs.
        workers: Number of local worker processes. With 1, jobs run in this process.
        scheduler: Address of a Dask scheduler, in place of `workers`.
        simulator_factory: Builds a `Simulator` from the spec, once in each worker. For more than
            one worker it must be picklable and importable. The default is PyBullet.

    Raises:
        BadInput: The spec cannot run, its policy cannot be loaded, or no worker starts.
    """
    validate_worker_options(workers, scheduler, simulator_factory)
    with threadpool_limits(1):
        config = build_worker_config(spec, simulator_factory)
    with start_workers(config, workers, scheduler) as executor:
        executor.validate_spec(spec)
        yield executor


def validate_worker_options(
    workers: int, scheduler: str | None, simulator_factory: SimulatorFactory | None
) -> None:
    """Raise `BadInput` unless `workers`, `scheduler` and `simulator_factory` can be combined."""
    if scheduler and workers != 1:
        raise BadInput("give --workers or --scheduler, not both: a cluster has its own workers")
    if (scheduler or workers != 1) and getattr(simulator_factory, "__module__", "") == "__main__":
        raise BadInput(
            "simulator_factory is defined in __main__, which a worker cannot import: "
            "move it to a module, or pass workers=1"
        )


@contextmanager
def start_workers(
    config: JobRunnerConfig, workers: int, scheduler: str | None
) -> Iterator[Executor]:
    """Yield an executor for `config`, with `workers` or `scheduler` as in `open_executor`."""
    with threadpool_limits(1):
        executor: Executor
        if scheduler:
            with require_extra("dask"):
                from sim_bridge.executors.cluster import DaskExecutor
            executor = DaskExecutor(config, scheduler)
        elif workers == 1:
            executor = InProcessExecutor(config)
        else:
            executor = LocalPoolExecutor(config, workers)
        # The second limit covers the native libraries that the simulator has just loaded.
        with closing(executor), threadpool_limits(1):
            yield executor
