"""A cell that replays one simulated trial on three topics at 1 kHz, and a sequencer for it."""

import multiprocessing
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil
import yaml
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import SetBool, Trigger

from robogate_ros.domain import ros_names
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals
from robogate_ros.recordings.decoding.routes import FORWARD_TOPIC
from robogate_ros.ros.messages import build_status, read_status_values
from robogate_ros.ros.runtime import (
    RELIABLE_QOS,
    TRANSIENT_LOCAL_QOS,
    open_node,
    spin_for_duration,
    spin_once,
)
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert
from sim_bridge.node import templates
from sim_bridge.node.message_template import MessageTemplate
from sim_bridge.node.pacing import LockstepPacer

PROFILE = load_profile("fr3")
TOPICS_BY_ROLE = {
    "wrench": PROFILE.topics.wrench,
    "command": FORWARD_TOPIC,
    "joints": PROFILE.topics.joints,
}
BLOCK_DURATION_MS = 50  # encoded together
PROCESS_CONTEXT = multiprocessing.get_context("spawn")


def write_spec(directory, explore_trial_count, evidence="sim", **sections):
    spec = {
        "robot": "fr3",
        "conditions": {
            "friction": {"range": [0.05, 1.2], "scale": "log"},
            "mass": {"range": [0.05, 2.0], "scale": "log"},
            "size": {"range": [0.02, 0.07]},
            "speed": {"range": [1, 2.5]},
            "grip_force": 20,
        },
        "explore": {"trials": explore_trial_count},
        "evidence": evidence,
        "limits": {"force": 100},
    }
    (directory / "spec.yaml").write_text(yaml.safe_dump(spec | sections))
    return directory / "spec.yaml"


