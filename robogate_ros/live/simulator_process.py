"""Runs the simulator's ROS node as a child process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from robogate_ros.system.termination import run_child_module


@contextmanager
def run_simulator_process(arguments: Sequence[object]) -> Iterator[Callable[[], None]]:
    """Run `robogate standin` with `arguments` until the block ends.

    Yields:
        A function that raises `ChildProcessError` if the simulator has exited.
    """
    with run_child_module("robogate_ros", ["standin", *arguments]) as process:

        def check_simulator() -> None:
            if (exit_code := process.poll()) is not None:
                raise ChildProcessError(
                    f"the simulator has exited with code {exit_code}; every stored record is kept"
                )

        yield check_simulator
