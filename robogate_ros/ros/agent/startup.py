"""Starts the agent's node and processes, in an order that leaves nothing behind on failure."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace

from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.store import STORE_FILE_NAME
from robogate_ros.domain import ros_names
from robogate_ros.domain.cell_sections import ObjectDetectorSection
from robogate_ros.domain.errors import Refused
from robogate_ros.live.driver import SECOND_AGENT_MESSAGE, LiveDriver
from robogate_ros.live.hooks.config import HookConfig
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.live.status import validate_condition_names
from robogate_ros.monitoring.client import MonitorClient
from robogate_ros.monitoring.config import MonitorConfig
from robogate_ros.report.markers.proposal import PositionFunction, get_declared_position
from robogate_ros.ros.agent.node import AgentNode
from robogate_ros.ros.evidence import verify_evidence_source
from robogate_ros.ros.monitor.node import run_monitor
from robogate_ros.ros.recorder.process import open_spool
from robogate_ros.ros.runtime import (
    DISCOVERY_TIMEOUT_S,
    open_node,
    resolve_name,
    spin_for_duration,
    spin_once,
)
from robogate_ros.ros.simulator_readiness import is_simulator_ready

_SIMULATOR_POLL_PERIOD_S = 0.05


@contextmanager
def open_agent(
    config: MonitorConfig,
    open_experiment: Callable[[], AbstractContextManager[Experiment]],
    max_recording_bytes: int,
    *,
    start_simulator: Callable[[], AbstractContextManager[Callable[[], None]]] | None = None,
    locate_object: PositionFunction = get_declared_position,
    hooks: HookConfig | None = None,
) -> Iterator[LiveDriver]:
    """Start the agent's node and its monitor process, and yield the driver.

    Args:
        config: The cell, the output directory and the ROS arguments.
        open_experiment: Opens the experiment to run.
        max_recording_bytes: Disk space for recordings.
        start_simulator: Starts the simulator's node, and yields a function that raises once that
            has exited. None at a real cell.
        locate_object: Places the proposal's markers.
        hooks: The hooks that run the cell, if any.

    Raises:
        Refused: Another agent is running, or a simulator is present with hardware evidence.
    """
    validate_condition_names(config.spec)
    with ExitStack() as stack:
        node = stack.enter_context(open_node(ros_names.AGENT_NODE, config.ros_args))
        discovery_deadline = time.monotonic() + DISCOVERY_TIMEOUT_S
        topics = config.profile.topics.group_roles_by_topic()
        for name in filter(None, [*topics, config.stop_service]):
            resolve_name(node, name)
        # An existing campaign is opened first, so that a second writer is refused at once. A new
        # one is opened last, so that a failed start does not freeze its spec.
        experiment = None
        if (config.directory / STORE_FILE_NAME).exists():
            experiment = stack.enter_context(open_experiment())
        check_simulator = stack.enter_context(start_simulator()) if start_simulator else None
        spool = None
        if max_recording_bytes or isinstance(config.spec.success_detector, ObjectDetectorSection):
            spool = stack.enter_context(open_spool(config.spec.recording, config.ros_args))
        config = replace(config, spool=spool)
        monitor = stack.enter_context(closing(MonitorClient(config, run_monitor)))
        # Blocks until the monitor is up, which extends the discovery time on a loaded computer.
        monitor.set_plan_shapes(())
        spin_for_duration(node, discovery_deadline - time.monotonic())
        verify_evidence_source(node, config.spec.evidence)
        if node.count_publishers(resolve_name(node, ros_names.VERDICT)):
            raise Refused(SECOND_AGENT_MESSAGE)
        # Until the simulator has checked for another driver, the inputs might be a real arm's.
        while check_simulator and not is_simulator_ready(node):
            check_simulator()
            spin_once(node, _SIMULATOR_POLL_PERIOD_S)
        monitor.open_campaigns([])  # Loads a Python detector, before its source is frozen.
        experiment = experiment or stack.enter_context(open_experiment())
        monitor.open_campaigns(
            [campaign.directory for campaign in experiment.campaigns if campaign.directory]
        )
        machine = TrialStateMachine(experiment, monitor, config.is_self_segmenting)
        driver = AgentNode(
            node,
            machine,
            monitor,
            max_recording_bytes,
            locate_object,
            check_simulator,
            hooks,
            spool,
        ).driver
        stack.enter_context(driver).publish_state()
        yield driver