def simulate_cycle():
    """Return a trial, the return home and a rest, in whole blocks."""
    with Cell(PROFILE, driver_rates=True) as cell:
        cell.begin({"mass": 0.4}, 0, ScriptedExpert())
        chunks = []
        while not cell.finished:
            chunks.append(cell.advance(0.05))
        cell.finish()
        while not cell.at_home:
            chunks.append(cell.advance(0.05))
        cycle = Signals.concatenate([*chunks, cell.advance(0.5)])
    return cycle.between(
        0, (len(cycle.joints) // BLOCK_DURATION_MS * BLOCK_DURATION_MS - 0.5) / 1000
    )


class ReplayProcess:
    """`inject_spike` sets the next wrench sample to 300 N. `spike_time` is when that was sent."""

    def __init__(self, is_fast=False):
        self.cycle_count = PROCESS_CONTEXT.RawValue(
            "q", 0
        )  # incremented 0.3 s before the end of a cycle
        self.elapsed_ms = PROCESS_CONTEXT.RawValue("q", 0)
        self.spike_time = PROCESS_CONTEXT.RawValue("d", 1.0)
        self.is_silent = PROCESS_CONTEXT.RawValue("b", 0)
        self.last_send_time = PROCESS_CONTEXT.RawValue("d", 0.0)
        shared_values = (
            self.cycle_count,
            self.elapsed_ms,
            self.spike_time,
            self.is_silent,
            self.last_send_time,
        )
        self.process = PROCESS_CONTEXT.Process(
            target=_run_replay, args=(*shared_values, is_fast), daemon=True
        )

    def __enter__(self):
        self.process.start()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.join()

    def inject_spike(self):
        self.spike_time.value = 0.0


def _run_replay(cycle_count, elapsed_ms, spike_time, is_silent, last_send_time, is_fast):
    cycle = simulate_cycle()
    sample_count, gripper = len(cycle.joints), PROFILE.gripper
    templates_by_role = {
        "wrench": templates.build_wrench_template(PROFILE),
        "command": MessageTemplate(lambda values: Float64MultiArray(data=values), 7),
        "joints": templates.build_joint_state_template(PROFILE.joint_names, moving=False),
    }
    gripper_template = templates.build_joint_state_template(gripper.joint_names, moving=False)
    widths = dict(
        zip((cycle.gripper.t * 1000).astype(int).tolist(), cycle.gripper.values, strict=True)
    )
    done_indices = [int(event.t * 1000) for event in cycle.events if event.kind == "done"]
    with open_node("driver") as node:
        send = {
            role: node.create_publisher(templates_by_role[role].message_class, topic, 10).publish
            for role, topic in TOPICS_BY_ROLE.items()
        }
        send_width = node.create_publisher(
            gripper_template.message_class, PROFILE.topics.gripper, 10
        ).publish
        send_done = node.create_publisher(Bool, PROFILE.topics.done, 10).publish
        lockstep = LockstepPacer(node, 3000) if is_fast else None
        start_time, epoch_ns = time.monotonic(), time.time_ns()
        while True:
            first_index = elapsed_ms.value % sample_count
            stamps = epoch_ns + (elapsed_ms.value + np.arange(BLOCK_DURATION_MS)) * 10**6
            payloads = {
                role: template.encode_messages(
                    stamps,
                    getattr(cycle, role).values[first_index : first_index + BLOCK_DURATION_MS],
                )
                for role, template in templates_by_role.items()
            }
            for row in range(BLOCK_DURATION_MS):
                if not is_fast:
                    time.sleep(max(0.0, start_time + elapsed_ms.value / 1000 - time.monotonic()))
                stamp, sample = stamps[row : row + 1], first_index + row
                if sample in widths:
                    send_width(
                        gripper_template.encode_messages(
                            stamp, gripper.compute_joint_positions(widths[sample])
                        )[0]
                    )
                if sample in done_indices:
                    send_done(Bool(data=True))
                if not spike_time.value:
                    payloads["wrench"][row] = templates_by_role["wrench"].encode_messages(
                        stamp, np.eye(6)[:1] * 300
                    )[0]
                    spike_time.value = time.monotonic()
                if not is_silent.value:
                    last_send_time.value = time.monotonic()
                    for role in TOPICS_BY_ROLE:
                        send[role](payloads[role][row])
                elapsed_ms.value += 1
                cycle_count.value += sample == sample_count - 300
            if lockstep:
                lockstep.wait_until_consumed(int(stamps[-1]), lambda: False, max_pending_blocks=1)


class BenchmarkSequencer:
    def __init__(self, node):
        self.node, self.state, self.alarm_time = node, {}, 0.0
        node.create_subscription(
            DiagnosticStatus, ros_names.STATE, self._store_state, TRANSIENT_LOCAL_QOS
        )
        node.create_subscription(
            DiagnosticArray, ros_names.ALARM, self._store_alarm_time, RELIABLE_QOS
        )
        self.go = False
        node.create_subscription(
            Bool, ros_names.GO, lambda go: setattr(self, "go", go.data), RELIABLE_QOS
        )
        self._clear_client = node.create_client(Trigger, ros_names.CLEAR)
        self._start_client = node.create_client(Trigger, ros_names.START_TRIAL)
        self._label_client = node.create_client(SetBool, ros_names.LABEL_TRIAL)
        self._result_publisher = node.create_publisher(
            DiagnosticStatus, ros_names.RESULT, RELIABLE_QOS
        )

    def wait_until(self, condition, timeout_s=120.0, poll_period_s=0.01):
        deadline = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the agent's state is {self.state}")
            spin_once(self.node, poll_period_s)

    def start_trial(self):
        self.wait_until(lambda: self.state.get("trial.phase") == "proposed")
        self.wait_until(lambda: self._call_service(self._start_client, Trigger.Request()))
        self.wait_until(lambda: self.state["trial.phase"] == "running")

    def label_trial(self):
        """Label by the Coulomb friction law, so that the risk model has a boundary to fit."""
        is_success = 40 * float(self.state["friction"]) > 9.81 * float(self.state["mass"])
        assert self._call_service(self._label_client, SetBool.Request(data=is_success))

    def abort_trial(self):
        """Label a failure, which unlike a success is stored while the arm is still moving."""
        assert self._call_service(self._label_client, SetBool.Request(data=False))

    def correct_trial(self, trial_id, success):
        values = {"trial_id": trial_id, "outcome": "success" if success else "failure"}
        previous_count = self.state["result.count"]
        self.wait_until(self._result_publisher.get_subscription_count)
        self._result_publisher.publish(
            build_status("result", "", values | {"reason": "reviewed again"})
        )
        self.wait_until(lambda: self.state["result.count"] != previous_count)
        assert not self.state["result.refusal"]

    def clear_until_go(self):
        while not self.go:
            self._call_service(self._clear_client, Trigger.Request())
            spin_for_duration(self.node, 0.2)

    def run_cycle(self, replay):
        self.start_trial()
        cycle_count = replay.cycle_count.value
        self.wait_until(lambda: replay.cycle_count.value > cycle_count)
        self.label_trial()

    def _call_service(self, client, request):
        self.wait_until(client.service_is_ready)
        future = client.call_async(request)
        self.wait_until(future.done)
        return future.result().success

    def _store_state(self, message):
        self.state = read_status_values(message)

    def _store_alarm_time(self, message):
        if any(alarm.name == "force" for alarm in message.status):
            self.alarm_time = time.monotonic()


@contextmanager
def run_agent(spec, output_directory, *options):
    """Yield the agent's process with its children, and a sequencer."""
    command = [
        sys.executable,
        "-m",
        "robogate_ros",
        "live",
        spec,
        "--out",
        output_directory,
        *options,
    ]
    null_output = subprocess.DEVNULL
    agent = subprocess.Popen(command, stdout=null_output, stderr=null_output)
    try:
        with open_node("sequencer") as node:
            sequencer = BenchmarkSequencer(node)
            sequencer.wait_until(lambda: sequencer.state.get("cell.ready") == "true")
            parent = psutil.Process(agent.pid)
            yield [parent, *parent.children()], sequencer
    finally:
        agent.send_signal(signal.SIGINT)
        agent.wait()
