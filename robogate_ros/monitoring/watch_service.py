"""The loop of `watch`, which connects a deployment monitor to a live cell."""

import gc
import time
from collections.abc import Callable
from threading import Event

from robogate_ros.domain.assessment import Alarm
from robogate_ros.monitoring.deployment_monitor import LATCH_ALARM, DeploymentMonitor
from robogate_ros.monitoring.inputs import TICK_PERIOD_S, CellInputs
from robogate_ros.monitoring.outputs import MonitorOutputs
from robogate_ros.system.periodic_timer import PeriodicTimer

GRAPH_CONFLICT_PERIOD_S = 0.5


class WatchService:
    """Polls the inputs, passes them to the monitor, and publishes `go`, alarms and stops.

    Args:
        monitor: Decides `go`.
        inputs: The cell's signals.
        outputs: Publishes `go`, alarms and stops.
        find_graph_conflict: Returns why the ROS graph shows that the cell must get no GO, or "".
        on_poll: Called after each poll, to publish what is not time-critical.
    """

    def __init__(
        self,
        monitor: DeploymentMonitor,
        inputs: CellInputs,
        outputs: MonitorOutputs,
        find_graph_conflict: Callable[[], str],
        on_poll: Callable[[], None],
    ) -> None:
        self._monitor, self._inputs, self._outputs = monitor, inputs, outputs
        self._find_graph_conflict, self._on_poll = find_graph_conflict, on_poll
        monitor.stream_monitor.enable_real_time(time.monotonic)
        monitor.stream_monitor.set_signal_topics(*inputs.signal_topics)
        self._graph_timer = PeriodicTimer(GRAPH_CONFLICT_PERIOD_S)

    def run_until(
        self, shutdown_event: Event, log: Callable[[str], None], on_tick: Callable[[], None]
    ) -> None:
        """Run a tick every TICK_PERIOD_S.

        Args:
            shutdown_event: Ends the loop.
            log: Called with the certified range, each warning and each change of `go`.
            on_tick: Called after each tick.
        """
        log(self._monitor.deployment.certificate.summary)
        gc.freeze()  # a full collection over the imported modules would delay an alarm
        logged_reason = None
        while not shutdown_event.is_set():
            wake_time = time.monotonic() + TICK_PERIOD_S
            for alarm in self.run_tick():
                if not alarm.hard:
                    log(f"warning: {alarm.text}")
            if logged_reason != self._monitor.inhibit_reason:
                logged_reason = self._monitor.inhibit_reason
                log(f"not GO: {logged_reason}" if logged_reason else "GO")
            on_tick()
            time.sleep(max(0.0, wake_time - time.monotonic()))

    def run_tick(self) -> list[Alarm]:
        """Poll and process the inputs if that is due, and return the new alarms."""
        monitor, inputs = self._monitor, self._inputs
        if not inputs.is_poll_due(monitor.stream_monitor.limit_margins):
            return []
        if self._graph_timer.is_due():
            monitor.graph_conflict = self._find_graph_conflict()
        signals, batches = inputs.poll_signals()
        monitor.stream_monitor.profile = inputs.profile
        alarms = monitor.process_signals(signals, batches, inputs.input_fault)
        self._outputs.publish_go(monitor.go)
        self._outputs.publish_alarms([alarm for alarm in alarms if alarm.name != LATCH_ALARM])
        for alarm in alarms:
            if alarm.name == LATCH_ALARM:
                self._outputs.request_stop(alarm.text)
        monitor.store_records(should_wait=False)
        self._on_poll()
        return alarms
