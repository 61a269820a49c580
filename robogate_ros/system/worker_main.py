"""Start-up script of a worker process. `WorkerProcess` runs it by path.

Arguments: the entry point's module name (only shown by `ps`), the descriptor of the connection,
the descriptor of the parent-liveness pipe, and the shutdown timeout in seconds.
"""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection


def _exit_with_parent(liveness_descriptor: int, shutdown_timeout_s: float) -> None:
    """Kill this process group once the parent has died, even if the main thread hangs."""
    os.read(liveness_descriptor, 1)  # returns only when the parent's end is closed
    time.sleep(shutdown_timeout_s)
    os.killpg(0, signal.SIGKILL)


def _run_worker() -> None:
    connection_descriptor, liveness_descriptor = map(int, sys.argv[2:4])
    shutdown_timeout_s = float(sys.argv[4])
    watchdog = threading.Thread(
        target=_exit_with_parent, args=(liveness_descriptor, shutdown_timeout_s), daemon=True
    )
    watchdog.start()
    connection = Connection(connection_descriptor)
    # Subprocesses must not hold the connection open, or the parent would not see this one die.
    os.set_inheritable(connection_descriptor, False)
    with suppress(EOFError, ConnectionError):  # the parent has died
        sys.path[:] = connection.recv()
        # Imported only now, since the project may be importable only by the parent's `sys.path`.
        from robogate_ros.system.worker import WorkerChannel

        entry_point, arguments = connection.recv()
        entry_point(WorkerChannel(connection), *arguments)
        return
    if not shutdown_timeout_s:
        watchdog.join()  # which also kills any subprocess that the entry point started


if __name__ == "__main__":
    _run_worker()
