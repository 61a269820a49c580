"""Remote procedure calls to a worker process, whose hang or crash the parent survives."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from queue import SimpleQueue
from select import select
from typing import Any, NoReturn

from robogate_ros.system.termination import start_python_process, stop_process

_STARTUP_SCRIPT = Path(__file__).with_name("worker_main.py")
_EXIT_TIMEOUT_S = 1.0  # for the exit code of a worker whose connection has closed


class WorkerDied(Exception):
    """The worker process has ended without responding. The message gives the cause."""


class WorkerTimeout(WorkerDied):
    """The worker process did not respond within the timeout, and has been stopped."""


class _RemoteTraceback(Exception):
    """The worker's traceback, chained to a forwarded exception as its cause."""


@dataclass(frozen=True)
class _Response:
    value: Any = None
    error: Exception | None = None
    traceback_text: str = ""


class WorkerProcess:
    """The parent's handle on a worker process.

    The worker leads its own session, so Ctrl-C reaches only the parent, and its standard output
    goes to standard error. It ends when it is closed or when the parent dies, by any cause.
    """

    def __init__(
        self,
        entry_point: Callable[..., None],
        *arguments: object,
        shutdown_timeout_s: float = 0.0,
        on_notification: Callable[[Any], None] = lambda message: None,
    ) -> None:
        """Start the process, without waiting for `entry_point` to run.

        Args:
            entry_point: Module-level function, which the worker calls as
                `entry_point(channel, *arguments)` with its `WorkerChannel`.
            *arguments: Picklable arguments of `entry_point`.
            shutdown_timeout_s: Seconds that the worker has to exit, after SIGTERM from `close`
                or after the parent's death, before it is killed. With 0 it is killed at once.
            on_notification: Called with each notification, in the order sent, from within
                `call_method` and `poll_notifications`.
        """
        startup_message = pickle.dumps((entry_point, arguments))
        self.has_responded = False  # whether any response or notification has arrived
        self._shutdown_timeout_s = shutdown_timeout_s
        self._on_notification = on_notification
        self._connection, worker_connection = Pipe()
        liveness_reader, self._liveness_writer = Pipe(duplex=False)
        with worker_connection, liveness_reader:
            descriptors = (worker_connection.fileno(), liveness_reader.fileno())
            # By path: with -m, files in the user's working directory would shadow modules.
            self._process = start_python_process(
                [_STARTUP_SCRIPT, entry_point.__module__, *descriptors, shutdown_timeout_s],
                descriptors,
            )
        with suppress(OSError):  # the next call reports a worker that has already died
            self._connection.send([os.path.abspath(directory) for directory in sys.path])
            self._connection.send_bytes(startup_message)

    def call_method(self, name: str, *arguments: object, timeout_s: float | None = None) -> Any:
        """Call a method of the object that the worker serves, and wait for the result.

        Args:
            name: Name of the method.
            *arguments: Its picklable arguments.
            timeout_s: Seconds to wait for the response, or None for no limit.

        Raises:
            WorkerTimeout: No response arrived within `timeout_s`. The worker is closed.
            WorkerDied: The worker ended first. It is closed.
            Exception: Whatever the method raised. The worker keeps running.
        """
        # If the worker has died, receiving delivers its last notifications and then raises.
        with suppress(OSError):
            self._connection.send((name, arguments))
        response = self._receive_response(timeout_s)
        if response is None:
            self.close()
            raise WorkerTimeout(f"{name}() did not return within {timeout_s:g} s")
        if response.error is not None:
            raise response.error from _RemoteTraceback(response.traceback_text)
        return response.value

    def poll_notifications(self) -> None:
        """Deliver the notifications that have arrived, without waiting for more.

        Raises:
            WorkerDied: The worker has ended. All that it had sent is delivered first.
        """
        self._receive_response(0.0)

    def kill(self) -> None:
        """Kill the worker and its subprocesses. From any thread: a waiting call raises."""
        stop_process(self._process, timeout_s=0.0)

    def close(self) -> None:
        """Stop the worker, within its shutdown timeout, and release the pipes. Idempotent."""
        stop_process(self._process, self._shutdown_timeout_s)
        self._connection.close()
        self._liveness_writer.close()

    def _receive_response(self, timeout_s: float | None) -> _Response | None:
        """Deliver notifications until a response arrives. Return None after `timeout_s`."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while True:
            remaining_s = None if deadline is None else max(deadline - time.monotonic(), 0.0)
            try:
                if not self._connection.poll(remaining_s):
                    return None
                payload = self._connection.recv_bytes()
            except (EOFError, OSError):
                self._raise_worker_died()
            message = pickle.loads(payload)
            self.has_responded = True
            if isinstance(message, _Response):
                return message
            self._on_notification(message)

    def _raise_worker_died(self) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT_S)
        self.close()
        code = self._process.returncode
        cause = f"exit code {code}" if code >= 0 else signal.Signals(-code).name
        raise WorkerDied(f"its process ended with {cause}") from None


class WorkerChannel:
    """The worker's end of the connection.

    A background thread sends the messages in order, so the worker never blocks on a parent that
    is busy or suspended.
    """

    def __init__(self, connection: Connection) -> None:
        """Start the sender thread on `connection`."""
        self._connection = connection
        self._send_queue: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._send_queued_messages, daemon=True).start()

    def wait_for_request(self, timeout_s: float) -> bool:
        """Return whether `handle_request` would not block, waiting at most `timeout_s` seconds."""
        # `Connection.poll` would round the timeout up to whole milliseconds.
        return bool(select([self._connection], [], [], max(timeout_s, 0.0))[0])

    def handle_request(
        self, target: object, forwarded_errors: tuple[type[Exception], ...] = (Exception,)
    ) -> None:
        """Receive one request, call the method that it names, and send the response.

        Args:
            target: Object whose method is called.
            forwarded_errors: Exception types that are raised again in the parent. Any other
                exception propagates in the worker.

        Raises:
            EOFError: The parent has died.
        """
        name, arguments = self._connection.recv()
        try:
            response = _Response(getattr(target, name)(*arguments))
        except forwarded_errors as error:
            response = _Response(None, _ensure_picklable(error), traceback.format_exc())
        sys.stdout.flush()  # a killed worker would lose its buffered output
        self.send_notification(response)

    def send_notification(self, message: object) -> None:
        """Queue the picklable `message` for the parent, without blocking."""
        self._send_queue.put(pickle.dumps(message))

    def _send_queued_messages(self) -> None:
        with suppress(OSError):  # the parent has died
            while True:
                self._connection.send_bytes(self._send_queue.get())


def serve_object(
    channel: WorkerChannel, factory: Callable[..., object], *arguments: object
) -> None:
    """Entry point of a worker that builds one object and serves calls to its methods.

    Args:
        channel: The worker's end of the connection.
        factory: Builds the object. If it raises, every call raises that exception in the parent.
        *arguments: Arguments of `factory`.
    """
    try:
        target = factory(*arguments)
    except Exception as error:
        target = _FailedTarget(error)
    while True:
        channel.handle_request(target)


class _FailedTarget:
    """Replaces an object whose construction raised `error`, and raises it on every call."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def __getattr__(self, name: str) -> NoReturn:
        raise self._error


def _ensure_picklable(error: Exception) -> Exception:
    """Return `error`, or a RuntimeError with its text if it does not survive pickling."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
