"""Test doubles for the ROS adapters: a manual clock, recorded messages, and captured outputs."""

import time
from collections import deque

from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.config import MonitorConfig
from robogate_ros.monitoring.events import MonitorEvent
from robogate_ros.monitoring.service import MonitorService
from robogate_ros.recordings.decoding.levels import collect_boolean_signals
from robogate_ros.recordings.decoding.raw import RawBatch
from tests.recordings.driver_messages import EPOCH_NS


class ManualMonotonicClock:
    now = 0.0

    def __call__(self):
        return self.now


class ReplayedMessageSource:
    """Delivers a `DriverMessageLog`. Each drain first advances `clock` by `drain_period_s`."""

    discovery_timeout_s = 0.0

    def __init__(self, message_log, drain_period_s=0.01, spec=None):
        self.profile, self.drain_period_s = message_log.profile, drain_period_s
        self.boolean_signals = collect_boolean_signals(self.profile, spec)
        self.clock = ManualMonotonicClock()
        self.messages = deque(message_log.get_sorted_messages())

    def drain_batches(self):
        self.clock.now += self.drain_period_s
        batches = []
        while self.messages and self.messages[0][0] <= EPOCH_NS + round(self.clock.now * 1e9):
            received_ns, topic, type_name, payload = self.messages.popleft()
            batches.append(RawBatch(topic, type_name, [payload], [received_ns]))
        return batches

    def peek_payloads(self, roles):
        return [b""]  # a poll is always due

    def acknowledge_stamp(self, stamp_ns):
        return False

    def check_graph(self, profile):
        return []


class CapturedOutputs:
    def __init__(self):
        self.go_values, self.alarms, self.stop_reasons = [], [], []
        self.publish_go, self.publish_alarms = self.go_values.append, self.alarms.extend
        self.request_stop = self.stop_reasons.append


class ReplayedMonitorProcess:
    """A `MonitorService` on a replayed cell, with all that it has sent."""

    def __init__(self, spec, message_log, directory, drain_period_s=0.01, **options):
        self.source = ReplayedMessageSource(message_log, drain_period_s, spec)
        self.outputs, self.notifications = CapturedOutputs(), []
        config = MonitorConfig(spec, message_log.profile, directory, **options)
        self.service = MonitorService(
            config, self.source, self.outputs, self.notifications.append, self.source.clock
        )

    @property
    def events(self):
        return [message for message in self.notifications if isinstance(message, MonitorEvent)]

    def run_until(self, end_time):
        while self.source.clock.now < end_time - 1e-9:
            self.service.run_tick()


def wait_for_go(watcher, expected_go):
    """Return whether `go` reaches `expected_go`. The watcher polls its campaign on a thread."""
    deadline = time.monotonic() + 60
    while watcher.go != expected_go and time.monotonic() < deadline:
        watcher.feed(Signals())
        time.sleep(0.005)
    return watcher.go == expected_go
