"""The entry point of the monitor process, which connects `MonitorService` to ROS."""

from collections.abc import Sequence
from contextlib import closing
from typing import cast

from robogate_ros.domain import ros_names
from robogate_ros.monitoring.config import MonitorConfig
from robogate_ros.monitoring.service import MonitorService
from robogate_ros.report.markers.shapes import MarkerShape
from robogate_ros.report.markers.status import build_verdict_shapes
from robogate_ros.ros.monitor.publishers import MonitorPublishers
from robogate_ros.ros.monitor.source import TopicSource
from robogate_ros.ros.monitor.visualizer import CellVisualizer
from robogate_ros.ros.runtime import open_node
from robogate_ros.system.termination import catch_termination_signals
from robogate_ros.system.worker import WorkerChannel


def run_monitor(channel: WorkerChannel, config: MonitorConfig) -> None:
    """Run the monitor's node until it is terminated or the campaign process dies.

    Args:
        channel: The connection to the `MonitorClient` in the campaign process.
        config: The settings.
    """
    with (
        catch_termination_signals() as shutdown_event,
        open_node(ros_names.MONITOR_NODE, config.ros_args, keep_name=True) as node,
        closing(MonitorPublishers(node, config.stop_service)) as publishers,
    ):
        source = TopicSource(node, config.profile, config.spec)
        service = MonitorService(config, source, publishers, channel.send_notification)
        visualizer = CellVisualizer(
            node, publishers, service.inputs, service.stream_monitor, config.is_simulated
        )

        def publish_status() -> None:
            publishers.publish_diagnostics(service.inputs, service.interlock)
            visualizer.publish_state(lambda: _build_campaign_shapes(service))

        service.serve_requests(channel, shutdown_event, publish_status)


def _build_campaign_shapes(service: MonitorService) -> list[MarkerShape]:
    interlock = service.interlock
    verdict_shapes = build_verdict_shapes(service.verdict, interlock.go, interlock.latch_reason)
    return [*verdict_shapes, *cast("Sequence[MarkerShape]", service.plan_shapes)]
