import importlib
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import psutil
import pytest

from robogate_ros.system.worker import WorkerDied, WorkerProcess, WorkerTimeout, serve_object
from tests.system.polling import wait_for_exit, wait_until

TARGET_SOURCE = """
import os, pathlib, signal, subprocess, sys, time
from robogate_ros.system.termination import catch_termination_signals

class TwoArgumentError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")

class Calculator:
    def __init__(self, numerator, channel=None):
        self.numerator, self.channel = int(numerator), channel
    def divide(self, denominator):
        print("dividing")
        return self.numerator / denominator
    def raise_unpicklable(self):
        raise TwoArgumentError("no", "weights")
    def send_messages(self, count, size=1):
        for index in range(count):
            self.channel.send_notification([index] * size)
    def start_subprocess(self):
        return os.getpid(), subprocess.Popen(["sleep", "600"], close_fds=False).pid
    def hang(self):
        time.sleep(600)
    def exit(self, code):
        os._exit(code)

def run_loop(channel, marker_path):
    calculator = Calculator(6, channel)
    with catch_termination_signals() as stop_requested:
        try:
            while not stop_requested.is_set():
                if channel.wait_for_request(0.01):
                    channel.handle_request(calculator, (ZeroDivisionError,))
        finally:
            pathlib.Path(marker_path).write_text(str(stop_requested.is_set()))

def send_without_reader(channel, marker_path):
    Calculator(6, channel).send_messages(100, 10_000)
    pathlib.Path(marker_path).touch()
    time.sleep(600)
"""
PARENT_SOURCE = """
import sys, worker_target
from robogate_ros.system.worker import WorkerProcess, serve_object

hung = WorkerProcess(serve_object, worker_target.Calculator, 6)
graceful = WorkerProcess(worker_target.run_loop, sys.argv[1], shutdown_timeout_s=60)
graceful.call_method("divide", 1)
print(*hung.call_method("start_subprocess"), flush=True)
hung.call_method("hang")
"""


@pytest.fixture(scope="module")
def target_module(tmp_path_factory):
    """A module that a worker can import only through its parent's `sys.path`."""
    directory = tmp_path_factory.mktemp("worker")
    (directory / "worker_target.py").write_text(TARGET_SOURCE)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(directory)
        yield importlib.import_module("worker_target")
    del sys.modules["worker_target"]


@pytest.fixture
def start_worker():
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            closing(WorkerProcess(*arguments, **options))
        )


@pytest.fixture
def calculator(start_worker, target_module):
    return start_worker(serve_object, target_module.Calculator, 6)


def test_call_method_forwards_result_and_exception(start_worker, target_module, capfd):
    worker = start_worker(serve_object, target_module.Calculator, 6)
    assert not worker.has_responded
    with pytest.raises(ZeroDivisionError) as raised:
        worker.call_method("divide", 0)
    assert "worker_target.py" in str(raised.value.__cause__)
    with pytest.raises(RuntimeError, match="TwoArgumentError: no weights"):
        worker.call_method("raise_unpicklable")
    assert worker.call_method("divide", 2) == 3
    assert worker.has_responded
    assert tuple(capfd.readouterr()) == ("", "dividing\n" * 2)


def test_serve_object_forwards_construction_error(start_worker, target_module):
    worker = start_worker(serve_object, target_module.Calculator, "six")
    with pytest.raises(ValueError, match="six"):
        worker.call_method("divide", 2)


def test_call_method_reports_exit_code_although_subprocess_survives(calculator):
    survivor = psutil.Process(calculator.call_method("start_subprocess")[1])
    try:
        with pytest.raises(WorkerDied, match="exit code 9"):
            calculator.call_method("exit", 9)
    finally:
        survivor.kill()


def test_call_method_timeout_kills_process_group(calculator):
    processes = [psutil.Process(pid) for pid in calculator.call_method("start_subprocess")]
    with pytest.raises(WorkerTimeout, match=r"hang\(\) did not return within 0.05 s"):
        calculator.call_method("hang", timeout_s=0.05)
    wait_for_exit(processes)


def test_kill_from_another_thread_ends_waiting_call(calculator):
    threading.Timer(0.05, calculator.kill).start()
    with pytest.raises(WorkerDied, match="SIGKILL"):
        calculator.call_method("hang")


def test_worker_ignores_modules_in_working_directory(
    start_worker, target_module, tmp_path, monkeypatch
):
    (tmp_path / "threading.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path not in ("", ".")])
    assert start_worker(serve_object, target_module.Calculator, 6).call_method("divide", 2) == 3


def test_notifications_arrive_in_order_before_response(start_worker, target_module, tmp_path):
    messages = []
    worker = start_worker(target_module.run_loop, tmp_path / "a", on_notification=messages.append)
    worker.call_method("send_messages", 3)
    worker.poll_notifications()
    assert messages == [[0], [1], [2]]


def test_send_notification_does_not_block_and_survives_worker_death(
    start_worker, target_module, tmp_path
):
    messages, marker_path = [], tmp_path / "sent"
    worker = start_worker(
        target_module.send_without_reader, marker_path, on_notification=messages.append
    )
    wait_until(marker_path.exists)  # 2 MB were sent, which exceeds the socket's buffer
    wait_until(worker._connection.poll)
    worker.kill()
    with pytest.raises(WorkerDied):
        worker.call_method("divide", 1)
    assert messages
    assert [message[0] for message in messages] == list(range(len(messages)))


def test_exception_that_is_not_forwarded_ends_worker(start_worker, target_module, tmp_path):
    worker = start_worker(target_module.run_loop, tmp_path / "marker")
    with pytest.raises(ZeroDivisionError):
        worker.call_method("divide", 0)
    with pytest.raises(WorkerDied, match="exit code 1"):
        worker.call_method("divide", "two")


def test_close_allows_orderly_shutdown(start_worker, target_module, tmp_path):
    worker = start_worker(target_module.run_loop, tmp_path / "marker", shutdown_timeout_s=60)
    worker.call_method("divide", 1)
    worker.close()
    assert (tmp_path / "marker").read_text() == "True"


def test_parent_death_ends_hung_worker_and_unwinds_graceful_worker(target_module, tmp_path):
    (tmp_path / "worker_target.py").write_text(TARGET_SOURCE)
    (tmp_path / "parent.py").write_text(PARENT_SOURCE)
    command = [sys.executable, tmp_path / "parent.py", tmp_path / "marker"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        descendants = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(descendants) == 3
    wait_for_exit(descendants)
    assert (tmp_path / "marker").read_text() == "False"
