"""Every test here has its own ROS domain, on loopback. Without rclpy the tests fail."""

import os
import random
import sys
from contextlib import ExitStack

import pytest
import yaml
from filelock import FileLock
from std_msgs.msg import String

from robogate_ros.live.dds_domain import reserve_domain
from robogate_ros.ros.runtime import TRANSIENT_LOCAL_QOS, open_node
from tests.ros import vendor_messages
from tests.ros.harness import REPOSITORY_ROOT, AgentProbe, LoggedProcess
from tests.ros.launch_files import find_executable, parse_launch_file

TEST_DOMAIN_IDS = range(20, 70)


@pytest.fixture
def ros_domain(monkeypatch, tmp_path):
    """The id of a reserved domain, which this process and its children use."""
    with reserve_domain(random.sample(TEST_DOMAIN_IDS, len(TEST_DOMAIN_IDS))) as domain_id:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(domain_id))
        monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        monkeypatch.setenv("ROS_PYTHON_CHECK_FIELDS", "1")  # Humble always checks them.
        monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "ros_log"))
        if os.environ.get("ROS_DISTRO") == "humble":
            monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
        yield domain_id


@pytest.fixture
def create_node(ros_domain):
    """`create_node("name")`: a node in this process, with its own context and executor."""
    with ExitStack() as stack:
        yield lambda name, *ros_args: stack.enter_context(open_node(name, ros_args))


@pytest.fixture
def probe(create_node):
    return AgentProbe(create_node("probe"))


@pytest.fixture
def start_process(ros_domain, tmp_path):
    """`start_process(command, **popen_options)`: a process in `tmp_path`, ended at teardown."""
    processes = []

    def start_logged_process(command, **popen_options):
        log_path = tmp_path / f"process-{len(processes)}.log"
        processes.append(LoggedProcess(command, log_path, **popen_options))
        return processes[-1]

    yield start_logged_process
    for process in processes:
        process.close()
        print(f"--- {process.popen.args}\n{process.output}")


@pytest.fixture
def start_robogate(start_process):
    """`start_robogate("standin", spec)`: the installed `robogate`, as a subprocess."""
    return lambda *arguments, **options: start_process([find_executable(), *arguments], **options)


@pytest.fixture
def start_script(start_process):
    """`start_script("name", ...)`: a module of this directory, as a subprocess."""

    def start_module(name, *arguments, **options):
        paths = filter(None, [os.environ.get("PYTHONPATH"), str(REPOSITORY_ROOT)])
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        command = [sys.executable, "-m", f"tests.ros.{name}", *arguments]
        return start_process(command, env=environment, **options)

    return start_module


@pytest.fixture
def start_launch_file(start_process, tmp_path):
    """`start_launch_file("cell", spec=path)`: its node, started as `ros2 launch` would."""

    def start_node(name, **arguments):
        environment, (command,) = parse_launch_file(name, arguments, tmp_path)
        return start_process(command, env=os.environ | environment)

    return start_node


@pytest.fixture
def write_spec(tmp_path):
    """`write_spec(gate={...})`: the path of a small simulator spec, with these keys overridden."""

    def write_file(name="spec.yaml", **overrides):
        spec = {
            "conditions": {
                "friction": {"range": [0.05, 1.2], "scale": "log", "operating": [0.7, 1.2]},
                "mass": {"range": [0.2, 2.0], "operating": [0.2, 0.4], "unit": "kg"},
                "grip_force": 20,
            },
            "explore": {"trials": 0},
            "gate": {"success_rate": 0.5, "confidence": 0.8, "max_trials": 20},
        }
        (tmp_path / name).write_text(yaml.safe_dump(spec | overrides))
        return tmp_path / name

    return write_file


@pytest.fixture
def vendor_types(request, monkeypatch):
    """Makes `control_msgs` and `ur_dashboard_msgs` importable in processes started later."""
    directory = request.config.cache.mkdir(f"vendor-{vendor_messages.compute_fingerprint()}")
    with FileLock(directory / "lock"):
        for name, value in vendor_messages.build_packages(directory).items():
            monkeypatch.setenv(name, value)


@pytest.fixture
def start_faulty_cell(start_script, probe):
    """`start_faulty_cell(spec)`: a simulated driver that the agent accepts as hardware.

    The process has `set_fault(name)`, which injects a fault. An empty name removes it.
    """
    publisher = probe.node.create_publisher(String, "/rehearsal/fault", TRANSIENT_LOCAL_QOS)
    echoes = []
    probe.node.create_subscription(String, "/rehearsal/echo", echoes.append, TRANSIENT_LOCAL_QOS)

    def set_fault(name):
        echoes.clear()
        publisher.publish(String(data=name))
        probe.wait_until(lambda: String(data=name) in echoes, f"the fault {name!r}")

    def start_cell(spec):
        cell = start_script("faulty_cell", spec)
        cell.set_fault = set_fault
        probe.required_processes.append(cell)
        return cell

    return start_cell
