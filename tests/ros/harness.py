"""Subprocesses with captured output, and a node that observes and operates the agent."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger

from robogate_ros.domain import ros_names
from robogate_ros.ros.messages import build_status, read_status_values
from robogate_ros.ros.runtime import RELIABLE_QOS, TRANSIENT_LOCAL_QOS, spin_once

REPOSITORY_ROOT = Path(__file__).parents[2]
WAIT_TIMEOUT_S = 120.0  # Only a failing test waits this long, so it allows for a loaded machine.
SHUTDOWN_TIMEOUT_S = 20.0
POLL_PERIOD_S = 0.02
LOST_REQUEST_TIMEOUT_S = 10
TRIGGER_SERVICES = (
    "start_trial",
    "finish_trial",
    "void_trial",
    "skip_trial",
    "accept_trial",
    "clear",
    "resume",
)


def wait_until(condition, description="", pause=lambda: time.sleep(POLL_PERIOD_S)):
    """Return the first truthy value of `condition()`, calling `pause()` between evaluations."""
    deadline = time.monotonic() + WAIT_TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description or condition}"
        pause()
    return value


def has_exited(process):
    """Return whether a `psutil.Process` has exited, reaped or not."""
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class LoggedProcess:
    """A subprocess whose standard output and standard error both go to `log_path`."""

    def __init__(self, command, log_path, **popen_options):
        self._log_path = log_path
        self._descendants = set()
        popen_options.setdefault("stdin", subprocess.DEVNULL)
        with log_path.open("w") as log_file:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                stdout=log_file,
                stderr=log_file,
                cwd=log_path.parent,
                start_new_session=True,
                **popen_options,
            )

    @property
    def output(self):
        # The file can end inside a multi-byte character that is being written.
        return self._log_path.read_text(errors="replace")

    def list_children(self):
        return psutil.Process(self.popen.pid).children(recursive=True)

    def find_child(self, substring):
        """Wait for a descendant whose command line contains `substring`, and return it."""

        def find_match():
            for child in self.list_children():
                with suppress(psutil.NoSuchProcess):
                    if substring in " ".join(child.cmdline()):
                        return child
            return None

        return wait_until(find_match, f"a child process {substring!r}")

    def write_input(self, text):
        """Write to standard input, which must have been opened with `stdin=subprocess.PIPE`."""
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output or self.popen.poll() is not None, text)
        assert text in self.output

    def wait_for_exit(self):
        exit_code = self.popen.wait(2 * WAIT_TIMEOUT_S)
        assert "Traceback" not in self.output
        return exit_code

    def send_interrupt(self):
        """Send SIGINT to the process group, as Ctrl-C does, and return the exit code."""
        os.killpg(self.popen.pid, signal.SIGINT)
        return self.wait_for_exit()

    def kill(self):
        self._record_descendants()
        self.popen.kill()
        self.popen.wait()

    def close(self):
        """End the process and its descendants, which the domain's next test would discover."""
        self._record_descendants()
        self.popen.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(SHUTDOWN_TIMEOUT_S)
        self.kill()
        for descendant in self._descendants:
            with suppress(psutil.NoSuchProcess):
                descendant.kill()
        wait_until(lambda: all(map(has_exited, self._descendants)), "the descendants to exit")
        if self.popen.stdin:
            with suppress(BrokenPipeError):
                self.popen.stdin.close()

    def _record_descendants(self):
        if self.popen.poll() is None:
            with suppress(psutil.NoSuchProcess):
                self._descendants.update(self.list_children())


