"""One hook's process: its result, its timeout, and that nothing outlives it or the agent."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing

import psutil
import pytest

from robogate_ros.live.hooks.process import MAX_OUTPUT_BYTES, HookExit, HookProcess
from tests.system.polling import has_exited, wait_for_exit, wait_until

# `timeout` moves its child to a process group of its own.
START_SERVER = "timeout 600 sh -c 'echo $$ > pid.part; mv pid.part pid; exec sleep 600' &"
START_SERVER += "\nuntil [ -e pid ]; do sleep 0.01; done\n"


@pytest.fixture
def start_hook(tmp_path):
    with ExitStack() as stack:

        def start_script(script, timeout_s=600, command=("sh", "-c")):
            process = HookProcess([*command, script], str(tmp_path), timeout_s, "input", os.environ)
            return stack.enter_context(closing(process))

        yield start_script


def find_server(directory):
    wait_until((directory / "pid").exists)
    return psutil.Process(int((directory / "pid").read_text()))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cat; echo warning >&2", HookExit("", "input", "warning\n")),
        ("exit 3", HookExit("failed with exit code 3")),
        ("kill 0", HookExit("was killed by signal 15")),
        ("yes | head -c 1000000", HookExit("", "y\n" * (MAX_OUTPUT_BYTES // 2))),
    ],
)
def test_exit_has_the_error_and_the_end_of_the_output(start_hook, script, expected):
    assert start_hook(script).poll_exit(None) == expected


def test_missing_program_is_reported(start_hook):
    error = start_hook("", command=["./missing"]).poll_exit(None).error
    assert error == "could not be started: No such file or directory"


def test_timeout_kills_a_hook_that_ignores_sigterm(start_hook):
    process = start_hook("exec sleep 600", 0.05, ("env", "--ignore-signal=TERM", "sh", "-c"))
    assert process.poll_exit(None).error == "did not exit within its timeout of 0.05 s"
    wait_until(lambda: not process.has_running_processes())


def test_server_outlives_a_successful_hook_until_it_is_closed(start_hook, tmp_path):
    process = start_hook(START_SERVER)
    assert not process.poll_exit(None).error
    server = find_server(tmp_path)
    assert process.has_running_processes() and not has_exited(server)
    process.close()
    assert has_exited(server)


def test_failure_ends_the_hooks_other_processes(start_hook, tmp_path):
    process = start_hook(f"{START_SERVER} until [ -e fail ]; do sleep 0.01; done; exit 1")
    server = find_server(tmp_path)
    (tmp_path / "fail").touch()
    assert process.poll_exit(None).error and has_exited(server)


def test_killed_supervisor_is_a_failure_that_ends_the_hook(start_hook, tmp_path):
    process = start_hook(f"{START_SERVER} wait")
    server = find_server(tmp_path)
    os.kill(os.getsid(server.pid), signal.SIGKILL)
    assert process.poll_exit(None).error == "lost its supervisor process"
    wait_for_exit([server])


def test_hook_ends_when_the_agent_is_killed(tmp_path):
    program = (
        "import os, sys; from robogate_ros.live.hooks.process import HookProcess;"
        "HookProcess(['sh', '-c', sys.argv[2]], sys.argv[1], 600, '', os.environ).poll_exit(None)"
    )
    command = [sys.executable, "-c", program, tmp_path, f"{START_SERVER} wait"]
    with subprocess.Popen(command) as agent:
        server = find_server(tmp_path)
        descendants = psutil.Process(agent.pid).children(recursive=True)
        agent.kill()
    assert server in descendants
    wait_for_exit(descendants)