class AgentProbe:
    """Subscribes to all of the agent's topics, and calls its services as a sequencer would."""

    def __init__(self, node):
        self.node = node
        self.state, self.proposal, self.verdict = {}, {}, {}
        self.go, self.alarms, self.scores, self.diagnostics = [], [], [], {}
        self.required_processes = []  # A wait fails at once if one exits with an exception.
        subscribe = node.create_subscription
        for name in ("state", "proposal", "verdict"):
            callback = partial(self._store_status, name)
            subscribe(DiagnosticStatus, f"robogate/{name}", callback, TRANSIENT_LOCAL_QOS)
        subscribe(Bool, ros_names.GO, lambda message: self.go.append(message.data), RELIABLE_QOS)
        subscribe(DiagnosticArray, ros_names.ALARM, self._store_alarms, RELIABLE_QOS)
        subscribe(DiagnosticArray, ros_names.SCORES, self._store_scores, 10)
        subscribe(DiagnosticArray, ros_names.DIAGNOSTICS, self._store_diagnostics, 10)
        self._result_publisher = node.create_publisher(
            DiagnosticStatus, ros_names.RESULT, RELIABLE_QOS
        )
        # Created now, so that discovery is over before the first call: a server drops the
        # response to a client that it has not matched yet.
        service_types = dict.fromkeys(TRIGGER_SERVICES, Trigger) | {"label_trial": SetBool}
        self._clients = {
            name: node.create_client(service_type, f"robogate/{name}")
            for name, service_type in service_types.items()
        }

    def wait_until(self, condition, description=""):
        """Spin the node until `condition()` is truthy, and return its value."""
        try:
            return wait_until(condition, description, self._process_messages)
        except AssertionError as error:
            raise AssertionError(f"{error}; the state is {self.state}") from None

    def wait_for_state(self, key, text):
        """Wait until the value of `key` on the state topic contains `text`."""
        self.wait_until(lambda: text in self.state.get(key, ""), f"{text!r} in {key}")

    def collect_go_values(self, count=5):
        """Return at least `count` values of `go` that were published after this call."""
        for _ in range(200):
            spin_once(self.node)
        first_index = len(self.go) + 1  # One older message can still be in transit.
        self.wait_until(lambda: len(self.go) >= first_index + count, "the heartbeat on go")
        return self.go[first_index:]

    def call_service(self, service, label=None):
        """Call `robogate/{service}`, and return the response. `label` is a SetBool's data."""
        client = self._clients[service]
        self.wait_until(client.service_is_ready, service)
        request = Trigger.Request() if label is None else SetBool.Request(data=label)
        request_count = self.state.get("campaign.request_count")
        futures, deadline = [client.call_async(request)], time.monotonic() + LOST_REQUEST_TIMEOUT_S
        self.wait_until(lambda: futures[0].done() or time.monotonic() > deadline)
        # DDS matches each direction separately, so a server that has just restarted can drop a
        # request although the client reports it ready. It is sent again only if nothing handled it.
        if not futures[0].done() and self.state.get("campaign.request_count") == request_count:
            futures.append(client.call_async(request))
        return self.wait_until(
            lambda: next((future.result() for future in futures if future.done()), None),
            f"a response from {service}",
        )

    def start_trial(self):
        """Start the proposed trial as soon as the cell is ready, and return its id."""
        self.wait_for_state("trial.phase", "proposed")
        self.wait_until(
            lambda: self.state["cell.ready"] == "true" and self.call_service("start_trial").success
        )
        self.wait_for_state("trial.phase", "running")
        return int(self.state["trial_id"])

    def start_trial_with(self, send_request, trial_id):
        """Call `send_request()`, such as a key press, until the trial `trial_id` is running.

        A request is refused if the inputs go stale at that moment. It is repeated only once the
        state shows that the agent has handled it.
        """

        def has_phase(phase):
            expected = {"trial_id": str(trial_id), "trial.phase": phase}
            return expected.items() <= self.state.items()

        self.wait_until(lambda: has_phase("proposed"), f"the proposal of trial {trial_id}")
        while not has_phase("running"):
            self.wait_for_state("cell.ready", "true")
            count = self.state["campaign.request_count"]
            send_request()
            self.wait_until(lambda count=count: self.state["campaign.request_count"] != count)

    def publish_result(self, **values):
        """Publish `values` on `result`, and return the reason for a refusal, or ""."""
        self.wait_until(
            lambda: self.state and self._result_publisher.get_subscription_count(), "the agent"
        )
        previous_count = self.state["result.count"]
        self._result_publisher.publish(build_status("result", "", values))
        self.wait_until(lambda: self.state["result.count"] != previous_count, "result.count")
        return self.state["result.refusal"]

    def _process_messages(self):
        for process in self.required_processes:
            assert process.popen.poll() != 1, f"{process.popen.args} crashed"
        spin_once(self.node, POLL_PERIOD_S)

    def _store_status(self, attribute, message):
        setattr(self, attribute, read_status_values(message))

    def _store_alarms(self, message):
        self.alarms.extend(message.status)

    def _store_scores(self, message):
        self.scores += map(read_status_values, message.status)

    def _store_diagnostics(self, message):
        self.diagnostics = {status.name: status.message for status in message.status}
